/* The trees of functions that the page draws as flame graphs. No other output has them. */
#include "summary/code.h"
#include "summary/sections.h"

#include <stddef.h>

/* Writes the tree unless it is empty, and frees it. */
static void add_flame(struct document *document, struct call_tree *tree, const char *title,
                      bool in_bytes)
{
    size_t size = call_tree_size(tree);

    if (size) {
        table_row(document);
        cell_text(document, JSON_ONLY("title"), title);
        cell_flag(document, JSON_ONLY("in_bytes"), in_bytes);
        cell_count(document, JSON_ONLY("paths"), (int64_t)size);
        call_tree_finish(tree, table_begin(document, &(struct table){.key = "rows"}, size));
        for (const struct call_node *node = NULL; (node = call_tree_next(tree, node));) {
            table_row(document);
            cell_printf(document, JSON_ONLY("name"), "%.200s", node->name);
            cell_text(document, JSON_ONLY("module"), node->frame ? node->frame->module->name : "");
            cell_count(document, JSON_ONLY("depth"), node->depth);
            cell_count(document, JSON_ONLY("total"), node->total);
            cell_count(document, JSON_ONLY("self"), node->self);
        }
        table_end(document);
    }
    document->output->failed |= tree->failed;
    call_tree_free(tree);
}

static void add_memory_flames(struct document *document, const struct evlog_memory_summary *memory)
{
    static const struct {
        const char *title;
        size_t offset;
    } figures[] = {
        {"Allocated", offsetof(struct evlog_memory_site, allocated_bytes)},
        {"Live at the peak", offsetof(struct evlog_memory_site, peak_bytes)},
        {"Not freed", offsetof(struct evlog_memory_site, leaked_bytes)},
    };

    for (size_t figure = 0; figure < sizeof figures / sizeof *figures; figure++) {
        struct call_tree tree = {0};

        for (size_t i = 0; i < memory->sites.count; i++) {
            const struct evlog_memory_site *row = memory->sites.at[i];
            int64_t bytes;

            memcpy(&bytes, (const char *)row + figures[figure].offset, sizeof bytes);
            call_tree_add(&tree, 0, row->site.stack, NO_STACK, bytes);
        }
        add_flame(document, &tree, figures[figure].title, true);
    }
}

void flames_section(struct document *document, const struct report *report)
{
    const struct evlog_summary *summary = report->summary;
    struct call_tree cpu = {0}, waits = {0};

    if (document->format != DOCUMENT_JSON || !report->is_for_page)
        return;
    table_begin(document, &(struct table){.key = "flames"}, 0);
    for (size_t i = 0; i < summary->profile.stacks.count; i++)
        call_tree_add_samples(&cpu, 0, summary->profile.stacks.at[i]);
    add_flame(document, &cpu, "CPU", false);
    add_memory_flames(document, &summary->memory);
    call_tree_add_lock_waits(&waits, summary);
    add_flame(document, &waits, "Lock waits", false);
    table_end(document);
}
