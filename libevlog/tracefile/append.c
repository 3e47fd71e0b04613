#include "tracefile/append.h"

#include "base/system.h"
#include "tracefile/inspect.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/param.h>
#include <sys/resource.h>

static void remember_head(struct output *output)
{
    memset(output->head, 0, sizeof output->head);
    evlog_inspect_read(output->place.fd, output->head, sizeof output->head, 0);
}

void evlog_append_adopt(struct output *output, uint64_t size)
{
    /* Without this, a write after someone's truncation would leave a hole. */
    SYSTEM(fcntl, output->place.fd, F_SETFL, (long)O_APPEND);
    /* Reading the head before each write then changes no inode. It fails for all but the owner. */
    SYSTEM(fcntl, output->place.fd, F_SETFL, (long)O_APPEND | O_NOATIME);
    output->size = output->allocated = size;
    output->head_size = 0;
    output->broken = 0;
    remember_head(output);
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

int evlog_append_elsewhere(struct output *output, int fd, struct span bytes)
{
    size_t done;

    return write_all(output, fd, bytes, &done);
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
    uint64_t ahead = MIN(output->size / 4, 1 << 20) + 16384;
    struct rlimit limit;

    /* The room counts toward max-size. */
    if (output->max_size)
        ahead = MIN(ahead, output->max_size / 64);
    if (!getrlimit(RLIMIT_FSIZE, &limit) && end > limit.rlim_cur)
        return -EFBIG;
    if (end <= output->allocated || !allocate(output, end + ahead))
        return 0;
    return (int)allocate(output, end);
}

bool evlog_append_cut(struct output *output, uint64_t size)
{
    output->size = output->allocated = size;
    return SYSTEM(lseek, output->place.fd, 0L, SEEK_END) < (long)size ||
           !SYSTEM(ftruncate, output->place.fd, size);
}

static int append_to_file(struct output *output, struct span bytes, size_t reserve)
{
    int fd = output->place.fd;
    int error = find_room(output, output->size + bytes.size + reserve);
    size_t done = 0;

    if (error || ((error = write_all(output, fd, bytes, &done)) && !done))
        return error;

    long end = SYSTEM(lseek, fd, 0L, SEEK_CUR);
    if (!error && (uint64_t)end != output->size + bytes.size)
        error = -ESTALE;
    if (error) {
        output->allocated = 0;
        if (SYSTEM(ftruncate, fd, MAX(end - (long)done, 0L)))
            output->broken = error;
        return error;
    }
    if (!output->size)
        memcpy(output->head, bytes.data, MIN(bytes.size, sizeof output->head));
    output->size += bytes.size;
    return 0;
}

int evlog_append_bytes(struct output *output, struct span bytes, size_t reserve)
{
    size_t done;

    if (output->broken || !bytes.size)
        return output->broken;
    if (!output->place.is_stream)
        return append_to_file(output, bytes, reserve);

    int error = write_all(output, output->place.fd, bytes, &done);
    if (error && done)
        output->broken = error;
    return error;
}

void evlog_append_describe(const struct output *output, const struct output_trace *trace,
                           enum trace_ending ending, struct record *record)
{
    struct trace_info *info = &record->trace;

    *record = (struct record){.type = ending == ENDING_NONE ? RECORD_START : RECORD_END,
                              .trace_id = trace->id,
                              .trace = trace->info};
    info->series_id = output->series_id;
    info->series_part = output->series_part;
    info->ending = (uint8_t)ending;
    info->cpu_ns = -1;
    if (info->part || ending != ENDING_NONE) {
        int64_t ended_ns = trace->ended_ns;

        info->end_ns = (ended_ns ? ended_ns : clock_ns(CLOCK_MONOTONIC)) - info->start_monotonic_ns;
        info->cpu_ns = trace->cpu_ns ? trace->cpu_ns(trace) : -1;
    }
    /* A start begins the part after the trace's current one. */
    info->part += ending == ENDING_NONE;
}

void evlog_append_describe_switch(const struct output_trace *trace, const struct rules *rules,
                                  int64_t time_ns, struct record *record)
{
    *record = (struct record){
        .type = RECORD_SWITCH,
        .trace_id = trace->id,
        .switched = {time_ns, rules->is_paused, rules->log_level, rules_list(rules)}};
}

int evlog_append_header(struct output *output, const struct record *record, size_t reserve)
{
    uint8_t bytes[RECORD_MAX_HEADER];

    return evlog_append_bytes(output, (struct span){bytes, evlog_record_put(bytes, record)},
                              reserve);
}

int evlog_append_part_ends(struct output *output, uint64_t number)
{
    struct record end;
    int error = 0;

    for (struct output_trace *trace = output->traces; trace && !error; trace = trace->next) {
        evlog_append_describe(output, trace, ENDING_CONTINUED, &end);
        end.trace.series_part = (uint32_t)number;
        error = evlog_append_header(output, &end, 0);
    }
    return error;
}

void evlog_append_repeated(struct output *output)
{
    uint64_t before = output->size;
    struct record record;

    for (const struct output_trace *trace = output->traces; trace; trace = trace->next) {
        evlog_append_describe_switch(trace, &trace->rules, trace->switch_ns, &record);
        if (trace->switch_ns || evlog_rules_restrict(&trace->rules))
            evlog_append_header(output, &record, 0);
    }
    output->repeating = true;
    if (output->repeat)
        output->repeat(output, output->repeat_context);
    output->repeating = false;
    output->head_size += output->size - before;
}
