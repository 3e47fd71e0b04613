/* An input is a choice of how to read, then a GHC eventlog. */
#include "target.h"

#include "reader/ghc/log.h"

#include <evlog/summary.h>
#include <sys/mman.h>
#include <unistd.h>

static struct evlog_reader *reader_of(int fd)
{
    struct evlog_reader *reader = evlog_reader_new();

    lseek(fd, 0, SEEK_SET);
    evlog_reader_add_fd(reader, fd, "eventlog");
    return reader;
}

static void check_figures(const struct evlog_summary *summary)
{
    const struct evlog_gc_summary *gc = summary->gc;
    uint64_t self_samples = 0;

    require(!gc || gc->mutator_ns <= gc->total_ns, "the mutator's time is part of the run");
    for (size_t i = 0; gc && i < gc->generations.count; i++)
        require(gc->generations.at[i]->pauses.max_ns <= gc->elapsed_ns,
                "a pause is part of GC time");
    for (size_t i = 0; i < summary->cost_centres.count; i++)
        self_samples += summary->cost_centres.at[i]->self_samples;
    require(self_samples <= summary->time_samples, "a sample has one innermost cost centre");
}

static void analyse(struct evlog_reader *reader)
{
    const struct evlog_event *events;
    int count = evlog_reader_start(reader, EVLOG_SUMMARY_READ_FLAGS);
    struct evlog_analysis *analysis =
        count < 0 ? NULL : evlog_analysis_new(reader, &(struct evlog_summary_options){0});

    while (analysis && count >= 0 && (count = evlog_reader_next(reader, &events)) > 0)
        count = evlog_analysis_add(analysis, events, (size_t)count);

    const struct evlog_summary *summary =
        analysis && !count ? evlog_analysis_finish(analysis) : NULL;

    if (summary)
        check_figures(summary);
    evlog_analysis_free(analysis);
    evlog_reader_free(reader);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;

    int fd = memfd_create("eventlog", MFD_CLOEXEC);

    require(write(fd, data + 1, size - 1) == (ssize_t)size - 1, "the eventlog can be written");
    fuzz_accepted += fuzz_read(reader_of(fd), data[0]) > 0;
    analyse(reader_of(fd));
    close(fd);
    return 0;
}

struct seed_record {
    uint16_t cap;
    uint16_t type;
    const char *payload;
    size_t size;
};

#define RECORD(cap, type, payload)              \
    {                                           \
        cap, type, payload, sizeof(payload) - 1 \
    }
#define U32(byte) "\0\0\0" byte
#define U64(byte) "\0\0\0\0\0\0\0" byte
#define STOP(thread, status) thread "\0" status U32("\0")

/* A number so high that its thread gets no timeline of its own. */
#define SHORT_THREAD "\xf0\0\0\1"

static const struct seed_record threads[] = {
    RECORD(0, GHC_THREAD_LABEL, U32("\7") "worker"),
    RECORD(0, GHC_RUN_THREAD, U32("\7")),
    RECORD(0, GHC_USER_MESSAGE, "START serve"),
    RECORD(0, GHC_STOP_THREAD, STOP(U32("\7"), "\3")),
    RECORD(0, GHC_MIGRATE_THREAD, U32("\7") "\0\1"),
    RECORD(1, GHC_RUN_THREAD, U32("\7")),
    RECORD(1, GHC_USER_MESSAGE, "STOP serve"),
    RECORD(1, GHC_USER_BINARY, "\xff\0"),
    RECORD(1, GHC_STOP_THREAD, STOP(U32("\7"), "\5")),
    RECORD(0, GHC_RUN_THREAD, SHORT_THREAD),
    RECORD(0, GHC_USER_MESSAGE, "START peek"),
    RECORD(0, GHC_STOP_THREAD, STOP(SHORT_THREAD, "\7")),
    RECORD(0, GHC_USER_MARKER, "idle"),
    RECORD(0, GHC_RUN_THREAD, SHORT_THREAD),
    RECORD(0, GHC_USER_MESSAGE, "STOP peek"),
    RECORD(0, GHC_STOP_THREAD, STOP(SHORT_THREAD, "\5")),
};

static const struct seed_record collection[] = {
    RECORD(GHC_GLOBAL, GHC_PROCESS_ID, U32("\0") U32("\x20")),
    RECORD(GHC_GLOBAL, GHC_WALL_CLOCK, U32("\1") U64("\x40") U32("\0")),
    RECORD(GHC_GLOBAL, GHC_PROGRAM_ARGUMENTS, U32("\0") "./main\0-v\0"),
    RECORD(GHC_GLOBAL, 52, U32("\0") "\0\2" U64("\0") U64("\1") U64("\1") U64("\1")),
    RECORD(0, 0, U32("\1")),
    RECORD(0, 9, ""),
    RECORD(0, 53, U32("\0") "\0\1" U64("\1") U64("\2") U64("\3") U32("\2") U64("\4") U64("\5")),
    RECORD(0, 10, ""),
    RECORD(0, GHC_HEAP_ALLOCATED, U32("\0") U64("\x60")),
    RECORD(0, 50, U32("\0") U64("\x50")),
    RECORD(0, 51, U32("\0") U64("\x10")),
    RECORD(GHC_GLOBAL, 46, "\0\0"),
};

static const struct seed_record profile[] = {
    RECORD(GHC_GLOBAL, GHC_TIME_PROFILE, U64("\x10")),
    RECORD(GHC_GLOBAL, GHC_COST_CENTRE, U32("\1") "go\0Main\0Main.hs:1\0\0"),
    RECORD(GHC_GLOBAL, GHC_COST_CENTRE, U32("\2") "go\0Main\0Main.hs:2\0\1"),
    RECORD(GHC_GLOBAL, GHC_TIME_SAMPLE, U32("\0") U64("\1") "\2" U32("\1") U32("\2")),
    RECORD(GHC_GLOBAL, GHC_HEAP_SAMPLE_STACK, "\0" U64("\x40") "\1" U32("\3")),
    RECORD(GHC_GLOBAL, 169, U64("\x40") "go_info\0FUN\0Int\0go\0Main\0Main.hs:10:1-20:30\0"),
    RECORD(GHC_GLOBAL, 201, U32("\2")),
    RECORD(GHC_GLOBAL, 999, "unknown"),
};

static void append_big(struct buffer *log, uint64_t value, size_t size)
{
    while (size--)
        buffer_append(log, &(uint8_t){(uint8_t)(value >> 8 * size)}, 1);
}

static void declare(struct buffer *log, uint16_t type, uint16_t size)
{
    buffer_append(log, "etb", 4);
    append_big(log, type, 2);
    append_big(log, size, 2);
    append_big(log, 0, 8); /* no description, and no extension */
    buffer_append(log, "ete", 4);
}

/* Each record has a length and a block of its own, which leaves the most for a mutation to try. */
static void take_log(seed_taker *take, const struct seed_record *records, size_t count)
{
    struct buffer log = {0};

    buffer_append(&log, "\0" GHC_MAGIC, 1 + strlen(GHC_MAGIC));
    declare(&log, GHC_BLOCK_MARKER, 14);
    for (size_t i = 0; i < count; i++) {
        size_t first = 0;

        while (records[first].type != records[i].type)
            first++;
        if (first == i)
            declare(&log, records[i].type, GHC_VARIABLE);
    }
    buffer_append(&log, "hetehdredatb", 12);
    for (size_t i = 0; i < count; i++) {
        uint64_t time_ns = 40000 * (i + 1);

        append_big(&log, GHC_BLOCK_MARKER, 2);
        append_big(&log, time_ns, 8);
        append_big(&log, 2 * GHC_RECORD_HEAD + 14 + 2 + records[i].size, 4);
        append_big(&log, time_ns, 8);
        append_big(&log, records[i].cap, 2);
        append_big(&log, records[i].type, 2);
        append_big(&log, time_ns, 8);
        append_big(&log, records[i].size, 2);
        buffer_append(&log, records[i].payload, records[i].size);
    }
    append_big(&log, GHC_END_OF_DATA, 2);
    take(span_of_buffer(&log));
    evlog_buffer_free(&log);
}

void fuzz_seeds(seed_taker *take)
{
    take_log(take, threads, sizeof threads / sizeof *threads);
    take_log(take, collection, sizeof collection / sizeof *collection);
    take_log(take, profile, sizeof profile / sizeof *profile);
}
