#include "plant.h"

#include "analysis/rows.h"

#define MAX_THREADS 8
#define MAX_PROCESSES 4

static struct evlog_overview overview;
static struct evlog_analysis *analysis;
static struct evlog_process processes[MAX_PROCESSES];
static struct evlog_thread threads[MAX_PROCESSES][MAX_THREADS];
static unsigned process_now, thread_now;
static uint64_t thread_count;
static struct map names;

/* Events go in batches, as from the reader, since neighbours are taken together. */
static struct evlog_event batch[61];
static size_t batch_size;

/* These two stand in for the reader, which is not linked. */
const struct evlog_overview *evlog_reader_overview(const struct evlog_reader *reader)
{
    (void)reader;
    return &overview;
}

const struct evlog_process *evlog_reader_process(const struct evlog_reader *reader, size_t index)
{
    (void)reader;
    return index < MAX_PROCESSES && processes[index].clock ? &processes[index] : NULL;
}

static void flush(void)
{
    if (evlog_analysis_add(analysis, batch, batch_size) < 0)
        ck_abort_msg("out of memory");
    batch_size = 0;
}

void plant_start(int64_t span_ns, struct evlog_summary_options options)
{
    overview.to_ns = span_ns;
    analysis = evlog_analysis_new(NULL, &options);
    ck_assert_ptr_nonnull(analysis);
    on_process(0, span_ns);
    on_thread(0);
}

const struct evlog_summary *plant_finish(void)
{
    flush();

    const struct evlog_summary *summary = evlog_analysis_finish(analysis);

    ck_assert_ptr_nonnull(summary);
    return summary;
}

static void free_all(void)
{
    evlog_analysis_free(analysis);
    analysis = NULL;
    for (struct map_entry *entry = NULL; (entry = evlog_map_next(&names, entry));)
        free(entry->pointer);
    evlog_map_free(&names);
}

void on_thread(unsigned thread)
{
    thread_now = thread;
}

void on_process(unsigned process, int64_t end_ns)
{
    flush();
    process_now = process;
    processes[process] =
        (struct evlog_process){.index = process, .clock = "counter", .end_ns = end_ns};
}

static const struct evlog_name *intern(const char *text)
{
    size_t size = strlen(text);
    struct map_entry *entry = evlog_map_put(&names, hash_bytes(text, size), size);

    if (!entry->pointer) {
        struct evlog_name *name = malloc(sizeof *name + size + 1);

        *name = (struct evlog_name){.text = memcpy(name + 1, text, size + 1),
                                    .index = (uint32_t)names.count};
        entry->pointer = name;
    }
    return entry->pointer;
}

static void feed(struct evlog_event event, const char *name)
{
    static const char *const thread_names[MAX_THREADS] = {"t0", "t1", "t2", "t3",
                                                          "t4", "t5", "t6", "t7"};

    event.thread = &threads[process_now][thread_now];
    event.name = intern(name);
    if (!event.thread->user)
        *event.thread = (struct evlog_thread){.process = &processes[process_now],
                                              .name = thread_names[thread_now],
                                              .tid = thread_now,
                                              .index = thread_count++};
    batch[batch_size++] = event;
    if (batch_size == sizeof batch / sizeof *batch || !event.thread->user || event.payload ||
        event.kind == EVLOG_THREAD_END)
        flush();
}

void plant_flagged(int64_t time, enum evlog_kind kind, const char *name, int64_t value,
                   unsigned flags)
{
    feed((struct evlog_event){.time_ns = time, .kind = kind, .value = value, .flags = flags}, name);
}

void plant(int64_t time, enum evlog_kind kind, const char *name, int64_t value)
{
    plant_flagged(time, kind, name, value, 0);
}

void plant_words(int64_t time, enum evlog_kind kind, const char *name, int64_t value,
                 uint64_t first, uint64_t second)
{
    uint8_t payload[24];

    store64(payload, (uint64_t)value);
    store64(payload + 8, first);
    store64(payload + 16, second);
    feed(
        (struct evlog_event){
            .time_ns = time, .kind = kind, .value = value, .payload = payload, .size = 24},
        name);
}

void begin(int64_t time, const char *name)
{
    plant(time, EVLOG_BEGIN, name, 0);
}

void end(int64_t time, const char *name)
{
    plant(time, EVLOG_END, name, 0);
}

void phase(int64_t from, int64_t to, const char *name)
{
    begin(from, name);
    end(to, name);
}

void cpu(int64_t time, int64_t reading)
{
    plant(time, EVLOG_CPU, "", reading);
}

void end_thread(int64_t time, unsigned flags)
{
    plant_flagged(time, EVLOG_THREAD_END, "", 0, flags);
}

void *named_row(const void *rows, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++) {
        const struct evlog_name **row = ((void *const *)rows)[i];

        if (strcmp(*row ? (*row)->text : "(no phase)", name) == 0)
            return row;
    }
    ck_abort_msg("no row is named %s", name);
    abort();
}

uint64_t next_random(uint64_t *state)
{
    return hash_pair(++*state, 0x5eed);
}

TCase *new_case(Suite *suite, const char *name)
{
    TCase *tests = tcase_create(name);

    tcase_add_checked_fixture(tests, NULL, free_all);
    tcase_set_timeout(tests, 120);
    suite_add_tcase(suite, tests);
    return tests;
}

int main(void)
{
    Suite *suite = suite_create("analysis");
    SRunner *runner = srunner_create(suite);

    add_histogram_tests(suite);
    add_phase_tests(suite);
    add_cpu_tests(suite);
    add_resource_tests(suite);
    srunner_run_all(runner, CK_ENV);

    int failed = srunner_ntests_failed(runner);

    srunner_free(runner);
    return failed != 0;
}
