/*
 * Looks for the phases that the option snapshot-on names, in rows that have been written. That
 * costs the traced threads nothing. The bytes are not trusted, and may change meanwhile.
 */
#include "collector/job.h"

static struct span text_of(const struct block_input *input, uint32_t id)
{
    struct block_name name;

    return input->find_name(input->context, id, &name) ? name.text : span_of("");
}

/* An end has a name of its own, with the text of its begin. An end with another closes nothing. */
static bool closes(struct phase_watch *watch, const struct block_input *input, uint32_t begin_id,
                   uint32_t end_id)
{
    uint64_t pair = (uint64_t)begin_id << 32 | end_id;
    uint64_t *known = &watch->pairs[end_id % KNOWN_PAIRS];

    if (end_id && *known != pair && span_equal(text_of(input, begin_id), text_of(input, end_id)))
        *known = pair;
    return !end_id || *known == pair;
}

static int64_t time_at(const struct block_input *input, uint64_t tick)
{
    return evlog_anchor_time(input->anchors, input->anchor_count, tick);
}

static void check(const struct job *job, const struct block_input *input, uint32_t id,
                  int64_t begin_ns, int64_t duration_ns)
{
    const struct collector_setup *setup = &job->source->collector->setup;

    for (size_t i = 0; i < setup->options->trigger_count; i++) {
        const struct snapshot_trigger *trigger = &setup->options->triggers[i];

        if (duration_ns > trigger->longer_than_ns &&
            evlog_glob_matches(span_of(trigger->glob), text_of(input, id)))
            setup->on_slow_phase(setup->context,
                                 job->source->access.trace->info.start_monotonic_ns + begin_ns);
    }
}

/* Well below the shortest limit, so that only a phase that may be slow has its times worked out. */
static uint64_t fewest_slow_ticks(const struct options *options, const struct block_input *input)
{
    const struct anchor *last = input->anchors + input->anchor_count - 1, *before = last - 1;
    double ticks_per_ns = (double)(last->tick - before->tick) / (double)(last->ns - before->ns + 1);
    int64_t least_ns = MAX_TIME_NS;

    for (size_t i = 0; i < options->trigger_count; i++)
        if (options->triggers[i].longer_than_ns < least_ns)
            least_ns = options->triggers[i].longer_than_ns;

    double ticks = (double)least_ns * ticks_per_ns / 2;
    return ticks < (double)INT64_MAX ? (uint64_t)ticks : INT64_MAX;
}

void evlog_job_watch_phases(struct job *job, size_t index)
{
    const struct block_input *input = &job->inputs[index];
    struct phase_watch *watch = &job->watch;
    struct cursor open = cursor_over(input->open_phases), rows = cursor_over(input->rows);
    uint64_t tick = input->tick,
             fewest = fewest_slow_ticks(job->source->collector->setup.options, input);
    size_t depth = 0;

    memset(watch->pairs, 0, sizeof watch->pairs);
    for (; depth < MAX_DEPTH && cursor_left(&open) >= OPEN_PHASE_SIZE; depth++) {
        watch->ticks[depth] = take_fixed(&open, 8);
        watch->ids[depth] = take_fixed(&open, 8) & MAX_NAME_ID;
    }
    for (bool is_implied = false; cursor_left(&rows) >= ROW_HEAD_SIZE;) {
        bool is_new = (size_t)(rows.at - input->rows.data) >= input->skip;
        uint64_t head = take_fixed(&rows, ROW_HEAD_SIZE);
        uint32_t kind = head_kind(head), id = head_name(head);
        struct span payload = take_bytes(&rows, row_length(head_size(head)) - ROW_HEAD_SIZE);
        uint64_t word = payload.size ? load64(payload.data) : 0;

        tick += head_delta(head) + (kind == ROW_ADVANCE ? word : 0);
        if (kind == ROW_BEGIN && depth < MAX_DEPTH) {
            watch->ticks[depth] = tick;
            watch->ids[depth++] = id;
        } else if (kind == ROW_END && depth && closes(watch, input, watch->ids[depth - 1], id)) {
            uint64_t begin = watch->ticks[--depth];

            if (is_new && !is_implied && begin < tick && tick - begin >= fewest)
                check(job, input, watch->ids[depth], time_at(input, begin),
                      time_at(input, tick) - time_at(input, begin));
        } else if (kind == ROW_LATE_END && is_new && word <= MAX_TIME_NS) {
            check(job, input, id, time_at(input, tick) - (int64_t)word, (int64_t)word);
        }
        if (kind == ROW_MARK || row_is_event(kind))
            is_implied = kind == ROW_MARK;
    }
}
