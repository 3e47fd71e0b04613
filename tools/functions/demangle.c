/*
 * Demangles with libiberty, which can do so without allocating. It takes up to hundreds of KiB of
 * stack instead, which a signal handler or a coroutine may not have, so it gets a stack of its own.
 */
#include <evlog/hooks.h>

#include <libiberty/demangle.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

/* Enough for the longest symbol. Only what is used takes memory. */
#define STACK_SIZE (4 << 20)

/* libevlog's lock guards this. */
static struct {
    const char *symbol;
    char *to, *end;
    bool is_done;
    void *stack;
    ucontext_t caller, own;
} job;

static void append(const char *text, size_t size, void *unused)
{
    size_t room = (size_t)(job.end - job.to);

    (void)unused;
    job.to = mempcpy(job.to, text, size < room ? size : room);
    *job.to = '\0';
}

/* Without its parameters, a name has no return type before it either, so "std::*" matches it. */
static void demangle(void)
{
    job.is_done = cplus_demangle_v3_callback(job.symbol, DMGL_NO_RECURSE_LIMIT, append, NULL);
}

bool evlog_hook_demangle_(const char *symbol, char *name, size_t size)
{
    if (strncmp(symbol, "_Z", 2) != 0)
        return false;
    if (!job.stack || job.stack == MAP_FAILED)
        job.stack = mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (job.stack == MAP_FAILED || getcontext(&job.own) != 0)
        return false;
    job.symbol = symbol;
    job.to = name;
    job.end = name + size - 1;
    job.own.uc_stack = (stack_t){.ss_sp = job.stack, .ss_size = STACK_SIZE};
    job.own.uc_link = &job.caller;
    makecontext(&job.own, demangle, 0);
    return swapcontext(&job.caller, &job.own) == 0 && job.is_done && job.to > name;
}
