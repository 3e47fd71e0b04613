/*
 * An input is a choice of how to read, a trace in its plain form, then the pages of its live file.
 * Each page follows a separator and lacks its last zeros.
 */
#include "plain.h"

#include "format/live.h"

#include <fcntl.h>
#include <unistd.h>

#define SEPARATOR "\n<page>\n"
#define PAGE CHUNK_SMALL
#define MAX_PAGES 40

static struct span take_page(struct cursor *cursor)
{
    size_t left = cursor_left(cursor);
    const uint8_t *end = memmem(cursor->at, left, SEPARATOR, strlen(SEPARATOR));
    struct span page = take_bytes(cursor, end ? (size_t)(end - cursor->at) : left);

    take_bytes(cursor, end ? strlen(SEPARATOR) : 0);
    return page;
}

static void save_live_file(struct cursor *cursor)
{
    off_t size = 0;

    scratch_save("t.evl.live", (struct span){0});

    int fd = open(scratch_path("t.evl.live"), O_WRONLY | O_CLOEXEC);
    for (; cursor_left(cursor) && size < (off_t)MAX_PAGES * PAGE; size += PAGE) {
        struct span page = take_page(cursor);

        require(pwrite(fd, page.data, page.size, size) == (ssize_t)page.size,
                "the live file can be written");
    }
    require(!ftruncate(fd, size) && !close(fd), "the live file can be written");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;

    struct cursor cursor = cursor_over((struct span){data + 1, size - 1});
    struct buffer trace = trace_from_plain(take_page(&cursor));
    struct evlog_reader *reader = evlog_reader_new();

    scratch_save("t.evl", span_of_buffer(&trace));
    evlog_buffer_free(&trace);
    save_live_file(&cursor);
    evlog_reader_add_path(reader, scratch_path("t.evl"));
    /* Those of the smallest sample, of which its trace holds only the first. */
    fuzz_accepted += fuzz_read(reader, data[0]) == 4;
    return 0;
}

void fuzz_seeds(seed_taker *take)
{
    for (enum sample sample = 0; sample < SAMPLES; sample++) {
        struct buffer seed = {0};

        write_sample(sample, true);

        struct buffer trace = scratch_load("t.evl");
        struct buffer live = scratch_load("t.evl.live");

        evlog_buffer_extend(&seed, 1);
        append_plain(&seed, span_of_buffer(&trace));
        for (size_t start = 0; start + PAGE <= live.size; start += PAGE) {
            size_t size = PAGE;

            while (size > 1 && !live.data[start + size - 1])
                size--;
            buffer_append(&seed, SEPARATOR, strlen(SEPARATOR));
            buffer_append(&seed, live.data + start, size);
        }
        take(span_of_buffer(&seed));
        evlog_buffer_free(&seed);
        evlog_buffer_free(&live);
        evlog_buffer_free(&trace);
    }
}
