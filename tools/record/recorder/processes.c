/* Each recorded process as a source of the collector, from its arrival to its end. */
#include "base/pages.h"
#include "record/protocol.h"
#include "record/recorder/state.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>

static struct chunk_header *chunk_at(void *process, uint32_t number)
{
    return process_memory_chunk(&((struct process *)process)->memory, number);
}

static void add_names(void *process, const struct chunk_header *chunk)
{
    process_names_add_chunk(&((struct process *)process)->names, chunk);
}

static void read_names(void *process)
{
    process_names_read(&((struct process *)process)->names);
}

static bool find_name(void *process, uint32_t id, struct block_name *name)
{
    return process_names_find(&((struct process *)process)->names, id, name);
}

static bool find_frame(void *process, uint32_t id, struct block_frame *frame)
{
    struct frame_entry entry;

    return process_names_find_frame(&((struct process *)process)->names, id, &entry) &&
           evlog_frame_entry_resolve(entry, find_name, process, frame);
}

static void name_code(void *process, const struct record_references *references)
{
    code_names_note_record(((struct process *)process)->recorder->code_names, references);
}

static void write_aliases(void *context, struct output *output)
{
    struct process *process = context;

    aliases_write_new(&process->recorder->aliases, &process->aliases, process->trace.id,
                      &process->names, output);
}

static void forget_aliases(struct output *output, void *context)
{
    struct process *process = context;

    (void)output;
    aliases_forget(&process->recorder->aliases, &process->aliases);
}

static void on_finish(void *context, bool has_end)
{
    struct process *process = context;

    (void)has_end;
    evlog_collector_with_output(process->recorder->collector, forget_aliases, process);
    process->is_finished = true;
}

static void free_process(struct process *process)
{
    evlog_system_close(&process->pidfd);
    process_memory_free(&process->memory);
    process_names_free(&process->names);
    evlog_pages_free(process->own_exchange, sizeof(struct exchange));
    free(process);
}

static void describe(struct process *process, const struct arrival *arrival)
{
    struct output_trace *trace = &process->trace;

    trace->id = evlog_output_new_id();
    trace->info = process->recorder->identity.info;
    trace->info.pid = (uint32_t)arrival->pid;
    trace->info.process_start = arrival->start_time;
    snprintf(trace->program, sizeof trace->program, "%s", arrival->program);
    trace->info.program = span_of(trace->program);
    trace->start_cpu_ns = arrival->cpu_ns > 0 ? arrival->cpu_ns : 0;
}

static void read_resident_size(const struct process *process)
{
    char path[32], text[128];

    snprintf(path, sizeof path, "/proc/%d/statm", process->pid);

    const char *pages = evlog_system_read_text(path, text, sizeof text) ? strchr(text, ' ') : NULL;
    process->memory.exchange->wants_resident = false;
    process->memory.exchange->resident_bytes =
        pages ? strtoull(pages, NULL, 10) * (uint64_t)getpagesize() : 0;
}

static bool start_trace(struct process *process, const struct arrival *arrival)
{
    struct recorder *recorder = process->recorder;
    struct source_access access = {
        .context = process,
        .exchange = process->memory.exchange,
        .trace = &process->trace,
        .has_foreign_tids = arrival->has_foreign_tids,
        .chunk_at = chunk_at,
        .add_names = add_names,
        .read_names = read_names,
        .find_name = find_name,
        .find_frame = find_frame,
        .before_write = write_aliases,
        .after_write = name_code,
        .on_finish = on_finish,
    };

    describe(process, arrival);

    struct source *source = evlog_source_add(recorder->collector, &access);
    if (!source) {
        errno = ENOMEM;
        return false;
    }
    /* So that the file reads from the start. The process can do nothing until it has its reply. */
    if (!recorder->pids.count)
        evlog_source_begin(source);
    evlog_map_put(&recorder->pids, (uint64_t)arrival->pid, arrival->start_time);
    process->next = recorder->processes;
    recorder->processes = process;
    return true;
}

static struct process *new_process(struct recorder *recorder, pid_t pid)
{
    struct process *process = calloc(1, sizeof *process);

    if (process) {
        process->recorder = recorder;
        process->pid = pid;
        process->pidfd = process->memory.fd = -1;
    }
    return process;
}

struct process *processes_add(struct recorder *recorder, const struct arrival *arrival)
{
    struct process *process = new_process(recorder, arrival->pid);
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = process};

    if (!process)
        return NULL;
    if (process_memory_new(&process->memory) &&
        (process->pidfd = (int)SYSTEM(pidfd_open, arrival->pid, 0)) >= 0 &&
        epoll_ctl(recorder->events, EPOLL_CTL_ADD, process->pidfd, &event) == 0 &&
        start_trace(process, arrival))
        return process;

    int error = errno;
    free_process(process);
    errno = error;
    return NULL;
}

void processes_stand_in(struct recorder *recorder, pid_t pid, const char *program, const char *why)
{
    struct process *process = new_process(recorder, pid);

    if (!process)
        return;
    process->memory.exchange = process->own_exchange = evlog_pages_new(sizeof(struct exchange));
    if (!process->own_exchange ||
        !start_trace(process,
                     &(struct arrival){.pid = pid, .program = program, .has_foreign_tids = true})) {
        free_process(process);
        return;
    }
    if (why)
        evlog_source_report_unseen(recorder->collector, process, why);
    process->own_exchange->is_leaving = true;
    processes_end(process, false);
}

struct process *processes_find(const struct recorder *recorder, pid_t pid)
{
    struct process *process = recorder->processes;

    while (process && (process->pid != pid || process->has_ended))
        process = process->next;
    return process;
}

bool process_is_gone(const struct process *process)
{
    return poll(&(struct pollfd){.fd = process->pidfd, .events = POLLIN}, 1, 0) != 0;
}

void processes_end(struct process *process, bool still_runs)
{
    if (process->has_ended)
        return;
    /*
     * When a process with several copies of libevlog calls _exit(), only one of them hears of it.
     */
    for (const struct process *other = process->recorder->processes; other; other = other->next)
        if (other->pid == process->pid && other->run == process->run && !other->has_ended &&
            process->memory.exchange->is_leaving)
            other->memory.exchange->is_leaving = true;
    process->has_ended = true;
    evlog_system_close(&process->pidfd);
    evlog_source_end(process->recorder->collector, process, still_runs);
}

void processes_look_after(struct recorder *recorder)
{
    for (struct process **link = &recorder->processes, *process; (process = *link);) {
        if (process->is_finished) {
            *link = process->next;
            free_process(process);
            continue;
        }
        if (!process->has_ended && process->memory.exchange->wants_resident)
            read_resident_size(process);
        link = &process->next;
    }
}
