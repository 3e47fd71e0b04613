/* Knows nothing of evlog. It runs itself, and shuts itself in, in the ways that servers do. */
#include "scenario.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/filter.h>
#include <linux/io_uring.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
#include <wordexp.h>

#define NOBODY 65534
#define UNWANTED_DESCRIPTOR 77

static pthread_mutex_t tally = PTHREAD_MUTEX_INITIALIZER;
static char self[4096];
static char *const counting[] = {self, "count", NULL};
static char *const no_environment[] = {NULL};
static _Alignas(16) char child_stack[1 << 18];

static void count(void)
{
    TIMES(10)
    {
        pthread_mutex_lock(&tally);
        pthread_mutex_unlock(&tally);
    }
}

static bool is_asked(const char *word)
{
    for (char **argument = scenario_arguments; *argument; argument++)
        if (strcmp(*argument, word) == 0)
            return true;
    return false;
}

static void await_success(pid_t pid)
{
    int status = -1;

    CHECK(pid > 0 && waitpid(pid, &status, 0) == pid);
    CHECK(status == 0);
}

/* As a launcher does that is linked statically, or that makes its own system calls. */
static long (*unwrapped_syscall(void))(long, ...)
{
    long (*function)(long, ...);

    *(void **)&function = dlsym(dlopen("libc.so.6", RTLD_LAZY | RTLD_NOLOAD), "syscall");
    return function;
}

static int count_in_clone(void *unused)
{
    count();
    return unused != NULL;
}

static void run_by_shell(void)
{
    char command[sizeof self + 32];
    wordexp_t words;

    snprintf(command, sizeof command, is_asked("wordexp") ? "$('%s' count)" : "'%s' count", self);
    clearenv();
    /* NOLINTBEGIN(cert-env33-c) */
    if (is_asked("system"))
        CHECK(system(command) == 0);
    else if (is_asked("popen"))
        CHECK(pclose(popen(command, "r")) == 0);
    else
        CHECK(wordexp(command, &words, WRDE_SHOWERR) == 0);
    /* NOLINTEND(cert-env33-c) */
    CHECK(!environ);
}

static void run_by_spawn(void)
{
    __typeof__(posix_spawn) *spawn;
    posix_spawn_file_actions_t actions;
    int child, status;

    *(void **)&spawn = dlsym(RTLD_DEFAULT, scenario_arguments[0]);
    posix_spawn_file_actions_init(&actions);
    if (is_asked("closing")) {
        CHECK(dup2(STDIN_FILENO, UNWANTED_DESCRIPTOR) >= 0);
        posix_spawn_file_actions_addclosefrom_np(&actions, 3);
    }
    CHECK(spawn(&child, self, &actions, NULL, counting, no_environment) == 0);
    CHECK(wait(&status) > 0 && status == 0);
}

static void run_by_copy(void)
{
    const int flags = SIGCHLD | (is_asked("own-network") ? CLONE_NEWNET : 0);
    pid_t pid = is_asked("clone")
                    ? clone(count_in_clone, child_stack + sizeof child_stack, flags, NULL)
                : is_asked("_Fork") ? _Fork()
                                    : (pid_t)syscall(SYS_clone, flags, 0, 0, 0, 0);

    if (pid == 0)
        _exit(count_in_clone(NULL));
    await_success(pid);
}

static void run_by_exec(void)
{
    if (is_asked("closefrom"))
        closefrom(3);
    if (is_asked("close_range"))
        CHECK(close_range(3, ~0U, 0) == 0);
    if (is_asked("SYS_close_range"))
        CHECK(syscall(SYS_close_range, 3, ~0U, 0) == 0);
    for (int fd = 3; fd < 2048 && is_asked("close"); fd++)
        CHECK(close(fd) < 0 && errno == EBADF);
    for (int fd = 3; fd < 2048 && is_asked("FD_CLOEXEC"); fd++)
        fcntl(fd, F_SETFD, FD_CLOEXEC);

    if (is_asked("unwrapped"))
        unwrapped_syscall()(SYS_close_range, 3, ~0U, 0);

    if (is_asked("execveat"))
        execveat(open("/", O_PATH | O_CLOEXEC), self + 1, counting, no_environment, 0);
    else if (is_asked("fexecve"))
        fexecve(open(self, O_PATH | O_CLOEXEC), counting, no_environment);
    else if (is_asked("SYS_execve"))
        syscall(SYS_execve, self, counting, no_environment);
    else
        execve(self, counting, no_environment);
    exit(1);
}

/* Has another process count, or this one after an exec. The first argument says how. */
static void launch(void)
{
    if (is_asked("own-network") && !is_asked("clone") && !is_asked("SYS_clone"))
        CHECK(unshare(CLONE_NEWNET) == 0);
    if (is_asked("as-nobody"))
        CHECK(setgroups(0, NULL) == 0 && setgid(NOBODY) == 0 && setuid(NOBODY) == 0);

    if (is_asked("system") || is_asked("popen") || is_asked("wordexp"))
        run_by_shell();
    else if (strstr(scenario_arguments[0], "spawn"))
        run_by_spawn();
    else if (is_asked("clone") || is_asked("SYS_clone") || is_asked("_Fork"))
        run_by_copy();
    else
        run_by_exec();
}

#define LOAD_NUMBER BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0)
#define ANSWER(verdict) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_##verdict)
#define ON(call, verdict) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), ANSWER(verdict)
#define INSTALL(...)                                                        \
    do {                                                                    \
        struct sock_filter steps[] = {LOAD_NUMBER, __VA_ARGS__};            \
        install(&(struct sock_fprog){sizeof steps / sizeof *steps, steps}); \
    } while (0)

static void install(const struct sock_fprog *filter)
{
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    if (is_asked("prctl"))
        CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, filter) == 0);
    else
        CHECK((is_asked("unwrapped") ? unwrapped_syscall() : syscall)(
                  SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, filter) == 0);
}

static void allow_with_libseccomp(void)
{
    void *library = dlopen("libseccomp.so.2", RTLD_NOW);
    void *(*start)(unsigned verdict);
    int (*add)(void *filter, unsigned verdict, int call, unsigned conditions, ...);
    int (*load)(void *filter);

    *(void **)&start = dlsym(library, "seccomp_init");
    *(void **)&add = dlsym(library, "seccomp_rule_add");
    *(void **)&load = dlsym(library, "seccomp_load");

    void *filter = start(SECCOMP_RET_KILL_PROCESS);
    CHECK(add(filter, SECCOMP_RET_ALLOW, SYS_write, 0) == 0);
    CHECK(add(filter, SECCOMP_RET_ALLOW, SYS_exit_group, 0) == 0);
    CHECK(load(filter) == 0);
}

/* Does enough to fill any buffer, with no system call. */
static void serve(void)
{
    TIMES(100000)
    {
        pthread_mutex_t *mutex = calloc(1, sizeof(pthread_mutex_t));

        pthread_mutex_lock(mutex);
        pthread_mutex_unlock(mutex);
        free(mutex);
    }
    CHECK(write(STDOUT_FILENO, "served\n", 7) == 7);
}

static void confined_worker(void)
{
    void *first_block = malloc(1);
    pid_t pid = fork();

    KEEP(first_block);
    free(first_block);
    count();
    if (pid != 0) {
        await_success(pid);
        return;
    }
    if (is_asked("no-files"))
        CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, 0}) == 0);
    if (is_asked("strict"))
        CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0);
    else if (is_asked("libseccomp"))
        allow_with_libseccomp();
    else
        INSTALL(ON(write, ALLOW), ON(exit_group, ALLOW), ANSWER(KILL_PROCESS));
    serve();
    if (is_asked("strict"))
        syscall(SYS_exit, 0);
    (is_asked("exit") ? exit : _exit)(0);
}

static int pipe_ends[2];

static void *end_when_told(void *unused)
{
    char byte;

    count();
    CHECK(read(pipe_ends[0], &byte, 1) == 1);
    return unused;
}

/* Threads end and begin, and a child comes and goes, under a filter of all the threads. */
static void confined_family(void)
{
    CHECK(pipe(pipe_ends) == 0);

    pthread_t early = start_thread(end_when_told, NULL);
    INSTALL(ON(getpid, KILL_PROCESS), ON(gettid, KILL_PROCESS), ON(prctl, KILL_PROCESS),
            ON(socket, KILL_PROCESS), ON(socketpair, KILL_PROCESS), ON(getrusage, KILL_PROCESS),
            ON(clock_gettime, KILL_PROCESS), ON(readlinkat, KILL_PROCESS), ANSWER(ALLOW));
    pthread_t late = start_thread(end_when_told, NULL);
    CHECK(write(pipe_ends[1], "go", 2) == 2);
    CHECK(pthread_join(early, NULL) == 0 && pthread_join(late, NULL) == 0);

    pid_t pid = fork();
    serve();
    if (pid)
        await_success(pid);
}

static pthread_barrier_t both_ready;

static void *forbid_opening(void *delay_us)
{
    pthread_barrier_wait(&both_ready);
    usleep((useconds_t)(uintptr_t)delay_us);
    INSTALL(ON(openat, KILL_PROCESS), ANSWER(ALLOW));
    return NULL;
}

/* Two threads each install a filter for all, at nearly the same time. */
static void confined_twice(void)
{
    pthread_barrier_init(&both_ready, NULL, 2);

    pthread_t second = start_thread(forbid_opening, (void *)500);
    forbid_opening(NULL);
    CHECK(pthread_join(second, NULL) == 0);
}

/* Runs the command after "--" under a filter that kills for a socket, or only for a reboot. */
static void filtered(void)
{
    char **command = scenario_arguments;

    while (strcmp(*command++, "--") != 0)
        continue;
    if (is_asked("harmless"))
        INSTALL(ON(reboot, KILL_PROCESS), ANSWER(ALLOW));
    else
        INSTALL(ON(socket, KILL_PROCESS), ON(madvise, KILL_PROCESS), ANSWER(ALLOW));
    if (is_asked("unwrapped"))
        unwrapped_syscall()(SYS_execve, command[0], command, environ);
    else
        execv(command[0], command);
    exit(1);
}

static void use_io_uring(void)
{
    struct io_uring_params parameters = {0};
    int (*make)(unsigned entries, void *ring, unsigned flags);
    uint64_t ring[128];

    *(void **)&make = dlsym(RTLD_DEFAULT, "io_uring_queue_init");
    exit((make ? make(4, ring, 0) : syscall(SYS_io_uring_setup, 4, &parameters)) < 0);
}

static void load_apart(void)
{
    CHECK(dlmopen(LM_ID_NEWLM, "libm.so.6", RTLD_LAZY) != NULL);
}

static void count_in_child(void)
{
    CHECK(fcntl(UNWANTED_DESCRIPTOR, F_GETFD) < 0);
    count();
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"count", count_in_child}, {"launch", launch},          {"worker", confined_worker},
        {"filtered", filtered},    {"family", confined_family}, {"io_uring", use_io_uring},
        {"dlmopen", load_apart},   {"twice", confined_twice},   {NULL, NULL},
    };

    snprintf(self, sizeof self, "%s", argv[0]);
    return run_scenario(scenarios, argc, argv);
}
