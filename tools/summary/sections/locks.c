/* The locks by name and by instance, and the phases that waited for them and held them. */
#include "summary/code.h"
#include "summary/sections.h"

/* The text names this many phases, for this many of the locks with the longest waits. */
#define NAMED_PHASES 3
#define EXPLAINED_LOCKS 3

static void add_label(struct document *document, const struct report *report,
                      const struct evlog_lock_summary *lock)
{
    struct buffer label = {0};

    append_text(&label, lock->name->text);
    if (lock->process)
        evlog_buffer_printf(&label, " %#llx", (unsigned long long)lock->address);
    if (lock->process && evlog_reader_process(report->reader, 1))
        evlog_buffer_printf(&label, " in %u", lock->process->pid);
    cell_buffer(document, TEXT_ONLY("LOCK"), &label);
}

static void add_lock(struct document *document, const struct report *report,
                     const struct evlog_lock_summary *lock)
{
    table_row(document);
    table_link(document, &(struct link){LINK_LOCK, lock->name->text,
                                        .pid = lock->process ? lock->process->pid : 0,
                                        .number = lock->process ? lock->address : 0});
    add_label(document, report, lock);
    cell_name(document, COLUMN("name", NULL, lock->process ? "Instance" : "Lock", .colour = "lock"),
              lock->name->text);
    if (lock->process) {
        cell_id(document, JSON_ONLY("pid"), lock->process->pid);
        cell_hex(document, COLUMN("address", NULL, "Address"), lock->address);
    }
    cell_count(document, COLUMN("tries", "TRIES", "Tries", .spare = 1), lock->tries);
    cell_count(document, COLUMN("collisions", "COLLISIONS", "Collisions"), lock->collisions);
    cell_share(document, COLUMN(NULL, "%TRIES", "of tries", .spare = 4),
               share_of((int64_t)lock->collisions, (int64_t)lock->tries));
    cell_count(document, COLUMN("failures", "FAILED", "Failed", .spare = 6, .hides_zero = true),
               lock->failures);
    cell_duration(document, COLUMN("wait_ns", "WAITED", "Waited"), lock->wait_ns);
    cell_share(document, TEXT_ONLY("%RUN", .spare = 5),
               share_of(lock->wait_ns, report->summary->elapsed_ns));
    cell_duration(document, COLUMN("max_wait_ns", "MAX WAIT", "Longest wait", .spare = 3),
                  lock->max_wait_ns);
    cell_duration(document, COLUMN("hold_ns", "HELD", "Held", .spare = 2), lock->hold_ns);
    cell_duration(document, JSON_ONLY("max_hold_ns"), lock->max_hold_ns);
    cell_leading_phases(document, PAGE_ONLY("Waited in"), lock->waiters, lock->wait_ns, 2);
    cell_leading_phases(document, PAGE_ONLY("While held in"), lock->blockers, lock->wait_ns, 2);
    table_of_shares(document, "waiters", lock->waiters, "count", "wait_ns");
    table_of_shares(document, "holders", lock->holders, "count", "hold_ns");
    table_of_shares(document, "blockers", lock->blockers, NULL, "wait_ns");
    table_of_sites(document, report, "waiter_sites", lock->waiter_sites, "wait_ns", false);
    table_of_sites(document, report, "blocker_sites", lock->blocker_sites, "wait_ns", false);
}

static void write_locks(struct document *document, const struct report *report,
                        const struct table *table, evlog_lock_rows locks)
{
    size_t shown = table_begin(document, table, locks.count);

    for (size_t i = 0; i < shown; i++)
        add_lock(document, report, locks.at[i]);
    table_end(document);
}

static void add_lock_phases(struct document *document, const struct report *report,
                            const struct evlog_lock_summary *lock)
{
    const struct {
        const char *label;
        evlog_share_rows rows;
        int64_t whole_ns;
    } parts[] = {
        {"waited in", lock->waiters, lock->wait_ns},
        {"while held in", lock->blockers, lock->wait_ns},
        {"held in", lock->holders, lock->hold_ns},
    };
    bool is_first = true;

    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) {
        evlog_share_rows rows = parts[i].rows;

        if (!parts[i].whole_ns || !(rows.count > 1 || (rows.count && rows.at[0]->phase)))
            continue;
        table_row(document);
        if (is_first)
            add_label(document, report, lock);
        cell_text(document, TEXT_ONLY("TIME"), parts[i].label);
        cell_leading_phases(document, TEXT_ONLY("PHASES"), rows, parts[i].whole_ns, NAMED_PHASES);
        is_first = false;
    }
}

static void print_lock_phases(struct document *document, const struct report *report,
                              evlog_lock_rows locks)
{
    size_t top = document->most_rows;

    table_begin(document, &(struct table){0}, 0);
    for (size_t i = 0; i < locks.count && i < (top ? top : EXPLAINED_LOCKS); i++)
        if (top || locks.at[i]->wait_ns > (i ? report->summary->elapsed_ns / 100 : 0))
            add_lock_phases(document, report, locks.at[i]);
    table_end(document);
}

void locks_section(struct document *document, const struct report *report)
{
    const struct evlog_summary *summary = report->summary;
    bool by_instance = report->settings->by_instance;
    const struct table names = {.key = "locks", .tab = "Locks", .skips_text = by_instance};
    const struct table instances = {
        .key = "lock_instances",
        .tab = summary->lock_instances.count > summary->locks.count ? "Locks" : NULL,
        .note = summary->more_lock_instances
                    ? "There were too many locks to tell apart: later ones count only by name."
                    : NULL,
        .skips_text = !by_instance,
    };

    write_locks(document, report, &names, summary->locks);
    write_locks(document, report, &instances, summary->lock_instances);
    cell_flag(document, JSON_ONLY("more_lock_instances"), summary->more_lock_instances);
    if (document->terminal)
        print_lock_phases(document, report, by_instance ? summary->lock_instances : summary->locks);
}
