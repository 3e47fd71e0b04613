/* The second step of encoding: a table's shapes, deltas and payloads as columns. */
#ifndef EVLOG_FORMAT_COLUMNS_H
#define EVLOG_FORMAT_COLUMNS_H

#include "format/encode/names.h"
#include "format/encode/numbers.h"
#include "format/encode/plan.h"
#include "format/encode/strings.h"

struct column_writer {
    struct sections sections;

    /* For each payload of the shape at hand: where its next field starts, and that field. */
    uint32_t *offsets;
    uint64_t *numbers;
    struct string *strings;

    uint64_t *last_keys; /* by shape */
    struct number_writer number_writer;
    struct string_writer string_writer;
    struct planner planner;
};

void evlog_columns_take_arrays(struct column_writer *writer, struct arena *arena,
                               const struct section_sizes *sizes);

/* Fills `writer->sections`. */
void evlog_columns_put(struct column_writer *writer, const struct table *table,
                       const struct name_list *names, bool hurries);

#endif
