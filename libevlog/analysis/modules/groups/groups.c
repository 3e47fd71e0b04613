/* Groups events by their name, their keys and their interval, and sums up a value for each group.
 */
#include "analysis/figures/labels.h"
#include "analysis/figures/rows.h"
#include "analysis/module.h"
#include "analysis/modules/groups/distribution.h"
#include "analysis/modules/groups/lookup.h"
#include "analysis/modules/groups/order.h"

/* Past either limit, the new groups of each name share one row. */
#define MAX_GROUPS 100000
#define MAX_IDENTITY_BYTES (32 << 20)

#define RECENT_GROUP_BITS 10

/* In the identity of a name's row for the rest. No interval starts there. */
#define REST_INTERVAL UINT64_MAX

/* Words that encode a group's name and kind, then its interval, and then each key. */
struct identity {
    const uint64_t *words;
    size_t count;
    uint64_t hash;
};

struct group {
    struct evlog_group row;
    struct distribution values;
    int128 integer_sum; /* these two become the row's sum at the end */
    double real_sum;
    bool has_reals;
    struct identity identity;
};

struct groups {
    struct lookup *keys;
    size_t key_count;
    struct lookup value;
    struct map by_identity;
    struct buffer rows;
    struct buffer words;                          /* of the identity at hand */
    struct group *recent[1 << RECENT_GROUP_BITS]; /* by hash; quicker than the map */
    size_t identity_bytes;
};

static bool start(void *state, struct analysis_context *context)
{
    const struct evlog_summary_options *options = &context->options;
    struct groups *groups = state;

    groups->keys = evlog_keep(context, options->by_count * sizeof *groups->keys);
    for (; groups->keys && groups->key_count < options->by_count; groups->key_count++)
        groups->keys[groups->key_count] = evlog_lookup_of(options->by[groups->key_count]);
    groups->value = evlog_lookup_of(options->value);
    return (options->by_count || options->value || options->every_ns > 0 || options->histogram) &&
           allocated(context, evlog_buffer_extend(&groups->words,
                                                  (options->by_count + 1) * 2 * sizeof(uint64_t)));
}

static inline struct identity identity_of(const uint64_t *words, size_t count)
{
    uint64_t hash = 0;

    for (size_t i = 0; i < count; i += 2)
        hash = hash_pair(words[i] ^ hash, words[i + 1]);
    return (struct identity){words, count, hash};
}

static inline bool has_identity(const struct group *group, struct identity identity)
{
    if (!group || group->identity.hash != identity.hash || group->identity.count != identity.count)
        return false;
    for (size_t i = 0; i < identity.count; i++)
        if (group->identity.words[i] != identity.words[i])
            return false;
    return true;
}

/* Finds the group of an identity. Otherwise sets `rank` to the second key for adding it. */
static struct group *find_group(const struct groups *groups, struct identity identity,
                                uint64_t *rank)
{
    const struct map_entry *entry;

    for (*rank = 0; (entry = map_find(&groups->by_identity, identity.hash, *rank)); ++*rank)
        if (has_identity(entry->pointer, identity))
            return entry->pointer;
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
 * Finds or adds a group. Past the limits, that is the name's row for the rest. Sets `needs_key` for
 * a new group that is not that row. Returns NULL if there is no memory.
 */
static struct group *group_of(struct groups *groups, struct analysis_context *context,
                              struct identity identity, const struct evlog_group *model,
                              bool *needs_key)
{
    const uint64_t words_of_rest[] = {identity.words[0], REST_INTERVAL};
    uint64_t rank;
    struct group *group = find_group(groups, identity, &rank);

    if (!group && (BUFFER_COUNT(&groups->rows, void *) >= MAX_GROUPS ||
                   groups->identity_bytes + 8 * identity.count > MAX_IDENTITY_BYTES)) {
        context->is_full = true;
        identity = identity_of(words_of_rest, 2);
        group = find_group(groups, identity, &rank);
    }
    *needs_key = !group && identity.words[1] != REST_INTERVAL;
    if (group || !(group = evlog_row_by_keys(context, &groups->by_identity, identity.hash, rank,
                                             &groups->rows, sizeof *group)))
        return group;
    group->row = empty_row(model, *needs_key ? model->start_ns : EVLOG_UNKNOWN);
    if ((identity.words = evlog_keep_copy(context, identity.words, 8 * identity.count)))
        group->identity = identity;
    groups->identity_bytes += 8 * identity.count;
    return group;
}

/*
 * Writes the two words of a key, which are the same for equal numbers of any size. Bytes follow the
 * words of all keys. Growing for them may move the words.
 */
static inline void encode_key(struct buffer *words, size_t place, const struct evlog_value *value)
{
    uint64_t type = value ? value->type : UINT64_MAX, bits = value ? value->unsigned_value : 0;

    if (type == EVLOG_FIELD_SIGNED) {
        type = value->signed_value < 0 ? EVLOG_FIELD_SIGNED : EVLOG_FIELD_UNSIGNED;
        bits = (uint64_t)value->signed_value;
    } else if (type == EVLOG_FIELD_FLOAT) {
        double real = isnan(value->float_value) ? NAN : value->float_value + 0.0;

        memcpy(&bits, &real, sizeof bits);
    } else if (type == EVLOG_FIELD_CHARS || type == EVLOG_FIELD_BYTES ||
               type == EVLOG_FIELD_ARRAY) {
        void *bytes = evlog_buffer_extend(words, (value->size + 15) / 16 * 16);

        if (bytes && (bits = value->size))
            memcpy(bytes, value->bytes, value->size);
    }
    BUFFER_ITEMS(words, uint64_t)[place] = type;
    BUFFER_ITEMS(words, uint64_t)[place + 1] = bits;
}

static __attribute__((noinline)) struct group *find_or_add(struct groups *groups,
                                                           const struct event_run *run,
                                                           const struct evlog_event *event,
                                                           struct identity identity)
{
    const struct evlog_group model = {.name = event->name,
                                      .kind = (enum evlog_kind)(identity.words[0] >> 32),
                                      .start_ns = (int64_t)identity.words[1]};
    bool needs_key;
    struct group *group = group_of(groups, run->context, identity, &model, &needs_key);
    struct evlog_value value;

    if (!group || !needs_key)
        return group;
    group->row.key = evlog_keep(run->context, (groups->key_count + 1) * sizeof *group->row.key);
    for (size_t i = 0; group->row.key && i < groups->key_count; i++)
        group->row.key[i] =
            evlog_label_of(run->context, groups->keys[i].name,
                           evlog_look_up(&groups->keys[i], run, event, &value) ? &value : NULL);
    return group;
}

static inline struct group *group_for_event(struct groups *groups, const struct event_run *run,
                                            const struct evlog_event *event)
{
    int64_t every_ns = run->context->options.every_ns;
    uint64_t kind = event->kind == EVLOG_LOCK_FAILED ? EVLOG_LOCK_ACQUIRED : event->kind;
    uint64_t *words = BUFFER_ITEMS(&groups->words, uint64_t);
    size_t key_count = groups->key_count;

    groups->words.size = (key_count + 1) * 2 * sizeof *words;
    words[0] = kind << 32 | event->name->index;
    words[1] =
        (uint64_t)(every_ns > 0 ? larger(start_of(event), 0) / every_ns * every_ns : EVLOG_UNKNOWN);
    for (size_t i = 0, place = 2; i < key_count; i++, place += 2) {
        struct evlog_value value;
        bool is_negative;

        if (look_up_integer(&groups->keys[i], event, &words[place + 1], &is_negative)) {
            words[place] = is_negative ? EVLOG_FIELD_SIGNED : EVLOG_FIELD_UNSIGNED;
            continue;
        }
        if (is_known_to_lack(&groups->keys[i], event)) {
            encode_key(&groups->words, place, NULL);
            continue;
        }
        encode_key(&groups->words, place,
                   evlog_look_up(&groups->keys[i], run, event, &value) ? &value : NULL);
        require(run->context, !groups->words.failed);
        words = BUFFER_ITEMS(&groups->words, uint64_t);
    }

    struct identity identity = identity_of(words, BUFFER_COUNT(&groups->words, uint64_t));
    struct group **recent = &groups->recent[identity.hash % (1 << RECENT_GROUP_BITS)];

    if (UNLIKELY(!has_identity(*recent, identity)))
        *recent = find_or_add(groups, run, event, identity);
    return *recent;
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

static void add_extreme(struct evlog_group *row, struct evlog_number value,
                        const struct evlog_event *event)
{
    number_lower(&row->min, &value);
    raise_max(row, &value, start_of(event));
}

static inline void add_value(struct groups *groups, const struct event_run *run,
                             const struct evlog_event *event, struct evlog_number value,
                             bool is_duration)
{
    struct group *group = group_for_event(groups, run, event);

    if (!group)
        return;
    group->row.count++;
    group->row.is_duration = is_duration;
    if (value.is_integer) {
        group->integer_sum += number_integer(&value);
    } else {
        group->real_sum += value.value;
        group->has_reals = true;
    }
    if (UNLIKELY(!(value.value > group->row.min.value && value.value < group->row.max.value)))
        add_extreme(&group->row, value, event);
    require(run->context, distribution_add(&group->values, value.value));
}

/* An event that should have a value and has none is left out. */
static inline void add_event(struct groups *groups, const struct event_run *run,
                             const struct evlog_event *event)
{
    bool is_duration = KIND_BIT(event->kind) & TIMED_KINDS, is_negative;
    struct evlog_number value = unknown_number();
    struct evlog_value found;
    struct group *group;
    uint64_t bits;

    if (is_duration && !event->opener)
        return;
    if (!groups->value.name && is_duration) {
        int64_t ns = event->kind == EVLOG_END ? event->value : evlog_event_duration(event);

        if (ns != EVLOG_UNKNOWN)
            value = number_of_integer(ns);
    } else if (!groups->value.name && event->kind == EVLOG_COUNTER) {
        value = number_of_reading(event);
    } else if (!groups->value.name) {
        if ((group = group_for_event(groups, run, event)))
            group->row.count++;
    } else if (look_up_integer(&groups->value, event, &bits, &is_negative)) {
        value = is_negative ? number_of_integer((int64_t)bits) : number_of_integer(bits);
        is_duration = false;
    } else if (evlog_look_up(&groups->value, run, event, &found)) {
        value = number_of_value(&found);
        is_duration = groups->value.property == PROPERTY_DURATION && !found.name;
    }
    if (!isnan(value.value))
        add_value(groups, run, event, value, is_duration);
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
    sum->integer_sum += part->integer_sum;
    sum->real_sum += part->real_sum;
    sum->has_reals |= part->has_reals;
    number_lower(&sum->row.min, &part->row.min);
    raise_max(&sum->row, &part->row.max, part->row.max_time_ns);
    require(context, evlog_distribution_merge(&sum->values, &part->values));
}

static void merge(void *into, void *from, struct analysis_context *context)
{
    struct groups *groups = into;

    for (EACH_ROW(struct group, part, &((struct groups *)from)->rows)) {
        bool needs_key;
        struct group *sum = group_of(groups, context, part->identity, &part->row, &needs_key);

        if (!sum)
            return;
        if (needs_key)
            sum->row.key = part->row.key;
        merge_group(context, sum, part);
    }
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

static void complete_sum(struct group *group)
{
    if (number_is_known(&group->row.max))
        group->row.sum = group->has_reals
                             ? number_of_double(group->real_sum + (double)group->integer_sum)
                             : number_of_integer(group->integer_sum);
}

/* The groups are in the order of their keys, and still have their distributions. */
static void sum_intervals(struct analysis_context *context, evlog_group_rows groups)
{
    struct buffer table = {0};
    struct group *series = NULL;

    for (size_t i = 0; i < groups.count; i++) {
        if (!series || evlog_groups_by_key(&series->row, groups.at[i]) != 0) {
            if (!(series = evlog_row_append(context, &table, sizeof *series)))
                break;
            series->row = empty_row(groups.at[i], EVLOG_UNKNOWN);
            series->row.key = groups.at[i]->key;
            series->row.intervals.at = &groups.at[i];
        }
        series->row.intervals.count++;
        merge_group(context, series, (struct group *)groups.at[i]);
    }
    for (EACH_ROW(struct group, sum, &table)) {
        complete_sum(sum);
        evlog_distribution_take(context, &sum->values, &sum->row);
    }
    TAKE_ROWS(context, context->summary.series, &table, evlog_groups_by_size);
}

static void finish(void *state, struct analysis_context *context)
{
    bool has_intervals = context->options.every_ns > 0;
    struct evlog_summary *summary = &context->summary;
    struct groups *groups = state;
    struct buffer related = {0};

    for (EACH_ROW(struct group, group, &groups->rows))
        complete_sum(group);
    list_related_groups(groups, context, &related);
    TAKE_ROWS(context, summary->groups, &related,
              has_intervals ? evlog_groups_by_key_and_time : evlog_groups_by_size);
    if (has_intervals)
        sum_intervals(context, summary->groups);
    for (EACH_ROW(struct group, group, &groups->rows))
        evlog_distribution_take(context, &group->values, &group->row);
    evlog_buffer_free(&groups->rows);
    evlog_map_free(&groups->by_identity);
    evlog_buffer_free(&groups->words);
}

const struct analysis_module evlog_groups_module = {
    .kinds = GROUPED_KINDS,
    .state_size = sizeof(struct groups),
    .start = start,
    .add = add,
    .merge = merge,
    .finish = finish,
};
