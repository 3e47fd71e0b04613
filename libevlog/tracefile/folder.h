/* The names and the locks of the files in a trace's folder. */
#ifndef EVLOG_TRACEFILE_FOLDER_H
#define EVLOG_TRACEFILE_FOLDER_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

/* Room for a file's name with any of the endings that the library adds. */
#define LONG_NAME_SIZE (NAME_MAX + 64)

#define OLD_SUFFIX ".old"
#define CRASH_SUFFIX ".crash-"
#define FOUND_SUFFIX ".found-"
#define NEXT_SUFFIX ".next"

/* Tells a file from every other. */
struct file_identity {
    dev_t device;
    ino_t inode;
};

/* Both give zeros for a file that is not there. */
struct file_identity evlog_folder_identify(int fd);
struct file_identity evlog_folder_identify_root(void);

static inline bool is_same_identity(struct file_identity first, struct file_identity second)
{
    return first.inode && first.inode == second.inode && first.device == second.device;
}

/* Writes `base` and then `ending`, with `number` after it unless that is 0. Returns `to`. */
const char *evlog_folder_name(char to[LONG_NAME_SIZE], const char *base, const char *ending,
                              uint64_t number);

/* Whether the name still leads to the open file. Someone may have removed or replaced it. */
bool evlog_folder_is_named(int fd, int folder, const char *name);

/* Opens a regular file, never through a link, and gives its status. */
int evlog_folder_open(int folder, const char *name, int flags, struct stat *status);

/* Creates an empty, locked file. Fails with -EEXIST if there is one. */
int evlog_folder_create(int folder, const char *name);

/* Removes a file if it is empty, or starts as a trace or a live file does. */
void evlog_folder_remove_ours(int folder, const char *name);
bool evlog_folder_is_ours(int folder, const char *name);

/*
 * The writer's lock says that a file is in use. It goes with the descriptor, so it ends at an exec
 * or a crash. Taking it returns false if another has it.
 */
bool evlog_folder_lock(int fd);
void evlog_folder_unlock(int fd);
bool evlog_folder_is_locked_by_another(int fd);

/*
 * Processes that write through one descriptor take turns by a second lock. A turn also ends when
 * its holder closes any descriptor of the file.
 */
bool evlog_folder_take_turn(int fd, bool waits);
void evlog_folder_end_turn(int fd);

#endif
