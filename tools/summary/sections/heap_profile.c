/* A GHC heap profile: the largest bands at the peak, and those that keep growing. */
#include "summary/sections.h"

#include "base/map.h"

#include <stdlib.h>

#define TAB "Heap profile"
#define DRAWING_WIDTH 16

struct drawing {
    struct document *document;
    struct evlog_heap_band *const *bands;
    size_t count;
};

/* Each band has its own scale. A character stands for the census that is next after its time. */
static void draw_band(void *context, size_t row, size_t width)
{
    const struct drawing *drawing = context;
    struct buffer *output = drawing->document->output;

    if (!row) {
        terminal_style(drawing->document->terminal, STYLE_BOLD);
        append_text(output, "OVER TIME");
        terminal_style(drawing->document->terminal, STYLE_PLAIN);
    }
    if (!row || row > drawing->count)
        return;

    const struct evlog_heap_band *band = drawing->bands[row - 1];
    const int64_t *times = band->censuses->times_ns;
    size_t count = band->censuses->count, next = 0;
    double step_ns = (double)(times[count - 1] - times[0]) / (double)width;

    for (size_t column = 1; column <= width; column++) {
        int64_t bytes = band->timeline[next < count ? next : count - 1];

        while (next < count &&
               (column == width || (double)(times[next] - times[0]) <= step_ns * (double)column))
            bytes = larger(bytes, band->timeline[next++]);
        append_text(output, bytes ? spark_of(share_of(bytes, band->peak_bytes)) : " ");
    }
}

static void write_timeline(struct document *document, const struct evlog_heap_band *band)
{
    table_begin(document, &(struct table){.key = "timeline"}, 0);
    for (size_t i = 0; i < band->censuses->count; i++) {
        table_row(document);
        cell_time(document, JSON_ONLY("time_ns"), band->censuses->times_ns[i]);
        cell_bytes(document, JSON_ONLY("bytes"), band->timeline[i]);
    }
    table_end(document);
}

static void write_band(struct document *document, const struct report *report,
                       const struct evlog_heap_band *band, bool is_about_growth)
{
    const struct evlog_heap_censuses *censuses = band->censuses;
    int64_t at_peak = band->timeline[censuses->peak];

    table_row(document);
    cell_text(document,
              is_about_growth ? COLUMN("name", "KEEPS GROWING", "Keeps growing")
                              : COLUMN("name", "HEAP BAND", "Band"),
              band->name);
    cell_id(document,
            evlog_reader_process(report->reader, 1) ? COLUMN("pid", "PID", "PID")
                                                    : JSON_ONLY("pid"),
            censuses->process->pid);
    if (is_about_growth) {
        cell_bytes(document, COLUMN(NULL, "GROWTH", "Growth"), band->growth_bytes);
    } else {
        cell_bytes(document, COLUMN("at_peak_bytes", "AT PEAK", "At the heap's peak"), at_peak);
        cell_share(document, COLUMN(NULL, "SHARE", "Share", .spare = 2),
                   share_of(at_peak, censuses->bytes[censuses->peak]));
        cell_bytes(document, COLUMN("peak_bytes", "MOST", "Most", .spare = 3), band->peak_bytes);
    }
    cell_bytes(document, COLUMN("last_bytes", "LAST", "Last", .spare = 1),
               band->timeline[censuses->count - 1]);
    cell_bytes(document, JSON_ONLY("growth_bytes"), band->growth_bytes);
    if (document->format == DOCUMENT_JSON)
        write_timeline(document, band);
}

static void write_bands(struct document *document, const struct report *report,
                        struct evlog_heap_band *const *bands, size_t count, bool is_about_growth)
{
    struct drawing drawing = {document, bands, 0};
    const struct table table = {.key = is_about_growth ? NULL : "heap_profile",
                                .tab = TAB,
                                .draw = draw_band,
                                .context = &drawing,
                                .least_drawing_width = DRAWING_WIDTH};

    drawing.count = table_begin(document, &table, count);
    for (size_t i = 0; bands && i < drawing.count; i++)
        write_band(document, report, bands[i], is_about_growth);
    table_end(document);
}

/* The totals let a plot show the bands that it leaves out as one. */
static void write_censuses(struct document *document, const struct evlog_summary *summary)
{
    struct map written = {0};

    table_begin(document, &(struct table){.key = "heap_censuses"}, 0);
    for (size_t band = 0; band < summary->heap_profile.count; band++) {
        const struct evlog_heap_censuses *censuses = summary->heap_profile.at[band]->censuses;
        struct map_entry *entry = evlog_map_put(&written, censuses->process->index, 0);

        document->output->failed |= !entry;
        if (!entry || entry->number++)
            continue;
        for (size_t i = 0; i < censuses->count; i++) {
            table_row(document);
            cell_id(document, JSON_ONLY("pid"), censuses->process->pid);
            cell_time(document, JSON_ONLY("time_ns"), censuses->times_ns[i]);
            cell_bytes(document, JSON_ONLY("bytes"), censuses->bytes[i]);
        }
    }
    table_end(document);
    evlog_map_free(&written);
}

static int by_growth(const void *first, const void *second)
{
    const struct evlog_heap_band *const *a = first, *const *b = second;
    int order = larger_first((*a)->growth_bytes, (*b)->growth_bytes);

    return order ? order : strcmp((*a)->name, (*b)->name);
}

void heap_profile_section(struct document *document, const struct report *report)
{
    const struct evlog_summary *summary = report->summary;
    struct buffer growing = {0};

    write_bands(document, report, summary->heap_profile.at, summary->heap_profile.count, false);
    if (document->format == DOCUMENT_JSON) {
        write_censuses(document, summary);
        return;
    }
    for (size_t i = 0; i < summary->heap_profile.count; i++)
        if (summary->heap_profile.at[i]->growth_bytes)
            buffer_append(&growing, (const void *)&summary->heap_profile.at[i], sizeof(void *));
    if (growing.size)
        qsort(growing.data, BUFFER_COUNT(&growing, void *), sizeof(void *), by_growth);
    write_bands(document, report, BUFFER_ITEMS(&growing, struct evlog_heap_band *),
                BUFFER_COUNT(&growing, void *), true);
    document->output->failed |= growing.failed;
    evlog_buffer_free(&growing);
}
