/* The event macros as functions, for other languages. A name here is never taken for a literal. */
#include <evlog.h>

void(evlog_emit)(const char *name, const void *data, size_t size)
{
    if (EVLOG_ON_)
        evlog_emit_(NULL, name, data, size);
}

void(evlog_begin)(const char *name)
{
    if (EVLOG_ON_)
        evlog_begin_(NULL, name);
}

void(evlog_begin_with)(const char *name, const void *data, size_t size)
{
    if (EVLOG_ON_)
        evlog_begin_with_(NULL, name, data, size);
}

void(evlog_end)(const char *name)
{
    if (EVLOG_ON_)
        evlog_end_(NULL, name);
}

void(evlog_counter)(const char *name, int64_t value)
{
    if (EVLOG_ON_)
        evlog_counter_(NULL, name, value);
}

void(evlog_task_begin)(const char *name, uint64_t id)
{
    if (EVLOG_ON_)
        evlog_task_begin_(NULL, name, id);
}

void(evlog_task_step)(const char *name, uint64_t id)
{
    if (EVLOG_ON_)
        evlog_task_step_(NULL, name, id);
}

void(evlog_task_end)(const char *name, uint64_t id)
{
    if (EVLOG_ON_)
        evlog_task_end_(NULL, name, id);
}

void(evlog_lock_wait)(const char *name, const void *lock)
{
    if (EVLOG_ON_)
        evlog_lock_wait_(NULL, name, lock);
}

void(evlog_lock_acquired)(const char *name, const void *lock)
{
    if (EVLOG_ON_)
        evlog_lock_acquired_(NULL, name, lock);
}

void(evlog_lock_failed)(const char *name, const void *lock)
{
    if (EVLOG_ON_)
        evlog_lock_failed_(NULL, name, lock);
}

void(evlog_alloc)(const char *name, const void *address, size_t requested, size_t usable)
{
    if (EVLOG_ON_)
        evlog_alloc_(NULL, name, address, requested, usable);
}

void(evlog_free)(const char *name, const void *address)
{
    if (EVLOG_ON_)
        evlog_free_(NULL, name, address);
}

void(evlog_call_begin)(const char *name, enum evlog_wait wait)
{
    if (EVLOG_ON_)
        evlog_call_begin_(NULL, name, wait);
}

bool(evlog_enabled)(void)
{
    return evlog_enabled();
}

const char *evlog_version(void)
{
    return EVLOG_VERSION;
}
