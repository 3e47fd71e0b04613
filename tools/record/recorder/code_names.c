#include "record/recorder/code_names.h"

#include "base/system.h"
#include "format/symbols.h"
#include "symbols/namer.h"

#include <pthread.h>
#include <stdlib.h>

/* Recorded processes choose the addresses, and so could make up any number. */
#define MAX_ADDRESSES (1 << 20)
#define MAX_MODULES (1 << 14)

/* Names that come within this time share a record, and so their texts. */
#define GATHERING_NS (200 * MILLISECOND)

struct named_module {
    struct evlog_module module;
    struct buffer due; /* of const struct naming *, to be written */
};

struct named_address {
    struct named_module *module;
    uint64_t address;
    struct naming *naming; /* NULL until the thread has found one */
    uint64_t part;         /* the latest that has it, or for which it is due */
};

/* Whoever has the output owns all of this, but for what `lock` guards and the thread's namer. */
struct code_names {
    struct collector *collector;
    struct output *output;
    struct stack_table table;
    struct map modules;   /* by the hash and the size of their spelling */
    struct map addresses; /* by a module and an address */
    uint64_t part;
    bool has_due;
    bool has_written;
    bool has_thread;
    pthread_t thread;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct buffer queue; /* of struct task */
    bool is_finishing;
    bool is_naming; /* the thread has a batch that is not written yet */

    struct namer namer;
    struct buffer batch; /* the tasks that the thread has taken */
};

struct task {
    struct named_address *address;
    struct naming *naming;
};

struct code_names *code_names_new(struct collector *collector, struct output *output)
{
    struct code_names *names = malloc(sizeof *names);

    if (names)
        *names = (struct code_names){.collector = collector,
                                     .output = output,
                                     .lock = PTHREAD_MUTEX_INITIALIZER,
                                     .changed = PTHREAD_COND_INITIALIZER};
    return names;
}

static void make_due(struct code_names *names, struct named_address *address)
{
    buffer_append(&address->module->due, (const void *)&address->naming, sizeof(struct naming *));
    address->part = names->part;
    names->has_due = true;
}

/* What a full disk refuses stays due. */
static void write_due(struct code_names *names)
{
    bool had_due = names->has_due;

    names->has_due = false;
    for (struct map_entry *at = NULL; had_due && (at = evlog_map_next(&names->modules, at));) {
        struct named_module *module = at->pointer;
        struct buffer records = {0};

        if (!module || !module->due.size)
            continue;
        evlog_symbols_put(&records, module->module.build_id,
                          BUFFER_ITEMS(&module->due, const struct naming *),
                          BUFFER_COUNT(&module->due, const struct naming *));
        if (!records.failed &&
            !evlog_output_append(names->output,
                                 (struct span){(const uint8_t *)records.data, records.size},
                                 OUTPUT_RESERVE))
            module->due.size = 0;
        names->has_due |= module->due.size > 0;
        names->has_written |= !module->due.size;
        evlog_buffer_free(&records);
    }
}

static void hand_in_batch(struct output *output, void *context)
{
    struct code_names *names = context;

    (void)output;
    for (size_t i = 0; i < BUFFER_COUNT(&names->batch, struct task); i++) {
        struct task task = BUFFER_ITEMS(&names->batch, struct task)[i];

        if ((task.address->naming = task.naming))
            make_due(names, task.address);
    }
    write_due(names);
}

static void name_batch(struct code_names *names)
{
    for (size_t i = 0; i < BUFFER_COUNT(&names->batch, struct task); i++) {
        struct task *task = &BUFFER_ITEMS(&names->batch, struct task)[i];
        struct evlog_symbol symbols[EVLOG_MAX_SYMBOLS];
        uint64_t address = task->address->address;
        size_t count = namer_name(&names->namer, &task->address->module->module, address, symbols);

        task->naming = count ? evlog_naming_new(address, symbols, count) : NULL;
    }
    evlog_collector_with_output(names->collector, hand_in_batch, names);
}

/* Returns false once there will be no more. */
static bool take_batch(struct code_names *names, int64_t earliest_ns)
{
    const struct timespec earliest = {earliest_ns / SECOND, earliest_ns % SECOND};

    evlog_buffer_free(&names->batch);
    pthread_mutex_lock(&names->lock);
    names->is_naming = false;
    while (!names->is_finishing &&
           pthread_cond_clockwait(&names->changed, &names->lock, CLOCK_MONOTONIC, &earliest) == 0)
        continue;
    while (!names->is_finishing && !names->queue.size)
        pthread_cond_wait(&names->changed, &names->lock);
    names->batch = names->queue;
    names->is_naming = names->batch.size > 0;
    names->queue = (struct buffer){0};
    pthread_mutex_unlock(&names->lock);
    return names->batch.size > 0;
}

static void *name_all(void *context)
{
    for (int64_t earliest_ns = 0; take_batch(context, earliest_ns);) {
        earliest_ns = clock_ns(CLOCK_MONOTONIC) + GATHERING_NS;
        name_batch(context);
    }
    return NULL;
}

/* Returns NULL for a module that cannot be named. */
static struct named_module *find_module(struct code_names *names, struct span spelling)
{
    uint64_t hash = hash_bytes(spelling.data, spelling.size);
    struct map_entry *entry = map_find(&names->modules, hash, spelling.size);
    struct module_parts parts;

    if (entry || names->modules.count >= MAX_MODULES || !evlog_module_split(spelling, &parts) ||
        !parts.build_id.size || !(entry = evlog_map_put(&names->modules, hash, spelling.size)))
        return entry ? entry->pointer : NULL;

    struct named_module *named =
        calloc(1, sizeof *named + parts.build_id.size + parts.path.size + 2);
    if (named) {
        char *build_id = (char *)(named + 1), *path = build_id + parts.build_id.size + 1;

        memcpy(build_id, parts.build_id.data, parts.build_id.size);
        memcpy(path, parts.path.data, parts.path.size);
        named->module = (struct evlog_module){basename(path), path, build_id};
    }
    return entry->pointer = named;
}

/* It needs the lock. */
static void note_address(struct code_names *names, struct span spelling, uint64_t address)
{
    struct named_module *module = find_module(names, spelling);
    struct map_entry *entry = map_find(&names->addresses, (uintptr_t)module, address);
    struct named_address *named = entry ? entry->pointer : NULL;

    if (named && named->naming && named->part != names->part)
        make_due(names, named);
    if (entry || !module || names->addresses.count >= MAX_ADDRESSES ||
        !(entry = evlog_map_put(&names->addresses, (uintptr_t)module, address)) ||
        !(entry->pointer = named = malloc(sizeof *named)))
        return;
    *named = (struct named_address){.module = module, .address = address};
    buffer_append(&names->queue, &(struct task){.address = named}, sizeof(struct task));
}

void code_names_note_record(struct code_names *names, const struct record_references *references)
{
    const struct stack_table *table = &names->table;
    uint64_t address;

    evlog_stack_table_take(&names->table, references->stack_table);
    pthread_mutex_lock(&names->lock);

    bool was_idle = !names->queue.size;
    for (size_t i = 0; i < BUFFER_COUNT(&table->places, struct table_place); i++) {
        struct table_place place = BUFFER_ITEMS(&table->places, struct table_place)[i];

        note_address(names, BUFFER_ITEMS(&table->modules, struct span)[place.module],
                     place.address);
    }
    for (const struct block_name *name = references->names;
         name < references->names + references->name_count; name++)
        if (evlog_name_is_code(name->text, name->file, &address))
            note_address(names, name->file, address);
    if (names->queue.size && !names->has_thread)
        names->has_thread = pthread_create(&names->thread, NULL, name_all, names) == 0;
    if (names->queue.size && was_idle)
        pthread_cond_signal(&names->changed);
    pthread_mutex_unlock(&names->lock);
    write_due(names);
}

void code_names_note_part(struct code_names *names)
{
    names->part++;
}

void code_names_await(struct code_names *names, int64_t patience_ns)
{
    for (int64_t end_ns = clock_ns(CLOCK_MONOTONIC) + patience_ns;
         clock_ns(CLOCK_MONOTONIC) < end_ns;) {
        pthread_mutex_lock(&names->lock);

        bool is_done = !names->is_naming && !names->queue.size;
        pthread_mutex_unlock(&names->lock);
        if (is_done)
            return;
        nanosleep(&(struct timespec){.tv_nsec = 5 * MILLISECOND}, NULL);
    }
}

static void free_names(struct code_names *names)
{
    for (struct map_entry *at = NULL; (at = evlog_map_next(&names->addresses, at));) {
        if (at->pointer)
            free(((struct named_address *)at->pointer)->naming);
        free(at->pointer);
    }
    for (struct map_entry *at = NULL; (at = evlog_map_next(&names->modules, at));) {
        if (at->pointer)
            evlog_buffer_free(&((struct named_module *)at->pointer)->due);
        free(at->pointer);
    }
    evlog_map_free(&names->addresses);
    evlog_map_free(&names->modules);
    evlog_stack_table_free(&names->table);
    namer_free(&names->namer);
    free(names);
}

void code_names_finish(struct code_names *names)
{
    struct buffer end = {0};

    if (!names)
        return;
    pthread_mutex_lock(&names->lock);
    names->is_finishing = true;
    pthread_cond_signal(&names->changed);
    pthread_mutex_unlock(&names->lock);
    if (names->has_thread)
        pthread_join(names->thread, NULL);
    else
        name_all(names);
    if (names->has_written && names->output->ends_closed)
        evlog_symbols_put_end(&end);
    if (end.size)
        evlog_output_append(names->output, (struct span){(const uint8_t *)end.data, end.size}, 0);
    evlog_buffer_free(&end);
    free_names(names);
}
