#include "summary/code.h"

#include "base/figures.h"

#include <inttypes.h>

/* A name that is further out than this says too little about an allocation. */
#define MAX_UNNAMED_PASSED 2

void cell_callers(struct document *document, const struct column *column,
                  const struct evlog_frame *frame, size_t most)
{
    struct buffer text = {0};

    append_callers(&text, frame, most);
    cell_buffer(document, column, &text);
}

void cell_source(struct document *document, const struct column *column,
                 const struct evlog_frame *frame)
{
    const char *slash = frame ? strrchr(frame->file, '/') : NULL;

    if (frame && frame->line)
        cell_printf(document, column, "%s:%" PRIu32, slash ? slash + 1 : frame->file, frame->line);
    else
        cell_text(document, column, frame ? frame->module->name : "");
}

void cells_of_place(struct document *document, const struct evlog_frame *frame)
{
    cell_text(document, JSON_ONLY("module"),
              frame && *frame->module->name ? frame->module->name : NULL);
    cell_text(document, JSON_ONLY("file"), frame && *frame->file ? frame->file : NULL);
    cell_id(document, JSON_ONLY("line"), frame && frame->line ? frame->line : EVLOG_UNKNOWN);
}

void cells_of_site(struct document *document, const struct evlog_code_site *site)
{
    struct buffer names = {0};
    struct json json = {.buffer = &names};

    cell_text(document, JSON_ONLY("function"), site->frame ? site->frame->function : NO_STACK);
    cells_of_place(document, site->frame);
    json_stack(&json, NULL, site->stack);
    append_char(&names, '\0');
    document->output->failed |= names.failed;
    cell_literal(document, JSON_ONLY("stack"), names.failed ? NULL : names.data);
    evlog_buffer_free(&names);
}

void table_of_sites(struct document *document, const struct report *report, const char *key,
                    evlog_timed_site_rows rows, const char *time_key, bool has_errors)
{
    if (!writes_stacks(document, report))
        return;
    table_begin(document, &(struct table){.key = key}, rows.count);
    for (size_t i = 0; i < rows.count; i++) {
        table_row(document);
        cells_of_site(document, &rows.at[i]->site);
        cell_count(document, JSON_ONLY("count"), (int64_t)rows.at[i]->count);
        cell_count(document, JSON_ONLY(has_errors ? "errors" : NULL), (int64_t)rows.at[i]->errors);
        cell_duration(document, JSON_ONLY(time_key), rows.at[i]->ns);
    }
    table_end(document);
}

/* The sum for a frame's function. A new one is zeroed but for the site that it starts with. */
static void *sum_of(struct buffer *sums, struct map *places, const struct evlog_frame *frame,
                    const struct evlog_code_site *site, size_t size)
{
    struct map_entry *entry = evlog_map_put(places, frame ? frame->function_index : 0, !frame);

    if (entry && !entry->number && evlog_buffer_extend(sums, size)) {
        entry->number = sums->size;
        memcpy(sums->data + sums->size - size, site, sizeof *site);
    }
    sums->failed |= !entry;
    return entry && entry->number ? sums->data + entry->number - size : NULL;
}

static int by_name(const struct evlog_code_site *first, const struct evlog_code_site *second)
{
    const struct evlog_frame *a = first->frame, *b = second->frame;

    for (; a && b && a->function_index == b->function_index; a = a->caller)
        b = b->caller;
    return a && b ? strcmp(a->function, b->function) : !a - !b;
}

static int longest_first(const void *first, const void *second)
{
    const struct evlog_timed_site *a = first, *b = second;

    return a->ns != b->ns ? larger_first(a->ns, b->ns) : by_name(&a->site, &b->site);
}

size_t sum_timed_sites(evlog_timed_site_rows rows, struct buffer *sums)
{
    struct map places = {0};

    sums->size = 0;
    for (size_t i = 0; i < rows.count; i++) {
        const struct evlog_timed_site *row = rows.at[i];
        struct evlog_timed_site *sum =
            sum_of(sums, &places, row->site.frame, &row->site, sizeof *sum);

        if (!sum)
            break;
        sum->count += row->count;
        sum->errors += row->errors;
        add_figure(&sum->ns, row->ns);
    }
    evlog_map_free(&places);

    size_t count = BUFFER_COUNT(sums, struct evlog_timed_site);

    if (count)
        qsort(sums->data, count, sizeof(struct evlog_timed_site), longest_first);
    return count;
}

static bool wraps_allocator(const struct evlog_frame *frame)
{
    static const char *const words[] = {"malloc", "calloc", "realloc", "strdup"};

    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        if (strcasestr(frame->function, words[i]))
            return true;
    return false;
}

const struct evlog_frame *allocating_frame(const struct evlog_code_site *site)
{
    const struct evlog_frame *first = NULL;
    size_t unnamed = 0;

    for (const struct evlog_frame *frame = site->frame; frame && unnamed <= MAX_UNNAMED_PASSED;
         frame = frame->caller) {
        if (!frame->is_own || wraps_allocator(frame))
            continue;
        if (frame->is_named)
            return frame;
        first = first ? first : frame;
        unnamed++;
    }
    return first ? first : site->frame;
}

const struct evlog_frame *allocation_wrapper(const struct evlog_code_site *site)
{
    const struct evlog_frame *frame = allocating_frame(site), *wrapper = site->frame;

    if (frame == wrapper)
        return NULL;
    while (wrapper->caller != frame)
        wrapper = wrapper->caller;
    return wrapper;
}

int compare_memory_sites(const struct evlog_memory_site *first,
                         const struct evlog_memory_site *second)
{
    int order = larger_first(first->peak_bytes, second->peak_bytes);

    order = order ? order : larger_first(first->allocated_bytes, second->allocated_bytes);
    return order ? order : by_name(&first->site, &second->site);
}

static int largest_first(const void *first, const void *second)
{
    return compare_memory_sites(first, second);
}

size_t sum_memory_sites(struct evlog_memory_site *const *sites, size_t count, bool skips_wrappers,
                        struct buffer *sums)
{
    struct map places = {0};

    sums->size = 0;
    for (size_t i = 0; i < count; i++) {
        const struct evlog_memory_site *row = sites[i];
        struct evlog_memory_site *sum =
            sum_of(sums, &places, skips_wrappers ? allocating_frame(&row->site) : row->site.frame,
                   &row->site, sizeof *sum);

        if (!sum)
            break;
        sum->allocations += row->allocations;
        sum->temporary += row->temporary;
        add_figure(&sum->allocated_bytes, row->allocated_bytes);
        add_figure(&sum->peak_bytes, row->peak_bytes);
        add_figure(&sum->leaked_bytes, row->leaked_bytes);
    }
    evlog_map_free(&places);
    count = BUFFER_COUNT(sums, struct evlog_memory_site);
    if (count)
        qsort(sums->data, count, sizeof(struct evlog_memory_site), largest_first);
    return count;
}
