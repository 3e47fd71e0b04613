/* What a collector does for its control: it puts switches into the traces, flushes and lists names.
 */
#include "base/figures.h"
#include "collector/job.h"

/* How long a flush waits for an output that takes nothing. */
#define FLUSH_PATIENCE (3 * SECOND)
#define FIRST_NAP_NS 50000

static void schedule_switch(struct source *source, const struct rules *rules, int64_t tick_ns)
{
    source->next_rules = *rules;
    source->switch_ns = tick_ns - source->origin.ns;
    source->has_switch = true;
}

void evlog_switch_take(struct source *source)
{
    const struct exchange *exchange = source->access.exchange;
    uint32_t posted = exchange->switches_posted;
    struct trace_clock_state *clock = &source->collector->clock;

    if (posted == source->switches_taken || source->has_switch)
        return;
    source->switches_taken = posted;

    int64_t now_ns = evlog_clock_now(clock).ns, posted_ns = exchange->switch_ns;
    bool is_likely = posted_ns > clock->start_ns && posted_ns - clock->start_ns < now_ns;
    schedule_switch(source, &exchange->rules, is_likely ? posted_ns - clock->start_ns : now_ns);
}

void evlog_switch_write(struct source *source)
{
    struct collector *collector = source->collector;
    struct exchange *exchange = source->access.exchange;
    struct rules rules = source->next_rules;
    int64_t time_ns = source->switch_ns;
    uint32_t taken = source->switches_taken;

    source->has_switch = false;
    source->is_switching = true;
    evlog_mutex_unlock(&collector->mutex);
    evlog_mutex_lock(&collector->output_mutex);

    int error = evlog_source_ensure_begun(source);
    if (!error)
        error = evlog_output_switch(collector->setup.output, source->access.trace, &rules,
                                    time_ns > 0 ? time_ns : 0);
    evlog_mutex_unlock(&collector->output_mutex);
    evlog_mutex_lock(&collector->mutex);
    if (error)
        evlog_source_note_failure(source, error);
    source->is_switching = false;
    exchange->switches_done = taken;
    evlog_bell_ring(&exchange->progress, PROGRESS_OF_ALL);
}

void evlog_collector_switch(struct collector *collector, const struct rules *rules)
{
    evlog_mutex_lock(&collector->mutex);

    int64_t now_ns = evlog_clock_now(&collector->clock).ns;
    collector->rules = *rules;
    for (struct source *source = collector->sources; source; source = source->next)
        if (!source->is_closing)
            schedule_switch(source, rules, now_ns);
    evlog_mutex_unlock(&collector->mutex);
    evlog_bell_ring_lowest(collector->setup.bell);
}

static bool owes_flush(const struct source *source)
{
    return source->flush_owed &&
           (source->is_closing || source->flushes_ended < source->flush_owed ||
            source->has_switch || source->is_switching);
}

static bool is_flushing(struct collector *collector)
{
    bool is_owed = false;

    for (struct source *source = collector->sources; source; source = source->next) {
        evlog_intake(source);
        is_owed |= owes_flush(source);
    }
    return is_owed;
}

int evlog_collector_flush(struct collector *collector)
{
    const struct output *output = collector->setup.output;
    uint64_t progress = output->progress;
    int64_t waited_ns = 0;

    if (collector->setup.on_waking)
        collector->setup.on_waking();
    evlog_mutex_lock(&collector->mutex);
    for (struct source *source = collector->sources; source; source = source->next) {
        source->wants_flush = true;
        source->flush_owed = source->flushes_begun + 1;
    }
    for (int64_t nap_ns = FIRST_NAP_NS; is_flushing(collector) && waited_ns < FLUSH_PATIENCE;) {
        evlog_mutex_unlock(&collector->mutex);
        evlog_bell_ring_lowest(collector->setup.bell);
        SYSTEM(nanosleep, &(struct timespec){.tv_nsec = nap_ns}, NULL);
        waited_ns = output->progress == progress ? waited_ns + nap_ns : 0;
        progress = output->progress;
        nap_ns = (int64_t)smaller(2 * nap_ns, MILLISECOND);
        evlog_mutex_lock(&collector->mutex);
    }
    evlog_mutex_unlock(&collector->mutex);
    return waited_ns < FLUSH_PATIENCE ? 0 : -ETIMEDOUT;
}

/* A place is a source's number, which falls along the list, above the 32 bits of a name's id. */
uint64_t evlog_collector_names(struct collector *collector, uint64_t place, char *to, size_t room)
{
    struct block_name name;
    uint64_t next = 0;

    evlog_mutex_lock(&collector->mutex);
    for (const struct source *source = collector->sources; source && !next; source = source->next) {
        const struct source_access *access = &source->access;
        uint32_t id = source->number == place >> 32 ? (uint32_t)place : 1;

        if (place && source->number > place >> 32)
            continue;
        if (access->read_names)
            access->read_names(access->context);
        for (; !next && id <= MAX_NAME_ID && access->find_name(access->context, id, &name); id++) {
            if (name.text.size + 2 > room) {
                next = (uint64_t)source->number << 32 | id;
            } else if (name.text.size) {
                to = (char *)put_bytes((uint8_t *)to, name.text.data, name.text.size);
                *to++ = 0;
                room -= name.text.size + 1;
            }
        }
    }
    evlog_mutex_unlock(&collector->mutex);
    *to = 0;
    return next;
}
