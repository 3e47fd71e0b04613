#include "tracefile/folder.h"

#include "base/system.h"
#include "format/live.h"
#include "tracefile/inspect.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

/*
 * A file has two locks. Its writer locks the bytes before this offset. Processes that share the
 * file lock this one byte, to take turns at writing.
 */
#define TURN_BYTE ((off_t)1 << 62)

#define CREATION_TRIES 500

struct file_identity evlog_folder_identify(int fd)
{
    struct stat status = {0};

    SYSTEM(fstat, fd, &status);
    return (struct file_identity){status.st_dev, status.st_ino};
}

static struct file_identity identify_name(int folder, const char *name)
{
    struct stat status = {0};

    SYSTEM(newfstatat, folder, name, &status, 0);
    return (struct file_identity){status.st_dev, status.st_ino};
}

struct file_identity evlog_folder_identify_root(void)
{
    return identify_name(AT_FDCWD, "/");
}

const char *evlog_folder_name(char to[LONG_NAME_SIZE], const char *base, const char *ending,
                              uint64_t number)
{
    /* A name that is cut here is still too long for the file system, and so fails. */
    if (snprintf(to, LONG_NAME_SIZE, "%s%s%.0" PRIu64, base, ending, number) < 0)
        to[0] = 0;
    return to;
}

bool evlog_folder_is_named(int fd, int folder, const char *name)
{
    return is_same_identity(evlog_folder_identify(fd), identify_name(folder, name));
}

int evlog_folder_open(int folder, const char *name, int flags, struct stat *status)
{
    long error = SYSTEM(newfstatat, folder, name, status, AT_SYMLINK_NOFOLLOW);

    if (error || !S_ISREG(status->st_mode))
        return error ? (int)error : -EINVAL;

    int fd = evlog_system_open(folder, name, flags | O_NOFOLLOW | O_NONBLOCK);
    if (fd >= 0 && (SYSTEM(fstat, fd, status) || !S_ISREG(status->st_mode))) {
        evlog_system_close(&fd);
        return -EINVAL;
    }
    return fd;
}

int evlog_folder_create(int folder, const char *name)
{
    for (int tries = 0; tries < CREATION_TRIES; tries++) {
        int fd = evlog_system_open(folder, name, O_RDWR | O_CREAT | O_EXCL);

        if (fd < 0)
            return fd;
        /* Until it is locked, another process may take the file for a leftover and remove it. */
        for (; !evlog_folder_lock(fd) && tries < CREATION_TRIES; tries++)
            SYSTEM(nanosleep, &(struct timespec){.tv_nsec = MILLISECOND}, NULL);
        if (tries < CREATION_TRIES && evlog_folder_is_named(fd, folder, name))
            return fd;
        evlog_system_close(&fd);
    }
    return -EEXIST;
}

bool evlog_folder_is_ours(int folder, const char *name)
{
    static const uint8_t unwritten[LIVE_MAGIC_SIZE];
    uint8_t magic[LIVE_MAGIC_SIZE];
    struct stat status;
    int fd = evlog_folder_open(folder, name, O_RDONLY, &status);

    if (fd < 0)
        return false;

    bool is_ours = !status.st_size || evlog_inspect_starts_as_trace(fd);
    /* A live file starts with zeros if its writer was killed while making it. */
    if (!is_ours && evlog_inspect_read(fd, magic, sizeof magic, 0) == sizeof magic)
        is_ours = !memcmp(magic, LIVE_MAGIC, sizeof magic) ||
                  (!memcmp(magic, unwritten, sizeof magic) && status.st_size <= CHUNK_LARGE &&
                   strstr(name, LIVE_SUFFIX));
    evlog_system_close(&fd);
    return is_ours;
}

void evlog_folder_remove_ours(int folder, const char *name)
{
    if (evlog_folder_is_ours(folder, name))
        SYSTEM(unlinkat, folder, name, 0);
}

bool evlog_folder_lock(int fd)
{
    struct flock lock = {.l_type = F_WRLCK, .l_len = TURN_BYTE};
    long result = SYSTEM(fcntl, fd, F_OFD_SETLK, &lock);

    return result != -EAGAIN && result != -EACCES;
}

void evlog_folder_unlock(int fd)
{
    SYSTEM(fcntl, fd, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK});
}

bool evlog_folder_is_locked_by_another(int fd)
{
    struct flock lock = {.l_type = F_RDLCK, .l_len = TURN_BYTE};

    /* On a file system without locks nobody can be known to be dead. */
    return SYSTEM(fcntl, fd, F_OFD_GETLK, &lock) || lock.l_type != F_UNLCK;
}

bool evlog_folder_take_turn(int fd, bool waits)
{
    struct flock lock = {.l_type = F_WRLCK, .l_start = TURN_BYTE, .l_len = 1};
    long result;

    do
        result = SYSTEM(fcntl, fd, waits ? F_SETLKW : F_SETLK, &lock);
    while (result == -EINTR);
    return !result;
}

void evlog_folder_end_turn(int fd)
{
    struct flock lock = {.l_type = F_UNLCK, .l_start = TURN_BYTE, .l_len = 1};

    SYSTEM(fcntl, fd, F_SETLK, &lock);
}
