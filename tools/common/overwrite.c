#include "common/overwrite.h"

#include "format/live.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static bool is_input(const struct stat *file, const struct buffer *inputs)
{
    for (size_t i = 0; S_ISREG(file->st_mode) && i < BUFFER_COUNT(inputs, const char *); i++) {
        const char *path = BUFFER_ITEMS(inputs, const char *)[i];
        struct stat input;
        int result = strcmp(path, "-") ? stat(path, &input) : fstat(STDIN_FILENO, &input);

        if (result == 0 && is_same_file(file, &input))
            return true;
    }
    return false;
}

/* Whether a reader would take a file of this name to belong to an input, once it exists. */
static bool is_named_after_input(const char *path, const struct buffer *inputs)
{
    const char *suffix = strrchr(path, '.');
    char trace[PATH_MAX];
    struct stat file;

    if (!suffix)
        return false;
    bool is_part = suffix[1] && !suffix[1 + strspn(suffix + 1, "0123456789")];
    if (!is_part && strcmp(suffix, LIVE_SUFFIX) != 0)
        return false;
    snprintf(trace, sizeof trace, "%.*s", (int)(suffix - path), path);
    return stat(trace, &file) == 0 && is_input(&file, inputs);
}

/* A live file in a `buffer-dir` can be known only by its content. */
static bool is_live_file(const char *path)
{
    char magic[LIVE_MAGIC_SIZE];
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

    if (fd < 0)
        return false;
    bool is_live = pread(fd, magic, sizeof magic, 0) == sizeof magic &&
                   memcmp(magic, LIVE_MAGIC, sizeof magic) == 0;
    close(fd);
    return is_live;
}

static bool has_live_file(const char *path)
{
    char live[PATH_MAX + sizeof LIVE_SUFFIX];

    snprintf(live, sizeof live, "%s" LIVE_SUFFIX, path);
    return is_live_file(live);
}

const char *overwrite_objection(const char *path, const struct buffer *inputs)
{
    char real[PATH_MAX];
    struct stat file;
    bool exists = (path ? stat(path, &file) : fstat(STDOUT_FILENO, &file)) == 0;

    if (exists && is_input(&file, inputs))
        return "it is an input";
    if (!path || (exists && !S_ISREG(file.st_mode)))
        return NULL;
    if (realpath(path, real))
        path = real;
    if (is_named_after_input(path, inputs))
        return "that name belongs to an input, as its live file or one of its parts";
    if (is_live_file(path))
        return "it is the live file of a trace";
    if (exists && has_live_file(path))
        return "it is a trace that is in use or was never closed";
    return NULL;
}
