/*
 * Programs that a sampler could harm. Each checks that it is unharmed, and prints the CPU time that
 * it has used, in nanoseconds. With LINKED it makes events of its own.
 */
#include "../../record/scenario.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#ifndef LINKED
#define EVLOG_DISABLE
#endif
#include <evlog.h>

#define PAGE 4096
#define FOR_MS(ms) for (int64_t until = cpu_ns() + (ms)*1000000L; cpu_ns() < until;)

static _Atomic int caught[NSIG];

static int64_t read_clock(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000L + now.tv_nsec;
}

static int64_t cpu_ns(void)
{
    return read_clock(CLOCK_THREAD_CPUTIME_ID);
}

static NAMED void spin(int turns)
{
    TIMES(turns)
    KEEP(turn);
}

static void burn(int ms)
{
    errno = EDOM;
    FOR_MS(ms)
    spin(50000);
    CHECK(errno == EDOM);
}

static uint64_t kernel_mask(void)
{
    uint64_t mask;

    syscall(SYS_rt_sigprocmask, SIG_BLOCK, NULL, &mask, sizeof mask);
    return mask;
}

static void block_all(sigset_t *all)
{
    sigfillset(all);
    CHECK(pthread_sigmask(SIG_SETMASK, all, NULL) == 0);
}

static void count_signal(int number)
{
    caught[number]++;
}

static int count_lines(const char *path, const char *start)
{
    FILE *file = fopen(path, "r");
    char line[4096];
    int count = 0;

    while (file && fgets(line, sizeof line, file))
        count += strncmp(line, start, strlen(start)) == 0;
    if (file)
        fclose(file);
    return count;
}

/*
 * In a linked program, a thread that makes no event has no timer until the library's thread finds
 * it, and that thread may be held up. This waits for at most two seconds.
 */
static void await_timer(void)
{
#ifdef LINKED
    char line[64];

    snprintf(line, sizeof line, "notify: signal/tid.%d\n", gettid());
    for (int turn = 0; turn < 200 && !count_lines("/proc/self/timers", line); turn++)
        usleep(10000);
#endif
}

static void phases(void)
{
    evlog_begin("short");
    burn(100);
    evlog_end("short");
    evlog_begin("long");
    burn(300);
    evlog_end("long");
}

/* It makes no event. */
static void *work_with_signals_blocked(void *unused)
{
    sigset_t all;

    block_all(&all);

    uint64_t mask = kernel_mask();
    burn(400);
    CHECK(kernel_mask() == mask);
    return unused;
}

static void *block_signals_and_work_once_timed(void *unused)
{
    sigset_t all;

    block_all(&all);
    await_timer();
    return work_with_signals_blocked(unused);
}

static void blocks(void)
{
    pthread_t first = start_thread(block_signals_and_work_once_timed, NULL);

    pthread_join(start_thread(block_signals_and_work_once_timed, NULL), NULL);
    pthread_join(first, NULL);
}

static void handles_every_signal(void)
{
    for (int number = 1; number < NSIG; number++)
        signal(number, count_signal);
    CHECK(setitimer(ITIMER_PROF, &(struct itimerval){{0, 10000}, {0, 10000}}, NULL) == 0);
    burn(200);
    for (int number = 1; number < NSIG; number++)
        CHECK(number == SIGPROF ? caught[number] > 5 : !caught[number]);
}

static void resets(void)
{
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_IGN);
    burn(100);
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    burn(100);
}

static void resets_by_system_call(void)
{
    uint64_t action[4] = {0};

    burn(20);
    for (int number = 1; number < NSIG; number++)
        syscall(SYS_rt_sigaction, number, action, NULL, sizeof *action);
    burn(50);
}

static void blocks_by_system_call(void)
{
    uint64_t all = UINT64_MAX;

    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, NULL, sizeof all);
    burn(50);
}

static void waits_for_signals(void)
{
    struct signalfd_siginfo info;
    sigset_t all;

    block_all(&all);

    int fd = signalfd(-1, &all, SFD_NONBLOCK);
    TIMES(20)
    {
        burn(10);
        CHECK(sigtimedwait(&all, NULL, &(struct timespec){0}) == -1 && errno == EAGAIN);
        CHECK(read(fd, &info, sizeof info) == -1 && errno == EAGAIN);
    }
}

static void sleeps(void)
{
    const struct timespec moment = {.tv_nsec = 1000};
    sigset_t none;

    sigemptyset(&none);
    FOR_MS(200)
    {
        spin(20000);
        CHECK(ppoll(NULL, 0, &moment, &none) == 0 && nanosleep(&moment, NULL) == 0);
    }
}

static _Atomic int is_burning;

static void *burn_until_cancelled(void *unused)
{
    await_timer();
    is_burning = 1;
    for (;; pthread_testcancel())
        burn(1);
    return unused;
}

/* glibc does both by signals of its own. */
static void changes_user_and_cancels(void)
{
    pthread_t thread = start_thread(burn_until_cancelled, NULL);

    while (!is_burning)
        usleep(1000);
    TIMES(50)
    {
        burn(4);
        CHECK(setuid(getuid()) == 0);
    }
    CHECK(pthread_cancel(thread) == 0 && pthread_join(thread, NULL) == 0);
}

static void inspects_itself(void)
{
    char text[4096] = "";
    uint64_t pending;
    int timers = open("/proc/self/timers", O_RDONLY);

    syscall(SYS_rt_sigpending, &pending, sizeof pending);
    CHECK(!pending && !kernel_mask() && (timers < 0 || read(timers, text, sizeof text) == 0));
    burn(6);
    _exit(0);
}

/* The argument is a static build of this program, which nothing can trace. */
static void exec_inspection(int number)
{
    char *arguments[] = {scenario_arguments[0], "inspects-itself", NULL}, *environment[] = {NULL};
    sigset_t own;

    sigemptyset(&own);
    sigaddset(&own, SIGUSR1);
    sigprocmask(SIG_UNBLOCK, &own, NULL);
    (void)number;
    burn(9);
    execve(arguments[0], arguments, environment);
    CHECK(!"the exec succeeds");
}

/* The page below the stack is protected. */
static void use_signal_stack(size_t size, void (*handler)(int))
{
    char *area =
        mmap(NULL, PAGE + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    CHECK(mprotect(area, PAGE, PROT_NONE) == 0);
    CHECK(!sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK},
                     NULL));
    CHECK(sigaltstack(&(stack_t){.ss_sp = area + PAGE, .ss_size = size}, NULL) == 0);
}

static void forks_and_execs(void)
{
    TIMES(10)
    {
        int status;

        if (fork() == 0) {
            evlog_emit("child", NULL, 0);
            burn(20);
            if (turn % 2)
                exec_inspection(0);
            use_signal_stack(30000, exec_inspection);
            raise(SIGUSR1);
        }
        CHECK(wait(&status) > 0 && status == 0);
    }
}

static size_t signal_frame_size;

static void measure_frame(int number)
{
    stack_t stack;

    (void)number;
    sigaltstack(NULL, &stack);
    signal_frame_size = (size_t)((char *)stack.ss_sp + stack.ss_size - (char *)&stack);
}

static void burn_in_handler(int number)
{
    (void)number;
    burn(100);
}

/* The argument is how many signals the stack has room for, beside a kibibyte. */
static void small_signal_stack(void)
{
    /* The first call of a function takes much stack. */
    burn(0);
    use_signal_stack(1 << 20, measure_frame);
    raise(SIGUSR1);
    use_signal_stack((size_t)atoi(scenario_arguments[0]) * signal_frame_size + 1024,
                     burn_in_handler);
    raise(SIGUSR1);
    raise(SIGUSR1);
}

/* No signal fits on it, which the program never finds out. */
static void tiny_signal_stack(void)
{
    static char stack[5120];

    for (size_t size = 2048;
         sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = size}, NULL) && size < sizeof stack;)
        size += 1024;
    burn(200);
}

static void burn_as_coroutine(void)
{
    burn(200);
}

static void *run_on_a_tiny_stack(void *unused)
{
    char *area = mmap(NULL, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ucontext_t thread, coroutine;

    use_signal_stack(32 << 10, count_signal);
    burn(0);
    CHECK(mprotect(area, PAGE, PROT_NONE) == 0 && getcontext(&coroutine) == 0);
    coroutine.uc_stack = (stack_t){.ss_sp = area + PAGE, .ss_size = 1024};
    coroutine.uc_link = &thread;
    makecontext(&coroutine, burn_as_coroutine, 0);
    CHECK(swapcontext(&thread, &coroutine) == 0);
    return unused;
}

/* It does what Go's runtime does, in the same order. */
static void has_tiny_coroutines(void)
{
    struct sigaction action = {.sa_handler = count_signal, .sa_flags = SA_ONSTACK};

    CHECK(sigaction(SIGURG, &action, NULL) == 0);
    pthread_join(start_thread(run_on_a_tiny_stack, NULL), NULL);
}

static void allocates_and_loads(void)
{
    FOR_MS(300)
    {
        void *library = dlopen("libm.so.6", RTLD_NOW);

        TIMES(300)
        {
            void *block = malloc(16 + 8 * (size_t)turn);

            KEEP(block);
            free(block);
        }
        CHECK(library && dlclose(library) == 0);
    }
}

static void floods(void)
{
    long count = 0;

    FOR_MS(200)
    {
        TIMES(1000)
        evlog_counter("count", count++);
        evlog_printf("%s", "slower");
        spin(100000);
    }
    fprintf(stderr, "%ld\n", count + count / 1000);
}

static void flushes(void)
{
    FOR_MS(200)
    {
        evlog_thread_name("named");
        evlog_flush();
    }
}

static _Atomic int is_confined;

static void *burn_across_confinement(void *unused)
{
    while (!is_confined)
        burn(1);
    burn(50);
    return unused;
}

static void confines(void)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_rt_sigreturn, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_timer_delete, 1, 0),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS),
    };
    pthread_t thread = start_thread(burn_across_confinement, NULL);

    burn(50);
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC,
                  &(struct sock_fprog){sizeof steps / sizeof *steps, steps}) == 0);
    is_confined = 1;
    burn(50);
    pthread_join(thread, NULL);
}

static void gets_no_timer(void)
{
    CHECK(setrlimit(RLIMIT_SIGPENDING, &(struct rlimit){0}) == 0);
    pthread_join(start_thread(work_with_signals_blocked, NULL), NULL);
}

static void *emit_once(void *unused)
{
    evlog_emit("thread", NULL, 0);
    return unused;
}

static void gets_no_timer_at_its_end(void)
{
    CHECK(setrlimit(RLIMIT_SIGPENDING, &(struct rlimit){0}) == 0);
    pthread_join(start_thread(emit_once, NULL), NULL);
}

static void *burn_briefly(void *unused)
{
    evlog_emit("thread", NULL, 0);
    burn(10);
    return unused;
}

static void threads_come_and_go(void)
{
    pthread_t threads[12];

    TIMES(12)
    threads[turn] = start_thread(burn_briefly, NULL);
    TIMES(12)
    pthread_join(threads[turn], NULL);
    TIMES(30)
    pthread_join(start_thread(burn_briefly, NULL), NULL);
    CHECK(count_lines("/proc/self/timers", "ID:") < 12);
}

static void closes(void)
{
    burn(50);
    CHECK(evlog_close() == 0 && count_lines("/proc/self/timers", "ID:") == 0);
    burn(50);
    CHECK(evlog_open("second.evl", NULL) == 0);
    burn(100);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"phases", phases},
        {"blocks", blocks},
        {"handles-every-signal", handles_every_signal},
        {"resets", resets},
        {"resets-by-system-call", resets_by_system_call},
        {"blocks-by-system-call", blocks_by_system_call},
        {"waits-for-signals", waits_for_signals},
        {"sleeps", sleeps},
        {"changes-user-and-cancels", changes_user_and_cancels},
        {"inspects-itself", inspects_itself},
        {"forks-and-execs", forks_and_execs},
        {"small-signal-stack", small_signal_stack},
        {"tiny-signal-stack", tiny_signal_stack},
        {"allocates-and-loads", allocates_and_loads},
        {"has-tiny-coroutines", has_tiny_coroutines},
        {"floods", floods},
        {"flushes", flushes},
        {"confines", confines},
        {"gets-no-timer", gets_no_timer},
        {"gets-no-timer-at-its-end", gets_no_timer_at_its_end},
        {"threads-come-and-go", threads_come_and_go},
        {"closes", closes},
        {0}};
    int status = run_scenario(scenarios, argc, argv);

    printf("%lld\n", (long long)read_clock(CLOCK_PROCESS_CPUTIME_ID));
    return status;
}
