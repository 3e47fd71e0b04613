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

uint64_t evlog_output_new_id(void)
{
    uint64_t random = 0;

    SYSTEM(getrandom, &random, sizeof random, GRND_NONBLOCK);
    return (random ^ hash_pair((uint64_t)getpid(), (uint64_t)clock_ns(CLOCK_REALTIME))) | 1;
}

static int64_t own_cpu_ns(const struct output_trace *trace)
{
    return clock_ns(CLOCK_PROCESS_CPUTIME_ID) - trace->start_cpu_ns;
}

void evlog_output_describe_self(struct output_trace *trace)
{
    struct trace_info *info = &trace->info;

    trace->id = evlog_output_new_id();
    trace->cpu_ns = own_cpu_ns;
    uname(&trace->system);
    snprintf(trace->program, sizeof trace->program, "%s", program_invocation_short_name);
    info->pid = (uint32_t)getpid();
    info->process_start = evlog_system_process_start();
    evlog_system_boot_id(info->boot_id);
    info->host = span_of(trace->system.nodename);
    info->program = span_of(trace->program);
}

static int check_buffer_dir(const char *path, struct failure *failure)
{
    int folder = evlog_system_open(AT_FDCWD, path, O_PATH | O_DIRECTORY);
    long error = folder < 0 ? folder : SYSTEM(faccessat, folder, ".", W_OK);

    evlog_system_close(&folder);
    return error ? evlog_fail_on(failure, (int)error, "use the buffer-dir", path) : 0;
}

int evlog_output_open(struct output *output, const char *pattern, enum claim_mode mode,
                      const struct options *options, const struct trace_info *me,
                      struct failure *failure)
{
    struct place *place = &output->place;
    char name[LONG_NAME_SIZE];

    memset(output, 0, sizeof *output);
    place->fd = place->folder = -1;

    int error = options->buffer_dir[0] ? check_buffer_dir(options->buffer_dir, failure) : 0;
    if (error || (error = evlog_claim(place, pattern, mode, me, failure)) || place->is_stream)
        return error;
    output->max_size = options->max_size;
    output->series_id = evlog_output_new_id();
    output->series_part = 1;
    evlog_claim_remove_ours(place->folder, evlog_claim_name(name, place->name, NEXT_PART, 0));
    evlog_claim_remove_ours(place->folder, evlog_claim_name(name, place->name, LIVE_SUFFIX, 0));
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

/* `later` is 1 for a record of the part that is about to begin. */
static struct span put_info(const struct output *output, const struct output_trace *trace,
                            uint8_t *to, enum trace_ending ending, uint32_t later)
{
    struct record record = {.type = ending == ENDING_NONE ? RECORD_START : RECORD_END,
                            .trace_id = trace->id,
                            .trace = trace->info};

    record.trace.part += later;
    record.trace.series_id = output->series_id;
    record.trace.series_part = output->series_part + later;
    record.trace.ending = (uint8_t)ending;
    record.trace.cpu_ns = -1;
    if (record.trace.part > 1 || ending != ENDING_NONE) {
        record.trace.end_ns = clock_ns(CLOCK_MONOTONIC) - trace->info.start_monotonic_ns;
        record.trace.cpu_ns = trace->cpu_ns ? trace->cpu_ns(trace) : -1;
    }
    return (struct span){to, evlog_record_put(to, &record)};
}

static int end_part(struct output *output)
{
    uint8_t bytes[RECORD_MAX_HEADER];
    int error = 0;

    for (struct output_trace *trace = output->traces; trace && !error; trace = trace->next)
        if (trace->info.part)
            error = append(output, put_info(output, trace, bytes, ENDING_CONTINUED, 0), 0);
    return error;
}

static void remove_oldest_part(struct output *output)
{
    char name[LONG_NAME_SIZE];

    evlog_claim_name(name, output->place.name, ".", output->parts[0].number);
    if (evlog_claim_series_id(output->place.folder, name) == output->series_id)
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
            end_part(output);
            output->last_number++;
        }
        return error;
    }

    long error = number_part(output, numbered);
    if (error)
        return error;
    error = output->broken ? 0 : end_part(output);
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
    size_t done, size = 0;
    long error = 0;
    int fd = evlog_claim_new(place->folder, evlog_claim_name(next, place->name, NEXT_PART, 0));

    if (fd < 0)
        return fd;
    for (struct output_trace *trace = output->traces; trace && !error; trace = trace->next) {
        error = write_all(output, fd, put_info(output, trace, bytes, ENDING_NONE, 1), &done);
        size += done;
    }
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
    output->series_part++;
    for (struct output_trace *trace = output->traces; trace; trace = trace->next)
        trace->info.part++;
    output->size = output->allocated = size;
    output->broken = 0;
    output->repeating = true;
    if (output->repeat)
        output->repeat(output, output->repeat_context);
    output->repeating = false;
    output->head_size = output->size;
    return 0;
}

static bool part_is_full(const struct output *output)
{
    return output->max_size && output->traces && !output->repeating &&
           output->size - output->head_size >= output->max_size / PARTS_IN_MAX_SIZE;
}

static void forget(struct output *output, struct output_trace *trace)
{
    for (struct output_trace **at = &output->traces; *at; at = &(*at)->next) {
        if (*at == trace) {
            *at = trace->next;
            return;
        }
    }
}

int evlog_output_begin(struct output *output, struct output_trace *trace)
{
    uint8_t bytes[RECORD_MAX_HEADER];

    if (output->max_size)
        trace->info.flags |= TRACE_PARTS;
    trace->info.part = 0;
    trace->next = output->traces;
    output->traces = trace;
    if (part_is_full(output) && !rotate(output))
        return 0;
    trace->info.part = 1;

    int error = append(output, put_info(output, trace, bytes, ENDING_NONE, 0), OUTPUT_RESERVE);
    if (error)
        forget(output, trace);
    return error;
}

static int append_in_bounds(struct output *output, struct span record, size_t reserve)
{
    if (part_is_full(output)) {
        int error = rotate(output);

        /* If no new part can be made, this one may take all of the space, but no more. */
        if (error && output->size >= output->max_size && reserve > OUTPUT_RESERVE)
            return error;
    }
    return append(output, record, reserve);
}

int evlog_output_append(struct output *output, struct span record, size_t reserve)
{
    int error = append_in_bounds(output, record, reserve);

    /* A flight recorder on a full disk gives up its oldest events, not its newest. */
    while ((error == -ENOSPC || error == -EDQUOT) && output->part_count) {
        remove_oldest_part(output);
        error = append_in_bounds(output, record, reserve);
    }
    return error;
}

int evlog_output_end(struct output *output, struct output_trace *trace, enum trace_ending ending)
{
    uint8_t bytes[RECORD_MAX_HEADER];

    forget(output, trace);
    return ending ? append(output, put_info(output, trace, bytes, ending, 0), 0) : 0;
}

void evlog_output_tend(struct output *output)
{
    if (part_is_full(output))
        rotate(output);
}

void evlog_output_close(struct output *output)
{
    if (!output->place.is_stream && output->allocated > output->size)
        cut_to_size(output);
    evlog_system_close(&output->place.folder);
    evlog_system_close(&output->place.fd);
}
