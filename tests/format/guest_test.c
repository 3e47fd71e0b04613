/* The encoder is a good guest: it takes little memory, and trusts nothing that it is given. */
#include "rows.h"
#include "suites.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

#define GUARD (64 << 10)

static uint8_t *exposed; /* a copy of the rows, between pages that can't be touched */
static struct anchor exposed_anchors[2];
static char exposed_format[] = "%d and %s";
static volatile sig_atomic_t changes;

static void add_mixed_rows(size_t size)
{
    names[1].text = span_of(exposed_format);
    while (rows_size < size - 64) {
        uint64_t words[] = {below(1000), 4 | below(99) << 32, 0};

        add_row(ROW_BEGIN, 2, 30, NULL, 0);
        add_row(ROW_TEXT, 1, 30, words, 16);
        add_row(ROW_FREE, 3, 30, words, 8);
        add_row(ROW_END, 2, 30, NULL, 0);
    }
    while (rows_size < size)
        add_row(ROW_END, 0, 30, NULL, 0);
}

/* Undoes its last change and makes another, so that the rows are often sound when they are checked.
 */
static void change_something(int signal_number)
{
    static uint8_t *changed, saved;
    uint64_t choice = below(20);

    (void)signal_number;
    if (changed) {
        *changed = saved;
        changed = NULL;
        return;
    }
    changed = choice == 0   ? (uint8_t *)exposed_anchors + below(sizeof exposed_anchors)
              : choice == 1 ? (uint8_t *)exposed_format + below(sizeof exposed_format - 1)
                            : exposed + 8 * below(GUARD / 8) + below(5);
    saved = *changed;
    *changed = (uint8_t)(below(2) ? 0 : below(256));
    changes++;
}

START_TEST(its_input_may_change_while_it_encodes)
{
    uint8_t *pages = mmap(NULL, 3 * (size_t)GUARD, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct block_encoder *encoder = evlog_encoder_new(1);
    struct block_decoder *decoder = evlog_decoder_new();
    struct block block = {0};
    size_t encoded = 0;

    exposed = pages + GUARD;
    ck_assert_int_eq(mprotect(exposed, GUARD, PROT_READ | PROT_WRITE), 0);
    add_mixed_rows(GUARD);

    struct block_input input = input_of_rows();
    input.rows.data = memcpy(exposed, rows, GUARD);
    input.anchors = memcpy(exposed_anchors, input.anchors, sizeof exposed_anchors);
    input.skip = 500 * (size_t)56;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = change_something}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 40}, {0, 40}}, NULL);
    while (changes < 2000 || encoded < 100) {
        struct block_output output;
        struct record record;
        int error = evlog_block_encode(encoder, &input, &output);

        /* Whatever it accepts must read back. */
        if (error ? error != -EBADMSG
                  : evlog_record_parse(&record, output.record) ||
                        evlog_block_decode(decoder, &record,
                                           output.record.data + record.header_size, &block))
            ck_abort_msg("a block is not sound after %d changes", changes);
        encoded += !error;
    }
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    munmap(pages, 3 * (size_t)GUARD);
    evlog_block_release(&block);
    evlog_decoder_free(decoder);
    evlog_encoder_free(encoder);
}
END_TEST

static size_t address_space(void)
{
    FILE *file = fopen("/proc/self/statm", "re");
    char text[64] = "";

    ck_assert(file && fgets(text, sizeof text, file));
    fclose(file);
    return strtoul(text, NULL, 10) * (size_t)getpagesize();
}

START_TEST(its_memory_follows_the_blocks)
{
    struct block_output output;

    add_mixed_rows(8192);

    struct block_input input = input_of_rows();
    address_space();

    size_t before = address_space();
    struct block_encoder *encoder = evlog_encoder_new(1);
    int error = evlog_block_encode(encoder, &input, &output);
    size_t quiet = address_space() - before;

    add_mixed_rows(BLOCK_MAX_ROW_BYTES);
    input = input_of_rows();
    error |= evlog_block_encode(encoder, &input, &output);

    size_t busy = address_space() - before;
    evlog_encoder_free(encoder);

    size_t left = address_space() - before;
    ck_assert_int_eq(error, 0);
    ck_assert_uint_le(quiet, 1 << 20);
    ck_assert_uint_le(busy, 10 << 20);
    ck_assert_uint_eq(left, 0);
}
END_TEST

struct turn {
    struct block_input input;
    int error;
    atomic_bool is_over;
};

static void *encode_with_a_new_encoder(void *argument)
{
    struct turn *turn = argument;
    struct block_encoder *encoder = evlog_encoder_new(1);
    struct block_output output;

    turn->error = evlog_block_encode(encoder, &turn->input, &output);
    evlog_encoder_free(encoder);
    atomic_store_explicit(&turn->is_over, true, memory_order_relaxed);
    return NULL;
}

/*
 * The second encoder gets the addresses of the first, and nothing that ThreadSanitizer can see
 * orders the two. It must still report no race to a host that is built with it.
 */
START_TEST(pages_that_another_thread_freed_are_no_race)
{
    pthread_t thread;

    /* The names are set here, since a missing one would be made up by the first thread. */
    names[2].text = span_of("phase");
    names[3].text = span_of("heap");
    add_mixed_rows(8192);

    struct turn first = {.input = input_of_rows()}, second = {.input = first.input};
    ck_assert_int_eq(pthread_create(&thread, NULL, encode_with_a_new_encoder, &first), 0);
    while (!atomic_load_explicit(&first.is_over, memory_order_relaxed))
        sched_yield();
    encode_with_a_new_encoder(&second);
    pthread_join(thread, NULL);
    ck_assert_int_eq(first.error, 0);
    ck_assert_int_eq(second.error, 0);
}
END_TEST

void add_guest_tests(TCase *tests)
{
    tcase_add_test(tests, its_input_may_change_while_it_encodes);
    tcase_add_test(tests, its_memory_follows_the_blocks);
    tcase_add_test(tests, pages_that_another_thread_freed_are_no_race);
}
