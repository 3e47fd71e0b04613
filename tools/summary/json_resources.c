/* The JSON of tasks, locks, calls and memory. */
#include "summary/json_parts.h"

static void write_task(struct json *json, const struct evlog_slow_task *task)
{
    json_begin_object(json, NULL);
    json_hex(json, "id", task->id);
    json_integer(json, "start_ns", task->steps[0].time_ns);
    json_integer(json, "duration_ns", task->duration_ns);
    json_unsigned(json, "steps_omitted", task->steps_omitted);
    json_begin_array(json, "steps");
    for (size_t i = 0; i < task->step_count; i++) {
        json_begin_object(json, NULL);
        json_integer(json, "time_ns", task->steps[i].time_ns);
        write_thread_reference(json, task->steps[i].thread);
        write_name(json, "phase", task->steps[i].phase);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}

void write_tasks(struct json *json, const struct report *report)
{
    json_begin_array(json, "tasks");
    for (size_t i = 0; i < report->summary->tasks.count; i++) {
        const struct evlog_task_summary *tasks = report->summary->tasks.at[i];

        json_begin_object(json, NULL);
        write_name(json, "name", tasks->name);
        json_unsigned(json, "count", tasks->count);
        json_unsigned(json, "unclosed", tasks->unclosed);
        json_unsigned(json, "unmatched", tasks->unmatched);
        json_integer(json, "total_ns", tasks->total_ns);
        write_spread(json, &tasks->durations);
        json_begin_array(json, "slowest");
        for (size_t j = 0; j < tasks->slowest_count; j++)
            write_task(json, tasks->slowest[j]);
        json_end_array(json);
        end_row(json, report);
    }
    json_end_array(json);
}

static void write_shares(struct json *json, const char *key, evlog_share_rows rows,
                         const char *time_key, bool counted)
{
    json_begin_array(json, key);
    for (size_t i = 0; i < rows.count; i++) {
        json_begin_object(json, NULL);
        write_name(json, "phase", rows.at[i]->phase);
        if (counted)
            json_unsigned(json, "count", rows.at[i]->count);
        json_integer(json, time_key, rows.at[i]->ns);
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_lock_rows(struct json *json, const struct report *report, const char *key,
                            evlog_lock_rows rows)
{
    json_begin_array(json, key);
    for (size_t i = 0; i < rows.count; i++) {
        const struct evlog_lock_summary *lock = rows.at[i];

        json_begin_object(json, NULL);
        write_name(json, "name", lock->name);
        if (lock->process) {
            json_unsigned(json, "pid", lock->process->pid);
            json_hex(json, "address", lock->address);
        }
        json_unsigned(json, "tries", lock->tries);
        json_unsigned(json, "collisions", lock->collisions);
        json_unsigned(json, "failures", lock->failures);
        json_integer(json, "wait_ns", lock->wait_ns);
        json_integer(json, "max_wait_ns", lock->max_wait_ns);
        json_integer(json, "hold_ns", lock->hold_ns);
        json_integer(json, "max_hold_ns", lock->max_hold_ns);
        write_shares(json, "waiters", lock->waiters, "wait_ns", true);
        write_shares(json, "holders", lock->holders, "hold_ns", true);
        write_shares(json, "blockers", lock->blockers, "wait_ns", false);
        end_row(json, report);
    }
    json_end_array(json);
}

void write_locks(struct json *json, const struct report *report)
{
    write_lock_rows(json, report, "locks", report->summary->locks);
    write_lock_rows(json, report, "lock_instances", report->summary->lock_instances);
    json_bool(json, "more_lock_instances", report->summary->more_lock_instances);
}

void write_calls(struct json *json, const struct report *report)
{
    static const char *const waits[] = {"other", "io", "sleep", "lock"};

    json_begin_array(json, "calls");
    for (size_t i = 0; i < report->summary->calls.count; i++) {
        const struct evlog_call_summary *call = report->summary->calls.at[i];

        json_begin_object(json, NULL);
        write_name(json, "name", call->name);
        json_string(json, "wait", waits[call->wait]);
        json_unsigned(json, "calls", call->calls);
        json_unsigned(json, "errors", call->errors);
        json_integer(json, "total_ns", call->total_ns);
        write_spread(json, &call->durations);
        json_begin_array(json, "by_errno");
        for (size_t j = 0; j < call->by_errno.count; j++) {
            json_begin_object(json, NULL);
            json_integer(json, "errno", call->by_errno.at[j]->number);
            json_string(json, "name", strerrorname_np(call->by_errno.at[j]->number));
            json_unsigned(json, "count", call->by_errno.at[j]->count);
            json_end_object(json);
        }
        json_end_array(json);
        write_shares(json, "phases", call->phases, "total_ns", true);
        end_row(json, report);
    }
    json_end_array(json);
}

static void write_allocators(struct json *json, const struct evlog_memory_summary *memory)
{
    json_begin_array(json, "allocators");
    for (size_t i = 0; i < memory->allocators.count; i++) {
        const struct evlog_allocator_summary *allocator = memory->allocators.at[i];

        json_begin_object(json, NULL);
        write_name(json, "name", allocator->name);
        json_unsigned(json, "allocations", allocator->allocations);
        json_unsigned(json, "frees", allocator->frees);
        json_unsigned(json, "allocated_bytes", allocator->allocated_bytes);
        json_integer(json, "peak_live_bytes", allocator->peak_live_bytes);
        json_integer(json, "live_bytes", allocator->live_bytes);
        json_end_object(json);
    }
    json_end_array(json);
}

void write_memory(struct json *json, const struct report *report)
{
    const struct evlog_summary *summary = report->summary;
    const struct evlog_memory_summary *memory = &summary->memory;

    json_begin_object(json, "memory");
    json_unsigned(json, "allocations", memory->allocations);
    json_unsigned(json, "frees", memory->frees);
    json_unsigned(json, "allocated_bytes", memory->allocated_bytes);
    json_figure(json, "peak_live_bytes", memory->peak_live_bytes);
    json_figure(json, "peak_time_ns", memory->peak_time_ns);
    json_figure(json, "slop_bytes", memory->slop_bytes);
    json_figure(json, "heap_bytes", memory->heap_bytes);
    json_figure(json, "rest_of_heap_bytes", memory->rest_of_heap_bytes);
    json_figure(json, "rss_bytes", memory->rss_bytes);
    json_figure(json, "peak_rss_bytes", memory->peak_rss_bytes);
    write_allocators(json, memory);
    json_begin_array(json, "timeline");
    for (uint32_t i = 0; memory->slices && i < summary->slice_count; i++) {
        json_begin_object(json, NULL);
        json_integer(json, "start_ns", slice_start(summary, i));
        write_allocated(json, report, "live_bytes", (uint64_t)memory->slices[i].live_bytes);
        json_figure(json, "rss_bytes", memory->slices[i].rss_bytes);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}
