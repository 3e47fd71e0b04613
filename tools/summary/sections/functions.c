/* CPU time by function, flat and as a tree. */
#include "summary/code.h"
#include "summary/sections.h"

#include <inttypes.h>

#define USUAL_FUNCTIONS 12

/* In text, deeper rows give their depth as a number. */
#define MAX_INDENT 16

static void add_self_time(struct document *document, const struct evlog_profile *profile,
                          int64_t ns)
{
    cell_duration(document, COLUMN("self_cpu_ns", "SELF CPU", "Self CPU"), ns);
    cell_share(document, COLUMN(NULL, "%SELF", "%Self"), share_of(ns, profile->cpu_ns));
}

static void add_function(struct document *document, const struct evlog_profile *profile,
                         const char *name, const struct evlog_function_summary *function)
{
    const struct evlog_frame *frame = function->frame;

    table_row(document);
    document->style = frame ? STYLE_PLAIN : STYLE_DIM;
    cell_text(document, COLUMN("name", "FUNCTION", "Function"), name);
    cells_of_place(document, frame);
    add_self_time(document, profile, function->self_cpu_ns);
    cell_duration(document, COLUMN("cpu_ns", "TOTAL CPU", "Total CPU", .spare = 3),
                  function->cpu_ns);
    cell_share(document, COLUMN(NULL, "%TOTAL", "%Total", .spare = 1),
               share_of(function->cpu_ns, profile->cpu_ns));
    cell_count(document, COLUMN("self_samples", NULL, "Samples"),
               frame ? (int64_t)function->self_samples : EVLOG_UNKNOWN);
    cell_source(document, COLUMN(NULL, "SOURCE", "Source", .spare = 2), frame);
}

static void add_remainder(struct document *document, const struct evlog_profile *profile,
                          const char *name, int64_t ns)
{
    if (ns)
        add_function(document, profile, name,
                     &(struct evlog_function_summary){.self_cpu_ns = ns, .cpu_ns = ns});
}

static void write_note(struct buffer *note, const struct evlog_profile *profile)
{
    evlog_buffer_printf(note, "From %s sample%s", human_count(profile->samples).text,
                        plural(profile->samples));
    if (profile->unnamed_ns)
        evlog_buffer_printf(note, "; %s of the time is in code with no name",
                            human_share(share_of(profile->unnamed_ns, profile->cpu_ns)).text);
    if (profile->cut_ns)
        evlog_buffer_printf(note, "; %s of the time is in stacks that could not be unwound",
                            human_share(share_of(profile->cut_ns, profile->cpu_ns)).text);
    evlog_buffer_printf(note, ".");
}

/* The rows end with those that are left out and with the time in no function, so that they add up.
 */
static void write_functions(struct document *document, const struct evlog_profile *profile)
{
    struct buffer note = {0};
    int64_t rest_ns = profile->cpu_ns - profile->evlog_ns - profile->unsampled_ns;
    size_t count = profile->functions.count;

    /* In text, those that only called others are left to the tree. */
    while (document->terminal && count && !profile->functions.at[count - 1]->self_cpu_ns)
        count--;
    write_note(&note, profile);

    const struct table table = {"functions", "Functions", note.data, .usual_rows = USUAL_FUNCTIONS};
    size_t shown = table_begin(document, &table, count);

    for (size_t i = 0; i < shown; i++) {
        add_function(document, profile, profile->functions.at[i]->frame->function,
                     profile->functions.at[i]);
        rest_ns -= profile->functions.at[i]->self_cpu_ns;
    }
    if (table_rest(document, count - shown))
        add_self_time(document, profile, rest_ns);
    add_remainder(document, profile, IN_EVLOG, profile->evlog_ns);
    add_remainder(document, profile, NOT_SAMPLED, profile->unsampled_ns);
    table_end(document);
    evlog_buffer_free(&note);
}

static void add_node(struct document *document, const struct evlog_profile *profile,
                     const struct call_node *node)
{
    table_row(document);
    cell_text(document, JSON_ONLY("name"), node->name);
    if (node->depth <= MAX_INDENT)
        cell_printf(document, TEXT_ONLY("CALL TREE"), "%*s%s", (int)node->depth, "", node->name);
    else
        cell_printf(document, TEXT_ONLY("CALL TREE"), "%*" PRIu32 " %s", MAX_INDENT, node->depth,
                    node->name);
    cell_text(document, JSON_ONLY("module"), node->frame ? node->frame->module->name : NULL);
    cell_count(document, JSON_ONLY("depth"), node->depth);
    cell_duration(document, COLUMN("cpu_ns", "TOTAL CPU", NULL), node->total);
    cell_share(document, TEXT_ONLY("%TOTAL"), share_of(node->total, profile->cpu_ns));
    cell_duration(document, COLUMN("self_cpu_ns", "SELF CPU", NULL, 1, .hides_zero = true),
                  node->self);
}

static void write_tree(struct document *document, const struct evlog_profile *profile)
{
    const struct table table = {.key = "function_tree", .usual_rows = MANY_ROWS};
    struct call_tree tree = {.skips_start = document->terminal};

    for (size_t i = 0; i < profile->stacks.count; i++)
        call_tree_add_samples(&tree, 0, profile->stacks.at[i]);
    call_tree_finish(&tree, table_begin(document, &table, call_tree_size(&tree)));
    for (const struct call_node *node = NULL; (node = call_tree_next(&tree, node));)
        add_node(document, profile, node);
    table_end(document);
    document->output->failed |= tree.failed;
    call_tree_free(&tree);
}

void functions_section(struct document *document, const struct report *report)
{
    const struct evlog_profile *profile = &report->summary->profile;

    if (document->format == DOCUMENT_JSON && report->is_for_page)
        return;
    write_functions(document, profile);
    if (document->terminal ? !report->settings->flat : writes_stacks(document, report))
        write_tree(document, profile);
    group_begin(document, "sampling");
    if (document->format == DOCUMENT_JSON) {
        cell_count(document, JSON_ONLY("samples"), (int64_t)profile->samples);
        cell_duration(document, JSON_ONLY("cpu_ns"), profile->cpu_ns);
        cell_duration(document, JSON_ONLY("evlog_ns"), profile->evlog_ns);
        cell_duration(document, JSON_ONLY("unsampled_ns"), profile->unsampled_ns);
        cell_duration(document, JSON_ONLY("unnamed_ns"), profile->unnamed_ns);
        cell_duration(document, JSON_ONLY("not_unwound_ns"), profile->cut_ns);
    }
    group_end(document);
}
