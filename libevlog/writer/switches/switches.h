/*
 * What is switched off in this process. The rules are in `evlog_heritage.options`, so a child has
 * them too, and each name has its verdict under them (emit/names.h).
 *
 * A phase, a call or a hold is recorded whole or not at all, since its begin decides for its end.
 * A thread therefore has to see the begins and ends that are off as well, for as long as it is
 * inside one that is on. So a pause first switches every name off. Event calls stop reaching the
 * library only once no thread has anything open (local/draining.h).
 */
#ifndef EVLOG_WRITER_SWITCHES_H
#define EVLOG_WRITER_SWITCHES_H

#include "collector/control.h"
#include "writer/emit/names.h"
#include "writer/session.h"

/*
 * Whether anything has been off in this trace. An end that finds no begin is then left out, as its
 * begin may never have reached the library.
 */
extern HIDDEN _Atomic bool evlog_has_switched;

/* It takes no lock, and is safe in a signal handler. */
bool evlog_switches_are_paused(void);

/* These need the lock. */

/* Puts the rules of a session that is about to be open into force. */
void evlog_switches_start(struct session *session);

/* Adds the rules that evlog_enable() was given while no trace was open, before those of `rules`. */
void evlog_switches_add_early_rules(struct rules *rules);

/* Gives a name its verdict. */
void evlog_switches_judge(struct name *name);

/* Lets go of the lock until the change is in the trace. Returns 0 or a negative errno. */
int evlog_switches_change(struct guard *guard, const struct rule_change *change);

/* These take the lock if they need it. */

/* Takes over the recorder's rules if they have changed. */
void evlog_switches_catch_up(void);

/* For a slow path. Unlike name_is_on(), it is also right after the recorder's rules have changed.
 */
static inline bool name_is_kept(const struct name *name)
{
    if (__builtin_expect(name_is_on(name), 1))
        return true;
    evlog_switches_catch_up();
    return !(atomic_load_explicit(&name->verdict, memory_order_relaxed) & VERDICT_OFF);
}

/* Whether an end that finds no begin is to be recorded. */
static inline bool keeps_stray_ends(void)
{
    evlog_switches_catch_up();
    return !atomic_load_explicit(&evlog_has_switched, memory_order_relaxed);
}

#endif
