#include "unwind/tables.h"

#include "unwind/cache.h"

#if CAN_UNWIND

/* How a pointer is stored: a format in the low half, and what it is relative to in the high half.
 */
enum {
    POINTER_WORD = 0x00,
    POINTER_ULEB = 0x01,
    POINTER_U16 = 0x02,
    POINTER_U32 = 0x03,
    POINTER_U64 = 0x04,
    POINTER_SLEB = 0x09,
    POINTER_S16 = 0x0a,
    POINTER_S32 = 0x0b,
    POINTER_S64 = 0x0c,
    POINTER_FORMAT = 0x0f,
    FROM_ITSELF = 0x10,
    FROM_INDEX = 0x30
};

/* The instructions, without DW_CFA_. The last three have an operand in their low six bits. */
enum {
    NOP,
    SET_LOC,
    ADVANCE_LOC1,
    ADVANCE_LOC2,
    ADVANCE_LOC4,
    OFFSET_EXTENDED,
    RESTORE_EXTENDED,
    SET_UNDEFINED,
    SAME_VALUE,
    REGISTER,
    REMEMBER_STATE,
    RESTORE_STATE,
    DEF_CFA,
    DEF_CFA_REGISTER,
    DEF_CFA_OFFSET,
    DEF_CFA_EXPRESSION,
    EXPRESSION,
    OFFSET_EXTENDED_SF,
    DEF_CFA_SF,
    DEF_CFA_OFFSET_SF,
    VAL_OFFSET,
    VAL_OFFSET_SF,
    VAL_EXPRESSION,
    NEGATE_RA_STATE_WITH_PC = 0x2c,
    NEGATE_RA_STATE,
    GNU_ARGS_SIZE,
    GNU_NEGATIVE_OFFSET_EXTENDED,
    ADVANCE_LOC = 0x40,
    OFFSET = 0x80,
    RESTORE = 0xc0
};

/* Compilers remember one row at a time. */
#define MOST_REMEMBERED 2

static struct cursor cursor_in(struct span segment, uintptr_t address)
{
    struct cursor cursor = cursor_over(segment);

    take_bytes(&cursor, address - (uintptr_t)segment.data);
    return cursor;
}

static uint64_t take_number(struct cursor *cursor, unsigned encoding)
{
    switch (encoding & POINTER_FORMAT) {
    case POINTER_WORD:
    case POINTER_U64:
    case POINTER_S64:
        return take_fixed(cursor, 8);
    case POINTER_ULEB:
        return take_varint(cursor);
    case POINTER_SLEB:
        return take_leb(cursor, true);
    case POINTER_U16:
        return take_fixed(cursor, 2);
    case POINTER_S16:
        return sign_extended(take_fixed(cursor, 2), 16);
    case POINTER_U32:
        return take_fixed(cursor, 4);
    case POINTER_S32:
        return sign_extended(take_fixed(cursor, 4), 32);
    default:
        return cursor_fail(cursor);
    }
}

static uintptr_t take_pointer(struct cursor *cursor, unsigned encoding)
{
    unsigned relation = encoding & ~POINTER_FORMAT;
    uintptr_t base = relation == FROM_ITSELF ? (uintptr_t)cursor->at : 0;

    return relation && !base ? cursor_fail(cursor) : base + take_number(cursor, encoding);
}

/* One of the two addresses in a pair of the index: 0 for the function's, 1 for its entry's. */
static uintptr_t indexed(uintptr_t index, struct cursor pairs, size_t pair, size_t which)
{
    pairs.at += 8 * pair + 4 * which;
    return index + take_number(&pairs, POINTER_S32);
}

/* The entry of the last function that starts at or before the address, or 0. */
static uintptr_t search_index(struct cursor cursor, uintptr_t address)
{
    uintptr_t index = (uintptr_t)cursor.at;
    uint64_t version = take_fixed(&cursor, 1), tables_encoding = take_fixed(&cursor, 1);
    uint64_t count_encoding = take_fixed(&cursor, 1), pair_encoding = take_fixed(&cursor, 1);

    take_number(&cursor, tables_encoding);

    size_t low = 0, high = take_number(&cursor, count_encoding);
    if (version != 1 || pair_encoding != (FROM_INDEX | POINTER_S32) ||
        high > cursor_left(&cursor) / 8)
        return 0;
    while (low < high) {
        size_t middle = (low + high) / 2;

        if (indexed(index, cursor, middle, 0) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? indexed(index, cursor, low - 1, 1) : 0;
}

static struct cursor record_at(struct span segment, uintptr_t address)
{
    struct cursor cursor = cursor_in(segment, address);

    return take_part(&cursor, take_fixed(&cursor, 4));
}

static bool read_augmentation(struct cursor letters, struct cursor data, struct frame_entry *entry)
{
    for (uint64_t letter; (letter = take_fixed(&letters, 1));) {
        if (letter == 'R')
            entry->encoding = (uint8_t)take_fixed(&data, 1);
        else if (letter == 'P')
            take_number(&data, take_fixed(&data, 1));
        else if (letter == 'L')
            take_fixed(&data, 1);
        else if (letter == 'S')
            entry->is_signal_frame = true;
        else if (letter != 'B' && letter != 'G')
            return false;
    }
    return !data.failed;
}

static bool read_common(struct cursor cursor, struct frame_entry *entry, bool *is_augmented)
{
    uint64_t id = take_fixed(&cursor, 4), version = take_fixed(&cursor, 1);
    struct cursor letters = cursor;

    while (take_fixed(&cursor, 1))
        continue;
    entry->code_unit = take_varint(&cursor);
    entry->data_unit = take_leb(&cursor, true);

    uint64_t return_column = version == 1 ? take_fixed(&cursor, 1) : take_varint(&cursor);
    uint64_t first = take_fixed(&letters, 1);
    *is_augmented = first == 'z';
    if (*is_augmented &&
        !read_augmentation(letters, take_part(&cursor, take_varint(&cursor)), entry))
        return false;
    entry->common = cursor;
    return !cursor.failed && id == 0 && (version == 1 || version == 3) &&
           return_column == RETURN_ADDRESS && (*is_augmented || !first);
}

bool evlog_unwind_find_entry(const struct module *module, uintptr_t address,
                             struct frame_entry *entry)
{
    struct span segment = evlog_unwind_segment(module, module->index);
    uintptr_t found = search_index(cursor_in(segment, module->index), address);
    bool is_augmented;

    if (found && cursor_in(segment, found).failed)
        segment = evlog_unwind_segment(module, found);

    struct cursor cursor = record_at(segment, found);
    uintptr_t common = (uintptr_t)cursor.at;
    common -= take_fixed(&cursor, 4);
    *entry = (struct frame_entry){0};
    if (!read_common(record_at(segment, common), entry, &is_augmented))
        return false;
    entry->function = take_pointer(&cursor, entry->encoding);

    uint64_t size = take_number(&cursor, entry->encoding);
    if (is_augmented)
        take_part(&cursor, take_varint(&cursor));
    entry->own = cursor;
    return !cursor.failed && address - entry->function < size;
}

static uint64_t hash_part(uint64_t hash, struct cursor cursor)
{
    while (cursor.at < cursor.end) {
        uint64_t word = cursor_left(&cursor) >= 8 ? take_fixed(&cursor, 8) : take_fixed(&cursor, 1);

        hash = scramble(hash ^ hash >> 32 ^ word);
    }
    return hash;
}

uint64_t evlog_unwind_hash_entry(const struct frame_entry *entry)
{
    uint64_t hash = scramble(entry->function ^ entry->code_unit << 48 ^ entry->data_unit << 56);

    return hash_part(hash_part(hash + entry->is_signal_frame, entry->common), entry->own);
}

/* The state while the instructions of an entry run. */
struct program {
    const struct frame_entry *entry;
    struct cursor cursor;
    uintptr_t location;
    struct table_row *row;
    struct location initial[REGISTERS];
    struct table_row remembered[MOST_REMEMBERED];
    unsigned depth;
};

static int32_t narrowed(struct program *program, uint64_t value)
{
    return (int32_t)(sign_extended((uint32_t)value, 32) == value ? value
                                                                 : cursor_fail(&program->cursor));
}

/* Registers that no walk needs, such as the vector registers, are left out. */
static void set(struct program *program, uint64_t column, enum location_kind kind, uint64_t number)
{
    if (column < REGISTERS)
        program->row->registers[column] = (struct location){narrowed(program, number), kind};
}

static void restore(struct program *program, uint64_t column)
{
    if (column < REGISTERS)
        program->row->registers[column] = program->initial[column];
}

static uint64_t take_expression(struct program *program)
{
    uint64_t distance = (uint64_t)(program->cursor.at - program->row->origin);

    take_part(&program->cursor, take_varint(&program->cursor));
    return distance;
}

/* Runs an instruction whose first operand is a register. */
static void run_on_register(struct program *program, unsigned code, uint64_t column)
{
    struct cursor *cursor = &program->cursor;
    uint64_t unit = program->entry->data_unit;

    switch (code) {
    case OFFSET_EXTENDED:
    case OFFSET_EXTENDED_SF:
        set(program, column, AT_OFFSET, take_leb(cursor, code == OFFSET_EXTENDED_SF) * unit);
        break;
    case GNU_NEGATIVE_OFFSET_EXTENDED:
        set(program, column, AT_OFFSET, -take_varint(cursor) * unit);
        break;
    case VAL_OFFSET:
    case VAL_OFFSET_SF:
        set(program, column, IS_OFFSET, take_leb(cursor, code == VAL_OFFSET_SF) * unit);
        break;
    case RESTORE_EXTENDED:
        restore(program, column);
        break;
    case SET_UNDEFINED:
    case SAME_VALUE:
        set(program, column, code == SAME_VALUE ? UNCHANGED : UNDEFINED, 0);
        break;
    case REGISTER:
        set(program, column, IN_REGISTER, take_varint(cursor));
        break;
    case EXPRESSION:
    case VAL_EXPRESSION:
        set(program, column, code == EXPRESSION ? AT_EXPRESSION : IS_EXPRESSION,
            take_expression(program));
        break;
    case DEF_CFA:
    case DEF_CFA_SF:
        program->row->cfa_offset = narrowed(
            program, code == DEF_CFA ? take_varint(cursor) : take_leb(cursor, true) * unit);
        __attribute__((fallthrough));
    case DEF_CFA_REGISTER:
        program->row->cfa = (struct location){narrowed(program, column), IN_REGISTER};
        break;
    default:
        cursor_fail(cursor);
    }
}

static void run_instruction(struct program *program)
{
    const struct frame_entry *entry = program->entry;
    struct cursor *cursor = &program->cursor;
    struct table_row *row = program->row;
    unsigned code = (unsigned)take_fixed(cursor, 1), operand = code % ADVANCE_LOC;

    switch (code < ADVANCE_LOC ? code : code - operand) {
    case NOP:
    case NEGATE_RA_STATE: /* every return address has its signature removed */
    case NEGATE_RA_STATE_WITH_PC:
        break;
    case ADVANCE_LOC:
        program->location += operand * entry->code_unit;
        break;
    case ADVANCE_LOC1:
        program->location += take_fixed(cursor, 1) * entry->code_unit;
        break;
    case ADVANCE_LOC2:
        program->location += take_fixed(cursor, 2) * entry->code_unit;
        break;
    case ADVANCE_LOC4:
        program->location += take_fixed(cursor, 4) * entry->code_unit;
        break;
    case SET_LOC:
        program->location = take_pointer(cursor, entry->encoding);
        break;
    case OFFSET:
        run_on_register(program, OFFSET_EXTENDED, operand);
        break;
    case RESTORE:
        restore(program, operand);
        break;
    case REMEMBER_STATE:
        if (program->depth < MOST_REMEMBERED)
            program->remembered[program->depth++] = *row;
        else
            cursor_fail(cursor);
        break;
    case RESTORE_STATE:
        if (program->depth)
            *row = program->remembered[--program->depth];
        else
            cursor_fail(cursor);
        break;
    case DEF_CFA_OFFSET:
        row->cfa_offset = narrowed(program, take_varint(cursor));
        break;
    case DEF_CFA_OFFSET_SF:
        row->cfa_offset = narrowed(program, take_leb(cursor, true) * entry->data_unit);
        break;
    case DEF_CFA_EXPRESSION:
        row->cfa = (struct location){narrowed(program, take_expression(program)), IS_EXPRESSION};
        break;
    case GNU_ARGS_SIZE:
        take_varint(cursor);
        break;
    default:
        run_on_register(program, code, take_varint(cursor));
    }
}

static bool run(struct program *program, struct cursor instructions, uintptr_t address)
{
    program->cursor = instructions;
    while (program->cursor.at < program->cursor.end && program->location <= address)
        run_instruction(program);
    return !program->cursor.failed;
}

bool evlog_unwind_find_row(const struct frame_entry *entry, uintptr_t address,
                           struct table_row *row)
{
    struct program program = {.entry = entry, .location = entry->function, .row = row};

    *row = (struct table_row){.origin = entry->own.at};
    if (!run(&program, entry->common, address))
        return false;
    __builtin_memcpy(program.initial, row->registers, sizeof program.initial);
    return run(&program, entry->own, address);
}

#endif
