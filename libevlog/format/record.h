/*
 * A trace is a series of records. Each is a header in a skippable zstd frame and, for some types,
 * a body of ordinary zstd frames.
 */
#ifndef EVLOG_FORMAT_RECORD_H
#define EVLOG_FORMAT_RECORD_H

#include "base/bytes.h"
#include "base/checksum.h"
#include "format/rules.h"

#define FORMAT_VERSION 2

/* Stands at this offset in every header, and never inside a body. */
#define RECORD_MARKER "evlog\x9e\xd3\xb5"
#define RECORD_MARKER_SIZE 8
#define RECORD_MARKER_OFFSET 8

#define RECORD_MIN_HEADER 40
#define RECORD_MAX_HEADER 16384
#define RECORD_MAX_BODY (16 << 20)
#define BLOCK_HEADER_SIZE 96
#define RECORD_MAX_BLOCKS 256

enum record_type {
    RECORD_START = 1, /* opens a trace or a part of one */
    RECORD_BLOCK,     /* rows of one stream */
    RECORD_END,       /* closes a trace or a part, and repeats what its start said */
    RECORD_ALIAS,     /* another text to show for a name, throughout its trace */
    RECORD_SHARED,    /* several small blocks with one body */
    RECORD_SYMBOLS,   /* the names of code in one module; it belongs to no trace */
    RECORD_SWITCH     /* the rules that hold for a trace from some time on */
};

/* A reader that does not know the record's type must refuse the trace. */
#define RECORD_REQUIRED 1

enum trace_clock {
    TRACE_CLOCK_COUNTER,
    TRACE_CLOCK_MONOTONIC,
    TRACE_CLOCK_GHC
};

enum trace_flag {
    TRACE_CPU_TIME = 1 << 0,   /* streams have CPU readings */
    TRACE_LIVE_FILE = 1 << 1,  /* the writer had a live file */
    TRACE_PARTS = 1 << 2,      /* a flight recorder: earlier parts may have aged out */
    TRACE_AFTER_CUT = 1 << 3,  /* another program shortened or took away the part before */
    TRACE_UNTRACED = 1 << 4,   /* the process could open no trace, and a relative wrote this one */
    TRACE_AFTER_CRASH = 1 << 5 /* an earlier trace of the same recording has crashed */
};

enum trace_ending {
    ENDING_NONE,      /* in a start record */
    ENDING_CLOSED,    /* by its writer */
    ENDING_CONTINUED, /* in the next part */
    /* A tool sealed a trace that it found in this state. */
    ENDING_LIVE,
    ENDING_RECOVERED,
    ENDING_TRUNCATED,
    ENDING_DAMAGED
};

/* What a start or an end record holds. Figures that are not known are -1. */
struct trace_info {
    uint32_t pid;
    uint32_t part; /* counts from 1 */
    uint8_t clock;
    uint8_t flags;
    uint8_t ending;
    int64_t start_monotonic_ns;
    int64_t start_date_ns;
    uint64_t process_start; /* the kernel's start time of the process: with the pid, its identity */
    uint8_t boot_id[16];
    int64_t end_ns;        /* from the start; in a start record, when the part began */
    int64_t cpu_ns;        /* of the whole process since the start */
    struct span program;   /* up to 255 bytes */
    struct span host;      /* up to 255 bytes */
    struct span live_path; /* up to 4,096 bytes; empty if the live file is beside the trace */

    /* The files that one writer fills in turn are a series, whatever traces they hold. */
    uint64_t series_id;   /* 0 if the record does not say */
    uint32_t series_part; /* counts from 1 */
};

enum block_flag {
    BLOCK_LAST = 1 << 0, /* the stream ends here */
    BLOCK_LOSS = 1 << 1  /* it reports a loss */
};

/*
 * A block accounts for its stream's positions from `start` to `end`. Its rows are the last of
 * these; any before them were lost, and the block reports them.
 */
struct block_info {
    uint32_t pid;
    uint32_t tid;
    uint64_t stream; /* one for each thread; 0 holds losses that belong to no thread */
    uint64_t start;
    uint64_t end;
    int64_t first_ns;
    int64_t last_ns;
    uint32_t unpacked_size;
    uint32_t flags;
    uint8_t version; /* of the format that its body has; 0 stands for the current one */
    uint8_t member;  /* which of its record's blocks it is, from 0 */
};

/* What a shared record holds. evlog_record_next_block() reads its list. */
struct shared_info {
    uint32_t pid;
    uint32_t unpacked_size;
    uint32_t count;
    struct span list;
};

struct alias_info {
    struct span from;
    struct span to;
};

#define MAX_SYMBOLS_UNPACKED (2 << 20)

struct symbols_info {
    uint32_t unpacked_size;
    struct span build_id; /* in hex */
};

struct switch_info {
    int64_t time_ns;
    bool is_paused;
    uint8_t log_level;
    struct span list; /* as in struct rules */
};

struct record {
    uint8_t version;
    uint8_t type;
    uint16_t flags;
    uint64_t trace_id;
    uint32_t header_size;
    uint32_t body_size;
    uint32_t body_checksum;
    union {
        struct trace_info trace;
        struct block_info block;
        struct shared_info shared;
        struct alias_info alias;
        struct symbols_info symbols;
        struct switch_info switched;
    };
};

static inline uint64_t record_size(const struct record *record)
{
    return (uint64_t)record->header_size + record->body_size;
}

static inline bool record_is_symbols(const struct record *record)
{
    return record->type == RECORD_SYMBOLS && !record->trace_id;
}

/* The series of the file that starts with this record. In version 1 a trace is its own series. */
static inline uint64_t record_series_id(const struct record *record)
{
    return record->type == RECORD_START && record->trace.series_id ? record->trace.series_id
                                                                   : record->trace_id;
}

/* The number of that file in its series, or 0 if the record does not say. */
static inline uint32_t record_series_part(const struct record *record)
{
    if (record->type != RECORD_START)
        return 0;
    return record->trace.series_id ? record->trace.series_part : record->trace.part;
}

/*
 * Parses and checks the header at the start of `bytes`, into which the record's spans then point.
 * Returns 0, also for an unknown type, or
 *   -EAGAIN           the bytes are the start of a header, so far; header_size says how many to get
 *   -EBADMSG          they are not a sound header
 *   -EPROTONOSUPPORT  a sound header of a later version, or of an unknown type that is required
 */
int evlog_record_parse(struct record *record, struct span bytes);

/*
 * Writes the header of a record, from its type, trace id, body size and checksum and its type's own
 * fields. Returns its size, which is at most RECORD_MAX_HEADER.
 */
size_t evlog_record_put(uint8_t *to, const struct record *record);

/* What is added to one block's stream and tid to give those of the next in a shared record. */
struct thread_step {
    uint64_t stream;
    uint32_t tid;
};

/* A place among the blocks of a record. It starts zeroed. */
struct block_walk {
    uint32_t taken;
    size_t offset; /* in a shared record's list */
    struct thread_step step;
    struct block_info info;
};

/*
 * Moves `walk->info` to the next block of a parsed record, or returns false if there is none. The
 * blocks of one record share its body, and each is decoded from it by its own info.
 */
bool evlog_record_next_block(const struct record *record, struct block_walk *walk);

/* Whether a shared record can list the block. Every block that the writer makes can be. */
static inline bool block_may_be_shared(const struct block_info *info)
{
    return info->start <= info->end && (info->start | info->end) % 8 == 0;
}

/* The list of a shared record, while it is written. */
struct block_list {
    uint8_t *bytes;
    struct block_info last;
    struct thread_step step;
    struct shared_info shared;
};

/* `bytes` has room for 64 for each block. */
struct block_list evlog_block_list_start(uint8_t *bytes);
void evlog_block_list_add(struct block_list *list, const struct block_info *info);

/* The first RECORD_MARKER in the bytes, or NULL. */
const uint8_t *evlog_marker_find(struct span bytes);

#endif
