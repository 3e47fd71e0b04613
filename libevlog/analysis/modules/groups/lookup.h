/* Looks up a key or a value in events: a field, or else a property that has the same name. */
#ifndef EVLOG_ANALYSIS_MODULES_GROUPS_LOOKUP_H
#define EVLOG_ANALYSIS_MODULES_GROUPS_LOOKUP_H

#include "analysis/module.h"
#include "format/row.h"

enum property {
    PROPERTY_THREAD,
    PROPERTY_TID,
    PROPERTY_PID,
    PROPERTY_NAME,
    PROPERTY_PHASE,
    PROPERTY_DURATION, /* this and those after it belong to some kinds only */
    PROPERTY_VALUE,
    PROPERTY_SIZE,
    PROPERTY_ERROR,
    PROPERTY_NONE
};

#define KNOWN_LAYOUT_BITS 6

/* A layout that was found to have the field as a whole integer, or to lack it. */
struct known_layout {
    const struct evlog_name *name;
    uint32_t size; /* of a payload that fits it */
    uint32_t kind;
    const struct evlog_field *field; /* NULL if it lacks it */
};

struct lookup {
    const char *name;
    enum property property;
    struct known_layout layouts[1 << KNOWN_LAYOUT_BITS];
};

struct lookup evlog_lookup_of(const char *name);

/* Returns false if the event has no such thing. The value of a property has no name. */
bool evlog_look_up(struct lookup *lookup, const struct event_run *run,
                   const struct evlog_event *event, struct evlog_value *value);

/* The event whose payload has all the fields that this one has, or else this one. */
static inline const struct evlog_event *fields_source(const struct evlog_event *event)
{
    return event->kind == EVLOG_END && !event->size && event->opener ? event->opener : event;
}

static inline struct known_layout *known_layout_of(struct lookup *lookup,
                                                   const struct evlog_name *name)
{
    return &lookup->layouts[(uintptr_t)name * UINT64_C(0x9e3779b97f4a7c15) >>
                            (64 - KNOWN_LAYOUT_BITS)];
}

static inline const struct known_layout *find_known_layout(struct lookup *lookup,
                                                           const struct evlog_event *source)
{
    const struct known_layout *layout = known_layout_of(lookup, source->name);

    return layout->name == source->name && layout->size == source->size &&
                   layout->kind == source->kind
               ? layout
               : NULL;
}

/* Whether evlog_look_up() has found that such an event has no such thing. False says nothing. */
static inline bool is_known_to_lack(struct lookup *lookup, const struct evlog_event *event)
{
    const struct known_layout *layout = find_known_layout(lookup, event);

    return layout && !layout->field;
}

/* The quick way, for an integer in a layout that evlog_look_up() has met. False says nothing. */
static inline bool look_up_integer(struct lookup *lookup, const struct evlog_event *event,
                                   uint64_t *bits, bool *is_negative)
{
    const struct evlog_event *source = fields_source(event);
    const struct known_layout *layout = find_known_layout(lookup, source);

    if (!layout || !layout->field)
        return false;
    *bits = load_integer(layout->field, source->payload + row_fields_start(source->kind));
    *is_negative = layout->field->type == EVLOG_FIELD_SIGNED && (int64_t)*bits < 0;
    return true;
}

#endif
