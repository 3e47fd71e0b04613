#include "analysis/modules/groups/lookup.h"

#include "analysis/figures/number.h"

#include <strings.h>

static const char *const property_names[PROPERTY_NONE] = {
    "thread", "tid", "pid", "name", "phase", "duration", "value", "size", "error"};

struct lookup evlog_lookup_of(const char *name)
{
    struct lookup lookup = {.name = name};

    while (lookup.property < PROPERTY_NONE &&
           (!name || strcasecmp(name, property_names[lookup.property]) != 0))
        lookup.property++;
    return lookup;
}

static bool give_text(struct evlog_value *value, const char *text)
{
    *value = (struct evlog_value){
        .type = EVLOG_FIELD_CHARS, .bytes = (const uint8_t *)text, .size = strlen(text)};
    return true;
}

static bool give_integer(struct evlog_value *value, int64_t integer)
{
    *value = (struct evlog_value){.type = EVLOG_FIELD_SIGNED, .signed_value = integer};
    return true;
}

static bool give_reading(struct evlog_value *value, const struct evlog_event *counter)
{
    struct evlog_number reading = number_of_reading(counter);

    if (reading.is_integer)
        return give_integer(value, (int64_t)reading.low);
    *value = (struct evlog_value){.type = EVLOG_FIELD_FLOAT, .float_value = reading.value};
    return true;
}

static bool find_property(enum property property, const struct event_run *run,
                          const struct evlog_event *event, struct evlog_value *value)
{
    switch (property) {
    case PROPERTY_THREAD:
        return give_text(value, event->thread->name);
    case PROPERTY_TID:
        return give_integer(value, event->thread->tid);
    case PROPERTY_PID:
        return give_integer(value, event->thread->process->pid);
    case PROPERTY_NAME:
        return give_text(value, event->name->text);
    case PROPERTY_PHASE:
        return enclosing_phase(run, event) && give_text(value, enclosing_phase(run, event)->text);
    case PROPERTY_DURATION:
        return give_integer(value, evlog_event_duration(event)) && value->signed_value >= 0;
    case PROPERTY_VALUE:
        return event->kind == EVLOG_COUNTER && give_reading(value, event);
    case PROPERTY_SIZE:
        if (event->kind == EVLOG_ALLOC)
            return give_integer(value, block_size(payload_word(event, 1)));
        return (event->kind == EVLOG_MESSAGE || event->kind == EVLOG_TEXT ||
                event->kind == EVLOG_END) &&
               give_integer(value, event->kind == EVLOG_END ? event->opener->size : event->size);
    case PROPERTY_ERROR:
        return event->kind == EVLOG_CALL_END && give_integer(value, event->value);
    default:
        return false;
    }
}

bool evlog_look_up(struct lookup *lookup, const struct event_run *run,
                   const struct evlog_event *event, struct evlog_value *value)
{
    const struct evlog_event *source = fields_source(event);
    const struct evlog_name *name = source->name;

    if (!evlog_event_find(event, lookup->name, value)) {
        /* Whether a message has an element of an array can depend on its payload. */
        if (lookup->property == PROPERTY_NONE && event->kind == EVLOG_MESSAGE &&
            evlog_event_has_fields(event) && !strchr(lookup->name, '['))
            *known_layout_of(lookup, name) =
                (struct known_layout){name, event->size, event->kind, NULL};
        return find_property(lookup->property, run, event, value);
    }
    for (size_t i = 0; value->field && is_whole_integer(value->field) && i < name->field_count; i++)
        if (value->field == &name->fields[i] && evlog_event_has_fields(source))
            *known_layout_of(lookup, name) =
                (struct known_layout){name, source->size, source->kind, value->field};
    return true;
}
