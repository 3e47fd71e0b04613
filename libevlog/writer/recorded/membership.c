#include "writer/recorded/membership.h"

#include "writer/recorded/requests.h"

#include <sys/mman.h>

/*
 * The recorder is taken for dead once it has been silent this long: the first if it cannot be
 * reached, and the second if its socket refuses requests.
 */
#define SILENCE_NS (2 * SECOND)
#define REFUSED_SILENCE_NS (200 * MILLISECOND)

/* A forked child keeps these two, and gets its own memory. */
static struct commons *commons;
static const struct bulletin *_Atomic bulletin;

/*
 * The process keeps no descriptor of its memory. It keeps the page after its last segment mapped
 * instead, and has the kernel stretch that mapping over the next segment.
 */
static uint8_t *next_page;
static uint64_t segments_left;

bool evlog_membership_prepare(bool has_own_trace)
{
    const struct recorder_address *address = evlog_recorder_find();

    if (!address || has_own_trace)
        return false;
    /*
     * If there are more seccomp filters than have been checked, any system call other than those
     * that the loader has already made might kill the process.
     */
    if (evlog_seccomp_filter_count() > address->seccomp_filters)
        evlog_heritage.is_confined = true;
    return true;
}

const uint32_t *evlog_membership_switches(void)
{
    return bulletin ? (const uint32_t *)&bulletin->switches : NULL;
}

void evlog_membership_leave_note(const char *unseen)
{
    size_t length = strnlen(unseen, sizeof commons->notes->text - 1);

    if (!commons)
        return;
    for (const struct unseen_note *note = commons->notes; note < commons->notes + MOST_NOTES;
         note++)
        if (note->is_written && memcmp(note->text, unseen, length) == 0)
            return;

    uint32_t place = commons->note_count++;
    if (place < MOST_NOTES) {
        memcpy(commons->notes[place].text, unseen, length);
        commons->notes[place].is_written = true;
    }
}

/* Not through libc, where a sanitizer that has yet to start may stand in the way. */
static void *map_shared(int fd, size_t size, int protection)
{
    long address = SYSTEM(mmap, NULL, size, protection, MAP_SHARED, fd, 0L);

    return address < 0 ? NULL : (void *)address; /* NOLINT(performance-no-int-to-ptr) */
}

static void grow(struct session *session)
{
    struct pool *pool = &session->pool;
    enum chunk_class class = pool_wanted_class(pool);
    size_t page = (size_t)getpagesize();
    long number = segments_left ? evlog_pool_next_number(pool) : -1;
    long address =
        number < 0 ? -1 : SYSTEM(mremap, next_page, page, SEGMENT_SIZE + page, MREMAP_MAYMOVE);

    if (address < 0) {
        evlog_pool_refuse(pool, class);
        return;
    }

    uint8_t *segment = (uint8_t *)address; /* NOLINT(performance-no-int-to-ptr) */
    next_page = segment + SEGMENT_SIZE;
    segments_left--;
    if (class == LARGE)
        evlog_prefault(segment, SEGMENT_SIZE);
    evlog_pool_add(pool, (uint32_t)number, segment, class);
}

static int map_memory(struct session *session, const int fds[JOIN_FILES], uint64_t segments)
{
    size_t size = 2 * (size_t)SEGMENT_SIZE + (size_t)getpagesize();

    if (!commons)
        commons = map_shared(fds[JOIN_COMMONS], sizeof *commons, PROT_READ | PROT_WRITE);
    if (!bulletin)
        bulletin = map_shared(fds[JOIN_BULLETIN], sizeof *bulletin, PROT_READ);

    uint8_t *memory = commons && bulletin && evlog_pool_next_number(&session->pool) == 0
                          ? map_shared(fds[JOIN_MEMORY], size, PROT_READ | PROT_WRITE)
                          : NULL;
    if (!memory)
        return -ENOMEM;
    SYSTEM(madvise, memory, size, MADV_DONTFORK);
    session->exchange = (struct exchange *)memory;
    session->workers_bell = &commons->bell;
    session->bulletin = bulletin;
    evlog_pool_add(&session->pool, 0, memory + SEGMENT_SIZE, SMALL);
    next_page = memory + 2 * (size_t)SEGMENT_SIZE;
    segments_left = segments - 1;
    return 0;
}

/* In another time namespace, CLOCK_MONOTONIC is shifted. The recorder has just read its own. */
static int64_t measure_skew(void)
{
    int64_t skew = clock_ns(CLOCK_MONOTONIC) - evlog_clock_view_copy(&bulletin->clock).latest.ns;

    return skew < 0 || skew > 10 * SECOND ? skew : 0;
}

/* It keeps the lock and its signals blocked, so that nothing can fork with the descriptors open. */
static int start(struct session *session, struct guard *guard, struct failure *failure)
{
    struct iovec options = {&session->options, sizeof session->options};
    struct received received;
    struct reply reply;

    (void)guard;
    evlog_early_threads_add(&session->early, (uint32_t)SYSTEM(gettid, 0));

    int error =
        evlog_recorder_ask(REQUEST_JOIN, program_invocation_short_name, &reply, options, &received);
    if (!error)
        error = received.fd_count == JOIN_FILES ? map_memory(session, received.fds, reply.segments)
                                                : -EMFILE;
    while (received.fd_count)
        evlog_system_close(&received.fds[--received.fd_count]);
    if (error && commons)
        evlog_membership_leave_note("a forked child that could not reach the recorder");
    else if (error == -EMFILE || error == -ENOMEM)
        evlog_recorder_tell(REQUEST_UNSEEN, "a process with no room for evlog's buffers");
    if (error)
        return evlog_fail_on(failure, error, "join", "the recording");
    session->names.is_needed = true;
    session->most_backlog = session->options.buffer * reply.workers;
    session->monotonic_skew_ns = measure_skew();
    return 0;
}

/*
 * A process may be unable to reach a recorder that is well, or to learn that it has gone, as when
 * it can open no descriptor. So the recorder must also have stopped posting its clock.
 */
static bool recorder_seems_gone(void)
{
    static uint64_t version;
    static int64_t unchanged_since;
    int error = evlog_recorder_tell(REQUEST_NOTHING, "");
    int64_t now = clock_ns(CLOCK_MONOTONIC);

    if (version != bulletin->clock.version) {
        version = bulletin->clock.version;
        unchanged_since = now;
    }
    return error && error != -EAGAIN &&
           now - unchanged_since >= (error == -ECONNREFUSED ? REFUSED_SILENCE_NS : SILENCE_NS);
}

/* The process runs on unrecorded. Its memory stays, since a thread may be in the middle of a row.
 */
static void check_collector(struct session *session)
{
    if (!session_is_open(session))
        return;
    if (!session->exchange->is_finished) {
        if (!recorder_seems_gone())
            return;
        evlog_membership_leave_note("the rest of a process that lost touch with the recorder");
    }
    evlog_session_begin_close(session);
    session->is_exiting = true;
    session->exchange->is_finished = true;
}

static bool finish(struct session *session, struct guard *guard, struct failure *failure)
{
    (void)guard;
    (void)failure;
    session->is_finished = true;
    return true;
}

static void free_memory(struct session *session)
{
    if (!session->exchange)
        return;
    SYSTEM(munmap, session->exchange, (size_t)SEGMENT_SIZE);
    SYSTEM(munmap, next_page, (size_t)getpagesize());
}

const struct session_kind evlog_recorded_session = {start, grow, check_collector, finish,
                                                    free_memory};
