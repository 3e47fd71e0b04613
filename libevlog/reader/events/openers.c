#include "reader/events/openers.h"

/* Once the copies hold this much, further ones lose their payloads. */
#define MAX_PAYLOAD_BYTES ((size_t)32 << 20)

/* A payload up to this size is always copied. */
#define SMALL_PAYLOAD 8

struct event_copy {
    struct evlog_event event;
    size_t room;
    uint8_t payload[];
};

void evlog_opener_free(struct openers *openers, struct opener *opener)
{
    if (opener->copy)
        openers->payload_bytes -= opener->copy->room;
    evlog_release(openers->context, opener->copy);
    opener->copy = NULL;
}

bool evlog_opener_keep(struct openers *openers, struct opener *opener)
{
    const struct evlog_event *event = opener->event;
    size_t size = event->size;

    if (opener->copy && event == &opener->copy->event)
        return false;
    if (!opener->copy || size > opener->copy->room) {
        evlog_opener_free(openers, opener);
        if (size > SMALL_PAYLOAD && openers->payload_bytes + size > MAX_PAYLOAD_BYTES)
            size = 0;
        if (!(opener->copy = evlog_allocate(openers->context, sizeof *opener->copy + size)))
            return false;
        opener->copy->room = size;
        openers->payload_bytes += size;
    }

    struct evlog_event *copy = &opener->copy->event;
    *copy = *event;
    copy->payload = memcpy(opener->copy->payload, event->payload, size);
    copy->size = (uint32_t)size;
    copy->opener = NULL;
    if (copy->kind == EVLOG_TASK_BEGIN)
        copy->thread = NULL;
    opener->event = copy;
    return true;
}

struct slot *evlog_slot_take(struct openers *openers, struct evlog_event *event)
{
    uint32_t number = openers->first_free;

    if (number != NO_SLOT)
        openers->first_free = slot_at(openers, number)->next_free;
    else if (APPEND(openers->context, &openers->slots, struct slot))
        number = (uint32_t)BUFFER_COUNT(&openers->slots, struct slot) - 1;
    else
        return NULL;

    buffer_append(&openers->taken, &number, sizeof number);
    if (openers->taken.failed)
        evlog_fail_memory(openers->context);
    event->slot = number;
    slot_at(openers, number)->opener.event = event;
    return slot_at(openers, number);
}

const struct evlog_event *evlog_slot_close(struct openers *openers, uint32_t number)
{
    struct slot *slot = slot_at(openers, number);
    const struct evlog_event *event = slot->opener.event;

    slot->opener.event = NULL;
    slot->next_free = openers->first_free;
    openers->first_free = number;
    return event;
}

void evlog_slots_keep(struct openers *openers)
{
    for (size_t i = 0; i < BUFFER_COUNT(&openers->taken, uint32_t); i++) {
        struct slot *slot = slot_at(openers, BUFFER_ITEMS(&openers->taken, uint32_t)[i]);

        if (slot->opener.event)
            evlog_opener_keep(openers, &slot->opener);
    }
    openers->taken.size = 0;
}

void evlog_slots_free(struct openers *openers)
{
    for (uint32_t i = 0; i < BUFFER_COUNT(&openers->slots, struct slot); i++)
        evlog_opener_free(openers, &slot_at(openers, i)->opener);
    evlog_release_buffer(openers->context, &openers->slots);
    evlog_buffer_free(&openers->taken);
}
