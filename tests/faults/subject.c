/* The loop that takes steps, and the steps of a process as a whole. */
#include "subject.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_WORDS 6

#if defined __GLIBC__ && __GLIBC_MINOR__ < 34
/* Where libc has no fork that skips the handlers, the system call stands in for it. */
#include <sys/syscall.h>
#define _Fork() ((pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0)) /* NOLINT: libc's own name */
#endif

struct ledger *ledger;
static struct step *steps;
static char reply[1024];

void add_step(struct step *step)
{
    step->next = steps;
    steps = step;
}

void answer(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(reply, sizeof reply, format, arguments);
    va_end(arguments);
}

void give_up(const char *condition, const char *file, int line)
{
    fprintf(stderr, "%s:%d: %s does not hold (errno %d)\n", file, line, condition, errno);
    _exit(99);
}

int await_child(pid_t child)
{
    int status;

    REQUIRE(child > 0);
    while (waitpid(child, &status, 0) < 0)
        REQUIRE(errno == EINTR);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

static void answer_call(int result)
{
    answer("[%d, \"%s\"]", -result, result ? evlog_error() : "");
}

STEP(open)
{
    enter_stage(STAGE_OPEN);
    answer_call(evlog_open(words[0], words[1]));
    leave_stage(STAGE_OPEN);
}

STEP(flush)
{
    enter_stage(STAGE_FLUSH);
    answer_call(evlog_flush());
    leave_stage(STAGE_FLUSH);
}

STEP(close)
{
    enter_stage(STAGE_CLOSE);
    answer_call(evlog_close());
    leave_stage(STAGE_CLOSE);
}

STEP(enabled)
{
    answer("%d", evlog_enabled());
}

STEP(describe)
{
    answer_call(evlog_describe(words[0], words[1]));
}

STEP(begin)
{
    evlog_begin(words[0]);
}

STEP(end)
{
    evlog_end(words[0]);
}

/* NAME SIZE */
STEP(message)
{
    size_t size = (size_t)number(words[1]);
    void *payload = calloc(1, size + 1);

    evlog_emit(words[0], payload, size);
    free(payload);
}

STEP(exit)
{
    exit(0);
}

STEP(_exit)
{
    _exit(0);
}

STEP(abort)
{
    abort();
}

STEP(segfault)
{
    volatile char *page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    /* A sanitizer has a handler of its own. */
    signal(SIGSEGV, SIG_DFL);
    *page = 1;
}

/* The new image greets, which answers the step. */
STEP(exec)
{
    REQUIRE(execl("/proc/self/exe", "subject", (char *)NULL) == 0);
}

/* The child answers with its pid and takes the next steps. The parent answers when it has ended. */
static void hand_over(pid_t child)
{
    if (child) {
        answer("%d", await_child(child));
    } else {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        forget_lanes();
        answer("%d", getpid());
    }
}

STEP(fork)
{
    hand_over(fork());
}

STEP(_Fork)
{
    hand_over(_Fork());
}

void fork_children(int64_t count)
{
    for (int64_t i = 0; i < count; i++) {
        pid_t child = fork();

        if (!child) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            forget_lanes();
            emit_numbered(64);
            _exit(i % 2 ? 0 : -evlog_close());
        }
        REQUIRE(await_child(child) == 0);
    }
}

STEP(forks)
{
    fork_children(number(words[0]));
}

STEP(daemon)
{
    REQUIRE(daemon(0, 1) == 0);
    forget_lanes();
    answer("%d", getpid());
}

STEP(chdir)
{
    REQUIRE(chdir(words[0]) == 0);
}

STEP(limit_file_size)
{
    struct rlimit limit = {words[0][0] ? (rlim_t)number(words[0]) : RLIM_INFINITY, RLIM_INFINITY};

    REQUIRE(setrlimit(RLIMIT_FSIZE, &limit) == 0);
}

/* Byte by byte, since a child or a new image takes the lines that follow. */
static bool read_line(char *line, size_t size)
{
    for (char *at = line; at < line + size;) {
        ssize_t got = read(STDIN_FILENO, at, 1);

        if (got <= 0 && !(got < 0 && errno == EINTR))
            break;
        if (got > 0 && *at++ == '\n') {
            at[-1] = 0;
            return true;
        }
    }
    return false;
}

static void take_step(char *line)
{
    const char *name = strsep(&line, "\t");
    const struct step *step = steps;
    char *words[MAX_WORDS];

    for (size_t i = 0; i < MAX_WORDS; i++)
        words[i] = line ? strsep(&line, "\t") : "";
    while (step && !is(step->name, name))
        step = step->next;
    REQUIRE(step);
    answer("null");
    step->take(words);
}

int main(void)
{
    const char *path = getenv("LEDGER");
    char line[8192];

    REQUIRE(path);

    int fd = open(path, O_RDWR);
    ledger = mmap(NULL, sizeof *ledger, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    REQUIRE(ledger != MAP_FAILED && close(fd) == 0);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    answer("%d", getpid());
    while (dprintf(STDOUT_FILENO, "%s\n", reply) > 0 && read_line(line, sizeof line))
        take_step(line);
    /* The test is over. In a child, a sanitizer's exit would look for the parent's threads. */
    _exit(0);
}
