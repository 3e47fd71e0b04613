#include "writer/local/bus_guard.h"

#include "writer/process.h"

#include <sys/mman.h>

/* In the low bits of an area's address. */
#define DETACHING 1U
#define DETACHED 2U

/*
 * A host's handler may pass a signal on to the one that it replaced, which may be the guard's. So
 * the guard has a different function for each action that it has replaced, and no chain can loop.
 */
#define HANDLERS 8

static _Atomic uintptr_t areas[GUARDED_PAGE + 1];
static void (*fault_listener)(void *context);
static void *fault_context;
static struct sigaction host_actions[HANDLERS];
static unsigned handlers_used;
static uint32_t most_segments; /* that were ever watched, also before a fork */

/* The thread's mask as evlog_bus_guard_unblock() left it, or 0. */
static _Thread_local uint64_t unblocked_mask __attribute__((tls_model("initial-exec")));

static size_t size_of(uint32_t area)
{
    return area == GUARDED_PAGE ? (size_t)getpagesize() : SEGMENT_SIZE;
}

static uintptr_t address_in(uintptr_t entry)
{
    return entry & ~(uintptr_t)(DETACHING | DETACHED);
}

void evlog_bus_guard_watch(uint32_t area, void *address)
{
    areas[area] = (uintptr_t)address;
    /*
     * Threads unblock SIGBUS whenever `guarded_segments` is above 0, so it is raised only for a
     * segment that the handler really guards.
     */
    if (!address || area == GUARDED_PAGE)
        return;
    if (area >= evlog_process.guarded_segments)
        evlog_process.guarded_segments = area + 1;
    if (area >= most_segments)
        most_segments = area + 1;
}

bool evlog_bus_guard_is_mapped(uint32_t area)
{
    uintptr_t entry = areas[area];

    return entry && entry == address_in(entry);
}

void evlog_bus_guard_detach(uint32_t area)
{
    uintptr_t address = address_in(areas[area]), expected = address;

    /* Only once, since a second replacement would wipe what has been stored since the first. */
    if (address && atomic_compare_exchange_strong(&areas[area], &expected, address | DETACHING)) {
        SYSTEM(mmap, address, size_of(area), PROT_READ | PROT_WRITE,
               MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1, 0L);
        areas[area] = address | DETACHED;
    }
    /* A sleep, since this thread may be real-time and have interrupted the one that it waits for.
     */
    while (areas[area] & DETACHING)
        SYSTEM(nanosleep, &(struct timespec){.tv_nsec = 50000}, NULL);
}

static bool holds(uint32_t area, const void *address)
{
    uintptr_t start = address_in(areas[area]);

    return start && (uintptr_t)address - start < size_of(area);
}

/* A forked child has none of the areas, and its count of them is 0. */
static bool mend(const void *address)
{
    uint32_t count = evlog_process.guarded_segments, area = 0;

    while (area < count && !holds(area, address))
        area++;
    if (area == count && (!count || !holds(area = GUARDED_PAGE, address)))
        return false;
    if (evlog_bus_guard_is_mapped(area))
        fault_listener(fault_context);
    evlog_bus_guard_detach(area);
    return true;
}

static uint64_t bits_of(const sigset_t *mask)
{
    return load64((const uint8_t *)mask);
}

void evlog_bus_guard_unblock(sigset_t *mask)
{
    if (sigismember(mask, SIGBUS)) {
        sigdelset(mask, SIGBUS);
        unblocked_mask = bits_of(mask) | (uint64_t)1 << (SIGBUS - 1);
    }
}

void evlog_bus_guard_protect_thread(void)
{
    sigset_t mask;

    if (!evlog_process.guarded_segments || pthread_sigmask(SIG_BLOCK, NULL, &mask) ||
        !sigismember(&mask, SIGBUS))
        return;
    evlog_bus_guard_unblock(&mask);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
}

/* The library's own threads, and a thread that holds its lock, block every other signal. */
static bool was_meant_to_be_blocked(const sigset_t *mask)
{
    return (bits_of(mask) | (uint64_t)1 << (SIGBUS - 1)) == unblocked_mask ||
           (sigismember(mask, SIGSEGV) && sigismember(mask, SIGTERM) && sigismember(mask, SIGSYS));
}

static void send_again(siginfo_t *info)
{
    long pid = getpid();

    if (info->si_code == SI_TKILL)
        SYSTEM(rt_tgsigqueueinfo, pid, SYSTEM(gettid, 0), SIGBUS, info);
    /* The kernel lets only the main thread queue a signal with the original sender's details. */
    else if (SYSTEM(rt_sigqueueinfo, pid, SIGBUS, info))
        SYSTEM(kill, pid, SIGBUS);
}

static void pass_on(struct sigaction *action, int number, siginfo_t *info, void *context)
{
    bool is_sent = info && (info->si_code <= 0 || info->si_code == BUS_MCEERR_AO);
    struct sigaction host = *action;

    if (is_sent && context && was_meant_to_be_blocked(&((ucontext_t *)context)->uc_sigmask)) {
        sigset_t only;

        sigemptyset(&only);
        sigaddset(&only, SIGBUS);
        pthread_sigmask(SIG_BLOCK, &only, NULL);
        sigaddset(&((ucontext_t *)context)->uc_sigmask, SIGBUS);
        send_again(info);
    } else if (host.sa_handler != SIG_DFL && host.sa_handler != SIG_IGN) {
        if (host.sa_flags & SA_RESETHAND)
            action->sa_handler = SIG_DFL;
        if (host.sa_flags & SA_SIGINFO)
            host.sa_sigaction(number, info, context);
        else
            host.sa_handler(number);
    } else if (host.sa_handler == SIG_DFL || !is_sent) {
        /* A fault happens again on return, and then ends the process with its own address. */
        evlog_process.guarded_segments = 0;
        sigaction(SIGBUS, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
        if (is_sent || !info)
            raise(SIGBUS);
    }
}

static void handle(unsigned handler, int number, siginfo_t *info, void *context)
{
    int saved = errno;
    bool is_mended = info && info->si_code > 0 && mend(info->si_addr);

    errno = saved;
    if (!is_mended)
        pass_on(&host_actions[handler], number, info, context);
}

#define HANDLER(n)                                                      \
    static void handler_##n(int number, siginfo_t *info, void *context) \
    {                                                                   \
        handle(n, number, info, context);                               \
    }

HANDLER(0)
HANDLER(1)
HANDLER(2)
HANDLER(3)
HANDLER(4)
HANDLER(5)
HANDLER(6)
HANDLER(7)

static void (*const handlers[HANDLERS])(int, siginfo_t *, void *) = {
    handler_0, handler_1, handler_2, handler_3, handler_4, handler_5, handler_6, handler_7,
};

/* Returns HANDLERS if the action is the host's. */
static unsigned handler_of(const struct sigaction *action)
{
    unsigned handler = 0;

    while (handler < HANDLERS && action->sa_sigaction != handlers[handler])
        handler++;
    return handler;
}

/*
 * Returns the guard's handler that passes signals on to this action of the host's, taking an unused
 * handler if there is none yet. Returns HANDLERS if all are taken.
 */
static unsigned handler_for(const struct sigaction *host)
{
    unsigned handler = 0;

    while (handler < handlers_used && (host_actions[handler].sa_handler != host->sa_handler ||
                                       host_actions[handler].sa_flags != host->sa_flags))
        handler++;
    if (handler == handlers_used && handler < HANDLERS)
        host_actions[handlers_used++] = *host;
    return handler;
}

void evlog_bus_guard_renew(void)
{
    struct sigaction host, displaced;
    unsigned handler;

    if (!evlog_process.guarded_segments || sigaction(SIGBUS, NULL, &host) ||
        handler_of(&host) < HANDLERS || (handler = handler_for(&host)) == HANDLERS)
        return;

    /* The host's handler is to run with the mask and on the stack that it asked for. */
    bool has_handler = host.sa_handler != SIG_DFL && host.sa_handler != SIG_IGN;
    struct sigaction guard = {
        .sa_sigaction = handlers[handler],
        .sa_mask = host.sa_mask,
        .sa_flags =
            SA_SIGINFO | (has_handler ? host.sa_flags & (SA_ONSTACK | SA_RESTART | SA_NODEFER)
                                      : SA_ONSTACK | SA_RESTART),
    };
    /* If the host has changed its action this very moment, that one stands until the next try. */
    if (!sigaction(SIGBUS, &guard, &displaced) && displaced.sa_handler != host.sa_handler)
        sigaction(SIGBUS, &displaced, NULL);
}

void evlog_bus_guard_start(void (*on_fault)(void *context), void *context)
{
    fault_listener = on_fault;
    fault_context = context;
    /* These are a parent's, if this is a forked child. */
    for (uint32_t area = 0; area < most_segments; area++)
        areas[area] = 0;
    areas[GUARDED_PAGE] = 0;
    evlog_process.guarded_segments = 1;
    evlog_bus_guard_renew();
}

void evlog_bus_guard_stop(void)
{
    struct sigaction current;

    evlog_process.guarded_segments = 0;
    if (!sigaction(SIGBUS, NULL, &current) && handler_of(&current) < HANDLERS)
        sigaction(SIGBUS, &host_actions[handler_of(&current)], NULL);
}
