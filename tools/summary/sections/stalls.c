/* The longest stretches between two polls of an event loop. */
#include "summary/code.h"
#include "summary/sections.h"

#define USUAL_STALLS 5
#define NAMED_CALLERS 3

static void add_stall(struct document *document, const struct report *report,
                      const struct evlog_stall *stall)
{
    table_row(document);
    link_on_thread(document, stall->thread,
                   (struct link){LINK_THREAD, .start_ns = stall->start_ns,
                                 .end_ns = stall->start_ns + stall->duration_ns});
    cell_thread(document, COLUMN(NULL, "STALL OF", "Thread"), report, stall->thread);
    cell_text(document, JSON_ONLY("thread"), stall->thread->name);
    cells_of_ids(document, stall->thread);
    cell_text(document, COLUMN("poll", NULL, "After"), stall->poll->text);
    cell_time(document, COLUMN("start_ns", "AT", "Start"), stall->start_ns);
    cell_duration(document, COLUMN("duration_ns", "TOOK", "Duration"), stall->duration_ns);
    cell_duration(document, COLUMN("usual_ns", NULL, "Usually"), stall->usual_ns);
    cell_duration(document, COLUMN("sampled_ns", "CPU", "Sampled CPU", 1),
                  report->summary->profile.samples ? stall->sampled_ns : EVLOG_UNKNOWN);
    cell_text(document, JSON_ONLY("wait"), text_of(stall->wait));
    cell_duration(document, JSON_ONLY("wait_ns"), stall->wait_ns);
    cell_text(document, JSON_ONLY("function"), stall->frame ? stall->frame->function : NULL);

    struct buffer cause = {0};

    if (stall->is_waiting)
        evlog_buffer_printf(&cause, "%.80s%s", stall->wait->text, stall->frame ? " < " : "");
    if (stall->frame)
        append_callers(&cause, stall->frame, NAMED_CALLERS);
    cell_buffer(document, COLUMN(NULL, "MOSTLY IN", "Mostly in"), &cause);
    table_of_sites(document, report, "sites", stall->sites, "cpu_ns", false);
}

void stalls_section(struct document *document, const struct report *report)
{
    const struct table table = {.key = "stalls", .tab = "Stalls", .usual_rows = USUAL_STALLS};
    size_t shown = table_begin(document, &table, report->summary->stalls.count);

    for (size_t i = 0; i < shown; i++)
        add_stall(document, report, report->summary->stalls.at[i]);
    table_end(document);
}
