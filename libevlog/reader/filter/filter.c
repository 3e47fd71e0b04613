#include "reader/filter/filter.h"

#include "base/quantity.h"

#include <errno.h>

#define LIST_SEPARATORS ", \t"

typedef const char *filter_parser(struct context *context, struct filter *filter,
                                  struct span value);

/* Takes the next item of a list, which is empty at its end. */
static struct span take_item(struct cursor *list)
{
    while (cursor_left(list) && strchr(LIST_SEPARATORS, *list->at))
        list->at++;

    const uint8_t *start = list->at;
    while (cursor_left(list) && !strchr(LIST_SEPARATORS, *list->at))
        list->at++;
    return (struct span){start, (size_t)(list->at - start)};
}

static bool parse_id(struct span text, uint32_t *id)
{
    uint64_t value = 0;

    for (size_t i = 0; i < text.size && value <= UINT32_MAX; i++) {
        if (text.data[i] < '0' || text.data[i] > '9')
            return false;
        value = value * 10 + (text.data[i] - '0');
    }
    *id = (uint32_t)value;
    return text.size && value <= UINT32_MAX;
}

static const char *add_pids(struct context *context, struct filter *filter, struct span value)
{
    struct cursor list = cursor_over(value);
    struct span item = take_item(&list);

    do {
        uint32_t *pid = APPEND(context, &filter->pids, uint32_t);

        if (!pid || !parse_id(item, pid))
            return "give a process id, like 4711";
    } while ((item = take_item(&list)).size);
    return NULL;
}

static void add_pattern(struct context *context, struct buffer *patterns, struct span text)
{
    char **place = APPEND(context, patterns, char *);

    if (place)
        *place = evlog_copy_text(context, text.data, text.size);
}

/* A name may hold spaces and commas, so it is taken as it stands, and as a list too. */
static void add_patterns(struct context *context, struct buffer *patterns, struct span value)
{
    add_pattern(context, patterns, value);
    value = evlog_unquote(value);
    add_pattern(context, patterns, value);
    for (const uint8_t *comma = memchr(value.data, ',', value.size); comma;) {
        comma = memchr(value.data, ',', value.size);

        size_t size = comma ? (size_t)(comma - value.data) : value.size;
        struct span item = evlog_trim((struct span){value.data, size});

        if (item.size)
            add_pattern(context, patterns, item);
        if (comma)
            value = (struct span){comma + 1, value.size - size - 1};
    }
}

static const char *add_threads(struct context *context, struct filter *filter, struct span value)
{
    add_patterns(context, &filter->threads, value);
    return evlog_trim(value).size ? NULL : "give a thread's name or id";
}

static const char *add_names(struct context *context, struct filter *filter, struct span value)
{
    add_patterns(context, &filter->names, value);
    return value.size ? NULL : "give a name or a pattern, like 'parse*'";
}

static uint64_t kinds_of(struct span word)
{
    static const struct {
        const char *name;
        enum kind_group group;
    } groups[] = {
        {"phase", GROUP_PHASE}, {"task", GROUP_TASK}, {"lock", GROUP_LOCK}, {"call", GROUP_CALL}};

    for (size_t i = 0; i < sizeof groups / sizeof *groups; i++)
        if (evlog_is_word(word, groups[i].name))
            return evlog_kinds_in(groups[i].group);
    for (uint32_t kind = 0; kind < KIND_COUNT; kind++)
        if (kind_of(kind)->name && evlog_is_word(word, kind_of(kind)->name))
            return kind_bit(kind);
    return 0;
}

static const char *add_kinds(struct context *context, struct filter *filter, struct span value)
{
    struct cursor list = cursor_over(value);
    struct span word = take_item(&list);

    (void)context;
    do {
        bool plural = word.size && (word.data[word.size - 1] | ' ') == 's';
        uint64_t kinds = kinds_of((struct span){word.data, word.size - plural});

        if (!kinds)
            return "the kinds are message, phase, begin, end, counter, text, task, task-begin, "
                   "task-step, task-end, lock, lock-wait, lock-acquired, lock-failed, "
                   "lock-released, alloc, free, memory, call, call-begin, call-end and lost";
        filter->kinds |= kinds;
    } while ((word = take_item(&list)).size);
    return NULL;
}

static const char *add_bound(struct context *context, struct filter *filter, struct span value,
                             bool is_from)
{
    struct bound *bound = APPEND(context, &filter->bounds, struct bound);

    if (!bound || !evlog_parse_duration(value, &bound->ns))
        return "give a time with its unit, like 1.5s, 200ms or 40us; -2s counts from the end";
    bound->is_from = is_from;
    return NULL;
}

static const char *add_from(struct context *context, struct filter *filter, struct span value)
{
    return add_bound(context, filter, value, true);
}

static const char *add_to(struct context *context, struct filter *filter, struct span value)
{
    return add_bound(context, filter, value, false);
}

static const char *add_min_duration(struct context *context, struct filter *filter,
                                    struct span value)
{
    int64_t ns;

    (void)context;
    if (!evlog_parse_duration(value, &ns) || ns < 0)
        return "give a duration with its unit, like 1.5s, 200ms or 40us";
    filter->min_duration_ns = filter->has_min_duration ? earlier(filter->min_duration_ns, ns) : ns;
    filter->has_min_duration = true;
    return NULL;
}

static const char *add_where(struct context *context, struct filter *filter, struct span value)
{
    if (!filter->scratch)
        filter->scratch = evlog_allocate(context, EVLOG_MAX_TEXT + 1);
    return evlog_conditions_parse(context, &filter->conditions, value);
}

int evlog_filter_add(struct context *context, struct filter *filter, const char *key,
                     const char *value)
{
    static const struct {
        const char *key;
        filter_parser *parse;
    } parsers[] = {
        {"thread", add_threads},
        {"pid", add_pids},
        {"name", add_names},
        {"kind", add_kinds},
        {"from", add_from},
        {"to", add_to},
        {"min-duration", add_min_duration},
        {"where", add_where},
    };

    for (size_t i = 0; i < sizeof parsers / sizeof *parsers; i++) {
        if (!evlog_is_word(span_of(key), parsers[i].key))
            continue;

        const char *problem = parsers[i].parse(context, filter, span_of(value));
        filter->is_set = true;
        return problem ? evlog_fail(context, -EINVAL, "--%s '%.200s': %s", parsers[i].key, value,
                                    problem)
                       : context->failure;
    }
    return evlog_fail(context, -EINVAL, "'%.200s' is not a filter", key);
}

static void free_patterns(struct context *context, struct buffer *patterns)
{
    for (size_t i = 0; i < BUFFER_COUNT(patterns, char *); i++)
        evlog_release(context, BUFFER_ITEMS(patterns, char *)[i]);
    evlog_release_buffer(context, patterns);
}

void evlog_filter_free(struct context *context, struct filter *filter)
{
    free_patterns(context, &filter->threads);
    free_patterns(context, &filter->names);
    evlog_conditions_free(context, &filter->conditions);
    evlog_release_buffer(context, &filter->pids);
    evlog_release_buffer(context, &filter->bounds);
    evlog_buffer_free(&filter->name_verdicts);
    evlog_release(context, filter->scratch);
}

void evlog_filter_window(const struct filter *filter, int64_t end_ns, int64_t *from_ns,
                         int64_t *to_ns)
{
    int64_t earliest_ns = NEVER;
    int64_t latest_ns = INT64_MIN;

    for (size_t i = 0; i < BUFFER_COUNT(&filter->bounds, struct bound); i++) {
        const struct bound *bound = &BUFFER_ITEMS(&filter->bounds, struct bound)[i];
        int64_t ns =
            bound->ns < 0 ? later(end_ns + bound->ns, -1) : earlier(bound->ns, END_OF_TIME);

        if (bound->is_from)
            earliest_ns = earlier(earliest_ns, ns);
        else
            latest_ns = later(latest_ns, ns);
    }
    *from_ns = earliest_ns == NEVER ? 0 : later(earliest_ns, 0);
    *to_ns = latest_ns == INT64_MIN ? END_OF_TIME : later(latest_ns, 0);
}

bool evlog_filter_wants_process(const struct filter *filter, uint32_t pid)
{
    for (size_t i = 0; i < BUFFER_COUNT(&filter->pids, uint32_t); i++)
        if (BUFFER_ITEMS(&filter->pids, uint32_t)[i] == pid)
            return true;
    return !filter->pids.size;
}

static bool matches_any(const struct buffer *patterns, const char *text)
{
    for (size_t i = 0; i < BUFFER_COUNT(patterns, char *); i++)
        if (evlog_glob_matches(BUFFER_ITEMS(patterns, char *)[i], text))
            return true;
    return !patterns->size;
}

bool evlog_filter_wants_thread(const struct filter *filter, uint32_t tid, const char *name)
{
    uint32_t id;

    for (size_t i = 0; i < BUFFER_COUNT(&filter->threads, char *); i++)
        if (parse_id(span_of(BUFFER_ITEMS(&filter->threads, char *)[i]), &id) && id == tid)
            return true;
    /* Losses that belong to no thread may be those of any. */
    return (!tid && !*name) || matches_any(&filter->threads, name);
}

bool evlog_filter_tests_events(const struct filter *filter)
{
    return filter->names.size || filter->kinds || filter->conditions.size ||
           filter->has_min_duration;
}

bool evlog_filter_tests_durations(const struct filter *filter)
{
    for (size_t i = 0; i < BUFFER_COUNT(&filter->conditions, struct condition); i++)
        if (BUFFER_ITEMS(&filter->conditions, struct condition)[i].property == PROPERTY_DURATION)
            return true;
    return filter->has_min_duration;
}

static bool wants_name(struct filter *filter, const struct evlog_name *name)
{
    struct buffer *verdicts = &filter->name_verdicts;

    if (name->index >= verdicts->size &&
        !evlog_buffer_extend(verdicts, name->index + 1 - verdicts->size))
        return matches_any(&filter->names, name->text);
    if (!verdicts->data[name->index])
        verdicts->data[name->index] = (char)(1 + matches_any(&filter->names, name->text));
    return verdicts->data[name->index] - 1;
}

enum verdict evlog_filter_test(struct filter *filter, const struct evlog_event *event,
                               struct duration_range duration)
{
    if (!wants_name(filter, event->name) ||
        (filter->has_min_duration && duration.most_ns < filter->min_duration_ns))
        return VERDICT_NO;

    enum verdict verdict =
        filter->conditions.size
            ? evlog_conditions_test(&filter->conditions, event, duration, filter->scratch)
            : VERDICT_YES;

    return verdict == VERDICT_YES && duration.least_ns < filter->min_duration_ns ? VERDICT_OPEN
                                                                                 : verdict;
}

void evlog_filter_remark(struct context *context, const struct filter *filter)
{
    for (size_t i = 0; i < BUFFER_COUNT(&filter->conditions, struct condition); i++) {
        const struct condition *condition = &BUFFER_ITEMS(&filter->conditions, struct condition)[i];

        if (condition->property == PROPERTY_NONE && !condition->has_field)
            evlog_remark(context, "--where: no event that was read has a field '%.200s'",
                         condition->field);
        else if (!condition->is_number && !condition->has_text &&
                 condition->property != PROPERTY_TEXT)
            evlog_remark(
                context,
                "--where: '%.200s' is a number and '%.200s' is not; join conditions with && or ||",
                condition->field, condition->text);
    }
}
