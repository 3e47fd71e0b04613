/*
 * Each thread's last failure. It is kept outside thread-local storage, because dlopen() has so
 * little of that to spare that a second plug-in with this library would fail to load.
 */
#include "writer/error.h"

#include "base/pages.h"
#include "writer/copies.h"

#include <evlog.h>

#include <stdatomic.h>

#define SLOTS_IN_GROUP 10

/*
 * A slot's owner is the address of a thread's variable `mine`. That address differs between running
 * threads. A new thread usually gets the address of one that has ended, and so reuses its slot.
 */
struct slot {
    _Atomic(struct slot **) owner;
    struct failure failure;
};

struct slot_group {
    struct slot slots[SLOTS_IN_GROUP];
    _Atomic(struct slot_group *) next;
};

static struct slot_group first_group;
static _Thread_local struct slot *mine __attribute__((tls_model("initial-exec")));

static struct slot_group *next_group(struct slot_group *group)
{
    struct slot_group *added = group->next ? NULL : evlog_pages_new(sizeof *added);

    if (added && !atomic_compare_exchange_strong(&group->next, &(struct slot_group *){NULL}, added))
        evlog_pages_free(added, sizeof *added);
    return group->next;
}

static struct slot *find_slot(void)
{
    static struct slot shared_without_memory;

    for (struct slot_group *group = &first_group; group; group = next_group(group)) {
        for (struct slot *slot = group->slots; slot < group->slots + SLOTS_IN_GROUP; slot++) {
            struct slot **owner = NULL;

            if (atomic_compare_exchange_strong(&slot->owner, &owner, &mine) || owner == &mine) {
                slot->failure = (struct failure){0};
                return slot;
            }
        }
    }
    return &shared_without_memory;
}

struct failure *evlog_my_failure(void)
{
    if (!mine)
        mine = find_slot();
    return &mine->failure;
}

const char *evlog_error(void)
{
    FORWARD(evlog_error, );
    return mine ? mine->failure.text : "";
}
FORWARDED(evlog_error);
