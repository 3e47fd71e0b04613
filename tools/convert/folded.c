/* Folded stacks, as flame graph tools read them: "request;parse 4600". */
#include "common/call_tree.h"
#include "common/escape.h"
#include "common/number.h"
#include "convert/exporter.h"
#include <evlog/summary.h>

#include <errno.h>

struct folded {
    struct job job;
    struct evlog_analysis *analysis;
    enum weight weight;
    struct buffer stack; /* the frames so far, each with a semicolon after it */
    struct buffer ends;  /* of size_t: where the stack ends before the frame of each depth */
    bool wrote;
};

static void start(void *state, const struct job *job)
{
    const struct evlog_summary_options options = {.thread_trees = job->settings->per_thread};
    struct folded *folded = state;

    folded->job = *job;
    folded->analysis = evlog_analysis_new(job->reader, &options);
    if (!folded->analysis)
        output_fail(job->output, ENOMEM);
}

static void add(void *state, const struct evlog_event *events, size_t count)
{
    struct folded *folded = state;

    if (evlog_analysis_add(folded->analysis, events, count) < 0)
        output_fail(folded->job.output, ENOMEM);
}

/* A semicolon would split the frame, and a number after a space would pass for a second weight. */
static void push_frame(struct buffer *stack, const char *name)
{
    size_t start = stack->size;

    if (!*name)
        name = "(no name)";
    append_escaped(stack, ESCAPE_TERMINAL, name, strlen(name));

    bool in_last_number = true;
    for (size_t i = stack->size; i-- > start;) {
        char *character = &stack->data[i];

        if (*character == ';')
            *character = ':';
        else if (*character == ' ' && in_last_number)
            *character = '_';
        in_last_number &= strchr("0123456789.", *character) != NULL;
    }
    append_char(stack, ';');
}

static int64_t weight_of(const struct evlog_phase_summary *phase, enum weight weight)
{
    if (weight == WEIGHT_BYTES)
        return (int64_t)phase->self_alloc_bytes;
    return weight == WEIGHT_CPU ? phase->self_cpu_ns : phase->self_ns;
}

/* Writes the line of a frame that lies `depth` frames under the base of `ends`. */
static void write_stack(struct folded *folded, const char *name, size_t depth, int64_t weight)
{
    struct output *output = folded->job.output;

    if (folded->ends.failed)
        return;
    folded->stack.size = BUFFER_ITEMS(&folded->ends, size_t)[depth];
    push_frame(&folded->stack, name);
    folded->ends.size = (depth + 1) * sizeof(size_t);
    buffer_append(&folded->ends, &folded->stack.size, sizeof(size_t));
    if (folded->stack.failed || weight <= 0)
        return;
    buffer_append(&output->buffer, folded->stack.data, folded->stack.size - 1);
    append_char(&output->buffer, ' ');
    append_integer(&output->buffer, weight);
    append_char(&output->buffer, '\n');
    output_drain(output);
    folded->wrote = true;
}

/* Later stacks go under the frames that are on the stack now. */
static void set_base(struct folded *folded)
{
    folded->ends.size = 0;
    buffer_append(&folded->ends, &folded->stack.size, sizeof(size_t));
}

static void write_tree(struct folded *folded, const evlog_phase_rows *tree,
                       const struct evlog_phase_summary *no_phase)
{
    set_base(folded);
    for (size_t i = 0; i < tree->count; i++)
        write_stack(folded, tree->at[i]->name->text, tree->at[i]->depth,
                    weight_of(tree->at[i], folded->weight));
    write_stack(folded, "(no phase)", 0, weight_of(no_phase, folded->weight));
}

static void write_phases(struct folded *folded, const struct evlog_summary *summary)
{
    if (!folded->job.settings->per_thread)
        write_tree(folded, &summary->tree, &summary->no_phase);
    for (size_t i = 0; folded->job.settings->per_thread && i < summary->threads.count; i++) {
        const struct evlog_thread_summary *thread = summary->threads.at[i];

        folded->stack.size = 0;
        push_frame(&folded->stack, thread->name);
        write_tree(folded, &thread->tree, &thread->no_phase);
    }
}

static void add_functions(struct call_tree *tree, const struct folded *folded,
                          const struct evlog_summary *summary)
{
    enum weight weight = folded->weight;

    if (weight == WEIGHT_CPU) {
        for (size_t i = 0; i < summary->profile.stacks.count; i++) {
            const struct evlog_sampled_stack *row = summary->profile.stacks.at[i];
            bool per_thread = folded->job.settings->per_thread;

            call_tree_add_samples(
                tree, per_thread ? call_tree_label(tree, 0, row->thread->name) : 0, row);
        }
    } else if (weight == WEIGHT_WAIT) {
        call_tree_add_lock_waits(tree, summary);
    } else {
        for (size_t i = 0; i < summary->memory.sites.count; i++) {
            const struct evlog_memory_site *row = summary->memory.sites.at[i];

            call_tree_add(tree, 0, row->site.stack, NO_STACK,
                          weight == WEIGHT_BYTES  ? row->allocated_bytes
                          : weight == WEIGHT_PEAK ? row->peak_bytes
                                                  : row->leaked_bytes);
        }
    }
}

static void write_functions(struct folded *folded, const struct evlog_summary *summary)
{
    struct call_tree tree = {0};

    add_functions(&tree, folded, summary);
    call_tree_finish(&tree, SIZE_MAX);
    set_base(folded);
    for (const struct call_node *node = NULL; (node = call_tree_next(&tree, node));)
        write_stack(folded, node->name, node->depth, node->self);
    folded->stack.failed |= tree.failed;
    call_tree_free(&tree);
}

static bool is_of_functions(const struct folded *folded, const struct evlog_summary *summary)
{
    if (folded->job.settings->of_phases || folded->weight == WEIGHT_ELAPSED)
        return false;
    if (folded->weight == WEIGHT_BYTES)
        return summary->memory.sites.count && !folded->job.settings->per_thread;
    return folded->weight != WEIGHT_CPU || summary->profile.samples;
}

static enum weight choose_weight(enum weight asked, const struct evlog_summary *summary)
{
    if (asked != WEIGHT_DEFAULT)
        return asked;
    if (summary->cpu_ns != EVLOG_UNKNOWN || summary->profile.samples)
        return WEIGHT_CPU;
    report("the input has no CPU times, so the stacks are by elapsed time");
    return WEIGHT_ELAPSED;
}

static void finish(void *state)
{
    static const char *const measures[] = {
        [WEIGHT_CPU] = "CPU time",
        [WEIGHT_ELAPSED] = "elapsed time",
        [WEIGHT_BYTES] = "allocations",
        [WEIGHT_PEAK] = "allocations with stacks",
        [WEIGHT_LEAKED] = "allocations with stacks that were not freed",
        [WEIGHT_WAIT] = "lock waits with stacks",
    };
    struct folded *folded = state;
    const struct evlog_summary *summary = evlog_analysis_finish(folded->analysis);

    if (!summary) {
        output_fail(folded->job.output, ENOMEM);
        return;
    }
    folded->weight = choose_weight(folded->job.settings->weight, summary);
    if (is_of_functions(folded, summary))
        write_functions(folded, summary);
    else
        write_phases(folded, summary);
    if (folded->stack.failed || folded->ends.failed)
        output_fail(folded->job.output, ENOMEM);
    else if (!folded->wrote)
        report("there are no stacks, since what was read has no %s", measures[folded->weight]);
}

static void release(void *state)
{
    struct folded *folded = state;

    if (folded->analysis)
        evlog_analysis_free(folded->analysis);
    evlog_buffer_free(&folded->stack);
    evlog_buffer_free(&folded->ends);
}

const struct exporter folded_exporter = {
    .name = "folded",
    .help = "stacks for flame graph tools (.folded)",
    .extensions = {".folded", ".collapsed"},
    .read_flags = EVLOG_SUMMARY_READ_FLAGS,
    .state_size = sizeof(struct folded),
    .start = start,
    .add = add,
    .finish = finish,
    .release = release,
};
