#include "tracefile/output.h"

#include "base/hash.h"
#include "base/system.h"
#include "format/live.h"
#include "tracefile/append.h"
#include "tracefile/fold.h"
#include "tracefile/inspect.h"
#include "tracefile/live_file.h"
#include "tracefile/mend.h"
#include "tracefile/parts.h"
#include "tracefile/reservation.h"
#include "tracefile/sweep.h"
#include "tracefile/untraced.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/random.h>

/* In a crowded folder, sweeps take at most about this share of the time. */
#define TIME_PER_SWEEP_TIME 20

/* Without max-size, one child in this many sweeps when it starts. */
#define CHILDREN_PER_SWEEP 16

/* With it, one for each this many bytes of it, so that dead children stay a small share. */
#define SIZE_PER_SWEEPING_CHILD (2 << 20)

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

static void sweep(struct output *output)
{
    int64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

    evlog_sweep(output);
    output->next_sweep_ns = clock_ns(CLOCK_MONOTONIC) +
                            TIME_PER_SWEEP_TIME * (clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns);
}

static void sweep_if_due(struct output *output)
{
    if (clock_ns(CLOCK_MONOTONIC) >= output->next_sweep_ns)
        sweep(output);
}

/* A server may start thousands of children, and not each has to look through the whole folder. */
static bool sweeps_at_open(const struct output *output)
{
    uint64_t one_in =
        output->max_size ? output->max_size / SIZE_PER_SWEEPING_CHILD + 1 : CHILDREN_PER_SWEEP;

    return !output->place.is_beside || (output->series_id >> 1) % one_in == 0;
}

/* A parent that is still there does it for its children. */
static bool sweeps_at_close(const struct output *output)
{
    struct stat status;

    if (!output->place.is_beside || output->place.is_shared)
        return true;

    int parent = evlog_folder_open(output->place.folder, output->place.family, O_RDONLY, &status);
    bool is_there = parent >= 0 && evlog_folder_is_locked_by_another(parent);
    evlog_system_close(&parent);
    return !is_there;
}

/* A reader takes all the traces of a series to be in use while its file is locked. */
static void join_series(struct output *output)
{
    struct header first;

    if (!evlog_inspect_header(output->place.fd, 0, &first))
        output->series_id = record_series_id(&first.record);
}

int evlog_output_open(struct output *output, const char *pattern, enum claim_mode mode,
                      const struct options *options, const struct trace_info *me,
                      struct failure *failure)
{
    struct place *place = &output->place;
    char name[LONG_NAME_SIZE];

    memset(output, 0, sizeof *output);
    pthread_mutex_init(&output->place_lock, NULL);
    place->fd = place->folder = place->live_fd = -1;

    /* A child is better traced with its buffers elsewhere than not at all. */
    int error = options->buffer_dir[0] && mode != CLAIM_BESIDE
                    ? check_buffer_dir(options->buffer_dir, failure)
                    : 0;
    if (error || (error = evlog_claim(place, pattern, mode, me, failure)) || place->is_stream)
        return error;
    evlog_untraced_prepare();
    output->max_size = options->max_size;
    output->series_id = evlog_output_new_id();
    output->series_part = output->writers = 1;
    output->root = evlog_folder_identify_root();
    snprintf(output->buffer_dir, sizeof output->buffer_dir, "%s",
             options->drop && !options->buffer_dir[0] ? MEMORY_FOLDER : options->buffer_dir);
    evlog_append_adopt(output, 0);
    if (place->is_shared) {
        join_series(output);
        return 0;
    }

    evlog_folder_remove_ours(place->folder, evlog_folder_name(name, place->name, NEXT_SUFFIX, 0));
    if (place->live_fd < 0)
        evlog_folder_remove_ours(place->folder,
                                 evlog_folder_name(name, place->name, LIVE_SUFFIX, 0));
    /* Live files that name this path as their trace's are now known to have lost it. */
    if (output->buffer_dir[0] && !place->is_beside)
        evlog_fold_buffer_dir(output->buffer_dir, place, true);
    if (sweeps_at_open(output))
        sweep(output);
    return 0;
}

/* Returns 0 if records may be appended. Either way, end_turn() must follow. */
static int begin_turn(struct output *output)
{
    if (output->place.is_stream)
        return 0;
    if (output->place.is_shared)
        evlog_folder_take_turn(output->place.fd, true);
    return evlog_mend(output);
}

static void end_turn(struct output *output)
{
    if (output->place.is_shared)
        evlog_folder_end_turn(output->place.fd);
    if (output->live)
        evlog_live_file_update_label(output->live);
}

/* One attempt to append `bytes`, or else a trace's start or end record. */
struct addition {
    struct span bytes;
    const struct output_trace *trace;
    enum trace_ending ending;
    size_t reserve;
};

static int try_to_add(struct output *output, const struct addition *addition)
{
    struct record record;
    int error = begin_turn(output);
    bool has_rotated =
        !error && !addition->ending && evlog_parts_make_room(output, addition->bytes.size);

    if (!error && addition->trace) {
        evlog_append_describe(output, addition->trace, addition->ending, &record);
        error = evlog_append_header(output, &record, addition->reserve);
    } else if (!error) {
        error = evlog_append_bytes(output, addition->bytes, addition->reserve);
    }
    end_turn(output);
    if (has_rotated)
        sweep_if_due(output);
    return error;
}

static int add(struct output *output, struct addition addition)
{
    int error = try_to_add(output, &addition);

    for (int tries = 0; error == -ESTALE && tries < 3; tries++)
        error = try_to_add(output, &addition);
    /* A flight recorder on a full disk gives up its oldest events, not its newest. */
    while ((error == -ENOSPC || error == -EDQUOT) && evlog_parts_remove_oldest(output))
        error = try_to_add(output, &addition);
    return error;
}

/* A part can be finished only while a trace is open in it. */
static void make_room(struct output *output)
{
    bool has_rotated = !begin_turn(output) && evlog_parts_make_room(output, 0);

    end_turn(output);
    if (has_rotated)
        sweep_if_due(output);
}

int evlog_output_begin(struct output *output, struct output_trace *trace)
{
    if (output->max_size)
        trace->info.flags |= TRACE_PARTS;
    trace->info.part = 0;

    int error = add(output, (struct addition){.trace = trace, .reserve = OUTPUT_RESERVE});
    if (error)
        return error;
    trace->info.part = 1;
    trace->next = output->traces;
    output->traces = trace;
    if (output->live)
        evlog_live_file_update_label(output->live);
    if (output->max_size && !trace->next)
        make_room(output);
    if (evlog_rules_restrict(&trace->rules))
        evlog_output_switch(output, trace, &trace->rules, 0);
    return 0;
}

int evlog_output_switch(struct output *output, struct output_trace *trace,
                        const struct rules *rules, int64_t time_ns)
{
    uint8_t bytes[RECORD_MAX_HEADER];
    struct record record;

    evlog_append_describe_switch(trace, rules, time_ns, &record);

    /* A part that begins on the way repeats the rules from before. */
    int error = evlog_output_append(output, (struct span){bytes, evlog_record_put(bytes, &record)},
                                    OUTPUT_RESERVE);
    memmove(&trace->rules, rules, sizeof *rules);
    trace->switch_ns = time_ns;
    return error;
}

int evlog_output_append(struct output *output, struct span record, size_t reserve)
{
    /* A part has to begin with a start record, so none is begun while no trace is open. */
    if (output->repeating || !output->traces)
        return evlog_append_bytes(output, record, reserve);
    return add(output, (struct addition){.bytes = record, .reserve = reserve});
}

static int end_trace(struct output *output, struct output_trace *trace, enum trace_ending ending)
{
    struct output_trace **link = &output->traces;
    int error = ending ? add(output, (struct addition){.trace = trace, .ending = ending}) : 0;

    output->ends_closed =
        !error && ending == ENDING_CLOSED && !(trace->info.flags & TRACE_AFTER_CRASH);
    while (*link && *link != trace)
        link = &(*link)->next;
    if (*link)
        *link = trace->next;
    return error;
}

/* Each gets a trace with no events, which a reader shows as truncated. */
static void tell_of_untraced_children(struct output *output)
{
    uint32_t pid;

    for (int i = 0; i < MAX_UNTRACED && output->traces && (pid = evlog_untraced_take()); i++) {
        struct output_trace child = {.id = evlog_output_new_id(), .info = output->traces->info};

        child.info.pid = pid;
        child.info.process_start = 0;
        child.info.flags = TRACE_UNTRACED;
        child.info.live_path.size = 0;
        if (!evlog_output_begin(output, &child))
            end_trace(output, &child, ENDING_TRUNCATED);
    }
}

int evlog_output_end(struct output *output, struct output_trace *trace, enum trace_ending ending)
{
    tell_of_untraced_children(output);
    return end_trace(output, trace, ending);
}

void evlog_output_tend(struct output *output)
{
    struct place *place = &output->place;

    if (place->is_stream)
        return;
    /* The folder's descriptor would be a way out of a chroot. */
    if (place->folder >= 0 && !is_same_identity(output->root, evlog_folder_identify_root()) &&
        !evlog_is_privileged()) {
        pthread_mutex_lock(&output->place_lock);
        evlog_system_close(&place->folder);
        pthread_mutex_unlock(&output->place_lock);
    }
    tell_of_untraced_children(output);
    if (output->traces)
        make_room(output);
    sweep_if_due(output);
}

void evlog_output_close(struct output *output)
{
    struct place *place = &output->place;

    if (output->series_id) {
        if (!place->is_shared && SYSTEM(lseek, place->fd, 0L, SEEK_END) == (long)output->size)
            evlog_append_cut(output, output->size);
        if (sweeps_at_close(output))
            evlog_sweep(output);
    }
    output->series_id = 0;
    evlog_parts_close(output);
    evlog_claim_release(place);
}
