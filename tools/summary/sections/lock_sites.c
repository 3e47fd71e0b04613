/* For people: the functions that waited for each lock, and those that held it meanwhile. */
#include "summary/code.h"
#include "summary/sections.h"

/* The text names this many functions in each role, for this many of the locks. */
#define NAMED_FUNCTIONS 3
#define EXPLAINED_LOCKS 3
#define NAMED_CALLERS 3

static void add_role(struct document *document, const struct evlog_lock_summary *lock,
                     const char *role, evlog_timed_site_rows rows)
{
    struct buffer sums = {0};
    size_t shown = document_rows(document, sum_timed_sites(rows, &sums), NAMED_FUNCTIONS);

    for (size_t i = 0; i < shown; i++) {
        const struct evlog_timed_site *sum = &BUFFER_ITEMS(&sums, struct evlog_timed_site)[i];

        table_row(document);
        link_to_name(document, LINK_LOCK, lock->name);
        cell_name(document, COLUMN(NULL, "LOCK", "Lock", .colour = "lock"), lock->name->text);
        cell_text(document, COLUMN(NULL, "ROLE", "Role"), role);
        cell_duration(document, COLUMN(NULL, "WAITED", "Waited"), sum->ns);
        cell_share(document, COLUMN(NULL, "SHARE", "Share", .spare = 2),
                   share_of(sum->ns, lock->wait_ns));
        cell_callers(document, COLUMN(NULL, "FUNCTION", "Function"), sum->site.frame,
                     NAMED_CALLERS);
        cell_source(document, COLUMN(NULL, "SOURCE", "Source", .spare = 1), sum->site.frame);
    }
    document->output->failed |= sums.failed;
    evlog_buffer_free(&sums);
}

void lock_sites_section(struct document *document, const struct report *report)
{
    const struct evlog_summary *summary = report->summary;
    evlog_lock_rows locks =
        report->settings->by_instance ? summary->lock_instances : summary->locks;
    bool is_brief = document->terminal && !document->most_rows;

    if (document->format == DOCUMENT_JSON)
        return;
    table_begin(document, &(struct table){.tab = "Locks"}, 0);
    for (size_t i = 0; i < document_rows(document, locks.count, EXPLAINED_LOCKS); i++) {
        if (is_brief && i && locks.at[i]->wait_ns <= summary->elapsed_ns / 100)
            break;
        add_role(document, locks.at[i], "waiter", locks.at[i]->waiter_sites);
        add_role(document, locks.at[i], "holder", locks.at[i]->blocker_sites);
    }
    table_end(document);
}
