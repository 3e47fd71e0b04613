#include "tracefile/claim.h"

#include "base/system.h"
#include "format/live.h"
#include "tracefile/fold.h"
#include "tracefile/inspect.h"
#include "tracefile/reservation.h"

#include <fcntl.h>
#include <stdio.h>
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

bool evlog_claim_is_stream(const char *path)
{
    struct stat status;

    /* A file with no name, as behind /dev/stdout, has no folder for the trace's other files. */
    return !SYSTEM(newfstatat, AT_FDCWD, path, &status, 0) &&
           (!S_ISREG(status.st_mode) || !status.st_nlink);
}

static enum occupant identify(int fd, const struct trace_info *me)
{
    struct header first;
    const struct trace_info *start = &first.record.trace;

    if (!evlog_inspect_starts_as_trace(fd))
        return FOREIGN;
    if (evlog_inspect_ends_closed(fd, (uint64_t)SYSTEM(lseek, fd, 0L, SEEK_END)))
        return CLOSED_TRACE;
    if (!evlog_inspect_header(fd, 0, &first) && first.record.type == RECORD_START &&
        start->pid == me->pid && start->process_start == me->process_start &&
        start->start_monotonic_ns < evlog_image_loaded_ns &&
        !memcmp(start->boot_id, me->boot_id, sizeof me->boot_id))
        return OUR_EARLIER_IMAGE;
    return CRASHED_TRACE;
}

/* The series of a flight recorder's file, or 0 for any other file. */
static uint64_t recorder_series(int fd)
{
    struct header first;
    const struct record *record = &first.record;

    if (evlog_inspect_header(fd, 0, &first) ||
        (record->type == RECORD_START && !(record->trace.flags & TRACE_PARTS)))
        return 0;
    return record_series_id(record);
}

struct move {
    int folder;
    const char *from;
    const char *to; /* NULL to remove */
    uint64_t series_id;
    struct file_identity newest;
};

static void move_part(void *context, uint64_t number)
{
    const struct move *move = context;
    char from[LONG_NAME_SIZE], to[LONG_NAME_SIZE];
    struct stat status;
    int fd = evlog_folder_open(move->folder, evlog_folder_name(from, move->from, ".", number),
                               O_RDONLY, &status);

    if (fd < 0)
        return;

    /* A writer that cannot remove a part empties it. One that is killed may leave a second link. */
    bool is_spent = (!status.st_size && (status.st_mode & 0777) == 0600) ||
                    is_same_identity(evlog_folder_identify(fd), move->newest);
    bool is_part = recorder_series(fd) == move->series_id &&
                   evlog_inspect_is_part(fd, (uint64_t)status.st_size, number);
    evlog_system_close(&fd);
    if (is_spent || (is_part && !move->to))
        SYSTEM(unlinkat, move->folder, from, 0);
    else if (is_part)
        SYSTEM(renameat2, move->folder, from, move->folder,
               evlog_folder_name(to, move->to, ".", number), 0);
}

/* Moves or removes the earlier parts of a flight recorder's trace. */
static void move_parts(int folder, const char *from, const char *to)
{
    char prefix[LONG_NAME_SIZE];
    struct stat status;
    int fd = evlog_folder_open(folder, from, O_RDONLY, &status);
    struct move move = {folder, from, to, recorder_series(fd), evlog_folder_identify(fd)};

    evlog_system_close(&fd);
    if (move.series_id)
        evlog_system_list_numbered(folder, ".", evlog_folder_name(prefix, from, ".", 0), move_part,
                                   &move);
}

static bool exists(int folder, const char *name)
{
    struct stat status;

    return SYSTEM(newfstatat, folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0;
}

static void note_highest(void *context, uint64_t number)
{
    uint64_t *highest = context;

    if (number > *highest && number < UINT32_MAX)
        *highest = number;
}

/* A later crash has a higher number, also once max-size has removed some. */
static void name_next_crash(const struct place *place, char to[LONG_NAME_SIZE])
{
    uint64_t number = 0;

    evlog_system_list_numbered(place->folder, ".",
                               evlog_folder_name(to, place->name, CRASH_SUFFIX, 0), note_highest,
                               &number);
    do
        evlog_folder_name(to, place->name, CRASH_SUFFIX, ++number);
    while (exists(place->folder, to));
}

/* Another process may have taken the path by now, and have a live file of its own there. */
static void unlink_if_same(int folder, const char *name, const char *other_name)
{
    struct stat status;
    int other = evlog_folder_open(folder, other_name, O_RDONLY, &status);

    if (other >= 0 && evlog_folder_is_named(other, folder, name))
        SYSTEM(unlinkat, folder, name, 0);
    evlog_system_close(&other);
}

static int move_aside(const struct place *place, bool closed)
{
    char to[LONG_NAME_SIZE], live[LONG_NAME_SIZE], new_live[LONG_NAME_SIZE];
    int folder = place->folder;

    evlog_folder_name(to, place->name, OLD_SUFFIX, 0);
    if (closed && evlog_folder_is_ours(folder, to)) {
        move_parts(folder, to, NULL);
        SYSTEM(unlinkat, folder, to, 0);
    }
    if (!closed || exists(folder, to))
        name_next_crash(place, to);

    /*
     * A live file that could not be folded goes along. It is linked, so that the trace has it
     * whenever this process is killed.
     */
    evlog_folder_name(live, place->name, LIVE_SUFFIX, 0);
    evlog_folder_name(new_live, to, LIVE_SUFFIX, 0);
    if (!closed && evlog_folder_is_ours(folder, live)) {
        evlog_folder_remove_ours(folder, new_live);
        if (SYSTEM(linkat, folder, live, folder, new_live, 0) < 0)
            SYSTEM(renameat2, folder, live, folder, new_live, RENAME_NOREPLACE);
    }
    move_parts(folder, place->name, to);

    int error = (int)SYSTEM(renameat2, folder, place->name, folder, to, 0);
    if (!error)
        unlink_if_same(folder, live, new_live);
    return error;
}

const char *evlog_claim_extension(const char *name)
{
    const char *dot = strrchr(name, '.');

    return dot && dot != name ? dot : name + strlen(name);
}

static void put_pid(char name[LONG_NAME_SIZE], const char *family)
{
    size_t size = 0;

    for (; *family && size < NAME_MAX + 1; family++) {
        if (*family == FAMILY_PID)
            size += (size_t)snprintf(name + size, 16, "%d", getpid());
        else
            name[size++] = *family;
    }
    name[size] = 0;
}

/* A file that was reserved before an exec is still there, empty. */
static int create_or_reuse(int folder, const char *name)
{
    struct stat status;
    int fd = evlog_folder_create(folder, name);

    if (fd != -EEXIST)
        return fd;
    fd = evlog_folder_open(folder, name, O_RDWR, &status);
    if (fd >= 0 && !status.st_size && status.st_uid == geteuid() && !(status.st_mode & 077) &&
        evlog_folder_lock(fd) && evlog_folder_is_named(fd, folder, name) &&
        !SYSTEM(lseek, fd, 0L, SEEK_END))
        return fd;
    evlog_system_close(&fd);
    return -EEXIST;
}

/* trace.evl gives trace.PID.evl, then trace.PID.2.evl. */
int evlog_claim_beside(struct place *place)
{
    char base[LONG_NAME_SIZE], stem[LONG_NAME_SIZE], with_pid[LONG_NAME_SIZE];
    char numbered[LONG_NAME_SIZE];
    char *name_in_path = place->path + strlen(place->path) - strlen(place->name);
    bool has_pid = strchr(place->family, FAMILY_PID);

    put_pid(base, place->family);

    const char *extension = evlog_claim_extension(base);
    *(char *)mempcpy(stem, base, (size_t)(extension - base)) = 0;
    evlog_folder_name(with_pid, stem, has_pid ? "" : ".", has_pid ? 0 : (uint64_t)getpid());
    place->is_beside = true;
    place->fd = -EEXIST;
    for (uint64_t n = 1; place->fd == -EEXIST; n++) {
        evlog_folder_name(numbered, with_pid, n > 1 ? "." : "", n > 1 ? n : 0);
        place->fd =
            create_or_reuse(place->folder, evlog_folder_name(place->name, numbered, extension, 0));
    }
    evlog_folder_name(name_in_path, place->name, "", 0);
    return place->fd < 0 ? place->fd : 0;
}

static int claim_beside(struct place *place, struct failure *failure)
{
    int error = evlog_claim_beside(place);

    return error ? evlog_fail_on(failure, error, "create", place->path) : 0;
}

/* Folds the live files of the dead traces in the file, wherever they are. */
static void fold_occupant(const struct place *place)
{
    struct header first;
    char folder[PATH_MAX + 1] = "";

    evlog_fold_beside(place->folder, place->name, place->fd);
    if (evlog_inspect_header(place->fd, 0, &first) || first.record.type != RECORD_START)
        return;
    memcpy(folder, first.record.trace.live_path.data, first.record.trace.live_path.size);

    char *slash = strrchr(folder, '/');
    if (slash) {
        *slash = 0;
        evlog_fold_buffer_dir(folder, place, true);
    }
    /* The children of a process that could not write to the folder had theirs here. */
    if (strcmp(folder, MEMORY_FOLDER) != 0)
        evlog_fold_buffer_dir(MEMORY_FOLDER, place, true);
}

static int refuse_in_use(const struct place *place, struct failure *failure)
{
    return evlog_fail_with(
        failure, -EBUSY,
        "'%s' is in use by another process; put %%p in the path for one trace each", place->path);
}

static int make_way(const struct place *place, bool is_closed, struct failure *failure)
{
    int error = move_aside(place, is_closed);

    return error ? evlog_fail_on(failure, error, "move aside the earlier", place->path) : -EAGAIN;
}

/* Returns -EAGAIN if the path is worth another try. */
static int claim_named(struct place *place, const struct trace_info *me, struct failure *failure)
{
    struct stat opened;

    place->fd = evlog_system_open(place->folder, place->name, O_RDWR | O_CREAT);
    if (place->fd < 0)
        return evlog_fail_on(failure, place->fd, "create", place->path);
    if (!evlog_folder_lock(place->fd))
        return refuse_in_use(place, failure);
    if (!evlog_folder_is_named(place->fd, place->folder, place->name) ||
        SYSTEM(fstat, place->fd, &opened))
        return -EAGAIN;
    if (!opened.st_size) {
        long error = opened.st_mode & 077 ? SYSTEM(fchmod, place->fd, 0600) : 0;

        /* Another user's file cannot be made private. A file system without modes is no fault. */
        if (error && opened.st_uid != geteuid())
            return evlog_fail_on(failure, (int)error, "make private", place->path);
        /* The live file of a crashed trace that was rotated away makes this file a trace again. */
        if (!evlog_fold_beside(place->folder, place->name, place->fd))
            return make_way(place, false, failure);
        if (SYSTEM(lseek, place->fd, 0L, SEEK_END) <= 0)
            return 0;
    }

    fold_occupant(place);

    enum occupant occupant = identify(place->fd, me);
    if (occupant == FOREIGN)
        return evlog_fail_with(failure, -EEXIST,
                               "'%s' exists and is not a trace, so it is left alone", place->path);
    if (occupant == OUR_EARLIER_IMAGE) {
        evlog_system_close(&place->fd);
        return claim_beside(place, failure);
    }
    return make_way(place, occupant == CLOSED_TRACE, failure);
}

static int claim_stream(struct place *place, enum claim_mode mode, struct failure *failure)
{
    struct stat status;
    bool is_fifo =
        !SYSTEM(newfstatat, AT_FDCWD, place->path, &status, 0) && S_ISFIFO(status.st_mode);

    place->fd =
        evlog_system_open(AT_FDCWD, place->path, O_WRONLY | (mode == CLAIM_ASKED ? 0 : O_NONBLOCK));
    if (place->fd == -ENXIO && is_fifo)
        return evlog_fail_with(failure, -ENXIO, "the FIFO '%s' has no reader", place->path);
    if (place->fd < 0)
        return evlog_fail_on(failure, place->fd, "open", place->path);
    if (is_fifo && !evlog_folder_lock(place->fd))
        return refuse_in_use(place, failure);
    /* So that a write shows its progress, and an exit can tell slow from stuck. */
    SYSTEM(fcntl, place->fd, F_SETFL, (long)(O_NONBLOCK | O_APPEND));
    return 0;
}

/* Writes `for_pid` in place of each %p. Returns false if the result is too long. */
static bool expand(char *to, size_t limit, const char *pattern, const char *for_pid)
{
    size_t size = 0;

    for (; *pattern && size < limit; pattern++) {
        if (pattern[0] == '%' && pattern[1] == 'p') {
            size = (size_t)(stpcpy(to + size, for_pid) - to);
            pattern++;
        } else {
            to[size++] = *pattern;
            pattern += pattern[0] == '%' && pattern[1] == '%';
        }
    }
    to[size] = 0;
    return size < limit;
}

static int days_in(int year, int month)
{
    static const int days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};

    return days[month - 1] + (month == 2 && year % 4 == 0 && (year % 100 || year % 400 == 0));
}

/* gmtime_r() takes a lock and reads files, which a signal handler must not. */
static void spell_now(char *to, size_t size)
{
    int64_t seconds = clock_ns(CLOCK_REALTIME) / SECOND;
    int day = (int)(seconds / 86400), second = (int)(seconds % 86400), year = 1970, month = 1;

    while (day >= days_in(year, month)) {
        day -= days_in(year, month);
        year += month == 12;
        month = month % 12 + 1;
    }
    snprintf(to, size, "%04d%02d%02d-%02d%02d%02d", year, month, day + 1, second / 3600,
             second / 60 % 60, second % 60);
}

int evlog_claim_expand_time(char to[PATH_MAX], const char *pattern)
{
    char now[64] = "";
    size_t size = 0;

    if (strstr(pattern, "%t"))
        spell_now(now, sizeof now);
    while (*pattern) {
        size_t taken = pattern[0] == '%' && pattern[1] ? 2 : 1;
        struct span piece = taken == 2 && pattern[1] == 't'
                                ? span_of(now)
                                : (struct span){(const uint8_t *)pattern, taken};

        if (size + piece.size >= PATH_MAX)
            return -ENAMETOOLONG;
        memcpy(to + size, piece.data, piece.size);
        size += piece.size;
        pattern += taken;
    }
    to[size] = 0;
    return 0;
}

static const char *last_name(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}

/* The trace's other files go beside the file itself, not beside a link to it. */
static int follow_links(struct place *place)
{
    char target[PATH_MAX];

    for (int links = 0; links < 40; links++) {
        long size = SYSTEM(readlinkat, AT_FDCWD, place->path, target, sizeof target);

        if (size <= 0)
            break;
        /* The kernel refuses to follow another user's link in a shared folder, and so must this. */
        if (SYSTEM(newfstatat, AT_FDCWD, place->path, &(struct stat){0}, 0) == -EACCES)
            return -EACCES;

        size_t kept = target[0] == '/' ? 0 : (size_t)(last_name(place->path) - place->path);
        if (kept + (size_t)size >= PATH_MAX)
            return -ENAMETOOLONG;
        *(char *)mempcpy(place->path + kept, target, (size_t)size) = 0;
        evlog_folder_name(place->family, last_name(place->path), "", 0);
    }
    return 0;
}

int evlog_claim_open_folder(const struct place *place)
{
    char folder[PATH_MAX + LONG_NAME_SIZE];
    size_t size = (size_t)(last_name(place->path) - place->path);

    *(char *)mempcpy(folder, place->path, size) = 0;
    return evlog_system_open(AT_FDCWD, size ? folder : ".", O_PATH | O_DIRECTORY);
}

int evlog_claim_locate(struct place *place, const char *pattern)
{
    char pid[16];

    *place = (struct place){.fd = -1, .folder = -1, .live_fd = -1};
    snprintf(pid, sizeof pid, "%d", getpid());
    expand(place->family, NAME_MAX + 1, last_name(pattern), (char[]){FAMILY_PID, 0});
    if (!expand(place->path, PATH_MAX, pattern, pid))
        return -ENAMETOOLONG;
    if ((place->is_stream = evlog_claim_is_stream(place->path)))
        return 0;

    int error = follow_links(place);
    evlog_folder_name(place->name, last_name(place->path), "", 0);
    place->folder = error ? error : evlog_claim_open_folder(place);
    return place->folder < 0 ? place->folder : 0;
}

int evlog_claim(struct place *place, const char *pattern, enum claim_mode mode,
                const struct trace_info *me, struct failure *failure)
{
    if (mode == CLAIM_BESIDE && evlog_reservation_take(place))
        return 0;

    int error = evlog_claim_locate(place, pattern);
    if (error)
        return evlog_fail_on(failure, error, "create", place->name[0] ? place->path : pattern);
    if (place->is_stream)
        return mode == CLAIM_BESIDE ? refuse_in_use(place, failure)
                                    : claim_stream(place, mode, failure);
    /* With %p in the name of a folder, the child has a path of its own already. */
    if (mode == CLAIM_BESIDE && (strchr(place->family, FAMILY_PID) || !strstr(pattern, "%p") ||
                                 exists(place->folder, place->name)))
        return claim_beside(place, failure);
    for (int tries = 0; tries < TRIES; tries++) {
        evlog_system_close(&place->fd);
        error = claim_named(place, me, failure);
        if (error != -EAGAIN)
            return error;
    }
    return refuse_in_use(place, failure);
}

void evlog_claim_release(struct place *place)
{
    evlog_system_close(&place->live_fd);
    evlog_system_close(&place->folder);
    evlog_system_close(&place->fd);
}
