#include "reader/filter/held.h"

void evlog_held_let_go(struct selection *selection, struct held *held)
{
    while (held && !--held->uses) {
        struct held *leader = held->leader;

        evlog_release(selection->context, held);
        held = leader;
    }
}

struct held *evlog_held_copy(struct selection *selection, const struct evlog_event *event,
                             enum verdict verdict)
{
    const struct evlog_event *opener = event->opener;
    struct held *held = evlog_allocate(selection->context,
                                       sizeof *held + event->size + (opener ? opener->size : 0));

    if (!held)
        return NULL;
    held->event = *event;
    held->event.payload = memcpy(held->payloads, event->payload, event->size);
    if (opener) {
        held->event.opener = &held->opener;
        held->opener = *opener;
        held->opener.payload = memcpy(held->payloads + event->size, opener->payload, opener->size);
    }
    held->verdict = verdict;
    held->uses = 1;
    return held;
}

void evlog_held_follow(struct held *held, struct held *leader)
{
    if (held && (held->leader = leader))
        leader->uses++;
}

static struct held *append(struct selection *selection, const struct evlog_event *event,
                           enum verdict verdict)
{
    struct held *held = evlog_held_copy(selection, event, verdict);

    if (!held)
        return NULL;
    held->is_listed = true;
    selection->held_count++;
    TAILQ_INSERT_TAIL(&selection->held, held, link);
    thread_of(event)->selection.held++;
    return held;
}

struct held *evlog_hold(struct selection *selection, const struct evlog_event *event,
                        enum verdict verdict)
{
    struct traced_thread *thread = thread_of(event);

    if (thread->selection.renamed)
        append(selection,
               &(struct evlog_event){.thread = event->thread,
                                     .payload = (const uint8_t *)thread->name,
                                     .size = sizeof thread->name,
                                     .kind = KIND_RENAME},
               VERDICT_YES);
    thread->selection.renamed = false;
    return append(selection, event, verdict);
}

void evlog_held_unlist(struct selection *selection, struct held *held)
{
    TAILQ_REMOVE(&selection->held, held, link);
    held->is_listed = false;
    selection->held_count--;
    thread_of(&held->event)->selection.held--;
}

void evlog_held_free_list(struct selection *selection, struct held_list *list)
{
    for (struct held *held; (held = TAILQ_FIRST(list));) {
        TAILQ_REMOVE(list, held, link);
        held->is_listed = false;
        evlog_held_let_go(selection, held);
    }
}
