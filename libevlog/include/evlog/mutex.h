/*
 * A pthread mutex that records its tries, collisions, waits and holds under a name.
 *
 *     static struct evlog_mutex queue_lock = EVLOG_MUTEX_INITIALIZER("queue");
 *
 *     evlog_mutex_lock(&queue_lock);
 *     while (!ready)
 *         evlog_cond_wait(&changed, &queue_lock);
 *     evlog_mutex_unlock(&queue_lock);
 *
 * Each call returns what the pthread call of the same name does: 0 or a positive errno. In C++ the
 * struct also works with std::lock_guard, std::unique_lock and std::condition_variable_any. With
 * -DEVLOG_DISABLE each call is just the pthread call, and the struct keeps its layout.
 */
#ifndef EVLOG_MUTEX_H
#define EVLOG_MUTEX_H

#include <errno.h>
#include <evlog.h>
#include <pthread.h>

/*
 * evlog-record leaves alone a mutex that follows this word, so that it does not count twice. The
 * alignment puts the two in one page, and so lets it look for the word before any mutex.
 */
#define EVLOG_MUTEX_MARK_ 0x9d6c78756d6c7665
#define EVLOG_MUTEX_ALIGNMENT_ 16

#ifdef EVLOG_DISABLE
#define EVLOG_MUTEX_START_ 0
#define EVLOG_MUTEX_SITE_                           \
    {                                               \
        EVLOG_NULL_, EVLOG_NULL_, EVLOG_NULL_, 0, 0 \
    }
#else
#define EVLOG_MUTEX_START_ EVLOG_MUTEX_MARK_
#define EVLOG_MUTEX_SITE_ EVLOG_SITE_INITIALIZER_
#endif

/* The members are private. */
struct __attribute__((aligned(EVLOG_MUTEX_ALIGNMENT_))) evlog_mutex {
    uint64_t mark_;
    pthread_mutex_t mutex_;
    struct evlog_site_ site_; /* its events have the file and line that initialized it */
    const char *name_;
#ifdef __cplusplus
    inline void lock();
    inline bool try_lock();
    inline void unlock();
#endif
};

/* `name` is a string literal. */
#define EVLOG_MUTEX_INITIALIZER(name)                                             \
    {                                                                             \
        EVLOG_MUTEX_START_, PTHREAD_MUTEX_INITIALIZER, EVLOG_MUTEX_SITE_, "" name \
    }

/*
 * `name` is any string that stays as it is while the mutex lives. `attributes` may be NULL, and
 * make it neither robust nor shared between processes.
 */
#ifdef EVLOG_DISABLE
#define evlog_mutex_init(...) evlog_mutex_init_(EVLOG_NULL_, 0, __VA_ARGS__)
#else
#define evlog_mutex_init(...) evlog_mutex_init_(__FILE__, __LINE__, __VA_ARGS__)
#endif

static inline int evlog_mutex_init_(const char *file, uint32_t line, struct evlog_mutex *mutex,
                                    const char *name, const pthread_mutexattr_t *attributes)
{
    const struct evlog_site_ site = {EVLOG_NULL_, EVLOG_NULL_, file, line, 0};

    mutex->mark_ = EVLOG_MUTEX_START_;
    mutex->site_ = site;
    mutex->name_ = name;
    return pthread_mutex_init(&mutex->mutex_, attributes);
}

static inline uintptr_t evlog_mutex_site_(struct evlog_mutex *mutex)
{
#ifdef __cplusplus
    return reinterpret_cast<uintptr_t>(&mutex->site_);
#else
    return (uintptr_t)&mutex->site_;
#endif
}

static inline int evlog_mutex_destroy(struct evlog_mutex *mutex)
{
    int error = pthread_mutex_destroy(&mutex->mutex_);

    if (!error)
        mutex->mark_ = 0;
    return error;
}

/* Records how an attempt on the mutex turned out, and passes its result on. */
static inline int evlog_mutex_result_(struct evlog_mutex *mutex, int error)
{
    if (EVLOG_ON_ && error)
        evlog_lock_failed_(evlog_mutex_site_(mutex), mutex->name_, mutex);
    else if (EVLOG_ON_)
        evlog_lock_acquired_(evlog_mutex_site_(mutex), mutex->name_, mutex);
    return error;
}

/* While tracing, tries the mutex, and records a wait if it is taken. */
static inline bool evlog_mutex_first_try_(struct evlog_mutex *mutex)
{
    if (!EVLOG_ON_)
        return false;
    if (pthread_mutex_trylock(&mutex->mutex_) == 0)
        return true;
    evlog_lock_wait_(evlog_mutex_site_(mutex), mutex->name_, mutex);
    return false;
}

static inline int evlog_mutex_lock(struct evlog_mutex *mutex)
{
    return evlog_mutex_result_(
        mutex, evlog_mutex_first_try_(mutex) ? 0 : pthread_mutex_lock(&mutex->mutex_));
}

static inline int evlog_mutex_trylock(struct evlog_mutex *mutex)
{
    return evlog_mutex_result_(mutex, pthread_mutex_trylock(&mutex->mutex_));
}

/* As with pthread_mutex_timedlock(), a strict -std needs _POSIX_C_SOURCE for this one. */
#if !defined(__STRICT_ANSI__) || (defined(_POSIX_C_SOURCE) && _POSIX_C_SOURCE >= 200112L)
static inline int evlog_mutex_timedlock(struct evlog_mutex *mutex, const struct timespec *deadline)
{
    if (evlog_mutex_first_try_(mutex))
        return evlog_mutex_result_(mutex, 0);
    return evlog_mutex_result_(mutex, pthread_mutex_timedlock(&mutex->mutex_, deadline));
}
#endif

static inline int evlog_mutex_unlock(struct evlog_mutex *mutex)
{
    if (EVLOG_ON_)
        evlog_lock_released_(EVLOG_NO_SITE_, mutex);
    return pthread_mutex_unlock(&mutex->mutex_);
}

struct evlog_cond_wait_ {
    struct evlog_mutex *mutex;
    int error;
};

/* Also runs if the thread is cancelled, which gives it the mutex back first. */
static inline void evlog_cond_woken_(void *argument)
{
#ifdef __cplusplus
    const struct evlog_cond_wait_ *wait = static_cast<struct evlog_cond_wait_ *>(argument);
#else
    const struct evlog_cond_wait_ *wait = argument;
#endif

    if (EVLOG_ON_)
        evlog_call_end_(EVLOG_NO_SITE_, wait->error);
    if (wait->error != EPERM)
        evlog_mutex_result_(wait->mutex, 0);
}

static inline int evlog_cond_block_(pthread_cond_t *condition, struct evlog_mutex *mutex,
                                    const struct timespec *deadline)
{
    return deadline ? pthread_cond_timedwait(condition, &mutex->mutex_, deadline)
                    : pthread_cond_wait(condition, &mutex->mutex_);
}

/* Recorded as a release, a call and an acquisition. A NULL `deadline` never comes. */
static inline int evlog_cond_timedwait(pthread_cond_t *condition, struct evlog_mutex *mutex,
                                       const struct timespec *deadline)
{
    struct evlog_cond_wait_ wait = {mutex, ECANCELED};

    if (!EVLOG_ON_)
        return evlog_cond_block_(condition, mutex, deadline);
    evlog_lock_released_(EVLOG_NO_SITE_, mutex);
    evlog_call_begin_(EVLOG_NO_SITE_, deadline ? "pthread_cond_timedwait" : "pthread_cond_wait",
                      EVLOG_WAIT_OTHER);
    pthread_cleanup_push(evlog_cond_woken_, &wait);
    wait.error = evlog_cond_block_(condition, mutex, deadline);
    pthread_cleanup_pop(1);
    return wait.error;
}

static inline int evlog_cond_wait(pthread_cond_t *condition, struct evlog_mutex *mutex)
{
    return evlog_cond_timedwait(condition, mutex, EVLOG_NULL_);
}

#ifdef __cplusplus
inline void evlog_mutex::lock()
{
    evlog_mutex_lock(this);
}

inline bool evlog_mutex::try_lock()
{
    return evlog_mutex_trylock(this) == 0;
}

inline void evlog_mutex::unlock()
{
    evlog_mutex_unlock(this);
}
#endif

#endif
