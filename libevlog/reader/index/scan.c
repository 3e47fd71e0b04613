/* Walks a file's headers into the catalog, and finds the next sound one after damage. */
#include "reader/index/catalog.h"
#include "reader/index/live_file.h"
#include "reader/index/switches.h"

#include "format/anchor.h"

#include <errno.h>
#include <stdlib.h>

/* A piece with this many regions joins them in pairs, so the table stays small. */
#define MAX_REGIONS 1024
#define FIRST_REGION_RECORDS 8

/*
 * Once all pieces together have this many regions, a region may also span records of other traces.
 * Until then it may not, since a cursor has to step over those.
 */
#define MAX_EXACT_REGIONS (1 << 18)

/* A body up to this size costs no more to search than to step over. */
#define SMALL_BODY 1024

static bool can_reach(const struct catalog *catalog, const struct region *region, uint64_t offset)
{
    return region->end == offset ||
           (catalog->region_count >= MAX_EXACT_REGIONS && region->end >= region->file->sound_from);
}

static void join_regions(struct catalog *catalog, struct piece *piece)
{
    struct region *regions = BUFFER_ITEMS(&piece->regions, struct region);
    size_t count = BUFFER_COUNT(&piece->regions, struct region);
    size_t kept = 0;

    for (size_t i = 0; i < count; i++, kept++) {
        regions[kept] = regions[i];
        if (i + 1 < count && can_reach(catalog, &regions[i], regions[i + 1].start)) {
            regions[kept].end = regions[++i].end;
            regions[kept].earliest_ns = earlier(regions[kept].earliest_ns, regions[i].earliest_ns);
        }
    }
    piece->regions.size = kept * sizeof *regions;
    catalog->region_count -= count - kept;
    piece->region_limit = (uint32_t)smaller(2 * (uint64_t)piece->region_limit, UINT32_MAX);
}

/* Returns the region that now ends with the record, or NULL. */
static struct region *add_to_region(struct catalog *catalog, struct piece *piece, uint64_t offset,
                                    const struct record *record)
{
    size_t count = BUFFER_COUNT(&piece->regions, struct region);
    struct region *region = count ? BUFFER_ITEMS(&piece->regions, struct region) + count - 1 : NULL;
    bool reaches = region && can_reach(catalog, region, offset);

    if (!reaches || piece->region_records >= piece->region_limit) {
        if (reaches && count >= MAX_REGIONS)
            join_regions(catalog, piece);
        region = APPEND(catalog->context, &piece->regions, struct region);
        if (!region)
            return NULL;
        *region = (struct region){piece->file, offset, offset, NEVER};
        piece->region_records = 0;
        catalog->region_count++;
    }
    piece->region_records++;
    piece->sound_bytes += record_size(record);
    region->end = offset + record_size(record);
    return region;
}

static int64_t bounded_time(int64_t ns)
{
    return later(0, earlier(ns, MAX_TIME_NS));
}

static struct span keep_text(struct context *context, const char **to, struct span text)
{
    char *copy = evlog_copy_text(context, text.data, text.size);

    *to = copy ? copy : "";
    return copy ? span_of(copy) : (struct span){0};
}

static void describe(struct context *context, struct trace *trace, const struct trace_info *info)
{
    static const char *const clocks[] = {"counter", "monotonic", "ghc"};
    struct evlog_process *process = &trace->process;

    trace->described = true;
    trace->info = *info;
    trace->info.program = keep_text(context, &process->program, info->program);
    trace->info.host = keep_text(context, &process->host, info->host);
    trace->info.live_path = (struct span){0};
    process->pid = info->pid;
    process->clock = info->clock <= TRACE_CLOCK_GHC ? clocks[info->clock] : "unknown";
    process->clock_kind = info->clock;
    process->start_date_ns = known_date(info->start_date_ns);
    process->start_monotonic_ns = known_date(info->start_monotonic_ns);
    memcpy(process->boot_id, info->boot_id, sizeof process->boot_id);
}

static void note_start_or_end(struct context *context, struct piece *piece,
                              const struct record *record)
{
    const struct trace_info *info = &record->trace;
    struct trace *trace = piece->trace;

    if (!trace->described)
        describe(context, trace, info);
    if (!piece->part)
        piece->part = info->part;
    trace->last_ns = later(trace->last_ns, bounded_time(info->end_ns));
    if (record->type == RECORD_START) {
        piece->has_start = true;
        piece->follows_cut = info->flags & TRACE_AFTER_CUT && record->version > 1;
        piece->file->last_series_id = trace->info.series_id = record_series_id(record);
        trace->first_ns = earlier(trace->first_ns, bounded_time(info->end_ns));
        return;
    }
    piece->ending = info->ending <= ENDING_DAMAGED ? info->ending : ENDING_CLOSED;
    if (info->cpu_ns >= 0 && info->ending != ENDING_CONTINUED)
        trace->process.cpu_ns = info->cpu_ns;
}

static void note_block(struct piece *piece, uint64_t offset, const struct block_info *info)
{
    struct trace *trace = piece->trace;

    trace->has_blocks = true;
    if (!trace->described)
        trace->process.pid = info->pid;
    trace_include(trace, info);
    if (trace->live)
        evlog_live_note(trace->live, info, offset >= piece->file->size_at_copy);
}

static void note_alias(struct catalog *catalog, struct trace *trace, const struct alias_info *alias)
{
    const struct evlog_name *from = evlog_names_get(catalog->names, alias->from, span_of(""));
    const struct evlog_name *to = evlog_names_get(catalog->names, alias->to, span_of(""));
    struct map_entry *entry =
        from && to ? evlog_put(catalog->context, &catalog->aliases, trace->id, from->index) : NULL;

    if (!entry)
        return;
    entry->pointer = (void *)to;
    trace->has_aliases = true;
}

static struct piece *new_piece(struct catalog *catalog, struct trace *trace, struct file *file)
{
    struct piece *piece = evlog_allocate(catalog->context, sizeof *piece);
    struct piece **place = piece ? APPEND(catalog->context, &trace->pieces, struct piece *) : NULL;

    if (!place) {
        evlog_release(catalog->context, piece);
        return NULL;
    }
    file->uses++;
    *piece = (struct piece){.trace = trace,
                            .file = file,
                            .rank = catalog->piece_count++,
                            .region_limit = FIRST_REGION_RECORDS};
    return *place = piece;
}

/* The records of several traces may alternate in one file. */
static struct piece *piece_for(struct catalog *catalog, struct file *file,
                               const struct record *record)
{
    struct trace *trace = evlog_catalog_trace(catalog, record->trace_id, file->label);

    if (!trace)
        return NULL;

    size_t count = BUFFER_COUNT(&trace->pieces, struct piece *);
    struct piece *last = count ? BUFFER_ITEMS(&trace->pieces, struct piece *)[count - 1] : NULL;

    if (record->type == RECORD_START)
        return new_piece(catalog, trace, file);
    if (file->piece && file->piece->trace == trace)
        return file->piece;
    return last && last->file == file ? last : new_piece(catalog, trace, file);
}

/* Bytes between a piece with no end and the start of another are only where it was cut off. */
static void blame(struct piece *before, struct piece *after, const struct record *record,
                  uint64_t skipped)
{
    if (!before || record->type != RECORD_START)
        after->damaged_bytes += skipped;
    else if (before->ending != ENDING_NONE)
        before->damaged_bytes += skipped;
}

/* Symbols belong to no trace. Damage to them costs names, and no events. */
static void add_symbols(struct catalog *catalog, struct file *file, uint64_t offset,
                        const struct record *record)
{
    uint8_t *body = malloc(record->body_size + 1);

    if (file->piece)
        file->piece->damaged_bytes += offset - file->scanned;
    if (offset > file->scanned)
        file->sound_from = offset;
    file->scanned = offset + record_size(record);
    if (!body || (evlog_file_read(file, body, record->body_size, offset + record->header_size) ==
                      record->body_size &&
                  !evlog_code_add_symbols(catalog->code, record, body)))
        evlog_fail_memory(catalog->context);
    free(body);
}

/* What has left the live file since the trace was measured has been appended to the trace. */
static void take_live_file(struct catalog *catalog, struct trace *trace, struct file *file,
                           struct span path)
{
    evlog_live_open_named(catalog->context, trace, path, file);
    if (path.size && file->is_regular)
        evlog_file_measure(catalog->context, file, 0);
}

static void add_record(struct catalog *catalog, struct file *file, uint64_t offset,
                       const struct record *record)
{
    struct piece *piece = piece_for(catalog, file, record);

    if (!piece)
        return;
    blame(file->piece, piece, record, offset - file->scanned);
    if (offset > file->scanned)
        file->sound_from = offset;
    file->piece = piece;
    file->scanned = offset + record_size(record);

    struct region *region = add_to_region(catalog, piece, offset, record);
    for (struct block_walk walk = {0}; region && evlog_record_next_block(record, &walk);) {
        region->earliest_ns = earlier(region->earliest_ns, block_time(&walk.info));
        evlog_stream_sizes_add(catalog->context, &catalog->stream_sizes, record->trace_id,
                               &walk.info);
        note_block(piece, offset, &walk.info);
    }
    /* The first trace's live file is found with its input. The others share a parent's file. */
    if (record->type == RECORD_START && offset && !piece->trace->described)
        take_live_file(catalog, piece->trace, file, record->trace.live_path);
    if (record->type == RECORD_START || record->type == RECORD_END)
        note_start_or_end(catalog->context, piece, record);
    else if (record->type == RECORD_ALIAS)
        note_alias(catalog, piece->trace, &record->alias);
    else if (record->type == RECORD_SWITCH)
        evlog_switches_note(catalog, piece->trace, &record->switched);
}

/*
 * A record that was cut off claims a body that runs into whatever was appended to it. No body holds
 * a marker, so a header within it shows that. A large body is searched only if its own trace does
 * not follow it.
 */
static uint64_t header_within_body(struct header_cache *cache, const struct file *file,
                                   uint64_t offset, const struct record *record)
{
    uint64_t end = offset + record_size(record);
    struct record next;

    if (record->body_size > SMALL_BODY && evlog_file_header(cache, file, end, &next) == 0 &&
        next.trace_id == record->trace_id && next.type != RECORD_START)
        return NO_HEADER;
    return evlog_file_find_header(cache, file, offset + record->header_size, end);
}

static int refuse_version(struct context *context, const struct file *file,
                          const struct record *record)
{
    if (record->version > FORMAT_VERSION)
        return evlog_fail(context, -EPROTONOSUPPORT,
                          "%s: is in version %u of the format, which is newer than version %u that "
                          "this evlog reads; update evlog",
                          file->label, record->version, FORMAT_VERSION);
    return evlog_fail(context, -EPROTONOSUPPORT,
                      "%s: has a record of type %u that needs a newer version of evlog",
                      file->label, record->type);
}

static uint32_t checksum_scanned_end(const struct file *file)
{
    uint8_t bytes[256];
    size_t size = smaller(file->scanned, sizeof bytes);

    return evlog_checksum(0, bytes, evlog_file_read(file, bytes, size, file->scanned - size));
}

/* The writer goes on in a new part, and positions keep what is scanned twice from showing twice. */
void evlog_catalog_notice_rewrite(struct catalog *catalog, struct file *file)
{
    if (!file->is_regular || !file->scanned || checksum_scanned_end(file) == file->scanned_checksum)
        return;
    for (size_t i = 0; i < trace_count(catalog); i++) {
        const struct buffer *pieces = &trace_at(catalog, i)->pieces;

        for (size_t n = 0; n < BUFFER_COUNT(pieces, struct piece *); n++) {
            struct piece *piece = BUFFER_ITEMS(pieces, struct piece *)[n];

            if (piece->file != file)
                continue;
            piece->torn = piece->spoiled = false;
            if (!piece->ending)
                piece->ending = ENDING_CONTINUED;
        }
    }
    file->scanned = file->sound_from = file->size_at_copy = 0;
    file->piece = NULL;
}

int evlog_catalog_scan(struct catalog *catalog, struct file *file)
{
    struct header_cache *cache = &catalog->cache;
    bool torn = false;

    cache->size = 0;
    if (file->piece)
        file->piece->torn = file->piece->spoiled = false;
    for (uint64_t offset = file->scanned; offset < file->size && !catalog->context->failure;) {
        struct record record;
        int result = evlog_file_header(cache, file, offset, &record);
        uint64_t next = NO_HEADER;

        if (result == -EPROTONOSUPPORT)
            return refuse_version(catalog->context, file, &record);
        torn = result != -EBADMSG;
        if (result < 0)
            next = evlog_file_find_header(cache, file, offset + 1, file->size);
        else if (record.body_size)
            next = header_within_body(cache, file, offset, &record);
        /* Other records than a plain block point into the cache, which the search overwrites. */
        if (result == 0 && record.body_size && record.type != RECORD_BLOCK)
            result = evlog_file_header(cache, file, offset, &record);
        if (result == 0 && next == NO_HEADER && offset + record_size(&record) <= file->size) {
            (record_is_symbols(&record) ? add_symbols : add_record)(catalog, file, offset, &record);
            next = file->scanned;
        }
        offset = next;
    }
    file->scanned_checksum = checksum_scanned_end(file);
    if (file->piece && file->scanned < file->size) {
        file->piece->torn = torn;
        file->piece->spoiled = !torn;
    }
    return catalog->context->failure;
}
