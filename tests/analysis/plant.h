/* Feeds made-up events to an analysis, as the reader would. Each test has a fresh one. */
#ifndef EVLOG_TESTS_PLANT_H
#define EVLOG_TESTS_PLANT_H

#include <evlog/summary.h>

#include <check.h>
#include <string.h>

#define US INT64_C(1000)
#define MS INT64_C(1000000)

/* Starts an analysis of the first `span_ns`. It lasts until the test ends. */
void plant_start(int64_t span_ns, struct evlog_summary_options options);
const struct evlog_summary *plant_finish(void);

/* Later events are of this thread and process, each a small number. Both are 0 at first. */
void on_thread(unsigned thread);
void on_process(unsigned process, int64_t end_ns);

void plant(int64_t time, enum evlog_kind kind, const char *name, int64_t value);
void plant_flagged(int64_t time, enum evlog_kind kind, const char *name, int64_t value,
                   unsigned flags);

/* With words 1 and 2 of a payload. */
void plant_words(int64_t time, enum evlog_kind kind, const char *name, int64_t value,
                 uint64_t first, uint64_t second);

/*
 * With a stack, which is written from the outermost frame, as in "main parse:12 _strdup". A frame
 * may have a line. One that starts with _ is of a library, with + of libevlog, with @ of the
 * recorder's wrappers, and one with ? has no name. If the first is !, the stack is cut. `size` is
 * that of an allocation.
 */
void plant_stack(int64_t time, enum evlog_kind kind, const char *name, int64_t value, uint64_t size,
                 const char *stack);

/* Gives every process its one switch. */
void plant_switch(int64_t time);

/* Change it before the analysis starts. */
struct evlog_overview *plant_overview(void);

void begin(int64_t time, const char *name);
void end(int64_t time, const char *name);
void phase(int64_t from, int64_t to, const char *name);
void cpu(int64_t time, int64_t reading);
void end_thread(int64_t time, unsigned flags);

/* The row of that name, which must exist. Every kind of row starts with its name. */
#define ROW(rows, name) ((__typeof__(*(rows).at))named_row((rows).at, (rows).count, name))
void *named_row(const void *rows, size_t count, const char *name);

/* A seeded sequence. */
uint64_t next_random(uint64_t *state);

TCase *new_case(Suite *suite, const char *name);

void add_histogram_tests(Suite *suite);
void add_phase_tests(Suite *suite);
void add_cpu_tests(Suite *suite);
void add_code_tests(Suite *suite);
void add_resource_tests(Suite *suite);

#endif
