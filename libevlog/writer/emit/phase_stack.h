/*
 * A thread's open phases. With them the usual end needs no search, each chunk can say what is open
 * at its start, and a forked child can go on with them.
 *
 * A reader keeps the same stack from the rows. The thread's has *hidden* entries besides, which
 * the reader does not have open, so that their ends close nothing else.
 */
#ifndef EVLOG_WRITER_PHASE_STACK_H
#define EVLOG_WRITER_PHASE_STACK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* This many entries need no memory but the thread's own. */
#define SHALLOW_ENTRIES 10

/* Past this many entries, the oldest hidden ones are forgotten. */
#define MOST_ENTRIES 32768

enum phase_state {
    PHASE_OPEN,
    PHASE_SET_ASIDE, /* hidden to make room; its end has to state its duration */
    PHASE_DROPPED,   /* hidden since its begin was dropped, as its end will be */
    PHASE_OFF        /* hidden since its name was switched off, so it has no end either */
};

/* What the key of such an entry adds to the address of its bare name. */
#define KEY_OF_DROPPED 1
#define KEY_OF_OFF 2

struct open_phase {
    /*
     * What its end looks for on the fast path: the address of its bare name, or a scope's serial.
     * No end finds a hidden entry there: its key is 0, or is a little past that address.
     */
    uint64_t key;
    uint64_t raw;  /* the raw clock at its begin, or UNKNOWN_TICK after a loss inside it */
    uint32_t name; /* an id; 0 if it was dropped or is off */
    uint8_t state;
    uint8_t loss_reason; /* if it was dropped */
};

struct phase_stack {
    struct open_phase *top;     /* the innermost, or `floor` */
    struct open_phase *ceiling; /* a begin takes the slow path while `top` is here */
    uint64_t scope_serial;      /* of its latest scope */
    struct open_phase *floor;   /* an entry that no end matches */
    uint32_t capacity;          /* with the floor */
    uint32_t hidden_count;
    uint64_t stream; /* the thread's, in the trace that the entries belong to */
    uint32_t trace;  /* the number of that trace, which is the low half of an epoch */

    /* Tell a scope that evlog_end() has closed from one that was set aside. */
    bool has_set_aside;
    uint8_t next_closed;
    uint32_t closed_scopes[4]; /* the low bits of the latest few serials */

    struct open_phase shallow[1 + SHALLOW_ENTRIES];
};

/* All of these work on the calling thread's stack. */

/* How many phases a reader has open. */
size_t evlog_phases_depth(void);

/* Writes those phases as a chunk lists them, and returns the place after them. */
uint8_t *evlog_phases_put(uint8_t *at, uint64_t clock_offset, bool all_unknown);

/* Adds to the raw clock of each begin. */
void evlog_phases_shift(uint64_t shift);

/* Notes that there has been a loss inside each. */
void evlog_phases_mark_loss(void);

/*
 * For a thread that has just joined a trace, and has entered. If it `inherits`, it is a forked
 * child, and begins again the phases that it had open in its parent.
 */
void evlog_phases_start(bool inherits);

/* For a thread that is ending. Frees the memory of a deep stack, and keeps its outermost phases. */
void evlog_phases_release(void);

/* Works out the count of hidden entries and the ceiling anew. */
void evlog_phases_recount(void);

/* Works out the ceiling, after the count of hidden entries has changed. */
void evlog_phases_set_ceiling(void);

/* Makes sure that there is room for another entry. Returns false if there is no memory. */
bool evlog_phases_reserve(void);

#endif
