#include "reader/filter/filter.h"

#include "base/quantity.h"
#include "reader/filter/dates.h"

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
        struct wanted_process *process = APPEND(context, &filter->pids, struct wanted_process);

        if (!process || !parse_id(item, &process->pid))
            return "give a process id, like 4711";
    } while ((item = take_item(&list)).size);
    return NULL;
}

static const char *add_threads(struct context *context, struct filter *filter, struct span value)
{
    evlog_patterns_add(context, &filter->threads, value);
    return evlog_trim(value).size ? NULL : "give a thread's name or id";
}

static const char *add_patterns(struct context *context, struct buffer *list, struct span value)
{
    evlog_patterns_add(context, list, value);
    return value.size ? NULL : "give a name or a pattern, like 'parse*'";
}

static const char *add_names(struct context *context, struct filter *filter, struct span value)
{
    return add_patterns(context, &filter->names, value);
}

static const char *add_excluded(struct context *context, struct filter *filter, struct span value)
{
    return add_patterns(context, &filter->excluded, value);
}

static const char *add_inside(struct context *context, struct filter *filter, struct span value)
{
    return add_patterns(context, &filter->inside, value);
}

static const char *add_level(struct context *context, struct filter *filter, struct span value)
{
    static const char *const spellings[][3] = {{"debug", "debug", "evlog-debug"},
                                               {"info", "information", "evlog-info"},
                                               {"warn", "warning", "evlog-warn"},
                                               {"error", "err", "evlog-error"}};

    (void)context;
    for (uint32_t level = 1; level <= sizeof spellings / sizeof *spellings; level++)
        for (size_t i = 0; i < sizeof *spellings / sizeof **spellings; i++)
            if (evlog_is_word(evlog_trim(value), spellings[level - 1][i])) {
                filter->least_level =
                    filter->least_level ? smaller(filter->least_level, level) : level;
                return NULL;
            }
    return "the levels are debug, info, warn and error";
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

    if (bound)
        bound->is_date = evlog_parse_date(value, &bound->ns);
    if (!bound || (!bound->is_date && !evlog_parse_duration(value, &bound->ns)))
        return "give a time with its unit, like 1.5s, 200ms or 1m30s, or a date, like "
               "'2027-01-31 14:30:00'; -2s counts from the end";
    bound->is_from = is_from;
    filter->ends_at_date |= bound->is_date && !is_from;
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
        {"thread", add_threads}, {"pid", add_pids},
        {"name", add_names},     {"exclude", add_excluded},
        {"inside", add_inside},  {"kind", add_kinds},
        {"level", add_level},    {"from", add_from},
        {"to", add_to},          {"min-duration", add_min_duration},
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

void evlog_filter_free(struct context *context, struct filter *filter)
{
    evlog_patterns_free(context, &filter->threads);
    evlog_patterns_free(context, &filter->names);
    evlog_patterns_free(context, &filter->excluded);
    evlog_patterns_free(context, &filter->inside);
    evlog_conditions_free(context, &filter->conditions);
    evlog_release_buffer(context, &filter->pids);
    evlog_release_buffer(context, &filter->bounds);
    evlog_buffer_free(&filter->name_verdicts);
    evlog_release(context, filter->scratch);
}

bool evlog_filter_window(const struct filter *filter, int64_t end_ns, int64_t zero_date_ns,
                         int64_t *from_ns, int64_t *to_ns)
{
    int64_t earliest_ns = NEVER;
    int64_t latest_ns = INT64_MIN;

    for (size_t i = 0; i < BUFFER_COUNT(&filter->bounds, struct bound); i++) {
        const struct bound *bound = &BUFFER_ITEMS(&filter->bounds, struct bound)[i];
        int64_t ns =
            bound->ns < 0 ? later(end_ns + bound->ns, -1) : earlier(bound->ns, END_OF_TIME);

        if (bound->is_date && zero_date_ns == EVLOG_UNKNOWN)
            return false;
        if (bound->is_date)
            ns = __builtin_sub_overflow(bound->ns, zero_date_ns, &ns) ? END_OF_TIME
                                                                      : earlier(ns, END_OF_TIME);
        if (bound->is_from)
            earliest_ns = earlier(earliest_ns, ns);
        else
            latest_ns = later(latest_ns, ns);
    }
    *from_ns = earliest_ns == NEVER ? 0 : later(earliest_ns, 0);
    *to_ns = latest_ns == INT64_MIN ? END_OF_TIME : later(latest_ns, 0);
    return true;
}

bool evlog_filter_wants_process(const struct filter *filter, uint32_t pid)
{
    struct wanted_process *wanted = BUFFER_ITEMS(&filter->pids, struct wanted_process);
    bool found = false;

    for (size_t i = 0; i < BUFFER_COUNT(&filter->pids, struct wanted_process); i++)
        if (wanted[i].pid == pid)
            found = wanted[i].exists = true;
    return found || !filter->pids.size;
}

bool evlog_filter_wants_thread(const struct filter *filter, uint32_t tid, const char *name)
{
    struct listed_pattern *wanted = BUFFER_ITEMS(&filter->threads, struct listed_pattern);
    bool found = false;
    uint32_t id;

    /* Losses that belong to no thread may be those of any. */
    if (!filter->threads.size || (!tid && !*name))
        return true;
    for (size_t i = 0; i < BUFFER_COUNT(&filter->threads, struct listed_pattern); i++)
        if (parse_id(span_of(wanted[i].pattern.typed), &id) && id == tid)
            found = wanted[i].has_matched = true;
    return evlog_patterns_match(&filter->threads, name) || found;
}

bool evlog_filter_tests_events(const struct filter *filter)
{
    return filter->names.size || filter->excluded.size || filter->inside.size || filter->kinds ||
           filter->least_level || filter->conditions.size || filter->has_min_duration;
}

static size_t count_conditions_on_duration(const struct filter *filter)
{
    size_t count = 0;

    for (size_t i = 0; i < BUFFER_COUNT(&filter->conditions, struct condition); i++)
        count +=
            BUFFER_ITEMS(&filter->conditions, struct condition)[i].property == PROPERTY_DURATION;
    return count;
}

bool evlog_filter_tests_durations(const struct filter *filter)
{
    return filter->has_min_duration || count_conditions_on_duration(filter);
}

bool evlog_filter_tests_fields(const struct filter *filter)
{
    return BUFFER_COUNT(&filter->conditions, struct condition) >
           count_conditions_on_duration(filter);
}

/* Each question is asked of a name once, when an event first raises it. */
enum name_verdict {
    NAME_IS_JUDGED = 1 << 0,
    NAME_IS_WANTED = 1 << 1,
    PHASE_IS_JUDGED = 1 << 2,
    PHASE_MAY_BE_CHOSEN = 1 << 3
};

static unsigned judge_name(const struct filter *filter, const char *text, unsigned question)
{
    if (question == PHASE_IS_JUDGED)
        return question | (evlog_patterns_match(&filter->inside, text) ? PHASE_MAY_BE_CHOSEN : 0);

    bool is_named = !filter->names.size || evlog_patterns_match(&filter->names, text);
    bool is_excluded = filter->excluded.size && evlog_patterns_match(&filter->excluded, text);
    return question | (is_named && !is_excluded ? NAME_IS_WANTED : 0);
}

static unsigned verdict_on(struct filter *filter, const struct evlog_name *name, unsigned question)
{
    struct buffer *verdicts = &filter->name_verdicts;

    if (name->index >= verdicts->size &&
        !evlog_buffer_extend(verdicts, name->index + 1 - verdicts->size))
        return judge_name(filter, name->text, question);

    uint8_t *verdict = (uint8_t *)&verdicts->data[name->index];
    if (!(*verdict & question))
        *verdict |= judge_name(filter, name->text, question);
    return *verdict;
}

static enum verdict test_duration_and_conditions(struct filter *filter,
                                                 const struct subject *subject)
{
    struct duration_range duration = subject->duration;

    filter->has_seen_duration |= duration.most_ns >= 0;

    /* The conditions go first, so that their remarks know the fields of short phases too. */
    enum verdict verdict = filter->conditions.size ? evlog_conditions_test(&filter->conditions,
                                                                           subject, filter->scratch)
                                                   : VERDICT_YES;
    if (filter->has_min_duration && duration.most_ns < filter->min_duration_ns)
        return VERDICT_NO;
    return verdict == VERDICT_YES && duration.least_ns < filter->min_duration_ns ? VERDICT_OPEN
                                                                                 : verdict;
}

enum verdict evlog_filter_test(struct filter *filter, const struct subject *subject)
{
    const struct evlog_name *name = subject->event->name;

    if (!(verdict_on(filter, name, NAME_IS_JUDGED) & NAME_IS_WANTED))
        return VERDICT_NO;
    filter->has_seen_level |= name->level != 0;
    if (name->level < filter->least_level)
        return VERDICT_NO;
    return filter->inside.size ? VERDICT_YES : test_duration_and_conditions(filter, subject);
}

enum verdict evlog_filter_choose(struct filter *filter, const struct subject *phase)
{
    return verdict_on(filter, phase->event->name, PHASE_IS_JUDGED) & PHASE_MAY_BE_CHOSEN
               ? test_duration_and_conditions(filter, phase)
               : VERDICT_NO;
}

void evlog_filter_remark(struct context *context, const struct filter *filter)
{
    const struct wanted_process *wanted = BUFFER_ITEMS(&filter->pids, struct wanted_process);
    size_t before = context->remarks.size;

    /* Once a filter has let nothing through, the ones after it have had nothing to match. */
    for (size_t i = 0; i < BUFFER_COUNT(&filter->pids, struct wanted_process); i++)
        if (!wanted[i].exists)
            evlog_remark(context, "--pid: no process has the id %u", wanted[i].pid);
    if (context->remarks.size == before)
        evlog_patterns_remark(context, &filter->threads, "thread",
                              "thread that was read has the name or id");
    if (context->remarks.size == before)
        evlog_patterns_remark(context, &filter->inside, "inside", "phase that was read is named");
    if (context->remarks.size > before)
        return;

    const char *event = filter->inside.size ? "event in the chosen phases is named"
                                            : "event that was read is named";
    evlog_patterns_remark(context, &filter->names, "name", event);
    if (!filter->inside.size)
        evlog_patterns_remark(context, &filter->excluded, "exclude", event);
    if (context->remarks.size > before)
        return;
    if (filter->has_missed_phase)
        evlog_remark(context,
                     "--inside: a phase that passes is left out, since too many events came before "
                     "the end that has its fields; narrow the input with --thread or --from");
    else if (filter->least_level && !filter->has_seen_level)
        evlog_remark(context, "--level: none of the events has a level; evlog_log() gives one");
    else if (filter->has_min_duration && !filter->has_seen_duration)
        evlog_remark(
            context,
            "--min-duration: none of the events is a phase, a call, a lock wait or a task");
    else
        evlog_conditions_remark(context, &filter->conditions);
}
