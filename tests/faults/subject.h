/*
 * The traced program of these tests. It takes steps from standard input, one a line, and answers
 * each with a line of JSON. What it has done goes into the ledger, a mapped file that owes nothing
 * to the library and outlives any kind of death.
 */
#ifndef TESTS_FAULTS_SUBJECT_H
#define TESTS_FAULTS_SUBJECT_H

#include "numbered.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/types.h>

/* What a death can be aimed at. */
enum stage {
    STAGE_OPEN,
    STAGE_FLUSH,
    STAGE_NAME,
    STAGE_ROTATION,
    STAGE_CLOSE,
    STAGE_SWITCH,
    STAGES
};

/* subject.py has the same layout. All processes in one folder share it. */
struct ledger {
    _Atomic uint64_t inside[STAGES]; /* how many threads are in each stage */
    _Atomic uint64_t signals_begun;  /* events in handlers */
    _Atomic uint64_t signals_returned;
    _Atomic uint64_t stalled; /* whether a write ever has */
    _Atomic uint64_t lanes;
    _Atomic uint64_t returned[MAX_LANES]; /* calls, by lane */
};

extern struct ledger *ledger;

struct step {
    const char *name;
    void (*take)(char **words);
    struct step *next;
};

void add_step(struct step *step);

/* Defines a step. Its arguments are `words`, of which those not given are empty. */
#define STEP(name)                                            \
    static void step_##name(char **words);                    \
    __attribute__((constructor)) static void add_##name(void) \
    {                                                         \
        static struct step step = {#name, step_##name, NULL}; \
        add_step(&step);                                      \
    }                                                         \
    static void step_##name(char **words __attribute__((unused)))

/* Sets the answer to the step in progress, which is otherwise null. */
void answer(const char *format, ...) __attribute__((format(printf, 1, 2)));

#define REQUIRE(condition) ((condition) ? (void)0 : give_up(#condition, __FILE__, __LINE__))
_Noreturn void give_up(const char *condition, const char *file, int line);

static inline int64_t number(const char *word)
{
    return strtoll(word, NULL, 10);
}

static inline bool is(const char *word, const char *text)
{
    return strcmp(word, text) == 0;
}

/* Returns the exit status, or the signal negated. */
int await_child(pid_t child);

/* Children in turn emit 64 events each. Every other one ends without closing its trace. */
void fork_children(int64_t count);

/* lanes.c */

/* Emits the calling thread's next numbered events. */
void emit_numbered(uint64_t count);
pthread_t start_thread(void *(*run)(void *), void *argument);
void forget_lanes(void);
void emit_from_handler(int signal);

/* habits.c. Any thread that makes this system call from now on kills the process. */
void forbid_call(long call);

/* seams.c */
void mend_writes(void);
void enter_stage(enum stage stage);
void leave_stage(enum stage stage);

#endif
