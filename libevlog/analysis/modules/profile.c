/*
 * CPU time by function, from samples.
 *
 * A thread's clock says exactly how much time it used, and its samples say where. If they claim
 * more than the clock, they are scaled down to it. What they leave over is shown as not sampled,
 * and is not spread over functions that may not have used it.
 */
#include "analysis/figures/divider.h"
#include "analysis/figures/rows.h"
#include "analysis/module.h"
#include "format/ghc.h"

struct samples {
    struct map by_key; /* by thread, and by phase and stack */
    struct buffer stacks;
};

struct function_tally {
    struct evlog_function_summary row;
    const struct evlog_sampled_stack *last_stack; /* the last that counted in its cpu_ns */
    int64_t line_ns;                              /* the time at the line of row.frame */
};

struct functions {
    struct buffer tallies; /* by function_index */
    struct map lines;      /* the time at a line: by function, and by line and whether innermost */
};

static void add_stack(struct samples *samples, struct analysis_context *context,
                      const struct evlog_sampled_stack *part)
{
    uint64_t phase = part->phase ? part->phase->index + UINT64_C(1) : 0;
    uint64_t stack = part->stack ? part->stack->index + UINT64_C(1) : 0;
    struct evlog_sampled_stack *row =
        evlog_row_by_keys(context, &samples->by_key, (uintptr_t)part->thread + part->is_in_evlog,
                          phase << 32 | stack, &samples->stacks, sizeof *row);

    if (!row)
        return;
    *row = (struct evlog_sampled_stack){part->thread, part->phase,
                                        part->stack,  row->samples + part->samples,
                                        row->cpu_ns,  part->is_in_evlog};
    add_figure(&row->cpu_ns, part->cpu_ns);
}

/*
 * If a sample is of evlog's own work, returns the frame by which the program entered evlog. What
 * the recorder's wrappers call is the program's work, but what the library calls is not.
 */
static const struct evlog_frame *entry_to_evlog(const struct evlog_frame *stack)
{
    const struct evlog_frame *entry = NULL;

    for (const struct evlog_frame *frame = stack; frame && !frame->is_own; frame = frame->caller)
        if (evlog_frame_is_evlogs(frame) && (frame == (entry ? entry->caller : stack) ||
                                             !strstr(frame->module->name, "libevlog-record")))
            entry = frame;
    return entry;
}

static void add(void *state, const struct event_run *run)
{
    for (const struct evlog_event *event = run->first; event < run->end; event++) {
        const struct evlog_frame *stack =
            event->kind == EVLOG_SAMPLE ? evlog_event_stack(event) : NULL;

        if (!stack)
            continue;

        const struct evlog_frame *entry = entry_to_evlog(stack);

        add_stack(state, run->context,
                  &(struct evlog_sampled_stack){run->thread, enclosing_phase(run, event),
                                                entry ? entry->caller : stack, 1,
                                                sample_time(event), entry != NULL});
    }
}

static void merge(void *into, void *from, struct analysis_context *context)
{
    struct samples *part = from;

    for (EACH_ROW(struct evlog_sampled_stack, row, &part->stacks))
        add_stack(into, context, row);
    part->stacks.size = 0;
}

/* Whether a filter has left only the samples inside some phases. */
static bool is_inside_phases(const struct samples *samples, const struct analysis_context *context)
{
    for (EACH_ROW(struct evlog_sampled_stack, row, &samples->stacks))
        if (!row->phase)
            return false;
    return context->overview->picks_within_threads;
}

/* Makes each thread's rows add up to its measured CPU time, where that is known. */
static void fit_to_clocks(struct samples *samples, struct analysis_context *context)
{
    const struct evlog_summary *summary = &context->summary;
    bool is_inside = is_inside_phases(samples, context);
    struct map dividers = {0}; /* by thread */
    struct buffer all = {0};

    for (EACH_ROW(struct evlog_sampled_stack, row, &samples->stacks)) {
        struct divider *divider =
            evlog_row_by_keys(context, &dividers, (uintptr_t)row->thread, 0, &all, sizeof *divider);

        if (divider) {
            add_figure(&divider->weight, row->cpu_ns);
            divider->amount = divider->weight;
        }
    }
    for (size_t i = 0; i < summary->threads.count && !context->failed; i++) {
        const struct evlog_thread_summary *thread = summary->threads.at[i];
        struct map_entry *entry = map_find(&dividers, (uintptr_t)thread, 0);
        struct divider *divider = entry ? entry->pointer : &(struct divider){0};

        /* GHC samples capabilities, so its samples belong to no thread that has a clock. */
        if (thread->cpu_ns == EVLOG_UNKNOWN || (thread->process && ghc_is_process(thread->process)))
            continue;

        int64_t left_out = is_inside ? larger(thread->no_phase.self_cpu_ns, 0) : 0;
        int64_t measured = larger(thread->cpu_ns - left_out, 0);

        if (measured > divider->weight)
            add_stack(samples, context,
                      &(struct evlog_sampled_stack){thread, .cpu_ns = measured - divider->weight});
        else
            divider->amount = measured;
    }
    for (EACH_ROW(struct evlog_sampled_stack, row, &samples->stacks)) {
        struct map_entry *entry = map_find(&dividers, (uintptr_t)row->thread, 0);

        if (row->samples && !context->failed && entry)
            row->cpu_ns = divider_take(entry->pointer, row->cpu_ns);
    }
    evlog_map_free(&dividers);
    evlog_buffer_free(&all);
}

/* A line at which the function itself ran goes before any from which it called. */
static void weigh_line(struct functions *functions, struct analysis_context *context,
                       struct function_tally *tally, const struct evlog_frame *frame,
                       const struct evlog_sampled_stack *row)
{
    bool is_innermost = frame == row->stack && !row->is_in_evlog;

    if (!is_innermost && tally->row.self_samples)
        return;

    struct map_entry *line =
        allocated(context, evlog_map_put(&functions->lines, frame->function_index,
                                         (uint64_t)frame->line << 1 | is_innermost));

    if (!line)
        return;
    line->number += (uint64_t)row->cpu_ns;
    if (!tally->row.frame || (int64_t)line->number > tally->line_ns ||
        (is_innermost && !tally->row.self_samples)) {
        tally->row.frame = frame;
        tally->line_ns = (int64_t)line->number;
    }
}

static void count_functions(struct functions *functions, struct analysis_context *context,
                            const struct evlog_sampled_stack *row)
{
    for (const struct evlog_frame *frame = row->stack; frame; frame = frame->caller) {
        if (evlog_frame_is_evlogs(frame))
            continue;

        void **place = item_at(context, &functions->tallies, frame->function_index, sizeof *place);

        if (!place || (!*place && !(*place = evlog_keep(context, sizeof(struct function_tally)))))
            return;

        struct function_tally *tally = *place;

        if (tally->last_stack == row)
            continue;
        tally->last_stack = row;
        weigh_line(functions, context, tally, frame, row);
        add_figure(&tally->row.cpu_ns, row->cpu_ns);
        if (frame == row->stack && !row->is_in_evlog) {
            tally->row.self_samples += row->samples;
            add_figure(&tally->row.self_cpu_ns, row->cpu_ns);
        }
    }
}

static int by_self_time(const void *first, const void *second)
{
    const struct evlog_function_summary *a = first, *b = second;

    if (a->self_cpu_ns != b->self_cpu_ns)
        return larger_first(a->self_cpu_ns, b->self_cpu_ns);
    return a->cpu_ns != b->cpu_ns ? larger_first(a->cpu_ns, b->cpu_ns)
                                  : strcmp(a->frame->function, b->frame->function);
}

static void finish(void *state, struct analysis_context *context)
{
    struct evlog_profile *profile = &context->summary.profile;
    struct samples *samples = state;
    struct functions functions = {0};

    if (samples->stacks.size)
        fit_to_clocks(samples, context);
    for (EACH_ROW(struct evlog_sampled_stack, row, &samples->stacks)) {
        profile->samples += row->samples;
        add_figure(&profile->cpu_ns, row->cpu_ns);
        if (row->is_in_evlog)
            add_figure(&profile->evlog_ns, row->cpu_ns);
        else if (!row->stack)
            add_figure(&profile->unsampled_ns, row->cpu_ns);
        else if (!row->stack->is_named)
            add_figure(&profile->unnamed_ns, row->cpu_ns);
        if (row->stack && row->stack->is_cut)
            add_figure(&profile->cut_ns, row->cpu_ns);
        count_functions(&functions, context, row);
    }
    TAKE_ROWS(context, profile->functions, &functions.tallies,
              context->failed ? NULL : by_self_time);
    TAKE_ROWS(context, profile->stacks, &samples->stacks, NULL);
    evlog_map_free(&functions.lines);
    evlog_map_free(&samples->by_key);
}

const struct analysis_module evlog_profile_module = {
    .kinds = KIND_BIT(EVLOG_SAMPLE),
    .state_size = sizeof(struct samples),
    .add = add,
    .merge = merge,
    .finish = finish,
};
