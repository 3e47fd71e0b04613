#include "tracefile/parts.h"

#include "base/system.h"
#include "tracefile/append.h"
#include "tracefile/compact.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/param.h>

#define SMALLEST_PART 4096
#define SMALLEST_SHARE (32 << 10)

static void forget(struct output *output, size_t index)
{
    evlog_system_close(&output->parts[index].fd);
    memmove(output->parts + index, output->parts + index + 1,
            (--output->part_count - index) * sizeof *output->parts);
}

bool evlog_parts_remove_oldest(struct output *output)
{
    const struct finished_part *part = output->parts;
    char name[LONG_NAME_SIZE];
    int folder = output->place.folder;

    if (!output->part_count)
        return false;
    evlog_folder_name(name, output->place.name, ".", part->number);

    /* Leave a part alone if someone has renamed it. If it cannot be removed, empty it instead. */
    bool is_named = evlog_folder_is_named(part->fd, folder, name);
    if (is_named ? SYSTEM(unlinkat, folder, name, 0) : SYSTEM(faccessat, folder, ".", X_OK))
        SYSTEM(ftruncate, part->fd, 0L);
    forget(output, 0);
    return true;
}

void evlog_parts_forget_removed(struct output *output)
{
    struct stat status;

    for (size_t i = output->part_count; i--;)
        if (!SYSTEM(fstat, output->parts[i].fd, &status) && !status.st_nlink)
            forget(output, i);
}

void evlog_parts_close(struct output *output)
{
    while (output->part_count)
        forget(output, 0);
}

static uint64_t finished_size(const struct output *output)
{
    uint64_t total = 0;

    for (size_t i = 0; i < output->part_count; i++)
        total += output->parts[i].size;
    return total;
}

/* With many writers, their current parts together take up to a quarter of max-size. */
static uint64_t part_size(const struct output *output)
{
    return MAX(output->max_size / PARTS_IN_MAX_SIZE / ((output->writers + 1) / 2), SMALLEST_PART);
}

/* Leaves room for the next part, but keeps the newest finished one whatever its size. */
static void age_out(struct output *output)
{
    evlog_parts_forget_removed(output);
    while (output->part_count == MAX_PARTS ||
           (output->part_count > 1 && finished_size(output) + part_size(output) > output->max_size))
        evlog_parts_remove_oldest(output);
}

/*
 * Gives the current file its numbered name as a second link, so that a reader always finds a file
 * under the trace's own name.
 */
static long number_part(struct output *output, char *numbered)
{
    const struct place *place = &output->place;
    long error = -EEXIST;

    while (error == -EEXIST) {
        evlog_folder_name(numbered, place->name, ".", ++output->last_number);
        error = SYSTEM(linkat, place->folder, place->name, place->folder, numbered, 0);
        if (error == -EPERM || error == -EOPNOTSUPP)
            error = SYSTEM(renameat2, place->folder, place->name, place->folder, numbered,
                           RENAME_NOREPLACE);
    }
    output->last_number -= error != 0;
    return error;
}

static void unnumber_part(struct output *output, const char *numbered)
{
    const struct place *place = &output->place;

    if (SYSTEM(renameat2, place->folder, numbered, place->folder, place->name, RENAME_NOREPLACE) &&
        evlog_folder_is_named(place->fd, place->folder, place->name))
        SYSTEM(unlinkat, place->folder, numbered, 0);
    output->last_number--;
}

/* A reader who finds the next part must find this one ended, whenever the writer is killed. */
static long hand_over_name(struct output *output, const char *next)
{
    const struct place *place = &output->place;
    char numbered[LONG_NAME_SIZE];
    uint64_t size = output->size;

    if (!evlog_folder_is_named(place->fd, place->folder, place->name))
        return -ESTALE;

    long error = number_part(output, numbered);
    if (error)
        return error;
    error = output->broken ? 0 : evlog_append_part_ends(output, output->last_number);
    if (!error)
        error = SYSTEM(renameat2, place->folder, next, place->folder, place->name, 0);
    if (error) {
        unnumber_part(output, numbered);
        evlog_append_cut(output, size);
    }
    return error;
}

/* Returns how many bytes it wrote, or an error. */
static long write_starts(struct output *output, int fd)
{
    uint8_t bytes[RECORD_MAX_HEADER];
    struct record start;
    size_t total = 0;

    for (const struct output_trace *trace = output->traces; trace; trace = trace->next) {
        evlog_append_describe(output, trace, ENDING_NONE, &start);
        start.trace.series_part++;

        size_t size = evlog_record_put(bytes, &start);
        int error = evlog_append_elsewhere(output, fd, (struct span){bytes, size});
        if (error)
            return error;
        total += size;
    }
    return (long)total;
}

static bool rotate(struct output *output)
{
    struct place *place = &output->place;
    char next[LONG_NAME_SIZE];
    int fd =
        evlog_folder_create(place->folder, evlog_folder_name(next, place->name, NEXT_SUFFIX, 0));

    if (fd < 0)
        return false;

    long size = write_starts(output, fd);
    if (size < 0 || hand_over_name(output, next)) {
        SYSTEM(unlinkat, place->folder, next, 0);
        evlog_system_close(&fd);
        return false;
    }
    evlog_append_cut(output, output->size);
    evlog_folder_unlock(place->fd);
    output->parts[output->part_count++] =
        (struct finished_part){place->fd, output->last_number, output->size};
    age_out(output);

    place->fd = fd;
    output->series_part++;
    for (struct output_trace *trace = output->traces; trace; trace = trace->next)
        trace->info.part++;
    evlog_append_adopt(output, (uint64_t)size);
    output->head_size = output->size;
    evlog_append_repeated(output);
    return true;
}

/* No other process can trim this file, so a child keeps to its own share. */
static void make_room_in_place(struct output *output, size_t coming)
{
    uint64_t limit = output->max_size;

    if (output->place.is_beside && !output->place.is_shared)
        limit = MAX(limit / output->writers, SMALLEST_SHARE);
    while (finished_size(output) + output->size + coming > limit &&
           evlog_parts_remove_oldest(output))
        continue;
    if (output->size + coming > limit && output->size - output->head_size > limit / 2)
        evlog_compact(output, limit / 2);
}

bool evlog_parts_make_room(struct output *output, size_t coming)
{
    if (!output->max_size || !output->traces ||
        output->size < output->head_size + part_size(output))
        return false;
    if (!output->place.is_shared && rotate(output))
        return true;
    make_room_in_place(output, coming);
    return false;
}
