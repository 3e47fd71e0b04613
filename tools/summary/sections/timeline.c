/* A line for each thread, with a character for what it did in each part of the time window. */
#include "summary/sections.h"

#include "base/map.h"

#include <ctype.h>

/* A longer legend is not read. */
#define LETTERS 12

/* The CPU time below which a character shows waiting, and that from which it shows running. */
#define WAITING_BELOW 0.02
#define RUNNING_FROM 0.5

enum mark {
    MARK_RUNNING,
    MARK_PARTLY,
    MARK_NO_PHASE,
    MARK_OTHER_PHASE,
    MARK_WAITING,
    MARK_LOCK,
    MARK_LOST,
    MARK_COUNT
};

static const struct {
    char character;
    enum style style;
    const char *meaning;
} marks[MARK_COUNT] = {
    {'#', STYLE_PLAIN, "running"},     {':', STYLE_PLAIN, "partly running"},
    {'-', STYLE_DIM, "no phase"},      {'*', STYLE_PLAIN, "another phase"},
    {'.', STYLE_DIM, "waiting"},       {'=', STYLE_ALARM, "waiting for a lock"},
    {'!', STYLE_ALARM, "events lost"},
};

struct symbol {
    char character;
    enum style style;
};

struct timeline {
    const struct report *report;
    struct terminal *terminal;
    size_t width;
    const struct evlog_name *phases[LETTERS]; /* those with a letter, the most frequent first */
    char letters[LETTERS];
    size_t letter_count;
    bool used_marks[MARK_COUNT];
    bool used_lower_case;
};

/* The slices from `first` to before `end` make up a character. */
static void slices_at(const struct timeline *timeline, size_t x, size_t *first, size_t *end)
{
    size_t count = timeline->report->summary->slice_count;

    *first = x * count / timeline->width;
    *end = (x + 1) * count / timeline->width;
    if (*end == *first)
        (*end)++;
}

/* Slices count by their CPU time where that is known. */
static const struct evlog_name *busiest_phase(const struct evlog_thread_slice *slices, size_t count)
{
    const struct evlog_name *winner = NULL;
    int64_t most = -1;

    for (size_t i = 0; i < count; i++) {
        int64_t votes = 0;

        for (size_t j = i; j < count; j++)
            if (slices[j].phase == slices[i].phase)
                add_figure(&votes, slices[j].measured_ns ? slices[j].cpu_ns : 1);
        if (votes > most) {
            most = votes;
            winner = slices[i].phase;
        }
    }
    return winner;
}

/* Combines the thread's slices under a character. Returns the time that they span, or 0. */
static int64_t combine(const struct timeline *timeline, const struct evlog_thread_summary *thread,
                       size_t x, struct evlog_thread_slice *sum)
{
    size_t first, end;

    slices_at(timeline, x, &first, &end);
    first = (size_t)larger((int64_t)first - thread->first_slice, 0);
    end = (size_t)smaller(larger((int64_t)end - thread->first_slice, 0), thread->slice_count);
    if (first >= end)
        return 0;
    *sum = (struct evlog_thread_slice){.phase = busiest_phase(thread->slices + first, end - first)};
    for (size_t i = first; i < end; i++) {
        add_figure(&sum->cpu_ns, thread->slices[i].cpu_ns);
        sum->measured_ns += thread->slices[i].measured_ns;
        sum->lock_wait_ns += thread->slices[i].lock_wait_ns;
        sum->lost |= thread->slices[i].lost;
    }
    return (int64_t)(end - first) * timeline->report->summary->slice_ns;
}

/* The share of the time on the CPU; NaN if that is not known. */
static double running(const struct evlog_thread_slice *slice)
{
    return share_of(slice->cpu_ns, slice->measured_ns);
}

/* MARK_OTHER_PHASE stands for any phase here. */
static enum mark mark_of(const struct evlog_thread_slice *slice, int64_t span_ns)
{
    if (slice->lost)
        return MARK_LOST;
    if (slice->lock_wait_ns > span_ns / 2)
        return MARK_LOCK;
    if (running(slice) < WAITING_BELOW)
        return MARK_WAITING;
    if (slice->phase)
        return MARK_OTHER_PHASE;
    if (!slice->measured_ns)
        return MARK_NO_PHASE;
    return running(slice) < RUNNING_FROM ? MARK_PARTLY : MARK_RUNNING;
}

static bool is_free(const struct timeline *timeline, char character)
{
    return isalpha((unsigned char)character) &&
           !memchr(timeline->letters, toupper((unsigned char)character), timeline->letter_count);
}

/* The first free letter among the initials of its words, in the rest of it, or in the alphabet. */
static char letter_for(const struct timeline *timeline, const char *name)
{
    char letter = 'A';

    for (int any = 0; any <= 1; any++)
        for (const char *at = name; *at; at++)
            if ((any || at == name || !isalnum((unsigned char)at[-1])) && is_free(timeline, *at))
                return (char)toupper((unsigned char)*at);
    while (!is_free(timeline, letter))
        letter++;
    return letter;
}

static struct map_entry *most_frequent(const struct map *counts)
{
    struct map_entry *most = NULL;

    for (struct map_entry *entry = NULL; (entry = evlog_map_next(counts, entry));)
        if (!most || entry->number > most->number ||
            (entry->number == most->number && entry->key[1] < most->key[1]))
            most = entry;
    return most;
}

static void assign_letters(struct timeline *timeline)
{
    const struct report *report = timeline->report;
    struct map counts = {0};
    struct map_entry *entry;

    for (size_t i = 0; i < report->shown_threads.count; i++) {
        for (size_t x = 0; x < timeline->width; x++) {
            struct evlog_thread_slice slice;
            int64_t span_ns = combine(timeline, report->shown_threads.at[i], x, &slice);

            if (span_ns && slice.phase && mark_of(&slice, span_ns) == MARK_OTHER_PHASE &&
                (entry = evlog_map_put(&counts, (uintptr_t)slice.phase, slice.phase->index)))
                entry->number++;
        }
    }
    while (timeline->letter_count < LETTERS && (entry = most_frequent(&counts))) {
        const struct evlog_name *phase = (const struct evlog_name *)(uintptr_t)entry->key[0];

        timeline->phases[timeline->letter_count] = phase;
        timeline->letters[timeline->letter_count] = letter_for(timeline, phase->text);
        timeline->letter_count++;
        evlog_map_remove(&counts, entry);
    }
    evlog_map_free(&counts);
}

static struct symbol letter_symbol(const struct timeline *timeline, size_t index)
{
    return (struct symbol){timeline->letters[index],
                           (enum style)(STYLE_SERIES + index % SERIES_STYLES)};
}

static struct symbol symbol_at(struct timeline *timeline, const struct evlog_thread_summary *thread,
                               size_t x)
{
    struct evlog_thread_slice slice;
    int64_t span_ns = combine(timeline, thread, x, &slice);

    if (!span_ns)
        return (struct symbol){' ', STYLE_PLAIN};

    enum mark mark = mark_of(&slice, span_ns);

    for (size_t i = 0; mark == MARK_OTHER_PHASE && i < timeline->letter_count; i++) {
        if (timeline->phases[i] == slice.phase) {
            struct symbol symbol = letter_symbol(timeline, i);

            if (running(&slice) < RUNNING_FROM) {
                symbol.character = (char)tolower(symbol.character);
                timeline->used_lower_case = true;
            }
            return symbol;
        }
    }
    timeline->used_marks[mark] = true;
    return (struct symbol){marks[mark].character, marks[mark].style};
}

static void draw_thread(struct timeline *timeline, const struct evlog_thread_summary *thread)
{
    struct terminal *terminal = timeline->terminal;
    enum style style = STYLE_PLAIN;

    for (size_t x = 0; x < timeline->width; x++) {
        struct symbol symbol = symbol_at(timeline, thread, x);

        if (symbol.style != style)
            terminal_style(terminal, style = symbol.style);
        append_char(&terminal->output->buffer, symbol.character);
    }
    if (style != STYLE_PLAIN)
        terminal_style(terminal, STYLE_PLAIN);
}

/* The full height is the live bytes' peak, or the RSS's. */
static void draw_memory(const struct timeline *timeline, bool rss)
{
    static const char *const bars[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    const struct evlog_memory_summary *memory = &timeline->report->summary->memory;
    int64_t peak = rss ? memory->peak_rss_bytes : memory->peak_live_bytes;

    for (size_t x = 0; x < timeline->width; x++) {
        size_t first, end;
        int64_t most = 0;

        for (slices_at(timeline, x, &first, &end); first < end; first++)
            most = larger(most,
                          rss ? memory->slices[first].rss_bytes : memory->slices[first].live_bytes);

        int64_t height = most ? larger((int64_t)(8 * share_of(most, peak) + 0.5), 1) : 0;

        append_text(&timeline->terminal->output->buffer, bars[smaller(height, 8)]);
    }
}

/* Times are rounded to what a character spans, so that the labels are short. */
static struct human axis_label(const struct timeline *timeline, int64_t ns)
{
    int64_t step = 1;

    while (step <= timeline->report->summary->elapsed_ns / 1000)
        step *= 10;
    return human_time(ns % step < step - step / 2 || ns > INT64_MAX - step
                          ? ns / step * step
                          : ns / step * step + step);
}

static void draw_axis(const struct timeline *timeline)
{
    const struct evlog_summary *summary = timeline->report->summary;
    struct terminal *terminal = timeline->terminal;
    struct human start = axis_label(timeline, summary->from_ns);
    struct human middle = axis_label(timeline, summary->from_ns + summary->elapsed_ns / 2);
    struct human end = axis_label(timeline, summary->from_ns + summary->elapsed_ns);
    size_t half = timeline->width / 2, used = strlen(start.text);

    if (used + 1 + strlen(end.text) > timeline->width)
        return;
    terminal_style(terminal, STYLE_BOLD);
    append_text(&terminal->output->buffer, start.text);
    if (used + 2 < half && half + strlen(middle.text) + strlen(end.text) + 4 < timeline->width) {
        terminal_spaces(terminal, half - used);
        evlog_buffer_printf(&terminal->output->buffer, "|%s", middle.text);
        used = half + 1 + strlen(middle.text);
    }
    terminal_spaces(terminal, timeline->width - used - strlen(end.text));
    append_text(&terminal->output->buffer, end.text);
    terminal_style(terminal, STYLE_PLAIN);
}

static void draw_row(void *context, size_t row, size_t width)
{
    struct timeline *timeline = context;
    const struct report *report = timeline->report;

    timeline->width = width;
    if (row == 0) {
        assign_letters(timeline);
        draw_axis(timeline);
    } else if (row <= report->shown_threads.count) {
        draw_thread(timeline, report->shown_threads.at[row - 1]);
    } else {
        draw_memory(timeline, row > report->shown_threads.count + 1 ||
                                  report->summary->memory.peak_live_bytes <= 0);
    }
}

struct legend {
    struct terminal *terminal;
    size_t indent;
    size_t used; /* of the line; 0 before it starts */
};

#define LEGEND_GAP 3
#define LEGEND_NAME_WIDTH 32

static void add_to_legend(struct legend *legend, struct symbol symbol, const char *meaning)
{
    struct terminal *terminal = legend->terminal;
    struct buffer text = {0};

    append_escaped(&text, ESCAPE_TERMINAL, meaning, strlen(meaning));

    size_t size = text_fit(text.data, text.size, LEGEND_NAME_WIDTH);
    size_t width = 2 + text_width(text.data, size) + (size < text.size);

    if (legend->used && legend->used + LEGEND_GAP + width > terminal->width) {
        terminal_end_line(terminal);
        legend->used = 0;
    }
    terminal_spaces(terminal, legend->used ? LEGEND_GAP : legend->indent);
    legend->used += (legend->used ? LEGEND_GAP : legend->indent) + width;
    terminal_style(terminal, symbol.style);
    append_char(&terminal->output->buffer, symbol.character);
    terminal_style(terminal, STYLE_PLAIN);
    append_char(&terminal->output->buffer, ' ');
    buffer_append(&terminal->output->buffer, text.data, size);
    append_text(&terminal->output->buffer, size < text.size ? "…" : "");
    evlog_buffer_free(&text);
}

static void print_legend(const struct timeline *timeline)
{
    struct legend legend = {.terminal = timeline->terminal};

    if (timeline->width > LEGEND_NAME_WIDTH + 3)
        legend.indent = legend.terminal->width - timeline->width;
    for (size_t i = 0; i < timeline->letter_count; i++)
        add_to_legend(&legend, letter_symbol(timeline, i), timeline->phases[i]->text);
    for (size_t i = 0; i < MARK_COUNT; i++)
        if (timeline->used_marks[i])
            add_to_legend(&legend, (struct symbol){marks[i].character, marks[i].style},
                          marks[i].meaning);
    if (timeline->used_lower_case)
        add_to_legend(&legend, (struct symbol){'a', STYLE_PLAIN}, "to z: mostly off the CPU");
    if (legend.used)
        terminal_end_line(legend.terminal);
}

static void add_memory_row(struct document *document, const char *label, int64_t peak)
{
    if (peak <= 0)
        return;
    table_row(document);
    cell_printf(document, TEXT_ONLY("THREAD"), "%s %s", label, human_bytes(peak).text);
}

void timeline_section(struct document *document, const struct report *report)
{
    const struct evlog_summary *summary = report->summary;
    struct timeline timeline = {.report = report, .terminal = document->terminal};

    if (!document->terminal)
        return;
    table_begin(document,
                &(struct table){.draw = draw_row,
                                .context = &timeline,
                                .least_drawing_width = document->terminal->width * 2 / 5},
                0);
    for (size_t i = 0; i < report->shown_threads.count; i++) {
        const struct evlog_thread_summary *thread = report->shown_threads.at[i];

        table_row(document);
        cell_thread(document, TEXT_ONLY("THREAD"), report, thread);
        cell_duration(document, TEXT_ONLY("CPU"), thread->cpu_ns);
        cell_duration(document, TEXT_ONLY("OFF CPU", .spare = 1), thread->off_cpu_ns);
        if (summary->cpu_ns == EVLOG_UNKNOWN)
            cell_duration(document, TEXT_ONLY("ELAPSED"), thread->elapsed_ns);
        else if (thread->unmeasured_ns > summary->elapsed_ns / 100)
            cell_duration(document, TEXT_ONLY("UNKNOWN", .spare = 2), thread->unmeasured_ns);
        document->terminal->omits_rows |= thread->thread_count > 1;
    }
    add_memory_row(document, "live", summary->memory.peak_live_bytes);
    add_memory_row(document, "RSS", summary->memory.peak_rss_bytes);
    table_end(document);
    print_legend(&timeline);
}
