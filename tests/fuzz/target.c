#include "target.h"

#include "../reader/promises.h"
#include <evlog/summary.h>

#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* One event may rightly take milliseconds to format, so many of them would pass for a hang. */
#define MAX_TEXT_BYTES (1 << 20)

enum use {
    USE_READ,
    USE_READ_CPU,
    USE_SUMMARY,
    USE_SEAL
};

unsigned long fuzz_accepted;

static char folder[PATH_MAX / 2];

void fuzz_fail(const char *broken_promise)
{
    fprintf(stderr, "not so: %s\n", broken_promise);
    abort();
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

static void remove_folder(void)
{
    nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

const char *scratch_path(const char *name)
{
    static char path[PATH_MAX];

    if (!*folder) {
        const char *parent = getenv("TMPDIR");

        snprintf(folder, sizeof folder, "%s/evlog-fuzz-XXXXXX", parent ? parent : "/tmp");
        require(mkdtemp(folder) && !atexit(remove_folder), "a scratch folder can be made");
    }
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return path;
}

void scratch_save(const char *name, struct span bytes)
{
    /* Some file systems write a file out at once if it is emptied and written again. */
    remove(scratch_path(name));

    FILE *file = fopen(scratch_path(name), "wb");
    require(file && (!bytes.size || fwrite(bytes.data, bytes.size, 1, file)) && !fclose(file),
            "a scratch file can be written");
}

struct buffer scratch_load(const char *name)
{
    struct buffer bytes = {0};
    FILE *file = fopen(scratch_path(name), "rb");

    require(file, "a scratch file can be read");
    while (!feof(file) && !ferror(file))
        bytes.size += fread(buffer_reserve(&bytes, BUFSIZ), 1, BUFSIZ, file);
    fclose(file);
    return bytes;
}

/* Touches all that the event points to. Returns the size of its text. */
static size_t inspect(const struct evlog_event *event, bool formats)
{
    static char text[EVLOG_MAX_TEXT];
    struct evlog_value value;

    require(strlen(event->name->text) == event->name->length, "a name ends in its only NUL");
    require(strlen(event->thread->name) < 64, "a thread's name has up to 63 bytes");
    require(event->size <= 65536, "a payload has up to 65,536 bytes");
    put_bytes((uint8_t *)text, event->payload, event->size);
    for (size_t i = 0; evlog_event_has_fields(event) && i < event->name->field_count; i++) {
        evlog_event_field(event, i, &value);
        require(value.bytes + value.size <= event->payload + event->size,
                "a field lies within its payload");
    }
    for (const struct evlog_frame *at = evlog_event_stack(event); at; at = at->caller) {
        require(strlen(at->function) && strlen(at->file) + strlen(at->module->path) <= 2048,
                "a frame has a function, and its paths are within their limits");
        require(at->caller ? at->caller->index < at->index && at->caller->depth + 1 == at->depth
                           : !at->depth && !at->is_inlined,
                "a frame follows its caller");
    }
    if (evlog_event_find(event, "arg2", &value) && value.size)
        put_bytes((uint8_t *)text, value.bytes, value.size);
    return event->kind == EVLOG_TEXT && formats ? evlog_event_text(event, text) : 0;
}

static size_t read_events(struct evlog_reader *reader, struct promises promises,
                          struct evlog_analysis *analysis)
{
    const struct evlog_event *events;
    size_t total = 0;
    size_t text_bytes = 0;
    int count;

    while ((count = evlog_reader_next(reader, &events)) > 0) {
        for (const struct evlog_event *event = events; event < events + count; event++) {
            const char *broken = promises_check(&promises, event);

            require(!broken, broken);
            text_bytes += inspect(event, text_bytes < MAX_TEXT_BYTES);
            total += event->kind < EVLOG_LOST && !(event->flags & EVLOG_IMPLIED);
        }
        if (analysis && evlog_analysis_add(analysis, events, (size_t)count) < 0)
            analysis = NULL;
    }

    const char *broken = promises_finish(&promises);
    require(!broken || count < 0, broken);
    require(!count == !*evlog_reader_error(reader), "a failure has a message");
    require(count || evlog_reader_overview(reader)->status == EVLOG_COMPLETE ||
                evlog_reader_remark(reader, 0),
            "anything but a complete input gets a remark");
    if (analysis && !count)
        evlog_analysis_finish(analysis);
    return total;
}

static void add_filters(struct evlog_reader *reader, unsigned bits)
{
    static const char *const filters[][2] = {
        {"from", "-300us"},       {"to", "-100us"}, {"thread", "*r*"},
        {"min-duration", "10us"}, {"name", "*e*"},  {"where", "size>4 || n<9 || duration<1ms"},
    };

    for (size_t i = 0; i < sizeof filters / sizeof *filters; i++)
        if (bits >> i & 1)
            evlog_reader_filter(reader, filters[i][0], filters[i][1]);
}

static void seal(struct evlog_reader *reader)
{
    int fd = open("/dev/null", O_WRONLY | O_CLOEXEC);

    evlog_reader_seal(reader, fd);
    close(fd);
}

size_t fuzz_read(struct evlog_reader *reader, unsigned choice)
{
    static const unsigned flags[] = {
        [USE_READ_CPU] = EVLOG_READ_CPU, [USE_SUMMARY] = EVLOG_SUMMARY_READ_FLAGS, [USE_SEAL] = 0};
    enum use use = choice & 3;
    struct evlog_analysis *analysis = NULL;
    size_t total = 0;

    add_filters(reader, use == USE_SEAL ? 0 : choice >> 2);
    if (evlog_reader_start(reader, flags[use]) < 0) {
        require(*evlog_reader_error(reader), "a failure has a message");
    } else if (use == USE_SEAL) {
        seal(reader);
    } else {
        if (use == USE_SUMMARY)
            analysis = evlog_analysis_new(reader, &(struct evlog_summary_options){.slices = 40});
        total = read_events(
            reader, (struct promises){.flags = flags[use], .one_sided = choice & FUZZ_ONE_SIDED},
            analysis);
    }
    evlog_analysis_free(analysis);
    evlog_reader_free(reader);
    return total;
}
