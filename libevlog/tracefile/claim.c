#include "tracefile/claim.h"

#include "base/system.h"
#include "format/live.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

/* Other processes may move the file between our steps, but hardly this often. */
#define TRIES 100

/* What is at the path. */
enum occupant {
    FOREIGN,
    CLOSED_TRACE,
    CRASHED_TRACE,
    OUR_EARLIER_IMAGE /* this process wrote it, and then exec'd */
};

int64_t evlog_image_loaded_ns;

const char *evlog_claim_name(char to[LONG_NAME_SIZE], const char *base, const char *ending,
                             uint64_t number)
{
    /* A name that is cut here is still too long for the file system, and so fails. */
    if (snprintf(to, LONG_NAME_SIZE, "%s%s%.0" PRIu64, base, ending, number) < 0)
        to[0] = 0;
    return to;
}

/* The lock goes with the descriptor, so it ends at an exec or a crash and no child has it. */
static bool take_lock(int fd)
{
    long result = SYSTEM(fcntl, fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK});

    return result != -EAGAIN && result != -EACCES;
}

int evlog_claim_new(int folder, const char *name)
{
    int fd = evlog_system_open(folder, name, O_RDWR | O_CREAT | O_EXCL);

    if (fd >= 0 && !take_lock(fd)) {
        evlog_system_close(&fd);
        return -EEXIST;
    }
    return fd;
}

bool evlog_claim_is_named(int fd, int folder, const char *name)
{
    struct stat opened, named;

    return !SYSTEM(fstat, fd, &opened) && !SYSTEM(newfstatat, folder, name, &named, 0) &&
           opened.st_ino == named.st_ino && opened.st_dev == named.st_dev;
}

bool evlog_claim_is_stream(const char *path)
{
    struct stat status;

    /* A file with no name, as behind /dev/stdout, has no folder for the trace's other files. */
    return !SYSTEM(newfstatat, AT_FDCWD, path, &status, 0) &&
           (!S_ISREG(status.st_mode) || !status.st_nlink);
}

static struct span read_at(int fd, uint8_t *to, size_t size, off_t offset)
{
    long got = SYSTEM(pread64, fd, to, size, offset);

    return (struct span){to, got > 0 ? (size_t)got : 0};
}

static bool starts_as_trace(struct span head)
{
    return head.size >= RECORD_MARKER_OFFSET + RECORD_MARKER_SIZE &&
           !memcmp(head.data + RECORD_MARKER_OFFSET, RECORD_MARKER, RECORD_MARKER_SIZE);
}

static bool is_ours(int folder, const char *name)
{
    static const uint8_t unwritten[RECORD_MIN_HEADER];
    uint8_t bytes[RECORD_MIN_HEADER];
    int fd = evlog_system_open(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
    struct stat status;

    if (fd < 0)
        return false;

    struct span head = read_at(fd, bytes, sizeof bytes, 0);
    bool regular = !SYSTEM(fstat, fd, &status) && S_ISREG(status.st_mode);
    evlog_system_close(&fd);
    /* A live file starts with zeros if its writer was killed while making it. */
    return regular && (!status.st_size || starts_as_trace(head) ||
                       (head.size == sizeof bytes &&
                        (!memcmp(bytes, LIVE_MAGIC, LIVE_MAGIC_SIZE) ||
                         (!memcmp(bytes, unwritten, LIVE_MAGIC_SIZE) &&
                          status.st_size <= CHUNK_LARGE && strstr(name, LIVE_SUFFIX)))));
}

void evlog_claim_remove_ours(int folder, const char *name)
{
    if (is_ours(folder, name))
        SYSTEM(unlinkat, folder, name, 0);
}

static bool ends_closed(int fd, off_t size)
{
    uint8_t bytes[RECORD_MAX_HEADER];
    off_t from = size > (off_t)sizeof bytes ? size - (off_t)sizeof bytes : 0;
    struct span tail = read_at(fd, bytes, sizeof bytes, from);
    struct record record;

    for (size_t at = 0; at + RECORD_MIN_HEADER <= tail.size; at++)
        if (!evlog_record_parse(&record, (struct span){bytes + at, tail.size - at}) &&
            at + record.header_size == tail.size)
            return record.type == RECORD_ALIAS ||
                   (record.type == RECORD_END && record.trace.ending == ENDING_CLOSED);
    return false;
}

static enum occupant identify(int fd, off_t size, const struct trace_info *me)
{
    uint8_t bytes[RECORD_MAX_HEADER];
    struct span head = read_at(fd, bytes, sizeof bytes, 0);
    struct record first;

    if (!starts_as_trace(head))
        return FOREIGN;
    if (ends_closed(fd, size))
        return CLOSED_TRACE;
    if (!evlog_record_parse(&first, head) && first.type == RECORD_START &&
        first.trace.pid == me->pid && first.trace.process_start == me->process_start &&
        first.trace.start_monotonic_ns < evlog_image_loaded_ns &&
        !memcmp(first.trace.boot_id, me->boot_id, sizeof me->boot_id))
        return OUR_EARLIER_IMAGE;
    return CRASHED_TRACE;
}

struct move {
    int folder;
    const char *from;
    const char *to; /* NULL to remove */
    uint64_t series_id;
};

uint64_t evlog_claim_series_id(int folder, const char *name)
{
    uint8_t bytes[RECORD_MAX_HEADER];
    int fd = evlog_system_open(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
    struct record first;
    bool sound = fd >= 0 && !evlog_record_parse(&first, read_at(fd, bytes, sizeof bytes, 0));

    evlog_system_close(&fd);
    return sound ? record_series_id(&first) : 0;
}

static void move_part(void *context, uint64_t number)
{
    const struct move *move = context;
    char from[LONG_NAME_SIZE], to[LONG_NAME_SIZE];

    if (evlog_claim_series_id(move->folder, evlog_claim_name(from, move->from, ".", number)) !=
        move->series_id)
        return;
    if (move->to)
        SYSTEM(renameat2, move->folder, from, move->folder,
               evlog_claim_name(to, move->to, ".", number), 0);
    else
        SYSTEM(unlinkat, move->folder, from, 0);
}

/* Moves or removes the earlier parts of a flight recorder's trace. */
static void move_parts(int folder, const char *from, const char *to)
{
    struct move move = {folder, from, to, evlog_claim_series_id(folder, from)};
    char prefix[LONG_NAME_SIZE];

    if (move.series_id)
        evlog_system_list_numbered(folder, ".", evlog_claim_name(prefix, from, ".", 0), move_part,
                                   &move);
}

static bool exists(int folder, const char *name)
{
    struct stat status;

    return SYSTEM(newfstatat, folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0;
}

static int move_aside(const struct place *place, bool closed)
{
    char to[LONG_NAME_SIZE], live[LONG_NAME_SIZE], new_live[LONG_NAME_SIZE];
    int folder = place->folder;

    evlog_claim_name(to, place->name, ".old", 0);
    if (closed && is_ours(folder, to)) {
        move_parts(folder, to, NULL);
        SYSTEM(unlinkat, folder, to, 0);
    }
    for (uint64_t n = 1; (!closed && n == 1) || exists(folder, to); n++)
        evlog_claim_name(to, place->name, ".crash-", n);

    /* A link, so that the trace has its live file beside it whenever this process is killed. */
    evlog_claim_name(live, place->name, LIVE_SUFFIX, 0);
    evlog_claim_name(new_live, to, LIVE_SUFFIX, 0);
    if (!closed && is_ours(folder, live)) {
        evlog_claim_remove_ours(folder, new_live);
        if (SYSTEM(linkat, folder, live, folder, new_live, 0) < 0)
            SYSTEM(renameat2, folder, live, folder, new_live, RENAME_NOREPLACE);
    }
    move_parts(folder, place->name, to);
    return (int)SYSTEM(renameat2, folder, place->name, folder, to, 0);
}

/* trace.evl gives trace.PID.evl, then trace.PID.2.evl. */
static int claim_beside(struct place *place, bool has_pid, struct failure *failure)
{
    char base[LONG_NAME_SIZE], stem[LONG_NAME_SIZE], with_pid[LONG_NAME_SIZE];
    char numbered[LONG_NAME_SIZE];
    const char *dot = strrchr(evlog_claim_name(base, place->name, "", 0), '.');
    const char *extension = dot && dot != base ? dot : base + strlen(base);
    char *name_in_path = place->path + strlen(place->path) - strlen(base);

    *(char *)mempcpy(stem, base, (size_t)(extension - base)) = 0;
    evlog_claim_name(with_pid, stem, has_pid ? "" : ".", has_pid ? 0 : (uint64_t)getpid());
    place->fd = -EEXIST;
    for (uint64_t n = 1; place->fd == -EEXIST; n++) {
        evlog_claim_name(numbered, with_pid, n > 1 ? "." : "", n > 1 ? n : 0);
        place->fd =
            evlog_claim_new(place->folder, evlog_claim_name(place->name, numbered, extension, 0));
    }
    evlog_claim_name(name_in_path, place->name, "", 0);
    return place->fd < 0 ? evlog_fail_on(failure, place->fd, "create", place->path) : 0;
}

static int refuse_in_use(const struct place *place, struct failure *failure)
{
    return evlog_fail_with(
        failure, -EBUSY,
        "'%s' is in use by another process; put %%p in the path for one trace each", place->path);
}

/* Returns -EAGAIN if the path is worth another try. */
static int claim_named(struct place *place, bool has_pid, const struct trace_info *me,
                       struct failure *failure)
{
    struct stat opened;

    place->fd = evlog_system_open(place->folder, place->name, O_RDWR | O_CREAT);
    if (place->fd < 0)
        return evlog_fail_on(failure, place->fd, "create", place->path);
    if (!take_lock(place->fd))
        return refuse_in_use(place, failure);
    if (!evlog_claim_is_named(place->fd, place->folder, place->name) ||
        SYSTEM(fstat, place->fd, &opened))
        return -EAGAIN;
    if (!opened.st_size) {
        long error = opened.st_mode & 077 ? SYSTEM(fchmod, place->fd, 0600) : 0;

        /* Another user's file cannot be made private. A file system without modes is no fault. */
        if (error && opened.st_uid != geteuid())
            return evlog_fail_on(failure, (int)error, "make private", place->path);
        return 0;
    }

    enum occupant occupant = identify(place->fd, opened.st_size, me);
    if (occupant == FOREIGN)
        return evlog_fail_with(failure, -EEXIST,
                               "'%s' exists and is not a trace, so it is left alone", place->path);
    if (occupant == OUR_EARLIER_IMAGE) {
        evlog_system_close(&place->fd);
        return claim_beside(place, has_pid, failure);
    }

    int error = move_aside(place, occupant == CLOSED_TRACE);
    return error ? evlog_fail_on(failure, error, "move aside the earlier", place->path) : -EAGAIN;
}

static int claim_stream(struct place *place, enum claim_mode mode, struct failure *failure)
{
    struct stat status;
    bool is_fifo =
        !SYSTEM(newfstatat, AT_FDCWD, place->path, &status, 0) && S_ISFIFO(status.st_mode);

    place->is_stream = true;
    place->fd =
        evlog_system_open(AT_FDCWD, place->path, O_WRONLY | (mode == CLAIM_ASKED ? 0 : O_NONBLOCK));
    if (place->fd == -ENXIO && is_fifo)
        return evlog_fail_with(failure, -ENXIO, "the FIFO '%s' has no reader", place->path);
    if (place->fd < 0)
        return evlog_fail_on(failure, place->fd, "open", place->path);
    if (is_fifo && !take_lock(place->fd))
        return refuse_in_use(place, failure);
    /* So that a write shows its progress, and an exit can tell slow from stuck. */
    SYSTEM(fcntl, place->fd, F_SETFL, (long)(O_NONBLOCK | O_APPEND));
    return 0;
}

static bool expand(char *path, const char *pattern, bool *has_pid)
{
    size_t size = 0;

    for (; *pattern && size < PATH_MAX; pattern++) {
        if (pattern[0] == '%' && pattern[1] == 'p') {
            size += (size_t)snprintf(path + size, 16, "%d", getpid());
            *has_pid = true;
            pattern++;
        } else {
            path[size++] = *pattern;
            pattern += pattern[0] == '%' && pattern[1] == '%';
        }
    }
    path[size] = 0;
    return size < PATH_MAX;
}

/* The trace's other files go beside the file itself, not beside a link to it. */
static int open_folder(struct place *place)
{
    char folder[PATH_MAX];

    for (int links = 0; links < 40; links++) {
        const char *slash = strrchr(place->path, '/');
        long size = SYSTEM(readlinkat, AT_FDCWD, place->path, folder, sizeof folder);
        size_t kept = size > 0 && folder[0] != '/' && slash ? (size_t)(slash + 1 - place->path) : 0;

        if (size <= 0)
            break;
        /* The kernel refuses to follow another user's link in a shared folder, and so must this. */
        if (SYSTEM(newfstatat, AT_FDCWD, place->path, &(struct stat){0}, 0) == -EACCES)
            return -EACCES;
        if (kept + (size_t)size >= PATH_MAX)
            return -ENAMETOOLONG;
        *(char *)mempcpy(place->path + kept, folder, (size_t)size) = 0;
    }

    const char *slash = strrchr(place->path, '/'), *name = slash ? slash + 1 : place->path;
    *(char *)mempcpy(folder, place->path, (size_t)(name - place->path)) = 0;
    evlog_claim_name(place->name, name, "", 0);
    place->folder = evlog_system_open(AT_FDCWD, slash ? folder : ".", O_PATH | O_DIRECTORY);
    return place->folder < 0 ? place->folder : 0;
}

int evlog_claim(struct place *place, const char *pattern, enum claim_mode mode,
                const struct trace_info *me, struct failure *failure)
{
    bool has_pid = false;

    *place = (struct place){.fd = -1, .folder = -1};
    if (!expand(place->path, pattern, &has_pid))
        return evlog_fail_on(failure, -ENAMETOOLONG, "create", pattern);
    if (evlog_claim_is_stream(place->path))
        return mode == CLAIM_BESIDE ? refuse_in_use(place, failure)
                                    : claim_stream(place, mode, failure);

    int error = open_folder(place);
    if (error)
        return evlog_fail_on(failure, error, "create", place->path);
    if (mode == CLAIM_BESIDE)
        return claim_beside(place, has_pid, failure);
    for (int tries = 0; tries < TRIES; tries++) {
        evlog_system_close(&place->fd);
        error = claim_named(place, has_pid, me, failure);
        if (error != -EAGAIN)
            return error;
    }
    return refuse_in_use(place, failure);
}
