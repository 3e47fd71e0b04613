/* Several readers of one index, and readers whose threads are cancelled. */
#include "craft.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>

#define THREADS 4

/* Its blocks are large enough to be decoded on other threads. */
static void save_busy_trace(int blocks)
{
    static const char *const names[] = {"one", "two", "three", "four"};
    struct craft craft = craft_new(7);
    struct craft_stream streams[THREADS];
    int64_t ns = 0;

    craft_start(&craft);
    for (uint32_t i = 0; i < THREADS; i++)
        streams[i] = craft_stream(&craft, i + 1, names[i]);
    for (int block = 1; block <= blocks; block++) {
        struct craft_stream *stream = &streams[block % THREADS];

        for (int i = 0; i < 800; i++) {
            craft_row(stream, ++ns, ROW_BEGIN, names[block % THREADS], NULL, 0);
            craft_word(stream, ++ns, ROW_COUNTER, "block", (uint64_t)block);
            craft_row(stream, ++ns, ROW_END, NULL, NULL, 0);
        }
        craft_block(stream, block > blocks - THREADS ? BLOCK_LAST : 0);
    }
    craft_end(&craft, ENDING_CLOSED, ns);
    craft_save(&craft, "t.evl");
}

struct reading_job {
    const struct evlog_reader *first; /* to take a cursor of, or NULL for a reader of its own */
    const char *const *filters;
    uint64_t digest;
    uint64_t count;
};

static void *digest(void *argument)
{
    struct reading_job *job = argument;
    struct evlog_reader *reader =
        job->first ? evlog_reader_cursor(job->first) : open_reader(LIST("t.evl"), NULL);
    const struct evlog_event *events;

    for (const char *const *filter = job->filters; *filter; filter += 2)
        evlog_reader_filter(reader, filter[0], filter[1]);
    evlog_reader_start(reader, 0);
    for (int count; (count = evlog_reader_next(reader, &events)) > 0; job->count += (uint64_t)count)
        for (const struct evlog_event *event = events; event < events + count; event++)
            job->digest = job->digest * 31 + (uint64_t)event->time_ns + (uint64_t)event->value +
                          event->thread->tid + event->name->length + event->flags;
    evlog_reader_free(reader);
    return NULL;
}

START_TEST(cursors_read_at_once_what_readers_of_their_own_would)
{
    const char *const *filters[] = {LIST("thread", "two"), LIST("from", "20us", "to", "50us"),
                                    LIST("name", "block"), LIST("min-duration", "2ns")};
    struct reading_job shared[THREADS];
    pthread_t threads[THREADS];

    save_busy_trace(40);

    struct evlog_reader *first = open_reader(LIST("t.evl"), NULL);
    const struct evlog_event *events;

    ck_assert_int_eq(evlog_reader_start(first, 0), 0);
    for (int i = 0; i < THREADS; i++) {
        shared[i] = (struct reading_job){.first = first, .filters = filters[i]};
        ck_assert_int_eq(pthread_create(&threads[i], NULL, digest, &shared[i]), 0);
    }
    while (evlog_reader_next(first, &events) > 0)
        continue;
    for (int i = 0; i < THREADS; i++) {
        struct reading_job alone = {.filters = filters[i]};

        pthread_join(threads[i], NULL);
        digest(&alone);
        ck_assert_uint_gt(alone.count, 10000);
        ck_assert_uint_eq(shared[i].count, alone.count);
        ck_assert_uint_eq(shared[i].digest, alone.digest);
    }
    evlog_reader_free(first);
}
END_TEST

START_TEST(a_cursor_needs_an_index_that_is_complete)
{
    save_busy_trace(THREADS);

    struct evlog_reader *first = open_reader(LIST("t.evl"), NULL);
    ck_assert_ptr_null(evlog_reader_cursor(first));
    ck_assert_int_eq(evlog_reader_start(first, _i ? EVLOG_READ_FOLLOW : 0), 0);

    struct evlog_reader *cursor = evlog_reader_cursor(first);
    ck_assert((cursor == NULL) == _i);
    if (cursor)
        ck_assert_int_eq(evlog_reader_add_path(cursor, "t.evl"), -EINVAL);
    evlog_reader_free(cursor);
    evlog_reader_free(first);
}
END_TEST

START_TEST(shares_have_each_thread_once)
{
    unsigned threads_seen = 0;

    save_busy_trace(8);

    struct evlog_reader *first = open_reader(LIST("t.evl"), NULL);
    ck_assert_int_eq(evlog_reader_start(first, 0), 0);
    for (unsigned index = 0; index < (unsigned)_i; index++) {
        struct evlog_reader *cursor = evlog_reader_cursor(first);
        const struct evlog_event *events;
        int threads = 0, counters = 0;

        ck_assert_int_eq(evlog_reader_share(cursor, index, (unsigned)_i),
                         _i < THREADS ? _i : THREADS);
        ck_assert_int_eq(evlog_reader_start(cursor, 0), 0);
        for (int count; (count = evlog_reader_next(cursor, &events)) > 0;) {
            for (const struct evlog_event *event = events; event < events + count; event++) {
                counters += event->kind == EVLOG_COUNTER;
                threads += event->kind == EVLOG_THREAD_START;
                threads_seen +=
                    event->kind == EVLOG_THREAD_START ? 1u << 4 * event->thread->tid : 0;
            }
        }
        ck_assert_int_le(threads, (THREADS + _i - 1) / _i);
        ck_assert_int_eq(counters, 1600 * threads);
        ck_assert_int_eq(evlog_reader_overview(cursor)->status, EVLOG_COMPLETE);
        evlog_reader_free(cursor);
    }
    ck_assert_uint_eq(threads_seen, 0x11110);
    evlog_reader_free(first);
}
END_TEST

struct cancelled_job {
    struct evlog_reader *reader;
    int batches; /* to read before it asks to be cancelled */
    sem_t ready;
};

static void *read_until_cancelled(void *argument)
{
    struct cancelled_job *job = argument;
    const struct evlog_event *events;

    for (int batch = 0; evlog_reader_next(job->reader, &events) >= 0; batch++)
        if (batch == job->batches)
            sem_post(&job->ready);
    return NULL;
}

START_TEST(a_reader_whose_thread_was_cancelled_reads_on)
{
    const struct evlog_event *events;

    save_busy_trace(80);
    for (int round = 0; round < 40; round++) {
        struct cancelled_job job = {open_reader(LIST("t.evl"), NULL), .batches = round * 3};
        pthread_t thread;
        void *result;
        int count;

        sem_init(&job.ready, 0, 0);
        evlog_reader_start(job.reader, 0);
        pthread_create(&thread, NULL, read_until_cancelled, &job);
        sem_wait(&job.ready);
        pthread_cancel(thread);
        pthread_join(thread, &result);
        ck_assert_ptr_eq(result, PTHREAD_CANCELED);
        while ((count = evlog_reader_next(job.reader, &events)) > 0)
            continue;
        ck_assert_int_eq(count, 0);
        ck_assert_int_eq(evlog_reader_overview(job.reader)->status, EVLOG_COMPLETE);
        evlog_reader_free(job.reader);
    }
}
END_TEST

void add_cursor_tests(Suite *suite)
{
    TCase *tests = folder_case(suite, "cursors");

    tcase_add_test(tests, cursors_read_at_once_what_readers_of_their_own_would);
    tcase_add_loop_test(tests, a_cursor_needs_an_index_that_is_complete, 0, 2);
    tcase_add_loop_test(tests, shares_have_each_thread_once, 1, 6);
    tcase_add_test(tests, a_reader_whose_thread_was_cancelled_reads_on);
}
