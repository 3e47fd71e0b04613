/* The event macros as functions, for other languages. Their events have no file and line. */
#include <evlog.h>

void(evlog_emit)(const char *name, const void *data, size_t size)
{
    if (EVLOG_ON_)
        evlog_emit_(EVLOG_NO_SITE_, name, data, size);
}

void(evlog_begin)(const char *name)
{
    if (EVLOG_ON_)
        evlog_begin_(EVLOG_NO_SITE_, name);
}

void(evlog_begin_with)(const char *name, const void *data, size_t size)
{
    if (EVLOG_ON_)
        evlog_begin_with_(EVLOG_NO_SITE_, name, data, size);
}

void(evlog_end)(const char *name)
{
    if (EVLOG_ON_)
        evlog_end_(EVLOG_NO_SITE_, name);
}

void(evlog_counter)(const char *name, int64_t value)
{
    if (EVLOG_ON_)
        evlog_counter_(EVLOG_NO_SITE_, name, value);
}

void(evlog_task_begin)(const char *name, uint64_t id)
{
    if (EVLOG_ON_)
        evlog_task_begin_(EVLOG_NO_SITE_, name, id);
}

void(evlog_task_step)(const char *name, uint64_t id)
{
    if (EVLOG_ON_)
        evlog_task_step_(EVLOG_NO_SITE_, name, id);
}

void(evlog_task_end)(const char *name, uint64_t id)
{
    if (EVLOG_ON_)
        evlog_task_end_(EVLOG_NO_SITE_, name, id);
}

void(evlog_lock_wait)(const char *name, const void *lock)
{
    if (EVLOG_ON_)
        evlog_lock_wait_(EVLOG_NO_SITE_, name, lock);
}

void(evlog_lock_acquired)(const char *name, const void *lock)
{
    if (EVLOG_ON_)
        evlog_lock_acquired_(EVLOG_NO_SITE_, name, lock);
}

void(evlog_lock_failed)(const char *name, const void *lock)
{
    if (EVLOG_ON_)
        evlog_lock_failed_(EVLOG_NO_SITE_, name, lock);
}

void(evlog_alloc)(const char *name, const void *address, size_t requested, size_t usable)
{
    if (EVLOG_ON_)
        evlog_alloc_(EVLOG_NO_SITE_, name, address, requested, usable);
}

void(evlog_free)(const char *name, const void *address)
{
    if (EVLOG_ON_)
        evlog_free_(EVLOG_NO_SITE_, name, address);
}

void(evlog_call_begin)(const char *name, enum evlog_wait wait)
{
    if (EVLOG_ON_)
        evlog_call_begin_(EVLOG_NO_SITE_, name, wait);
}

void(evlog_call_end)(int error)
{
    if (EVLOG_ON_)
        evlog_call_end_(EVLOG_NO_SITE_, error);
}

void(evlog_lock_released)(const void *lock)
{
    if (EVLOG_ON_)
        evlog_lock_released_(EVLOG_NO_SITE_, lock);
}

void(evlog_memory)(size_t heap_bytes, size_t rss_bytes)
{
    if (EVLOG_ON_)
        evlog_memory_(EVLOG_NO_SITE_, heap_bytes, rss_bytes);
}

void(evlog_counter_real)(const char *name, double value)
{
    if (EVLOG_ON_)
        evlog_counter_real_(EVLOG_NO_SITE_, name, value);
}

bool(evlog_enabled)(void)
{
    return evlog_enabled();
}

const char *evlog_version(void)
{
    return EVLOG_VERSION;
}
