/* Which lock hurts: tries, collisions, waits and holds, and the phases and code behind them. */
#include "analysis/figures/sites.h"
#include "analysis/module.h"
#include "base/list.h"

/* Locks past this many count under their names only, and are known only while they are in use. */
#define MAX_INSTANCES 10000

struct lock_tally {
    struct evlog_lock_summary row;
    struct shares waiters;
    struct shares holders;
    struct shares blockers;
    struct sites waiter_sites;
    struct sites blocker_sites;
};

struct lock {
    struct lock_tally *tally; /* its own, or its name's */
    uint64_t key[2];
    LIST_HEAD(, lock_use) holds; /* the newest first, and it takes the blame for waits */
    int64_t waiters;
    int64_t blamed_ns; /* waits up to here have been put down to a holder */
};

/* A wait or a hold that is open. */
struct lock_use {
    struct lock *lock; /* NULL while its slot stands for neither */
    const struct evlog_name *phase;
    LIST_ENTRY(lock_use) link; /* of a hold, as is the next */
    int64_t caused_ns;         /* the waits that have been put down to it */
};

struct locks {
    struct map by_address; /* to a struct lock, from malloc() */
    struct buffer names;
    struct buffer instances;
    struct buffer uses; /* pointers, by slot */
    bool more_instances;
};

static struct lock_tally *new_tally(struct locks *locks, struct analysis_context *context,
                                    const struct evlog_lock_summary *identity)
{
    struct lock_tally *tally = row_of(context, &locks->names, identity->name, sizeof *tally);

    if (!tally || BUFFER_COUNT(&locks->instances, void *) == MAX_INSTANCES) {
        locks->more_instances = context->is_full = true;
        return tally;
    }
    if ((tally = evlog_row_append(context, &locks->instances, sizeof *tally)))
        tally->row = (struct evlog_lock_summary){
            .name = identity->name, .process = identity->process, .address = identity->address};
    return tally;
}

/* Finds or adds a lock. Returns NULL if there is no memory. */
static struct lock *lock_of(struct locks *locks, struct analysis_context *context,
                            const struct evlog_name *name, const struct evlog_process *process,
                            uint64_t address)
{
    struct map_entry *entry =
        map_find(&locks->by_address, address, process_and_name(process, name));

    if (entry)
        return entry->pointer;

    const struct evlog_lock_summary identity = {
        .name = name, .process = process, .address = address};
    struct lock *lock = calloc(1, sizeof *lock);

    if (lock && (lock->tally = new_tally(locks, context, &identity))) {
        lock->key[0] = address;
        lock->key[1] = process_and_name(process, name);
        entry = evlog_map_put(&locks->by_address, lock->key[0], lock->key[1]);
    }
    if (entry)
        return entry->pointer = lock;
    free(lock);
    return allocated(context, NULL);
}

static void forget_if_idle(struct locks *locks, struct lock *lock)
{
    if (!lock->tally->row.process && !lock->waiters && LIST_EMPTY(&lock->holds)) {
        evlog_map_remove(&locks->by_address,
                         map_find(&locks->by_address, lock->key[0], lock->key[1]));
        free(lock);
    }
}

static struct lock_use *use_at(struct locks *locks, struct analysis_context *context, size_t slot)
{
    void **place = item_at(context, &locks->uses, slot, sizeof *place);

    if (place && !*place)
        *place = evlog_keep(context, sizeof(struct lock_use));
    return place ? *place : NULL;
}

/* Call it before the lock's waiters or holders change. */
static void blame(struct analysis_context *context, struct lock *lock, int64_t now)
{
    struct lock_use *hold = LIST_FIRST(&lock->holds);
    int64_t ns;

    if (now <= lock->blamed_ns)
        return;
    if (hold && lock->waiters &&
        !__builtin_mul_overflow(now - lock->blamed_ns, lock->waiters, &ns)) {
        evlog_shares_add(context, &lock->tally->blockers,
                         &(struct evlog_share){hold->phase, 0, ns});
        add_figure(&hold->caused_ns, ns);
    }
    lock->blamed_ns = now;
}

/* Takes a wait, an acquisition or a failure. A try that had to wait counts when the wait begins. */
static void try_lock(struct locks *locks, const struct event_run *run,
                     const struct evlog_event *event)
{
    struct lock *lock =
        lock_of(locks, run->context, event->name, event->thread->process, (uint64_t)event->value);
    bool opens = event->kind != EVLOG_LOCK_FAILED && !(event->flags & EVLOG_RECURSIVE);
    struct lock_use *use = opens ? use_at(locks, run->context, event->slot) : NULL;

    if (!lock)
        return;
    lock->tally->row.tries += !event->opener;
    lock->tally->row.collisions += !event->opener && event->kind != EVLOG_LOCK_ACQUIRED;
    lock->tally->row.failures += event->kind == EVLOG_LOCK_FAILED;
    if (!use) {
        forget_if_idle(locks, lock);
        return;
    }
    blame(run->context, lock, event->time_ns);
    use->lock = lock;
    use->phase = enclosing_phase(run, event);
    use->caused_ns = 0;
    if (event->kind == EVLOG_LOCK_WAIT)
        lock->waiters++;
    else
        LIST_INSERT_HEAD(&lock->holds, use, link);
}

/* The stack is that of the wait or the acquisition, or else that of the release. */
static void add_site(struct analysis_context *context, struct sites *sites,
                     const struct evlog_event *closer, int64_t ns)
{
    const struct evlog_frame *stack = evlog_event_stack(closer->opener);

    if (!stack && closer->kind == EVLOG_LOCK_RELEASED)
        stack = evlog_event_stack(closer);
    evlog_timed_sites_add(context, sites,
                          &(struct evlog_timed_site){.site.stack = stack, .count = 1, .ns = ns});
}

static void end_use(struct locks *locks, struct analysis_context *context,
                    const struct evlog_event *event)
{
    struct lock_use *use = use_at(locks, context, event->opener->slot);
    struct lock *lock = use ? use->lock : NULL;

    if (!lock || event->opener->flags & EVLOG_RECURSIVE)
        return;

    struct lock_tally *tally = lock->tally;
    const struct evlog_share part = {use->phase, 1, time_open(event)};

    if (part.ns != EVLOG_UNKNOWN)
        blame(context, lock, event->time_ns);
    if (event->opener->kind == EVLOG_LOCK_WAIT) {
        add_figure(&tally->row.wait_ns, part.ns);
        tally->row.max_wait_ns = larger(tally->row.max_wait_ns, part.ns);
        evlog_shares_add(context, &tally->waiters, &part);
        add_site(context, &tally->waiter_sites, event, part.ns);
        lock->waiters--;
    } else {
        add_figure(&tally->row.hold_ns, part.ns);
        tally->row.max_hold_ns = larger(tally->row.max_hold_ns, part.ns);
        evlog_shares_add(context, &tally->holders, &part);
        if (use->caused_ns)
            add_site(context, &tally->blocker_sites, event, use->caused_ns);
        LIST_REMOVE(use, link);
    }
    use->lock = NULL;
    forget_if_idle(locks, lock);
}

#define TRY_KINDS \
    (KIND_BIT(EVLOG_LOCK_WAIT) | KIND_BIT(EVLOG_LOCK_ACQUIRED) | KIND_BIT(EVLOG_LOCK_FAILED))

static void add(void *state, const struct event_run *run)
{
    for (const struct evlog_event *event = run->first; event < run->end; event++) {
        if (closes(event, EVLOG_LOCK_WAIT) || closes(event, EVLOG_LOCK_ACQUIRED))
            end_use(state, run->context, event);
        if (KIND_BIT(event->kind) & TRY_KINDS)
            try_lock(state, run, event);
    }
}

static void merge_tally(struct analysis_context *context, void *into, void *from)
{
    struct lock_tally *sum = into, *part = from;

    sum->row.tries += part->row.tries;
    sum->row.collisions += part->row.collisions;
    sum->row.failures += part->row.failures;
    add_figure(&sum->row.wait_ns, part->row.wait_ns);
    add_figure(&sum->row.hold_ns, part->row.hold_ns);
    sum->row.max_wait_ns = larger(sum->row.max_wait_ns, part->row.max_wait_ns);
    sum->row.max_hold_ns = larger(sum->row.max_hold_ns, part->row.max_hold_ns);
    evlog_shares_merge(context, &sum->waiters, &part->waiters);
    evlog_shares_merge(context, &sum->holders, &part->holders);
    evlog_shares_merge(context, &sum->blockers, &part->blockers);
    evlog_timed_sites_merge(context, &sum->waiter_sites, &part->waiter_sites);
    evlog_timed_sites_merge(context, &sum->blocker_sites, &part->blocker_sites);
}

static void merge(void *into, void *from, struct analysis_context *context)
{
    struct locks *sum = into, *part = from;

    sum->more_instances |= part->more_instances;
    evlog_rows_merge(context, &sum->names, &part->names, sizeof(struct lock_tally), merge_tally);
    for (EACH_ROW(struct lock_tally, tally, &part->instances)) {
        struct lock *lock =
            lock_of(sum, context, tally->row.name, tally->row.process, tally->row.address);

        if (lock)
            merge_tally(context, lock->tally, tally);
    }
}

/* Cuts a part to what is left of the whole, and takes it from that. */
static void fit_within(int64_t *part, int64_t *left)
{
    *part = smaller(*part, *left);
    *left -= *part;
}

static void take_shares(struct analysis_context *context, struct lock_tally *tally)
{
    tally->row.waiters = evlog_shares_take(context, &tally->waiters);
    tally->row.holders = evlog_shares_take(context, &tally->holders);
    tally->row.blockers = evlog_shares_take(context, &tally->blockers);
    tally->row.waiter_sites = evlog_timed_sites_take(context, &tally->waiter_sites);
    tally->row.blocker_sites = evlog_timed_sites_take(context, &tally->blocker_sites);

    /*
     * A wait that a loss interrupted was charged to the holders while it lasted, but is not in the
     * total.
     */
    int64_t left = tally->row.wait_ns;

    for (size_t i = 0; i < tally->row.blockers.count; i++)
        fit_within(&tally->row.blockers.at[i]->ns, &left);
    left = tally->row.wait_ns;
    for (size_t i = 0; i < tally->row.blocker_sites.count; i++)
        fit_within(&tally->row.blocker_sites.at[i]->ns, &left);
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

static void finish(void *state, struct analysis_context *context)
{
    struct locks *locks = state;

    for (struct map_entry *entry = NULL; (entry = evlog_map_next(&locks->by_address, entry));)
        free(entry->pointer);
    evlog_map_free(&locks->by_address);
    evlog_buffer_free(&locks->uses);
    for (EACH_ROW(struct lock_tally, tally, &locks->instances)) {
        merge_tally(context, row_find(&locks->names, tally->row.name), tally);
        take_shares(context, tally);
    }
    for (EACH_ROW(struct lock_tally, tally, &locks->names))
        take_shares(context, tally);
    TAKE_ROWS(context, context->summary.locks, &locks->names, by_wait);
    TAKE_ROWS(context, context->summary.lock_instances, &locks->instances, by_wait);
    context->summary.more_lock_instances = locks->more_instances;
}

const struct analysis_module evlog_locks_module = {
    .kinds = TRY_KINDS | KIND_BIT(EVLOG_LOCK_RELEASED) | KIND_BIT(EVLOG_UNFINISHED),
    .state_size = sizeof(struct locks),
    .add = add,
    .merge = merge,
    .finish = finish,
};
