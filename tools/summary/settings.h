/* The command line of evlog-summary. */
#ifndef EVLOG_SUMMARY_SETTINGS_H
#define EVLOG_SUMMARY_SETTINGS_H

#include "summary/text/text.h"

/* In the order of the tool's formats. */
enum format {
    FORMAT_TEXT,
    FORMAT_JSON,
    FORMAT_HTML,
};

struct settings {
    struct text_options text;
    uint32_t slices;        /* 0 for the format's default */
    struct buffer overhead; /* of const char * */
    const char *baseline;
    double fail_above; /* negative if not given */
};

extern const struct tool summary_tool;
extern const struct settings default_settings;

#endif
