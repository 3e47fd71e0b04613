/* Memory by code, which is part of the section on memory: by site in JSON, by function for people.
 */
#include "summary/code.h"
#include "summary/sections.h"

#include <math.h>

/* Unless all are asked for, the JSON sums the other sites by function. */
#define MAX_LISTED_SITES 2000

/* A site matters as much as its largest share in any figure. */
static double weight(const struct evlog_memory_site *row, const struct evlog_memory_summary *memory)
{
    return fmax(fmax(share_of((int64_t)row->allocations, (int64_t)memory->allocations),
                     share_of(row->allocated_bytes, (int64_t)memory->allocated_bytes)),
                share_of(larger(row->peak_bytes, row->leaked_bytes), memory->peak_live_bytes));
}

static int by_peak(const void *first, const void *second)
{
    return compare_memory_sites(*(void *const *)first, *(void *const *)second);
}

static int by_weight(const void *first, const void *second, void *memory)
{
    double a = weight(*(void *const *)first, memory), b = weight(*(void *const *)second, memory);

    return a != b ? (a < b) - (a > b) : by_peak(first, second);
}

/* Moves the `shown` rows that matter most to the front, the largest at the peak first. */
static void choose(struct evlog_memory_site **rows, size_t count, size_t shown,
                   const struct evlog_memory_summary *memory)
{
    if (!shown || shown >= count)
        return;
    qsort_r(rows, count, sizeof(void *), by_weight, (void *)memory);
    qsort(rows, shown, sizeof(void *), by_peak);
}

static void add_figures(struct document *document, const struct evlog_memory_site *row)
{
    cell_bytes(document, COLUMN("peak_bytes", "AT PEAK", "Live at the peak"), row->peak_bytes);
    cell_bytes(document, COLUMN("leaked_bytes", "NOT FREED", "Not freed"), row->leaked_bytes);
    cell_count(document, COLUMN("allocations", "ALLOCS", "Allocations", .spare = 1),
               (int64_t)row->allocations);
    cell_bytes(document, COLUMN("allocated_bytes", "ALLOCATED", "Allocated", .spare = 2),
               row->allocated_bytes);
    cell_count(document, COLUMN("temporary", "TEMPORARY", "Temporary", .spare = 4),
               (int64_t)row->temporary);
}

/* The stack of such a sum is only its function. */
static void add_other_callers(struct document *document, const struct evlog_memory_site *sum)
{
    const struct evlog_frame others = {.function = "(other callers)"};
    struct evlog_frame frame = sum->site.frame ? *sum->site.frame : others;
    const struct evlog_frame *stack = sum->site.frame ? &frame : NULL;

    frame.caller = &others;
    frame.line = 0;
    frame.is_cut = false;
    table_row(document);
    cells_of_site(document, &(struct evlog_code_site){stack, stack});
    add_figures(document, sum);
}

static void write_sites(struct document *document, const struct report *report,
                        struct buffer *pointers, struct buffer *sums)
{
    const struct evlog_memory_summary *memory = &report->summary->memory;

    buffer_append(pointers, memory->sites.at, memory->sites.count * sizeof(void *));

    struct evlog_memory_site **rows = BUFFER_ITEMS(pointers, struct evlog_memory_site *);
    size_t count = BUFFER_COUNT(pointers, void *);
    size_t most =
        report->settings->top > MAX_LISTED_SITES ? report->settings->top : MAX_LISTED_SITES;
    size_t shown = count < most ? count : most;

    choose(rows, count, shown, memory);
    table_begin(document, &(struct table){.key = "sites"}, count);
    for (size_t i = 0; i < shown; i++) {
        table_row(document);
        cells_of_site(document, &rows[i]->site);
        add_figures(document, rows[i]);
    }
    count = shown < count ? sum_memory_sites(rows + shown, count - shown, false, sums) : 0;
    for (size_t i = 0; i < count; i++)
        add_other_callers(document, &BUFFER_ITEMS(sums, struct evlog_memory_site)[i]);
    table_end(document);
}

static void write_functions(struct document *document, const struct evlog_memory_summary *memory,
                            struct buffer *pointers, struct buffer *sums)
{
    size_t count = sum_memory_sites(memory->sites.at, memory->sites.count, true, sums);
    struct evlog_memory_site **rows = evlog_buffer_extend(pointers, count * sizeof(void *));

    if (!rows)
        return;
    for (size_t i = 0; i < count; i++)
        rows[i] = &BUFFER_ITEMS(sums, struct evlog_memory_site)[i];

    size_t shown = table_begin(document, &(struct table){.tab = "Memory"}, count);

    choose(rows, count, shown, memory);
    for (size_t i = 0; i < shown; i++) {
        const struct evlog_frame *frame = allocating_frame(&rows[i]->site);
        const struct evlog_frame *wrapper = allocation_wrapper(&rows[i]->site);

        table_row(document);
        link_to_peak(document, memory);
        cell_text(document, COLUMN(NULL, "ALLOCATED BY", "Allocated by"),
                  frame ? frame->function : NO_STACK);
        cell_text(document, COLUMN(NULL, "VIA", "Via", .spare = 5),
                  wrapper ? wrapper->function : "");
        add_figures(document, rows[i]);
        cell_source(document, COLUMN(NULL, "SOURCE", "Source", .spare = 3), frame);
    }
    table_end(document);
}

void write_memory_sites(struct document *document, const struct report *report)
{
    struct buffer pointers = {0}, sums = {0};

    if (writes_stacks(document, report))
        write_sites(document, report, &pointers, &sums);
    else if (document->format != DOCUMENT_JSON && report->summary->memory.sites.count)
        write_functions(document, &report->summary->memory, &pointers, &sums);
    document->output->failed |= pointers.failed || sums.failed;
    evlog_buffer_free(&pointers);
    evlog_buffer_free(&sums);
}
