/* The allocators, the peak, and memory over time. */
#include "summary/sections.h"

void link_to_peak(struct document *document, const struct evlog_memory_summary *memory)
{
    if (memory->peak_time_ns != EVLOG_UNKNOWN)
        table_link(document, &(struct link){LINK_MEMORY, .start_ns = memory->peak_time_ns,
                                            .number = (uint64_t)memory->peak_live_bytes});
}

static void write_allocators(struct document *document, const struct evlog_memory_summary *memory)
{
    const struct table table = {.key = "allocators", .tab = "Memory"};
    size_t shown = table_begin(document, &table, memory->allocators.count);

    for (size_t i = 0; i < shown; i++) {
        const struct evlog_allocator_summary *allocator = memory->allocators.at[i];

        table_row(document);
        link_to_peak(document, memory);
        cell_text(document, COLUMN("name", "ALLOCATOR", "Allocator"), allocator->name->text);
        cell_count(document, COLUMN("allocations", "ALLOCATIONS", "Allocations"),
                   allocator->allocations);
        cell_count(document, COLUMN("frees", "FREES", "Frees", .spare = 2), allocator->frees);
        cell_bytes(document, COLUMN("allocated_bytes", "ALLOCATED", "Allocated"),
                   allocator->allocated_bytes);
        cell_bytes(document, COLUMN("peak_live_bytes", "PEAK LIVE", "Peak live", .spare = 1),
                   allocator->peak_live_bytes);
        cell_bytes(document, COLUMN("live_bytes", "NOT FREED", "Live at the end", .spare = 1),
                   allocator->live_bytes);
    }
    table_end(document);
}

static void write_peak(struct document *document, const struct evlog_memory_summary *memory)
{
    bool is_known = memory->allocations || memory->peak_rss_bytes != EVLOG_UNKNOWN;

    table_begin(document,
                &(struct table){.tab = "Memory", .skips_text = !is_known, .is_record = true}, 1);
    table_row(document);
    link_to_peak(document, memory);
    if (memory->allocations)
        cell_printf(document, TEXT_ONLY("MEMORY"), "peak at %s",
                    human_time(memory->peak_time_ns).text);
    else
        cell_text(document, TEXT_ONLY("MEMORY"), "sampled");
    cell_count(document, COLUMN("allocations", NULL, "Allocations"), memory->allocations);
    cell_count(document, JSON_ONLY("frees"), memory->frees);
    cell_bytes(document, COLUMN("allocated_bytes", NULL, "Allocated"), memory->allocated_bytes);
    cell_bytes(document, COLUMN("peak_live_bytes", "LIVE", "Peak live"), memory->peak_live_bytes);
    cell_time(document, COLUMN("peak_time_ns", NULL, "Peak at"), memory->peak_time_ns);
    cell_bytes(document, COLUMN("slop_bytes", "SLOP", "Slop then"), memory->slop_bytes);
    cell_bytes(document, JSON_ONLY("heap_bytes"), memory->heap_bytes);
    cell_bytes(document, COLUMN("rest_of_heap_bytes", "REST OF HEAP", "Rest of heap then", 1),
               memory->rest_of_heap_bytes);
    cell_bytes(document, COLUMN("rss_bytes", "RSS", "RSS then"), memory->rss_bytes);
    cell_bytes(document, COLUMN("peak_rss_bytes", "PEAK RSS", "Peak RSS", .spare = 2),
               memory->peak_rss_bytes);
    table_end(document);
}

static void write_peak_phases(struct document *document, const struct evlog_memory_summary *memory)
{
    size_t count = memory->peak_phases.count;
    bool names_a_phase = count > 1 || (count && memory->peak_phases.at[0]->phase);
    const struct table table = {"peak_phases", names_a_phase ? "Memory" : NULL,
                                .skips_text = !names_a_phase};
    size_t shown = table_begin(document, &table, count);

    for (size_t i = 0; i < shown; i++) {
        const struct evlog_peak_share *share = memory->peak_phases.at[i];

        table_row(document);
        link_to_peak(document, memory);
        cell_name(document, JSON_ONLY("phase"), text_of(share->phase));
        cell_name(document, COLUMN(NULL, "ALLOCATED IN", "Allocated in"),
                  phase_label(share->phase));
        cell_bytes(document, COLUMN("live_bytes", "LIVE AT PEAK", "Live at the peak"),
                   share->live_bytes);
        cell_share(document, COLUMN(NULL, "SHARE", "Share", .spare = 1),
                   share_of(share->live_bytes, memory->peak_live_bytes));
    }
    table_end(document);
}

void memory_section(struct document *document, const struct report *report)
{
    const struct evlog_summary *summary = report->summary;
    const struct evlog_memory_summary *memory = &summary->memory;

    group_begin(document, "memory");
    write_allocators(document, memory);
    write_peak(document, memory);
    write_peak_phases(document, memory);
    write_memory_sites(document, report);
    table_begin(document, &(struct table){.key = "timeline", .skips_text = true}, 0);
    for (uint32_t i = 0; memory->slices && i < summary->slice_count; i++) {
        table_row(document);
        cell_time(document, JSON_ONLY("start_ns"), summary->from_ns + i * summary->slice_ns);
        cell_bytes(document, JSON_ONLY("live_bytes"),
                   if_allocating(report, (uint64_t)memory->slices[i].live_bytes));
        cell_bytes(document, JSON_ONLY("rss_bytes"), memory->slices[i].rss_bytes);
    }
    table_end(document);
    group_end(document);
}
