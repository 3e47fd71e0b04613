#include "reader/ghc/types.h"

#include "format/ghc.h"

#include <stdio.h>

#define CAPSET 4 /* the size of a capability set's number, which says nothing in most records */
#define LEAST_WIDTH 16
#define MOST_WIDTH 8192

/*
 * One form that a type's records take. The layout lists the record's fields in order. In it,
 * `char x[#]` is a string that ends in a NUL, which becomes a field as wide as the longest of them.
 * A type's forms stand together, longest first. Bytes after the last field become a field `extra`.
 */
struct form {
    uint8_t type;
    uint8_t kind;
    uint8_t skip; /* bytes before the first field */
    const char *name;
    const char *layout;
};

#define GC_STATISTICS_FIELDS                                                                     \
    "u16 generation, u64 copied, u64 slop, u64 fragmentation, u32 threads, u64 max_copied, u64 " \
    "total_copied"
#define CENSUS_FIELDS "u32 active_segments, u32 filled_segments, u32 live_blocks"
#define TICKY_FIELDS "ptr id, u16 arity, char kinds[#], char name[#]"

static const struct form forms[] = {
    {0, EVLOG_MESSAGE, 0, GHC_NAME_CREATE_THREAD, "u32 thread"},
    {3, EVLOG_MESSAGE, 0, "thread runnable", "u32 thread"},
    {4, EVLOG_MESSAGE, 0, "migrate thread", "u32 thread, u16 new_cap"},
    {8, EVLOG_MESSAGE, 0, "wake thread", "u32 thread, u16 cap"},
    {9, EVLOG_BEGIN, 0, GHC_NAME_GC, ""},
    {10, EVLOG_END, 0, GHC_NAME_GC, ""},
    {11, EVLOG_MESSAGE, 0, "request sequential GC", ""},
    {12, EVLOG_MESSAGE, 0, "request parallel GC", ""},
    {15, EVLOG_MESSAGE, 0, "create spark thread", "u32 thread"},
    {16, EVLOG_MESSAGE, 0, "log message", "char text[]"},
    {17, EVLOG_MESSAGE, 0, "startup", "u16 capabilities"},
    {18, EVLOG_MESSAGE, 0, "event block", "u32 size, u64 end_ns, u16 cap"},
    {20, EVLOG_MESSAGE, 0, "GC idle", ""},
    {21, EVLOG_MESSAGE, 0, "GC working", ""},
    {22, EVLOG_MESSAGE, 0, "GC done", ""},
    {25, EVLOG_MESSAGE, 0, "create capability set", "u32 set, u16 type"},
    {26, EVLOG_MESSAGE, 0, "delete capability set", "u32 set"},
    {27, EVLOG_MESSAGE, 0, "add capability to set", "u32 set, u16 cap"},
    {28, EVLOG_MESSAGE, 0, "remove capability from set", "u32 set, u16 cap"},
    {29, EVLOG_MESSAGE, CAPSET, "runtime version", "char version[]"},
    {32, EVLOG_MESSAGE, CAPSET, "process id", "u32 pid"},
    {33, EVLOG_MESSAGE, CAPSET, "parent process id", "u32 pid"},
    {34, EVLOG_MESSAGE, 0, "spark counters",
     "u64 created, u64 dud, u64 overflowed, u64 converted, u64 collected, u64 fizzled, "
     "u64 remaining"},
    {35, EVLOG_MESSAGE, 0, "spark created", ""},
    {36, EVLOG_MESSAGE, 0, "spark dud", ""},
    {37, EVLOG_MESSAGE, 0, "spark overflowed", ""},
    {38, EVLOG_MESSAGE, 0, "spark run", ""},
    {39, EVLOG_MESSAGE, 0, "spark stolen", "u16 from_cap"},
    {40, EVLOG_MESSAGE, 0, "spark fizzled", ""},
    {41, EVLOG_MESSAGE, 0, "spark collected", ""},
    {43, EVLOG_MESSAGE, CAPSET, "wall clock time", "u64 seconds, u32 ns"},
    {44, EVLOG_MESSAGE, 0, "label thread", "u32 thread, char label[]"},
    {45, EVLOG_MESSAGE, 0, "create capability", "u16 cap"},
    {46, EVLOG_MESSAGE, 0, GHC_NAME_DELETE_CAP, "u16 cap"},
    {47, EVLOG_MESSAGE, 0, "disable capability", "u16 cap"},
    {48, EVLOG_MESSAGE, 0, "enable capability", "u16 cap"},
    {50, EVLOG_COUNTER, CAPSET, GHC_NAME_HEAP_SIZE, ""},
    {51, EVLOG_COUNTER, CAPSET, GHC_NAME_HEAP_LIVE, ""},
    {52, EVLOG_MESSAGE, CAPSET, GHC_NAME_HEAP_PARAMETERS,
     "u16 generations, u64 max_heap, u64 allocation_area, u64 megablock, u64 block"},
    {53, EVLOG_MESSAGE, CAPSET, GHC_NAME_GC_STATISTICS,
     GC_STATISTICS_FIELDS ", u64 balanced_copied"},
    {53, EVLOG_MESSAGE, CAPSET, GHC_NAME_GC_STATISTICS, GC_STATISTICS_FIELDS},
    {54, EVLOG_MESSAGE, 0, "GC sync", ""},
    {55, EVLOG_MESSAGE, 0, "create task", "ptr task, u16 cap, u64 os_thread"},
    {56, EVLOG_MESSAGE, 0, "migrate task", "ptr task, u16 cap, u16 new_cap"},
    {57, EVLOG_MESSAGE, 0, "delete task", "ptr task"},
    {90, EVLOG_MESSAGE, CAPSET, "return megablocks", "u32 current, u32 needed, u32 returned"},
    {91, EVLOG_COUNTER, CAPSET, "heap blocks size", ""},
    {160, EVLOG_MESSAGE, 0, "heap profile",
     "u8 profile, u64 interval_ns, u32 breakdown, char module[#], char closure[#], char type[#], "
     "char cost_centre[#], char stack[#], char retainer[#], char biography[#]"},
    {161, EVLOG_MESSAGE, 0, GHC_NAME_COST_CENTRE, "u32 id, char name[#], char source[#], bool caf"},
    {162, EVLOG_MESSAGE, 0, GHC_NAME_HEAP_CENSUS, "u64 era"},
    {164, EVLOG_MESSAGE, 0, GHC_NAME_HEAP_SAMPLE, "u8 profile, u64 bytes, char label[]"},
    {165, EVLOG_MESSAGE, 0, GHC_NAME_HEAP_CENSUS_DONE, "u64 era"},
    {166, EVLOG_MESSAGE, 0, GHC_NAME_HEAP_CENSUS, "u64 era, u64 time_ns"},
    {168, EVLOG_MESSAGE, 0, "time profile", "u64 interval_ns"},
    {169, EVLOG_MESSAGE, 0, "info table",
     "ptr address, char name[#], char closure[#], char type[#], char label[#], char module[#], "
     "char source[#]"},
    {200, EVLOG_BEGIN, 0, "GC concurrent mark", ""},
    {201, EVLOG_END, 0, "GC concurrent mark", "u32 objects"},
    {202, EVLOG_BEGIN, 0, "GC concurrent sync", ""},
    {203, EVLOG_END, 0, "GC concurrent sync", ""},
    {204, EVLOG_BEGIN, 0, "GC concurrent sweep", ""},
    {205, EVLOG_END, 0, "GC concurrent sweep", ""},
    {206, EVLOG_MESSAGE, 0, "flush remembered set", "u16 cap"},
    {207, EVLOG_MESSAGE, 0, "nonmoving census", "u16 block_size, " CENSUS_FIELDS},
    {207, EVLOG_MESSAGE, 0, "nonmoving census", "u8 log_block_size, " CENSUS_FIELDS},
    {208, EVLOG_MESSAGE, 0, "nonmoving prune", "u32 pruned_segments, u32 free_segments"},
    {210, EVLOG_MESSAGE, 0, "ticky counter", TICKY_FIELDS ", ptr info_table, char json[]"},
    {210, EVLOG_MESSAGE, 0, "ticky counter", TICKY_FIELDS},
    {211, EVLOG_MESSAGE, 0, "ticky sample", "ptr id, u64 entries, u64 allocates, u64 allocated"},
    {212, EVLOG_MESSAGE, 0, "ticky samples begin", ""},
};

#define FORM_COUNT (sizeof forms / sizeof *forms)

static const struct evlog_name *make_name(struct ghc_types *types, const struct form *form,
                                          uint32_t width, bool extra)
{
    struct buffer layout = {0};
    const struct evlog_name *name = NULL;

    evlog_buffer_printf(&layout, "%s", *form->layout ? "packed " : "");
    for (const char *rest = form->layout; *rest;) {
        size_t length = strcspn(rest, "#");

        evlog_buffer_printf(&layout, "%.*s", (int)length, rest);
        rest += length;
        if (*rest == '#') {
            evlog_buffer_printf(&layout, "%u", width);
            rest++;
        }
    }
    if (extra && *form->layout)
        evlog_buffer_printf(&layout, ", u8 extra[]");
    if (!layout.failed)
        name = ghc_name(types->queue, form->name, layout.data);
    evlog_buffer_free(&layout);
    return name;
}

static const struct evlog_name *form_name(struct ghc_types *types, const struct form *form,
                                          uint32_t width, bool extra)
{
    uint64_t first = GHC_TYPES + (uint64_t)(form - forms);
    struct map_entry *entry = map_find(&types->names, first, width + extra);

    if (!entry && (entry = evlog_map_put(&types->names, first, width + extra)))
        entry->pointer = (void *)make_name(types, form, width, extra);
    if (entry && entry->pointer)
        return entry->pointer;
    types->queue->failed = true;
    return NULL;
}

/*
 * Takes the name's fields from `cursor` into `payload`, and returns its size. Strings that need a
 * wider field raise `longest` instead of being copied.
 */
static size_t convert_fields(const struct evlog_name *name, struct cursor *cursor, uint8_t *payload,
                             size_t *longest)
{
    size_t size = 0;

    for (const struct evlog_field *field = name->fields, *end = field + name->field_count;
         field < end; field++) {
        if (!field->size) {
            struct span rest = take_bytes(cursor, cursor_left(cursor));

            if (size + rest.size > GHC_MAX_PAYLOAD)
                return cursor_fail(cursor);
            return (size_t)(put_bytes(payload + size, rest.data, rest.size) - payload);
        }
        if (field->type == EVLOG_FIELD_CHARS) {
            struct span text = take_terminated(cursor);

            memset(payload + size, 0, field->size);
            if (text.size <= field->size)
                put_bytes(payload + size, text.data, text.size);
            else if (text.size > *longest)
                *longest = text.size;
        } else {
            store64(payload + size, take_big(cursor, field->size));
        }
        size += field->size;
    }
    return size;
}

/* Returns the name whose layout `payload` has, or NULL if the record does not fit the form. */
static const struct evlog_name *convert(struct ghc_types *types, const struct form *form,
                                        struct cursor start, struct span *payload)
{
    uint32_t width = LEAST_WIDTH;
    bool extra = false;

    while (width <= MOST_WIDTH) {
        const struct evlog_name *name = form_name(types, form, width, extra);
        struct cursor cursor = start;
        size_t longest = 0;

        if (!name)
            return NULL;
        if (!name->field_count) {
            *payload = take_bytes(&cursor, cursor_left(&cursor));
            return name;
        }
        payload->size = convert_fields(name, &cursor, types->payload, &longest);
        payload->data = types->payload;
        if (cursor.failed)
            return NULL;
        if (!longest && !cursor_left(&cursor))
            return name;
        extra = cursor_left(&cursor) > 0;
        while (width < longest)
            width *= 2;
    }
    return NULL;
}

static bool push_form(struct ghc_types *types, uint32_t tid, const struct form *form,
                      const struct ghc_record *record)
{
    struct cursor cursor = cursor_over((struct span){record->payload, record->size});
    struct span payload = {0};

    take_bytes(&cursor, form->skip);

    const struct evlog_name *name = cursor.failed ? NULL : convert(types, form, cursor, &payload);

    if (!name || (form->kind == EVLOG_COUNTER && payload.size < 8))
        return false;
    if (form->kind == EVLOG_COUNTER) {
        ghc_push_value(types->queue, tid, EVLOG_COUNTER, name, (int64_t)load_big64(payload.data));
    } else if (form->kind == EVLOG_END) {
        /* An end has no payload, so what the record holds goes just before it. */
        if (payload.size)
            ghc_push_named(types->queue, tid, EVLOG_MESSAGE, name, payload);
        ghc_push_value(types->queue, tid, EVLOG_END, name, 0);
    } else {
        ghc_push_named(types->queue, tid, form->kind, name, payload);
    }
    return true;
}

void evlog_ghc_push_record(struct ghc_types *types, uint32_t tid, const struct ghc_record *record)
{
    if (!types->indexed) {
        for (size_t i = FORM_COUNT; i > 0; i--)
            types->forms[forms[i - 1].type] = (uint8_t)i;
        types->indexed = true;
    }
    if (record->type < sizeof types->forms && types->forms[record->type]) {
        for (size_t i = types->forms[record->type] - 1U;
             i < FORM_COUNT && forms[i].type == record->type; i++)
            if (push_form(types, tid, &forms[i], record))
                return;
    }
    evlog_ghc_push_unknown(types, tid, record);
}

void evlog_ghc_push_unknown(struct ghc_types *types, uint32_t tid, const struct ghc_record *record)
{
    struct map_entry *entry = evlog_map_put(&types->names, record->type, 0);

    if (entry && !entry->pointer) {
        const char *description = evlog_ghc_log_description(types->log, record->type);
        char numbered[32];

        snprintf(numbered, sizeof numbered, "event type %u", record->type);
        entry->pointer = (void *)ghc_name(types->queue, *description ? description : numbered, "");
    }
    if (entry)
        ghc_push_named(types->queue, tid, EVLOG_MESSAGE, entry->pointer,
                       (struct span){record->payload, record->size});
    else
        types->queue->failed = true;
}
