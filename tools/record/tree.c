#include "record/tree.h"

#include "base/system.h"
#include "common/report.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* From the front to the keeper, with the number of the signal that the front got. */
#define RELAY SIGRTMAX

#define PERIOD_NS 500000000

/* The periods that the command's leftovers have to end before the user hears of them. */
#define GRACE_PERIODS 3

/* A signal to a process group reaches its members one by one. */
static const struct timespec group_delay = {.tv_nsec = 10000000};

/* Job control keeps its effect on the front. */
static sigset_t caught_signals(void)
{
    static const int kept[] = {SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT};
    sigset_t set;

    sigfillset(&set);
    for (size_t i = 0; i < sizeof kept / sizeof *kept; i++)
        sigdelset(&set, kept[i]);
    return set;
}

void tree_fill_standard_descriptors(void)
{
    int fd;

    do
        fd = open("/", O_PATH | O_CLOEXEC);
    while (fd >= 0 && fd <= STDERR_FILENO);
    if (fd >= 0)
        close(fd);
}

/* Closing a file could release a lock that this process holds on the command's behalf. */
static bool is_inherited_pipe(int fd)
{
    struct stat file;

    return fd > STDERR_FILENO && fcntl(fd, F_GETFD) == 0 && fstat(fd, &file) == 0 &&
           (S_ISFIFO(file.st_mode) || S_ISSOCK(file.st_mode));
}

/* So that the other ends of these pipes see the command close them. */
static void let_go_of_input_and_output(void)
{
    DIR *descriptors = opendir("/proc/self/fd");

    for (const struct dirent *entry; descriptors && (entry = readdir(descriptors));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);

        if (is_inherited_pipe(fd))
            close(fd);
    }
    if (descriptors)
        closedir(descriptors);
    close(STDIN_FILENO);
    close(STDOUT_FILENO);
    tree_fill_standard_descriptors();
}

_Noreturn void exit_like(int wait_status)
{
    int number = WTERMSIG(wait_status);
    sigset_t set;

    if (!WIFSIGNALED(wait_status))
        exit(WEXITSTATUS(wait_status));
    /* A core dump of this process would take the place of the command's. */
    prctl(PR_SET_DUMPABLE, 0);
    signal(number, SIG_DFL);
    sigemptyset(&set);
    sigaddset(&set, number);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    raise(number);
    exit(128 + number);
}

static _Noreturn void be_front(pid_t keeper)
{
    const sigset_t caught = caught_signals();
    int wait_status;

    let_go_of_input_and_output();
    while (waitpid(keeper, &wait_status, WNOHANG) != keeper) {
        int number = sigwaitinfo(&caught, NULL);

        if (number > 0 && number != SIGCHLD)
            sigqueue(keeper, RELAY, (union sigval){.sival_int = number});
    }
    exit_like(wait_status);
}

bool tree_become_keeper(struct tree *tree, void (*let_go)(void *context), void *context)
{
    const sigset_t caught = caught_signals();
    sigset_t all;
    pid_t keeper;

    *tree = (struct tree){.front = getpid()};
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &tree->first_child_action);
    sigprocmask(SIG_BLOCK, &caught, &tree->first_mask);
    keeper = fork();
    if (keeper < 0) {
        report("cannot start a process: %s", strerror(errno));
        return false;
    }
    if (keeper > 0) {
        let_go(context);
        be_front(keeper);
    }
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    prctl(PR_SET_PDEATHSIG, RELAY);
    /* A signal sent by name must reach the front alone, or it would pass for the group's. */
    prctl(PR_SET_NAME, "evlog-keeper");
    memset(program_invocation_short_name, '-', strlen(program_invocation_short_name));
    program_invocation_short_name = "evlog-record";
    return true;
}

int report_not_run(const char *name, int error)
{
    report("cannot run %s: %s", name,
           error == ENOENT && !strchr(name, '/') ? "command not found" : strerror(error));
    return error == ENOENT ? 127 : 126;
}

bool tree_start(struct tree *tree, const char *path, char **arguments)
{
    tree->pid = fork();
    if (tree->pid < 0) {
        report("cannot start a process: %s", strerror(errno));
        return false;
    }
    if (tree->pid == 0) {
        sigaction(SIGCHLD, &tree->first_child_action, NULL);
        sigprocmask(SIG_SETMASK, &tree->first_mask, NULL);
        execvp(path, arguments);
        _exit(report_not_run(path, errno));
    }
    let_go_of_input_and_output();
    tree->period_end_ns = clock_ns(CLOCK_MONOTONIC) + PERIOD_NS;
    return true;
}

static bool asks_to_stop(int number)
{
    struct sigaction action;

    /* As under nohup. */
    if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
        return false;
    return number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT ||
           number == SIGKILL;
}

/* Returns the signal that the front got, 0 if a child has changed, or -1 as a period ends. */
static int next_signal(struct tree *tree)
{
    struct timespec timeout = {.tv_nsec = tree->period_end_ns - clock_ns(CLOCK_MONOTONIC)};
    siginfo_t info;
    sigset_t set;

    if (timeout.tv_nsec <= 0) {
        tree->period_end_ns = clock_ns(CLOCK_MONOTONIC) + PERIOD_NS;
        return -1;
    }
    sigemptyset(&set);
    sigaddset(&set, SIGCHLD);
    sigaddset(&set, RELAY);
    if (sigtimedwait(&set, &info, &timeout) < 0)
        return 0;
    if (info.si_signo == SIGCHLD)
        return 0;
    if (info.si_code == SI_QUEUE)
        return info.si_value.sival_int;
    return getppid() == tree->front ? 0 : SIGKILL;
}

static bool was_sent_to_group(int number)
{
    sigset_t set;

    sigemptyset(&set);
    sigaddset(&set, number);
    return sigtimedwait(&set, NULL, &group_delay) == number;
}

/* A shell sees only the front, so that stops and goes on with the command. */
static void follow_command(struct tree *tree, int wait_status)
{
    bool is_stopped = WIFSTOPPED(wait_status);

    if ((is_stopped || tree->is_stopped) && getppid() == tree->front)
        kill(tree->front, is_stopped ? WSTOPSIG(wait_status) : SIGCONT);
    tree->is_stopped = is_stopped;
}

/* Returns whether any child is left. Sets `has_ended` once the command itself has ended. */
static bool reap(struct tree *tree, bool *has_ended)
{
    int wait_status;
    pid_t pid;

    while ((pid = waitpid(-1, &wait_status, WNOHANG | WUNTRACED | WCONTINUED)) > 0) {
        if (pid == tree->pid && !*has_ended) {
            follow_command(tree, wait_status);
            tree->wait_status = wait_status;
            *has_ended = WIFEXITED(wait_status) || WIFSIGNALED(wait_status);
        }
    }
    return pid == 0;
}

static void wait_for_command(struct tree *tree)
{
    bool has_ended = false;

    while ((tree->is_left_running = reap(tree, &has_ended)) && !has_ended) {
        int number = next_signal(tree);

        if (number <= 0)
            continue;
        tree->was_interrupted |= asks_to_stop(number);
        if (!was_sent_to_group(number) || getpgid(tree->pid) != getpgrp())
            kill(tree->pid, number);
    }
}

static void wait_for_others(struct tree *tree, bool is_quiet)
{
    bool has_ended = true;

    for (int periods = 0; (tree->is_left_running = reap(tree, &has_ended));) {
        int number = next_signal(tree);

        if (number > 0 && asks_to_stop(number))
            return;
        if (number >= 0 || periods == GRACE_PERIODS || ++periods < GRACE_PERIODS)
            continue;
        if (tree->was_interrupted)
            return;
        if (!is_quiet)
            report("the command has ended, but processes that it started still run; "
                   "recording until they end, or until Ctrl-C");
    }
}

void tree_wait(struct tree *tree, bool waits_for_all, bool is_quiet)
{
    wait_for_command(tree);
    if (waits_for_all)
        wait_for_others(tree, is_quiet);
}
