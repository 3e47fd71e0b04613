/* Every way in which libc runs a program. */
#include "launch.h"
#include "sandbox.h"

#include <fcntl.h>
#include <paths.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <wordexp.h>

/* NOLINTBEGIN(bugprone-macro-parentheses) */

/* Declares `adjusted`, the program's environment. The launch ends with the block. */
#define LAUNCH(at, path, passage)                                     \
    const struct launch launch __attribute__((cleanup(end_launch))) = \
        begin_launch(at, path, environment, passage);                 \
    char *const *adjusted =                                           \
        launch_environment(&launch, environment, alloca(environment_room(environment)))

#define SEARCHED(name) search_program(name, alloca(search_room(name)))

/* An exec that returns has failed. */
#define EXEC(at, path, real_call) \
    LAUNCH(at, path, PASSES_ALL); \
    note_leaving(true);           \
    int result = real_call;       \
    note_leaving(false);          \
    return result

static int run_path(const char *path, char *const arguments[], char *const environment[])
{
    EXEC(AT_FDCWD, path, REAL(execve)(path, arguments, adjusted));
}

static int run_searched(const char *file, char *const arguments[], char *const environment[])
{
    const char *path = SEARCHED(file);

    EXEC(AT_FDCWD, path, REAL(execvpe)(file, arguments, adjusted));
}

long exec_by_number(long number, const long arguments[6])
{
    const long *rest = arguments + (number == SYS_execveat);
    char *const *environment = (char *const *)rest[2];
    long copy[6];

    LAUNCH(number == SYS_execveat ? (int)arguments[0] : AT_FDCWD, (const char *)rest[0],
           PASSES_ALL);
    memcpy(copy, arguments, sizeof copy);
    copy[rest + 2 - arguments] = (long)adjusted;
    note_leaving(true);
    errno = (int)-call_kernel(number, copy);
    note_leaving(false);
    return -1;
}

WRAPPER int execve(const char *path, char *const arguments[], char *const environment[])
{
    return run_path(path, arguments, environment);
}

WRAPPER int execvpe(const char *file, char *const arguments[], char *const environment[])
{
    return run_searched(file, arguments, environment);
}

WRAPPER int fexecve(int fd, char *const arguments[], char *const environment[])
{
    EXEC(fd, "", REAL(fexecve)(fd, arguments, adjusted));
}

WRAPPER int execveat(int at, const char *path, char *const arguments[], char *const environment[],
                     int flags)
{
    EXEC(at, path, REAL(execveat)(at, path, arguments, adjusted, flags));
}

WRAPPER int execv(const char *path, char *const arguments[])
{
    return run_path(path, arguments, environ);
}

WRAPPER int execvp(const char *file, char *const arguments[])
{
    return run_searched(file, arguments, environ);
}

/* Calls `run` with the arguments of an execl(), after which may come an environment. */
static int exec_list(int (*run)(const char *, char *const[], char *const[]), const char *program,
                     const char *first, va_list list, bool has_environment)
{
    size_t count = 0;
    char **arguments;
    va_list copy;

    va_copy(copy, list);
    for (const char *argument = first; argument; argument = va_arg(copy, const char *))
        count++;
    va_end(copy);
    arguments = alloca((count + 1) * sizeof *arguments);
    arguments[0] = (char *)first;
    for (size_t i = 1; i <= count; i++)
        arguments[i] = va_arg(list, char *);
    return run(program, arguments, has_environment ? va_arg(list, char **) : environ);
}

#define WRAP_EXEC_LIST(function, run, has_environment)                      \
    WRAPPER int function(const char *program, const char *first, ...)       \
    {                                                                       \
        va_list list;                                                       \
        va_start(list, first);                                              \
        int result = exec_list(run, program, first, list, has_environment); \
        va_end(list);                                                       \
        return result;                                                      \
    }

WRAP_EXEC_LIST(execl, run_path, false)
WRAP_EXEC_LIST(execle, run_path, true)
WRAP_EXEC_LIST(execlp, run_searched, false)

/* The last list of actions that was told to close a descriptor which a launch may have to pass. */
static PER_THREAD const posix_spawn_file_actions_t *closing_actions;
static PER_THREAD enum passage closing_passage;

WRAPPER int posix_spawn_file_actions_init(posix_spawn_file_actions_t *actions)
{
    if (actions == closing_actions)
        closing_actions = NULL;
    return REAL(posix_spawn_file_actions_init)(actions);
}

WRAPPER int posix_spawn_file_actions_addclose(posix_spawn_file_actions_t *actions, int fd)
{
    if (fd >= 0 && fd == held_connection())
        return 0;
    if (fd >= FIRST_PASSED_DESCRIPTOR && fd <= LAST_PASSED_DESCRIPTOR) {
        closing_actions = actions;
        closing_passage = PASSES_NONE;
    }
    return REAL(posix_spawn_file_actions_addclose)(actions, fd);
}

/* Has the descriptors from `first` closed one by one, but for ours. Returns where it stopped. */
static int close_around_ours(posix_spawn_file_actions_t *actions, int first)
{
    int held = held_connection();

    for (int fd = first;; fd++) {
        bool is_ours =
            fd == held || (fd >= FIRST_PASSED_DESCRIPTOR && fd <= LAST_PASSED_DESCRIPTOR &&
                           KERNEL(fcntl, fd, F_GETFD) < 0);

        if (fd > held && fd > LAST_PASSED_DESCRIPTOR) {
            closing_passage = PASSES_OURS;
            return fd;
        }
        if (!is_ours && REAL(posix_spawn_file_actions_addclose)(actions, fd) != 0)
            return first;
    }
}

WRAPPER int posix_spawn_file_actions_addclosefrom_np(posix_spawn_file_actions_t *actions, int first)
{
    bool closes_ours = actions == closing_actions && closing_passage == PASSES_NONE;

    closing_actions = actions;
    closing_passage = PASSES_NONE;
    if (first >= 0 && !closes_ours && needs_passage())
        first = close_around_ours(actions, first);
    return REAL(posix_spawn_file_actions_addclosefrom_np)(actions, first);
}

/* A libc before 2.39 has no pidfd_spawn(). */
#define WRAP_SPAWN(function, path)                                                               \
    WRAPPER __typeof__(posix_spawn) function;                                                    \
    WRAPPER int function(                                                                        \
        int *child, const char *program, const posix_spawn_file_actions_t *actions,              \
        const posix_spawnattr_t *attributes, char *const arguments[], char *const environment[]) \
    {                                                                                            \
        __auto_type real = REAL(function);                                                       \
        const char *found = path;                                                                \
        LAUNCH(AT_FDCWD, found, actions &&actions == closing_actions);                           \
        return real ? real(child, program, actions, attributes, arguments, adjusted) : ENOSYS;   \
    }

WRAP_SPAWN(posix_spawn, program)
WRAP_SPAWN(posix_spawnp, SEARCHED(program))
WRAP_SPAWN(pidfd_spawn, program)
WRAP_SPAWN(pidfd_spawnp, SEARCHED(program))

/*
 * The next three start a shell with `environ`, so that has to be the adjusted one while they run.
 * Another thread may still read it afterwards, so it is never freed, but it is used again.
 */
struct loan {
    char **own;
    char **lent;
};

static bool is_same_list(char *const *first, char *const *second)
{
    while (*first && *second && strcmp(*first, *second) == 0) {
        first++;
        second++;
    }
    return !*first && !*second;
}

static char **lasting_copy(char *const *list)
{
    static char **_Atomic last;
    char **copy = last;
    size_t count = 0, size = 0;

    if (copy && is_same_list(copy, list))
        return copy;
    while (list[count])
        size += strlen(list[count++]) + 1;

    /* The program's allocator, since a confined process may not map memory. */
    bool was_muted = muted;
    muted = true;
    copy = malloc((count + 2) * sizeof *copy + size);
    muted = was_muted;
    if (!copy)
        return NULL;

    char *text = (char *)(copy + count + 2);
    for (size_t i = 0; i < count; i++)
        text = stpcpy(copy[i] = text, list[i]) + 1;
    copy[count] = NULL;
    /* So that a leak checker can still reach the one before. */
    copy[count + 1] = (char *)atomic_exchange(&last, copy);
    return copy;
}

static struct loan lend_environment(char *const *adjusted)
{
    struct loan loan = {environ, adjusted == environ ? NULL : lasting_copy(adjusted)};

    if (loan.lent)
        environ = loan.lent;
    return loan;
}

static void end_loan(const struct loan *loan)
{
    if (loan->lent && environ == loan->lent)
        environ = loan->own;
}

#define WRAP_SHELL(type, function, parameters, arguments, runs_shell)       \
    WRAPPER type function parameters                                        \
    {                                                                       \
        char *const *environment = environ;                                 \
        LAUNCH(AT_FDCWD, (runs_shell) ? _PATH_BSHELL : NULL, PASSES_ALL);   \
        const struct loan loan __attribute__((cleanup(end_loan), unused)) = \
            lend_environment(adjusted);                                     \
        return REAL(function) arguments;                                    \
    }

/* clang-format off */
WRAP_SHELL(int, system, (const char *command), (command), true)
WRAP_SHELL(FILE *, popen, (const char *command, const char *mode), (command, mode), true)
WRAP_SHELL(int, wordexp, (const char *words, wordexp_t *to, int flags), (words, to, flags),
           !(flags & WRDE_NOCMD) && (strstr(words, "$(") || strchr(words, '`')))
/* clang-format on */

/* NOLINTEND(bugprone-macro-parentheses) */
