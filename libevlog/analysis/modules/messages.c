/* Messages and texts by name, and the range of each numeric field of a described message. */
#include "analysis/figures/labels.h"
#include "analysis/figures/rows.h"
#include "analysis/module.h"

struct message_tally {
    struct evlog_message_summary row;
    struct buffer ranges;
    struct layout_extremes *recent;
};

/* The extremes of a field, as words that compare as the values do. The least starts above the
 * greatest. */
struct field_extremes {
    const struct evlog_field *field;
    uint64_t least;
    uint64_t greatest;
};

/* One name may have several layouts. */
struct layout_extremes {
    const struct evlog_name *name;
    size_t count;
    struct field_extremes fields[];
};

struct messages {
    struct buffer messages;
    struct buffer texts;
    struct map by_layout;
    struct buffer layouts;
};

#define SIGN_BIT (UINT64_C(1) << 63)

static bool has_range(const struct evlog_field *field)
{
    return !field->label_count &&
           (field->type == EVLOG_FIELD_UNSIGNED || field->type == EVLOG_FIELD_SIGNED ||
            field->type == EVLOG_FIELD_FLOAT);
}

static struct layout_extremes *extremes_of(struct messages *all, struct analysis_context *context,
                                           const struct evlog_name *name)
{
    struct layout_extremes *layout =
        evlog_row_by_keys(context, &all->by_layout, (uintptr_t)name, 0, &all->layouts,
                          sizeof *layout + name->field_count * sizeof *layout->fields);

    for (size_t i = 0; layout && !layout->name && i < name->field_count; i++)
        if (has_range(&name->fields[i]))
            layout->fields[layout->count++] =
                (struct field_extremes){&name->fields[i], UINT64_MAX, 0};
    if (layout)
        layout->name = name;
    return layout;
}

static inline void widen(struct field_extremes *extremes, uint64_t word)
{
    extremes->least = word < extremes->least ? word : extremes->least;
    extremes->greatest = word > extremes->greatest ? word : extremes->greatest;
}

static inline void widen_by_double(struct field_extremes *extremes, double value)
{
    uint64_t bits = load64((const uint8_t *)&value);

    if (isfinite(value))
        widen(extremes, bits & SIGN_BIT ? ~bits : bits | SIGN_BIT);
}

/* A caller whose size is a constant gets a loop with no branch in it. */
static inline void widen_by_integers(struct field_extremes *field_extremes, uint32_t size,
                                     const struct evlog_event *first, const struct evlog_event *end)
{
    struct field_extremes extremes = *field_extremes;
    const struct evlog_field field = {
        .type = extremes.field->type, .offset = extremes.field->offset, .size = size};
    uint64_t flip = field.type == EVLOG_FIELD_SIGNED ? SIGN_BIT : 0;

    for (const struct evlog_event *event = first; event < end; event++)
        widen(&extremes, load_integer(&field, event->payload) ^ flip);
    *field_extremes = extremes;
}

static void widen_field(struct field_extremes *extremes, const struct evlog_event *first,
                        const struct evlog_event *end)
{
    const struct evlog_field *field = extremes->field;
    struct evlog_value value;

    if (is_whole_integer(field)) {
        if (field->size == 8)
            widen_by_integers(extremes, 8, first, end);
        else
            widen_by_integers(extremes, field->size, first, end);
        return;
    }
    for (const struct evlog_event *event = first; event < end; event++) {
        evlog_event_field(event, (size_t)(field - event->name->fields), &value);
        if (field->type == EVLOG_FIELD_FLOAT)
            widen_by_double(extremes, value.float_value);
        else
            widen(extremes, field->type == EVLOG_FIELD_SIGNED
                                ? (uint64_t)value.signed_value ^ SIGN_BIT
                                : value.unsigned_value);
    }
}

/* Takes the neighbours that have one name and one size together. Returns the event after them. */
static const struct evlog_event *add_burst(struct messages *all, const struct event_run *run,
                                           const struct evlog_event *first)
{
    struct buffer *table = first->kind == EVLOG_TEXT ? &all->texts : &all->messages;
    struct message_tally *tally = row_of(run->context, table, first->name, sizeof *tally);
    const struct evlog_event *end = first + 1;

    while (end < run->end && end->name == first->name && end->kind == first->kind &&
           end->size == first->size)
        end++;
    if (!tally)
        return end;
    tally->row.count += (uint64_t)(end - first);
    tally->row.bytes += (uint64_t)(end - first) * first->size;
    if (!first->name->field_count || !evlog_event_has_fields(first))
        return end;
    if (!tally->recent || tally->recent->name != first->name)
        tally->recent = extremes_of(all, run->context, first->name);
    for (size_t i = 0; tally->recent && i < tally->recent->count; i++)
        widen_field(&tally->recent->fields[i], first, end);
    return end;
}

static void add(void *state, const struct event_run *run)
{
    for (const struct evlog_event *event = run->first; event < run->end;)
        event = event->kind == EVLOG_MESSAGE || event->kind == EVLOG_TEXT
                    ? add_burst(state, run, event)
                    : event + 1;
}

static void merge_row(struct analysis_context *context, void *into, void *from)
{
    struct evlog_message_summary *sum = into, *part = from;

    (void)context;
    sum->count += part->count;
    sum->bytes += part->bytes;
}

static void merge(void *into, void *from, struct analysis_context *context)
{
    struct messages *sum = into, *part = from;

    evlog_rows_merge(context, &sum->messages, &part->messages, sizeof(struct message_tally),
                     merge_row);
    evlog_rows_merge(context, &sum->texts, &part->texts, sizeof(struct message_tally), merge_row);
    buffer_append(&sum->layouts, part->layouts.data, part->layouts.size);
    require(context, !sum->layouts.failed);
}

static struct evlog_number number_of_word(const struct evlog_field *field, uint64_t word)
{
    uint64_t bits = word & SIGN_BIT ? word ^ SIGN_BIT : ~word;
    double real;

    if (field->type == EVLOG_FIELD_UNSIGNED)
        return number_of_integer(word);
    if (field->type == EVLOG_FIELD_SIGNED)
        return number_of_integer((int64_t)(word ^ SIGN_BIT));
    memcpy(&real, &bits, sizeof real);
    return number_of_double(field->size == sizeof(float) ? evlog_widen_float(real) : real);
}

static void add_range(struct analysis_context *context, struct buffer *ranges,
                      const struct field_extremes *extremes)
{
    const struct evlog_field_range own = {extremes->field->name,
                                          number_of_word(extremes->field, extremes->least),
                                          number_of_word(extremes->field, extremes->greatest)};

    for (EACH_ROW(struct evlog_field_range, range, ranges)) {
        if (strcmp(range->name, own.name) == 0) {
            number_lower(&range->min, &own.min);
            number_raise(&range->max, &own.max);
            return;
        }
    }

    struct evlog_field_range *range = evlog_row_append(context, ranges, sizeof own);

    if (range)
        *range = own;
}

static int by_count(const void *first, const void *second)
{
    const struct evlog_message_summary *a = first, *b = second;

    return a->count != b->count ? larger_first((int64_t)a->count, (int64_t)b->count)
                                : evlog_name_order(a->name, b->name);
}

static void finish(void *state, struct analysis_context *context)
{
    struct messages *all = state;

    for (EACH_ROW(struct layout_extremes, layout, &all->layouts)) {
        struct message_tally *tally = row_find(&all->messages, layout->name);

        for (size_t i = 0; tally && i < layout->count; i++)
            if (layout->fields[i].least <= layout->fields[i].greatest)
                add_range(context, &tally->ranges, &layout->fields[i]);
    }
    for (EACH_ROW(struct message_tally, tally, &all->messages))
        TAKE_ROWS(context, tally->row.ranges, &tally->ranges, NULL);
    TAKE_ROWS(context, context->summary.messages, &all->messages, by_count);
    TAKE_ROWS(context, context->summary.texts, &all->texts, by_count);
    evlog_map_free(&all->by_layout);
    evlog_buffer_free(&all->layouts);
}

const struct analysis_module evlog_messages_module = {
    .kinds = KIND_BIT(EVLOG_MESSAGE) | KIND_BIT(EVLOG_TEXT),
    .state_size = sizeof(struct messages),
    .add = add,
    .merge = merge,
    .finish = finish,
};
