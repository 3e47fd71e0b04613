/* Which lock hurts: tries, collisions, waits and holds, and the phases behind them. */
#include "analysis/state.h"

/* Locks past this many count under their names only, and are known only while they are in use. */
#define MAX_INSTANCES 10000

struct lock_tally {
    struct evlog_lock_summary lock;
    struct shares waiters;
    struct shares holders;
    struct shares blockers;
};

struct lock {
    struct lock_tally *tally; /* its own, or its name's */
    uint64_t key[2];
    LIST_HEAD(, hold) holds; /* the newest first, and it takes the blame for waits */
    int64_t waiters;
    int64_t blamed_ns; /* waits up to here have been put down to a holder */
};

struct hold {
    struct lock *lock;
    struct thread_state *thread;
    const struct evlog_name *phase;
    int64_t since_ns;
    uint64_t depth; /* of a recursive lock */
    LIST_ENTRY(hold) of_lock;
    LIST_ENTRY(hold) of_thread;
};

static struct lock_tally *tally_for(struct evlog_analysis *analysis,
                                    const struct evlog_event *event)
{
    struct locks *locks = &analysis->locks;
    struct lock_tally *tally = row_of(&locks->names, event->name, sizeof *tally);

    if (!tally || BUFFER_COUNT(&locks->instances, void *) == MAX_INSTANCES) {
        analysis->summary.more_lock_instances = true;
        return tally;
    }
    tally = evlog_row_append(&locks->instances, sizeof *tally);
    if (tally)
        tally->lock = (struct evlog_lock_summary){.name = event->name,
                                                  .process = event->thread->process,
                                                  .address = (uint64_t)event->value};
    return tally;
}

static struct lock *find_lock(const struct evlog_analysis *analysis,
                              const struct evlog_event *event)
{
    struct map_entry *entry =
        map_find(&analysis->locks.by_address, (uint64_t)event->value, process_and_name(event));

    return entry ? entry->pointer : NULL;
}

static struct lock *add_lock(struct evlog_analysis *analysis, const struct evlog_event *event)
{
    struct lock *lock = calloc(1, sizeof *lock);
    struct map_entry *entry = NULL;

    if (lock && (lock->tally = tally_for(analysis, event))) {
        lock->key[0] = (uint64_t)event->value;
        lock->key[1] = process_and_name(event);
        entry = evlog_map_put(&analysis->locks.by_address, lock->key[0], lock->key[1]);
    }
    if (!entry) {
        free(lock);
        return allocated(analysis, NULL);
    }
    entry->pointer = lock;
    return lock;
}

static void forget_if_idle(struct evlog_analysis *analysis, struct lock *lock)
{
    struct map *by_address = &analysis->locks.by_address;

    if (!lock->tally->lock.process && !lock->waiters && LIST_EMPTY(&lock->holds)) {
        evlog_map_remove(by_address, map_find(by_address, lock->key[0], lock->key[1]));
        free(lock);
    }
}

/* Call it before the lock's waiters or holders change. */
static void blame(struct evlog_analysis *analysis, struct lock *lock, int64_t now)
{
    const struct hold *hold = LIST_FIRST(&lock->holds);
    struct evlog_share part = {0};

    if (now <= lock->blamed_ns)
        return;
    if (hold && lock->waiters &&
        !__builtin_mul_overflow(now - lock->blamed_ns, lock->waiters, &part.ns)) {
        part.phase = hold->phase;
        require(analysis, evlog_shares_add(&lock->tally->blockers, &part));
    }
    lock->blamed_ns = now;
}

static void end_wait(struct thread_state *thread, int64_t now, bool timed)
{
    struct lock *lock = thread->awaited;
    struct evlog_share part = {.phase = thread->awaited_in, .count = 1};

    evlog_cpu_boundary(thread, now);
    if (timed) {
        blame(thread->analysis, lock, now);
        part.ns = thread->last_ns - thread->awaited_since_ns;
        evlog_slices_add_lock_wait(thread, thread->awaited_since_ns, thread->last_ns);
    }
    add_figure(&lock->tally->lock.wait_ns, part.ns);
    lock->tally->lock.max_wait_ns = larger(lock->tally->lock.max_wait_ns, part.ns);
    require(thread->analysis, evlog_shares_add(&lock->tally->waiters, &part));
    lock->waiters--;
    thread->awaited = NULL;
}

static void begin_wait(struct thread_state *thread, struct lock *lock, int64_t now)
{
    struct lock *earlier = thread->awaited;

    if (earlier) {
        end_wait(thread, now, true);
        if (earlier != lock)
            forget_if_idle(thread->analysis, earlier);
    }
    evlog_cpu_boundary(thread, now);
    blame(thread->analysis, lock, now);
    lock->tally->lock.tries++;
    lock->tally->lock.collisions++;
    lock->waiters++;
    thread->awaited = lock;
    thread->awaited_name = lock->tally->lock.name;
    thread->awaited_since_ns = thread->last_ns;
    thread->awaited_in = current_phase(thread);
}

static struct hold *find_hold(const struct thread_state *thread, const struct lock *lock)
{
    struct hold *hold = LIST_FIRST(&lock->holds);

    while (hold && hold->thread != thread)
        hold = LIST_NEXT(hold, of_lock);
    return hold;
}

/* Returns NULL if there is no memory. */
static struct hold *new_hold(struct evlog_analysis *analysis)
{
    struct hold *hold = LIST_FIRST(&analysis->locks.spare_holds);

    if (!hold)
        return allocated(analysis, malloc(sizeof *hold));
    LIST_REMOVE(hold, of_lock);
    return hold;
}

static void begin_hold(struct thread_state *thread, struct lock *lock, int64_t now)
{
    struct hold *hold = find_hold(thread, lock);

    if (hold) {
        hold->depth++;
    } else if ((hold = new_hold(thread->analysis))) {
        *hold = (struct hold){.lock = lock,
                              .thread = thread,
                              .phase = current_phase(thread),
                              .since_ns = now,
                              .depth = 1};
        blame(thread->analysis, lock, now);
        LIST_INSERT_HEAD(&lock->holds, hold, of_lock);
        LIST_INSERT_HEAD(&thread->holds, hold, of_thread);
    }
}

static void end_hold(struct hold *hold, int64_t now, bool timed)
{
    struct evlog_analysis *analysis = hold->thread->analysis;
    struct lock_tally *tally = hold->lock->tally;
    struct evlog_share part = {.phase = hold->phase, .count = 1};

    if (timed) {
        blame(analysis, hold->lock, now);
        part.ns = larger(now - hold->since_ns, 0);
    }
    add_figure(&tally->lock.hold_ns, part.ns);
    tally->lock.max_hold_ns = larger(tally->lock.max_hold_ns, part.ns);
    require(analysis, evlog_shares_add(&tally->holders, &part));
    LIST_REMOVE(hold, of_lock);
    LIST_REMOVE(hold, of_thread);
    LIST_INSERT_HEAD(&analysis->locks.spare_holds, hold, of_lock);
}

/* A try that had to wait was counted when the wait began. */
static void end_try(struct thread_state *thread, struct lock *lock, const struct evlog_event *event)
{
    bool failed = event->kind == EVLOG_LOCK_FAILED;

    if (thread->awaited == lock) {
        end_wait(thread, event->time_ns, true);
    } else {
        lock->tally->lock.tries++;
        lock->tally->lock.collisions += failed;
    }
    if (failed)
        lock->tally->lock.failures++;
    else
        begin_hold(thread, lock, event->time_ns);
}

void evlog_locks_add(struct thread_state *thread, const struct evlog_event *event)
{
    struct lock *lock = find_lock(thread->analysis, event);

    if (!lock &&
        (event->kind == EVLOG_LOCK_RELEASED || !(lock = add_lock(thread->analysis, event))))
        return;
    if (event->kind == EVLOG_LOCK_WAIT) {
        begin_wait(thread, lock, event->time_ns);
    } else if (event->kind == EVLOG_LOCK_RELEASED) {
        struct hold *hold = find_hold(thread, lock);

        if (hold && --hold->depth == 0)
            end_hold(hold, event->time_ns, true);
    } else {
        end_try(thread, lock, event);
    }
    forget_if_idle(thread->analysis, lock);
}

static void note_open(struct thread_state *thread, enum evlog_open_kind kind,
                      const struct lock *lock, int64_t since_ns)
{
    struct evlog_open_item *item =
        evlog_thread_was_inside(thread, kind, lock->tally->lock.name, since_ns);

    if (item)
        item->address = lock->key[0];
}

void evlog_locks_stop(struct thread_state *thread, int64_t now, enum stop stop)
{
    struct lock *lock = thread->awaited;

    if (lock) {
        if (stop == STOP_CUT_OFF)
            note_open(thread, EVLOG_OPEN_LOCK_WAIT, lock, thread->awaited_since_ns);
        end_wait(thread, now, stop != STOP_LOSS);
        forget_if_idle(thread->analysis, lock);
    }
    for (struct hold *hold = LIST_FIRST(&thread->holds), *next; hold; hold = next) {
        next = LIST_NEXT(hold, of_thread);
        lock = hold->lock;
        if (stop == STOP_CUT_OFF)
            note_open(thread, EVLOG_OPEN_LOCK_HOLD, lock, hold->since_ns);
        end_hold(hold, now, stop != STOP_LOSS);
        forget_if_idle(thread->analysis, lock);
    }
}

static bool add_tally(struct lock_tally *into, const struct lock_tally *from)
{
    into->lock.tries += from->lock.tries;
    into->lock.collisions += from->lock.collisions;
    into->lock.failures += from->lock.failures;
    add_figure(&into->lock.wait_ns, from->lock.wait_ns);
    add_figure(&into->lock.hold_ns, from->lock.hold_ns);
    into->lock.max_wait_ns = larger(into->lock.max_wait_ns, from->lock.max_wait_ns);
    into->lock.max_hold_ns = larger(into->lock.max_hold_ns, from->lock.max_hold_ns);
    return evlog_shares_merge(&into->waiters, &from->waiters) &&
           evlog_shares_merge(&into->holders, &from->holders) &&
           evlog_shares_merge(&into->blockers, &from->blockers);
}

static void take_shares(struct evlog_analysis *analysis, struct lock_tally *tally)
{
    require(analysis, evlog_shares_take(&tally->waiters, &tally->lock.waiters));
    require(analysis, evlog_shares_take(&tally->holders, &tally->lock.holders));
    require(analysis, evlog_shares_take(&tally->blockers, &tally->lock.blockers));

    /* A wait that ran into a loss was blamed as it went, but then did not count. */
    int64_t left = tally->lock.wait_ns;

    for (size_t i = 0; i < tally->lock.blockers.count; i++) {
        struct evlog_share *share = tally->lock.blockers.at[i];

        share->ns = smaller(share->ns, left);
        left -= share->ns;
    }
}

static int by_wait(const void *first, const void *second)
{
    const struct evlog_lock_summary *a = first, *b = second;

    if (a->wait_ns != b->wait_ns)
        return larger_first(a->wait_ns, b->wait_ns);
    if (a->tries != b->tries)
        return larger_first((int64_t)a->tries, (int64_t)b->tries);
    if (a->name->index != b->name->index)
        return evlog_name_order(a->name, b->name);
    return (a->address > b->address) - (a->address < b->address);
}

void evlog_locks_finish(struct evlog_analysis *analysis)
{
    struct locks *locks = &analysis->locks;

    for (struct map_entry *entry = NULL; (entry = evlog_map_next(&locks->by_address, entry));)
        free(entry->pointer);
    evlog_map_free(&locks->by_address);
    for (struct hold *hold = LIST_FIRST(&locks->spare_holds), *next; hold; hold = next) {
        next = LIST_NEXT(hold, of_lock);
        free(hold);
    }
    for (EACH_ROW(struct lock_tally, tally, &locks->instances)) {
        require(analysis, add_tally(row_find(&locks->names, tally->lock.name), tally));
        take_shares(analysis, tally);
    }
    for (EACH_ROW(struct lock_tally, tally, &locks->names))
        take_shares(analysis, tally);
    TAKE_ROWS(analysis->summary.locks, &locks->names, by_wait);
    TAKE_ROWS(analysis->summary.lock_instances, &locks->instances, by_wait);
}

static void free_locks(evlog_lock_rows rows)
{
    for (size_t i = 0; i < rows.count; i++) {
        FREE_ROWS(rows.at[i]->waiters);
        FREE_ROWS(rows.at[i]->holders);
        FREE_ROWS(rows.at[i]->blockers);
    }
    FREE_ROWS(rows);
}

void evlog_locks_free(struct evlog_summary *summary)
{
    free_locks(summary->locks);
    free_locks(summary->lock_instances);
}
