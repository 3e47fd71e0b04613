/*
 * The launch of a program by a recorded process: whether the preload library can go with it, and
 * the environment that makes it so. A launch may happen in a child of vfork() or in a signal
 * handler, so its memory is on the stack.
 */
#ifndef EVLOG_RECORD_LAUNCH_H
#define EVLOG_RECORD_LAUNCH_H

#include "preload.h"

#include <alloca.h>

#pragma GCC visibility push(hidden)

enum program_kind {
    PROGRAM_MISSING,  /* running it will fail */
    PROGRAM_ORDINARY, /* or it cannot be read */
    PROGRAM_STATIC,   /* it ignores LD_PRELOAD, but the programs that it runs may not */
    PROGRAM_CLOSED    /* privileged, or for another machine or libc: it must not get the library */
};

/* Notes which loader this process has. */
void remember_loader(void);

/* For a script, the kind of its interpreter. The arguments are as for execveat(). */
enum program_kind inspect_program(int at, const char *path);

/* Finds `name` as execvp() does. `path` has the room that search_room() asks for. */
const char *search_program(const char *name, char *path);
size_t search_room(const char *name);

struct launch {
    enum {
        LAUNCH_UNTOUCHED, /* the program is no part of this recording */
        LAUNCH_FOLLOWED,
        LAUNCH_LEFT_OUT
    } way;
    size_t library_count; /* 0 if the libraries can be loaded by their paths */
    int libraries[EVLOG_RECORDING_LIBRARIES];
};

/* Which descriptors reach the program. */
enum passage {
    PASSES_ALL,
    PASSES_OURS, /* the held connection, and those from FIRST_ to LAST_PASSED_DESCRIPTOR */
    PASSES_NONE
};

/* Whether a launch would now have to pass a descriptor. */
bool needs_passage(void);

/* Decides how the program is launched, and tells the recorder if it will not be seen. */
struct launch begin_launch(int at, const char *path, char *const *environment,
                           enum passage passage);
void end_launch(const struct launch *launch);

/* Makes the system call execve or execveat for a program that asks syscall() for it. */
long exec_by_number(long number, const long arguments[6]);

/* Returns `environment` itself if that needs no change. */
char *const *launch_environment(const struct launch *launch, char *const *environment, void *room);
size_t environment_room(char *const *environment);

/* Whether programs with this environment belong to this recording, and not to one inside it. */
bool is_of_this_recording(char *const *environment);

/* Returns the value, or NULL. The key ends with '='. */
const char *find_value(char *const *environment, const char *key);

/* Above those that programs choose for themselves. */
#define FIRST_PASSED_DESCRIPTOR 500
#define LAST_PASSED_DESCRIPTOR (FIRST_PASSED_DESCRIPTOR + EVLOG_RECORDING_LIBRARIES - 1)

/* The dot tells these paths from any that the program itself might load. */
#define PASSED_PREFIX "/proc/self/fd/./"
#define PASSED_PATH_SIZE (sizeof PASSED_PREFIX + 11)

/* The path by which the loader opens a library that is passed as a descriptor. Returns its end. */
char *add_passed_path(char *to, int fd);

#pragma GCC visibility pop

#endif
