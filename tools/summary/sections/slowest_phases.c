/* The slowest phases of each name, with their fields. */
#include "summary/sections.h"

static void write_row(struct document *document, const struct report *report,
                      const struct evlog_slow_phase *phase)
{
    struct buffer fields = {0};

    table_row(document);
    link_on_thread(document, phase->thread,
                   (struct link){.kind = LINK_PATH,
                                 .name = phase->name->text,
                                 .start_ns = phase->start_ns,
                                 .end_ns = phase->start_ns + phase->duration_ns});
    cell_name(document, COLUMN("name", "SLOWEST", "Phase"), phase->name->text);
    cell_duration(document, COLUMN("duration_ns", NULL, "Took"), phase->duration_ns);
    cell_printf(document, TEXT_ONLY("TOOK", .is_figure = true), "%s%s", phase->is_cut ? "> " : "",
                human_duration(phase->duration_ns).text);
    cell_time(document, COLUMN("start_ns", "AT", "At"), phase->start_ns);
    cell_flag(document, JSON_ONLY("cut"), phase->is_cut);
    cells_of_ids(document, phase->thread);
    cell_text(document, JSON_ONLY("thread"), phase->thread->name);
    cell_thread(document, COLUMN(NULL, "THREAD", "Thread", .spare = 1), report, phase->thread);
    group_begin(document, "fields");
    for (size_t i = 0; i < phase->field_count; i++) {
        cell_label(document, JSON_ONLY(phase->fields[i].name), &phase->fields[i]);
        evlog_buffer_printf(&fields, "%s%.80s=%.80s", i ? " " : "", phase->fields[i].name,
                            phase->fields[i].text);
    }
    group_end(document);
    cell_buffer(document, COLUMN(NULL, "FIELDS", "Fields"), &fields);
}

/* The table of phases says all that there is to say of a name with one phase and no field. */
static bool says_more(const struct evlog_summary *summary, size_t index)
{
    const struct evlog_slow_phase *phase = summary->slowest_phases.at[index];
    bool is_one_of_several = phase->field_count || phase->rank;

    for (size_t i = index + 1; i < summary->slowest_phases.count && !is_one_of_several; i++)
        is_one_of_several = summary->slowest_phases.at[i]->name->index == phase->name->index;
    return is_one_of_several;
}

/* The text looks no further than this many for its few rows. */
#define MAX_SEARCHED 2000

/* The slowest of each name comes first, so that one slow name does not hide the others. */
static void print_rows(struct document *document, const struct report *report)
{
    const struct evlog_summary *summary = report->summary;
    size_t left = document->most_rows ? document->most_rows : EVLOG_SLOWEST;

    table_begin(document, &(struct table){0}, 0);
    for (uint32_t rank = 0; rank < EVLOG_SLOWEST; rank++) {
        for (size_t i = 0; i < summary->slowest_phases.count && i < MAX_SEARCHED && left; i++) {
            if (summary->slowest_phases.at[i]->rank == rank && says_more(summary, i)) {
                write_row(document, report, summary->slowest_phases.at[i]);
                left--;
            }
        }
    }
    table_end(document);
}

void slowest_phases_section(struct document *document, const struct report *report)
{
    const struct table table = {.key = "slowest_phases", .tab = "Slowest"};

    if (document->terminal) {
        print_rows(document, report);
        return;
    }

    size_t shown = table_begin(document, &table, report->summary->slowest_phases.count);

    for (size_t i = 0; i < shown; i++)
        write_row(document, report, report->summary->slowest_phases.at[i]);
    table_end(document);
}
