/*
 * A tracer's header defines tracing_start(), tracing_stop() and these, where `id` is a small number
 * for tracers that have no names:
 *
 *   TRACE_BEGIN(id, name)  TRACE_END(id, name)
 *   TRACE_BYTES(id, name, data, size)           optional: a message of any bytes
 *   TRACE_PAIR(id, name, first, second)         a message of two 64-bit values
 *   TRACE_TEXT(format, ...)                     optional: a call like printf
 *
 * REPLAY, if it is defined, is a generated file with `size_t replay(void)`, which makes some calls
 * of LOG() or of the macros above and returns their number, REPLAY_LENGTH. The workloads `lines`
 * and `pieces` take their payloads from the file that $BENCH_TEXT names.
 */
#include "workloads.h"

#include "timing.h"
#include TRACER

#include <err.h>
#include <stdio.h>
#include <string.h>

#define POOL_SIZE (4 << 20)
#define LARGEST_PIECE 4096

/* Larger than any tracer's window, so that what is taken from them in turn does not repeat. */
static uint8_t noise[POOL_SIZE + LARGEST_PIECE];
static char prose[POOL_SIZE + LARGEST_PIECE];
static uint8_t constant[LARGEST_PIECE];

static char *given_text;
static size_t given_size;
static uint32_t *line_starts; /* has one more than there are lines */
static size_t line_count;

static inline uint64_t next_random(uint64_t *state)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return *state;
}

static size_t counter(struct progress *progress)
{
    uint64_t sum = 0;

    for (int i = 0; i < BURST; i++)
        sum += read_counter();
    progress->serial += sum;
    return BURST;
}

#define EMPTY_PHASE(id, name) \
    TRACE_BEGIN(id, name);    \
    TRACE_END(id, name)

static size_t phases(struct progress *progress)
{
    (void)progress;
    for (int i = 0; i < BURST / 16; i++) {
        EMPTY_PHASE(0, "accept");
        EMPTY_PHASE(1, "read");
        EMPTY_PHASE(2, "parse");
        EMPTY_PHASE(3, "route");
        EMPTY_PHASE(4, "query");
        EMPTY_PHASE(5, "render");
        EMPTY_PHASE(6, "write");
        EMPTY_PHASE(7, "close");
    }
    return BURST;
}

static size_t messages(struct progress *progress)
{
    uint64_t serial = progress->serial, random = progress->random;

    for (int i = 0; i < BURST; i++) {
        uint64_t value = next_random(&random) >> 52;

        TRACE_PAIR(0, "sample", serial, value);
        serial++;
    }
    progress->serial = serial;
    progress->random = random;
    return BURST;
}

/* Takes from a few nanoseconds to a microsecond, and mostly little. */
static void work(struct progress *progress)
{
    uint64_t choice = next_random(&progress->random), state = progress->serial;

    for (uint64_t left = (choice >> 54) >> (choice >> 40 & 7); left; left--)
        state = (state ^ state >> 29) * 0x9e3779b97f4a7c15U + 1;
    progress->serial = state;
}

static size_t nested(struct progress *progress)
{
    size_t events = 0;

    while (events < BURST) {
        uint64_t queries = next_random(&progress->random) >> 62;

        TRACE_BEGIN(0, "request");
        TRACE_BEGIN(1, "parse");
        work(progress);
        TRACE_END(1, "parse");
        for (uint64_t i = 0; i < queries; i++) {
            TRACE_BEGIN(2, "query");
            TRACE_BEGIN(3, "plan");
            work(progress);
            TRACE_END(3, "plan");
            work(progress);
            TRACE_END(2, "query");
        }
        TRACE_BEGIN(4, "render");
        work(progress);
        TRACE_END(4, "render");
        TRACE_END(0, "request");
        events += 6 + 4 * queries;
    }
    return events;
}

#ifdef TRACE_BYTES
/* 34 bytes of payload an event on average, of which 10 are noise and 15 are text. */
static size_t mixed(struct progress *progress)
{
    for (int i = 0; i < BURST; i++) {
        uint64_t choice = next_random(&progress->random) >> 32, share = choice >> 26;
        uint64_t place = progress->serial % POOL_SIZE;
        uint32_t state = choice & 7;

        if (share < 24) {
            TRACE_PAIR(0, "packet", 64 + (choice & 1023), 3 + (choice >> 10 & 15));
        } else if (share < 36) {
            TRACE_BYTES(1, "state", &state, sizeof state);
        } else if (share < 52) {
            TRACE_BYTES(2, "log", prose + place, 28 + (choice & 63));
            progress->serial += 28 + (choice & 63);
        } else if (share < 63) {
            TRACE_BYTES(3, "digest", noise + place, 32);
            progress->serial += 32;
        } else {
            TRACE_BYTES(4, "ciphertext", noise + place, 300);
            progress->serial += 300;
        }
    }
    return BURST;
}

static size_t sized(struct progress *progress)
{
    size_t size = progress->size < LARGEST_PIECE ? progress->size : LARGEST_PIECE;

    for (int i = 0; i < BURST; i++)
        TRACE_BYTES(0, "bulk", constant, size);
    return BURST;
}

/* Finished lines of text, each as one message. */
static size_t lines(struct progress *progress)
{
    size_t line = progress->serial;

    for (int i = 0; i < BURST; i++) {
        TRACE_BYTES(0, "line", given_text + line_starts[line],
                    line_starts[line + 1] - line_starts[line] - 1);
        line = line + 1 < line_count ? line + 1 : 0;
    }
    progress->serial = line;
    return BURST;
}

/* Real text, cut into messages of one size. */
static size_t pieces(struct progress *progress)
{
    size_t size = progress->size < LARGEST_PIECE ? progress->size : LARGEST_PIECE;
    size_t at = progress->serial;

    for (int i = 0; i < BURST; i++, at += size) {
        at = at + size <= given_size ? at : 0;
        TRACE_BYTES(0, "bulk", given_text + at, size);
    }
    progress->serial = at;
    return BURST;
}
#endif

#ifdef TRACE_TEXT
static size_t text(struct progress *progress)
{
    uint64_t random = progress->random;

    for (int i = 0; i < BURST; i++)
        TRACE_TEXT("request %d took %d us", i, (int)(next_random(&random) >> 52));
    progress->random = random;
    return BURST;
}

/* One thread of a server that is mostly idle: a request every 250 to 750 ms. */
static size_t quiet(struct progress *progress)
{
    struct timespec gap = {0,
                           250000000 + (long)((next_random(&progress->random) >> 20) % 500000000)};
    uint64_t choice = next_random(&progress->random);

    nanosleep(&gap, NULL);
    TRACE_BEGIN(0, "request");
    TRACE_TEXT("request %d: status %d, %d bytes", (int)progress->serial++, choice >> 60 ? 200 : 404,
               (int)(choice >> 40 & 0xffff));
    TRACE_END(0, "request");
    return 3;
}
#endif

#ifdef REPLAY
#define LOG TRACE_TEXT
size_t replay(void);
#include REPLAY

static size_t replayed(struct progress *progress)
{
    (void)progress;
    return replay();
}
#endif

#ifdef EVLOG_H
static char made_names[8][16];

static size_t made_name(struct progress *progress)
{
    (void)progress;
    for (int i = 0; i < BURST / 2; i++) {
        evlog_begin(made_names[i % 8]);
        evlog_end(made_names[i % 8]);
    }
    return BURST;
}

EVLOG_TYPES(struct miss {
    uint64_t key;
    uint32_t size, shard;
};)

/* The same three numbers, as a described struct or by a call that lists them. */
static inline size_t misses(struct progress *progress, bool lists_them)
{
    uint64_t serial = progress->serial, random = progress->random;

    for (int i = 0; i < BURST; i++, serial++) {
        uint32_t size = (uint32_t)(next_random(&random) >> 52), shard = random >> 40 & 15;

        if (lists_them)
            evlog_emit_fields("miss", "key", serial, "size", size, "shard", shard);
        else
            evlog_emit("miss", &(struct miss){serial, size, shard}, sizeof(struct miss));
    }
    progress->serial = serial;
    progress->random = random;
    return BURST;
}

static size_t as_struct(struct progress *progress)
{
    return misses(progress, false);
}

static size_t as_fields(struct progress *progress)
{
    return misses(progress, true);
}
#endif

static void fill_pools(void)
{
    static const char *const verbs[] = {"GET", "GET", "POST", "DELETE"};
    static const char *const things[] = {"users", "orders", "invoices", "search"};
    uint64_t random = 1;

    for (size_t i = 0; i < sizeof noise; i++)
        noise[i] = (uint8_t)(next_random(&random) >> 56);
    for (size_t at = 0; at < POOL_SIZE + LARGEST_PIECE / 2;) {
        unsigned choice = (unsigned)(next_random(&random) >> 32);

        at += (size_t)snprintf(prose + at, sizeof prose - at,
                               "%s /api/v2/%s/%u from 10.0.%u.%u status=%d ", verbs[choice & 3],
                               things[choice >> 2 & 3], choice >> 4 & 4095, choice >> 16 & 3,
                               choice >> 18 & 255, choice >> 28 ? 200 : 404);
    }
}

static void read_given_text(void)
{
    const char *path = getenv("BENCH_TEXT");
    FILE *file = path ? fopen(path, "rb") : NULL;
    size_t capacity = 0;
    ssize_t size = file ? getdelim(&given_text, &capacity, '\0', file) : -1;

    if (size < LARGEST_PIECE || given_text[size - 1] != '\n')
        errx(1, "$BENCH_TEXT must name a file of at least %d bytes of lines", LARGEST_PIECE);
    fclose(file);
    given_size = (size_t)size;
    line_starts = (uint32_t *)calloc(given_size + 1, sizeof *line_starts);
    if (!line_starts)
        err(1, "calloc");
    for (size_t at = 0; at < given_size; at++)
        if (given_text[at] == '\n')
            line_starts[++line_count] = (uint32_t)at + 1;
}

static const struct workload all[] = {
    {"counter", counter, 0},
    {"phases", phases, 0},
    {"messages", messages, 0},
    {"nested", nested, 0},

#ifdef TRACE_BYTES
    {"mixed", mixed, 0},
    {"sized", sized, 0},
    {"lines", lines, 0},
    {"pieces", pieces, 0},
#endif
#ifdef TRACE_TEXT
    {"text", text, 0},
    {"quiet", quiet, 3},
#endif
#ifdef REPLAY
    {"replay", replayed, REPLAY_LENGTH},
#endif
#ifdef EVLOG_H
    {"made-name", made_name, 0},
    {"struct", as_struct, 0},
    {"fields", as_fields, 0},
#endif
};

void workloads_list(void)
{
    for (size_t i = 0; i < sizeof all / sizeof *all; i++)
        puts(all[i].name);
}

const struct workload *workload_prepare(const char *name)
{
#ifdef EVLOG_H
    for (int i = 0; i < 8; i++)
        snprintf(made_names[i], sizeof made_names[i], "stage number %d", i);
    if (!strcmp(name, "struct") && evlog_describe("miss", "struct miss"))
        errx(1, "%s", evlog_error());
#endif
    memset(constant, 'x', sizeof constant);
    if (!strcmp(name, "mixed"))
        fill_pools();
    if (!strcmp(name, "lines") || !strcmp(name, "pieces"))
        read_given_text();
    for (size_t i = 0; i < sizeof all / sizeof *all; i++)
        if (!strcmp(all[i].name, name))
            return &all[i];
    return NULL;
}
