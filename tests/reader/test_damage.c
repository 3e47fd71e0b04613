#include "craft.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define BLOCK_COUNT 6

/* Block n holds the events of the times 10n to 10n+9, so what is expected is easy to say. */
static struct craft sample;
static size_t block_starts[BLOCK_COUNT + 1];
static char *whole;

static void write_sample(void)
{
    static const char *const rows[BLOCK_COUNT] = {"1 +a 2 .m",   "11 +b 12 -b 13 +c",
                                                  "21 +d 22 -d", "31 -c 32 .n",
                                                  "41 .m 42 -a", "51 +e 52 -e"};

    sample = craft_new(7);

    struct craft_stream streams[] = {craft_stream(&sample, 1, "one"),
                                     craft_stream(&sample, 2, "two")};
    craft_start(&sample);
    for (int n = 0; n < BLOCK_COUNT; n++) {
        block_starts[n] = sample.bytes.size;
        craft_rows(&streams[n % 2], rows[n]);
        craft_block(&streams[n % 2], n >= BLOCK_COUNT - 2 ? BLOCK_LAST : 0);
    }
    block_starts[BLOCK_COUNT] = sample.bytes.size;
    craft_end(&sample, ENDING_CLOSED, 60);
    save_bytes("whole.evl", sample.bytes.data, sample.bytes.size);
    whole = strdup(read_path("whole.evl", NULL).events);
}

static void free_sample(void)
{
    evlog_buffer_free(&sample.bytes);
    free(whole);
}

/* The next event that the reader did not make, and its length without its flags. */
static const char *next_real(const char *at, size_t *length)
{
    for (; *at; at += strcspn(at, " ") + 1) {
        const char *flags = memchr(at, '/', strcspn(at, " "));

        if (*at >= '0' && *at <= '9' && !memchr(at, '(', strcspn(at, " ")) &&
            !(flags && flags[1] == 'I')) {
            *length = strcspn(at, flags ? "/" : " ");
            return at;
        }
    }
    return NULL;
}

/* The real events are those of the blocks in `blocks`, and only a duration may be lacking. */
static void expect_blocks(const char *events, unsigned blocks, size_t place)
{
    const char *found = events;
    size_t length;
    size_t found_length = 0;

    for (const char *at = whole; (at = next_real(at, &length)); at += length + 1) {
        if (!(blocks >> strtol(at, NULL, 10) / 10 & 1))
            continue;
        found = next_real(found, &found_length);
        if (!found || strncmp(found, at, found_length) != 0 ||
            (found_length != length && at[found_length] != '='))
            ck_abort_msg("at byte %zu, %.*s is not in: %s", place, (int)length, at, events);
        found += strcspn(found, " ") + 1;
    }
    if (next_real(found, &found_length))
        ck_abort_msg("at byte %zu, there is too much in: %s", place, events);
}

static unsigned blocks_before(size_t size)
{
    unsigned blocks = 0;

    for (int n = 0; n < BLOCK_COUNT; n++)
        blocks |= (unsigned)(block_starts[n + 1] <= size) << n;
    return blocks;
}

static void expect_sealed_alike(const char *path, enum evlog_status status, unsigned blocks,
                                size_t place)
{
    struct evlog_reader *reader = open_reader(LIST(path), NULL);
    int fd = open("sealed.evl", O_WRONLY | O_CREAT | O_EXCL, 0600);

    if (evlog_reader_start(reader, 0) < 0 || evlog_reader_seal(reader, fd) < 0 ||
        evlog_reader_overview(reader)->status != status)
        ck_abort_msg("at byte %zu, sealing goes wrong: %s", place, evlog_reader_error(reader));
    close(fd);
    evlog_reader_free(reader);

    struct reading reading = read_path("sealed.evl", NULL);
    if (reading.status != status)
        ck_abort_msg("at byte %zu, the sealed file is %s", place,
                     evlog_status_name(reading.status));
    expect_blocks(reading.events, blocks, place);
    unlink("sealed.evl");
}

START_TEST(cut_at_every_byte)
{
    for (size_t size = 0; size < sample.bytes.size; size++) {
        save_bytes("t.evl", sample.bytes.data, size);

        struct reading reading = read_path("t.evl", NULL);
        if (!*reading.message ||
            (size < block_starts[0] ? reading.result >= 0 : reading.status != EVLOG_TRUNCATED))
            ck_abort_msg("at byte %zu: \"%s\"", size, reading.message);
        expect_blocks(reading.events, blocks_before(size), size);
        if (size >= block_starts[0])
            expect_sealed_alike("t.evl", EVLOG_TRUNCATED, blocks_before(size), size);
    }
}
END_TEST

START_TEST(damaged_at_every_byte)
{
    for (size_t at = 0; at < sample.bytes.size; at++) {
        unsigned blocks = (1 << BLOCK_COUNT) - 1;

        for (int n = 0; n < BLOCK_COUNT; n++)
            blocks ^= (unsigned)(block_starts[n] <= at && at < block_starts[n + 1]) << n;
        sample.bytes.data[at] ^= _i ? -1 : 1;
        save_bytes("t.evl", sample.bytes.data, sample.bytes.size);
        sample.bytes.data[at] ^= _i ? -1 : 1;

        struct reading reading = read_path("t.evl", NULL);
        if (reading.result || !*reading.message || reading.status < EVLOG_TRUNCATED)
            ck_abort_msg("at byte %zu: \"%s\"", at, reading.message);
        expect_blocks(reading.events, blocks, at);
        expect_sealed_alike("t.evl", reading.status, blocks, at);
    }
}
END_TEST

START_TEST(sealing_keeps_what_was_dropped_and_when_damage_began)
{
    struct craft craft = craft_new(8);
    struct craft_stream stream = craft_stream(&craft, 3, "three");
    struct evlog_reader *reader;
    int fd = open("sealed.evl", O_WRONLY | O_CREAT | O_EXCL, 0600);

    craft_start(&craft);
    craft_row(&stream, 1, ROW_LOSS, NULL, (uint64_t[]){LOSS_FULL, 9}, 16);
    craft_block(&stream, 0);
    craft_rows(&stream, "5 .damaged");
    craft_block(&stream, 0);
    craft.bytes.data[craft.bytes.size - 1] ^= 1;
    craft_rows(&stream, "9 .m");
    craft_block(&stream, BLOCK_LAST);
    craft_end(&craft, ENDING_CLOSED, 10);
    craft_save(&craft, "t.evl");

    reader = open_reader(LIST("t.evl"), NULL);
    ck_assert(evlog_reader_start(reader, 0) == 0 && evlog_reader_seal(reader, fd) == 0);
    ck_assert_uint_eq(evlog_reader_overview(reader)->dropped, 9);
    evlog_reader_free(reader);
    close(fd);
    ck_assert_str_eq(read_path("sealed.evl", NULL).events,
                     "1:3(lost)buffers full=9 5:3(lost)missing from the file/M 9:3.m ");
}
END_TEST

START_TEST(a_cut_trace_and_a_whole_one_read_as_two)
{
    struct craft other = craft_new(8);
    struct craft_stream stream = craft_stream(&other, 3, "three");

    craft_start(&other);
    craft_rows(&stream, "99 .other");
    craft_block(&stream, BLOCK_LAST);
    craft_end(&other, ENDING_CLOSED, 100);
    for (size_t size = 1; size < sample.bytes.size; size++) {
        struct buffer both = {0};

        buffer_append(&both, sample.bytes.data, size);
        buffer_append(&both, other.bytes.data, other.bytes.size);
        save_bytes("t.evl", both.data, both.size);
        evlog_buffer_free(&both);

        struct reading reading = read_path("t.evl", NULL);
        char *last = strstr(reading.events, "99:3.other ");

        if (!last || (size >= block_starts[0] && reading.status != EVLOG_TRUNCATED))
            ck_abort_msg("at byte %zu: %s%s", size, reading.message, reading.events);
        else
            *last = '\0';
        expect_blocks(reading.events, blocks_before(size), size);
    }
    evlog_buffer_free(&other.bytes);
}
END_TEST

START_TEST(a_cut_copy_beside_the_whole_adds_nothing)
{
    for (size_t size = block_starts[0]; size <= sample.bytes.size; size++) {
        struct buffer both = {0};

        buffer_append(&both, sample.bytes.data, size);
        buffer_append(&both, sample.bytes.data, sample.bytes.size);
        save_bytes("t.evl", both.data, both.size);
        evlog_buffer_free(&both);
        if (strcmp(read_path("t.evl", NULL).events, whole) != 0)
            ck_abort_msg("at byte %zu", size);
    }
}
END_TEST

START_TEST(a_trace_within_a_payload_is_never_read)
{
    struct craft outer = craft_new(8);
    struct craft_stream stream = craft_stream(&outer, 3, "three");
    uint8_t payload[8192];
    uint64_t random = 1;

    /* Noise around it makes zstd leave the bytes as they are. */
    for (size_t i = 0; i < sizeof payload; i++)
        payload[i] = (uint8_t)((random = random * 6364136223846793005u + 1) >> 56);
    memcpy(payload + 4000, sample.bytes.data, block_starts[0]);
    memcpy(payload + 100, sample.bytes.data + block_starts[0],
           _i ? sample.bytes.size - block_starts[0] : 0);
    craft_start(&outer);

    size_t header = outer.bytes.size;
    craft_row(&stream, 1, ROW_MESSAGE, "file", payload, sizeof payload);
    craft_block(&stream, BLOCK_LAST);
    craft_end(&outer, ENDING_CLOSED, 100);
    outer.bytes.data[header] ^= 1;
    craft_save(&outer, "t.evl");

    struct reading reading = read_path("t.evl", NULL);
    ck_assert_str_eq(reading.events, "");
    ck_assert_ptr_null(strstr(reading.message, "process 7"));
    ck_assert_int_eq(reading.status, EVLOG_DAMAGED);
}
END_TEST

void add_damage_tests(Suite *suite)
{
    TCase *tests = folder_case(suite, "damage");

    tcase_add_checked_fixture(tests, write_sample, free_sample);
    tcase_add_test(tests, cut_at_every_byte);
    tcase_add_loop_test(tests, damaged_at_every_byte, 0, 2);
    tcase_add_test(tests, sealing_keeps_what_was_dropped_and_when_damage_began);
    tcase_add_test(tests, a_cut_trace_and_a_whole_one_read_as_two);
    tcase_add_test(tests, a_cut_copy_beside_the_whole_adds_nothing);
    tcase_add_loop_test(tests, a_trace_within_a_payload_is_never_read, 0, 2);
}
