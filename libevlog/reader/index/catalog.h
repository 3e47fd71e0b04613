/*
 * What the headers of the inputs say: which traces there are, where their records lie, how they
 * ended and how their times line up. It reads no body, and keeps no entry for each block. Reading
 * events changes nothing here, so any number of cursors can share it.
 */
#ifndef EVLOG_READER_INDEX_CATALOG_H
#define EVLOG_READER_INDEX_CATALOG_H

#include "reader/index/file.h"
#include "reader/index/shares.h"
#include "reader/names.h"
#include "reader/stacks/code.h"

/* Sound records, one after another. The first and the last are of the region's trace. */
struct region {
    struct file *file;
    uint64_t start;
    uint64_t end;
    int64_t earliest_ns; /* of its blocks; among a trace's regions, of all later ones too */
};

/* What one file holds of one part of a trace. */
struct piece {
    struct trace *trace;
    struct file *file;
    uint32_t part; /* 0 if not known */
    uint64_t rank; /* the order in which pieces were found */
    enum trace_ending ending;
    bool has_start;
    bool follows_cut; /* another program shortened or took away the part before it */
    bool is_copy;     /* another piece holds the same part, and no less of it */
    bool torn;        /* the file ends within a record after it */
    bool spoiled;     /* the file ends in bytes that are no record */
    uint64_t sound_bytes;
    uint64_t damaged_bytes;

    struct buffer regions;
    uint32_t region_records; /* how many the last region holds */
    uint32_t region_limit;   /* how many a region may hold */
};

struct flaws {
    uint64_t damaged_bytes;
    bool headless;
    bool cut;
    bool part_missing;
    bool taken_away; /* by another program, while the trace was written */
};

/* What only reading a trace's blocks shows. */
struct block_flaws {
    uint64_t bad_blocks;
    uint64_t gaps;
};

struct trace {
    struct evlog_process process;
    uint64_t id;
    struct trace_info info; /* its spans are the process's strings */
    bool described;         /* by a start or an end record */
    bool placed; /* the process's `offset_ns` is set, which turns its times into the reader's */
    int64_t first_ns; /* of its parts' starts and its rows, which may be written long after */
    int64_t last_ns;
    bool has_blocks;
    bool has_aliases;
    struct buffer switches;   /* by their times; see switches.c */
    struct buffer rule_lists; /* of char *, which they point into */

    struct buffer pieces;     /* of struct piece *, in the order of their parts once settled */
    struct buffer regions;    /* those that the last refresh found */
    enum trace_ending ending; /* of its last part */
    bool starts_after_cut;
    bool aged;   /* its first parts are gone, as a flight recorder's are */
    bool in_use; /* its writer holds it, or its pipe is open */
    struct live *live;
    const char *live_problem; /* why the live file at hand is of no use */
    struct flaws past_flaws;  /* of the pieces that have been forgotten */
    bool is_final;            /* nothing more will be added to it */
};

struct catalog {
    struct context *context;
    struct names *names;
    struct code *code;       /* the one part that reading adds to */
    struct buffer processes; /* of struct evlog_process *, of traces and other sources alike */
    struct buffer traces;    /* of struct trace * */
    struct map by_id;
    struct map aliases; /* from a trace and a name's index to a name */
    struct map boots;   /* from a boot id to the date of its monotonic clock's zero */
    uint64_t piece_count;
    size_t region_count; /* in all pieces */
    uint64_t bytes_total;
    struct stream_sizes stream_sizes;
    bool has_origin;
    int64_t origin_ns; /* the date of time 0 */
    struct header_cache cache;
};

static inline size_t trace_count(const struct catalog *catalog)
{
    return BUFFER_COUNT(&catalog->traces, struct trace *);
}

static inline struct trace *trace_at(const struct catalog *catalog, size_t index)
{
    return BUFFER_ITEMS(&catalog->traces, struct trace *)[index];
}

static inline size_t process_count(const struct catalog *catalog)
{
    return BUFFER_COUNT(&catalog->processes, struct evlog_process *);
}

static inline struct evlog_process *process_at(const struct catalog *catalog, size_t index)
{
    return BUFFER_ITEMS(&catalog->processes, struct evlog_process *)[index];
}

/* When a block is first needed. One that holds nothing only says that its thread was still there.
 */
static inline int64_t block_time(const struct block_info *info)
{
    return info->start == info->end && !(info->flags & BLOCK_LOSS) ? info->last_ns : info->first_ns;
}

/* Dates and clock readings within this range can be subtracted, and times added to the result. */
static inline int64_t known_date(int64_t ns)
{
    return ns >= 0 && ns < (int64_t)1 << 62 ? ns : EVLOG_UNKNOWN;
}

/* Whether it lacks a last word from its writer or from a tool. */
static inline bool trace_is_open(const struct trace *trace)
{
    return trace->ending == ENDING_NONE || trace->ending == ENDING_CONTINUED;
}

/* A part that is not known comes last: a part that was finished has two records that number it. */
static inline int compare_parts(uint32_t a, uint32_t b)
{
    return compare_numbers(a - 1, b - 1);
}

static inline struct evlog_process blank_process(const char *label)
{
    return (struct evlog_process){.program = "",
                                  .host = "",
                                  .path = label,
                                  .clock = "",
                                  .start_date_ns = EVLOG_UNKNOWN,
                                  .start_monotonic_ns = EVLOG_UNKNOWN,
                                  .cpu_ns = EVLOG_UNKNOWN};
}

bool evlog_catalog_add_process(struct catalog *catalog, struct evlog_process *process);

/* Finds the trace, or adds it. */
struct trace *evlog_catalog_trace(struct catalog *catalog, uint64_t id, const char *label);

/* Takes in the records that the file has gained. */
int evlog_catalog_scan(struct catalog *catalog, struct file *file);

/* Has the next scan start over if what was scanned is not in the file any more. */
void evlog_catalog_notice_rewrite(struct catalog *catalog, struct file *file);

/* Puts the trace's new records in order, without copies, in place of those that have been read. */
void evlog_trace_order(struct catalog *catalog, struct trace *trace);

/* Forgets the first pieces if their files are closed, so that following takes bounded memory. */
void evlog_trace_forget_parts(struct context *context, struct trace *trace);

static inline void trace_include(struct trace *trace, const struct block_info *info)
{
    if (info->start != info->end)
        trace->first_ns = earlier(trace->first_ns, info->first_ns);
    trace->last_ns = later(trace->last_ns, info->last_ns);
}

/* Adds a block from the trace's live file after these. */
void evlog_trace_add_live(struct catalog *catalog, struct trace *trace, struct region region,
                          const struct block_info *info);

/* The reader's time at which a process started. The first call fixes time 0. */
int64_t evlog_catalog_offset(struct catalog *catalog, const struct evlog_process *process);

/* Works out the trace's status and times, and how early each of its regions reaches. */
void evlog_trace_settle(struct catalog *catalog, struct trace *trace);

/* Whether a stream that has no last block has lost rows, and was not just still running. */
bool evlog_trace_lacks_last_rows(const struct trace *trace);

enum evlog_status evlog_trace_status(const struct trace *trace, struct block_flaws found);

/* Says what is wrong with the trace, if anything. */
void evlog_trace_remark(struct context *context, const struct trace *trace,
                        struct block_flaws found);

void evlog_catalog_free(struct catalog *catalog);

#endif
