/* The report as text for people. */
#ifndef EVLOG_SUMMARY_TEXT_H
#define EVLOG_SUMMARY_TEXT_H

#include "summary/report.h"

#define MIN_PAGE_WIDTH 40
#define MAX_PAGE_WIDTH 1000

enum colour_choice {
    COLOUR_AUTO,
    COLOUR_ALWAYS,
    COLOUR_NEVER
};

enum phase_order {
    ORDER_CPU,
    ORDER_ELAPSED,
    ORDER_COUNT,
    ORDER_MAX,
    ORDER_ALLOC,
    ORDER_NAME
};

struct text_options {
    size_t width; /* 0 for the terminal's */
    size_t top;   /* the most rows in a table; 0 for the few that matter */
    enum colour_choice colour;
    bool flat;
    enum phase_order order; /* of flat phases */
    bool by_thread;
    bool by_instance;
};

void render_text(const struct report *report, const struct text_options *options);

#endif
