/* The reader against the real writer, which runs in a child process. */
#include "craft.h"
#include "promises.h"
#include "workload.h"

#include "format/live.h"

#include <errno.h>
#include <evlog.h>
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum fate {
    CLOSES,
    DIES
};

/* It reports after the open and after its events, and each time waits to be let go on. */
struct writer {
    pid_t pid;
    int channel;
};

static void report_and_wait(int channel)
{
    char byte = 0;

    if (write(channel, &byte, 1) != 1 || read(channel, &byte, 1) != 1)
        _exit(1);
}

static struct writer spawn(const char *path, const char *options, const struct workload *workload,
                           enum fate fate)
{
    int ends[2];

    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);

    struct writer writer = {fork(), ends[0]};
    if (!writer.pid) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (evlog_open(path, options) < 0)
            _exit(1);
        report_and_wait(ends[1]);
        workload_emit(workload, true);
        report_and_wait(ends[1]);
        if (fate == DIES)
            raise(SIGKILL);
        _exit(evlog_close() < 0);
    }
    close(ends[1]);
    return writer;
}

static void await_report(struct writer writer)
{
    ck_assert_int_eq(read(writer.channel, &(char){0}, 1), 1);
}

static void let_go_on(struct writer writer, size_t stages)
{
    ck_assert_int_eq(write(writer.channel, "..", stages), stages);
}

static void await_end(struct writer writer, enum fate fate)
{
    int status;

    ck_assert_int_eq(waitpid(writer.pid, &status, 0), writer.pid);
    ck_assert_int_eq(status, fate == DIES ? SIGKILL : 0);
    close(writer.channel);
}

static void write_trace(const char *path, const char *options, const struct workload *workload,
                        enum fate fate)
{
    struct writer writer = spawn(path, options, workload, fate);

    let_go_on(writer, 2);
    await_end(writer, fate);
}

struct pass {
    struct evlog_reader *reader;
    struct audit *audit; /* or NULL */
    struct promises promises;
    unsigned counts[MAX_ACTORS];
    unsigned total;
};

static struct pass start_pass(struct evlog_reader *reader, unsigned flags, struct audit *audit)
{
    ck_assert_msg(evlog_reader_start(reader, flags) == 0, "%s", evlog_reader_error(reader));
    return (struct pass){.reader = reader, .audit = audit, .promises = {.flags = flags}};
}

/* Returns false at the end. */
static bool read_batch(struct pass *pass)
{
    const struct evlog_event *events;
    int count = evlog_reader_next(pass->reader, &events);

    if (count < 0 && count != -EAGAIN)
        ck_abort_msg("%s", evlog_reader_error(pass->reader));
    for (int i = 0; i < count; i++) {
        const char *broken = promises_check(&pass->promises, &events[i]);
        int actor = actor_of(&events[i]);

        if (broken)
            ck_abort_msg("not so: %s", broken);
        if (pass->audit)
            audit_event(pass->audit, &events[i]);
        if (actor >= 0)
            pass->counts[actor]++;
        pass->total += actor >= 0;
    }
    return count != 0;
}

/* With a workload, every actor must have come to its end. */
static void finish_pass(struct pass *pass, enum evlog_status status, const struct workload *whole)
{
    unsigned steps[MAX_ACTORS] = {0};

    while (read_batch(pass))
        continue;

    const char *remark = evlog_reader_remark(pass->reader, 0);
    ck_assert_pstr_eq(promises_finish(&pass->promises), NULL);
    ck_assert_msg(evlog_reader_overview(pass->reader)->status == status, "%s",
                  remark ? remark : "it is complete");
    ck_assert(!remark == (status == EVLOG_COMPLETE));
    evlog_reader_free(pass->reader);
    if (pass->audit)
        audit_finish(pass->audit, steps);
    for (unsigned i = 0; whole && i < whole->actors; i++)
        ck_assert_uint_eq(steps[i], whole->steps);
}

static void expect_whole(struct evlog_reader *reader, unsigned flags,
                         const struct workload *workload, enum evlog_status status)
{
    struct pass pass = start_pass(reader, flags, audit_new(workload, NULL));

    finish_pass(&pass, status, workload);
}

static struct evlog_reader *reader_of(const char *path)
{
    return open_reader(LIST(path), NULL);
}

static void seal(const char *path)
{
    struct evlog_reader *reader = reader_of(path);
    int fd = open("sealed.evl", O_WRONLY | O_CREAT | O_EXCL, 0600);

    ck_assert(evlog_reader_start(reader, 0) == 0 && evlog_reader_seal(reader, fd) == 0);
    evlog_reader_free(reader);
    close(fd);
}

static enum evlog_status status_after(enum fate fate)
{
    return fate == DIES ? EVLOG_RECOVERED : EVLOG_COMPLETE;
}

static size_t count_files(const char *pattern)
{
    glob_t found;
    size_t count = glob(pattern, 0, NULL, &found) ? 0 : found.gl_pathc;

    globfree(&found);
    return count;
}

START_TEST(random_events_come_back_as_they_were_emitted)
{
    static const char *const options[] = {"", "buffer=64K,level=3", "flush=1ms,clock=monotonic",
                                          "cpu-time=off,buffer-dir=.", "max-size=1G"};
    const struct workload workload = {(unsigned)_i, 1 + _i * 3 % MAX_ACTORS, 1 + _i * 3571 % 6000,
                                      EVLOG_MAX_PAYLOAD};
    enum fate fate = _i % 2;

    write_trace("t.evl", options[_i % 5], &workload, fate);
    expect_whole(reader_of("t.evl"), 0, &workload, status_after(fate));
    seal("t.evl");
    expect_whole(reader_of("sealed.evl"), EVLOG_READ_LOOSE_ORDER | EVLOG_READ_CPU, &workload,
                 status_after(fate));
}
END_TEST

START_TEST(a_trace_in_use_gives_each_event_once)
{
    const struct workload workload = {(unsigned)_i, 3, 20000, 1000};
    struct writer writer = spawn("t.evl", _i ? "buffer=64K,max-size=4M" : "", &workload, CLOSES);

    await_report(writer);
    let_go_on(writer, 1);
    for (unsigned total = 0; total < workload.actors * workload.steps;) {
        struct pass pass = start_pass(reader_of("t.evl"), 0, audit_new(&workload, NULL));

        finish_pass(&pass, EVLOG_LIVE, NULL);
        total = pass.total;
    }
    let_go_on(writer, 1);
    await_end(writer, CLOSES);
}
END_TEST

START_TEST(following_goes_across_rotations_and_ends_with_the_writer)
{
    const struct workload workload = {(unsigned)_i, 4, 20000, 1000};
    enum fate fate = _i % 2;
    struct writer writer = spawn("t.evl", "max-size=4M,flush=1h", &workload, fate);

    await_report(writer);

    struct pass pass =
        start_pass(reader_of("t.evl"), EVLOG_READ_FOLLOW, audit_new(&workload, NULL));
    let_go_on(writer, 1);
    /* The last events are in the live file alone until the writer is let go on. */
    while (pass.total < workload.actors * workload.steps)
        ck_assert(read_batch(&pass));
    let_go_on(writer, 1);
    finish_pass(&pass, status_after(fate), &workload);
    await_end(writer, fate);
    ck_assert_uint_ge(count_files("t.evl.[0-9]*"), 2);
}
END_TEST

START_TEST(a_writer_killed_while_it_is_followed_leaves_no_gap)
{
    const struct workload workload = {(unsigned)_i, 3, 100000, 1000};
    struct writer writer = spawn("t.evl", "flush=1ms", &workload, DIES);

    await_report(writer);

    struct pass pass =
        start_pass(reader_of("t.evl"), EVLOG_READ_FOLLOW, audit_new(&workload, NULL));
    let_go_on(writer, 1);
    while (pass.total < 1 + 5000 * (unsigned)_i)
        ck_assert(read_batch(&pass));
    kill(writer.pid, SIGKILL);
    finish_pass(&pass, EVLOG_RECOVERED, NULL);
    await_end(writer, DIES);

    struct pass again = start_pass(reader_of("t.evl"), 0, audit_new(&workload, NULL));
    finish_pass(&again, EVLOG_RECOVERED, NULL);
    ck_assert_uint_eq(again.total, pass.total);
}
END_TEST

START_TEST(a_flight_recorder_gives_its_newest_events)
{
    const struct workload workload = {(unsigned)_i, 3, 20000, 1000};
    enum fate fate = _i % 2;
    unsigned skipped[MAX_ACTORS];

    write_trace("t.evl", "max-size=256K", &workload, fate);
    ck_assert_int_ne(access("t.evl.1", F_OK), 0);

    struct pass pass = start_pass(reader_of("t.evl"), 0, NULL);
    finish_pass(&pass, status_after(fate), NULL);
    ck_assert_uint_gt(pass.total, 0);
    for (unsigned i = 0; i < workload.actors; i++)
        skipped[i] = workload.steps - pass.counts[i];
    seal("t.evl");
    pass = start_pass(reader_of("t.evl"), 0, audit_new(&workload, skipped));
    finish_pass(&pass, status_after(fate), &workload);
    pass = start_pass(reader_of("sealed.evl"), 0, audit_new(&workload, skipped));
    finish_pass(&pass, status_after(fate), &workload);
}
END_TEST

START_TEST(a_trace_streams_through_a_fifo)
{
    const struct workload workload = {(unsigned)_i, 2, 5000, 1000};
    struct evlog_reader *reader = evlog_reader_new();

    ck_assert_int_eq(mkfifo("fifo", 0600), 0);

    struct writer writer = spawn("fifo", "", &workload, CLOSES);
    int fd = open("fifo", O_RDONLY);

    let_go_on(writer, 2);
    evlog_reader_add_fd(reader, fd, "standard input");
    close(fd);
    expect_whole(reader, _i ? EVLOG_READ_FOLLOW : 0, &workload, EVLOG_COMPLETE);
    await_end(writer, CLOSES);
}
END_TEST

START_TEST(joined_traces_read_as_two_processes)
{
    const struct workload first = {1, 2, 3000, 1000};
    const struct workload second = {2, 3, 3000, 1000};
    char pid[16];

    write_trace("a.evl", "", &first, CLOSES);

    struct writer writer = spawn("b.evl", "", &second, CLOSES);
    let_go_on(writer, 2);
    await_end(writer, CLOSES);

    struct buffer both = load_bytes("a.evl");
    struct buffer other = load_bytes("b.evl");
    both.size /= _i ? 2 : 1;
    buffer_append(&both, other.data, other.size);
    save_bytes("both.evl", both.data, both.size);
    evlog_buffer_free(&both);
    evlog_buffer_free(&other);

    snprintf(pid, sizeof pid, "%d", (int)writer.pid);
    expect_whole(open_reader(LIST("both.evl"), LIST("pid", pid)), 0, &second,
                 _i ? EVLOG_TRUNCATED : EVLOG_COMPLETE);

    struct pass pass = start_pass(reader_of("both.evl"), 0, NULL);
    finish_pass(&pass, _i ? EVLOG_TRUNCATED : EVLOG_COMPLETE, NULL);
    ck_assert(_i ? pass.total < 15000 : pass.total == 15000);
}
END_TEST

START_TEST(parts_and_the_live_file_may_be_named_beside_their_trace)
{
    const struct workload workload = {1, 4, 20000, 1000};

    write_trace("t.evl", "max-size=4M", &workload, DIES);
    expect_whole(open_reader(LIST("t.evl.2", "t.evl", "t.evl.1", "t.evl.live"), NULL), 0, &workload,
                 EVLOG_RECOVERED);
}
END_TEST

static void expect_not_whole(size_t place)
{
    struct reading reading = read_path("t.evl", NULL);

    if (reading.result || reading.status < EVLOG_TRUNCATED || !*reading.message)
        ck_abort_msg("at byte %zu: \"%s\"", place, reading.message);
}

START_TEST(a_live_file_that_lacks_events_is_not_taken_for_whole)
{
    const struct workload workload = {1, 1, 100, 10};

    write_trace("t.evl", "flush=1h", &workload, DIES);

    struct buffer live = load_bytes("t.evl.live");
    size_t needed = live.size;

    while (!live.data[needed - 1])
        needed--;
    for (size_t size = 0; size < needed; size += CHUNK_SMALL / 4) {
        save_bytes("t.evl.live", live.data, size);
        expect_not_whole(size);
    }
    live.data[offsetof(struct live_header, flags)] |= LIVE_PARTIAL;
    save_bytes("t.evl.live", live.data, live.size);
    expect_not_whole(live.size);
    evlog_buffer_free(&live);
}
END_TEST

struct digest {
    int64_t time_ns;
    uint64_t hash;
};

/* The program's own events. Frees the reader. */
static struct buffer digest_all(struct evlog_reader *reader, unsigned flags, bool *is_whole)
{
    struct promises promises = {.flags = flags};
    const struct evlog_event *events;
    struct buffer digests = {0};
    int count = evlog_reader_start(reader, flags);

    while (count >= 0 && (count = evlog_reader_next(reader, &events)) > 0) {
        for (const struct evlog_event *event = events; event < events + count; event++) {
            const char *broken = promises_check(&promises, event);
            uint64_t what = hash_pair(hash_bytes(event->name->text, event->name->length),
                                      hash_bytes(event->payload, event->size) + event->kind);

            if (broken)
                ck_abort_msg("not so: %s", broken);
            if (actor_of(event) >= 0)
                *BUFFER_PUSH(&digests, struct digest) =
                    (struct digest){event->time_ns, hash_pair(what, event->thread->tid)};
        }
    }
    promises_finish(&promises);
    *is_whole = !count && evlog_reader_overview(reader)->status == EVLOG_COMPLETE;
    evlog_reader_free(reader);
    return digests;
}

static void expect_only_true_events(const struct buffer *all, size_t place)
{
    const struct digest *next = BUFFER_ITEMS(all, struct digest);
    const struct digest *end = next + BUFFER_COUNT(all, struct digest);
    bool is_whole;
    struct buffer some = digest_all(reader_of("t.evl"), 0, &is_whole);

    if (is_whole)
        ck_abort_msg("at byte %zu, nothing seems amiss", place);
    for (size_t i = 0; i < BUFFER_COUNT(&some, struct digest); i++, next++) {
        while (next < end && memcmp(next, BUFFER_ITEMS(&some, struct digest) + i, sizeof *next))
            next++;
        if (next == end)
            ck_abort_msg("at byte %zu, event %zu was never emitted", place, i);
    }
    evlog_buffer_free(&some);
}

START_TEST(a_real_trace_cut_or_damaged_anywhere_gives_no_wrong_event)
{
    const struct workload workload = {7, 2, 15, 10};
    bool is_whole;

    write_trace("whole.evl", "", &workload, CLOSES);

    struct buffer bytes = load_bytes("whole.evl");
    struct buffer all = digest_all(reader_of("whole.evl"), 0, &is_whole);

    ck_assert(is_whole && BUFFER_COUNT(&all, struct digest) == 30);
    for (size_t at = 0; at < bytes.size; at++) {
        bytes.data[at] ^= 0x10;
        save_bytes("t.evl", bytes.data, _i ? bytes.size : at);
        bytes.data[at] ^= 0x10;
        expect_only_true_events(&all, at);
    }
    evlog_buffer_free(&all);
    evlog_buffer_free(&bytes);
}
END_TEST

START_TEST(a_window_holds_just_the_events_of_its_time)
{
    const struct workload workload = {(unsigned)_i, 4, 8000, 1000};
    bool is_whole;
    char from[32];
    char to[32];

    write_trace("t.evl", "", &workload, _i % 2);

    struct buffer all = digest_all(reader_of("t.evl"), 0, &is_whole);
    const struct digest *digests = BUFFER_ITEMS(&all, struct digest);
    const size_t count = BUFFER_COUNT(&all, struct digest);

    ck_assert_uint_eq(count, 32000);
    for (size_t round = 0; round < 20; round++) {
        size_t first = hash_pair(round, 1) % count;
        size_t last = first + (hash_pair(round, 2) % (count - first) >> round % 12);

        snprintf(from, sizeof from, "%lldns", (long long)digests[first].time_ns);
        snprintf(to, sizeof to, "%lldns", (long long)digests[last].time_ns);
        while (first && digests[first - 1].time_ns == digests[first].time_ns)
            first--;
        while (last + 1 < count && digests[last + 1].time_ns == digests[last].time_ns)
            last++;

        struct buffer some = digest_all(open_reader(LIST("t.evl"), LIST("from", from, "to", to)),
                                        round % 2 ? EVLOG_READ_CPU : 0, &is_whole);
        ck_assert_uint_eq(BUFFER_COUNT(&some, struct digest), last + 1 - first);
        ck_assert(memcmp(some.data, digests + first, some.size) == 0);
        evlog_buffer_free(&some);
    }
    evlog_buffer_free(&all);
}
END_TEST

void add_writer_tests(Suite *suite)
{
    TCase *tests = folder_case(suite, "writer");

    tcase_add_loop_test(tests, random_events_come_back_as_they_were_emitted, 0, 20);
    tcase_add_loop_test(tests, a_trace_in_use_gives_each_event_once, 0, 2);
    tcase_add_loop_test(tests, following_goes_across_rotations_and_ends_with_the_writer, 0, 2);
    tcase_add_loop_test(tests, a_writer_killed_while_it_is_followed_leaves_no_gap, 0, 3);
    tcase_add_loop_test(tests, a_flight_recorder_gives_its_newest_events, 0, 2);
    tcase_add_loop_test(tests, a_trace_streams_through_a_fifo, 0, 2);
    tcase_add_loop_test(tests, joined_traces_read_as_two_processes, 0, 2);
    tcase_add_test(tests, parts_and_the_live_file_may_be_named_beside_their_trace);
    tcase_add_test(tests, a_live_file_that_lacks_events_is_not_taken_for_whole);
    tcase_add_loop_test(tests, a_real_trace_cut_or_damaged_anywhere_gives_no_wrong_event, 0, 2);
    tcase_add_loop_test(tests, a_window_holds_just_the_events_of_its_time, 0, 2);
}
