/*
 * A stream's blocks are written in order. A worker whose block is ready too early leaves it here
 * for the worker of the block before, and takes another job. If it waited instead, one worker that
 * the kernel had put aside would bring all the others to a stop.
 */
#include "base/figures.h"
#include "base/pages.h"
#include "collector/job.h"

#define MOST_PARKED 8
#define LEAST_ROOM 4096

static struct job *take_spare(struct collector *collector)
{
    struct job *spare = collector->spare_jobs;

    if (spare) {
        collector->spare_jobs = spare->next;
    } else if (collector->extra_job_count < MOST_PARKED && (spare = evlog_job_new())) {
        collector->extra_job_count++;
    }
    return spare;
}

void evlog_job_retire(struct collector *collector, struct job *job)
{
    job->encoder = NULL;
    job->next = collector->spare_jobs;
    collector->spare_jobs = job;
}

static bool copy_record(struct job *parked, struct span record)
{
    if (record.size > parked->record_room) {
        size_t room = power_of_two_for((size_t)larger((int64_t)record.size, LEAST_ROOM));

        evlog_pages_free(parked->record, parked->record_room);
        parked->record = evlog_pages_new_unlocked(room);
        parked->record_room = parked->record ? room : 0;
    }
    if (parked->record)
        memcpy(parked->record, record.data, record.size);
    return parked->record != NULL;
}

bool evlog_job_park(const struct job *job)
{
    struct collector *collector = job->source->collector;
    /* What a record refers to lies in its encoder, which goes on to the next job. */
    struct job *parked = job->source->access.after_write ? NULL : take_spare(collector);

    if (!parked)
        return false;
    if (!copy_record(parked, job->outputs->record)) {
        evlog_job_retire(collector, parked);
        return false;
    }
    parked->source = job->source;
    parked->level = job->level;
    parked->reserve = job->reserve;
    parked->is_for_close = job->is_for_close;
    parked->encoding_ns = job->encoding_ns;
    parked->count = 1;
    memcpy(parked->anchors, job->anchors, job->anchor_count * sizeof *job->anchors);
    parked->pieces[0] = job->pieces[0];
    parked->inputs[0] = job->inputs[0];
    parked->inputs->anchors = parked->anchors;
    parked->outputs[0] = job->outputs[0];
    parked->outputs->record.data = parked->record;
    parked->next = collector->parked_jobs;
    collector->parked_jobs = parked;
    return true;
}

struct job *evlog_job_unpark(struct collector *collector)
{
    for (struct job **link = &collector->parked_jobs, *job; (job = *link); link = &job->next) {
        if (piece_has_its_turn(job->pieces)) {
            *link = job->next;
            return job;
        }
    }
    return NULL;
}

void evlog_jobs_free_spares(struct collector *collector)
{
    for (struct job *job; (job = collector->spare_jobs);) {
        collector->spare_jobs = job->next;
        evlog_pages_free(job->record, job->record_room);
        evlog_job_free(job);
    }
}
