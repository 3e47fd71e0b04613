#include "reader/index/input.h"

#include "format/anchor.h"
#include "format/live.h"
#include "reader/index/live_file.h"
#include "reader/index/recognise.h"
#include "tracefile/folder.h"
#include "tracefile/inspect.h"
#include "tracefile/live_label.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#define MAX_WATCHED_PIPES 16

static size_t file_count(const struct inputs *inputs)
{
    return BUFFER_COUNT(&inputs->files, struct file *);
}

static struct file **files_of(const struct inputs *inputs)
{
    return BUFFER_ITEMS(&inputs->files, struct file *);
}

/* Returns the file that is open already, if it is that one, and then closes `opened`. */
static struct file *keep_file(struct inputs *inputs, struct file *opened)
{
    struct context *context = inputs->catalog->context;
    struct map_entry *entry = evlog_put(context, &inputs->by_inode, opened->device, opened->inode);

    if (entry && !entry->pointer && !context->failure) {
        struct file *file = evlog_allocate(context, sizeof *file);
        struct file **place = file ? APPEND(context, &inputs->files, struct file *) : NULL;

        if (place) {
            *file = *opened;
            file->rank = inputs->opened++;
            return entry->pointer = *place = file;
        }
        evlog_release(context, file);
    }
    evlog_file_close(opened);
    return entry && !context->failure ? entry->pointer : NULL;
}

/* The reader leaves three quarters of the descriptors to the rest of its program. */
static void park_if_many(const struct inputs *inputs, const struct input *input, struct file *file,
                         const char *path)
{
    struct rlimit limit;

    if (file && path && file->is_regular && getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
        file_count(inputs) > limit.rlim_cur / 4 && !evlog_file_is_locked(file) &&
        !evlog_file_is_locked(input->newest))
        evlog_file_park(file, path);
}

/* Numbers of parts, both included. */
struct part_range {
    uint32_t first;
    uint32_t last;
    uint32_t last_locked; /* of a part that the writer still holds */
};

static bool is_in_range(const struct file *file, uint32_t part, struct part_range range)
{
    return part >= range.first &&
           part <= (evlog_file_is_locked(file) ? range.last_locked : range.last);
}

/* Opens a file if it holds a part of the input's trace that is in the range, or has no number. */
static struct file *open_part(struct inputs *inputs, struct input *input, const char *path,
                              struct part_range range)
{
    struct catalog *catalog = inputs->catalog;
    struct record record;
    struct stat status;
    struct file file;

    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode) ||
        map_find(&inputs->by_inode, status.st_dev, status.st_ino))
        return NULL;

    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0 && errno != ENOENT)
        evlog_fail_system(catalog->context, path, "open");
    if (fd < 0)
        return NULL;
    if (evlog_file_init(catalog->context, &file, fd, input->label) < 0 ||
        !evlog_first_record(&catalog->cache, &file, &record) ||
        (record_series_id(&record) != input->series_id && record.trace_id != input->trace->id) ||
        (record.type == RECORD_START && !is_in_range(&file, record_series_part(&record), range))) {
        evlog_file_close(&file);
        return NULL;
    }
    file.series_id = file.last_series_id = input->series_id;
    file.part = record_series_part(&record);
    return keep_file(inputs, &file);
}

/* The dot before the digits that end a name, or NULL. */
static const char *number_suffix(const char *name)
{
    const char *dot = strrchr(name, '.');

    return dot && dot[1] && !dot[1 + strspn(dot + 1, "0123456789")] ? dot : NULL;
}

static int is_numbered(const struct dirent *entry)
{
    return number_suffix(entry->d_name) != NULL;
}

/* The oldest parts go first, so opening the newest first leaves no hole among those that open. */
static void open_finished_parts(struct inputs *inputs, struct input *input, struct part_range range)
{
    const char *base = strrchr(input->path, '/') + 1;
    size_t length = strlen(base);
    struct dirent **entries;
    char path[PATH_MAX + NAME_MAX + 1];
    char *name = mempcpy(path, input->path, (size_t)(base - input->path));

    *name = '\0';

    int count = scandir(path, &entries, is_numbered, versionsort);
    if (count < 0)
        return;
    while (count--) {
        const char *found = entries[count]->d_name;

        if (strncmp(found, base, length) == 0 && number_suffix(found) == found + length) {
            memcpy(name, found, strlen(found) + 1);

            struct file *file = open_part(inputs, input, path, range);
            if (file)
                file->superseded = true;
            park_if_many(inputs, input, file, path);
        }
        free(entries[count]);
    }
    free((void *)entries);
}

/* Returns whether the writer has gone on to another part. */
static bool catch_up(struct inputs *inputs, struct input *input)
{
    struct part_range range = {input->newest->part + 1, UINT32_MAX, UINT32_MAX};
    struct file *newest = input->path ? open_part(inputs, input, input->path, range) : NULL;

    if (!newest)
        return false;
    input->newest->superseded = true;
    input->newest->uses--;
    input->newest = newest;
    newest->uses++;
    /* The writer may have gone further still, which is for the next time. */
    range.last = range.last_locked = input->newest->part - 1;
    if (input->has_parts)
        open_finished_parts(inputs, input, range);
    return true;
}

/*
 * A finished part, like a copy that logrotate made, still names the trace's live file. But the rows
 * in that file come after the part, and do not belong to it.
 */
static bool is_finished_part(const struct input *input)
{
    const char *suffix = input->path ? number_suffix(input->path) : NULL;
    char base[PATH_MAX];
    struct header first;
    struct stat status;

    if (!suffix)
        return false;
    snprintf(base, sizeof base, "%.*s", (int)(suffix - input->path), input->path);

    int fd = evlog_folder_open(AT_FDCWD, base, O_RDONLY, &status);
    if (fd < 0)
        return false;

    /* An empty file that no writer holds is what logrotate leaves in the place of a crash. */
    bool goes_on = evlog_inspect_header(fd, 0, &first)
                       ? status.st_size || evlog_folder_is_locked_by_another(fd)
                       : record_series_id(&first.record) == input->series_id;
    close(fd);
    return goes_on;
}

static void find_live_file(struct context *context, struct input *input)
{
    char beside[PATH_MAX + sizeof LIVE_SUFFIX];

    if (input->path) {
        snprintf(beside, sizeof beside, "%s" LIVE_SUFFIX, input->path);
        if (evlog_live_open(context, input->trace, beside))
            return;
    }
    if (input->live_path && !is_finished_part(input))
        evlog_live_open(context, input->trace, input->live_path);
}

static int open_trace(struct inputs *inputs, struct input *input, const struct record *first)
{
    struct context *context = inputs->catalog->context;
    bool has_start = first->type == RECORD_START && first->version <= FORMAT_VERSION;

    input->trace = evlog_catalog_trace(inputs->catalog, first->trace_id, input->label);
    if (!input->trace)
        return context->failure;
    input->has_parts = !has_start || first->trace.flags & TRACE_PARTS;
    input->newest->part = has_start ? record_series_part(first) : 0;
    input->series_id = record_series_id(first);
    input->newest->series_id = input->newest->last_series_id = input->series_id;
    if (has_start && evlog_live_is_name(first->trace.live_path))
        input->live_path =
            evlog_copy_text(context, first->trace.live_path.data, first->trace.live_path.size);
    /*
     * The writer gives the current part its number before it ends it, so look only for parts that
     * are older than the one that is open here.
     */
    if (input->path && input->has_parts)
        open_finished_parts(inputs, input,
                            (struct part_range){1, UINT32_MAX, input->newest->part - 1});
    find_live_file(context, input);
    park_if_many(inputs, input, input->newest, input->path);
    /* The writer of a parked file is dead, and copying its live file closes that too. */
    if (input->newest->path && input->trace->live)
        evlog_live_copy(input->trace->live, false);
    return context->failure;
}

int evlog_input_open_source(const struct input *input, struct names *names, struct code *code,
                            struct source *source)
{
    *source = (struct source){.fd = input->newest->fd,
                              .size = input->newest->size,
                              .names = names,
                              .code = code,
                              .process = blank_process(input->label)};

    int result = input->type->open(source);
    return result < 0 ? evlog_fail(names->context, result, "%s: %s", input->label,
                                   *source->message ? source->message : strerror(-result))
                      : 0;
}

static int open_source(struct inputs *inputs, struct input *input)
{
    struct catalog *catalog = inputs->catalog;
    struct evlog_process *process = &input->process;

    input->newest->scanned = UINT64_MAX;
    input->done = true;
    if (evlog_input_open_source(input, catalog->names, catalog->code, &input->source) < 0)
        return catalog->context->failure;
    *process = input->source.process;
    process->path = input->label;
    process->start_date_ns = known_date(process->start_date_ns);
    process->end_ns = later(0, earlier(process->end_ns, MAX_TIME_NS));
    catalog->bytes_total += input->source.size;
    evlog_catalog_add_process(catalog, process);
    return catalog->context->failure;
}

static struct input *new_input(struct inputs *inputs, const char *label, bool is_path)
{
    struct context *context = inputs->catalog->context;
    struct input *input = evlog_allocate(context, sizeof *input);
    struct input **place = input ? APPEND(context, &inputs->inputs, struct input *) : NULL;

    if (!place) {
        evlog_release(context, input);
        return NULL;
    }
    input->label = evlog_copy_text(context, label, strlen(label));
    input->path = is_path ? realpath(label, NULL) : NULL;
    input->done = true;
    *place = input;
    return input->label ? input : NULL;
}

static bool is_empty_and_private(const char *path)
{
    struct stat status;

    return !stat(path, &status) && status.st_mode == (S_IFREG | 0600) && !status.st_size;
}

/* A file that is reserved for a child, or a part that its writer could only empty. */
static bool is_placeholder(const char *path)
{
    char live[PATH_MAX + sizeof LIVE_SUFFIX];
    struct header start;

    snprintf(live, sizeof live, "%s" LIVE_SUFFIX, path);
    return is_empty_and_private(path) && strpbrk(basename(path), "0123456789") &&
           (is_empty_and_private(live) || evlog_live_is_name(span_of(path)) ||
            number_suffix(path)) &&
           !evlog_live_label_find_start(AT_FDCWD, live, &start);
}

int evlog_inputs_add(struct inputs *inputs, int fd, const char *label, bool is_path)
{
    struct catalog *catalog = inputs->catalog;
    /* A pattern like trace.evl* names the live file too. */
    bool is_known = evlog_live_is_in_catalog(catalog, fd);
    bool is_unused = is_path && is_placeholder(label);
    struct input *input = is_known || is_unused ? NULL : new_input(inputs, label, is_path);
    const struct source_type *type;
    struct record first;
    struct file opened;

    if (is_unused && !inputs->unused)
        inputs->unused = evlog_copy_text(catalog->context, label, strlen(label));
    if (!input) {
        close(fd);
        return catalog->context->failure;
    }
    if (input->path)
        fd = evlog_live_stand_in_for_empty(fd, input->path);
    evlog_file_init(catalog->context, &opened, fd, input->label);
    input->newest = keep_file(inputs, &opened);
    if (input->newest)
        input->newest->uses++;
    if (!input->newest || input->newest->scanned ||
        evlog_recognise(catalog->context, &catalog->cache, input->newest, &type, &first) < 0)
        return catalog->context->failure;
    input->type = type;
    input->done = false;
    return type ? open_source(inputs, input) : open_trace(inputs, input, &first);
}

static void close_file(struct inputs *inputs, struct file *file)
{
    evlog_map_remove(&inputs->by_inode, map_find(&inputs->by_inode, file->device, file->inode));
    evlog_file_close(file);
}

/* Frees the space of what has been read: finished parts, and what pipes have given. */
static void let_go(struct inputs *inputs)
{
    struct catalog *catalog = inputs->catalog;
    size_t kept = 0;

    for (size_t i = 0; i < file_count(inputs); i++) {
        struct file *file = files_of(inputs)[i];

        if (file->pipe >= 0 && file->scanned)
            fallocate(file->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
                      (off_t)file->scanned);
        if (file->superseded && !file_is_closed(file))
            close_file(inputs, file);
    }
    for (size_t i = 0; i < trace_count(catalog); i++)
        evlog_trace_forget_parts(catalog->context, trace_at(catalog, i));
    for (size_t i = 0; i < file_count(inputs); i++) {
        struct file *file = files_of(inputs)[i];

        if (!file_is_closed(file) || file->uses)
            files_of(inputs)[kept++] = file;
        else
            evlog_release(catalog->context, file);
    }
    inputs->files.size = kept * sizeof(struct file *);
}

/* A lock that is gone means a dead writer only if the writer has not moved to another part. */
static void check_writer(struct inputs *inputs, struct input *input)
{
    do
        input->in_use = evlog_file_is_locked(input->newest);
    while (!input->in_use && catch_up(inputs, input));
    evlog_file_measure(inputs->catalog->context, input->newest, 0);
    input->newest->size_at_copy = input->newest->size;
    input->trace->in_use |= input->in_use;
    if (input->in_use)
        find_live_file(inputs->catalog->context, input);
}

/* A writer that holds a file is at work on every trace of the series that it has put there. */
static void mark_traces_in_use(const struct inputs *inputs)
{
    const struct catalog *catalog = inputs->catalog;

    for (size_t i = 0; i < input_count(inputs); i++) {
        const struct input *input = input_at(inputs, i);

        /* The file's first trace may be left over from an earlier writer. */
        if (input->in_use && input->trace->info.series_id)
            input->trace->in_use = false;
        for (size_t n = 0; input->in_use && n < trace_count(catalog); n++)
            if (trace_at(catalog, n)->info.series_id == input->newest->last_series_id)
                trace_at(catalog, n)->in_use = true;
    }
}

static void copy_live_files(struct inputs *inputs)
{
    struct catalog *catalog = inputs->catalog;

    for (size_t i = 0; i < trace_count(catalog); i++)
        trace_at(catalog, i)->in_use = false;
    for (size_t i = 0; i < input_count(inputs); i++) {
        struct input *input = input_at(inputs, i);

        /* Another input of the same path has taken over if the file has been closed. */
        input->done |= file_is_closed(input->newest);
        input->in_use = false;
        if (!input->done)
            check_writer(inputs, input);
    }
    mark_traces_in_use(inputs);
    for (size_t i = 0; i < trace_count(catalog); i++) {
        struct trace *trace = trace_at(catalog, i);

        if (trace->live && !trace->is_final)
            evlog_live_copy(trace->live, trace->in_use);
    }
}

/* A scan must meet a stream's last block last, or it takes the stream for one that goes on. */
static int compare_files(const void *left, const void *right)
{
    const struct file *a = *(struct file *const *)left;
    const struct file *b = *(struct file *const *)right;

    return a->part != b->part ? compare_parts(a->part, b->part) : compare_numbers(a->rank, b->rank);
}

/* A fast writer may remove parts before they are opened. Those before them are then no use. */
static void close_aged_parts(struct inputs *inputs, const struct input *input)
{
    uint32_t oldest = input->newest->part;
    struct stat status;

    for (size_t i = file_count(inputs); i--;) {
        struct file *file = files_of(inputs)[i];

        if (file->series_id != input->series_id || !file->superseded || !file->part ||
            file->part >= oldest)
            continue;
        if (file->part + 1 == oldest)
            oldest--;
        else if (fstat(file->fd, &status) == 0 && !status.st_nlink)
            close_file(inputs, file);
    }
}

static void scan_files(struct inputs *inputs, bool follow)
{
    struct catalog *catalog = inputs->catalog;

    for (size_t i = 0; i < input_count(inputs); i++)
        if (input_at(inputs, i)->in_use)
            catch_up(inputs, input_at(inputs, i));
    if (file_count(inputs))
        qsort(inputs->files.data, file_count(inputs), sizeof(struct file *), compare_files);
    for (size_t i = 0; i < input_count(inputs) && !catalog->has_origin; i++)
        if (input_at(inputs, i)->has_parts)
            close_aged_parts(inputs, input_at(inputs, i));
    for (size_t i = 0; i < file_count(inputs) && !catalog->context->failure; i++) {
        struct file *file = files_of(inputs)[i];

        if (file_is_closed(file) || file->scanned == UINT64_MAX)
            continue;
        evlog_catalog_notice_rewrite(catalog, file);
        evlog_file_measure(catalog->context, file, follow ? 0 : UINT64_MAX);
        evlog_catalog_scan(catalog, file);
    }
    for (size_t i = 0; i < input_count(inputs); i++) {
        struct input *input = input_at(inputs, i);

        input->done |= !input->in_use && input->newest->pipe < 0;
    }
}

static void place_sources(struct inputs *inputs)
{
    for (size_t i = 0; i < input_count(inputs); i++) {
        struct evlog_process *process = &input_at(inputs, i)->process;

        if (input_at(inputs, i)->type) {
            process->offset_ns = process->start_ns = evlog_catalog_offset(inputs->catalog, process);
            process->end_ns += process->start_ns;
        }
    }
}

static void settle_traces(struct catalog *catalog)
{
    for (size_t i = 0; i < trace_count(catalog) && !catalog->context->failure; i++) {
        struct trace *trace = trace_at(catalog, i);

        evlog_trace_order(catalog, trace);
        if (trace->is_final)
            continue;
        if (trace->live && trace_is_open(trace))
            evlog_live_add_blocks(catalog, trace);
        evlog_trace_settle(catalog, trace);
    }
}

int evlog_inputs_refresh(struct inputs *inputs, bool follow)
{
    bool is_first = !inputs->catalog->has_origin;

    if (inputs->unused && !input_count(inputs))
        return evlog_fail(inputs->catalog->context, -EBADMSG, "%s: is empty", inputs->unused);
    if (!is_first)
        let_go(inputs);
    copy_live_files(inputs);
    scan_files(inputs, follow);
    mark_traces_in_use(inputs);
    settle_traces(inputs->catalog);
    if (is_first)
        place_sources(inputs);
    return inputs->catalog->context->failure;
}

void evlog_inputs_wait(const struct inputs *inputs, int milliseconds)
{
    struct pollfd pipes[MAX_WATCHED_PIPES];
    nfds_t count = 0;

    for (size_t i = 0; i < input_count(inputs) && count < MAX_WATCHED_PIPES; i++)
        if (input_at(inputs, i)->newest->pipe >= 0)
            pipes[count++] = (struct pollfd){input_at(inputs, i)->newest->pipe, POLLIN, 0};
    poll(count ? pipes : NULL, count, milliseconds);
}

/* A series of many traces may get another for as long as its writer holds it. */
static bool may_grow(const struct input *input)
{
    return !input->done && (input->newest->pipe >= 0 || trace_is_open(input->trace) ||
                            input->newest->last_series_id != input->trace->id);
}

bool evlog_inputs_are_done(const struct inputs *inputs)
{
    for (size_t i = 0; i < input_count(inputs); i++)
        if (may_grow(input_at(inputs, i)))
            return false;
    return true;
}

/* A program that writes its own trace has a live file, and a recorder has none. */
bool evlog_inputs_may_gain_traces(const struct inputs *inputs)
{
    for (size_t i = 0; i < input_count(inputs); i++) {
        const struct input *input = input_at(inputs, i);

        if (!input->done && input->newest->last_series_id != input->trace->id &&
            !(input->trace->info.flags & TRACE_LIVE_FILE))
            return true;
    }
    return false;
}

void evlog_inputs_free(struct inputs *inputs)
{
    struct context *context = inputs->catalog->context;

    for (size_t i = 0; i < input_count(inputs); i++) {
        struct input *input = input_at(inputs, i);

        if (input->type)
            input->type->close(&input->source);
        free(input->path);
        evlog_release(context, input->label);
        evlog_release(context, input->live_path);
        evlog_release(context, input);
    }
    for (size_t i = 0; i < file_count(inputs); i++) {
        evlog_file_close(files_of(inputs)[i]);
        evlog_release(context, files_of(inputs)[i]);
    }
    evlog_release(context, inputs->unused);
    evlog_buffer_free(&inputs->inputs);
    evlog_buffer_free(&inputs->files);
    evlog_map_free(&inputs->by_inode);
}
