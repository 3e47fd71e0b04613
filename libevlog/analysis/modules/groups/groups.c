/* Groups events by their name, their keys and their interval, and sums up a value for each group.
 */
#include "analysis/figures/labels.h"
#include "analysis/figures/rows.h"
#include "analysis/module.h"
#include "analysis/modules/groups/distribution.h"

#include <strings.h>

/* Past either limit, the new groups of each name share one row. */
#define MAX_GROUPS 100000
#define MAX_IDENTITY_BYTES (32 << 20)

/* What an event has besides its fields. A field of the same name comes first. */
enum property {
    PROPERTY_THREAD,
    PROPERTY_TID,
    PROPERTY_PID,
    PROPERTY_NAME,
    PROPERTY_PHASE,
    PROPERTY_DURATION, /* this and those after it belong to some kinds only */
    PROPERTY_VALUE,
    PROPERTY_SIZE,
    PROPERTY_ERROR,
    PROPERTY_NONE
};

static const char *const property_names[PROPERTY_NONE] = {
    "thread", "tid", "pid", "name", "phase", "duration", "value", "size", "error"};

/* Something to look up in each event: a key, or the value. */
struct lookup {
    const char *name;
    enum property property;
    bool is_present; /* in the event at hand, and if so, this is what it has */
    struct evlog_value found;
};

struct group {
    struct evlog_group row;
    struct distribution values;
    struct span identity; /* words that encode its name, its kind, its interval and its keys */
};

struct groups {
    struct lookup *keys;
    size_t key_count;
    struct lookup value;
    struct map by_identity;
    struct buffer rows;
    struct buffer identity; /* of the event at hand */
    size_t identity_bytes;
};

static struct lookup lookup_of(const char *name)
{
    struct lookup lookup = {.name = name};

    while (lookup.property < PROPERTY_NONE &&
           (!name || strcasecmp(name, property_names[lookup.property]) != 0))
        lookup.property++;
    return lookup;
}

static bool start(void *state, struct analysis_context *context)
{
    const struct evlog_summary_options *options = &context->options;
    struct groups *groups = state;

    groups->keys = evlog_keep(context, options->by_count * sizeof *groups->keys);
    for (; groups->keys && groups->key_count < options->by_count; groups->key_count++)
        groups->keys[groups->key_count] = lookup_of(options->by[groups->key_count]);
    groups->value = lookup_of(options->value);
    return options->by_count || options->value || options->every_ns > 0 || options->histogram;
}

static bool give_text(struct evlog_value *value, const char *text)
{
    *value = (struct evlog_value){
        .type = EVLOG_FIELD_CHARS, .bytes = (const uint8_t *)text, .size = strlen(text)};
    return true;
}

static bool give_integer(struct evlog_value *value, int64_t integer)
{
    *value = (struct evlog_value){.type = EVLOG_FIELD_SIGNED, .signed_value = integer};
    return true;
}

static bool give_reading(struct evlog_value *value, const struct evlog_event *counter)
{
    struct evlog_number reading = number_of_reading(counter);

    if (reading.is_integer)
        return give_integer(value, (int64_t)reading.low);
    *value = (struct evlog_value){.type = EVLOG_FIELD_FLOAT, .float_value = reading.value};
    return true;
}

static bool find_property(enum property property, const struct event_run *run,
                          const struct evlog_event *event, struct evlog_value *value)
{
    switch (property) {
    case PROPERTY_THREAD:
        return give_text(value, event->thread->name);
    case PROPERTY_TID:
        return give_integer(value, event->thread->tid);
    case PROPERTY_PID:
        return give_integer(value, event->thread->process->pid);
    case PROPERTY_NAME:
        return give_text(value, event->name->text);
    case PROPERTY_PHASE:
        return enclosing_phase(run, event) && give_text(value, enclosing_phase(run, event)->text);
    case PROPERTY_DURATION:
        return give_integer(value, evlog_event_duration(event)) && value->signed_value >= 0;
    case PROPERTY_VALUE:
        return event->kind == EVLOG_COUNTER && give_reading(value, event);
    case PROPERTY_SIZE:
        if (event->kind == EVLOG_ALLOC)
            return give_integer(value, block_size(payload_word(event, 1)));
        return (event->kind == EVLOG_MESSAGE || event->kind == EVLOG_TEXT ||
                event->kind == EVLOG_END) &&
               give_integer(value, event->kind == EVLOG_END ? event->opener->size : event->size);
    case PROPERTY_ERROR:
        return event->kind == EVLOG_CALL_END && give_integer(value, event->value);
    default:
        return false;
    }
}

static inline bool look_up(struct lookup *lookup, const struct event_run *run,
                           const struct evlog_event *event)
{
    lookup->is_present = evlog_event_find(event, lookup->name, &lookup->found) ||
                         find_property(lookup->property, run, event, &lookup->found);
    return lookup->is_present;
}

static inline void append_words(struct buffer *identity, uint64_t first, uint64_t second)
{
    buffer_append(identity, (uint64_t[]){first, second}, 2 * sizeof first);
}

/* Values that are spelt alike get the same words, whatever their types' sizes. */
static inline void append_key(struct buffer *identity, const struct lookup *key)
{
    const struct evlog_value *value = &key->found;

    if (!key->is_present) {
        append_words(identity, UINT64_MAX, 0);
    } else if (value->type == EVLOG_FIELD_SIGNED) {
        append_words(identity, value->signed_value < 0 ? EVLOG_FIELD_SIGNED : EVLOG_FIELD_UNSIGNED,
                     (uint64_t)value->signed_value);
    } else if (value->type == EVLOG_FIELD_FLOAT) {
        double real = isnan(value->float_value) ? NAN : value->float_value + 0.0;

        append_words(identity, value->type, load64((const uint8_t *)&real));
    } else if (value->type == EVLOG_FIELD_CHARS || value->type == EVLOG_FIELD_BYTES ||
               value->type == EVLOG_FIELD_ARRAY) {
        append_words(identity, value->type, value->size);
        buffer_append(identity, value->bytes, value->size);
    } else {
        append_words(identity, value->type, value->unsigned_value);
    }
}

/* Finds the group of an identity. Otherwise sets `rank` to the second key for adding it. */
static inline struct group *find_group(const struct groups *groups, struct span identity,
                                       uint64_t hash, uint64_t *rank)
{
    const struct map_entry *entry;

    for (*rank = 0; (entry = map_find(&groups->by_identity, hash, *rank)); ++*rank) {
        struct group *group = entry->pointer;

        if (group && group->identity.size == identity.size &&
            memcmp(group->identity.data, identity.data, identity.size) == 0)
            return group;
    }
    return NULL;
}

static struct evlog_group empty_row(const struct evlog_group *model, int64_t start_ns)
{
    struct evlog_group row = {.name = model->name,
                              .kind = model->kind,
                              .is_duration = model->is_duration,
                              .start_ns = start_ns,
                              .max_time_ns = EVLOG_UNKNOWN};

    row.sum = row.min = row.p50 = row.p99 = row.max = unknown_number();
    return row;
}

/*
 * Finds or adds a group, and says which. A new one has no key yet, and if it is the row for the
 * rest, it is not to get one. Returns NULL if there is no memory.
 */
static struct group *add_group(struct groups *groups, struct analysis_context *context,
                               struct span identity, const struct evlog_group *model,
                               bool *needs_key)
{
    bool is_full = BUFFER_COUNT(&groups->rows, void *) >= MAX_GROUPS ||
                   groups->identity_bytes + identity.size > MAX_IDENTITY_BYTES;
    uint64_t rank;

    /* The first word has the name and the kind, and no other identity is so short. */
    if (is_full)
        identity.size = sizeof(uint64_t);

    uint64_t hash = hash_bytes(identity.data, identity.size);
    struct group *group = find_group(groups, identity, hash, &rank);

    *needs_key = !group && identity.size > sizeof(uint64_t);
    if (group || !(group = evlog_row_by_keys(context, &groups->by_identity, hash, rank,
                                             &groups->rows, sizeof *group)))
        return group;
    group->row = empty_row(model, *needs_key ? model->start_ns : EVLOG_UNKNOWN);
    group->identity.data = evlog_keep_copy(context, identity.data, identity.size);
    group->identity.size = group->identity.data ? identity.size : 0;
    groups->identity_bytes += identity.size;
    return group;
}

static struct evlog_label *labels_of_keys(const struct groups *groups,
                                          struct analysis_context *context)
{
    struct evlog_label *labels = evlog_keep(context, (groups->key_count + 1) * sizeof *labels);

    for (size_t i = 0; labels && i < groups->key_count; i++) {
        const struct lookup *key = &groups->keys[i];

        labels[i] = evlog_label_of(context, key->name, key->is_present ? &key->found : NULL);
    }
    return labels;
}

static inline struct group *group_of(struct groups *groups, const struct event_run *run,
                                     const struct evlog_event *event, int64_t time_ns)
{
    int64_t every_ns = run->context->options.every_ns;
    int64_t start_ns = every_ns > 0 ? larger(time_ns, 0) / every_ns * every_ns : EVLOG_UNKNOWN;
    enum evlog_kind kind = event->kind == EVLOG_LOCK_FAILED ? EVLOG_LOCK_ACQUIRED : event->kind;
    uint64_t rank;

    groups->identity.size = 0;
    append_words(&groups->identity, (uint64_t)kind << 32 | event->name->index, (uint64_t)start_ns);
    for (struct lookup *key = groups->keys; key < groups->keys + groups->key_count; key++) {
        look_up(key, run, event);
        append_key(&groups->identity, key);
    }
    if (UNLIKELY(groups->identity.failed))
        return allocated(run->context, NULL);

    struct span identity = {(const uint8_t *)groups->identity.data, groups->identity.size};
    struct group *group =
        find_group(groups, identity, hash_bytes(identity.data, identity.size), &rank);

    if (group)
        return group;

    const struct evlog_group model = {.name = event->name, .kind = kind, .start_ns = start_ns};
    bool needs_key;

    if ((group = add_group(groups, run->context, identity, &model, &needs_key)) && needs_key)
        group->row.key = labels_of_keys(groups, run->context);
    return group;
}

/* Of equal maxima the earliest counts, so that the order of the threads does not matter. */
static inline void raise_max(struct evlog_group *row, const struct evlog_number *max,
                             int64_t time_ns)
{
    if (number_is_known(max) && !number_is_less(max, &row->max) &&
        (!number_is_known(&row->max) || number_is_less(&row->max, max) ||
         time_ns < row->max_time_ns)) {
        row->max = *max;
        row->max_time_ns = time_ns;
    }
}

#define TIMED_KINDS (KIND_BIT(EVLOG_END) | KIND_BIT(EVLOG_CALL_END) | KIND_BIT(EVLOG_TASK_END))
#define GROUPED_KINDS                                                                         \
    (TIMED_KINDS | KIND_BIT(EVLOG_MESSAGE) | KIND_BIT(EVLOG_TEXT) | KIND_BIT(EVLOG_COUNTER) | \
     KIND_BIT(EVLOG_ALLOC) | KIND_BIT(EVLOG_LOCK_ACQUIRED) | KIND_BIT(EVLOG_LOCK_FAILED))

/* An event that should have a value and has none is left out. */
static inline void add_event(struct groups *groups, const struct event_run *run,
                             const struct evlog_event *event)
{
    bool is_timed = KIND_BIT(event->kind) & TIMED_KINDS;
    bool has_value = groups->value.name || is_timed || event->kind == EVLOG_COUNTER;
    struct evlog_number value = unknown_number();

    if (is_timed && !event->opener)
        return;
    if (groups->value.name && look_up(&groups->value, run, event))
        value = number_of_value(&groups->value.found);
    else if (!groups->value.name && event->kind == EVLOG_COUNTER)
        value = number_of_reading(event);
    else if (!groups->value.name && is_timed && evlog_event_duration(event) != EVLOG_UNKNOWN)
        value = number_of_integer(evlog_event_duration(event));
    if (has_value && !number_is_known(&value))
        return;

    int64_t time_ns = start_of(event);
    struct group *group = group_of(groups, run, event, time_ns);

    if (!group)
        return;
    group->row.count++;
    if (!has_value)
        return;
    group->row.is_duration = groups->value.name ? groups->value.property == PROPERTY_DURATION &&
                                                      !groups->value.found.name
                                                : is_timed;
    number_add(&group->row.sum, &value);
    number_lower(&group->row.min, &value);
    raise_max(&group->row, &value, time_ns);
    require(run->context, distribution_add(&group->values, value.value));
}

static void add(void *state, const struct event_run *run)
{
    for (const struct evlog_event *event = run->first; event < run->end; event++)
        if (KIND_BIT(event->kind) & GROUPED_KINDS)
            add_event(state, run, event);
}

static void merge_group(struct analysis_context *context, struct group *sum,
                        const struct group *part)
{
    sum->row.count += part->row.count;
    number_add(&sum->row.sum, &part->row.sum);
    number_lower(&sum->row.min, &part->row.min);
    raise_max(&sum->row, &part->row.max, part->row.max_time_ns);
    require(context, evlog_distribution_merge(&sum->values, &part->values));
}

static void merge(void *into, void *from, struct analysis_context *context)
{
    struct groups *groups = into;

    for (EACH_ROW(struct group, part, &((struct groups *)from)->rows)) {
        uint64_t rank, hash = hash_bytes(part->identity.data, part->identity.size);
        struct group *sum = find_group(groups, part->identity, hash, &rank);
        bool needs_key = false;

        if (!sum && !(sum = add_group(groups, context, part->identity, &part->row, &needs_key)))
            return;
        if (needs_key)
            sum->row.key = part->row.key;
        merge_group(context, sum, part);
    }
}

/* Numbers come by size, and a missing key last. The labels of a group end with a NULL name. */
static int key_order(const struct evlog_label *a, const struct evlog_label *b)
{
    if (!a || !b)
        return !a - !b;
    for (; a->name; a++, b++) {
        int order = larger_first(a->type, b->type);

        if (!order && a->type == EVLOG_LABEL_LITERAL)
            order = (strtod(a->text, NULL) > strtod(b->text, NULL)) -
                    (strtod(a->text, NULL) < strtod(b->text, NULL));
        if (order || (order = strcmp(a->text, b->text)))
            return order;
    }
    return 0;
}

static int by_key(const struct evlog_group *a, const struct evlog_group *b)
{
    int order = evlog_name_order(a->name, b->name);

    return order                ? order
           : a->kind != b->kind ? (int)a->kind - (int)b->kind
                                : key_order(a->key, b->key);
}

static int by_key_and_time(const void *first, const void *second)
{
    const struct evlog_group *a = first, *b = second;
    int order = by_key(a, b);

    return order ? order : larger_first(b->start_ns, a->start_ns);
}

/* Durations come first, then other values, and then what is only counted. The rest comes last. */
static int by_size(const void *first, const void *second)
{
    const struct evlog_group *a = first, *b = second;

    if (!a->key != !b->key || a->is_duration != b->is_duration)
        return !a->key != !b->key ? !a->key - !b->key : b->is_duration - a->is_duration;
    if (number_is_known(&a->sum) != number_is_known(&b->sum))
        return number_is_known(&b->sum) - number_is_known(&a->sum);

    int order = number_is_less(&a->sum, &b->sum) - number_is_less(&b->sum, &a->sum);

    if (!order)
        order = larger_first((int64_t)a->count, (int64_t)b->count);
    return order ? order : by_key_and_time(a, b);
}

/* Whether it has a value for any key that not every event has, or there is no such key. */
static bool has_own_key(const struct groups *groups, const struct evlog_group *row)
{
    bool needs_one = false;

    for (size_t i = 0; row->key && i < groups->key_count; i++) {
        if (groups->keys[i].property < PROPERTY_DURATION)
            continue;
        if (row->key[i].type != EVLOG_LABEL_NONE)
            return true;
        needs_one = true;
    }
    return row->key && !needs_one;
}

/* A name whose events all lack the keys has nothing to do with the question, and gets no row. */
static void list_related_groups(const struct groups *groups, struct analysis_context *context,
                                struct buffer *related)
{
    struct map names = {0};

    for (EACH_ROW(struct evlog_group, row, &groups->rows))
        if (has_own_key(groups, row))
            allocated(context, evlog_map_put(&names, row->name->index, row->kind));
    for (EACH_ROW(struct evlog_group, row, &groups->rows))
        if (!row->key || map_find(&names, row->name->index, row->kind))
            buffer_append(related, &row, sizeof(void *));
    require(context, !related->failed);
    evlog_map_free(&names);
}

/* The groups are in the order of their keys, and still have their distributions. */
static void sum_intervals(struct analysis_context *context, evlog_group_rows groups)
{
    struct buffer table = {0};
    struct group *series = NULL;

    for (size_t i = 0; i < groups.count; i++) {
        if (!series || by_key(&series->row, groups.at[i]) != 0) {
            if (!(series = evlog_row_append(context, &table, sizeof *series)))
                break;
            series->row = empty_row(groups.at[i], EVLOG_UNKNOWN);
            series->row.key = groups.at[i]->key;
            series->row.intervals.at = &groups.at[i];
        }
        series->row.intervals.count++;
        merge_group(context, series, (struct group *)groups.at[i]);
    }
    for (EACH_ROW(struct group, sum, &table))
        evlog_distribution_take(context, &sum->values, &sum->row);
    TAKE_ROWS(context, context->summary.series, &table, by_size);
}

static void finish(void *state, struct analysis_context *context)
{
    bool has_intervals = context->options.every_ns > 0;
    struct evlog_summary *summary = &context->summary;
    struct groups *groups = state;
    struct buffer related = {0};

    list_related_groups(groups, context, &related);
    TAKE_ROWS(context, summary->groups, &related, has_intervals ? by_key_and_time : by_size);
    if (has_intervals)
        sum_intervals(context, summary->groups);
    for (EACH_ROW(struct group, group, &groups->rows))
        evlog_distribution_take(context, &group->values, &group->row);
    evlog_buffer_free(&groups->rows);
    evlog_map_free(&groups->by_identity);
    evlog_buffer_free(&groups->identity);
}

const struct analysis_module evlog_groups_module = {
    .kinds = GROUPED_KINDS,
    .state_size = sizeof(struct groups),
    .start = start,
    .add = add,
    .merge = merge,
    .finish = finish,
};
