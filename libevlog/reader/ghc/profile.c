#include "reader/ghc/profile.h"

#include "format/ghc.h"
#include "reader/stacks/code.h"

#include <stdio.h>
#include <stdlib.h>

/* A stack has at most 255 names, so with these it fits in a payload. */
#define MAX_NAME_PART 120
#define MAX_SOURCE 1024

/* The module of every cost centre. Its build id is "cost centres" in hex, which no file has. */
#define CENTRES_MODULE MODULE_PREFIX "636f73742063656e74726573:Haskell"
#define MAIN_CENTRE "MAIN.MAIN"
#define IDLE_CENTRE "IDLE.IDLE"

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

static bool keep_source(struct ghc_profile *profile, uint32_t id, struct span source)
{
    struct map_entry *entry = evlog_map_put(&profile->sources, id, 0);

    if (entry)
        entry->pointer = strndup((const char *)source.data, smaller(source.size, MAX_SOURCE));
    return entry && entry->pointer;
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
    if (!map_find(&profile->centres, id, 0) &&
        !(define_name(profile, id, module, label) && keep_source(profile, id, source)))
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
        buffer_append(&profile->payload, MAIN_CENTRE, strlen(MAIN_CENTRE));
    for (uint64_t i = 0; i < depth && !cursor->failed; i++) {
        if (i)
            buffer_append(&profile->payload, (char[]){GHC_STACK_SEPARATOR}, 1);
        append_name(profile, (uint32_t)take_big(cursor, 4));
    }
}

/* A source is like "Main.hs:5:1-30" or "Main.hs:(5,1)-(7,9)", or else it is no file. */
static struct evlog_symbol symbol_of(const char *name, char *source)
{
    char *colon = strchr(source, ':');

    if (!colon)
        return (struct evlog_symbol){.function = name, .file = ""};
    *colon++ = '\0';
    return (struct evlog_symbol){.function = name,
                                 .file = source,
                                 .line = (uint32_t)strtoul(colon + (*colon == '('), NULL, 10)};
}

static const struct evlog_frame *frame_of(struct ghc_profile *profile,
                                          const struct evlog_frame *caller, uint32_t id)
{
    struct map_entry *entry = evlog_map_put(&profile->frames, (uintptr_t)caller, id);

    if (!entry || entry->pointer)
        return entry ? entry->pointer : NULL;

    const struct map_entry *known = map_find(&profile->sources, id, 0);
    char source[MAX_SOURCE + 1] = "";

    if (known && known->pointer)
        snprintf(source, sizeof source, "%s", (const char *)known->pointer);
    profile->payload.size = 0;
    append_name(profile, id);
    buffer_append(&profile->payload, "", 1);
    if (!profile->payload.failed)
        entry->pointer = (void *)evlog_code_named_frame(profile->types->queue->source->code, caller,
                                                        CENTRES_MODULE,
                                                        symbol_of(profile->payload.data, source));
    return entry->pointer;
}

/* Gives a whole time sample as a CPU sample too, unless its capability was idle. */
static void add_cpu_sample(struct ghc_profile *profile, uint32_t tid,
                           const struct ghc_record *record)
{
    struct ghc_queue *queue = profile->types->queue;
    const uint8_t *stack = record->payload + 12;
    const struct evlog_frame *frame =
        evlog_code_named_frame(queue->source->code, NULL, CENTRES_MODULE,
                               (struct evlog_symbol){.function = MAIN_CENTRE, .file = ""});

    for (size_t depth = *stack++; frame && depth--;)
        frame = frame_of(profile, frame, load_big32(stack + 4 * depth));
    queue->failed |= !frame;
    if (frame && strcmp(frame->function, IDLE_CENTRE) != 0) {
        const uint64_t words[] = {profile->interval_ns, (uintptr_t)frame};

        ghc_push(queue, tid, EVLOG_SAMPLE, NULL, (int64_t)profile->interval_ns,
                 (struct span){(const uint8_t *)words, sizeof words});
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
            ghc_name(queue, GHC_NAME_HEAP_SAMPLE, "packed u8 profile, u64 bytes, char stack[]");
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
    if (!cursor.failed && timed && profile->interval_ns && profile->interval_ns <= GHC_MAX_TIME)
        add_cpu_sample(profile, tid, record);
    return !cursor.failed;
}

/* Like "Main.go (Main.hs:5:1-30) sat_s157_info :: [Integer]". Returns NULL on a failure. */
static char *read_info_table(struct ghc_profile *profile, uint64_t place)
{
    enum {
        NAME,
        CLOSURE,
        TYPE,
        LABEL,
        MODULE,
        SOURCE,
        PARTS
    };
    static const struct {
        const char *before;
        int part;
        const char *after;
    } pieces[] = {
        {"", MODULE, ""}, {".", LABEL, ""},   {" (", SOURCE, ")"},
        {" ", NAME, ""},  {" :: ", TYPE, ""},
    };
    uint8_t *record = profile->types->payload;
    struct cursor cursor = cursor_over((struct span){record + 8, (uint16_t)place - 8U});
    struct span parts[PARTS];
    struct buffer name = {0};

    if (evlog_ghc_log_read(profile->types->log, record, (uint16_t)place, place >> 16) < 0)
        return NULL;
    for (size_t i = 0; i < PARTS; i++)
        parts[i] = take_terminated(&cursor);
    for (size_t i = 0; i < sizeof pieces / sizeof *pieces; i++) {
        struct span part = parts[pieces[i].part];

        if (part.size)
            evlog_buffer_printf(&name, "%s%.*s%s", name.size ? pieces[i].before : "",
                                (int)(part.size < MAX_SOURCE ? part.size : MAX_SOURCE),
                                (const char *)part.data, name.size ? pieces[i].after : "");
    }
    if (name.failed)
        evlog_buffer_free(&name);
    return name.data;
}

/* With -hi, a sample's label is an address in hex. Returns NULL if it is no known info table's. */
static const char *name_info_table(struct ghc_profile *profile, const char *label)
{
    char *end;
    uint64_t address = strtoull(label, &end, 16);
    const struct map_entry *place = strncmp(label, "0x", 2) == 0 && !*end
                                        ? map_find(&profile->types->log->info_tables, address, 0)
                                        : NULL;
    struct map_entry *entry = place ? evlog_map_put(&profile->info_tables, address, 0) : NULL;

    profile->types->queue->failed |= place && !entry;
    if (entry && !entry->pointer)
        entry->pointer = read_info_table(profile, place->number);
    return entry ? entry->pointer : NULL;
}

static bool add_info_table_sample(struct ghc_profile *profile, uint32_t tid,
                                  const struct ghc_record *record)
{
    struct cursor cursor = cursor_over((struct span){record->payload, record->size});
    struct ghc_queue *queue = profile->types->queue;
    struct buffer *payload = &profile->payload;
    char label[20] = "";

    copy_number(profile, &cursor, 1);
    copy_number(profile, &cursor, 8);

    struct span text = take_terminated(&cursor);

    if (cursor.failed || text.size >= sizeof label)
        return false;
    put_bytes((uint8_t *)label, text.data, text.size);

    const char *name = name_info_table(profile, label);

    if (!name)
        return false;
    if (!profile->info_table_sample)
        profile->info_table_sample =
            ghc_name(queue, GHC_NAME_HEAP_SAMPLE,
                     "packed u8 profile, u64 bytes, char label[20], char name[]");
    buffer_append(payload, label, sizeof label);
    buffer_append(payload, name, strlen(name));
    ghc_push_named(queue, tid, EVLOG_MESSAGE, profile->info_table_sample,
                   (struct span){(const uint8_t *)payload->data, payload->size});
    return true;
}

void evlog_ghc_profile_add(struct ghc_profile *profile, uint32_t tid,
                           const struct ghc_record *record)
{
    profile->payload.size = 0;
    if (record->type == GHC_TIME_PROFILE) {
        profile->interval_ns = record->size >= 8 ? load_big64(record->payload) : 0;
        evlog_ghc_push_record(profile->types, tid, record);
    } else if (record->type == GHC_HEAP_SAMPLE_LABEL) {
        if (!add_info_table_sample(profile, tid, record))
            evlog_ghc_push_record(profile->types, tid, record);
    } else if (record->type == GHC_COST_CENTRE ? !add_definition(profile, tid, record)
                                               : !add_sample(profile, tid, record)) {
        evlog_ghc_push_unknown(profile->types, tid, record);
    }
    profile->types->queue->failed |= profile->payload.failed;
}

void evlog_ghc_profile_free(struct ghc_profile *profile)
{
    for (struct map_entry *at = NULL; (at = evlog_map_next(&profile->info_tables, at));)
        free(at->pointer);
    for (struct map_entry *at = NULL; (at = evlog_map_next(&profile->sources, at));)
        free(at->pointer);
    evlog_map_free(&profile->sources);
    evlog_map_free(&profile->frames);
    evlog_map_free(&profile->info_tables);
    evlog_map_free(&profile->centres);
    evlog_map_free(&profile->taken);
    evlog_buffer_free(&profile->names);
    evlog_buffer_free(&profile->payload);
}
