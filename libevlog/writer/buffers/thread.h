/*
 * A traced thread's own state, and the fast path over it: a check, a clock read, a few stores and a
 * publish. Whatever is unusual sets a limit to 0 and is dealt with out of line.
 *
 * Only the thread and its signal handlers touch this. `pass` keeps a handler out of an event that
 * it has interrupted; the handler's event is then counted as dropped.
 */
#ifndef EVLOG_WRITER_THREAD_H
#define EVLOG_WRITER_THREAD_H

#include "writer/emit/phase_stack.h"
#include "writer/session.h"

/* During an event, `pass` is the complement of the event's stack frame, or else this. */
#define PASS_BUSY UINT64_MAX

/* The calling function's stack frame: the stack pointer from before it was called. */
#define THIS_FRAME ((uintptr_t)__builtin_dwarf_cfa())

#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

/* The header of the thread's chunk has a copy of the first two, which someone may destroy. */
struct thread_losses {
    _Atomic uint64_t totals[LOSS_REASONS];
    uint64_t began_tick;              /* of the latest run of dropped events */
    uint64_t announced[LOSS_REASONS]; /* by rows */
};

struct thread {
    uint64_t pass; /* `epoch`, unless thread_is_busy() */
    struct chunk_header *chunk;
    uint64_t used;       /* as published in the chunk */
    uint64_t limit;      /* for `used` after a row on the fast path */
    uint64_t edge_limit; /* the same for an edge: where time starts or stops being charged */
    uint64_t last;       /* the raw clock at the latest row */
    uint64_t long_gap;   /* the ticks between rows in which it may have been off the CPU */
    struct phase_stack phases;
    const struct call_out *call_out; /* see emit/interruption.h */

    uint64_t epoch; /* the process's, when the thread last checked in */
    uint32_t wipes; /* its session's, at that time */
    uint64_t generation;
    struct stream *stream;
    uint64_t chunk_size;
    uint64_t capacity; /* `chunk_size`, or 0 while it has to drop */
    struct clock_view clock;
    bool cpu_time;
    bool cpu_due; /* at the next edge */
    bool waits;   /* for a lock */
    bool muted;
    bool named;
    uint64_t cpu_read_at;
    enum loss_reason loss_reason; /* of its latest dropped event */
    uint64_t loss_epoch;          /* of the trace that counted it */

    _Atomic bool has_dropped;     /* since its last ROW_LOSS */
    _Atomic uint32_t early_drops; /* made while it had no chunk to count them in */
    struct thread_losses losses;

    /* These are for sampling/sample.c, whose signal no mask keeps out. */
    struct sampler *sampler;
    volatile bool holds_lock; /* or is between evlog_lock() and evlog_guard_restore() */
    volatile bool is_sampling;
    volatile bool has_parked_sample;
    volatile bool has_ended;

    char name[MAX_THREAD_NAME_SIZE + 1];
};

extern HIDDEN _Thread_local struct thread evlog_self __attribute__((tls_model("initial-exec")));

/* Where a row stands to the CPU clock. Reading that takes time, which belongs outside a phase. */
enum edge {
    NO_EDGE,
    OPENING_EDGE,
    CLOSING_EDGE
};

/* Whether the thread is in the middle of an event. No epoch has the top bit. */
static inline bool thread_is_busy(void)
{
    return evlog_self.pass >> 63;
}

/* Begins an event. Returns false, having done nothing, if that needs the slow path. */
ALWAYS_INLINE bool thread_try_enter(uint64_t *pass)
{
    *pass = atomic_load_explicit(&evlog_process.epoch, memory_order_relaxed);
    if (UNLIKELY(evlog_self.pass != *pass))
        return false;
    evlog_self.pass = ~THIS_FRAME;
    atomic_signal_fence(memory_order_seq_cst);
    return true;
}

ALWAYS_INLINE void thread_leave(uint64_t pass)
{
    atomic_signal_fence(memory_order_seq_cst);
    evlog_self.pass = pass;
}

/*
 * A worker was the last to read a chunk. From a far core, each line takes as long as twenty events
 * to come back, so it is asked for well before the store that needs it.
 */
ALWAYS_INLINE void claim_ahead(const uint8_t *address)
{
#ifdef __x86_64__
    /* Compilers emit this only for a named CPU. One that lacks it takes it for a no-op. */
    __asm__ volatile("prefetchw 2048(%0)" : : "r"(address));
#else
    __builtin_prefetch(address + 2048, 1);
#endif
}

/* A row that has its head and awaits its payload. */
struct row {
    uint8_t *payload;
    struct chunk_header *chunk;
    uint64_t end;
};

ALWAYS_INLINE void row_start(struct row *row, uint32_t tag, size_t size, uint64_t delta)
{
    uint8_t *head = (uint8_t *)evlog_self.chunk + evlog_self.used;

    *row = (struct row){head + ROW_HEAD_SIZE, evlog_self.chunk, evlog_self.used + row_length(size)};
    store64(head, row_head(tag, size, delta));
    claim_ahead(head);
}

/* Without edges, the CPU clock is still read about every 10 ms, which is this many long gaps. */
#define GAPS_BETWEEN_READINGS 400

ALWAYS_INLINE bool cpu_reading_is_old(uint64_t now)
{
    return now - evlog_self.cpu_read_at >= GAPS_BETWEEN_READINGS * evlog_self.long_gap;
}

/* As row_try(), for a row that is known to fit, and a time that was read during this event. */
ALWAYS_INLINE bool row_try_at(struct row *row, uint32_t tag, size_t size, enum edge edge,
                              uint64_t now)
{
    uint64_t delta = now - evlog_self.last;

    if (UNLIKELY(delta >= evlog_self.long_gap)) {
        if (edge || delta > ROW_MAX_DELTA || cpu_reading_is_old(now))
            return false;
        evlog_self.cpu_due = true;
        evlog_self.edge_limit = 0;
    }
    evlog_self.last = now;
    row_start(row, tag, size, delta);
    return true;
}

/* Returns false, having written nothing, if the row needs evlog_thread_row(). */
ALWAYS_INLINE bool row_try(struct row *row, uint32_t tag, size_t size, enum edge edge)
{
    return LIKELY(evlog_self.used + row_length(size) <=
                  (edge ? evlog_self.edge_limit : evlog_self.limit)) &&
           row_try_at(row, tag, size, edge, counter_read());
}

ALWAYS_INLINE void row_publish(const struct row *row)
{
    evlog_self.used = row->end;
    /* Pairs with the load by a worker, or by a reader of the live file. */
    atomic_store_explicit(&row->chunk->used, (uint32_t)row->end, memory_order_release);
}

static inline size_t thread_depth(void)
{
    return evlog_phases_depth();
}

/* thread.c: a thread's place in the trace. */

/* Runs once, before any other use. */
void evlog_thread_prepare(void);

/* Begins an event, joining the trace if need be. If it returns false, there is nothing to leave. */
bool evlog_thread_enter(void);

/* Joins the trace with no event. Returns whether the thread is in it; a child of vfork() is not. */
bool evlog_thread_join(void);

static inline void evlog_thread_leave(void)
{
    thread_leave(evlog_self.epoch);
}

/* chunks.c: gives up a full chunk for one with room for `need` bytes, or returns why it cannot. */
enum extension {
    EXTENDED,
    NO_ROOM,
    NO_MEMORY,
    TRACE_CLOSED
};
enum extension evlog_thread_extend(size_t need);

/* Makes room for `need` bytes, unless that takes a wait for the collector. It counts no loss. */
bool evlog_thread_try_room(size_t need);

/* Makes the thread's next event take the slow path and check in, as if it had been called in. */
static inline void thread_call_in(void)
{
    evlog_self.pass = evlog_self.epoch = (uint32_t)evlog_self.epoch | (uint64_t)1 << 62;
}

/* The library's own threads are muted, since the host's allocator may emit when they start one. */
void evlog_thread_mute(bool muted);

/* Frees the thread's stream if its trace has finished. It needs the lock. */
void evlog_thread_let_go(void);

/* rows.c: the slow path of a row. These are for a thread that has entered. */

/* Returns false if the row is not to be written; an event has then been counted as dropped. */
bool evlog_thread_row(struct row *row, uint32_t tag, size_t size, enum edge edge);

/* Writes a row of bookkeeping that is one word. */
void evlog_thread_note(enum row_kind kind, uint64_t word);

/* Takes the collector's view of the clock. */
void evlog_thread_follow_clock(void);

/* Counts an event as dropped. A signal handler may call it in the middle of an event. */
void evlog_thread_drop(enum loss_reason reason, uint64_t count);

/* lifecycle.c */

/* Does the library's start-up, if a constructor has called in before the library's own. */
void evlog_prepare(void);

/* Starts a child's trace. It needs the lock, and lets go of it meanwhile. */
void evlog_open_pending(struct guard *guard);

#endif
