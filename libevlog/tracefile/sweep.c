#include "tracefile/sweep.h"

#include "base/page_array.h"
#include "base/system.h"
#include "format/live.h"
#include "tracefile/fold.h"
#include "tracefile/inspect.h"
#include "tracefile/live_label.h"
#include "tracefile/parts.h"
#include "tracefile/trim.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>

/* A child whose trace has not changed for this long is not counted as a writer. */
#define WRITING_SECONDS 10

/* What a file's name says. The names of a run are its trace's, and that with a number or .live. */
struct role {
    uint64_t pid; /* of a child, or 0 */
    uint64_t part_number;
    size_t run_size; /* of the run's name, with which this one starts */
    bool is_moved;   /* aside, by a later run */
    bool is_live;
};

/* A file that counts toward max-size. */
struct entry {
    size_t name; /* an offset in the sweep's names */
    struct role role;
    uint64_t size;
    int64_t changed_ns;

    /* What its content says. */
    uint64_t series_id;
    int64_t start_date_ns;
    int64_t end_date_ns;
    bool has_crashed;
    bool stays;
};

struct sweep {
    struct output *output;
    int folder;
    char child_pattern[LONG_NAME_SIZE]; /* a child's name before its extension */
    const char *extension;
    struct page_array names;
    struct page_array entries;
    uint64_t total;
    unsigned writers;
};

/* Each of these takes something from the start of `*text`, or returns false and takes nothing. */
static bool take_text(const char **text, const char *expected)
{
    bool matches = !strncmp(*text, expected, strlen(expected));

    *text += matches ? strlen(expected) : 0;
    return matches;
}

static bool take_number(const char **text, const char *before, uint64_t *number)
{
    const char *at = *text;
    char *end;

    if (!take_text(&at, before) || *at < '1' || *at > '9')
        return false;
    *number = strtoull(at, &end, 10);
    *text = end;
    return true;
}

static bool take_pattern(const char **text, const char *pattern, uint64_t *pid)
{
    const char *at = *text;

    for (; *pattern; pattern++)
        if (*pattern == FAMILY_PID ? !take_number(&at, "", pid) : *at++ != *pattern)
            return false;
    *text = at;
    return true;
}

/* `rest` is what follows the name of the path or of a child. */
static bool parse_ending(const char *name, const char *rest, struct role *role)
{
    uint64_t crash;

    role->is_moved = take_text(&rest, OLD_SUFFIX) || take_number(&rest, CRASH_SUFFIX, &crash);
    role->run_size = (size_t)(rest - name);
    role->part_number = 0;
    role->is_live = take_text(&rest, LIVE_SUFFIX);
    if (!role->is_live)
        take_number(&rest, ".", &role->part_number);
    return !*rest;
}

/* With no extension, a child's trace.7 is also the name of a part. */
static bool parse_as_child(const struct sweep *sweep, const char *name, struct role *role)
{
    const char *rest = name;
    uint64_t image;

    if (!take_pattern(&rest, sweep->child_pattern, &role->pid))
        return false;
    if (*sweep->extension)
        take_number(&rest, ".", &image);
    return take_pattern(&rest, sweep->extension, &role->pid) && parse_ending(name, rest, role);
}

static bool parse_as_parent(const struct sweep *sweep, const char *name, struct role *role)
{
    const char *rest = name;

    role->pid = 0;
    return take_text(&rest, sweep->output->place.family) && parse_ending(name, rest, role);
}

static bool parse_name(const struct sweep *sweep, const char *name, struct role *role)
{
    return parse_as_child(sweep, name, role) || parse_as_parent(sweep, name, role);
}

static void remove_if_unused(int folder, const char *name)
{
    struct stat status;
    int fd = evlog_folder_open(folder, name, O_RDWR, &status);

    if (fd >= 0 && (status.st_mode & 0777) == 0600 && evlog_folder_lock(fd) &&
        evlog_folder_is_named(fd, folder, name) && !SYSTEM(lseek, fd, 0L, SEEK_END))
        SYSTEM(unlinkat, folder, name, 0);
    evlog_system_close(&fd);
}

/* The path's own live file is left to the next open, which has the path's lock. */
static void tidy(void *context, const char *name)
{
    const struct sweep *sweep = context;
    char trace[LONG_NAME_SIZE];
    struct header start;
    struct role role;

    if (!parse_name(sweep, name, &role) || !role.is_live || (!role.pid && !role.is_moved))
        return;
    *(char *)mempcpy(trace, name, role.run_size) = 0;
    if (!strcmp(trace, sweep->output->place.name))
        return;
    if (!evlog_live_label_find_start(sweep->folder, name, &start))
        remove_if_unused(sweep->folder, trace);
    evlog_fold_beside(sweep->folder, trace, -1);
}

static void measure(void *context, const char *name)
{
    struct sweep *sweep = context;
    struct stat status = {0};
    struct role role = {0};

    if (!parse_name(sweep, name, &role) || role.is_live ||
        SYSTEM(newfstatat, sweep->folder, name, &status, AT_SYMLINK_NOFOLLOW) || !status.st_size)
        return;

    size_t offset = sweep->names.size;
    char *copy = evlog_page_array_add(&sweep->names, strlen(name) + 1);
    struct entry *entry = copy ? evlog_page_array_add(&sweep->entries, sizeof *entry) : NULL;
    if (!entry)
        return;
    memcpy(copy, name, strlen(name) + 1);
    *entry = (struct entry){.name = offset,
                            .role = role,
                            .size = (uint64_t)MAX(status.st_size, status.st_blocks * 512),
                            .changed_ns = status.st_mtim.tv_sec * SECOND + status.st_mtim.tv_nsec};
    sweep->total += entry->size;
    sweep->writers += role.pid && role.pid < INT_MAX && !role.part_number && !role.is_moved &&
                      clock_ns(CLOCK_REALTIME) - entry->changed_ns < WRITING_SECONDS * SECOND &&
                      SYSTEM(kill, role.pid, 0) != -ESRCH;
}

static const char *name_of(const struct sweep *sweep, const struct entry *entry)
{
    return (const char *)sweep->names.data + entry->name;
}

/*
 * Returns false unless a flight recorder wrote the file under this name. max-size removes no other.
 */
static bool examine_open(const struct sweep *sweep, struct entry *entry, int fd, uint64_t size)
{
    char live[LONG_NAME_SIZE];
    const char *name = name_of(sweep, entry);
    struct role *role = &entry->role;
    struct header first;
    const struct trace_info *start = &first.record.trace;

    if (evlog_inspect_header(fd, 0, &first) || first.record.type != RECORD_START ||
        !(start->flags & TRACE_PARTS) || !start->series_id)
        return false;
    if (role->pid && role->pid != start->pid && !parse_as_parent(sweep, name, role))
        return false;
    entry->series_id = start->series_id;
    entry->start_date_ns = start->start_date_ns;
    if (role->part_number)
        return evlog_inspect_is_part(fd, size, role->part_number);

    /* A writer may have gone on to its next part since the file was opened. */
    entry->stays =
        (!role->pid && !role->is_moved) || evlog_folder_is_locked_by_another(fd) ||
        !evlog_folder_is_named(fd, sweep->folder, name) ||
        !SYSTEM(faccessat, sweep->folder, evlog_folder_name(live, name, LIVE_SUFFIX, 0), F_OK);
    entry->has_crashed = !entry->stays && !evlog_inspect_ends_closed(fd, size);
    /*
     * A crashed trace was last modified when it was folded, so its age comes from its end record.
     */
    entry->end_date_ns = entry->changed_ns;
    if (entry->has_crashed && evlog_inspect_last(fd, size, &first) &&
        first.record.type == RECORD_END)
        entry->end_date_ns = first.record.trace.start_date_ns + first.record.trace.end_ns;
    return true;
}

static void examine(struct sweep *sweep, struct entry *entry)
{
    struct stat status;
    int fd = evlog_folder_open(sweep->folder, name_of(sweep, entry), O_RDONLY, &status);

    if (fd < 0 || !examine_open(sweep, entry, fd, (uint64_t)status.st_size)) {
        sweep->total -= entry->size;
        entry->series_id = 0;
        entry->stays = true;
    }
    evlog_system_close(&fd);
}

/* A run's parts go in the order of their numbers, and before its trace. */
static int oldest_first(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    uint64_t a_rank = a->role.part_number - 1, b_rank = b->role.part_number - 1;

    if (a->changed_ns != b->changed_ns)
        return a->changed_ns < b->changed_ns ? -1 : 1;
    return (a_rank > b_rank) - (a_rank < b_rank);
}

/* A trace's own file may just have been begun, so the part before it stays as well. */
static void keep_newest_part(struct entry *entries, size_t count, uint64_t series_id)
{
    while (count--) {
        if (entries[count].series_id == series_id && entries[count].role.part_number) {
            entries[count].stays = true;
            return;
        }
    }
}

static void remove_entry(struct sweep *sweep, struct entry *entry)
{
    SYSTEM(unlinkat, sweep->folder, name_of(sweep, entry), 0);
    sweep->total -= entry->size;
    entry->size = 0;
}

/* A crash that stays whatever its age may take about two parts' worth of max-size. */
static void keep_crash(struct sweep *sweep, struct entry *crash)
{
    struct entry *entries = sweep->entries.data;
    size_t count = sweep->entries.size / sizeof *entries;
    uint64_t part_size = sweep->output->max_size / PARTS_IN_MAX_SIZE;

    crash->stays = true;
    if (crash->size <= part_size)
        keep_newest_part(entries, count, crash->series_id);
    if (crash->size <= 2 * part_size)
        return;
    for (struct entry *entry = entries; entry < entries + count; entry++)
        if (entry->series_id == crash->series_id && entry->role.part_number)
            remove_entry(sweep, entry);

    uint64_t size = evlog_trim_trace(sweep->folder, name_of(sweep, crash), 2 * part_size);
    if (size) {
        sweep->total -= crash->size - size;
        crash->size = size;
    }
}

static void keep_first_and_newest_crash(struct sweep *sweep, bool of_children)
{
    struct entry *entries = sweep->entries.data;
    size_t count = sweep->entries.size / sizeof *entries;
    struct entry *first = NULL, *newest = NULL;

    for (struct entry *entry = entries; entry < entries + count; entry++) {
        if (!entry->has_crashed || (entry->role.pid != 0) != of_children)
            continue;
        if (!first || entry->start_date_ns < first->start_date_ns)
            first = entry;
        if (!newest || entry->end_date_ns > newest->end_date_ns)
            newest = entry;
    }
    if (first)
        keep_crash(sweep, first);
    if (newest != first)
        keep_crash(sweep, newest);
}

/* It goes below max-size by a part, so that the next few files need no such sweep. */
static void remove_oldest(struct sweep *sweep)
{
    struct entry *entries = sweep->entries.data;
    size_t count = sweep->entries.size / sizeof *entries;
    uint64_t max_size = sweep->output->max_size;

    for (size_t i = 0; i < count; i++)
        examine(sweep, &entries[i]);
    if (sweep->total <= max_size)
        return;
    evlog_page_array_sort(&sweep->entries, sizeof *entries, oldest_first);
    keep_first_and_newest_crash(sweep, false);
    keep_first_and_newest_crash(sweep, true);
    keep_newest_part(entries, count, sweep->output->series_id);
    for (size_t i = 0; i < count && sweep->total > max_size - max_size / PARTS_IN_MAX_SIZE; i++)
        if (!entries[i].stays && entries[i].size)
            remove_entry(sweep, &entries[i]);
}

void evlog_sweep(struct output *output)
{
    const struct place *place = &output->place;
    struct sweep sweep = {.output = output,
                          .folder = place->folder,
                          .extension = evlog_claim_extension(place->family)};

    if (place->is_shared)
        evlog_fold_buffer_dir(output->buffer_dir[0] ? output->buffer_dir : MEMORY_FOLDER, place,
                              true);
    else if (output->buffer_dir[0])
        evlog_fold_buffer_dir(output->buffer_dir, place, false);

    char *end =
        mempcpy(sweep.child_pattern, place->family, (size_t)(sweep.extension - place->family));
    if (!strchr(place->family, FAMILY_PID))
        memcpy(end, (char[]){'.', FAMILY_PID}, 2);
    evlog_system_list(sweep.folder, ".", tidy, &sweep);
    if (!output->max_size)
        return;

    evlog_system_list(sweep.folder, ".", measure, &sweep);
    output->writers = MAX(sweep.writers + !place->is_beside, 1);
    /* A writer keeps its own parts in bounds. */
    if (sweep.total > output->max_size &&
        sweep.entries.size / sizeof(struct entry) > output->part_count + 1)
        remove_oldest(&sweep);
    evlog_parts_forget_removed(output);
    evlog_page_array_free(&sweep.entries);
    evlog_page_array_free(&sweep.names);
}
