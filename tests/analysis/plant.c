#include "plant.h"

#include "base/map.h"
#include "format/kinds.h"

#include <stdlib.h>

#define MAX_THREADS 8
#define MAX_PROCESSES 4

static struct evlog_overview overview;
static struct evlog_analysis *analysis;
static struct evlog_process processes[MAX_PROCESSES];
static struct evlog_thread threads[MAX_PROCESSES][MAX_THREADS];
static unsigned process_now, thread_now;
static uint64_t thread_count;
static int64_t switch_ns;
static struct map names;
static struct map frames; /* by caller, and by function and line */

/* Events go in batches, as from the reader, since neighbours are taken together. */
#define BATCH_SIZE 61
static struct evlog_event batch[BATCH_SIZE], batch_openers[BATCH_SIZE];
static size_t batch_size;

#define MAX_OPEN 8192
static struct evlog_event open_events[MAX_OPEN];
static size_t open_count;
static bool is_slot_taken[MAX_OPEN];

/* These three stand in for the reader, which is not linked. */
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

bool evlog_reader_switch(const struct evlog_reader *reader, const struct evlog_process *process,
                         size_t index, struct evlog_switch *found)
{
    (void)reader;
    (void)process;
    *found = (struct evlog_switch){.time_ns = switch_ns, .rules = ""};
    return switch_ns && index == 0;
}

void plant_switch(int64_t time)
{
    switch_ns = time;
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
    for (struct map_entry *entry = NULL; (entry = evlog_map_next(&frames, entry));)
        free(entry->pointer);
    evlog_map_free(&frames);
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

static void append(struct evlog_event event)
{
    static uint16_t depths[MAX_PROCESSES][MAX_THREADS];
    uint16_t *depth = &depths[process_now][thread_now];
    bool is_new_thread = !event.thread->user;

    if (is_new_thread)
        *depth = 0;
    *depth -= event.kind == EVLOG_END && event.opener && *depth;
    event.depth = *depth;
    *depth += event.kind == EVLOG_BEGIN;
    if (event.opener) {
        batch_openers[batch_size] = *event.opener;
        event.opener = &batch_openers[batch_size];
    }
    batch[batch_size++] = event;
    if (batch_size == BATCH_SIZE || is_new_thread || event.payload ||
        event.kind == EVLOG_THREAD_END)
        flush();
}

static bool is_opener_of(const struct evlog_event *open, const struct evlog_event *event)
{
    enum kind_group group = kind_of(event->kind)->group;

    if (open->kind != kind_of(event->kind)->opener || event->flags & EVLOG_UNMATCHED)
        return false;
    if (group == GROUP_TASK)
        return open->thread->process == event->thread->process && open->value == event->value;
    return open->thread == event->thread && (group != GROUP_LOCK || open->value == event->value);
}

static void close_open(size_t place)
{
    is_slot_taken[open_events[place].slot] = false;
    memmove(&open_events[place], &open_events[place + 1],
            (--open_count - place) * sizeof *open_events);
}

/* A loss or a thread's end leaves the thread's locks and calls unfinished. */
static void leave_unfinished(const struct evlog_event *event)
{
    for (size_t i = open_count; i-- > 0;) {
        struct evlog_event *open = &open_events[i], closer = *event;

        if (open->kind == EVLOG_TASK_BEGIN && event->kind == EVLOG_LOST)
            open->flags |= EVLOG_RESUMED;
        if (open->thread != event->thread || open->kind == EVLOG_TASK_BEGIN ||
            open->kind == EVLOG_BEGIN)
            continue;
        closer.kind = EVLOG_UNFINISHED;
        closer.opener = open;
        closer.value = event->kind == EVLOG_LOST ? EVLOG_UNKNOWN : event->time_ns - open->time_ns;
        append(closer);
        close_open(i);
    }
}

/* Pairs as the reader does, for the orderly sequences of these tests. */
static void pair(struct evlog_event event)
{
    size_t place;

    if (event.kind == EVLOG_LOST || event.kind == EVLOG_THREAD_END)
        leave_unfinished(&event);
    for (place = kind_of(event.kind)->opener ? open_count : 0; place > 0; place--)
        if (is_opener_of(&open_events[place - 1], &event))
            break;
    if (place) {
        event.opener = &open_events[place - 1];
        event.flags |= event.opener->flags & EVLOG_RESUMED;
    }
    for (size_t i = 0; event.kind == EVLOG_LOCK_ACQUIRED && i < open_count; i++)
        if (open_events[i].kind == event.kind && open_events[i].thread == event.thread &&
            open_events[i].value == event.value)
            event.flags |= EVLOG_RECURSIVE;
    if (event.kind == EVLOG_END && !event.value && event.opener)
        event.value = event.time_ns - event.opener->time_ns;
    while (kind_of(event.kind)->opens && is_slot_taken[event.slot])
        event.slot++;
    append(event);
    if (place && event.kind != EVLOG_TASK_STEP)
        close_open(place - 1);
    if (kind_of(event.kind)->opens) {
        if (open_count + 1 == MAX_OPEN)
            ck_abort_msg("too much is open");
        is_slot_taken[event.slot] = true;
        open_events[open_count++] = event;
    }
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
    pair(event);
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

struct evlog_overview *plant_overview(void)
{
    return &overview;
}

static const struct evlog_frame *intern_frame(const struct evlog_frame *caller, char *word,
                                              bool is_cut)
{
    static const struct evlog_module modules[] = {
        {"program", "", ""}, {"libevlog.so.2", "", ""}, {"libevlog-record.so", "", ""}};
    const char *text = strsep(&word, ":");
    const struct evlog_name *name = intern(text);
    uint32_t line = word ? (uint32_t)strtoul(word, NULL, 10) : 0;
    struct map_entry *entry =
        evlog_map_put(&frames, (uintptr_t)caller + is_cut, (uint64_t)name->index << 32 | line);

    if (!entry->pointer) {
        entry->pointer = malloc(sizeof(struct evlog_frame));
        *(struct evlog_frame *)entry->pointer = (struct evlog_frame){
            .caller = caller,
            .module = &modules[*text == '+'   ? 1
                               : *text == '@' ? 2
                                              : 0],
            .function = name->text,
            .line = line,
            .index = (uint32_t)frames.count - 1,
            .function_index = name->index,
            .depth = caller ? caller->depth + 1 : 0,
            .is_named = *text != '?',
            .is_own = !strchr("_+@", *text),
            .is_cut = is_cut,
        };
    }
    return entry->pointer;
}

void plant_stack(int64_t time, enum evlog_kind kind, const char *name, int64_t value, uint64_t size,
                 const char *stack)
{
    /* An opener's payload must last until it is closed. */
    static uint64_t payloads[64][4];
    static size_t count;
    uint64_t *words = payloads[count++ % 64];
    const struct evlog_frame *frame = NULL;
    char *copy = strdup(stack + (*stack == '!' ? 2 : 0));

    for (char *rest = copy; rest;)
        frame = intern_frame(frame, strsep(&rest, " "), *stack == '!');
    free(copy);
    words[0] = (uint64_t)value;
    words[1] = words[2] = size;
    words[kind_of(kind)->stack_at / 8] = (uintptr_t)frame;
    feed((struct evlog_event){.time_ns = time,
                              .kind = kind,
                              .value = value,
                              .payload = (const uint8_t *)words,
                              .size = kind_of(kind)->stack_at + 8U},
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
    add_code_tests(suite);
    srunner_run_all(runner, CK_ENV);

    int failed = srunner_ntests_failed(runner);

    srunner_free(runner);
    return failed != 0;
}
