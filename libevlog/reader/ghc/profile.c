#include "reader/ghc/profile.h"

#include "format/ghc.h"

/* A stack has at most 255 names, so with these it fits in a payload. */
#define MAX_NAME_PART 120
#define MAX_SOURCE 1024

static void append_part(struct buffer *names, struct span part)
{
    size_t start = names->size;

    buffer_append(names, part.data, part.size < MAX_NAME_PART ? part.size : MAX_NAME_PART);
    for (size_t i = start; i < names->size; i++)
        if (names->data[i] == GHC_STACK_SEPARATOR)
            names->data[i] = '_';
}

static bool define_name(struct ghc_profile *profile, uint32_t id, struct span module,
                        struct span label)
{
    struct buffer *names = &profile->names;
    size_t start = names->size;

    append_part(names, module);
    buffer_append(names, ".", 1);
    append_part(names, label);
    if (names->failed || start > UINT32_MAX)
        return false;

    uint64_t hash = hash_bytes(names->data + start, names->size - start);
    struct map_entry *entry;

    if (map_find(&profile->taken, hash, 0))
        evlog_buffer_printf(names, "#%u", id);
    if (!evlog_map_put(&profile->taken, hash, 0) ||
        !(entry = evlog_map_put(&profile->centres, id, 0)))
        return false;
    entry->number = start | (uint64_t)(names->size - start) << 32;
    return true;
}

static void append_name(struct ghc_profile *profile, uint32_t id)
{
    const struct map_entry *entry = map_find(&profile->centres, id, 0);

    if (entry)
        buffer_append(&profile->payload, profile->names.data + (uint32_t)entry->number,
                      entry->number >> 32);
    else
        evlog_buffer_printf(&profile->payload, "#%u", id);
}

static bool add_definition(struct ghc_profile *profile, uint32_t tid,
                           const struct ghc_record *record)
{
    struct cursor cursor = cursor_over((struct span){record->payload, record->size});
    uint32_t id = (uint32_t)take_big(&cursor, 4);
    struct span label = take_terminated(&cursor);
    struct span module = take_terminated(&cursor);
    struct span source = take_terminated(&cursor);
    uint8_t caf = take_big(&cursor, 1) & 1;
    struct buffer *payload = &profile->payload;

    if (cursor.failed)
        return false;
    if (!map_find(&profile->centres, id, 0) && !define_name(profile, id, module, label))
        profile->types->queue->failed = true;

    /* The same record, with one name in place of the label and the module. */
    buffer_append(payload, record->payload, 4);
    append_name(profile, id);
    buffer_append(payload, "", 1);
    buffer_append(payload, source.data, source.size < MAX_SOURCE ? source.size : MAX_SOURCE);
    buffer_append(payload, (uint8_t[]){0, caf}, 2);

    struct ghc_record renamed = {record->time_ns, (const uint8_t *)payload->data,
                                 (uint16_t)payload->size, record->type};

    evlog_ghc_push_record(profile->types, tid, &renamed);
    return true;
}

static void copy_number(struct ghc_profile *profile, struct cursor *cursor, size_t size)
{
    uint64_t value = take_big(cursor, size);

    buffer_append(&profile->payload, &value, size);
}

/* A stack is a count and that many numbers, innermost first. MAIN, at the root, is left out. */
static void copy_stack(struct ghc_profile *profile, struct cursor *cursor)
{
    uint64_t depth = take_big(cursor, 1);

    if (!depth)
        buffer_append(&profile->payload, "MAIN.MAIN", strlen("MAIN.MAIN"));
    for (uint64_t i = 0; i < depth && !cursor->failed; i++) {
        if (i)
            buffer_append(&profile->payload, (char[]){GHC_STACK_SEPARATOR}, 1);
        append_name(profile, (uint32_t)take_big(cursor, 4));
    }
}

static bool add_sample(struct ghc_profile *profile, uint32_t tid, const struct ghc_record *record)
{
    struct cursor cursor = cursor_over((struct span){record->payload, record->size});
    struct ghc_queue *queue = profile->types->queue;
    bool timed = record->type == GHC_TIME_SAMPLE;

    if (!profile->time_sample) {
        profile->time_sample = ghc_name(queue, GHC_NAME_TIME_SAMPLE,
                                        "packed u32 cap, u64 tick, u64 interval_ns, char stack[]");
        profile->heap_sample =
            ghc_name(queue, "heap sample", "packed u8 profile, u64 bytes, char stack[]");
    }
    copy_number(profile, &cursor, timed ? 4 : 1);
    copy_number(profile, &cursor, 8);
    if (timed)
        buffer_append(&profile->payload, &profile->interval_ns, 8);
    copy_stack(profile, &cursor);
    if (!cursor.failed)
        ghc_push_named(
            queue, tid, EVLOG_MESSAGE, timed ? profile->time_sample : profile->heap_sample,
            (struct span){(const uint8_t *)profile->payload.data, profile->payload.size});
    return !cursor.failed;
}

void evlog_ghc_profile_add(struct ghc_profile *profile, uint32_t tid,
                           const struct ghc_record *record)
{
    profile->payload.size = 0;
    if (record->type == GHC_TIME_PROFILE) {
        profile->interval_ns = record->size >= 8 ? load_big64(record->payload) : 0;
        evlog_ghc_push_record(profile->types, tid, record);
    } else if (record->type == GHC_COST_CENTRE ? !add_definition(profile, tid, record)
                                               : !add_sample(profile, tid, record)) {
        evlog_ghc_push_unknown(profile->types, tid, record);
    }
    profile->types->queue->failed |= profile->payload.failed;
}

void evlog_ghc_profile_free(struct ghc_profile *profile)
{
    evlog_map_free(&profile->centres);
    evlog_map_free(&profile->taken);
    evlog_buffer_free(&profile->names);
    evlog_buffer_free(&profile->payload);
}
