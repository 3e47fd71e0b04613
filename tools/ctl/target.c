#include "ctl/target.h"

#include "base/system.h"
#include "format/live.h"
#include "tracefile/inspect.h"
#include "tracefile/output.h"

#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

/* A little more than the program itself waits for its disk. */
#define PATIENCE_NS (4 * SECOND)

/* How often it looks whether the program is still there. */
#define LOOK_NS (50 * MILLISECOND)
#define TURN_LOOK_NS 500000

static bool cut_ending(char *text, const char *ending)
{
    size_t size = strlen(text), tail = strlen(ending);
    bool has_it = size > tail && !strcmp(text + size - tail, ending);

    if (has_it)
        text[size - tail] = 0;
    return has_it;
}

/* Returns 0, -ESRCH if no writer has the file, or another negative errno. */
static int attach(struct target *target, const char *path, const char *suffix)
{
    char whole[PATH_MAX + 16];
    struct stat status;

    snprintf(whole, sizeof whole, "%s%s", path, suffix);

    int fd = evlog_folder_open(AT_FDCWD, whole, O_RDWR, &status);
    if (fd < 0)
        return fd == -ENOENT ? -ESRCH : fd;
    if (!evlog_folder_is_locked_by_another(fd)) {
        close(fd);
        return -ESRCH;
    }
    evlog_control_area_use(&target->area, fd);
    target->is_recording = !strcmp(suffix, CONTROL_SUFFIX);
    return target->area.fd < 0 ? -ENODEV : 0;
}

static enum status refuse(const struct target *target, int error)
{
    if (error == -ESRCH)
        return report_failure("%s: no running program is writing this trace", target->label);
    if (error == -EACCES || error == -EPERM || error == -EROFS)
        return report_failure("%s: only a user who may write the trace may control it: %s",
                              target->label, strerror(-error));
    return error ? report_failure("%s: %s", target->label, strerror(-error)) : STATUS_DONE;
}

static enum status open_trace(struct target *target, const char *path)
{
    struct header first;
    struct stat status;
    char live[PATH_MAX];

    if (!realpath(path, target->trace) || faccessat(AT_FDCWD, path, W_OK, AT_EACCESS))
        return refuse(target, -errno);

    int fd = evlog_folder_open(AT_FDCWD, target->trace, O_RDONLY, &status);
    if (fd == -EINVAL)
        return report_failure("%s: is not a file, and a trace that goes to a pipe or a device "
                              "cannot be controlled",
                              path);
    if (fd < 0)
        return refuse(target, fd);

    bool has_start = !evlog_inspect_header(fd, 0, &first) && first.record.type == RECORD_START;
    bool is_foreign = status.st_size && !evlog_inspect_starts_as_trace(fd);
    struct span elsewhere = has_start ? first.record.trace.live_path : (struct span){0};
    close(fd);
    snprintf(live, sizeof live, "%.*s", (int)elsewhere.size,
             elsewhere.size ? (const char *)elsewhere.data : "");

    int error = attach(target, target->trace, CONTROL_SUFFIX);
    if (error == -ESRCH)
        error = *live ? attach(target, live, "") : attach(target, target->trace, LIVE_SUFFIX);
    if (error == -ESRCH && is_foreign)
        return report_failure("%s: is not a trace", path);
    return refuse(target, error);
}

/* Returns the character for the process's state, as in ps, or 0 if there is no such process. */
static char read_process(pid_t pid, pid_t *parent)
{
    char path[32], text[256];

    snprintf(path, sizeof path, "/proc/%d/stat", pid);

    const char *end = evlog_system_read_text(path, text, sizeof text) ? strrchr(text, ')') : NULL;
    if (!end || strlen(end) < 5)
        return 0;
    *parent = (pid_t)strtol(end + 3, NULL, 10);
    return end[2];
}

/* The library's threads have a table of descriptors of their own, so this looks at every thread. */
static int attach_to_open_file(struct target *target, pid_t pid, const char *suffix)
{
    char pattern[48], path[PATH_MAX];
    glob_t links;
    int error = -ESRCH;

    snprintf(pattern, sizeof pattern, "/proc/%d/fd", pid);
    if (access(pattern, R_OK))
        return -errno;
    snprintf(pattern, sizeof pattern, "/proc/%d/task/*/fd/*", pid);
    if (glob(pattern, GLOB_NOSORT, NULL, &links))
        return error;
    for (size_t i = 0; error == -ESRCH && i < links.gl_pathc; i++) {
        char info[64], text[1024];
        ssize_t size = readlink(links.gl_pathv[i], path, sizeof path - 1);

        path[size < 0 ? 0 : size] = 0;
        if (!cut_ending(path, suffix))
            continue;

        /* A reader has the file open too, but only its writer has the lock. */
        const char *fd = strrchr(links.gl_pathv[i], '/');
        snprintf(info, sizeof info, "%.*sinfo%s", (int)(fd - links.gl_pathv[i]), links.gl_pathv[i],
                 fd);
        if (evlog_system_read_text(info, text, sizeof text) && strstr(text, "OFDLCK"))
            error = attach(target, path, suffix);
    }
    globfree(&links);
    if (!error && !access(path, F_OK))
        memcpy(target->trace, path, sizeof path);
    return error;
}

static enum status open_process(struct target *target, pid_t pid)
{
    pid_t parent = 0;
    char state = read_process(pid, &parent);

    if (!state || (state == 'Z' && kill(pid, 0)))
        return report_failure("%s: there is no such file, and no such process", target->label);

    int error = attach_to_open_file(target, pid, LIVE_SUFFIX);
    /* The recorder is an ancestor of every process that it records. */
    for (pid_t next = pid; error == -ESRCH && next > 0 && read_process(next, &parent);
         next = parent)
        if (!attach_to_open_file(target, next, CONTROL_SUFFIX))
            error = 0;
    if (error == -ESRCH)
        return report_failure("process %d has no open trace; a child opens its own at its first "
                              "event",
                              pid);
    if (error == -EACCES)
        return report_failure("cannot look into process %d: %s; name its trace instead", pid,
                              strerror(EACCES));
    if (!error && !*target->trace) {
        if (target_ask(target, CONTROL_STATUS, 0, NULL))
            return STATUS_FAILED;
        snprintf(target->trace, sizeof target->trace, "%.*s", PATH_MAX - 1, target->reply.text);
    }
    if (!error && faccessat(AT_FDCWD, target->trace, W_OK, AT_EACCESS))
        error = -errno;
    return refuse(target, error);
}

enum status target_open(struct target *target, const char *name)
{
    size_t digits = strspn(name, "0123456789");

    target->label = name;
    if (!evlog_control_area_init(&target->area))
        return report_no_memory();
    if (digits && digits < 10 && !name[digits] && access(name, F_OK))
        return open_process(target, (pid_t)strtol(name, NULL, 10));
    return open_trace(target, name);
}

void target_close(struct target *target)
{
    evlog_control_area_free(&target->area);
}

static bool is_stopped(const struct target *target)
{
    struct live_header header;
    pid_t parent;

    return evlog_inspect_read(target->area.fd, &header, sizeof header, 0) == sizeof header &&
           header.pid && (read_process((pid_t)header.pid, &parent) | 0x20) == 't';
}

/* Returns 0, -ESRCH or -ETIMEDOUT. */
static int exchange(struct target *target, struct control_request *request, int64_t deadline_ns)
{
    const struct control_area *area = &target->area;
    struct control_request standing;

    while (clock_ns(CLOCK_MONOTONIC) < deadline_ns) {
        uint32_t ticket = evlog_control_area_ticket(area);
        bool is_there = evlog_folder_is_locked_by_another(area->fd);

        if (evlog_control_get_reply(area, &target->reply) &&
            target->reply.head.serial == request->head.serial)
            return 0;
        if (!is_there)
            return -ESRCH;
        /* At first, and again if someone has overwritten it. */
        if (!evlog_control_get_request(area, &standing) ||
            standing.head.serial != request->head.serial) {
            int error = evlog_control_put_request(area, request);

            if (error)
                return error;
        }
        evlog_control_area_sleep(area, ticket, LOOK_NS);
    }
    return -ETIMEDOUT;
}

static enum status explain(const struct target *target, int error)
{
    if (error == -ETIMEDOUT)
        return report_failure("%s: the program has not been able to write to its trace for 3 s",
                              target->label);
    if (error == -ENOSPC)
        return report_failure("%s: the rules would take more than %d bytes; enable '*' clears them",
                              target->label, MAX_RULE_BYTES);
    return refuse(target, error);
}

enum status target_ask(struct target *target, enum control_command command, uint64_t number,
                       const char *text)
{
    struct control_request request = {{.serial = evlog_output_new_id()}, command, number, ""};
    int64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + PATIENCE_NS;

    snprintf(request.text, sizeof request.text, "%s", text ? text : "");
    while (!evlog_folder_take_turn(target->area.fd, false)) {
        if (clock_ns(CLOCK_MONOTONIC) >= deadline_ns)
            return report_failure("%s: another evlog-ctl has been waiting for the program for 4 s",
                                  target->label);
        nanosleep(&(struct timespec){.tv_nsec = TURN_LOOK_NS}, NULL);
    }

    int error = exchange(target, &request, deadline_ns);
    /* A command that has been reported as failed must not take effect later. */
    if (error == -ETIMEDOUT)
        evlog_control_put_request(&target->area, &(struct control_request){0});
    evlog_folder_end_turn(target->area.fd);
    if (error == -ETIMEDOUT)
        return report_failure("%s: the program %s", target->label,
                              is_stopped(target)
                                  ? "is stopped, and so cannot answer; nothing was changed"
                                  : "has not answered in 4 s; it may be stopped, be waiting for "
                                    "its disk, or have another version of evlog");
    return error ? refuse(target, error) : explain(target, target->reply.error);
}
