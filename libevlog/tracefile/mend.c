#include "tracefile/mend.h"

#include "base/system.h"
#include "tracefile/append.h"
#include "tracefile/inspect.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/param.h>

/* A folder that cannot be searched any more says nothing about the name. */
static bool has_lost_name(const struct place *place)
{
    struct stat named;
    long error = SYSTEM(newfstatat, place->folder, place->name, &named, 0);

    return error == -ENOENT ||
           (!error && !is_same_identity(evlog_folder_identify(place->fd),
                                        (struct file_identity){named.st_dev, named.st_ino}));
}

/* What someone has put under the trace's name is kept, under another. */
static bool set_aside(const struct place *place)
{
    char name[LONG_NAME_SIZE];
    long error = -EEXIST;

    for (uint64_t n = 1; error == -EEXIST; n++)
        error = SYSTEM(renameat2, place->folder, place->name, place->folder,
                       evlog_folder_name(name, place->name, FOUND_SUFFIX, n), RENAME_NOREPLACE);
    return !error;
}

/* Returns an empty, locked file with the trace's name, or -EBUSY if another writer has the name. */
static int take_name(const struct place *place)
{
    struct stat status;
    int fd = evlog_folder_create(place->folder, place->name);

    if (fd != -EEXIST)
        return fd;
    fd = evlog_folder_open(place->folder, place->name, O_RDWR, &status);
    if (fd < 0)
        return fd == -EINVAL ? -EBUSY : fd;

    bool is_free = evlog_folder_lock(fd) && !evlog_inspect_starts_as_trace(fd);
    if (is_free && !status.st_size && status.st_nlink == 1) {
        SYSTEM(fchmod, fd, 0600);
        return fd;
    }
    evlog_system_close(&fd);
    return is_free && set_aside(place) ? evlog_folder_create(place->folder, place->name) : -EBUSY;
}

/* Opens the file to go on in, as `place->fd`. The place stays as it was if there is none. */
static int claim_again(struct output *output)
{
    struct place *place = &output->place;
    struct place next = *place;

    next.fd = take_name(place);
    /* The folder itself may have been removed and made anew. */
    if (next.fd == -ENOENT && (next.folder = evlog_claim_open_folder(place)) >= 0)
        next.fd = take_name(&next);
    if (next.fd == -EBUSY)
        evlog_claim_beside(&next);
    next.is_shared = false;

    pthread_mutex_lock(&output->place_lock);
    if (next.folder != place->folder)
        evlog_system_close(next.fd < 0 ? &next.folder : &place->folder);
    if (next.fd >= 0)
        *place = next;
    pthread_mutex_unlock(&output->place_lock);
    return next.fd < 0 ? next.fd : 0;
}

/* A file that is as this writer left it gets its end records, and so reads alone. */
static int move_to_new_file(struct output *output, bool is_intact)
{
    struct place *place = &output->place;
    bool was_shared = place->is_shared;
    int old = place->fd;
    int error = claim_again(output);

    if (error)
        return error;

    int new = place->fd;
    place->fd = old;
    if (is_intact && !output->lacks_starts && !evlog_append_part_ends(output, 0))
        evlog_append_cut(output, output->size);
    if (!was_shared)
        evlog_folder_unlock(old);
    evlog_system_close(&old);
    place->fd = new;
    evlog_append_adopt(output, 0);
    output->lacks_starts = true;
    return 0;
}

static uint64_t end_of_whole_records(int fd, uint64_t size)
{
    struct record_walk walk;
    uint64_t from = size - MIN(size, 2 * (RECORD_MAX_HEADER + RECORD_MAX_BODY));

    evlog_inspect_start_walk(&walk, fd, size, from);
    while (evlog_inspect_next(&walk))
        continue;
    return walk.end;
}

/* Another process that shares the file has made room in it, or has mended it. */
static bool find_own_starts(struct output *output, uint64_t size)
{
    struct record_walk walk;
    bool found = false;

    evlog_inspect_start_walk(&walk, output->place.fd, size, 0);
    for (const struct record *record; output->traces && (record = evlog_inspect_next(&walk));) {
        for (struct output_trace *trace = output->traces; trace; trace = trace->next) {
            if (record->type == RECORD_START && record->trace_id == trace->id) {
                trace->info.part = record->trace.part;
                found = true;
            }
        }
    }
    return found;
}

/* The file has the trace's name, but not the bytes that this writer left in it. */
static void take_back(struct output *output, uint64_t size, bool has_same_head)
{
    struct place *place = &output->place;

    if (has_same_head && size >= output->size) {
        /*
         * The extra bytes are records of other processes if the file is shared, and otherwise are
         * not records at all.
         */
        if (place->is_shared)
            output->size = size;
        else
            evlog_append_cut(output, output->size);
        return;
    }
    if (has_same_head || (place->is_shared && evlog_inspect_starts_as_trace(place->fd))) {
        evlog_append_cut(output, end_of_whole_records(place->fd, size));
        output->lacks_starts = has_same_head || !find_own_starts(output, output->size);
        evlog_append_adopt(output, output->size);
        return;
    }
    if (size >= RECORD_MIN_HEADER && set_aside(place) && !move_to_new_file(output, false))
        return;
    evlog_append_cut(output, 0);
    evlog_append_adopt(output, 0);
    output->lacks_starts = true;
}

/* Each trace goes on in a new part, which says that the one before it was taken away. */
static int start_again(struct output *output)
{
    uint64_t before = output->size;
    struct record start;

    output->series_part++;
    for (struct output_trace *trace = output->traces; trace; trace = trace->next) {
        evlog_append_describe(output, trace, ENDING_NONE, &start);
        start.trace.flags |= TRACE_AFTER_CUT;

        int error = evlog_append_header(output, &start, 0);
        if (error) {
            evlog_append_cut(output, before);
            return error;
        }
    }
    for (struct output_trace *trace = output->traces; trace; trace = trace->next)
        trace->info.part++;
    output->lacks_starts = false;
    output->head_size = output->size - before;
    evlog_append_repeated(output);
    return 0;
}

int evlog_mend(struct output *output)
{
    struct place *place = &output->place;
    uint8_t head[sizeof output->head] = {0};
    struct stat status;

    /* For a shared file this also sets the offset, should a killed process have left it wrong. */
    uint64_t size = (uint64_t)SYSTEM(lseek, place->fd, 0L, SEEK_END);
    evlog_inspect_read(place->fd, head, sizeof head, 0);

    bool has_same_head = output->size ? !memcmp(head, output->head, sizeof head) : !size;
    bool is_intact = has_same_head && (size == output->size || output->broken);
    if (has_lost_name(place)) {
        if (place->is_shared && has_same_head && size > output->size) {
            output->size = size;
            is_intact = true;
        }

        int error = move_to_new_file(output, is_intact);
        /* If no new file can be opened, go on in the old one, unless it has been removed. */
        if (error && !SYSTEM(fstat, place->fd, &status) && !status.st_nlink)
            return error;
        is_intact |= !error;
    }
    if (!is_intact)
        take_back(output, size, has_same_head);
    return output->lacks_starts ? start_again(output) : 0;
}
