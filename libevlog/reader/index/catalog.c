#include "reader/index/catalog.h"

#include "reader/index/live_file.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

bool evlog_catalog_add_process(struct catalog *catalog, struct evlog_process *process)
{
    size_t index = process_count(catalog);
    struct evlog_process **place =
        APPEND(catalog->context, &catalog->processes, struct evlog_process *);

    if (!place)
        return false;
    process->index = (uint32_t)index;
    *place = process;
    return true;
}

struct trace *evlog_catalog_trace(struct catalog *catalog, uint64_t id, const char *label)
{
    struct context *context = catalog->context;
    struct map_entry *entry = evlog_put(context, &catalog->by_id, id, 0);

    if (!entry || entry->pointer)
        return entry ? entry->pointer : NULL;

    struct trace *trace = evlog_allocate(context, sizeof *trace);
    struct trace **place = trace ? APPEND(context, &catalog->traces, struct trace *) : NULL;

    if (!place) {
        evlog_release(context, trace);
        return NULL;
    }
    trace->id = id;
    trace->first_ns = NEVER;
    trace->process = blank_process(label);
    entry->pointer = *place = trace;
    return evlog_catalog_add_process(catalog, &trace->process) ? trace : NULL;
}

static size_t piece_count(const struct trace *trace)
{
    return BUFFER_COUNT(&trace->pieces, struct piece *);
}

static struct piece *piece_at(const struct trace *trace, size_t index)
{
    return BUFFER_ITEMS(&trace->pieces, struct piece *)[index];
}

static int compare_pieces(const void *left, const void *right)
{
    const struct piece *a = *(struct piece *const *)left;
    const struct piece *b = *(struct piece *const *)right;

    if (a->part != b->part)
        return compare_parts(a->part, b->part);
    if (a->is_copy != b->is_copy)
        return a->is_copy ? 1 : -1;
    if (a->sound_bytes != b->sound_bytes)
        return compare_numbers(b->sound_bytes, a->sound_bytes);
    return compare_numbers(a->rank, b->rank);
}

void evlog_trace_order(struct catalog *catalog, struct trace *trace)
{
    const struct piece *previous = NULL;

    trace->regions.size = 0;
    if (piece_count(trace))
        qsort(trace->pieces.data, piece_count(trace), sizeof(struct piece *), compare_pieces);
    for (size_t i = 0; i < piece_count(trace); i++) {
        struct piece *piece = piece_at(trace, i);

        /* A piece that no record numbers is a copy, unless its trace comes in parts. */
        if (previous &&
            (piece->part == previous->part || (!piece->part && !(trace->info.flags & TRACE_PARTS))))
            piece->is_copy = true;
        if (!piece->is_copy) {
            void *to = piece->regions.size
                           ? evlog_append(catalog->context, &trace->regions, piece->regions.size)
                           : NULL;

            if (to)
                memcpy(to, piece->regions.data, piece->regions.size);
            if (!previous && !trace->placed) {
                trace->starts_after_cut = piece->follows_cut;
                trace->aged = piece->part > 1 && !piece->follows_cut;
            }
            trace->ending = piece->ending;
            trace->in_use |= piece->file->pipe >= 0;
            previous = piece;
        }
        catalog->region_count -= BUFFER_COUNT(&piece->regions, struct region);
        evlog_release_buffer(catalog->context, &piece->regions);
    }
}

void evlog_trace_add_live(struct catalog *catalog, struct trace *trace, struct region region,
                          const struct block_info *info)
{
    struct region *added = APPEND(catalog->context, &trace->regions, struct region);

    region.earliest_ns = block_time(info);
    if (added)
        *added = region;
    trace_include(trace, info);
}

static int64_t date_of(struct catalog *catalog, const struct evlog_process *process)
{
    uint64_t boot[2] = {load64(process->boot_id), load64(process->boot_id + 8)};

    if (process->start_monotonic_ns == EVLOG_UNKNOWN || !(boot[0] | boot[1]))
        return process->start_date_ns;

    struct map_entry *entry = map_find(&catalog->boots, boot[0], boot[1]);
    if (entry)
        return known_date((int64_t)entry->number + process->start_monotonic_ns);
    entry = evlog_put(catalog->context, &catalog->boots, boot[0], boot[1]);
    if (!entry)
        return EVLOG_UNKNOWN;

    int64_t date_ns = later(process->start_date_ns, process->start_monotonic_ns);
    entry->number = (uint64_t)(date_ns - process->start_monotonic_ns);
    return date_ns;
}

int64_t evlog_catalog_offset(struct catalog *catalog, const struct evlog_process *process)
{
    for (size_t i = 0; !catalog->has_origin && i < process_count(catalog); i++) {
        int64_t date_ns = date_of(catalog, process_at(catalog, i));

        if (!i)
            catalog->origin_ns = NEVER;
        if (date_ns != EVLOG_UNKNOWN)
            catalog->origin_ns = earlier(catalog->origin_ns, date_ns);
    }
    catalog->has_origin = true;

    int64_t date_ns = date_of(catalog, process);
    return date_ns > catalog->origin_ns ? date_ns - catalog->origin_ns : 0;
}

static enum evlog_status status_of_ending(const struct trace *trace)
{
    if (!trace_is_open(trace))
        return trace->ending == ENDING_CLOSED
                   ? EVLOG_COMPLETE
                   : (enum evlog_status)(EVLOG_LIVE + (trace->ending - ENDING_LIVE));
    if (trace->in_use)
        return EVLOG_LIVE;
    if (trace->live)
        return evlog_live_status(trace->live);
    return trace->ending == ENDING_CONTINUED ? EVLOG_COMPLETE : EVLOG_TRUNCATED;
}

bool evlog_trace_lacks_last_rows(const struct trace *trace)
{
    return trace->ending == ENDING_CLOSED || status_of_ending(trace) >= EVLOG_TRUNCATED;
}

/* `next` is the part after the piece's, or NULL. */
static void add_flaws(struct flaws *flaws, const struct trace *trace, const struct piece *piece,
                      const struct piece *next)
{
    /* A write that is under way, or that a crash stopped, has left its rows in the live file. */
    bool may_be_torn = trace->in_use || (trace->live && trace_is_open(trace));

    flaws->damaged_bytes += piece->damaged_bytes;
    if (piece->spoiled && (next || !trace->in_use))
        flaws->damaged_bytes += piece->file->size - piece->file->scanned;
    flaws->headless |= !piece->has_start;
    flaws->cut |= (piece->torn && !may_be_torn) || (next && !piece->ending && !next->follows_cut);
    flaws->taken_away |= next && !piece->ending && next->follows_cut;
    flaws->part_missing |= next && next->part > piece->part + 1;
}

static struct flaws find_flaws(const struct trace *trace)
{
    struct flaws flaws = trace->past_flaws;
    const struct piece *next = NULL;

    for (size_t i = piece_count(trace); i--;) {
        if (!piece_at(trace, i)->is_copy) {
            add_flaws(&flaws, trace, piece_at(trace, i), next);
            next = piece_at(trace, i);
        }
    }
    flaws.headless |= !next;
    flaws.taken_away |= trace->starts_after_cut;
    return flaws;
}

void evlog_trace_forget_parts(struct context *context, struct trace *trace)
{
    struct piece **pieces = BUFFER_ITEMS(&trace->pieces, struct piece *);
    size_t count = 0;

    while (count + 1 < piece_count(trace) && file_is_closed(pieces[count]->file) &&
           !pieces[count + 1]->is_copy) {
        struct piece *piece = pieces[count++];

        add_flaws(&trace->past_flaws, trace, piece, pieces[count]);
        piece->file->piece = NULL;
        piece->file->uses--;
        evlog_release(context, piece);
    }
    trace->pieces.size -= count * sizeof(struct piece *);
    if (count)
        memmove((void *)pieces, (void *)(pieces + count), trace->pieces.size);
}

enum evlog_status evlog_trace_status(const struct trace *trace, struct block_flaws found)
{
    struct flaws flaws = find_flaws(trace);
    enum evlog_status status = status_of_ending(trace);
    bool explains_gaps = flaws.cut || flaws.part_missing || flaws.taken_away;

    if (explains_gaps || found.gaps)
        worsen(&status, EVLOG_TRUNCATED);
    if (flaws.damaged_bytes || flaws.headless || found.bad_blocks || (found.gaps && !explains_gaps))
        worsen(&status, EVLOG_DAMAGED);
    return status;
}

static void place(struct catalog *catalog, struct trace *trace)
{
    const struct piece *first = piece_count(trace) ? piece_at(trace, 0) : NULL;
    int64_t first_ns = first && (first->has_start || trace->aged) ? trace->first_ns : 0;

    trace->placed = true;
    trace->process.offset_ns = evlog_catalog_offset(catalog, &trace->process);
    trace->process.start_ns = trace->process.offset_ns + earlier(first_ns, trace->last_ns);
}

void evlog_trace_settle(struct catalog *catalog, struct trace *trace)
{
    struct region *regions = BUFFER_ITEMS(&trace->regions, struct region);
    int64_t earliest_ns = NEVER;

    if (!trace->placed)
        place(catalog, trace);
    trace->process.end_ns = trace->process.offset_ns + trace->last_ns;
    trace->process.status = evlog_trace_status(trace, (struct block_flaws){0});
    trace->is_final = !trace->in_use || !trace_is_open(trace);
    for (size_t i = BUFFER_COUNT(&trace->regions, struct region); i--;) {
        regions[i].earliest_ns = earliest_ns = earlier(earliest_ns, regions[i].earliest_ns);
        catalog->bytes_total += regions[i].end - regions[i].start;
    }
}

static const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

static void explain_flaws(struct buffer *text, const struct trace *trace, struct block_flaws found)
{
    struct flaws flaws = find_flaws(trace);

    if (flaws.headless)
        evlog_buffer_printf(text, "; its start is missing");
    if (flaws.damaged_bytes)
        evlog_buffer_printf(text, "; skipped %" PRIu64 " damaged byte%s", flaws.damaged_bytes,
                            plural(flaws.damaged_bytes));
    if (found.bad_blocks)
        evlog_buffer_printf(text, "; skipped %" PRIu64 " damaged block%s", found.bad_blocks,
                            plural(found.bad_blocks));
    if (flaws.cut)
        evlog_buffer_printf(text, "; it is cut off within a record");
    if (flaws.taken_away)
        evlog_buffer_printf(text, "; another program shortened or moved it while it was written");
    if (flaws.part_missing)
        evlog_buffer_printf(text, "; a part of it is missing");
    if (found.gaps)
        evlog_buffer_printf(text, "; events are missing in %" PRIu64 " place%s", found.gaps,
                            plural(found.gaps));
}

static void explain_ending(struct buffer *text, const struct trace *trace)
{
    enum evlog_status status = status_of_ending(trace);

    if (status == EVLOG_COMPLETE)
        return;
    if (trace->info.flags & TRACE_UNTRACED)
        evlog_buffer_printf(text, "; the process could open no file, so its events are missing");
    else if (trace->ending == ENDING_RECOVERED)
        evlog_buffer_printf(text, "; it was never closed, and has the events of its live file");
    else if (!trace_is_open(trace))
        evlog_buffer_printf(text, "; it was %s when it was sealed",
                            status == EVLOG_LIVE ? "in use" : evlog_status_name(status));
    else if (status == EVLOG_LIVE)
        evlog_buffer_printf(text, "; it is still being written");
    else if (trace->live)
        evlog_buffer_printf(text,
                            "; it was never closed, and its last events come from its live file%s",
                            status == EVLOG_DAMAGED     ? ", which is damaged"
                            : status == EVLOG_TRUNCATED ? ", which lacks some of them"
                                                        : "");
    else
        evlog_buffer_printf(text, "; it has %s, and %s, so its last events may be missing",
                            trace->has_blocks ? "no end record" : "only a header",
                            trace->live_problem ? trace->live_problem : "no live file");
}

void evlog_trace_remark(struct context *context, const struct trace *trace,
                        struct block_flaws found)
{
    const struct evlog_process *process = &trace->process;
    enum evlog_status status = evlog_trace_status(trace, found);
    struct buffer text = {0};

    if (status == EVLOG_COMPLETE)
        return;
    explain_flaws(&text, trace, found);
    explain_ending(&text, trace);
    evlog_remark(context, "%s: the trace of process %" PRIu32 " is %s:%s", process->path,
                 process->pid, evlog_status_name(status), text.size ? text.data + 1 : "");
    evlog_buffer_free(&text);
}

static void free_trace(struct context *context, struct trace *trace)
{
    for (size_t i = 0; i < piece_count(trace); i++) {
        evlog_release_buffer(context, &piece_at(trace, i)->regions);
        evlog_release(context, piece_at(trace, i));
    }
    evlog_live_free(trace->live);
    evlog_release(context, (void *)trace->info.program.data);
    evlog_release(context, (void *)trace->info.host.data);
    evlog_release_buffer(context, &trace->pieces);
    for (size_t i = 0; i < BUFFER_COUNT(&trace->rule_lists, char *); i++)
        evlog_release(context, BUFFER_ITEMS(&trace->rule_lists, char *)[i]);
    evlog_release_buffer(context, &trace->rule_lists);
    evlog_release_buffer(context, &trace->switches);
    evlog_release_buffer(context, &trace->regions);
    evlog_release(context, trace);
}

void evlog_catalog_free(struct catalog *catalog)
{
    for (size_t i = 0; i < trace_count(catalog); i++)
        free_trace(catalog->context, trace_at(catalog, i));
    evlog_buffer_free(&catalog->traces);
    evlog_buffer_free(&catalog->processes);
    evlog_map_free(&catalog->by_id);
    evlog_map_free(&catalog->aliases);
    evlog_code_free(catalog->code);
    evlog_map_free(&catalog->boots);
    evlog_map_free(&catalog->stream_sizes.busy);
}
