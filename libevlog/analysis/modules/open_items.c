/* What each thread was inside where a trace that was never closed stops, and whom it waited for. */
#include "analysis/figures/rows.h"
#include "analysis/module.h"

static void add_item(struct buffer *items, const struct event_run *run,
                     const struct evlog_event *opener, enum evlog_open_kind kind)
{
    struct evlog_open_item *item = evlog_row_append(run->context, items, sizeof *item);
    bool is_lock = kind == EVLOG_OPEN_LOCK_WAIT || kind == EVLOG_OPEN_LOCK_HOLD;

    if (!item)
        return;
    *item = (struct evlog_open_item){kind, opener->name, opener->time_ns,
                                     is_lock ? (uint64_t)opener->value : 0, NULL};

    /* The reader closes the innermost first, so this one goes before the others of its kind. */
    void **rows = BUFFER_ITEMS(items, void *);
    size_t place = BUFFER_COUNT(items, void *) - 1;

    for (; place && ((struct evlog_open_item *)rows[place - 1])->kind >= kind; place--)
        rows[place] = rows[place - 1];
    rows[place] = item;
}

static void add(void *state, const struct event_run *run)
{
    struct buffer *items = run->thread_state;

    (void)state;
    for (const struct evlog_event *event = run->first; run->thread->process && event < run->end;
         event++) {
        if (event->kind == EVLOG_THREAD_END)
            TAKE_ROWS(run->context, run->thread->open, items, NULL);
        else if (!(event->flags & EVLOG_CUT_OFF))
            continue;
        else if (closes(event, EVLOG_BEGIN))
            add_item(items, run, event->opener, EVLOG_OPEN_PHASE);
        else if (closes(event, EVLOG_CALL_BEGIN))
            add_item(items, run, event->opener, EVLOG_OPEN_CALL);
        else if (closes(event, EVLOG_LOCK_WAIT))
            add_item(items, run, event->opener, EVLOG_OPEN_LOCK_WAIT);
        else if (closes(event, EVLOG_LOCK_ACQUIRED) && !(event->opener->flags & EVLOG_RECURSIVE))
            add_item(items, run, event->opener, EVLOG_OPEN_LOCK_HOLD);
    }
}

/* Called for the holds, it notes each lock's holder. Called for the waits, it looks that up. */
static void match_holders(struct analysis_context *context, struct map *holders,
                          enum evlog_open_kind kind)
{
    for (size_t i = 0; i < context->summary.threads.count; i++) {
        struct evlog_thread_summary *thread = context->summary.threads.at[i];

        for (size_t j = 0; j < thread->open.count; j++) {
            struct evlog_open_item *item = thread->open.at[j];
            struct map_entry *entry =
                item->kind == kind ? allocated(context, evlog_map_put(holders, item->address,
                                                                      thread->process->index))
                                   : NULL;

            if (entry && kind == EVLOG_OPEN_LOCK_HOLD)
                entry->pointer = thread;
            else if (entry)
                item->holder = entry->pointer;
        }
    }
}

static void finish(void *state, struct analysis_context *context)
{
    struct map holders = {0};

    (void)state;
    match_holders(context, &holders, EVLOG_OPEN_LOCK_HOLD);
    match_holders(context, &holders, EVLOG_OPEN_LOCK_WAIT);
    evlog_map_free(&holders);
}

const struct analysis_module evlog_open_items_module = {
    .kinds = KIND_BIT(EVLOG_THREAD_END),
    .flags = EVLOG_CUT_OFF,
    .thread_state_size = sizeof(struct buffer), /* of its items */
    .add = add,
    .finish = finish,
};
