/* The command line of evlog-summary. */
#ifndef EVLOG_SUMMARY_SETTINGS_H
#define EVLOG_SUMMARY_SETTINGS_H

#include "report/terminal.h"

#include <stdint.h>

/* In the order of the tool's formats. */
enum format {
    FORMAT_TEXT,
    FORMAT_JSON,
    FORMAT_HTML,
};

enum phase_order {
    ORDER_CPU,
    ORDER_ELAPSED,
    ORDER_COUNT,
    ORDER_MAX,
    ORDER_ALLOC,
    ORDER_NAME
};

struct settings {
    size_t width; /* 0 for the terminal's */
    size_t top;   /* the most rows in a table of the text; 0 for the few that matter */
    enum colour_choice colour;
    bool flat;
    enum phase_order order; /* of flat phases */
    bool by_thread;
    bool by_instance;
    uint32_t slices;        /* 0 for the format's default */
    struct buffer overhead; /* of const char * */
    struct buffer by;       /* of char *, from malloc() */
    const char *value;
    int64_t every_ns;
    bool histogram;
    const char *baseline;
    double fail_above; /* negative if not given */
};

/* Whether an option asks for groups of events. */
static inline bool asks_for_groups(const struct settings *settings)
{
    return settings->by.size || settings->value || settings->every_ns || settings->histogram;
}

void settings_free(struct settings *settings);

extern const struct tool summary_tool;
extern const struct settings default_settings;

#endif
