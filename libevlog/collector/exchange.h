/*
 * All that a traced process and its collector share, besides the chunks themselves.
 *
 * The process's threads append rows to chunks. The collector turns the rows into blocks and writes
 * them. It runs either on threads of the same process or in evlog-record, so the two sides share no
 * lock and no pointer, and the collector believes nothing that it reads here without a check.
 *
 * A chunk goes round like this. The process takes it from its pool and posts a notice. Its thread
 * publishes rows by raising `used` in the chunk's header, and the collector may take those at any
 * time. The notice of the stream's next chunk tells the collector that this one is full. When all
 * of its rows are in the trace or counted as lost, the collector frees it and posts its return.
 */
#ifndef EVLOG_COLLECTOR_EXCHANGE_H
#define EVLOG_COLLECTOR_EXCHANGE_H

#include "base/bell.h"
#include "collector/clock_view.h"
#include "format/live.h"
#include "format/rules.h"

#include <sched.h>

/* Memory comes in segments, each of one large chunk or eight small ones. */
#define SEGMENT_SIZE CHUNK_LARGE
#define CHUNKS_IN_SEGMENT (SEGMENT_SIZE / CHUNK_SMALL)
#define MAX_SEGMENTS (1 << 14)

#define NOTICE_SLOTS 2048
#define RETURN_SLOTS 4096

enum notice_type {
    NOTICE_ROWS = 1, /* a stream has taken a chunk, and a new stream its first */
    NOTICE_NAMES,    /* a chunk will hold names from now on; it is never returned */
    NOTICE_THREAD    /* only the flags of a stream's thread have changed */
};

enum thread_flag {
    THREAD_NAMED = 1 << 0,   /* by evlog_thread_name(), so that its name in the OS does not count */
    THREAD_EXITING = 1 << 1, /* it has begun to end, and may still emit from destructors */
    THREAD_GONE = 1 << 2     /* it has ended */
};

struct notice {
    uint64_t stream;
    uint64_t position;   /* of the chunk's first row */
    uint32_t chunk;      /* its segment's number times CHUNKS_IN_SEGMENT, plus its place there */
    uint32_t tid;        /* 0 for stream 0, which holds losses that belong to no thread */
    uint32_t rows_start; /* the offset of the chunk's first row */
    uint8_t type;
    uint8_t thread_flags;
    uint8_t is_large;
};

/*
 * Set in the return of an ended thread's last chunk, if not even its last block could be written.
 * The stream is done with, but the chunk holds the count of its losses until a second return.
 */
#define RETURN_KEPT (1U << 31)

/* One for each process. It starts zeroed. */
struct exchange {
    /* The process writes these, under its own lock. */
    _Atomic uint32_t notices_posted;
    _Atomic uint32_t returns_taken;
    _Atomic uint32_t flushes_asked;
    _Atomic uint32_t is_closing;      /* it will post no more notices */
    _Atomic uint32_t is_leaving;      /* it is about to exit or exec, which is no crash */
    _Atomic int64_t leaving_cpu_ns;   /* its CPU clock then */
    _Atomic uint32_t wants_resident;  /* a fresh reading of its RSS */
    _Atomic uint64_t wiped_tick;      /* when it found that someone had emptied its live file */
    _Atomic uint32_t switches_posted; /* the latest is in `rules`, which the next has to wait for */
    _Atomic int64_t switch_ns;        /* when it was made, by the collector's CLOCK_MONOTONIC */

    /* The current_cpu() of the thread that last called for a worker. The worker clears it. */
    _Atomic uint32_t caller_cpu;

    /* The collector writes these. */
    _Alignas(64) _Atomic uint32_t notices_taken;
    _Atomic uint32_t returns_posted;
    _Atomic uint32_t flushes_done;
    _Atomic uint32_t switches_done;
    _Atomic uint32_t is_finished; /* the trace has its end, or will never get one */
    _Atomic uint32_t failed_writes;
    _Atomic int first_error; /* a negative errno, or 0 */
    _Atomic int latest_error;
    _Atomic uint64_t resident_bytes; /* the RSS of a recorded process */

    /* The collector rings it for the process's threads. */
    _Alignas(64) struct bell progress;

    struct notice notices[NOTICE_SLOTS];
    uint32_t returns[RETURN_SLOTS];
    struct rules rules;
};

/* 1 more than the kernel's number, so that 0 can stand for a CPU that is not known. */
static inline uint32_t current_cpu(void)
{
    int cpu = sched_getcpu();

    return cpu < CPU_SETSIZE ? (uint32_t)(1 + cpu) : 0;
}

/* The bits of `progress`. A thread that waits for its own chunks listens for its stream's. */
#define PROGRESS_OF_ALL (1U << 31)

static inline uint32_t progress_of_stream(uint64_t stream)
{
    return 1U << stream % 31;
}

/* One for each collector, which alone may write to it. */
struct bulletin {
    _Atomic uint32_t switches;      /* of a recording: see evlog/recording.h */
    _Atomic uint16_t rules_version; /* of a recording; it rises by 2 once new rules are in place */
    struct posted_view clock;
    struct rules rules[2];
};

/* The rules of this version are those of the recorder's options. */
#define FIRST_RULES_VERSION 2

/* A copy of them is sound if the version is still the same afterwards. */
static inline size_t place_of_rules(uint32_t version)
{
    return version / 2 % 2;
}

/* The collector's first worker listens for this bit of the bell that calls the workers. */
#define FIRST_WORKER 1U

/*
 * A chunk's header has fields that both sides write, at moments that hardly ever meet. Only a
 * thread's name or CPU time could come out wrong if they did.
 */
#define SHARED_LOAD(field) __atomic_load_n(&(field), __ATOMIC_RELAXED)
#define SHARED_STORE(field, value) __atomic_store_n(&(field), value, __ATOMIC_RELAXED)

static inline void copy_thread_name(char *to, const char *from)
{
    for (size_t i = 0; i <= MAX_THREAD_NAME_SIZE; i++)
        SHARED_STORE(to[i], SHARED_LOAD(from[i]));
}

#endif
