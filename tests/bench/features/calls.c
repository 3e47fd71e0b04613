/*
 * Usage: calls list
 *        calls FEATURE EVENTS TRACE
 *
 * Makes events of one kind, and prints as JSON what one costs in ns. This file is built as C, as
 * C++, and with BY_FUNCTIONS, which calls the exported functions as another language would.
 */
#include "../writer/timing.h"

#include <evlog.h>
#include <evlog/mutex.h>

#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#ifdef BY_FUNCTIONS
#define CALL(function) (function)
#else
#define CALL(function) function
#endif

static const char *const users[] = {"ada", "grace", "edsger.dijkstra", "barbara-liskov-1939"};
static char heap[1 << 16];

/* Each of these makes two events. `n` counts up, and `r` is random. */
static inline void emit(uint64_t n, uint64_t r)
{
    const uint64_t pair[] = {n, r % 4096};

    CALL(evlog_emit)("received", pair, sizeof pair);
    CALL(evlog_emit)("sent", pair, sizeof pair);
}

static inline void phase(uint64_t n, uint64_t r)
{
    (void)n, (void)r;
    CALL(evlog_begin)("parse");
    CALL(evlog_end)("parse");
}

static inline void phase_with(uint64_t n, uint64_t r)
{
    (void)r;
    CALL(evlog_begin_with)("request", &n, sizeof n);
    CALL(evlog_end)("request");
}

static inline void made_name(uint64_t n, uint64_t r)
{
    (void)n;
    CALL(evlog_begin)(users[r % 4]);
    CALL(evlog_end)(users[r % 4]);
}

static inline void counter(uint64_t n, uint64_t r)
{
    CALL(evlog_counter)("served", (int64_t)n);
    CALL(evlog_counter_real)("load", (double)(r % 1000) / 8);
}

static inline void text(uint64_t n, uint64_t r)
{
    CALL(evlog_printf)("session %d opened for %s", (int)n, users[r % 4]);
    CALL(evlog_printf)("sent %zu bytes in %.1f ms", (size_t)(r % 4096), (double)(r % 100) / 4);
}

static inline void cut_text(uint64_t n, uint64_t r)
{
    CALL(evlog_printf)("session %d opened for %.100s", (int)n, users[r % 4]);
    CALL(evlog_printf)("invalid user %.8s on port %d", users[r % 4], (int)(r % 4096));
}

static inline void error_text(uint64_t n, uint64_t r)
{
    errno = r % 2 ? ENOENT : EACCES;
    CALL(evlog_printf)("cannot open the files of %s: %m", users[r % 4]);
    CALL(evlog_printf)("session %d has ended: %m", (int)n);
}

static inline void leveled(uint64_t n, uint64_t r)
{
    CALL(evlog_log)(EVLOG_INFO, "session %d opened for %s", (int)n, users[r % 4]);
    CALL(evlog_log)(EVLOG_WARN, "queue has %d entries", (int)(r % 4096));
}

static inline void task(uint64_t n, uint64_t r)
{
    (void)r;
    CALL(evlog_task_begin)("job", n);
    CALL(evlog_task_end)("job", n);
}

static inline void lock(uint64_t n, uint64_t r)
{
    (void)n;
    CALL(evlog_lock_acquired)("bucket", heap + r % 16 * 64);
    CALL(evlog_lock_released)(heap + r % 16 * 64);
}

static inline void allocation(uint64_t n, uint64_t r)
{
    (void)n;
    CALL(evlog_alloc)("arena", heap + r % 1024 * 64, 8 + r % 7 * 8, 64);
    CALL(evlog_free)("arena", heap + r % 1024 * 64);
}

static inline void call(uint64_t n, uint64_t r)
{
    (void)n;
    CALL(evlog_call_begin)("read", EVLOG_WAIT_IO);
    CALL(evlog_call_end)(r % 64 ? 0 : EAGAIN);
}

#ifdef BY_FUNCTIONS
static inline void fields(uint64_t n, uint64_t r)
{
    const struct evlog_pair pairs[] = {{"id", EVLOG_PAIR_UNSIGNED, {.unsigned_value = n}},
                                       {"size", EVLOG_PAIR_UNSIGNED, {.unsigned_value = r % 4096}},
                                       {"user", EVLOG_PAIR_STRING, {.string = users[r % 4]}}};

    (evlog_emit_fields)("miss", pairs, 3);
    (evlog_emit_fields)("hit", pairs, 2);
}

static inline void phase_fields(uint64_t n, uint64_t r)
{
    const struct evlog_pair pairs[] = {{"id", EVLOG_PAIR_UNSIGNED, {.unsigned_value = n}},
                                       {"rows", EVLOG_PAIR_UNSIGNED, {.unsigned_value = r % 64}}};

    (evlog_begin_fields)("query", pairs, 1);
    (evlog_end_fields)("query", pairs + 1, 1);
}

#define MACRO_FEATURES(EACH)
#else
static inline void fields(uint64_t n, uint64_t r)
{
    evlog_emit_fields("miss", "id", n, "size", r % 4096, "user", users[r % 4]);
    evlog_emit_fields("hit", "id", n, "size", r % 4096);
}

static inline void phase_fields(uint64_t n, uint64_t r)
{
    evlog_begin_fields("query", "id", n);
    evlog_end_fields("query", "rows", r % 64);
}

static inline void scope(uint64_t n, uint64_t r)
{
    (void)n, (void)r;
    EVLOG_SCOPE("parse");
}

static inline void scope_fields(uint64_t n, uint64_t r)
{
    EVLOG_SCOPE_FIELDS("request", "id", n, "op", r % 8);
}

static inline void mutex(uint64_t n, uint64_t r)
{
    static struct evlog_mutex table = EVLOG_MUTEX_INITIALIZER("table");

    (void)n, (void)r;
    evlog_mutex_lock(&table);
    evlog_mutex_unlock(&table);
}

#define MACRO_FEATURES(EACH) EACH(scope) EACH(scope_fields) EACH(mutex)
#endif

/* clang-format off */
#define FEATURES(EACH) \
    EACH(emit) EACH(phase) EACH(phase_with) EACH(made_name) EACH(counter) EACH(text) \
    EACH(cut_text) EACH(error_text) EACH(leveled) EACH(fields) EACH(phase_fields) EACH(task) \
    EACH(lock) EACH(allocation) EACH(call) MACRO_FEATURES(EACH)
/* clang-format on */

#define DEFINE_LOOP(feature)                                               \
    static void repeat_##feature(uint64_t events)                          \
    {                                                                      \
        for (uint64_t n = 0, random = 1; n < events / 2; n++) {            \
            random = random * 6364136223846793005U + 1442695040888963407U; \
            feature(n, random >> 33);                                      \
        }                                                                  \
    }
FEATURES(DEFINE_LOOP)

#define LIST(feature) {#feature, repeat_##feature},
static const struct feature {
    const char *name;
    void (*repeat)(uint64_t events);
} features[] = {FEATURES(LIST)};

static void measure(const struct feature *feature, uint64_t events, const char *path)
{
    int64_t wall = -read_clock(CLOCK_MONOTONIC), cpu = -read_clock(CLOCK_PROCESS_CPUTIME_ID);

    if (evlog_open(path, NULL))
        errx(1, "%s", evlog_error());

    int64_t thread = -read_clock(CLOCK_THREAD_CPUTIME_ID);
    feature->repeat(events);
    thread += read_clock(CLOCK_THREAD_CPUTIME_ID);
    if (evlog_close())
        errx(1, "%s", evlog_error());
    wall += read_clock(CLOCK_MONOTONIC);
    cpu += read_clock(CLOCK_PROCESS_CPUTIME_ID);
    printf("{\"thread\": %.3f, \"wall\": %.3f, \"cpu\": %.3f}\n", (double)thread / (double)events,
           (double)wall / (double)events, (double)cpu / (double)events);
}

int main(int argc, char **argv)
{
    bool lists = argc == 2 && !strcmp(argv[1], "list");

    for (size_t i = 0; i < sizeof features / sizeof *features; i++) {
        if (lists)
            puts(features[i].name);
        if (argc == 4 && !strcmp(argv[1], features[i].name)) {
            measure(&features[i], strtoull(argv[2], NULL, 10), argv[3]);
            return 0;
        }
    }
    if (!lists)
        errx(2, "usage: calls list, or calls FEATURE EVENTS TRACE");
    return 0;
}
