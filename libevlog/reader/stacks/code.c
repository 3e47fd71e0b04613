#include "reader/stacks/code.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* The names that inputs store beyond this much are passed over. */
#define MAX_STORED_BYTES ((size_t)256 << 20)

#define UNKNOWN_CODE "(code in no file)"

struct code *evlog_code_new(void)
{
    struct code *code = calloc(1, sizeof *code);

    if (code)
        code->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    return code;
}

void evlog_code_free(struct code *code)
{
    if (!code)
        return;
    for (size_t i = 0; i < BUFFER_COUNT(&code->owned, void *); i++)
        free(BUFFER_ITEMS(&code->owned, void *)[i]);
    evlog_buffer_free(&code->owned);
    evlog_buffer_free(&code->records);
    evlog_map_free(&code->modules);
    evlog_map_free(&code->stored);
    evlog_map_free(&code->places);
    evlog_map_free(&code->functions);
    evlog_map_free(&code->frames);
    free(code);
}

static void *own(struct code *code, void *memory)
{
    void **slot = memory ? BUFFER_PUSH(&code->owned, void *) : NULL;

    if (!slot) {
        free(memory);
        return NULL;
    }
    return *slot = memory;
}

void *evlog_code_allocate(struct code *code, size_t size)
{
    return own(code, calloc(1, size));
}

const struct module *evlog_code_module(struct code *code, struct span spelling)
{
    struct map_entry *entry =
        evlog_map_put(&code->modules, hash_bytes(spelling.data, spelling.size), spelling.size);
    struct module_parts parts;

    if (!entry || entry->pointer)
        return entry ? entry->pointer : NULL;
    evlog_module_split(spelling, &parts);

    struct module *module =
        evlog_code_allocate(code, sizeof *module + parts.build_id.size + parts.path.size + 2);
    if (!module)
        return NULL;

    char *build_id = (char *)(module + 1), *path = build_id + parts.build_id.size + 1;
    memcpy(build_id, parts.build_id.data, parts.build_id.size);
    memcpy(path, parts.path.data, parts.path.size);
    module->shown = (struct evlog_module){basename(path), path, build_id};
    module->build_key = hash_bytes(parts.build_id.data, parts.build_id.size);
    module->is_runtime = evlog_module_is_runtime(module->shown.name);
    return entry->pointer = module;
}

struct arrival {
    struct code *code;
    uint64_t build_key;
    bool lacks_memory;
};

static void store_naming(void *context, uint64_t address, const struct evlog_symbol *symbols,
                         size_t count)
{
    struct arrival *arrival = context;
    struct code *code = arrival->code;

    if (!count || code->stored_bytes > MAX_STORED_BYTES ||
        map_find(&code->stored, arrival->build_key, address))
        return;

    struct naming *naming = own(code, evlog_naming_new(address, symbols, count));
    struct map_entry *entry =
        naming ? evlog_map_put(&code->stored, arrival->build_key, address) : NULL;
    if (!entry) {
        arrival->lacks_memory = true;
        return;
    }
    entry->pointer = naming;
    code->stored_bytes += sizeof *naming + 3 * sizeof *entry;
    for (size_t i = 0; i < count; i++)
        code->stored_bytes +=
            sizeof *symbols + strlen(symbols[i].function) + strlen(symbols[i].file);
}

bool evlog_code_add_symbols(struct code *code, const struct record *record, const uint8_t *body)
{
    struct span build_id = record->symbols.build_id;
    struct arrival arrival = {code, hash_bytes(build_id.data, build_id.size), false};

    pthread_mutex_lock(&code->lock);

    bool is_taken = !build_id.size || evlog_symbols_take(record, body, store_naming, &arrival);
    pthread_mutex_unlock(&code->lock);
    return is_taken && !arrival.lacks_memory;
}

static const char *spell_address(struct code *code, const struct module *module, uint64_t address)
{
    size_t size = strlen(module->shown.name) + sizeof ADDRESS_MARK + 2 * sizeof address;
    char *text = *module->shown.path ? evlog_code_allocate(code, size) : NULL;

    if (text)
        snprintf(text, size, "%s" ADDRESS_MARK "%" PRIx64, module->shown.name, address);
    return *module->shown.path ? text : UNKNOWN_CODE;
}

static bool describe(struct code *code, struct evlog_frame *frame, const struct module *module,
                     uint64_t address, struct evlog_symbol symbol)
{
    *frame = (struct evlog_frame){.module = &module->shown,
                                  .function = symbol.function,
                                  .file = symbol.file,
                                  .address = address,
                                  .line = symbol.line,
                                  .is_named = *symbol.function != '\0'};
    frame->is_own = !module->is_runtime && !evlog_function_is_runtime(symbol.function, symbol.file);
    if (!frame->is_named &&
        !(frame->function = spell_address(code, module, symbol.start ? symbol.start : address)))
        return false;

    struct map_entry *index = evlog_map_put(&code->functions, (uintptr_t)module,
                                            hash_bytes(frame->function, strlen(frame->function)));
    if (!index)
        return false;
    if (!index->number)
        index->number = code->functions.count;
    frame->function_index = (uint32_t)index->number - 1;
    return true;
}

static struct place *new_place(struct code *code, const struct module *module, uint64_t address,
                               const struct naming *naming)
{
    uint32_t count = naming ? (uint32_t)naming->count : 1;
    struct place *place = evlog_code_allocate(code, sizeof *place + count * sizeof *place->frames);

    if (!place)
        return NULL;
    place->naming = naming;
    place->count = count;
    for (uint32_t i = 0; i < count; i++) {
        if (!describe(code, &place->frames[i], module, address,
                      naming ? naming->symbols[count - 1 - i]
                             : (struct evlog_symbol){"", "", 0, 0}))
            return NULL;
        place->frames[i].is_inlined = i > 0;
    }
    return place;
}

static const struct naming *ask_namer(struct code *code, const struct module *module,
                                      uint64_t address)
{
    struct evlog_symbol symbols[EVLOG_MAX_SYMBOLS];
    size_t count = code->namer && *module->shown.build_id
                       ? code->namer(code->namer_context, &module->shown, address, symbols)
                       : 0;

    return count ? own(code, evlog_naming_new(address, symbols, smaller(count, EVLOG_MAX_SYMBOLS)))
                 : NULL;
}

/* A trace that is being followed may name an address only after its first use. */
const struct place *evlog_code_place(struct code *code, const struct module *module,
                                     uint64_t address)
{
    struct map_entry *entry = evlog_map_put(&code->places, (uintptr_t)module, address);
    const struct place *known = entry ? entry->pointer : NULL;

    if (!entry || (known && known->naming))
        return known;

    const struct map_entry *stored =
        *module->shown.build_id ? map_find(&code->stored, module->build_key, address) : NULL;
    if (known && !stored)
        return known;
    return entry->pointer = new_place(code, module, address,
                                      stored ? stored->pointer : ask_namer(code, module, address));
}

const struct place *evlog_code_named_place(struct code *code, const struct module *module,
                                           struct evlog_symbol symbol)
{
    struct arrival arrival = {code, module->build_key, false};
    uint64_t address = hash_pair(hash_bytes(symbol.function, strlen(symbol.function)),
                                 hash_bytes(symbol.file, strlen(symbol.file)) + symbol.line) >>
                       1;

    store_naming(&arrival, address, &symbol, 1);
    return arrival.lacks_memory ? NULL : evlog_code_place(code, module, address);
}

const struct evlog_name *evlog_code_name_shown(struct code *code, struct names *names,
                                               const struct evlog_name *name)
{
    uint64_t address;

    if (*name->file != *MODULE_PREFIX ||
        !evlog_name_is_code(name_text(name), span_of(name->file), &address))
        return name;
    pthread_mutex_lock(&code->lock);

    const struct module *module = evlog_code_module(code, span_of(name->file));
    const struct place *place = module ? evlog_code_place(code, module, address) : NULL;
    pthread_mutex_unlock(&code->lock);
    if (!place) {
        evlog_fail_memory(names->context);
        return NULL;
    }

    const struct evlog_frame *function = place->frames;
    if (!function->is_named)
        return name;
    return evlog_names_get_placed(
        names, (struct block_name){span_of(function->function), span_of(name->layout),
                                   span_of(function->file), function->line, (uint8_t)name->level});
}

/* Places of one module stand together. */
static int compare_places(const void *left, const void *right)
{
    const struct place *const *a = left, *const *b = right;

    return strcmp((*a)->frames->module->build_id, (*b)->frames->module->build_id);
}

static void put_places(struct buffer *records, const struct place **places, size_t count)
{
    struct buffer namings = {0};

    qsort((void *)places, count, sizeof(const struct place *), compare_places);
    for (size_t i = 0; i < count; i++) {
        buffer_append(&namings, (const void *)&places[i]->naming, sizeof(const struct naming *));
        if (i + 1 < count && !compare_places(places + i, places + i + 1))
            continue;
        evlog_symbols_put(records, places[i]->frames->module->build_id,
                          BUFFER_ITEMS(&namings, const struct naming *),
                          BUFFER_COUNT(&namings, const struct naming *));
        namings.size = 0;
    }
    records->failed |= namings.failed;
    evlog_buffer_free(&namings);
}

bool evlog_code_symbols(struct code *code)
{
    struct buffer places = {0};

    pthread_mutex_lock(&code->lock);
    code->records.size = 0;
    for (struct map_entry *at = NULL; (at = evlog_map_next(&code->places, at));)
        if (at->pointer && ((const struct place *)at->pointer)->naming)
            buffer_append(&places, (const void *)&at->pointer, sizeof at->pointer);
    if (places.size)
        put_places(&code->records, BUFFER_ITEMS(&places, const struct place *),
                   BUFFER_COUNT(&places, const struct place *));
    pthread_mutex_unlock(&code->lock);

    bool is_done = !places.failed && !code->records.failed;
    evlog_buffer_free(&places);
    return is_done;
}
