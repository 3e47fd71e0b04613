/*
 * Searches every span by its name and its note, as the page's search.js does with those that it
 * has. All matches are counted, drawn as a histogram and grouped. The first in the chosen order are
 * listed.
 */
#include "base/figures.h"
#include "view/answer.h"

#include <math.h>
#include <stdlib.h>
#include <wchar.h>
#include <wctype.h>

#define LISTED 1000
#define MAX_GROUPS 10000
#define LISTED_GROUPS 1000
#define TIME_BINS 1000

/* The page's matches.js has the same buckets: four to each power of two. */
#define BUCKETS_PER_OCTAVE 4
#define BUCKETS (64 * BUCKETS_PER_OCTAVE)

struct match {
    struct track_span span;
    uint32_t track;
    struct band_label thread;
    double number; /* by which it is sorted, or NaN */
    char *text;    /* by which it is sorted otherwise, or NULL */
};

struct group {
    uint32_t value; /* one of the zoom's strings */
    uint64_t count;
    uint64_t timed;
    int64_t sum_ns;
    int64_t max_ns;
};

enum name_verdict {
    NAME_UNTESTED,
    NAME_MATCHES,
    NAME_DIFFERS
};

struct matches {
    struct index *index;
    struct scan scan;
    struct zoom zoom;
    struct notes notes;
    struct buffer scratch;

    struct buffer query; /* in lower case, unless it `is_whole` */
    bool is_whole;       /* it must be all of a name */
    const char *sort;    /* "#time", "#duration", "#name", "#thread" or a field */
    const char *by;      /* one of the last three, or NULL */
    bool descends;
    int64_t bound_ns; /* only those from this time on in the order are listed, if it is not -1 */

    struct buffer verdicts; /* an enum name_verdict in a byte, for each of the zoom's strings */
    uint64_t count;
    uint64_t passed_over; /* for coming before the bound */
    uint64_t buckets[BUCKETS];
    bool time_bins[TIME_BINS];
    struct buffer listed; /* struct match; once it has been cut, the first LISTED are in order */
    bool was_cut;
    struct map group_places; /* from a value to 1 more than its place in `groups` */
    struct buffer groups;
    uint64_t ungrouped; /* past MAX_GROUPS */
};

static const char *lower_case(struct buffer *lower, const char *text)
{
    mbstate_t state = {0};
    size_t left = strlen(text);

    lower->size = 0;

    char *start = buffer_reserve(lower, 2 * left + MB_CUR_MAX + 1), *to = start;

    if (!to)
        return "";
    while (left) {
        wchar_t character;
        size_t size = (unsigned char)*text < 0x80 ? 1 : mbrtowc(&character, text, left, &state);

        if (size == 1 || size > left) {
            *to++ = (char)(*text >= 'A' && *text <= 'Z' ? *text + ('a' - 'A') : *text);
            state = (mbstate_t){0};
            size = 1;
        } else {
            to += wcrtomb(to, (wchar_t)towlower((wint_t)character), &state);
        }
        text += size;
        left -= size;
    }
    *to = '\0';
    lower->size = (size_t)(to - start);
    return start;
}

static bool holds_query(struct matches *matches, const char *text)
{
    return *text && strstr(lower_case(&matches->scratch, text), matches->query.data);
}

static bool name_matches(struct matches *matches, uint32_t name)
{
    struct buffer *verdicts = &matches->verdicts;
    const char *text = zoom_string(&matches->zoom, name);

    if (name >= verdicts->size && !evlog_buffer_extend(verdicts, name + 1 - verdicts->size))
        return false;
    if (verdicts->data[name] == NAME_UNTESTED)
        verdicts->data[name] = (matches->is_whole ? strcmp(text, matches->query.data) == 0
                                                  : holds_query(matches, text))
                                   ? NAME_MATCHES
                                   : NAME_DIFFERS;
    return verdicts->data[name] == NAME_MATCHES;
}

static bool has_duration(size_t track, const struct track_span *span)
{
    return track != TRACK_MARKS && !(span->flags & (SPAN_OPEN_START | SPAN_OPEN_END));
}

/* The text of a match under a key other than its times. It lasts until the next call. */
static const char *value_of(struct matches *matches, const struct match *match,
                            const struct span_source *source, const char *key)
{
    struct buffer *text = &matches->scratch;

    text->size = 0;
    if (strcmp(key, "#name") == 0)
        return zoom_string(&matches->zoom, match->span.name);
    if (strcmp(key, "#thread") == 0) {
        evlog_buffer_printf(text, "%s (%u)", zoom_string(&matches->zoom, match->thread.name),
                            match->thread.tid);
    } else {
        struct span value = note_value(note_text(&matches->notes, source), key);

        evlog_buffer_printf(text, "%.*s", (int)smaller((int64_t)value.size, MAX_NOTE_SIZE),
                            value.data ? (const char *)value.data : "");
    }
    return text->failed ? "" : text->data;
}

static void add_to_group(struct matches *matches, const struct match *match, const char *value)
{
    uint64_t hash = hash_bytes(value, strlen(value));
    struct map_entry *entry = map_find(&matches->group_places, hash, strlen(value));

    if (!entry && matches->group_places.count < MAX_GROUPS &&
        BUFFER_PUSH(&matches->groups, struct group) &&
        (entry = evlog_map_put(&matches->group_places, hash, strlen(value)))) {
        entry->number = BUFFER_COUNT(&matches->groups, struct group);
        BUFFER_ITEMS(&matches->groups, struct group)
        [entry->number - 1].value = evlog_zoom_intern(&matches->zoom, value);
    }
    if (!entry) {
        matches->ungrouped++;
        return;
    }

    struct group *group = &BUFFER_ITEMS(&matches->groups, struct group)[entry->number - 1];

    group->count++;
    if (has_duration(match->track, &match->span)) {
        group->timed++;
        add_figure(&group->sum_ns, match->span.busy_ns);
        group->max_ns = larger(group->max_ns, match->span.busy_ns);
    }
}

/* Numbers come before texts, and those before nothing, whichever the direction. */
static int compare_matches(const void *first, const void *second, void *context)
{
    const struct match *a = first, *b = second;
    int direction = ((const struct matches *)context)->descends ? -1 : 1;
    int order = !!isnan(a->number) - !!isnan(b->number);

    if (!order)
        order = direction * ((a->number > b->number) - (a->number < b->number));
    if (!order && a->text && b->text)
        order = direction > 0 ? strcmp(a->text, b->text) : strcmp(b->text, a->text);
    else if (!order)
        order = !a->text - !b->text;
    return order ? order : larger_first(b->span.start_ns, a->span.start_ns);
}

static void cut_list(struct matches *matches, size_t most)
{
    struct match *listed = BUFFER_ITEMS(&matches->listed, struct match);
    size_t count = BUFFER_COUNT(&matches->listed, struct match);

    if (count && most)
        qsort_r(listed, count, sizeof *listed, compare_matches, matches);
    for (; count > most; count--) {
        free(listed[count - 1].span.note);
        free(listed[count - 1].text);
        matches->was_cut = true;
    }
    matches->listed.size = count * sizeof *listed;
}

static void add_to_list(struct matches *matches, struct match *match,
                        const struct span_source *source)
{
    const struct match *listed = BUFFER_ITEMS(&matches->listed, struct match);

    if (strcmp(matches->sort, "#time") == 0) {
        match->number = (double)match->span.start_ns;
    } else if (strcmp(matches->sort, "#duration") == 0) {
        match->number =
            has_duration(match->track, &match->span) ? (double)match->span.busy_ns : NAN;
    } else {
        char *text = (char *)value_of(matches, match, source, matches->sort), *end;

        match->number = strtod(text, &end);
        if (end == text || *end) {
            match->number = NAN;
            match->text = *text ? text : NULL;
        }
    }
    if (matches->was_cut && compare_matches(match, &listed[LISTED - 1], matches) >= 0)
        return;

    struct match *kept = BUFFER_PUSH(&matches->listed, struct match);

    if (!kept)
        return;
    *kept = *match;
    kept->text = match->text ? strdup(match->text) : NULL;
    kept->span.note = note_span(&matches->notes, source);
    if (BUFFER_COUNT(&matches->listed, struct match) == 2 * LISTED)
        cut_list(matches, LISTED);
}

static void take_span(void *context, const struct band *band, size_t track,
                      const struct track_span *span, const struct span_source *source)
{
    struct matches *matches = context;
    bool has_note = track < TRACK_PHASES || span->flags & SPAN_PAYLOAD;

    if (!name_matches(matches, span->name) &&
        (matches->is_whole || !has_note ||
         !holds_query(matches, note_text(&matches->notes, source))))
        return;

    const struct evlog_overview *overview = evlog_reader_overview(matches->scan.reader);
    struct match match = {*span, (uint32_t)track, .thread = band->label};
    double share = (double)(span->start_ns - overview->from_ns) /
                   (double)(overview->to_ns - overview->from_ns + 1);

    matches->count++;
    matches->time_bins[(size_t)fmin(fmax(share * TIME_BINS, 0), TIME_BINS - 1)] = true;
    if (has_duration(track, span))
        matches->buckets[(size_t)(BUCKETS_PER_OCTAVE * log2((double)larger(span->busy_ns, 1)))]++;
    if (matches->by)
        add_to_group(matches, &match, value_of(matches, &match, source, matches->by));
    if (matches->bound_ns >= 0 && (matches->descends ? span->start_ns > matches->bound_ns
                                                     : span->start_ns < matches->bound_ns))
        matches->passed_over++;
    else
        add_to_list(matches, &match, source);
}

static void start(void *state, struct request *request)
{
    struct matches *matches = state;
    const char *query = request_text(request, "query", "");

    matches->is_whole = request_number(request, "whole", 1, 0);
    matches->descends = request_number(request, "descending", 1, 0);
    matches->bound_ns = request_number(request, "bound", INT64_MAX, -1);
    matches->sort = request_text(request, "sort", "#time");
    matches->by = request_text(request, "by", NULL);
    if (!*query)
        strcpy(request->mistake, "query: expected some text");
    if (*request->mistake)
        return;
    if (matches->is_whole)
        evlog_buffer_printf(&matches->query, "%s", query);
    else
        lower_case(&matches->query, query);
    matches->index = request->index;
    matches->notes.limit = MAX_NOTE_SIZE;
    matches->zoom.options = (struct zoom_options){.context = matches, .take_span = take_span};
    scan_open(&matches->scan, request->index, NULL);
    if (matches->query.failed)
        matches->scan.error = "out of memory";
}

static void write_list(struct matches *matches, struct json *json)
{
    cut_list(matches, LISTED);
    json_begin_array(json, "items");
    index_lock(matches->index);
    for (size_t i = 0; i < BUFFER_COUNT(&matches->listed, struct match); i++) {
        const struct match *match = &BUFFER_ITEMS(&matches->listed, struct match)[i];

        json_begin_object(json, NULL);
        json_integer(json, "band",
                     index_find_lane(matches->index, match->thread.process_index, match->thread.tid,
                                     match->span.start_ns));
        json_string(json, "name", zoom_string(&matches->zoom, match->span.name));
        json_string(json, "thread", value_of(matches, match, NULL, "#thread"));
        write_instance(json, &matches->zoom, match->track, &match->span);
        json_end_object(json);
    }
    index_unlock(matches->index);
    json_end_array(json);
}

static int largest_group_first(const void *first, const void *second)
{
    const struct group *a = first, *b = second;

    return a->sum_ns != b->sum_ns ? larger_first(a->sum_ns, b->sum_ns)
                                  : larger_first((int64_t)a->count, (int64_t)b->count);
}

/* It sorts the groups, so nothing may be added to them afterwards. */
static void write_groups(struct matches *matches, struct json *json)
{
    struct group *groups = BUFFER_ITEMS(&matches->groups, struct group);
    size_t count = BUFFER_COUNT(&matches->groups, struct group);

    if (count)
        qsort(groups, count, sizeof *groups, largest_group_first);
    json_begin_array(json, "groups");
    for (size_t i = 0; i < count; i++) {
        if (i >= LISTED_GROUPS) {
            matches->ungrouped += groups[i].count;
            continue;
        }
        json_begin_object(json, NULL);
        json_string(json, "value", zoom_string(&matches->zoom, groups[i].value));
        json_unsigned(json, "count", groups[i].count);
        json_unsigned(json, "timed", groups[i].timed);
        json_integer(json, "sum", groups[i].sum_ns);
        json_integer(json, "max", groups[i].max_ns);
        json_end_object(json);
    }
    json_end_array(json);
    json_unsigned(json, "ungrouped", matches->ungrouped);
}

static int add(void *zoom, const struct evlog_event *events, size_t count)
{
    return evlog_zoom_add(zoom, events, count);
}

static bool step(void *state, struct json *json)
{
    struct matches *matches = state;
    enum scan_result result = scan_step(&matches->scan, json, add, &matches->zoom);

    json_unsigned(json, "count", matches->count);
    if (result != SCAN_ENDED)
        return result == SCAN_GOES_ON;
    json_unsigned(json, "passed_over", matches->passed_over);
    json_begin_array(json, "buckets");
    for (size_t i = 0; i < BUCKETS; i++)
        json_unsigned(json, NULL, matches->buckets[i]);
    json_end_array(json);
    json_begin_array(json, "time_bins");
    for (size_t i = 0; i < TIME_BINS; i++)
        json_unsigned(json, NULL, matches->time_bins[i]);
    json_end_array(json);
    write_groups(matches, json);
    write_list(matches, json);
    json->buffer->failed |= matches->listed.failed || matches->groups.failed ||
                            matches->verdicts.failed || matches->scratch.failed ||
                            matches->notes.scratch.failed;
    return false;
}

static void release(void *state)
{
    struct matches *matches = state;

    cut_list(matches, 0);
    evlog_buffer_free(&matches->listed);
    evlog_buffer_free(&matches->groups);
    evlog_buffer_free(&matches->verdicts);
    evlog_buffer_free(&matches->query);
    evlog_buffer_free(&matches->scratch);
    evlog_buffer_free(&matches->notes.scratch);
    evlog_map_free(&matches->group_places);
    evlog_zoom_free(&matches->zoom);
    scan_close(&matches->scan);
}

const struct answer_type matches_answer = {"matches", sizeof(struct matches), start, step, release};
