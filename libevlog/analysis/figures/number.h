/* Arithmetic on numbers that are exact while they are integers. */
#ifndef EVLOG_ANALYSIS_FIGURES_NUMBER_H
#define EVLOG_ANALYSIS_FIGURES_NUMBER_H

#include <evlog/summary.h>
#include <math.h>

__extension__ typedef __int128 int128;

static inline struct evlog_number number_of_integer(int128 integer)
{
    /* A conversion from 128 bits is a call, and one from 64 bits is an instruction. */
    double value = integer == (int64_t)integer ? (double)(int64_t)integer : (double)integer;

    return (struct evlog_number){value, true, (int64_t)(integer >> 64), (uint64_t)integer};
}

static inline struct evlog_number number_of_double(double value)
{
    return (struct evlog_number){.value = value};
}

static inline struct evlog_number number_of_reading(const struct evlog_event *counter)
{
    double real;

    return evlog_event_real(counter, &real) ? number_of_double(real)
                                            : number_of_integer(counter->value);
}

static inline struct evlog_number unknown_number(void)
{
    return number_of_double(NAN);
}

static inline bool number_is_known(const struct evlog_number *number)
{
    return !isnan(number->value);
}

static inline int128 number_integer(const struct evlog_number *number)
{
    return (int128)number->high * ((int128)1 << 64) + number->low;
}

static inline bool number_is_less(const struct evlog_number *a, const struct evlog_number *b)
{
    if (a->value == b->value && a->is_integer && b->is_integer)
        return number_integer(a) < number_integer(b);
    return a->value < b->value;
}

/* These two pass over an unknown number on either side. */
static inline void number_lower(struct evlog_number *min, const struct evlog_number *number)
{
    if (number_is_less(number, min) || !number_is_known(min))
        *min = *number;
}

static inline void number_raise(struct evlog_number *max, const struct evlog_number *number)
{
    if (number_is_less(max, number) || !number_is_known(max))
        *max = *number;
}

#endif
