/* The commands that print something. */
#ifndef EVLOG_CTL_SHOW_H
#define EVLOG_CTL_SHOW_H

#include "base/buffer.h"
#include "ctl/target.h"

enum status show_status(struct target *target, struct buffer *text, bool as_json);
enum status show_names(struct target *target, struct buffer *text, bool as_json);

#endif
