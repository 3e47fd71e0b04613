/*
 * The exec and spawn families. They keep a program in the recording when its parent gives it an
 * environment without the recording's variables. They may run in a child of vfork(), so the new
 * environment is built on the stack.
 */
#include "preload.h"

#include "base/hash.h"

#include <alloca.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define PRELOAD "LD_PRELOAD="

static const char *const keys[] = {FOLDER_VARIABLE "=", "EVLOG=", "EVLOG_OPTIONS="};

/* Whole entries, as this process got them; empty if it got none. */
static char settings[COUNT_OF(keys)][PATH_MAX + 32];
static const char *library;

static bool has_key(const char *entry, const char *key)
{
    return strncmp(entry, key, strlen(key)) == 0;
}

/* Returns the value, or NULL. */
static const char *find_value(char *const *environment, const char *key)
{
    for (; environment && *environment; environment++)
        if (has_key(*environment, key))
            return *environment + strlen(key);
    return NULL;
}

void remember_environment(void)
{
    struct dl_find_object self;

    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const char *value = find_value(environ, keys[i]);
        const char *end = settings[i] + sizeof settings[i];

        if (value)
            add_text(add_text(settings[i], end, keys[i]), end, value);
    }
    if (_dl_find_object(settings, &self) == 0)
        library = self.dlfo_link_map->l_name;
}

static size_t count_entries(char *const *list)
{
    size_t count = 0;

    while (list && list[count])
        count++;
    return count;
}

static size_t pointer_room(char *const *environment)
{
    return count_entries(environment) + COUNT_OF(keys) + 2;
}

/* The bytes that adjusted() needs. */
static size_t room_for(char *const *environment)
{
    const char *preloads = find_value(environment, PRELOAD);

    return pointer_room(environment) * sizeof(char *) + sizeof PRELOAD + 1 +
           strlen(library ? library : "") + strlen(preloads ? preloads : "");
}

/* Once the recording is over, its folder is gone and a program would complain of that. */
static void drop_settings(char *const *environment, char **to)
{
    for (; environment && *environment; environment++) {
        bool is_ours = false;

        for (size_t i = 0; i < COUNT_OF(keys); i++)
            is_ours = is_ours || strcmp(*environment, settings[i]) == 0;
        if (!is_ours)
            *to++ = *environment;
    }
    *to = NULL;
}

/* A variable that the parent has set, such as an EVLOG of its own, stays as it is. */
static void add_settings(char *const *environment, char **to, char *preload_entry)
{
    const char *preloads = find_value(environment, PRELOAD);
    bool lacks_library = !preloads || !strstr(preloads, library);

    for (char *const *entry = environment; entry && *entry; entry++)
        if (!lacks_library || !has_key(*entry, PRELOAD))
            *to++ = *entry;
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (*settings[i] && !find_value(environment, keys[i]))
            *to++ = settings[i];
    if (lacks_library) {
        char *end = stpcpy(stpcpy(preload_entry, PRELOAD), library);

        if (preloads && *preloads)
            stpcpy(stpcpy(end, ":"), preloads);
        *to++ = preload_entry;
    }
    *to = NULL;
}

static char *const *adjusted(char *const *environment, char **room)
{
    if (membership() == NOT_RECORDED || !library)
        return environment;
    if (membership() == RECORDED)
        add_settings(environment, room, (char *)(room + pointer_room(environment)));
    else
        drop_settings(environment, room);
    return room;
}

#define ADJUSTED(environment) adjusted(environment, alloca(room_for(environment)))

/* Lets evlog-record say which programs it could not see into. A bare name is one to search for. */
static void note_program(const char *program, bool is_searched)
{
    int saved = errno;
    char *path;

    if (!program || membership() != RECORDED)
        return;
    path = mmap(NULL, PATH_MAX, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    errno = saved;
    if (path == MAP_FAILED)
        return;
    if (is_searched && !strchr(program, '/'))
        add_text(path, path + PATH_MAX, program);
    else
        add_path(path, path + PATH_MAX, program);
    leave_note(PROGRAM_NOTE, hash_bytes(path, strlen(path)), path);
    munmap(path, PATH_MAX);
}

/* An exec that returns has failed. */
#define EXEC(real_call)             \
    uint64_t note = note_leaving(); \
    int result = real_call;         \
    unnote_leaving(note);           \
    return result

WRAPPER int execve(const char *path, char *const arguments[], char *const environment[])
{
    note_program(path, false);
    EXEC(REAL(execve)(path, arguments, ADJUSTED(environment)));
}

WRAPPER int execvpe(const char *file, char *const arguments[], char *const environment[])
{
    note_program(file, true);
    EXEC(REAL(execvpe)(file, arguments, ADJUSTED(environment)));
}

WRAPPER int fexecve(int fd, char *const arguments[], char *const environment[])
{
    EXEC(REAL(fexecve)(fd, arguments, ADJUSTED(environment)));
}

WRAPPER int execveat(int at, const char *path, char *const arguments[], char *const environment[],
                     int flags)
{
    EXEC(REAL(execveat)(at, path, arguments, ADJUSTED(environment), flags));
}

WRAPPER int execv(const char *path, char *const arguments[])
{
    return execve(path, arguments, environ);
}

WRAPPER int execvp(const char *file, char *const arguments[])
{
    return execvpe(file, arguments, environ);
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

WRAP_EXEC_LIST(execl, execve, false)
WRAP_EXEC_LIST(execle, execve, true)
WRAP_EXEC_LIST(execlp, execvpe, false)

#define WRAP_SPAWN(function, is_searched)                                                        \
    WRAPPER int function(                                                                        \
        pid_t *pid, const char *program, const posix_spawn_file_actions_t *actions,              \
        const posix_spawnattr_t *attributes, char *const arguments[], char *const environment[]) \
    {                                                                                            \
        note_program(program, is_searched);                                                      \
        return REAL(function)(pid, program, actions, attributes, arguments,                      \
                              ADJUSTED(environment));                                            \
    }

WRAP_SPAWN(posix_spawn, false)
WRAP_SPAWN(posix_spawnp, true)
