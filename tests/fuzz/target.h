/*
 * What a fuzz target defines, and what it may use. To add one, write NAME.c and put NAME in
 * meson.build. `run` gives libFuzzer the words of NAME.dict if there is such a file.
 */
#ifndef EVLOG_TESTS_FUZZ_TARGET_H
#define EVLOG_TESTS_FUZZ_TARGET_H

#include "base/buffer.h"
#include "base/bytes.h"

#include <evlog/reader.h>

/* Takes one input, and returns 0. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

typedef void seed_taker(struct span seed);

/* Gives `take` the inputs to start from. The product must accept at least one of them. */
void fuzz_seeds(seed_taker *take);

/* A target counts the inputs that the product accepted, which shows that it gets that far. */
extern unsigned long fuzz_accepted;

/* Aborts, which the fuzzer reports. */
_Noreturn void fuzz_fail(const char *broken_promise);

static inline void require(bool holds, const char *promise)
{
    if (!holds)
        fuzz_fail(promise);
}

static inline struct span span_of_buffer(const struct buffer *buffer)
{
    return (struct span){(const uint8_t *)buffer->data, buffer->size};
}

/* A path in a folder that is removed at exit. Valid until the next call. */
const char *scratch_path(const char *name);
void scratch_save(const char *name, struct span bytes);
struct buffer scratch_load(const char *name);

/* In a choice: the caller's own filters may keep begins and not ends, or the reverse. */
#define FUZZ_ONE_SIDED 0x100

/*
 * Starts a reader that has its inputs, reads all of it, checks the reader's promises and frees it.
 * The low 8 bits of `choice` pick its flags, filters and use; 0 reads plainly. Returns how many
 * events of the program's own it gave.
 */
size_t fuzz_read(struct evlog_reader *reader, unsigned choice);

#endif
