/* The values of fields, as numbers and as text that outlasts their events. */
#ifndef EVLOG_ANALYSIS_FIGURES_LABELS_H
#define EVLOG_ANALYSIS_FIGURES_LABELS_H

#include "analysis/context.h"
#include "analysis/figures/number.h"

/* It is unknown for what is no number. An enum has its number, and a bool is 0 or 1. */
static inline struct evlog_number number_of_value(const struct evlog_value *value)
{
    switch (value->type) {
    case EVLOG_FIELD_UNSIGNED:
    case EVLOG_FIELD_BOOL:
        return number_of_integer(value->unsigned_value);
    case EVLOG_FIELD_SIGNED:
        return number_of_integer(value->signed_value);
    case EVLOG_FIELD_FLOAT:
        return number_of_double(value->float_value);
    default:
        return unknown_number();
    }
}

/* The double that is spelt as a float is: 0.1 for 0.1F, where a cast gives 0.10000000149. */
double evlog_widen_float(double value);

/* A NULL value gives the label of a field that is missing. The label points to `name`. */
struct evlog_label evlog_label_of(struct analysis_context *context, const char *name,
                                  const struct evlog_value *value);

/* A phase that has ended, with the payloads of its begin and its end. Starts zeroed. */
struct phase_copy {
    const struct evlog_thread_summary *thread;
    const struct evlog_name *names[2];
    uint8_t *payloads; /* from malloc() */
    uint16_t sizes[2];
    bool is_cut;
    int64_t start_ns;
    int64_t duration_ns;
};

/* Replaces the copy by the phase that `end` closes. Returns false if there is no memory. */
bool evlog_phase_copy(struct phase_copy *copy, const struct evlog_thread_summary *thread,
                      const struct evlog_event *end);

/* Makes the phase's begin and end again, as far as its fields need them, and returns the end. */
const struct evlog_event *evlog_phase_events(const struct phase_copy *copy,
                                             struct evlog_event events[2]);

#endif
