#include "tracefile/live_file.h"

#include "base/system.h"
#include "format/live.h"
#include "tracefile/append.h"
#include "tracefile/fold.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/vfs.h>

static int folder_of(const struct live_file *live)
{
    return live->is_beside ? live->output->place.folder : AT_FDCWD;
}

static int create_beside(struct live_file *live)
{
    struct place *place = &live->output->place;
    int fd = place->live_fd;

    live->is_beside = true;
    evlog_folder_name(live->name, place->name, LIVE_SUFFIX, 0);
    place->live_fd = -1;
    if (place->is_shared && fd < 0)
        return -EACCES;
    return fd >= 0 ? fd : evlog_folder_create(place->folder, live->name);
}

static int create_in(struct live_file *live, const char *folder)
{
    live->is_beside = false;
    if (snprintf(live->name, PATH_MAX, "%s/evlog-%016" PRIx64 LIVE_SUFFIX, folder,
                 live->trace->id) >= PATH_MAX)
        return -ENAMETOOLONG;
    return evlog_folder_create(AT_FDCWD, live->name);
}

static int create_in_memory(struct live_file *live)
{
    struct statfs status;

    if (SYSTEM(statfs, MEMORY_FOLDER, &status) || status.f_type != TMPFS_MAGIC)
        return -ENOENT;
    return status.f_bavail || !status.f_blocks ? create_in(live, MEMORY_FOLDER) : -ENOSPC;
}

/*
 * Gives up a live file that was reserved but is not needed. If it cannot be removed, it stays
 * empty.
 */
static void give_up_reserved(struct place *place)
{
    char name[LONG_NAME_SIZE];

    if (place->live_fd >= 0)
        SYSTEM(unlinkat, place->folder, evlog_folder_name(name, place->name, LIVE_SUFFIX, 0), 0);
    evlog_system_close(&place->live_fd);
}

static int create(struct live_file *live, const struct options *options)
{
    int fd = -1;

    if (options->buffer_dir[0])
        fd = create_in(live, options->buffer_dir);
    else if (options->drop)
        fd = create_in_memory(live);
    if (fd < 0)
        fd = create_beside(live);
    if (fd == -EACCES || fd == -EPERM || fd == -EROFS || fd == -EBADF)
        fd = create_in_memory(live);
    return fd < 0 ? -1 : fd;
}

static struct span path_label(const struct live_file *live)
{
    const char *path = live->output->place.path;

    return (struct span){(const uint8_t *)path, strlen(path) + 1};
}

static struct span start_label(const struct live_file *live, uint8_t bytes[RECORD_MAX_HEADER])
{
    struct record start;

    evlog_append_describe(live->output, live->trace, ENDING_NONE, &start);
    start.trace.series_part++;
    start.trace.flags |= TRACE_AFTER_CUT;
    return (struct span){bytes, evlog_record_put(bytes, &start)};
}

static void set_label(struct live_file *live, struct span label)
{
    live->labelled_part = live->trace->info.part;
    live->label_size = label.size <= sizeof live->label ? label.size : 0;
    memcpy(live->label, label.data, live->label_size);
}

bool evlog_live_file_create(struct live_file *live, struct output *output,
                            struct output_trace *trace, const struct options *options)
{
    *live = (struct live_file){.fd = -1, .output = output, .trace = trace};
    if (output->place.is_stream || (live->fd = create(live, options)) < 0)
        return false;
    give_up_reserved(&output->place);
    if (!live->is_beside)
        set_label(live, path_label(live));
    output->live = live;
    trace->info.flags |= TRACE_LIVE_FILE;
    trace->info.live_path = span_of(live->is_beside ? "" : live->name);
    return true;
}

/* It needs the place's lock. A file that has no first chunk yet, or has lost it, must not grow. */
static void write_label(const struct live_file *live)
{
    struct stat status;

    if (live->label_size && !SYSTEM(fstat, live->fd, &status) && status.st_size >= CHUNK_SMALL)
        SYSTEM(pwrite64, live->fd, live->label, live->label_size, (off_t)LIVE_LABEL_OFFSET);
}

void evlog_live_file_write_label(const struct live_file *live)
{
    pthread_mutex_lock(&live->output->place_lock);
    write_label(live);
    pthread_mutex_unlock(&live->output->place_lock);
}

void evlog_live_file_update_label(struct live_file *live)
{
    uint8_t bytes[RECORD_MAX_HEADER];

    if (live->labelled_part == live->trace->info.part)
        return;
    pthread_mutex_lock(&live->output->place_lock);
    set_label(live, live->is_beside ? start_label(live, bytes) : path_label(live));
    write_label(live);
    pthread_mutex_unlock(&live->output->place_lock);
}

static bool is_named(const struct live_file *live)
{
    const struct place *place = &live->output->place;
    char name[LONG_NAME_SIZE];
    struct stat status;

    /*
     * If the folder can no longer be reached, the name cannot be checked. Only the link count can.
     */
    if (SYSTEM(faccessat, folder_of(live), live->is_beside ? "." : "/", X_OK) ||
        !is_same_identity(live->output->root, evlog_folder_identify_root()))
        return !SYSTEM(fstat, live->fd, &status) && status.st_nlink;
    /* The trace may have had to take another name. */
    return evlog_folder_is_named(
        live->fd, folder_of(live),
        live->is_beside ? evlog_folder_name(name, place->name, LIVE_SUFFIX, 0) : live->name);
}

bool evlog_live_file_is_named(const struct live_file *live)
{
    pthread_mutex_lock(&live->output->place_lock);
    bool has_name = is_named(live);
    pthread_mutex_unlock(&live->output->place_lock);
    return has_name;
}

static void unlink_if_named(const struct live_file *live)
{
    if (evlog_folder_is_named(live->fd, folder_of(live), live->name))
        SYSTEM(unlinkat, folder_of(live), live->name, 0);
}

/* logrotate leaves an empty file in the place of one that it has renamed. */
static int create_again(struct live_file *live)
{
    struct stat status;

    if (live->is_beside)
        evlog_folder_name(live->name, live->output->place.name, LIVE_SUFFIX, 0);
    if (!SYSTEM(newfstatat, folder_of(live), live->name, &status, 0) && !status.st_size)
        SYSTEM(unlinkat, folder_of(live), live->name, 0);
    return evlog_folder_create(folder_of(live), live->name);
}

bool evlog_live_file_replace(struct live_file *live)
{
    if (live->fd < 0)
        return false;

    pthread_mutex_lock(&live->output->place_lock);
    unlink_if_named(live);
    int fd = create_again(live);
    pthread_mutex_unlock(&live->output->place_lock);

    if (fd < 0 && evlog_live_file_is_named(live) && !SYSTEM(ftruncate, live->fd, 0L))
        return true;
    pthread_mutex_lock(&live->output->place_lock);
    evlog_system_close(&live->fd);
    live->fd = fd < 0 ? -1 : fd;
    pthread_mutex_unlock(&live->output->place_lock);
    return fd >= 0;
}

void evlog_live_file_remove(struct live_file *live)
{
    if (live->fd < 0)
        return;
    pthread_mutex_lock(&live->output->place_lock);
    unlink_if_named(live);
    evlog_system_close(&live->fd);
    live->trace->info.flags &= ~TRACE_LIVE_FILE;
    live->trace->info.live_path.size = 0;
    pthread_mutex_unlock(&live->output->place_lock);
}

void evlog_live_file_keep(struct live_file *live)
{
    evlog_system_close(&live->fd);
}
