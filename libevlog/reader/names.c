#include "reader/names.h"

#include "format/layout.h"
#include "format/row.h"
#include "reader/source.h"

/* The fields, the text, the layout and the fields' names follow it in memory. */
struct name_entry {
    struct evlog_name name;
    struct span layout;
    uint32_t most_size; /* of a payload that fits the layout */
};

static bool same_bytes(struct span a, struct span b)
{
    return a.size == b.size && (!a.size || memcmp(a.data, b.data, a.size) == 0);
}

static enum evlog_field_type public_type(enum field_type type)
{
    switch (type) {
    case FIELD_I8:
    case FIELD_I16:
    case FIELD_I32:
    case FIELD_I64:
        return EVLOG_FIELD_SIGNED;
    case FIELD_F32:
    case FIELD_F64:
        return EVLOG_FIELD_FLOAT;
    case FIELD_BOOL:
        return EVLOG_FIELD_BOOL;
    case FIELD_PTR:
        return EVLOG_FIELD_POINTER;
    case FIELD_CHARS:
        return EVLOG_FIELD_CHARS;
    case FIELD_BYTES:
        return EVLOG_FIELD_BYTES;
    default:
        return EVLOG_FIELD_UNSIGNED;
    }
}

/* The memory is zeroed, so stepping over one more byte ends the string. */
static const char *place_text(uint8_t **at, struct span text)
{
    const char *start = (const char *)*at;

    *at = put_bytes(*at, text.data, text.size) + 1;
    return start;
}

static struct name_entry *new_entry(struct context *context, struct span text, struct span spelling)
{
    struct layout layout;
    char error[LAYOUT_ERROR_SIZE];
    bool described = spelling.size && evlog_layout_parse(&layout, spelling, error);
    uint32_t count = described ? layout.field_count : 0;
    struct name_entry *entry =
        evlog_allocate(context, sizeof *entry + count * (sizeof(struct evlog_field) + 1) +
                                    text.size + 2 * spelling.size + 2);

    if (!entry)
        return NULL;

    struct evlog_field *fields = (struct evlog_field *)(entry + 1);
    uint8_t *at = (uint8_t *)(fields + count);

    entry->name.text = place_text(&at, text);
    entry->name.length = (uint32_t)text.size;
    entry->layout = (struct span){(const uint8_t *)place_text(&at, spelling), spelling.size};
    entry->name.layout = count ? (const char *)entry->layout.data : "";
    if (!count)
        return entry;
    for (uint32_t i = 0; i < count; i++) {
        const struct layout_field *field = &layout.fields[i];

        fields[i] = (struct evlog_field){place_text(&at, field->name), public_type(field->type),
                                         field->offset, field->size};
    }
    entry->name.fields = fields;
    entry->name.field_count = count;
    entry->most_size = layout.open_ended ? UINT32_MAX : layout.padded_size;
    return entry;
}

static uint64_t hash_name(struct span text, struct span layout)
{
    return hash_pair(hash_bytes(text.data, text.size), hash_bytes(layout.data, layout.size));
}

/* Returns NULL if there is none, with the second key under which to add it. */
static const struct evlog_name *find(const struct names *names, struct span text,
                                     struct span layout, uint64_t *place)
{
    uint64_t hash = hash_name(text, layout);
    const struct map_entry *found;

    for (*place = 0; (found = map_find(&names->entries, hash, *place)); ++*place) {
        const struct name_entry *entry = found->pointer;

        if (same_bytes(name_text(&entry->name), text) && same_bytes(entry->layout, layout))
            return &entry->name;
    }
    return NULL;
}

/* `plain` is the name of the same text with no layout, or NULL if this is that name. */
static const struct evlog_name *get(struct names *names, struct span text, struct span layout,
                                    const struct evlog_name *plain)
{
    uint64_t place;
    const struct evlog_name *known = find(names, text, layout, &place);

    if (known)
        return known;

    struct name_entry *entry = new_entry(names->context, text, layout);
    struct map_entry *added =
        entry ? evlog_put(names->context, &names->entries, hash_name(text, layout), place) : NULL;

    if (!added) {
        evlog_release(names->context, entry);
        return NULL;
    }
    added->pointer = entry;
    entry->name.index = plain ? plain->index : names->text_count++;
    return &entry->name;
}

const struct evlog_name *evlog_names_get(struct names *names, struct span text, struct span layout)
{
    const uint8_t *nul = text.size ? memchr(text.data, 0, text.size) : NULL;

    text.size = smaller(nul ? (size_t)(nul - text.data) : text.size, MAX_NAME_SIZE);

    const struct evlog_name *plain = get(names, text, (struct span){0}, NULL);
    return plain && layout.size ? get(names, text, layout, plain) : plain;
}

const struct evlog_name *evlog_source_name(struct source *source, struct span text,
                                           struct span layout)
{
    return evlog_names_get(source->names, text, layout);
}

bool evlog_names_init(struct names *names, struct context *context)
{
    names->context = context;
    names->empty = evlog_names_get(names, span_of(""), span_of(""));
    return names->empty != NULL;
}

void evlog_names_free(struct names *names)
{
    for (struct map_entry *entry = NULL; (entry = evlog_map_next(&names->entries, entry));)
        evlog_release(names->context, entry->pointer);
    evlog_release_map(names->context, &names->entries);
}

bool evlog_event_has_fields(const struct evlog_event *event)
{
    if (!event->name->field_count || (event->kind != EVLOG_MESSAGE && event->kind != EVLOG_BEGIN))
        return false;

    const struct evlog_field *last = &event->name->fields[event->name->field_count - 1];
    const struct name_entry *entry = (const struct name_entry *)event->name;

    /* A plain begin of a described name has no payload, not an empty field. */
    if (event->kind == EVLOG_BEGIN && !event->size)
        return false;
    return event->size >= last->offset + last->size && event->size <= entry->most_size;
}
