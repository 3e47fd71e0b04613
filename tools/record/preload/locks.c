/*
 * Mutexes, rwlocks and condition waits. A lock is tried first, so that a collision is known exactly
 * and a lock that is free costs one event.
 */
#include "call.h"
#include "lock_names.h"

#include "base/bytes.h"

#include <evlog/mutex.h>
#include <pthread.h>
#include <threads.h>

/* In the kind of a glibc mutex. */
#define ROBUST_KIND 16

#define ACQUISITION_BITS 2

/* NOLINTBEGIN(bugprone-macro-parentheses) */

/* A hold that was open when the group was switched off is followed to its end. */
INLINE bool is_followed(const void *lock)
{
    return is_on(GROUP_LOCKS) || (is_on(HAS_SWITCHED) && evlog_recording_holds_(lock));
}

/* A lock of <evlog/mutex.h> records itself. */
INLINE bool is_recorded(const void *lock)
{
    const size_t offset = offsetof(struct evlog_mutex, mutex_);

    if (muted || !is_followed(lock))
        return false;
    return (uintptr_t)lock % EVLOG_MUTEX_ALIGNMENT_ != offset ||
           load64((const char *)lock - offset) != EVLOG_MUTEX_MARK_;
}

/* Is inlined into a wrapper, and so sees the wrapper's caller. */
INLINE const char *name_of(const void *lock)
{
    const char *name = known_lock_name(lock);

    return __builtin_expect(name != NULL, 1) ? name : name_lock(lock, __builtin_return_address(0));
}

/* Where the thread took some of the locks that it holds. */
static PER_THREAD struct acquisition {
    const void *lock;
    const void *caller;
    const void *frame;
} acquisitions[1 << ACQUISITION_BITS];

INLINE struct acquisition *acquisition_of(const void *lock)
{
    return &acquisitions[(uint32_t)(uintptr_t)lock * 0x9e3779b1U >> (32 - ACQUISITION_BITS)];
}

INLINE void note_acquisition(const void *lock)
{
    *acquisition_of(lock) =
        (struct acquisition){lock, __builtin_return_address(0), __builtin_dwarf_cfa()};
}

/* Compilers make an unlock at the end of a function a jump, and its frame is then gone. */
INLINE void record_release(const void *lock)
{
    struct acquisition *taken = acquisition_of(lock);
    bool is_known = taken->lock == lock;

    if (is_known)
        taken->lock = NULL;
    if (is_known && (uintptr_t)taken->frame < (uintptr_t)__builtin_dwarf_cfa())
        evlog_recording_released_(lock, taken->caller);
    else
        (evlog_lock_released)(lock);
}

INLINE void record_outcome(const char *name, const void *lock, bool is_held)
{
    if (is_held)
        evlog_lock_acquired_(site_for(name), name, lock);
    else
        evlog_lock_failed_(site_for(name), name, lock);
}

/* The next two are the results of the pthread calls; the two after them, of C11's. */
#define PTHREAD_HELD (result == 0 || result == EOWNERDEAD)
#define PTHREAD_BUSY (result == EBUSY)
#define C11_HELD (result == thrd_success)
#define C11_BUSY (result == thrd_busy)

/* `attempt` takes the lock if it is free. It is made only if the call is `sound`. */
#define WRAP_LOCK(family, function, parameters, arguments, attempt, sound) \
    WRAPPER int function parameters                                        \
    {                                                                      \
        if (!is_recorded(lock))                                            \
            return REAL(function) arguments;                               \
        const char *name = name_of(lock);                                  \
        int result = (sound) ? attempt(lock) : EINVAL;                     \
        if (__builtin_expect(!family##_HELD, 0)) {                         \
            if (family##_BUSY)                                             \
                evlog_lock_wait_(site_for(name), name, lock);              \
            result = REAL(function) arguments;                             \
        }                                                                  \
        note_acquisition(lock);                                            \
        record_outcome(name, lock, family##_HELD);                         \
        return result;                                                     \
    }

#define WRAP_TRY(family, function, type)                        \
    WRAPPER int function(type *lock)                            \
    {                                                           \
        int result = REAL(function)(lock);                      \
        if (is_recorded(lock))                                  \
            record_outcome(name_of(lock), lock, family##_HELD); \
        return result;                                          \
    }

#define WRAP_UNLOCK(function, type)  \
    WRAPPER int function(type *lock) \
    {                                \
        if (is_recorded(lock))       \
            record_release(lock);    \
        return REAL(function)(lock); \
    }

#define WRAP_INIT(function, parameters, arguments) \
    WRAPPER int function parameters                \
    {                                              \
        forget_lock(lock);                         \
        if (is_recorded(lock))                     \
            name_of(lock);                         \
        return REAL(function) arguments;           \
    }

#define WRAP_DESTROY(function, type)       \
    WRAPPER int function(type *lock)       \
    {                                      \
        int result = REAL(function)(lock); \
        if (result == 0)                   \
            forget_lock(lock);             \
        return result;                     \
    }

static void forget_lock(const void *lock)
{
    forget_locks(lock, (size_t)1 << CELL_BITS);
}

/* glibc's trylock leaves a robust mutex locked if it is not recoverable; its timedlock does not. */
COLD static int try_robust_mutex(pthread_mutex_t *mutex)
{
    int result = REAL(pthread_mutex_timedlock)(mutex, &(struct timespec){0});

    return result == ETIMEDOUT ? EBUSY : result;
}

INLINE int try_mutex(pthread_mutex_t *mutex)
{
    if (__atomic_load_n(&mutex->__data.__kind, __ATOMIC_RELAXED) & ROBUST_KIND)
        return try_robust_mutex(mutex);
    return REAL(pthread_mutex_trylock)(mutex);
}

/* A bad deadline may have to fail even if the lock is free. */
static bool is_deadline(clockid_t clock, const struct timespec *deadline)
{
    return (clock == CLOCK_REALTIME || clock == CLOCK_MONOTONIC) && deadline &&
           deadline->tv_nsec >= 0 && deadline->tv_nsec < 1000000000;
}

#define DEADLINE const struct timespec *deadline

#define WRAP_LOCKS(type, plain, timed, clocked, attempt)                                           \
    WRAP_LOCK(PTHREAD, plain, (type * lock), (lock), attempt, true)                                \
    WRAP_LOCK(PTHREAD, timed, (type * lock, DEADLINE), (lock, deadline), attempt,                  \
              is_deadline(CLOCK_REALTIME, deadline))                                               \
    WRAP_LOCK(PTHREAD, clocked, (type * lock, clockid_t clock, DEADLINE), (lock, clock, deadline), \
              attempt, is_deadline(clock, deadline))

/* clang-format off */
WRAP_LOCKS(pthread_mutex_t, pthread_mutex_lock, pthread_mutex_timedlock, pthread_mutex_clocklock,
           try_mutex)
WRAP_TRY(PTHREAD, pthread_mutex_trylock, pthread_mutex_t)
WRAP_UNLOCK(pthread_mutex_unlock, pthread_mutex_t)
WRAP_INIT(pthread_mutex_init, (pthread_mutex_t *lock, const pthread_mutexattr_t *how), (lock, how))
WRAP_DESTROY(pthread_mutex_destroy, pthread_mutex_t)

WRAP_LOCKS(pthread_rwlock_t, pthread_rwlock_rdlock, pthread_rwlock_timedrdlock,
           pthread_rwlock_clockrdlock, REAL(pthread_rwlock_tryrdlock))
WRAP_LOCKS(pthread_rwlock_t, pthread_rwlock_wrlock, pthread_rwlock_timedwrlock,
           pthread_rwlock_clockwrlock, REAL(pthread_rwlock_trywrlock))
WRAP_TRY(PTHREAD, pthread_rwlock_tryrdlock, pthread_rwlock_t)
WRAP_TRY(PTHREAD, pthread_rwlock_trywrlock, pthread_rwlock_t)
WRAP_UNLOCK(pthread_rwlock_unlock, pthread_rwlock_t)
WRAP_INIT(pthread_rwlock_init, (pthread_rwlock_t *lock, const pthread_rwlockattr_t *how),
          (lock, how))
WRAP_DESTROY(pthread_rwlock_destroy, pthread_rwlock_t)

WRAP_LOCK(C11, mtx_lock, (mtx_t *lock), (lock), REAL(mtx_trylock), true)
WRAP_LOCK(C11, mtx_timedlock, (mtx_t *lock, DEADLINE), (lock, deadline), REAL(mtx_trylock), true)
WRAP_TRY(C11, mtx_trylock, mtx_t)
WRAP_UNLOCK(mtx_unlock, mtx_t)
WRAP_INIT(mtx_init, (mtx_t *lock, int type), (lock, type))
/* clang-format on */

/* A wait lets its mutex go, and has it back when it returns or is cancelled. */
struct condition_wait {
    const char *name; /* NULL if it is not recorded */
    const void *lock;
    struct call call;
};

INLINE struct condition_wait begin_wait(const char *function, const void *lock)
{
    const char *name = is_recorded(lock) ? name_of(lock) : NULL;

    if (name)
        (evlog_lock_released)(lock);
    if (!is_on(GROUP_LOCKS))
        name = NULL;
    return (struct condition_wait){name, lock, begin_call(name, function, EVLOG_WAIT_OTHER)};
}

static void end_wait(const struct condition_wait *wait)
{
    end_call(&wait->call);
    if (wait->name && wait->call.error != EPERM)
        record_outcome(wait->name, wait->lock, wait->call.error != ENOTRECOVERABLE);
}

#define PTHREAD_ERROR result
#define C11_ERROR (result == thrd_success ? 0 : result == thrd_timedout ? ETIMEDOUT : EINVAL)

#define WRAP_WAIT(family, function, parameters, arguments)              \
    WRAPPER int function parameters                                     \
    {                                                                   \
        struct condition_wait wait __attribute__((cleanup(end_wait))) = \
            begin_wait(#function, lock);                                \
        int result = REAL(function) arguments;                          \
        wait.call.error = family##_ERROR;                               \
        return result;                                                  \
    }

/* clang-format off */
#define CONDITION pthread_cond_t *condition, pthread_mutex_t *lock
WRAP_WAIT(PTHREAD, pthread_cond_wait, (CONDITION), (condition, lock))
WRAP_WAIT(PTHREAD, pthread_cond_timedwait, (CONDITION, DEADLINE), (condition, lock, deadline))
WRAP_WAIT(PTHREAD, pthread_cond_clockwait, (CONDITION, clockid_t clock, DEADLINE),
          (condition, lock, clock, deadline))
WRAP_WAIT(C11, cnd_wait, (cnd_t *condition, mtx_t *lock), (condition, lock))
WRAP_WAIT(C11, cnd_timedwait, (cnd_t *condition, mtx_t *lock, DEADLINE),
          (condition, lock, deadline))
/* clang-format on */

/* NOLINTEND(bugprone-macro-parentheses) */
