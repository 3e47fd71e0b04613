/* What the collector finds out about threads from outside: CPU time, waits for a core, names. */
#include "base/figures.h"
#include "base/hash.h"
#include "collector/state.h"

#include <stdio.h>
#include <stdlib.h>

/* A process that has used less than this since the last tick has no thread worth looking at. */
#define BUSY_NS MILLISECOND

/*
 * Threads that were not running are looked at in turns, so that a thousand cost no more than this
 * many. Those of another process cost more, since their figures come from /proc.
 */
#define OWN_THREADS_IN_A_TURN 64
#define OTHER_THREADS_IN_A_TURN 8

/*
 * In the collector's own process, reading a thread's wait for a core is an extra cost, so it is
 * done only once in this many ticks.
 */
#define TICKS_FOR_RUN_DELAY 4

static bool read_task_file(const struct source *source, uint32_t tid, const char *file, char *text,
                           size_t size)
{
    char path[64];

    if (source->access.is_own_process)
        snprintf(path, sizeof path, "/proc/self/task/%u/%s", tid, file);
    else
        snprintf(path, sizeof path, "/proc/%u/task/%u/%s", source->access.trace->info.pid, tid,
                 file);
    return !source->access.has_foreign_tids && evlog_system_read_text(path, text, size);
}

bool evlog_sample_name(const struct source *source, uint32_t tid,
                       char name[MAX_THREAD_NAME_SIZE + 1])
{
    char text[MAX_THREAD_NAME_SIZE + 1] = "";

    if (!read_task_file(source, tid, "comm", text, sizeof text))
        return false;
    memcpy(name, text, sizeof text);
    return true;
}

/* Updates the stream's wait for a core, and returns its CPU clock or -1. */
static int64_t read_scheduler(struct collected_stream *stream)
{
    char text[80], *rest;

    if (!read_task_file(stream->source, stream->tid, "schedstat", text, sizeof text))
        return -1;

    int64_t cpu_ns = strtoll(text, &rest, 10);
    stream->run_delay_ns = strtoll(rest, NULL, 10) - stream->run_delay_base_ns;
    return cpu_ns;
}

static int64_t read_cpu(struct collected_stream *stream, bool with_run_delay)
{
    const struct source *source = stream->source;

    if (!source->collector->setup.options->cpu_time)
        return -1;
    if (!source->access.is_own_process)
        return read_scheduler(stream);
    if (with_run_delay)
        read_scheduler(stream);
    return evlog_system_thread_cpu(stream->tid);
}

static bool has_thread(const struct collected_stream *stream)
{
    /*
     * This goes by the stream's flags, because the kernel still lists a main thread that has ended.
     */
    return stream->tid && !(stream->thread_flags & (THREAD_EXITING | THREAD_GONE));
}

void evlog_sample_first(struct collected_stream *stream)
{
    const struct source *source = stream->source;

    /*
     * A recorded process joins as it starts, so all its waiting belongs to the trace. The main
     * thread of this process may have run for days before, so its waiting so far is subtracted.
     */
    if (source->access.is_own_process && stream->tid == source->access.trace->info.pid) {
        read_cpu(stream, true);
        stream->run_delay_base_ns = stream->run_delay_ns;
        stream->run_delay_ns = 0;
    }
}

static void note_seen(const struct collected_stream *stream, struct cpu_sample seen)
{
    SHARED_STORE(stream->newest->header->seen_cpu_ns, seen.cpu_ns);
    SHARED_STORE(stream->newest->header->seen_tick, seen.tick);
}

static struct cpu_sample take_sample(struct collected_stream *stream, bool with_run_delay)
{
    int64_t cpu_ns = read_cpu(stream, with_run_delay);

    return (struct cpu_sample){clock_tick(&stream->source->collector->clock.view), cpu_ns};
}

void evlog_stream_observe(struct collected_stream *stream)
{
    if (has_thread(stream))
        note_seen(stream, take_sample(stream, true));
}

static bool was_running(const struct cpu_curve *curve)
{
    return curve->latest.cpu_ns - curve->start.cpu_ns >= BUSY_NS;
}

static void add_to_curve(struct collected_stream *stream, struct cpu_sample sample)
{
    if (!evlog_cpu_curve_add(&stream->cpu, sample) || stream->bend.tick)
        return;
    stream->bend = stream->cpu.start;
    stream->bend_position = stream->sampled_position;
    evlog_stream_enqueue(stream);
}

/* The process was idle at the tick before. A thread that has run since is taken to be running
 * still.
 */
static struct cpu_sample infer_waking(const struct collected_stream *stream, struct cpu_sample now,
                                      uint64_t quiet_until, int64_t risen_ns)
{
    int64_t own_ns = larger(smaller(now.cpu_ns - stream->cpu.latest.cpu_ns, risen_ns), 0);
    uint64_t ticks =
        (uint64_t)((double)own_ns * stream->source->collector->clock.view.ticks_per_ns);

    return (struct cpu_sample){ticks < now.tick - quiet_until ? now.tick - ticks - 1 : quiet_until,
                               now.cpu_ns - own_ns};
}

/* `quiet_until` is the last tick at which the process was idle, and `risen_ns` its CPU since. */
static void follow_cpu(struct collected_stream *stream, uint64_t quiet_until, int64_t risen_ns)
{
    uint64_t ticks = stream->source->collector->ticks;
    struct cpu_sample sample =
        take_sample(stream, was_running(&stream->cpu) && ticks % TICKS_FOR_RUN_DELAY == 0);
    uint64_t position = published_position(stream);
    int64_t earlier_ns = stream->cpu.latest.cpu_ns;

    if (sample.cpu_ns < 0)
        return;
    /* A thread that makes events reads its own clock with them. */
    if (position != stream->sampled_position)
        evlog_cpu_curve_restart(&stream->cpu);
    if (quiet_until) {
        add_to_curve(stream, infer_waking(stream, sample, quiet_until, risen_ns));
        if (position != stream->sampled_position)
            evlog_cpu_curve_restart(&stream->cpu);
    }
    add_to_curve(stream, sample);
    stream->sampled_position = position;
    if (sample.cpu_ns - earlier_ns >= BUSY_NS)
        note_seen(stream, sample);
}

void evlog_sample(struct source *source, uint64_t tick, bool looks)
{
    const struct collector *collector = source->collector;
    const struct source_access *access = &source->access;
    int64_t cpu_ns = evlog_system_process_cpu(access->is_own_process ? 0 : access->trace->info.pid);
    int64_t risen_ns = cpu_ns - source->cpu_ns;
    bool is_busy = risen_ns >= BUSY_NS;
    bool follows = collector->setup.options->cpu_time && (is_busy || source->was_busy);
    uint64_t turns = 1 + source->stream_count / (access->is_own_process ? OWN_THREADS_IN_A_TURN
                                                                        : OTHER_THREADS_IN_A_TURN);

    /* The process has gone, which its owner has yet to hear. */
    if (cpu_ns < 0)
        return;
    for (struct collected_stream *stream = source->streams; stream; stream = stream->next) {
        /*
         * A hash decides whose turn it is. This runs every so many ticks, so a plain remainder of
         * the tick could pick the same threads every time.
         */
        bool has_turn = hash_pair(stream->id, collector->ticks) % turns == 0;

        if (!has_thread(stream))
            continue;
        if (follows && (has_turn || was_running(&stream->cpu) || evlog_stream_is_dirty(stream)))
            follow_cpu(stream, source->was_busy ? 0 : source->cpu_tick, risen_ns);
        else if (has_turn && published_position(stream) != stream->sampled_position)
            follow_cpu(stream, 0, 0);
        if (looks && (has_turn || evlog_stream_is_dirty(stream)))
            note_seen(stream, take_sample(stream, false));
    }
    source->cpu_ns = cpu_ns;
    source->cpu_tick = tick;
    source->was_busy = is_busy;
}
