/* A row is one entry of a thread's stream: a 64-bit head, then a payload padded to 8 bytes. */
#ifndef EVLOG_FORMAT_ROW_H
#define EVLOG_FORMAT_ROW_H

#include "format/kinds.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Each comment gives the payload, in 64-bit words unless it says otherwise. */
enum row_kind {
    ROW_MESSAGE = 1,   /* any bytes */
    ROW_BEGIN,         /* any bytes */
    ROW_END,           /* any bytes; with name 0 it ends the innermost phase */
    ROW_COUNTER,       /* value; if it is floating-point, the nearest integer and then an f64 */
    ROW_TEXT,          /* the arguments, as conversion.h lays them out */
    ROW_TASK_BEGIN,    /* id */
    ROW_TASK_STEP,     /* id */
    ROW_TASK_END,      /* id */
    ROW_LOCK_WAIT,     /* address, perhaps a stack */
    ROW_LOCK_ACQUIRED, /* address, perhaps a stack */
    ROW_LOCK_FAILED,   /* address */
    ROW_LOCK_RELEASED, /* address, perhaps a stack; no name */
    ROW_ALLOC,         /* address, requested size, usable size, perhaps a stack */
    ROW_FREE,          /* address */
    ROW_CALL_BEGIN,    /* what it waits for */
    ROW_CALL_END,      /* errno, perhaps a stack; no name */
    ROW_MEMORY,        /* heap bytes, RSS bytes; no name */
    ROW_LATE_END,      /* duration in ns or -1, the stream of the begin, then an end's payload */
    ROW_SAMPLE,        /* the CPU time that it stands for, in ns; a stack; no name */

    /* Bookkeeping, which has no name and is not counted among the events. */
    ROW_ADVANCE = 24, /* ticks to add to the row's own delta */
    ROW_CPU,          /* the thread's CPU clock, in ns */
    ROW_LOSS,         /* reason, the stream's total for that reason so far */
    ROW_THREAD_NAME,  /* the bytes of the thread's new name */
    ROW_THREAD_START, /* CPU time that the thread used between the start and this row */
    ROW_MARK          /* the flags of the next event row */
};

/* The flags of a ROW_MARK that the writer uses. They are those of <evlog/reader.h>. */
enum row_mark {
    MARK_IMPLIED = 1,
    MARK_UNCLOSED = 2,
    MARK_UNSEEN = 4, /* with MARK_MISSING: the events could not be recorded in the first place */
    MARK_MISSING = 64,
    MARK_CROSSED = 128
};

/* The words with which a ROW_LATE_END begins. */
#define LATE_END_SIZE 16

enum loss_reason {
    LOSS_FULL,      /* on-full=drop, and no buffer was free */
    LOSS_WRITE,     /* a write to the trace failed */
    LOSS_TOO_LARGE, /* a payload or a name was over its limit */
    LOSS_NAMES,     /* too many distinct names */
    LOSS_REENTERED, /* a signal handler interrupted an event */
    LOSS_TOO_DEEP,  /* too many open phases */
    LOSS_NO_MEMORY, /* no buffer could be made */
    LOSS_REASONS
};

#define ROW_HEAD_SIZE 8
#define ROW_MAX_PAYLOAD 65536
#define ROW_MAX_DELTA 0xffffff

#define MAX_NAME_ID 0x3ffff /* ids count from 1; 0 is no name */
#define MAX_NAME_SIZE 4096
#define MAX_SOURCE_FILE_SIZE 1024
#define MAX_LOG_LEVEL 4          /* 1 is debug, then come info, warn and error; 0 is no level */
#define MAX_NAME_BYTES (8 << 20) /* all names and layouts of one block */
#define MAX_THREAD_NAME_SIZE 63
#define MAX_DEPTH 4096

/* A tag is the low bits of a head: the kind and the name. */
#define TAG_BITS 23

static inline uint32_t row_tag(enum row_kind kind, uint32_t name)
{
    return (uint32_t)kind | name << 5;
}

static inline uint64_t row_head(uint32_t tag, size_t size, uint64_t delta)
{
    return tag | (uint64_t)size << TAG_BITS | delta << 40;
}

static inline uint32_t head_tag(uint64_t head)
{
    return head & ((1 << TAG_BITS) - 1);
}

static inline uint32_t head_kind(uint64_t head)
{
    return head & 31;
}

static inline uint32_t head_name(uint64_t head)
{
    return head_tag(head) >> 5;
}

static inline uint32_t head_size(uint64_t head)
{
    return head >> TAG_BITS & 0x1ffff;
}

static inline uint32_t head_delta(uint64_t head)
{
    return (uint32_t)(head >> 40);
}

/* The bytes that a row takes, and so how far it moves its stream's position. */
static inline size_t row_length(size_t payload_size)
{
    return ROW_HEAD_SIZE + ((payload_size + 7) & ~(size_t)7);
}

/* The fewest bytes of payload that a row of this kind has. A later version may add more. */
static inline size_t row_least_size(uint32_t kind)
{
    return kind_of(kind)->least_size;
}

/* Where in a payload the bytes start that its name's layout describes. */
static inline size_t row_fields_start(uint32_t kind)
{
    return kind == ROW_CALL_BEGIN ? 8 : kind == ROW_CALL_END ? 16 : 0;
}

static inline bool row_is_event(uint32_t kind)
{
    return kind < ROW_ADVANCE;
}

#endif
