#include "tracefile/live_file.h"

#include "base/system.h"
#include "format/live.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

/* Gives the name that leads to the file from the folder that it returns. */
static int locate(const struct live_file *live, char room[LONG_NAME_SIZE], const char **name)
{
    const struct place *place = &live->output->place;

    *name = live->path[0] ? live->path : evlog_claim_name(room, place->name, LIVE_SUFFIX, 0);
    return live->path[0] ? AT_FDCWD : place->folder;
}

static int create(const struct live_file *live)
{
    char room[LONG_NAME_SIZE];
    const char *name;
    int folder = locate(live, room, &name);
    int fd = evlog_claim_new(folder, name);

    return fd < 0 ? -1 : fd;
}

static void unlink_if_named(const struct live_file *live)
{
    char room[LONG_NAME_SIZE];
    const char *name;
    int folder = locate(live, room, &name);

    if (evlog_claim_is_named(live->fd, folder, name))
        SYSTEM(unlinkat, folder, name, 0);
}

bool evlog_live_file_create(struct live_file *live, struct output *output,
                            struct output_trace *trace, const struct options *options)
{
    *live = (struct live_file){.fd = -1, .output = output, .trace = trace};
    if (output->place.is_stream)
        return false;
    if (options->buffer_dir[0] && snprintf(live->path, PATH_MAX, "%s/evlog-%016" PRIx64 LIVE_SUFFIX,
                                           options->buffer_dir, trace->id) >= PATH_MAX)
        return false;
    if ((live->fd = create(live)) < 0)
        return false;
    trace->info.flags |= TRACE_LIVE_FILE;
    trace->info.live_path = span_of(live->path);
    return true;
}

bool evlog_live_file_is_named(const struct live_file *live)
{
    char room[LONG_NAME_SIZE];
    const char *name;
    int folder = locate(live, room, &name);

    return evlog_claim_is_named(live->fd, folder, name);
}

bool evlog_live_file_replace(struct live_file *live)
{
    if (live->fd < 0)
        return false;
    unlink_if_named(live);

    int fd = create(live);
    if (fd < 0 && evlog_live_file_is_named(live) && !SYSTEM(ftruncate, live->fd, 0L))
        return true;
    evlog_system_close(&live->fd);
    live->fd = fd;
    return fd >= 0;
}

void evlog_live_file_remove(struct live_file *live)
{
    if (live->fd < 0)
        return;
    unlink_if_named(live);
    live->trace->info.flags &= ~TRACE_LIVE_FILE;
    live->trace->info.live_path.size = 0;
    evlog_system_close(&live->fd);
}

void evlog_live_file_keep(struct live_file *live)
{
    evlog_system_close(&live->fd);
}
