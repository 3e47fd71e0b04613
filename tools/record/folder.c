#include "record/folder.h"

#include "common/overwrite.h"
#include "common/report.h"
#include "format/live.h"
#include "record/program.h"
#include "record/protocol.h"
#include "tracefile/claim.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define TRACE_NAME "process.evl"

/* By then the other threads of a process that is leaving have stopped too. */
#define NOTE_AGE_NS 100000000

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static char *path_in(const struct folder *folder, const char *name)
{
    char *path;

    return asprintf(&path, "%s/%s", folder->path, name) < 0 ? NULL : path;
}

static bool set_switches(const struct folder *folder, uint32_t switches)
{
    return pwrite(folder->switches_fd, &switches, sizeof switches, 0) == sizeof switches;
}

bool folder_make(struct folder *folder, const char *prefix, uint32_t groups)
{
    char pattern[PATH_MAX];

    *folder = (struct folder){.fd = -1, .switches_fd = -1, .claim_fd = -1};
    snprintf(pattern, sizeof pattern, "%sXXXXXX", prefix);
    if (mkdtemp(pattern) && (folder->path = realpath(pattern, NULL)))
        folder->fd = open(folder->path, O_DIRECTORY | O_CLOEXEC);
    if (folder->fd >= 0)
        folder->switches_fd = openat(folder->fd, SWITCH_FILE, O_CREAT | O_RDWR | O_CLOEXEC, 0600);
    /* A process that finds the path in use takes one of its own, and only at its first event. */
    if (folder->switches_fd >= 0 && set_switches(folder, RECORDING | groups))
        folder->claim_fd = evlog_folder_create(folder->fd, TRACE_NAME);
    if (folder->claim_fd >= 0)
        return true;
    report("cannot make the folder %s: %s", pattern, strerror(errno));
    folder_close(folder, false);
    return false;
}

bool folder_export(const struct folder *folder, const char *library)
{
    const char *others = getenv("LD_PRELOAD");
    struct buffer preloads = {0};
    struct buffer trace = {0};
    bool is_done;

    for (const char *at = folder->path; *at; at++)
        evlog_buffer_printf(&trace, *at == '%' ? "%%%c" : "%c", *at);
    evlog_buffer_printf(&trace, "/" TRACE_NAME);
    evlog_buffer_printf(&preloads, "%s", library);
    if (others && *others)
        evlog_buffer_printf(&preloads, ":%s", others);
    is_done = !trace.failed && !preloads.failed && setenv("EVLOG", trace.data, 1) == 0 &&
              setenv(FOLDER_VARIABLE, folder->path, 1) == 0 &&
              setenv("LD_PRELOAD", preloads.data, 1) == 0;
    if (!is_done)
        report_no_memory();
    evlog_buffer_free(&preloads);
    evlog_buffer_free(&trace);
    return is_done;
}

void folder_stop(const struct folder *folder)
{
    set_switches(folder, 0);
}

static bool read_note(const struct folder *folder, const char *name, char target[PATH_MAX])
{
    ssize_t length = readlinkat(folder->fd, name, target, PATH_MAX - 1);

    target[length > 0 ? length : 0] = '\0';
    return length > 0;
}

/* A flight recorder lets go of a part that it has renamed. */
static bool is_let_go(const struct folder *folder, const char *name, int fd, off_t *size)
{
    struct flock lock = {.l_type = F_RDLCK};
    struct stat opened;
    struct stat named;

    if (fcntl(fd, F_OFD_GETLK, &lock) < 0 || lock.l_type != F_UNLCK || fstat(fd, &opened) < 0 ||
        fstatat(folder->fd, name, &named, 0) < 0)
        return false;
    *size = opened.st_size;
    return is_same_file(&opened, &named);
}

/* A process that was killed as it opened its trace leaves a file with nothing to read. */
static bool describe_trace(const struct folder *folder, const char *name, struct found_trace *trace)
{
    uint8_t header[RECORD_MAX_HEADER];
    struct record start;
    struct buffer live_path = {0};
    int fd = openat(folder->fd, name, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? 0 : read(fd, header, sizeof header);

    trace->has_ended = size > 0 && is_let_go(folder, name, fd, &trace->size);
    if (fd >= 0)
        close(fd);
    if (size <= 0 || evlog_record_parse(&start, (struct span){header, (size_t)size}) < 0 ||
        start.type != RECORD_START || !(trace->path = path_in(folder, name)))
        return false;
    trace->pid = start.trace.pid;
    trace->start_monotonic_ns = start.trace.start_monotonic_ns;
    if (start.trace.live_path.size)
        evlog_buffer_printf(&live_path, "%.*s", (int)start.trace.live_path.size,
                            (const char *)start.trace.live_path.data);
    else
        evlog_buffer_printf(&live_path, "%s" LIVE_SUFFIX, trace->path);
    trace->live_path = live_path.data;
    trace->is_unfinished = !live_path.data || access(live_path.data, F_OK) == 0;
    return true;
}

static bool describe(const struct folder *folder, const char *name, int64_t newest_note_ns,
                     struct found_trace *trace)
{
    const char *extension = strrchr(name, '.');
    char pid[PATH_MAX];

    if (starts_with(name, LEFT_NOTE) && read_note(folder, name, pid)) {
        trace->pid = (uint32_t)strtoul(pid, NULL, 10);
        trace->start_monotonic_ns = trace->left_ns = strtoll(name + strlen(LEFT_NOTE), NULL, 10);
        return trace->left_ns <= newest_note_ns;
    }
    return extension && strcmp(extension, ".evl") == 0 && strcmp(name, GATHERED_NAME) != 0 &&
           describe_trace(folder, name, trace);
}

static void remove_note(const struct folder *folder, int64_t left_ns)
{
    char name[sizeof LEFT_NOTE + 24];

    snprintf(name, sizeof name, LEFT_NOTE "%" PRId64, left_ns);
    unlinkat(folder->fd, name, 0);
}

/* Notes come last. */
static int by_start(const void *first, const void *second)
{
    const struct found_trace *a = first, *b = second;

    if (!a->path != !b->path)
        return a->path ? -1 : 1;
    if (a->is_unfinished != b->is_unfinished)
        return a->is_unfinished ? 1 : -1;
    return (a->start_monotonic_ns > b->start_monotonic_ns) -
           (a->start_monotonic_ns < b->start_monotonic_ns);
}

static int by_process(const void *first, const void *second)
{
    const struct found_trace *a = first, *b = second;

    if (a->pid != b->pid)
        return a->pid < b->pid ? -1 : 1;
    return (a->start_monotonic_ns > b->start_monotonic_ns) -
           (a->start_monotonic_ns < b->start_monotonic_ns);
}

/* A note is about the latest trace of its pid before it. */
static void apply_notes(const struct folder *folder, struct buffer *traces)
{
    struct found_trace *all = BUFFER_ITEMS(traces, struct found_trace);
    size_t count = BUFFER_COUNT(traces, struct found_trace);

    if (!count)
        return;
    qsort(all, count, sizeof *all, by_process);
    for (size_t i = 0; i < count; i++) {
        if (all[i].path)
            continue;
        if (i > 0 && all[i - 1].path && all[i - 1].pid == all[i].pid) {
            all[i - 1].left_ns = all[i].left_ns;
            all[i - 1].is_unfinished = false;
        } else {
            remove_note(folder, all[i].left_ns);
        }
    }
    qsort(all, count, sizeof *all, by_start);
    while (count && !all[count - 1].path)
        count--;
    traces->size = count * sizeof *all;
}

bool folder_find_traces(const struct folder *folder, bool is_running, struct buffer *traces)
{
    /* The listing may miss a new trace, but not one whose note is older than the listing. */
    int64_t newest_note_ns = is_running ? monotonic_ns() - NOTE_AGE_NS : INT64_MAX;
    DIR *entries = opendir(folder->path);

    if (!entries) {
        report("cannot read the recording in %s: %s", folder->path, strerror(errno));
        return false;
    }
    for (const struct dirent *entry; (entry = readdir(entries));) {
        struct found_trace trace = {0};

        if (describe(folder, entry->d_name, newest_note_ns, &trace))
            buffer_append(traces, &trace, sizeof trace);
    }
    closedir(entries);
    apply_notes(folder, traces);
    if (traces->failed)
        report_no_memory();
    return !traces->failed;
}

/* The trace goes last, since another may then take its name. */
void folder_remove_trace(const struct folder *folder, const struct found_trace *trace)
{
    if (trace->live_path)
        unlink(trace->live_path);
    if (trace->left_ns)
        remove_note(folder, trace->left_ns);
    unlink(trace->path);
}

void folder_free_traces(struct buffer *traces)
{
    for (size_t i = 0; i < BUFFER_COUNT(traces, struct found_trace); i++) {
        free(BUFFER_ITEMS(traces, struct found_trace)[i].path);
        free(BUFFER_ITEMS(traces, struct found_trace)[i].live_path);
    }
    evlog_buffer_free(traces);
}

void folder_report_unseen(const struct folder *folder, const char *already_reported)
{
    DIR *entries = opendir(folder->path);
    char name[PATH_MAX];
    char path[PATH_MAX];

    for (const struct dirent *entry; entries && (entry = readdir(entries));)
        if (starts_with(entry->d_name, PROGRAM_NOTE) && read_note(folder, entry->d_name, name) &&
            program_find(name, path) == 0 && strcmp(path, already_reported) != 0)
            program_report_if_unseen(path);
    if (entries)
        closedir(entries);
}

/* A process that outlives the recording may add a last file meanwhile. */
static void remove_folder(const struct folder *folder)
{
    for (int tries = 0; tries < 10 && rmdir(folder->path) < 0; tries++) {
        DIR *entries = opendir(folder->path);

        for (const struct dirent *entry; entries && (entry = readdir(entries));)
            unlinkat(dirfd(entries), entry->d_name, 0);
        if (entries)
            closedir(entries);
    }
}

void folder_close(struct folder *folder, bool is_kept)
{
    const int fds[] = {folder->fd, folder->switches_fd, folder->claim_fd};

    if (is_kept)
        unlinkat(folder->fd, TRACE_NAME, 0);
    else if (folder->path)
        remove_folder(folder);
    for (size_t i = 0; i < sizeof fds / sizeof *fds; i++)
        if (fds[i] >= 0)
            close(fds[i]);
    free(folder->path);
}
