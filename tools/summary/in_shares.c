#include "summary/in_shares.h"

#include "base/figures.h"
#include "format/kinds.h"

#include <sched.h>

/* Each share may have as many groups as the whole. */
#define MAX_SHARES_WITH_KEYS 2

/* Counters and locks that nobody waits for come out the same from a merge. */
static bool relates_threads(const struct evlog_event *events, size_t count)
{
    uint64_t kinds = 0;
    unsigned flags = 0;

    for (size_t i = 0; i < count; i++) {
        kinds |= kind_bit(events[i].kind % KIND_COUNT);
        flags |= events[i].flags;
    }
    for (kinds &= ~kind_bit(EVLOG_COUNTER); kinds; kinds &= kinds - 1) {
        unsigned kind = (unsigned)__builtin_ctzll(kinds);

        if (kind == EVLOG_LOCK_WAIT || kind == EVLOG_LOST ||
            (kind_of(kind)->is_shared && kind_of(kind)->group != GROUP_LOCK))
            return true;
    }
    return flags & EVLOG_CROSSED;
}

static void *read_share(void *argument)
{
    struct share *share = argument;
    const struct shares *all = share->all;
    const struct evlog_event *events;
    int count = 1;

    while (!atomic_load_explicit(share->gives_up, memory_order_relaxed) &&
           (count = evlog_reader_next(share->input.reader, &events)) > 0) {
        if (relates_threads(events, (size_t)count) ||
            evlog_analysis_add(share->analysis, events, (size_t)count) < 0 ||
            evlog_analysis_is_full(share->analysis))
            break;
        if (all->also_take &&
            !all->also_take(all->context, (size_t)(share - all->items), events, (size_t)count))
            break;
        input_show_progress(&share->input);
    }
    if (count != 0 || evlog_reader_overview(share->input.reader)->status != EVLOG_COMPLETE)
        atomic_store(share->gives_up, true);
    return NULL;
}

static unsigned most_shares(const struct evlog_summary_options *options)
{
    cpu_set_t cores;

    if (sched_getaffinity(0, sizeof cores, &cores) < 0)
        return 1;
    return (unsigned)smaller(CPU_COUNT(&cores), options->by_count || options->every_ns
                                                    ? MAX_SHARES_WITH_KEYS
                                                    : MAX_SHARES);
}

/* Returns false unless there are several shares and all are ready. */
static bool prepare(struct shares *shares, const struct input *input, const struct command *command,
                    const struct evlog_summary_options *options)
{
    unsigned most = most_shares(options);

    for (int wanted = 1; shares->count < (size_t)wanted;) {
        struct evlog_reader *cursor = evlog_reader_cursor(input->reader);
        struct share *share = &shares->items[shares->count];

        if (!cursor)
            return false;
        share->all = shares;
        share->input = *input;
        share->input.reader = cursor;
        share->input.namer = NULL;
        share->input.shows_progress &= shares->count == 0;
        wanted = evlog_reader_share(cursor, (unsigned)shares->count++, most);
        if (wanted < 2 || input_add_filters(cursor, command, false) < 0 ||
            evlog_reader_start(cursor, EVLOG_SUMMARY_READ_FLAGS) < 0 ||
            !(share->analysis = evlog_analysis_new(input->reader, options)))
            return false;
    }
    return true;
}

/* Returns whether every share was read to its end. */
static bool read_all(struct shares *shares)
{
    atomic_bool gives_up = false;
    size_t started = 1;

    for (size_t i = 0; i < shares->count; i++)
        shares->items[i].gives_up = &gives_up;
    while (started < shares->count && pthread_create(&shares->items[started].thread, NULL,
                                                     read_share, &shares->items[started]) == 0)
        started++;
    if (started < shares->count)
        atomic_store(&gives_up, true);
    read_share(&shares->items[0]);
    while (--started)
        pthread_join(shares->items[started].thread, NULL);
    return !atomic_load(&gives_up);
}

/* A remark, such as that a filter matched nothing, holds for the whole only if every share makes
 * it. */
static bool needs_no_remark(const struct shares *shares)
{
    for (size_t i = 0; i < shares->count; i++)
        if (!evlog_reader_remark(shares->items[i].input.reader, 0))
            return true;
    return false;
}

struct evlog_analysis *analyse_in_shares(struct shares *shares, const struct input *input,
                                         const struct command *command,
                                         const struct evlog_summary_options *options)
{
    bool ok = evlog_reader_overview(input->reader)->status == EVLOG_COMPLETE &&
              prepare(shares, input, command, options) && read_all(shares) &&
              needs_no_remark(shares);
    struct evlog_analysis *all = shares->items[0].analysis;

    for (size_t i = 1; ok && i < shares->count; i++)
        ok = evlog_analysis_merge(all, shares->items[i].analysis) == 0 &&
             !evlog_analysis_is_full(all);
    if (!ok) {
        shares_free(shares);
        return NULL;
    }
    shares->items[0].analysis = NULL;
    report_progress_end();
    return all;
}

void shares_free(struct shares *shares)
{
    for (size_t i = 0; i < shares->count; i++)
        evlog_analysis_free(shares->items[i].analysis);
    for (size_t i = 0; i < shares->count; i++)
        input_close(&shares->items[i].input);
    *shares = (struct shares){0};
}
