#include "format/kinds.h"

#include "format/row.h"

#include <evlog/reader.h>

_Static_assert((int)ROW_MESSAGE == EVLOG_MESSAGE && (int)ROW_MEMORY == EVLOG_MEMORY &&
                   (int)ROW_SAMPLE == EVLOG_SAMPLE,
               "the row of an event has the kind of that event");

#define OPENS .opens = true
#define SHARED .is_shared = true

const struct kind evlog_kinds[KIND_COUNT] = {
    [ROW_MESSAGE] = {"message", .group = GROUP_MESSAGE},
    [ROW_BEGIN] = {"begin", 0, VALUE_NONE, GROUP_PHASE, OPENS},
    [ROW_END] = {"end", 0, VALUE_DURATION, GROUP_PHASE, .opener = ROW_BEGIN},
    [ROW_COUNTER] = {"counter", 8, VALUE_READING, GROUP_COUNTER, SHARED},
    [ROW_TEXT] = {"text", .group = GROUP_TEXT},
    [ROW_TASK_BEGIN] = {"task-begin", 8, VALUE_TASK_ID, GROUP_TASK, OPENS, SHARED},
    [ROW_TASK_STEP] = {"task-step", 8, VALUE_TASK_ID, GROUP_TASK, ROW_TASK_BEGIN, SHARED},
    [ROW_TASK_END] = {"task-end", 8, VALUE_TASK_ID, GROUP_TASK, ROW_TASK_BEGIN, SHARED},
    [ROW_LOCK_WAIT] = {"lock-wait", 8, VALUE_ADDRESS, GROUP_LOCK, OPENS, SHARED, .stack_at = 8},
    [ROW_LOCK_ACQUIRED] = {"lock-acquired", 8, VALUE_ADDRESS, GROUP_LOCK, ROW_LOCK_WAIT, OPENS,
                           SHARED, .stack_at = 8},
    [ROW_LOCK_FAILED] = {"lock-failed", 8, VALUE_ADDRESS, GROUP_LOCK, ROW_LOCK_WAIT, SHARED},
    [ROW_LOCK_RELEASED] = {"lock-released", 8, VALUE_ADDRESS, GROUP_LOCK, ROW_LOCK_ACQUIRED, SHARED,
                           .stack_at = 8},
    [ROW_ALLOC] = {"alloc", 24, VALUE_ADDRESS, GROUP_HEAP, SHARED, .stack_at = 24},
    [ROW_FREE] = {"free", 8, VALUE_ADDRESS, GROUP_HEAP, SHARED},
    [ROW_CALL_BEGIN] = {"call-begin", 8, VALUE_WAIT, GROUP_CALL, OPENS},
    [ROW_CALL_END] = {"call-end", 8, VALUE_ERRNO, GROUP_CALL, .opener = ROW_CALL_BEGIN,
                      .stack_at = 8},
    [ROW_MEMORY] = {"memory", 16, VALUE_BYTES, GROUP_HEAP, SHARED},
    /* The reader gives this as an end. */
    [ROW_LATE_END] = {NULL, 16, .group = GROUP_BOOKKEEPING, SHARED},
    [ROW_SAMPLE] = {"sample", 16, VALUE_CPU, GROUP_SAMPLE, .stack_at = 8},

    [ROW_ADVANCE] = {NULL, 8, .group = GROUP_BOOKKEEPING},
    [ROW_CPU] = {NULL, 8, .group = GROUP_BOOKKEEPING},
    [ROW_LOSS] = {NULL, 16, .group = GROUP_BOOKKEEPING, SHARED},
    [ROW_THREAD_NAME] = {NULL, 1, .group = GROUP_BOOKKEEPING},
    [ROW_THREAD_START] = {NULL, 8, .group = GROUP_BOOKKEEPING},
    [ROW_MARK] = {NULL, 8, .group = GROUP_BOOKKEEPING, SHARED},

    [EVLOG_LOST] = {"lost", 0, VALUE_COUNT, GROUP_READER, SHARED},
    [EVLOG_THREAD_START] = {"thread-start", 0, VALUE_CPU, .group = GROUP_READER},
    [EVLOG_THREAD_END] = {"thread-end", .group = GROUP_READER},
    [EVLOG_CPU] = {"cpu", 0, VALUE_CPU, .group = GROUP_READER},
    [EVLOG_UNFINISHED] = {"unfinished", 0, VALUE_DURATION, .group = GROUP_READER},
};

uint64_t evlog_kinds_in(enum kind_group group)
{
    uint64_t kinds = 0;

    for (uint32_t kind = 0; kind < KIND_COUNT; kind++)
        if (evlog_kinds[kind].group == group)
            kinds |= kind_bit(kind);
    return kinds;
}
