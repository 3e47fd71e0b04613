#include "tracefile/output.h"

#include "base/hash.h"
#include "base/system.h"
#include "format/live.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/resource.h>

#define PARTS_IN_MAX_SIZE 8
#define NEXT_PART ".next"

static void identify_process(struct output *output)
{
    struct trace_info *info = &output->info;
    uint64_t random = 0;

    SYSTEM(getrandom, &random, sizeof random, GRND_NONBLOCK);
    uname(&output->system);
    info->pid = (uint32_t)getpid();
    info->part = 1;
    info->process_start = evlog_system_process_start();
    evlog_system_boot_id(info->boot_id);
    info->host = span_of(output->system.nodename);
    snprintf(output->program, sizeof output->program, "%s", program_invocation_short_name);
    info->program = span_of(output->program);
    output->trace_id = (random ^ hash_pair(info->pid, (uint64_t)clock_ns(CLOCK_REALTIME))) | 1;
}

static int open_buffer_dir(struct output *output, const char *folder, struct failure *failure)
{
    snprintf(output->live_name, sizeof output->live_name, "evlog-%016" PRIx64 LIVE_SUFFIX,
             output->trace_id);

    int size = snprintf(output->live_path, PATH_MAX, "%s/%s", folder, output->live_name);
    output->live_folder = size >= PATH_MAX
                              ? -ENAMETOOLONG
                              : evlog_system_open(AT_FDCWD, folder, O_PATH | O_DIRECTORY);

    long error = output->live_folder < 0 ? output->live_folder
                                         : SYSTEM(faccessat, output->live_folder, ".", W_OK);
    if (error)
        return evlog_fail_on(failure, (int)error, "use the buffer-dir", folder);
    output->info.live_path = span_of(output->live_path);
    return 0;
}

int evlog_output_open(struct output *output, const char *pattern, enum claim_mode mode,
                      const struct options *options, struct failure *failure)
{
    struct place *place = &output->place;
    char name[LONG_NAME_SIZE];
    int error = 0;

    place->fd = place->folder = output->live_fd = output->live_folder = -1;
    identify_process(output);
    if (options->buffer_dir[0])
        error = open_buffer_dir(output, options->buffer_dir, failure);
    if (error || (error = evlog_claim(place, pattern, mode, &output->info, failure)))
        return error;
    if (place->is_stream)
        return 0;

    output->max_size = options->max_size;
    evlog_claim_remove_ours(place->folder, evlog_claim_name(name, place->name, NEXT_PART, 0));
    evlog_claim_remove_ours(place->folder, evlog_claim_name(name, place->name, LIVE_SUFFIX, 0));
    if (output->live_folder < 0) {
        output->live_folder = evlog_system_open(place->folder, ".", O_PATH | O_DIRECTORY);
        evlog_claim_name(output->live_name, name, "", 0);
    }
    output->live_fd =
        evlog_system_open(output->live_folder, output->live_name, O_RDWR | O_CREAT | O_EXCL);
    return 0;
}

static int write_all(struct output *output, int fd, struct span bytes, size_t *done)
{
    for (*done = 0; *done < bytes.size;) {
        long written = evlog_output_write(fd, bytes.data + *done, bytes.size - *done);

        if (written == -EAGAIN)
            SYSTEM(ppoll, (&(struct pollfd){.fd = fd, .events = POLLOUT}), 1L, NULL, NULL, 0L);
        else if (written <= 0 && written != -EINTR)
            return written ? (int)written : -EIO;
        if (written > 0) {
            *done += (size_t)written;
            output->progress++;
        }
    }
    return 0;
}

static long allocate(struct output *output, uint64_t end)
{
    long error =
        SYSTEM(fallocate, output->place.fd, FALLOC_FL_KEEP_SIZE, output->size, end - output->size);

    /* On any other error, the write itself will tell. */
    if (error == -ENOSPC || error == -EDQUOT)
        return error;
    output->allocated = end;
    return 0;
}

static int find_room(struct output *output, uint64_t end)
{
    uint64_t ahead = output->size / 4 < (1 << 20) ? output->size / 4 : 1 << 20;
    struct rlimit limit;

    if (!getrlimit(RLIMIT_FSIZE, &limit) && end > limit.rlim_cur)
        return -EFBIG;
    if (end <= output->allocated || !allocate(output, end + ahead + 16384))
        return 0;
    return (int)allocate(output, end);
}

/* Also gives back the room that was taken ahead. */
static bool cut_to_size(struct output *output)
{
    output->allocated = output->size;
    return !SYSTEM(ftruncate, output->place.fd, output->size) &&
           SYSTEM(lseek, output->place.fd, output->size, SEEK_SET) >= 0;
}

static int append(struct output *output, struct span record, size_t reserve)
{
    int error = output->broken;
    size_t done = 0;

    if (!error && !output->place.is_stream)
        error = find_room(output, output->size + record.size + reserve);
    if (!error)
        error = write_all(output, output->place.fd, record, &done);
    if (!error)
        output->size += record.size;
    else if (done && (output->place.is_stream || !cut_to_size(output)))
        output->broken = error;
    return error;
}

static struct span put_info(const struct output *output, uint8_t *to, enum trace_ending ending,
                            uint32_t part)
{
    struct record record = {.type = ending == ENDING_NONE ? RECORD_START : RECORD_END,
                            .trace_id = output->trace_id,
                            .trace = output->info};

    record.trace.part = part;
    record.trace.ending = (uint8_t)ending;
    record.trace.cpu_ns = -1;
    if (part > 1 || ending != ENDING_NONE) {
        record.trace.end_ns = clock_ns(CLOCK_MONOTONIC) - output->info.start_monotonic_ns;
        record.trace.cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID) - output->start_cpu_ns;
    }
    return (struct span){to, evlog_record_put(to, &record)};
}

static int append_info(struct output *output, enum trace_ending ending, size_t reserve)
{
    uint8_t bytes[RECORD_MAX_HEADER];

    return append(output, put_info(output, bytes, ending, output->info.part), reserve);
}

static void remove_oldest_part(struct output *output)
{
    char name[LONG_NAME_SIZE];

    evlog_claim_name(name, output->place.name, ".", output->parts[0].number);
    if (evlog_claim_trace_id(output->place.folder, name) == output->trace_id)
        SYSTEM(unlinkat, output->place.folder, name, 0);
    memmove(output->parts, output->parts + 1, --output->part_count * sizeof *output->parts);
}

/* Leaves room for the next part, but keeps the newest finished one whatever its size. */
static void age_out(struct output *output)
{
    uint64_t total = output->max_size / PARTS_IN_MAX_SIZE;

    for (size_t i = 0; i < output->part_count; i++)
        total += output->parts[i].size;
    while (output->part_count == MAX_PARTS ||
           (output->part_count > 1 && total > output->max_size)) {
        total -= output->parts[0].size;
        remove_oldest_part(output);
    }
}

/* Gives the current file its number as well, so that the trace's own name is never missing. */
static long number_part(struct output *output, char *numbered)
{
    const struct place *place = &output->place;
    long error = -EEXIST;

    while (error == -EEXIST) {
        evlog_claim_name(numbered, place->name, ".", ++output->last_number);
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
        evlog_claim_is_named(place->fd, place->folder, place->name))
        SYSTEM(unlinkat, place->folder, numbered, 0);
    output->last_number--;
}

/* A reader who finds the next part must find this one ended, whenever the writer is killed. */
static long hand_over_name(struct output *output, const char *next)
{
    const struct place *place = &output->place;
    char numbered[LONG_NAME_SIZE];
    uint64_t size = output->size;

    /* Someone has taken the file away. Whatever has its name now is not this trace's to replace. */
    if (!evlog_claim_is_named(place->fd, place->folder, place->name)) {
        long error =
            SYSTEM(renameat2, place->folder, next, place->folder, place->name, RENAME_NOREPLACE);

        if (!error) {
            append_info(output, ENDING_CONTINUED, 0);
            output->last_number++;
        }
        return error;
    }

    long error = number_part(output, numbered);
    if (error)
        return error;
    error = output->broken ? 0 : append_info(output, ENDING_CONTINUED, 0);
    if (!error)
        error = SYSTEM(renameat2, place->folder, next, place->folder, place->name, 0);
    if (error) {
        unnumber_part(output, numbered);
        output->size = size;
        cut_to_size(output);
    }
    return error;
}

static int rotate(struct output *output)
{
    struct place *place = &output->place;
    char next[LONG_NAME_SIZE];
    uint8_t bytes[RECORD_MAX_HEADER];
    struct span start = put_info(output, bytes, ENDING_NONE, output->info.part + 1);
    size_t done;
    int fd = evlog_claim_new(place->folder, evlog_claim_name(next, place->name, NEXT_PART, 0));

    if (fd < 0)
        return fd;

    long error = write_all(output, fd, start, &done);
    if (error || (error = hand_over_name(output, next))) {
        SYSTEM(unlinkat, place->folder, next, 0);
        evlog_system_close(&fd);
        return (int)error;
    }
    cut_to_size(output);
    evlog_system_close(&place->fd);
    output->parts[output->part_count].number = output->last_number;
    output->parts[output->part_count++].size = output->size;
    age_out(output);
    place->fd = fd;
    output->info.part++;
    output->size = output->allocated = start.size;
    output->broken = 0;
    return 0;
}

int evlog_output_begin(struct output *output)
{
    if (output->max_size)
        output->info.flags |= TRACE_PARTS;
    if (output->live_fd >= 0)
        output->info.flags |= TRACE_LIVE_FILE;
    else
        output->info.live_path.size = 0;
    return append_info(output, ENDING_NONE, OUTPUT_RESERVE);
}

static int append_in_bounds(struct output *output, struct span record, size_t reserve)
{
    if (output->max_size && output->size >= output->max_size / PARTS_IN_MAX_SIZE) {
        int error = rotate(output);

        /* If no new part can be made, this one may take all of the space, but no more. */
        if (error && output->size >= output->max_size && reserve > OUTPUT_RESERVE)
            return error;
    }
    return append(output, record, reserve);
}

int evlog_output_append(struct output *output, struct span record, size_t reserve)
{
    evlog_mutex_lock(&output->mutex);

    int error = append_in_bounds(output, record, reserve);
    /* A flight recorder on a full disk gives up its oldest events, not its newest. */
    while ((error == -ENOSPC || error == -EDQUOT) && output->part_count) {
        remove_oldest_part(output);
        error = append_in_bounds(output, record, reserve);
    }
    evlog_mutex_unlock(&output->mutex);
    return error;
}

int evlog_output_end(struct output *output)
{
    int error = append_info(output, ENDING_CLOSED, 0);

    if (!output->place.is_stream)
        cut_to_size(output);
    return error;
}

void evlog_output_remove_live(struct output *output)
{
    if (evlog_claim_is_named(output->live_fd, output->live_folder, output->live_name))
        SYSTEM(unlinkat, output->live_folder, output->live_name, 0);
    evlog_system_close(&output->live_fd);
}

void evlog_output_close(struct output *output)
{
    evlog_system_close(&output->live_fd);
    evlog_system_close(&output->live_folder);
    evlog_system_close(&output->place.folder);
    evlog_system_close(&output->place.fd);
}
