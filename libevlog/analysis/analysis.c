/* Follows the threads, and hands each run of a thread's events to the modules that want it. */
#include "analysis/figures/rows.h"
#include "analysis/module.h"
#include "base/list.h"
#include "format/kinds.h"

#include <errno.h>
#include <stdalign.h>

/* A run stays in the first-level cache while the modules take turns with it. */
#define MAX_RUN 256

/* Once the rows of ended threads take this much, new threads share one row. */
#define THREAD_BYTES_LIMIT (96 << 20)

#define MODULE_ADDRESS(name) &evlog_##name##_module,
static const struct analysis_module *const all_modules[] = {ANALYSIS_MODULES(MODULE_ADDRESS)};
#define MODULE_COUNT (sizeof all_modules / sizeof(void *))

struct living_thread {
    struct evlog_thread *source;
    struct evlog_thread_summary *row;
    int64_t start_ns;
    int64_t last_ns;
    size_t early_events;  /* those before it was thinned */
    struct buffer phases; /* the name of the phase around an event, by the event's depth */
    LIST_ENTRY(living_thread) link;
    max_align_t module_states[];
};

struct running_module {
    const struct analysis_module *type;
    void *state;
    size_t thread_state_offset;
};

/* What the events of a run have between them. */
struct run_contents {
    uint64_t kinds;
    unsigned flags;
};

struct evlog_analysis {
    struct analysis_context context;
    struct running_module modules[MODULE_COUNT];
    size_t module_count;
    size_t thread_states_size;
    uint64_t own_kinds;   /* those that count as the summary's `events` */
    uint64_t probe_kinds; /* and as its `probe_events` */
    bool finished;

    LIST_HEAD(, living_thread) living;
    struct buffer thread_rows;
    size_t thread_bytes; /* what the rows of ended threads take */
    struct evlog_thread_summary *other_threads;
};

static int64_t divide_up(int64_t dividend, int64_t divisor)
{
    return dividend / divisor + (dividend % divisor != 0);
}

static void start_module(struct evlog_analysis *analysis, const struct analysis_module *type)
{
    const int64_t unit = alignof(max_align_t);
    void *state = evlog_keep(&analysis->context, type->state_size);

    if (!state || (type->start && !type->start(state, &analysis->context)))
        return;
    analysis->modules[analysis->module_count++] =
        (struct running_module){type, state, analysis->thread_states_size};
    analysis->thread_states_size +=
        (size_t)(divide_up((int64_t)type->thread_state_size, unit) * unit);
}

struct evlog_analysis *evlog_analysis_new(const struct evlog_reader *reader,
                                          const struct evlog_summary_options *options)
{
    struct evlog_analysis *analysis = calloc(1, sizeof *analysis);

    if (!analysis)
        return NULL;

    struct analysis_context *context = &analysis->context;
    struct evlog_summary *summary = &context->summary;

    context->reader = reader;
    context->overview = evlog_reader_overview(reader);
    context->options = *options;
    summary->from_ns = larger(context->overview->from_ns, 0);

    int64_t span = larger(larger(context->overview->to_ns, 0) - summary->from_ns, 1);

    summary->slice_ns = divide_up(span, larger(options->slices, 1));
    summary->slice_count = (uint32_t)divide_up(span, summary->slice_ns);
    analysis->probe_kinds = evlog_kinds_in(GROUP_LOCK) | evlog_kinds_in(GROUP_HEAP) |
                            evlog_kinds_in(GROUP_CALL) | evlog_kinds_in(GROUP_SAMPLE);
    analysis->own_kinds = ~(analysis->probe_kinds | evlog_kinds_in(GROUP_READER));
    for (size_t i = 0; i < MODULE_COUNT; i++)
        start_module(analysis, all_modules[i]);
    if (!context->failed)
        return analysis;
    evlog_analysis_free(analysis);
    return NULL;
}

static struct evlog_thread_summary *thread_row(struct evlog_analysis *analysis,
                                               const struct evlog_thread *source, int64_t start_ns)
{
    if (analysis->other_threads && !source->is_stand_in)
        return analysis->other_threads;

    /* A stand-in's row is in no list, and only says where its loss was. */
    struct evlog_thread_summary *row =
        source->is_stand_in
            ? evlog_keep(&analysis->context, sizeof *row)
            : evlog_row_append(&analysis->context, &analysis->thread_rows, sizeof *row);

    if (!row)
        return NULL;
    row->start_ns = start_ns;
    row->cpu_ns = row->off_cpu_ns = row->core_wait_ns = row->no_phase.self_cpu_ns = EVLOG_UNKNOWN;
    for (int wait = 0; wait < EVLOG_WAIT_KINDS; wait++)
        row->wait_ns[wait] = EVLOG_UNKNOWN;
    if (analysis->thread_bytes > THREAD_BYTES_LIMIT && !source->is_stand_in)
        return analysis->other_threads = row;
    row->process = source->process;
    row->tid = source->tid;
    row->index = source->index;
    return row;
}

/* A thread starts at its first event, less the CPU time that it used before that. */
static struct living_thread *start_thread(struct evlog_analysis *analysis,
                                          const struct evlog_event *event)
{
    int64_t now = larger(event->time_ns, 0);
    int64_t earlier_cpu = event->kind == EVLOG_THREAD_START ? larger(event->value, 0) : 0;
    int64_t earliest = larger(analysis->context.summary.from_ns, event->thread->process->start_ns);
    int64_t start_ns = smaller(now, larger(now - earlier_cpu, earliest));
    struct living_thread *thread = calloc(1, sizeof *thread + analysis->thread_states_size);

    if (!thread || !(thread->row = thread_row(analysis, event->thread, start_ns)) ||
        !evlog_buffer_extend(&thread->phases, 2 * sizeof(void *))) {
        free(thread);
        return allocated(&analysis->context, NULL);
    }
    thread->source = event->thread;
    thread->start_ns = thread->last_ns = start_ns;
    LIST_INSERT_HEAD(&analysis->living, thread, link);
    return event->thread->user = thread;
}

static void end_thread(struct evlog_analysis *analysis, struct living_thread *thread, bool cut_off)
{
    struct evlog_thread_summary *row = thread->row;
    const char *name = row->process ? thread->source->name : "(other threads)";

    if (!row->name)
        row->name = evlog_keep_text(&analysis->context, name, strlen(name));
    row->thread_count++;
    row->cut_off |= cut_off;
    add_figure(&row->elapsed_ns, thread->last_ns - thread->start_ns);
    thread->source->user = NULL;
    LIST_REMOVE(thread, link);
    evlog_buffer_free(&thread->phases);
    free(thread);
}

/* Ends the run where its thread's events do, and notes the phase around each of them. */
static struct run_contents survey_run(struct living_thread *thread, struct event_run *run,
                                      const struct evlog_name **enclosing)
{
    const struct evlog_name **names = BUFFER_ITEMS(&thread->phases, const struct evlog_name *);
    const size_t too_deep = BUFFER_COUNT(&thread->phases, void *) - 1;
    const struct evlog_event *event = run->first, *end = run->end;
    const struct evlog_thread *source = thread->source;
    struct run_contents has = {0};

    for (; event < end && event->thread == source && event->depth < too_deep; event++) {
        has.kinds |= KIND_BIT(event->kind);
        has.flags |= event->flags;
        *enclosing++ = names[event->depth];
        /* Only a begin's name is ever read from here, and storing any saves a branch. */
        names[event->depth + 1] = event->name;
        if (UNLIKELY(event->kind == EVLOG_THREAD_END)) {
            event++;
            break;
        }
    }
    run->end = event;
    return has;
}

/* The same for a thinned thread. It lists the notable events, with no branch on what each is. */
static struct run_contents survey_thinned_run(struct living_thread *thread, struct event_run *run,
                                              const struct evlog_name **enclosing,
                                              const struct evlog_event **notable)
{
    const struct evlog_name **names = BUFFER_ITEMS(&thread->phases, const struct evlog_name *);
    const size_t too_deep = BUFFER_COUNT(&thread->phases, void *) - 1;
    const struct evlog_event *event = run->first, *end = run->end;
    const struct evlog_thread *source = thread->source;
    struct run_contents has = {.kinds = KIND_BIT(EVLOG_BEGIN) | KIND_BIT(EVLOG_END)};
    size_t count = 0;

    _Static_assert(EVLOG_END == EVLOG_BEGIN + 1, "one comparison finds both");
    for (; event < end && event->thread == source && event->depth < too_deep; event++) {
        uint64_t lot = (uint64_t)event->time_ns * UINT64_C(0x9e3779b97f4a7c15);

        has.flags |= event->flags;
        *enclosing++ = names[event->depth];
        names[event->depth + 1] = event->name;
        notable[count] = event;
        count += ((uint8_t)(event->kind - EVLOG_BEGIN) > 1) |
                 ((uint64_t)event->value >= SHORT_PHASE_NS) | (lot <= UINT64_MAX / THINNING);
    }
    run->end = event;
    run->notable = notable;
    while (run->notable_count < count && !(has.kinds & KIND_BIT(EVLOG_THREAD_END)))
        has.kinds |= KIND_BIT(notable[run->notable_count++]->kind);
    if (has.kinds & KIND_BIT(EVLOG_THREAD_END))
        run->end = notable[run->notable_count - 1] + 1;
    return has;
}

/* How many events of those kinds the program made. Most runs have only such events, or none. */
static uint64_t count_events(const struct event_run *run, struct run_contents has, uint64_t kinds)
{
    uint64_t count = 0;

    if (!(has.kinds & kinds))
        return 0;
    if (!(has.kinds & ~kinds) && !(has.flags & EVLOG_IMPLIED))
        return (uint64_t)(run->end - run->first);
    for (const struct evlog_event *event = run->first; event < run->end; event++)
        count += (kinds >> event->kind % 64 & 1) & !(event->flags & EVLOG_IMPLIED);
    return count;
}

/* Takes the events at the start that are of this thread, and returns how many they are. */
static size_t add_run(struct evlog_analysis *analysis, struct living_thread *thread,
                      const struct evlog_event *events, size_t count)
{
    const struct evlog_name *enclosing[MAX_RUN];
    const struct evlog_event *notable[MAX_RUN];
    /* Thinning starts at the same event however the batches fall. */
    size_t unthinned = EVENTS_BEFORE_THINNING - thread->early_events;
    size_t kept_bytes = analysis->context.kept_bytes;
    struct event_run run = {
        .context = &analysis->context,
        .thread = thread->row,
        .thread_start_ns = thread->start_ns,
        .first = events,
        .end = events + (unthinned && unthinned < count ? unthinned : count),
        .phases = enclosing,
    };
    struct run_contents has = !unthinned ? survey_thinned_run(thread, &run, enclosing, notable)
                                         : survey_run(thread, &run, enclosing);

    if (unthinned)
        thread->early_events += (size_t)(run.end - events);
    /* NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): a run has at least one event */
    thread->last_ns = larger(thread->last_ns, run.end[-1].time_ns);
    thread->row->events += count_events(&run, has, analysis->own_kinds);
    analysis->context.summary.probe_events += count_events(&run, has, analysis->probe_kinds);
    for (const struct running_module *module = analysis->modules;
         module < analysis->modules + analysis->module_count; module++) {
        if (module->type->kinds & has.kinds || module->type->flags & has.flags) {
            run.thread_state = (char *)thread->module_states + module->thread_state_offset;
            module->type->add(module->state, &run);
        }
    }
    if (run.end[-1].kind == EVLOG_THREAD_END) {
        end_thread(analysis, thread, run.end[-1].flags & EVLOG_CUT_OFF);
        analysis->thread_bytes += sizeof *run.thread + analysis->context.kept_bytes - kept_bytes;
    }
    return (size_t)(run.end - events);
}

int evlog_analysis_add(struct evlog_analysis *analysis, const struct evlog_event *events,
                       size_t count)
{
    for (size_t done = 0; done < count && !analysis->context.failed;) {
        struct living_thread *thread = events[done].thread->user;
        size_t most = count - done < MAX_RUN ? count - done : MAX_RUN;

        if ((thread || (thread = start_thread(analysis, &events[done]))) &&
            item_at(&analysis->context, &thread->phases, events[done].depth + 1U, sizeof(void *)))
            done += add_run(analysis, thread, &events[done], most);
    }
    return analysis->context.failed ? -ENOMEM : 0;
}

bool evlog_analysis_is_full(const struct evlog_analysis *analysis)
{
    return analysis->context.is_full;
}

/* For a reading that stopped early. */
static void end_living_threads(struct evlog_analysis *analysis)
{
    static const struct evlog_name no_name = {.text = "", .layout = ""};

    for (struct living_thread *thread = LIST_FIRST(&analysis->living), *next; thread;
         thread = next) {
        const struct evlog_event end = {.kind = EVLOG_THREAD_END,
                                        .time_ns = thread->last_ns,
                                        .thread = thread->source,
                                        .name = &no_name};

        next = LIST_NEXT(thread, link);
        add_run(analysis, thread, &end, 1);
    }
}

int evlog_analysis_merge(struct evlog_analysis *into, struct evlog_analysis *from)
{
    struct analysis_context *context = &into->context;

    if (context->reader != from->context.reader || into->module_count != from->module_count ||
        context->options.by_count != from->context.options.by_count ||
        context->summary.slice_ns != from->context.summary.slice_ns || into->finished ||
        from->finished)
        return -EINVAL;
    end_living_threads(into);
    end_living_threads(from);
    context->failed |= from->context.failed;
    context->is_full |= from->context.is_full;
    for (size_t i = 0; i < into->module_count && !context->failed; i++)
        if (into->modules[i].type->merge)
            into->modules[i].type->merge(into->modules[i].state, from->modules[i].state, context);
    buffer_append(&into->thread_rows, from->thread_rows.data, from->thread_rows.size);
    require(context, !into->thread_rows.failed);
    context->summary.probe_events += from->context.summary.probe_events;
    from->thread_rows.size = 0;
    evlog_analysis_finish(from);
    evlog_kept_move(context, &from->context);
    return context->failed ? -ENOMEM : 0;
}

static int by_start(const void *first, const void *second)
{
    const struct evlog_thread_summary *a = first, *b = second;

    if (!a->process || !b->process)
        return !a->process - !b->process;
    if (a->start_ns != b->start_ns)
        return larger_first(b->start_ns, a->start_ns);
    if (a->tid != b->tid)
        return a->tid < b->tid ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

static void sum_threads(struct evlog_summary *summary)
{
    for (size_t i = 0; i < summary->threads.count; i++) {
        const struct evlog_thread_summary *thread = summary->threads.at[i];

        summary->thread_count += thread->thread_count;
        summary->events += thread->events;
        add_figure(&summary->thread_ns, thread->elapsed_ns);
    }
}

const struct evlog_summary *evlog_analysis_finish(struct evlog_analysis *analysis)
{
    struct analysis_context *context = &analysis->context;
    struct evlog_summary *summary = &context->summary;

    if (!analysis->finished) {
        analysis->finished = true;
        end_living_threads(analysis);
        TAKE_ROWS(context, summary->threads, &analysis->thread_rows, by_start);
        sum_threads(summary);
        summary->elapsed_ns = larger(context->overview->to_ns, summary->from_ns) - summary->from_ns;
        for (size_t i = 0; i < analysis->module_count; i++)
            analysis->modules[i].type->finish(analysis->modules[i].state, context);
    }
    return context->failed ? NULL : summary;
}

void evlog_analysis_free(struct evlog_analysis *analysis)
{
    if (!analysis)
        return;
    evlog_analysis_finish(analysis);
    evlog_kept_free(&analysis->context);
    free(analysis);
}
