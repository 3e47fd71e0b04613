/* Knows nothing of evlog, and starts, ends and signals processes in every usual way. */
#include "scenario.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define SELF "/proc/self/exe"

static pthread_mutex_t tally = PTHREAD_MUTEX_INITIALIZER;

static void count(int times)
{
    TIMES(times)
    {
        pthread_mutex_lock(&tally);
        pthread_mutex_unlock(&tally);
    }
}

static void count_ten(void)
{
    count(10);
}

static void await_success(pid_t pid)
{
    int status;

    CHECK(pid > 0 && waitpid(pid, &status, 0) == pid && status == 0);
}

static char *const child_arguments[] = {"processes", "count", NULL};
static char *const no_environment[] = {NULL};

static pid_t run_by_vfork(void)
{
    pid_t pid = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */

    if (pid == 0) {
        close(-1); /* NOLINT(clang-analyzer-unix.Vfork): as shells do */
        execve(SELF, child_arguments, no_environment);
        _exit(1);
    }
    return pid;
}

/* Counts 1 + 2 + (10 + 3) + (4 + 10) + 10 + 10 + 10, in seven processes. */
static void family(void)
{
    pid_t pid;

    count(1);
    if ((pid = fork()) == 0) {
        count(2);
        exit(0);
    }
    await_success(pid);
    if ((pid = fork()) == 0) {
        await_success(run_by_vfork());
        count(3);
        _exit(0);
    }
    await_success(pid);
    if ((pid = fork()) == 0) {
        count(4);
        execl("/no/such/program", "none", NULL);
        execle(SELF, "processes", "count", NULL, (char *[]){"LD_PRELOAD=libm.so.6", NULL});
        _exit(1);
    }
    await_success(pid);
    CHECK(posix_spawn(&pid, SELF, NULL, NULL, child_arguments, no_environment) == 0);
    await_success(pid);
    await_success(run_by_vfork());
    clearenv();
    execv(SELF, child_arguments);
    exit(1);
}

static void spin_and_leave(void)
{
    struct timespec used;

    count(1);
    do
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    while (used.tv_sec == 0 && used.tv_nsec < 50000000);
    _exit(0);
}

static void crash(void)
{
    count(10);
    execl("/no/such/program", "none", NULL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    pthread_mutex_lock(&tally);
    raise((int)strtol(scenario_arguments[0], NULL, 10));
}

static void say(const char *line)
{
    CHECK(write(STDOUT_FILENO, line, strlen(line)) > 0);
}

static void await_line(void)
{
    char byte;

    CHECK(read(STDIN_FILENO, &byte, 1) == 1);
}

static void wait_for_input(void)
{
    count(10);
    say("ready\n");
    await_line();
}

/* Real-time signals queue, so none of them hides a second copy. SIGRTMIN + 1 ends it. */
static void count_signals(void)
{
    sigset_t set;
    int received = 0;

    sigfillset(&set);
    sigprocmask(SIG_BLOCK, &set, NULL);
    say("ready\n");
    while (sigwaitinfo(&set, NULL) == SIGRTMIN)
        received++;
    exit(received);
}

static void become_daemon(void)
{
    CHECK(daemon(0, 1) == 0);
    wait_for_input();
    count(5);
    await_success(run_by_vfork());
    CHECK(system("echo done") == 0); /* NOLINT(cert-env33-c) */
}

static void brood(void)
{
    TIMES(50)
    {
        pid_t pid = fork();

        if (pid == 0) {
            count(1);
            (turn % 2 ? exit : _exit)(0);
        }
        await_success(pid);
    }
    wait_for_input();
}

static void leave(int number)
{
    if (number == SIGUSR1)
        execve(SELF, child_arguments, no_environment);
    _exit(number == SIGUSR1);
}

/* The bytes of its stack that a child's handler takes. */
static size_t handler_stack(int number)
{
    const size_t size = 1 << 16;
    char *stack = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t pid = fork();

    if (pid == 0) {
        count(1);
        sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = size}, NULL);
        sigaction(number, &(struct sigaction){.sa_handler = leave, .sa_flags = SA_ONSTACK}, NULL);
        raise(number);
    }
    await_success(pid);

    size_t unused = 0;
    while (!stack[unused])
        unused++;
    return size - unused;
}

static void show_handler_stacks(void)
{
    printf("%zu %zu\n", handler_stack(SIGUSR1), handler_stack(SIGUSR2));
}

static void show_descriptors(void)
{
    for (int fd = 0; fd < 1024; fd++)
        if (fcntl(fd, F_GETFD) >= 0)
            printf("%d\n", fd);
}

static void *churn(void *done)
{
    TIMES(200)
    {
        void *block = malloc((size_t)(turn + 1) << 16);

        KEEP(block);
        free(block);
    }
    __atomic_store_n((int *)done, 1, __ATOMIC_RELAXED);
    return NULL;
}

/* Each new peak of the other thread has the RSS read. */
static void keep_lowest_descriptor(void)
{
    int done = 0, lowest = dup(0);
    pthread_t thread = start_thread(churn, &done);

    while (close(lowest) == 0 && !__atomic_load_n(&done, __ATOMIC_RELAXED))
        CHECK(dup(0) == lowest);
    pthread_join(thread, NULL);
}

/* Once it has a line, it fills its buffers while it cannot open any descriptor. */
static void count_without_descriptors(void)
{
    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, 0}) == 0);
    printf("%d\n", getppid());
    fflush(stdout);
    CHECK(getchar() == '\n');
    count(100000);
    puts("done");
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"count", count_ten},
        {"family", family},
        {"spin", spin_and_leave},
        {"brood", brood},
        {"crash", crash},
        {"wait", wait_for_input},
        {"count-signals", count_signals},
        {"daemon", become_daemon},
        {"stacks", show_handler_stacks},
        {"descriptors", show_descriptors},
        {"lowest-descriptor", keep_lowest_descriptor},
        {"no-descriptors", count_without_descriptors},
        {NULL, NULL},
    };

    return run_scenario(scenarios, argc, argv);
}
