/* The collector's life, its workers' loop and its tick, and the beginning and end of each trace. */
#include "base/pages.h"
#include "collector/job.h"

/* How often idle threads are noted as still there, and the output's files are looked after. */
#define LOOK_NS (SECOND / 10 * 9)

/* How often the CPU clocks of running threads are read. */
#define SAMPLE_NS (25 * MILLISECOND)

/* Each wake costs some tens of microseconds, so they come less often once nothing has run a while.
 */
#define IDLE_SAMPLE_NS (125 * MILLISECOND)
#define IDLE_AFTER_NS (250 * MILLISECOND)

/* A little early, to leave time for the write. */
static int64_t flush_period(const struct collector *collector)
{
    return collector->setup.options->flush_ns / 10 * 9;
}

struct collector *evlog_collector_new(const struct collector_setup *setup)
{
    struct collector *collector = evlog_pages_new(sizeof *collector);

    if (!collector)
        return NULL;
    collector->setup = *setup;
    collector->rules = setup->options->rules;
    collector->outcome.start_ns = setup->start.ns;
    collector->chunk_records.object_size = sizeof(struct collected_chunk);
    collector->stream_records.object_size = sizeof(struct collected_stream);
    collector->source_records.object_size = sizeof(struct source);
    collector->flush_at_ns = setup->start.ns + flush_period(collector);
    collector->busy_at_ns = setup->start.ns;
    collector->look_at_ns = setup->start.ns + LOOK_NS;
    evlog_clock_start(&collector->clock, &setup->bulletin->clock, setup->uses_counter,
                      setup->start);
    evlog_spreading_start(collector);
    return collector;
}

void evlog_collector_free(struct collector *collector)
{
    if (!collector)
        return;
    evlog_jobs_free_spares(collector);
    evlog_encoder_free(collector->spare_encoder);
    evlog_slab_free(&collector->chunk_records);
    evlog_slab_free(&collector->stream_records);
    evlog_slab_free(&collector->source_records);
    evlog_pages_free(collector, sizeof *collector);
}

void evlog_collector_with_output(struct collector *collector,
                                 void (*use)(struct output *output, void *context), void *context)
{
    evlog_mutex_lock(&collector->output_mutex);
    use(collector->setup.output, context);
    evlog_mutex_unlock(&collector->output_mutex);
}

void evlog_collector_use_live_header(struct collector *collector, struct live_header *header)
{
    evlog_mutex_lock(&collector->mutex);
    evlog_clock_use_live_header(&collector->clock, header);
    evlog_mutex_unlock(&collector->mutex);
}

struct collector_outcome evlog_collector_outcome(struct collector *collector)
{
    evlog_mutex_lock(&collector->mutex);

    struct collector_outcome outcome = collector->outcome;
    evlog_mutex_unlock(&collector->mutex);
    return outcome;
}

static int64_t cpu_since_start(const struct output_trace *trace)
{
    const struct source *source = trace->context;
    int64_t cpu_ns = source->access.is_own_process ? evlog_system_process_cpu(0) : source->cpu_ns;
    int64_t leaving_ns = source->access.exchange->leaving_cpu_ns;

    if (leaving_ns > cpu_ns && leaving_ns <= MAX_TIME_NS)
        cpu_ns = leaving_ns;
    return cpu_ns < trace->start_cpu_ns ? -1 : cpu_ns - trace->start_cpu_ns;
}

struct source *evlog_source_add(struct collector *collector, const struct source_access *access)
{
    struct trace_clock_state *clock = &collector->clock;
    struct output_trace *trace = access->trace;

    evlog_mutex_lock(&collector->mutex);

    struct source *source = evlog_slab_take(&collector->source_records);
    if (source) {
        source->collector = collector;
        source->access = *access;
        source->origin = access->is_own_process ? (struct anchor){0} : evlog_clock_now(clock);
        source->cpu_ns = trace->start_cpu_ns;
        source->cpu_tick = clock_tick(&clock->view);
        source->next = collector->sources;
        collector->sources = source;
        source->number = ++collector->source_count;
        collector->outcome.totals.processes++;
        trace->rules = collector->rules;
        trace->cpu_ns = cpu_since_start;
        trace->context = source;
        trace->info.clock = clock->view.counter ? TRACE_CLOCK_COUNTER : TRACE_CLOCK_MONOTONIC;
        trace->info.flags |= collector->setup.options->cpu_time ? TRACE_CPU_TIME : 0;
        trace->info.start_monotonic_ns = clock->start_ns + source->origin.ns;
        trace->info.start_date_ns = clock->start_date_ns + source->origin.ns;
    }
    evlog_mutex_unlock(&collector->mutex);
    return source;
}

int evlog_source_begin(struct source *source)
{
    evlog_mutex_lock(&source->collector->output_mutex);

    int error = evlog_source_ensure_begun(source);
    evlog_mutex_unlock(&source->collector->output_mutex);
    return error;
}

/* Takes the lock, and returns the source if it is still open. */
static struct source *lock_source(struct collector *collector, const void *context)
{
    struct source *source;

    evlog_mutex_lock(&collector->mutex);
    for (source = collector->sources; source && source->access.context != context;)
        source = source->next;
    return source && !source->is_finishing ? source : NULL;
}

static void unlock_and_call(struct collector *collector)
{
    evlog_mutex_unlock(&collector->mutex);
    evlog_bell_ring_lowest(collector->setup.bell);
}

void evlog_collector_ask_for_output(struct collector *collector,
                                    void (*use)(struct output *output, void *context),
                                    void *context)
{
    evlog_mutex_lock(&collector->mutex);
    collector->due_use = use;
    collector->due_context = context;
    unlock_and_call(collector);
}

bool evlog_source_end(struct collector *collector, const void *context, bool still_runs)
{
    struct source *source = lock_source(collector, context);

    if (source)
        evlog_intake(source);
    if (source && !source->is_closing) {
        source->is_gone = !still_runs;
        /* The end is written only after the last blocks, which may take a while. */
        if (source->is_gone)
            source->access.trace->ended_ns = clock_ns(CLOCK_MONOTONIC);
        source->has_crashed = !still_runs && !source->access.exchange->is_leaving;
        evlog_intake_close(source, still_runs);
    }
    unlock_and_call(collector);
    return source != NULL;
}

bool evlog_source_report_unseen(struct collector *collector, const void *context, const char *why)
{
    struct source *source = lock_source(collector, context);
    bool is_added = source && evlog_unseen_add(source, why);

    unlock_and_call(collector);
    return is_added;
}

/* Returns 0 or a negative errno. It needs no lock. */
static int write_end(struct source *source)
{
    struct collector *collector = source->collector;
    enum trace_ending ending = source->lacks_a_block ? ENDING_NONE
                               : source->has_crashed ? ENDING_RECOVERED
                                                     : ENDING_CLOSED;

    evlog_mutex_lock(&collector->output_mutex);

    int error = evlog_source_ensure_begun(source);
    /* A later run goes by the file's last record when it decides whether to keep the file. */
    source->access.trace->info.flags |= collector->has_seen_crash ? TRACE_AFTER_CRASH : 0;
    collector->has_seen_crash |= source->has_crashed;
    if (!error)
        error = evlog_output_end(collector->setup.output, source->access.trace, ending);
    evlog_mutex_unlock(&collector->output_mutex);
    return error;
}

static void finish(struct source *source)
{
    struct collector *collector = source->collector;
    struct source_access access = source->access;
    struct source **link = &collector->sources;

    source->is_finishing = true;
    evlog_mutex_unlock(&collector->mutex);

    int error = write_end(source);
    bool has_end = !error && !source->lacks_a_block;

    evlog_mutex_lock(&collector->mutex);
    if (error)
        evlog_source_note_failure(source, error);
    while (*link != source)
        link = &(*link)->next;
    *link = source->next;
    collector->outcome.totals.processes--;
    for (struct collected_chunk *chunk; (chunk = source->unreturned);) {
        source->unreturned = chunk->next;
        evlog_slab_give(&collector->chunk_records, chunk);
    }
    evlog_slab_give(&collector->source_records, source);
    access.exchange->is_finished = true;
    evlog_bell_ring(&access.exchange->progress, EVERY_LISTENER);
    evlog_mutex_unlock(&collector->mutex);
    access.on_finish(access.context, has_end);
    evlog_mutex_lock(&collector->mutex);
}

/* Follows every process's notices, and returns a source with a switch or only its end to write. */
static struct source *take_in_all(struct collector *collector)
{
    struct source *done = NULL;

    for (struct source *source = collector->sources; source; source = source->next) {
        evlog_intake(source);
        if ((source->has_switch || (source->is_closing && !source->streams)) &&
            !source->is_finishing && !source->is_switching)
            done = source;
    }
    return done;
}

static void call_for_help(struct collector *collector)
{
    if (evlog_bell_ring_lowest(collector->setup.bell) || !collector->setup.add_worker ||
        collector->is_adding_worker)
        return;
    collector->is_adding_worker = true;
    evlog_mutex_unlock(&collector->mutex);
    collector->setup.add_worker(collector->setup.context);
    evlog_mutex_lock(&collector->mutex);
    collector->is_adding_worker = false;
}

static void tend(struct output *output, void *unused)
{
    (void)unused;
    evlog_output_tend(output);
}

static bool use_output_if_asked(struct collector *collector, uint32_t own_bit)
{
    void (*use)(struct output * output, void *context) = collector->due_use;
    void *context = collector->due_context;

    if (!use)
        return false;
    collector->due_use = NULL;
    evlog_bell_stop_listening(collector->setup.bell, own_bit);
    evlog_mutex_unlock(&collector->mutex);
    evlog_collector_with_output(collector, use, context);
    evlog_mutex_lock(&collector->mutex);
    return true;
}

/*
 * A worker that goes to sleep leaves its encoder for whichever is woken next. So a trace has a
 * second one only once two of its workers have been busy at the same time.
 */
static void swap_encoders(struct collector *collector, struct job *job)
{
    struct block_encoder *own = job->encoder;

    job->encoder = collector->spare_encoder;
    collector->spare_encoder = own;
}

/* Returns false if there was nothing to do, and then has not let go of the lock. */
static bool do_next(struct collector *collector, struct job *job, unsigned number)
{
    const uint32_t own_bit = FIRST_WORKER << number;
    struct source *done = take_in_all(collector);
    bool has_job = !done && !collector->is_tending_due && evlog_job_claim(collector, job);

    /* Looking for a job may have ended the last stream of a source. */
    if (!has_job && !done && !collector->is_tending_due && !(done = take_in_all(collector)))
        return collector->queue != NULL;
    evlog_bell_stop_listening(collector->setup.bell, own_bit);
    if (done && done->has_switch) {
        evlog_switch_write(done);
    } else if (done) {
        finish(done);
    } else if (has_job) {
        uint32_t caller_cpu = atomic_exchange(&job->source->access.exchange->caller_cpu, 0);

        if (evlog_jobs_need_help(collector))
            job->wants_worker = !evlog_bell_ring_lowest(collector->setup.bell);
        if (!job->encoder)
            swap_encoders(collector, job);
        evlog_worker_note_cpu(collector, number);
        evlog_job_perform(job);
        evlog_worker_make_way(collector, number, caller_cpu);
        if (job->wants_worker && evlog_jobs_need_help(collector))
            call_for_help(collector);
        job->wants_worker = false;
    } else {
        collector->is_tending_due = false;
        evlog_mutex_unlock(&collector->mutex);
        evlog_collector_with_output(collector, tend, NULL);
        evlog_mutex_lock(&collector->mutex);
    }
    return true;
}

void evlog_collector_work(struct collector *collector, struct job *job, unsigned number)
{
    struct bell *bell = collector->setup.bell;
    uint32_t own_bit = FIRST_WORKER << number;

    evlog_mutex_lock(&collector->mutex);
    collector->worker_count++;
    while (!collector->is_stopping || collector->sources) {
        uint32_t ticket = evlog_bell_listen(bell, own_bit);

        if (use_output_if_asked(collector, own_bit) || do_next(collector, job, number))
            continue;
        if (!collector->spare_encoder)
            swap_encoders(collector, job);
        evlog_mutex_unlock(&collector->mutex);
        /* A recorded process can silence the bell, but not for longer than this. */
        evlog_bell_sleep(bell, ticket, own_bit, collector->setup.shares_bell ? SECOND : FOREVER);
        if (collector->setup.on_waking)
            collector->setup.on_waking();
        evlog_mutex_lock(&collector->mutex);
    }
    evlog_mutex_unlock(&collector->mutex);
    evlog_bell_ring(bell, EVERY_LISTENER);
}

struct job *evlog_job_new(void)
{
    return evlog_pages_new_unlocked(sizeof(struct job));
}

void evlog_job_free(struct job *job)
{
    if (job)
        evlog_encoder_free(job->encoder);
    evlog_pages_free(job, sizeof *job);
}

void evlog_collector_stop(struct collector *collector)
{
    evlog_mutex_lock(&collector->mutex);
    collector->is_stopping = true;
    evlog_mutex_unlock(&collector->mutex);
    evlog_bell_ring(collector->setup.bell, EVERY_LISTENER);
}

static bool has_unwritten_rows(const struct source *source)
{
    for (const struct collected_stream *stream = source->streams; stream; stream = stream->next)
        if (evlog_stream_is_dirty(stream))
            return true;
    return false;
}

int64_t evlog_collector_tick(struct collector *collector)
{
    evlog_mutex_lock(&collector->mutex);

    uint64_t tick = evlog_clock_update(&collector->clock, false);
    int64_t now = collector->clock.view.latest.ns;
    bool flushes = now >= collector->flush_at_ns, looks = now >= collector->look_at_ns;
    bool samples = looks || now >= collector->sample_at_ns, is_in_use = false;

    evlog_workers_free_stuck(collector);
    collector->ticks += samples;
    collector->flush_at_ns = flushes ? now + flush_period(collector) : collector->flush_at_ns;
    collector->look_at_ns = looks ? now + LOOK_NS : collector->look_at_ns;
    collector->is_tending_due |= looks;
    for (struct source *source = collector->sources; source; source = source->next) {
        source->wants_flush |= flushes;
        evlog_intake(source);
        if (samples && !source->is_closing)
            evlog_sample(source, tick, looks);
        is_in_use = is_in_use || source->was_busy || (looks && has_unwritten_rows(source));
    }
    /* After a crash, the times of the rows in the live file rest on the latest anchors. */
    if (is_in_use) {
        evlog_clock_update(&collector->clock, true);
        collector->busy_at_ns = now;
    }
    if (samples)
        collector->sample_at_ns =
            now + (now - collector->busy_at_ns > IDLE_AFTER_NS ? IDLE_SAMPLE_NS : SAMPLE_NS);

    bool has_work = collector->queue || collector->is_tending_due || take_in_all(collector);
    int64_t due_ns = collector->flush_at_ns < collector->sample_at_ns ? collector->flush_at_ns
                                                                      : collector->sample_at_ns;
    evlog_mutex_unlock(&collector->mutex);
    /* If the first worker is at work already, it looks again when it is done. */
    if (has_work)
        evlog_bell_ring(collector->setup.bell, FIRST_WORKER);
    return due_ns - now;
}
