/*
 * Decodes .eh_frame, as DWARF 5 (section 6.4) and the Linux Standard Base describe it. For each
 * instruction, a row says where the caller's registers are. Most are found from the CFA, the
 * canonical frame address, which is the stack pointer from before the call.
 */
#ifndef EVLOG_UNWIND_TABLES_H
#define EVLOG_UNWIND_TABLES_H

#include "unwind/module.h"
#include "unwind/numbers.h"

#define LONGEST_VARINT 10

/* A function's entry (FDE), with what it shares with others (CIE). */
struct frame_entry {
    uintptr_t function;
    struct cursor common, own; /* the instructions that make the rows */
    uint64_t code_unit, data_unit;
    uint8_t encoding;
    bool is_signal_frame;
};

enum location_kind {
    UNCHANGED,
    UNDEFINED,
    AT_OFFSET,     /* saved at the CFA plus `number` */
    IS_OFFSET,     /* is the CFA plus `number` */
    IN_REGISTER,   /* is the register `number`; for the CFA, plus the row's `cfa_offset` */
    AT_EXPRESSION, /* `number` is the expression's distance from the row's `origin` */
    IS_EXPRESSION
};

struct location {
    int32_t number;
    uint8_t kind;
};

struct table_row {
    struct location cfa, registers[REGISTERS];
    int32_t cfa_offset;
    const uint8_t *origin;
};

/* Returns false if the module's tables have nothing for the address. */
bool evlog_unwind_find_entry(const struct module *module, uintptr_t address,
                             struct frame_entry *entry);

/* A hash of all that the entry's rows depend on. */
uint64_t evlog_unwind_hash_entry(const struct frame_entry *entry);

/* Returns false if the entry is broken. */
bool evlog_unwind_find_row(const struct frame_entry *entry, uintptr_t address,
                           struct table_row *row);

/* The expression of a location. Its bounds were checked when the row was made. */
static inline struct cursor expression_of(const struct table_row *row, struct location location)
{
    struct cursor cursor =
        cursor_over((struct span){row->origin + location.number, LONGEST_VARINT});
    size_t size = take_varint(&cursor);

    return cursor_over((struct span){cursor.at, size});
}

#endif
