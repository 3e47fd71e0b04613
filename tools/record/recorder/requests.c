/* Answers the requests of collector/handshake.h. Nothing in a request is trusted but its sender. */
#include "record/program.h"
#include "record/recorder/state.h"

#include <stdio.h>
#include <stdlib.h>

/* So many are served before the ends of processes and the collector's tick get their turn. */
#define REQUESTS_AT_A_TIME 16

/* A process may make up any number of reasons. Past this, one says that there are more. */
#define MOST_REASONS 100

/* No process has so many ancestors. */
#define MOST_ANCESTORS 4096

struct ancestry {
    pid_t parent;
    uint64_t start_time;
    uint64_t resident_pages;
};

static bool read_ancestry(pid_t pid, struct ancestry *ancestry)
{
    char path[32], text[1024];

    snprintf(path, sizeof path, "/proc/%d/stat", pid);

    /* The second field is the command, which may hold anything. */
    const char *at = evlog_system_read_text(path, text, sizeof text) ? strrchr(text, ')') : NULL;
    for (int field = 3; at && (at = strchr(at + 1, ' ')); field++) {
        if (field == 4)
            ancestry->parent = (pid_t)strtol(at, NULL, 10);
        if (field == 22)
            ancestry->start_time = strtoull(at, NULL, 10);
        if (field == 24) {
            ancestry->resident_pages = strtoull(at, NULL, 10);
            return true;
        }
    }
    return false;
}

/*
 * A stranger who has read the secret in a process's environment still may not join. The recorder
 * adopts every orphan of the command, so it is an ancestor of all that belong.
 */
static bool is_stranger(const struct recorder *recorder, pid_t parent)
{
    struct ancestry ancestry = {.parent = parent};

    for (int depth = 0; depth < MOST_ANCESTORS && ancestry.parent > 0; depth++)
        if (ancestry.parent == (pid_t)recorder->identity.info.pid ||
            processes_find(recorder, ancestry.parent) || !read_ancestry(ancestry.parent, &ancestry))
            return false;
    return true;
}

static bool is_new(struct recorder *recorder, const char *text, uint64_t kind)
{
    struct map_entry *entry =
        evlog_map_put(&recorder->reported, hash_bytes(text, strlen(text)), kind);

    return entry && !entry->number++;
}

static void note_unseen(struct recorder *recorder, pid_t pid, const char *program, const char *why)
{
    struct process *process = processes_find(recorder, pid);
    struct ancestry ancestry;

    if (recorder->reason_count >= MOST_REASONS)
        why = "more than can be listed";
    if (!is_new(recorder, why, REQUEST_UNSEEN))
        return;
    recorder->reason_count++;
    evlog_buffer_printf(&recorder->unseen, "%s\n", why);
    /* A child of vfork() has no trace of its own. */
    if (!process && read_ancestry(pid, &ancestry))
        process = processes_find(recorder, ancestry.parent);
    if (!process || !evlog_source_report_unseen(recorder->collector, process, why))
        processes_stand_in(recorder, pid, program, why);
}

void requests_note_unseen(struct recorder *recorder, pid_t pid, const char *why)
{
    note_unseen(recorder, pid, basename(recorder->program), why);
}

void requests_read_notes(struct recorder *recorder)
{
    const struct unseen_note *notes = recorder->commons->notes;
    char text[sizeof notes->text];

    for (size_t i = 0; i < MOST_NOTES; i++) {
        if (notes[i].is_written) {
            snprintf(text, sizeof text, "%.*s", (int)sizeof text - 1, notes[i].text);
            requests_note_unseen(recorder, recorder->command, text);
        }
    }
}

void requests_check_program(struct recorder *recorder, pid_t pid, const char *name,
                            bool is_followed)
{
    struct buffer why = {0};
    char path[PATH_MAX];

    if (!is_followed && !is_new(recorder, name, REQUEST_RUNS_ALONE))
        return;

    bool is_found = program_find(name, path) == 0;
    if (!(is_found && program_obstacle(path, &why)) && !is_followed)
        evlog_buffer_printf(&why, "%s, which could not load the recorder's library", name);
    if (why.data)
        note_unseen(recorder, pid, basename(name), why.data);
    evlog_buffer_free(&why);
}

static int reply(const struct recorder *recorder, int socket, uint64_t segments, struct span rest,
                 const int *fds, size_t fd_count)
{
    struct reply head = {
        .secret = {recorder->address.reply_secret[0], recorder->address.reply_secret[1]},
        .segments = segments,
        .workers = recorder->worker_count,
    };

    return evlog_handshake_send(socket, (struct span){(const uint8_t *)&head, sizeof head}, rest,
                                fds, fd_count);
}

/*
 * A process joins again after an exec, and a new one may have the pid of one that has gone. But one
 * that has libevlog.a in it joins twice in the same run.
 */
static void end_earlier(const struct recorder *recorder, pid_t pid, uint32_t run)
{
    for (struct process *earlier = recorder->processes; earlier; earlier = earlier->next) {
        if (earlier->pid != pid || earlier->has_ended)
            continue;

        bool is_gone = process_is_gone(earlier);
        if (!is_gone && earlier->run == run)
            continue;
        if (!is_gone)
            earlier->memory.exchange->is_leaving = true;
        processes_end(earlier, false);
    }
}

static void admit(struct recorder *recorder, const struct received *received,
                  const struct request *request, const char *program)
{
    struct ancestry ancestry = {0};
    char why[320];

    if (read_ancestry(received->sender, &ancestry) && is_stranger(recorder, ancestry.parent))
        return;
    end_earlier(recorder, received->sender, request->run);

    struct process *process =
        processes_add(recorder, &(struct arrival){.pid = received->sender,
                                                  .program = program,
                                                  .start_time = ancestry.start_time,
                                                  .cpu_ns = request->cpu_ns,
                                                  .has_foreign_tids =
                                                      request->pid != (uint32_t)received->sender});
    if (!process) {
        /* One that was killed as it asked has made no event. */
        if (errno == ESRCH)
            return;
        snprintf(why, sizeof why, "%.200s, for lack of memory to share (%s)", program,
                 strerror(errno));
        note_unseen(recorder, received->sender, program, why);
        return;
    }

    process->run = request->run;
    process->memory.exchange->resident_bytes = ancestry.resident_pages * (uint64_t)getpagesize();

    const int fds[JOIN_FILES] = {process->memory.fd, recorder->commons_fd, recorder->bulletin_fd};
    struct span options = {(const uint8_t *)recorder->setup.options, sizeof(struct options)};
    if (reply(recorder, received->fds[0], process->memory.segments, options, fds, JOIN_FILES) &&
        !process_is_gone(process)) {
        snprintf(why, sizeof why, "%.200s, which the recorder did not answer in time", program);
        note_unseen(recorder, received->sender, program, why);
    }
}

static void answer(struct recorder *recorder, const struct received *received,
                   const struct request *request, const char *text)
{
    const struct libraries *libraries = recorder->setup.libraries;
    bool can_reply = received->fd_count == 1;

    if (request->version != HANDSHAKE_VERSION)
        requests_note_unseen(recorder, received->sender, "a program with another version of evlog");
    else if (request->type == REQUEST_JOIN && can_reply)
        admit(recorder, received, request, text);
    else if (request->type == REQUEST_JOIN)
        requests_note_unseen(recorder, received->sender,
                             "processes past the recorder's limit of open files");
    else if (request->type == REQUEST_LIBRARIES && can_reply)
        reply(recorder, received->fds[0], 0, (struct span){0}, libraries->fds, libraries->count);
    else if (request->type == REQUEST_UNSEEN)
        requests_note_unseen(recorder, received->sender, text);
    else if (request->type == REQUEST_RUNS_ALONE)
        requests_check_program(recorder, received->sender, text, false);
}

/* It takes the same time wherever the first difference is. */
static bool has_secret(const struct recorder *recorder, const struct request *request)
{
    const uint64_t *secret = recorder->address.request_secret;

    return !((request->secret[0] ^ secret[0]) | (request->secret[1] ^ secret[1]));
}

bool requests_serve(struct recorder *recorder)
{
    struct request request;
    struct received received;
    char text[PATH_MAX + 1];
    struct iovec parts[] = {{&request, sizeof request}, {text, PATH_MAX}};
    int served = 0;

    for (; served < REQUESTS_AT_A_TIME &&
           !evlog_handshake_receive(recorder->socket, parts, &received);
         served++) {
        if (received.size >= sizeof request && received.sender > 0 &&
            has_secret(recorder, &request)) {
            text[received.size - sizeof request] = 0;
            answer(recorder, &received, &request, text);
        }
        while (received.fd_count)
            evlog_system_close(&received.fds[--received.fd_count]);
    }
    return served > 0;
}
