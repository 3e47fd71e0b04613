/*
 * What the reader makes of a GHC eventlog, and the analyses of eventlogs read. A name has this
 * meaning only on a thread for which ghc_is_runtime() holds: no program, in C or in Haskell, can
 * put an event there.
 */
#ifndef EVLOG_FORMAT_GHC_H
#define EVLOG_FORMAT_GHC_H

#include "format/record.h"

#include <evlog/reader.h>
#include <string.h>

/* A Haskell thread's tid is its own number. The timelines that are no Haskell thread lie above. */
#define GHC_RUNTIME_TID 2000000000
#define GHC_FIRST_CAP_TID 2000010000
#define GHC_RUNTIME_USER_TID 2000019999
#define GHC_FIRST_CAP_USER_TID 2000020000
#define GHC_FIRST_SHARED_TID 2001000000

#define GHC_NAME_GC "GC"
#define GHC_NAME_GC_STATISTICS "GC statistics"
#define GHC_NAME_HEAP_ALLOCATED "heap allocated"
#define GHC_NAME_HEAP_LIVE "heap live"
#define GHC_NAME_HEAP_SIZE "heap size"
#define GHC_NAME_HEAP_PARAMETERS "heap parameters"
#define GHC_NAME_CREATE_THREAD "create thread"
#define GHC_NAME_DELETE_CAP "delete capability"
#define GHC_NAME_COST_CENTRE "cost centre"
#define GHC_NAME_HEAP_CENSUS "heap census"
#define GHC_NAME_HEAP_CENSUS_DONE "heap census done"
#define GHC_NAME_HEAP_SAMPLE "heap sample"
#define GHC_NAME_TIME_SAMPLE "time sample"

/* Between the cost centres of a stack, whose names never hold it. */
#define GHC_STACK_SEPARATOR ' '

static inline bool ghc_is_process(const struct evlog_process *process)
{
    return process->clock_kind == TRACE_CLOCK_GHC;
}

static inline bool ghc_is_among_inputs(const struct evlog_reader *reader)
{
    const struct evlog_process *process;

    for (size_t i = 0; (process = evlog_reader_process(reader, i)); i++)
        if (ghc_is_process(process))
            return true;
    return false;
}

/* Whether the thread is a capability or the runtime's global timeline. */
static inline bool ghc_is_runtime(const struct evlog_thread *thread)
{
    return thread->tid >= GHC_RUNTIME_TID && thread->tid < GHC_RUNTIME_USER_TID &&
           ghc_is_process(thread->process);
}

static inline bool ghc_is_named(const struct evlog_event *event, const char *text)
{
    return event->name->length == strlen(text) && strcmp(event->name->text, text) == 0;
}

/* The field of that name, or zeros if the event has none. */
static inline struct evlog_value ghc_field(const struct evlog_event *event, const char *name)
{
    struct evlog_value value = {0};

    for (size_t i = 0; i < event->name->field_count; i++)
        if (strcmp(event->name->fields[i].name, name) == 0 && evlog_event_has_fields(event))
            evlog_event_field(event, i, &value);
    return value;
}

static inline struct span ghc_text_field(const struct evlog_event *event, const char *name)
{
    struct evlog_value value = ghc_field(event, name);

    if (!value.size)
        return span_of("");
    return (struct span){value.bytes, strnlen((const char *)value.bytes, value.size)};
}

#endif
