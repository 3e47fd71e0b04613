/* What each thread was inside where a trace that was not closed stops. It is only in the text. */
#include "summary/sections.h"

/* A deep stack shows its outermost and innermost phases. */
#define OUTER_PHASES 2
#define INNER_PHASES 6

static void append_open_item(struct buffer *line, const struct report *report,
                             const struct evlog_open_item *item)
{
    static const char *const verbs[] = {"in", "in the call", "waiting for", "holding"};

    evlog_buffer_printf(line, "%s %.80s", verbs[item->kind], item->name->text);
    if (item->holder) {
        append_text(line, " (held by ");
        append_thread(line, report, item->holder);
        append_char(line, ')');
    }
}

/* Appends "in a > b > c" and returns how many phases there are. */
static size_t append_stack(struct buffer *line, const struct evlog_thread_summary *thread)
{
    size_t depth = 0;

    while (depth < thread->open.count && thread->open.at[depth]->kind == EVLOG_OPEN_PHASE)
        depth++;
    for (size_t i = 0; i < depth; i++) {
        if (i < OUTER_PHASES || i + INNER_PHASES >= depth)
            evlog_buffer_printf(line, "%s%.80s", i ? " > " : "in ", thread->open.at[i]->name->text);
        else if (i == OUTER_PHASES)
            evlog_buffer_printf(line, " > (%zu more)", depth - OUTER_PHASES - INNER_PHASES);
    }
    return depth;
}

static void append_age(struct buffer *line, const struct evlog_thread_summary *thread, size_t item)
{
    int64_t end_ns = thread->start_ns + thread->elapsed_ns;

    evlog_buffer_printf(line, " for %s",
                        human_duration(end_ns - thread->open.at[item]->since_ns).text);
}

static void print_ending(struct document *document, const struct report *report,
                         const struct evlog_thread_summary *thread)
{
    struct buffer line = {0};

    append_thread(&line, report, thread);
    append_text(&line, ": ");

    size_t depth = append_stack(&line, thread);
    size_t last = depth + document_rows(document, thread->open.count - depth, FEW_ROWS);

    if (depth)
        append_age(&line, thread, depth - 1);
    for (size_t i = depth; i < last; i++) {
        append_text(&line, i ? ", " : "");
        append_open_item(&line, report, thread->open.at[i]);
        append_age(&line, thread, i);
    }
    if (last < thread->open.count)
        evlog_buffer_printf(&line, ", and %zu more", thread->open.count - last);
    if (!thread->open.count)
        append_text(&line, "in no phase");
    terminal_buffer(document->terminal, "- ", STYLE_PLAIN, &line);
}

/* Where there are too many threads, those that hold or wait for a lock come first. */
static int ending_rank(const struct evlog_thread_summary *thread)
{
    if (!thread->open.count)
        return 0;
    return thread->open.at[thread->open.count - 1]->kind >= EVLOG_OPEN_LOCK_WAIT ? 2 : 1;
}

void endings_section(struct document *document, const struct report *report)
{
    const struct evlog_summary *summary = report->summary;
    size_t most = document_rows(document, summary->threads.count, MANY_ROWS), count = 0;

    if (!document->terminal)
        return;
    for (int rank = 2; rank >= 0; rank--) {
        for (size_t i = 0; i < summary->threads.count; i++) {
            const struct evlog_thread_summary *thread = summary->threads.at[i];

            if (!thread->cut_off || ending_rank(thread) != rank)
                continue;
            if (count == 0) {
                terminal_gap(document->terminal);
                terminal_paragraph(document->terminal, "", STYLE_BOLD,
                                   summary->status == EVLOG_LIVE ? "AT THE END, SO FAR"
                                                                 : "AT THE END");
            }
            if (count++ < most)
                print_ending(document, report, thread);
        }
    }
    if (count > most) {
        struct buffer line = {0};

        document->terminal->omits_rows = true;
        evlog_buffer_printf(&line, "(%s more)", human_count(count - most).text);
        terminal_buffer(document->terminal, "  ", STYLE_DIM, &line);
    }
}
