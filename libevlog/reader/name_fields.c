#include "reader/name_fields.h"

#include <ctype.h>
#include <stdlib.h>

_Static_assert(EVLOG_MAX_FIELDS == 2 * MAX_FIELDS, "an end has the fields of two layouts");
_Static_assert(EVLOG_MAX_DIMENSIONS == MAX_DIMENSIONS, "a field has every dimension");

static enum evlog_field_type public_type(enum field_type type)
{
    switch (type) {
    case FIELD_F32:
    case FIELD_F64:
        return EVLOG_FIELD_FLOAT;
    case FIELD_BOOL:
        return EVLOG_FIELD_BOOL;
    case FIELD_PTR:
        return EVLOG_FIELD_POINTER;
    case FIELD_CHARS:
    case FIELD_STRING:
        return EVLOG_FIELD_CHARS;
    case FIELD_BYTES:
        return EVLOG_FIELD_BYTES;
    default:
        return field_is_signed(type) ? EVLOG_FIELD_SIGNED : EVLOG_FIELD_UNSIGNED;
    }
}

/* The first field that has the same labels, which the others then share. */
static size_t owner_of_labels(const struct layout *layout, size_t index)
{
    size_t first = 0;

    while (layout->fields[first].labels.data != layout->fields[index].labels.data)
        first++;
    return first;
}

static size_t count_labels(const struct layout *layout)
{
    size_t count = 0;

    for (size_t i = 0; i < layout->field_count; i++) {
        struct span labels = layout->fields[i].labels;

        for (size_t at = owner_of_labels(layout, i) == i ? 0 : labels.size; at < labels.size; at++)
            count += labels.data[at] == '=';
    }
    return count;
}

size_t evlog_name_fields_size(const struct layout *layout)
{
    size_t size = count_labels(layout) * sizeof(struct evlog_enumerator);

    for (size_t i = 0; i < layout->field_count; i++)
        size += sizeof(struct evlog_field) + layout->fields[i].name.size + 1 +
                (owner_of_labels(layout, i) == i ? layout->fields[i].labels.size : 0);
    return size;
}

/* Copies a name, with each %XX as the byte that it stands for. */
static const char *place_name(char **at, struct span name)
{
    const char *start = *at;

    for (size_t i = 0; i < name.size; i++) {
        bool is_coded = name.data[i] == '%' && i + 2 < name.size && isxdigit(name.data[i + 1]) &&
                        isxdigit(name.data[i + 2]);
        long byte =
            is_coded ? strtol((char[]){(char)name.data[i + 1], (char)name.data[i + 2], 0}, NULL, 16)
                     : 0;

        *(*at)++ = (char)(byte ? byte : name.data[i]);
        i += byte ? 2 : 0;
    }
    ++*at;
    return start;
}

/* By value, and then in the order in which they were written, which is that of their names. */
static int compare_labels(const void *a, const void *b)
{
    const struct evlog_enumerator *first = a, *second = b;

    if (first->value != second->value)
        return first->value < second->value ? -1 : 1;
    return first->name < second->name ? -1 : first->name > second->name;
}

void evlog_name_fields_make(struct evlog_name *name, const struct layout *layout, void *memory)
{
    struct evlog_field *fields = memory;
    struct evlog_enumerator *labels = (struct evlog_enumerator *)(fields + layout->field_count);
    char *texts = (char *)(labels + count_labels(layout));

    for (size_t i = 0; i < layout->field_count; i++) {
        const struct layout_field *from = &layout->fields[i];
        const struct evlog_field *owner = &fields[owner_of_labels(layout, i)];
        bool is_string = from->type == FIELD_STRING;
        struct evlog_field *field = &fields[i];
        struct span rest = from->labels, label;

        *field = (struct evlog_field){
            .name = place_name(&texts, from->name),
            .type = from->dimension_count ? EVLOG_FIELD_ARRAY : public_type(from->type),
            .offset = is_string ? layout->size : from->offset,
            .size = from->size,
            .element_type = public_type(from->type),
            .element_size = from->element_size,
            .dimension_count = from->dimension_count,
            .bit_offset = from->bit_offset,
            .bit_count = from->bit_count,
            .string_number = is_string ? (uint16_t)(from->offset + 1) : 0,
            .labels = labels,
        };
        memcpy(field->dimensions, from->dimensions, sizeof field->dimensions);
        if (owner != field) {
            field->labels = owner->labels;
            field->label_count = owner->label_count;
            continue;
        }
        for (uint64_t value; rest.size && evlog_layout_take_label(&rest, &value, &label);)
            labels[field->label_count++] =
                (struct evlog_enumerator){value, place_name(&texts, label)};
        qsort(labels, field->label_count, sizeof *labels, compare_labels);
        labels += field->label_count;
    }
    name->fields = fields;
    name->field_count = layout->field_count;
    name->least_size = layout->size;
    name->most_size = layout->open_ended ? UINT32_MAX : layout->padded_size;
}
