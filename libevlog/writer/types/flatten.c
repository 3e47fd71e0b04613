/* Turns a struct, with all that is nested in it, into one list of fields, and spells that. */
#include "writer/types/parser.h"

#include <stdio.h>

struct flattening {
    struct compiler *compiler;
    struct layout layout;
    char path[MAX_FIELD_NAME + 1]; /* the name so far, like "points[2].x" */
    char spelling[MAX_LAYOUT_SIZE];
};

static size_t check_path(struct flattening *flat, size_t size)
{
    if (size > MAX_FIELD_NAME)
        evlog_c_fail(flat->compiler, "the name '%.40s...' is over %d bytes", flat->path,
                     MAX_FIELD_NAME);
    return size;
}

static struct layout_field *new_field(struct flattening *flat, size_t path_size)
{
    struct layout *layout = &flat->layout;
    uint8_t *name = evlog_c_allocate(flat->compiler, path_size);
    struct span copy = {memcpy(name, flat->path, path_size), path_size};

    if (layout->open_ended)
        evlog_c_fail(flat->compiler, "'%.*s' follows a field with [], which must be the last",
                     QUOTED(copy));
    if (layout->field_count == MAX_FIELDS)
        evlog_c_fail(flat->compiler, "'%.*s' is past the limit of %d fields", QUOTED(copy),
                     MAX_FIELDS);
    for (size_t i = 0; i < layout->field_count; i++)
        if (layout->fields[i].name.size == path_size &&
            !memcmp(layout->fields[i].name.data, name, path_size))
            evlog_c_fail(flat->compiler, "'%.*s' repeats the name of another field", QUOTED(copy));
    layout->fields[layout->field_count].name = copy;
    return &layout->fields[layout->field_count++];
}

static const struct type *innermost(const struct type *type)
{
    while (type->kind == TYPE_ARRAY)
        type = type->element;
    return type;
}

static void set_shape(struct flattening *flat, struct layout_field *field, const struct type *type)
{
    bool is_bytes = field->type == FIELD_U8 && type->kind == TYPE_ARRAY && !field->labels.size;

    field->type = is_bytes ? FIELD_BYTES : field->type;
    field->size = type->size;
    for (; type->kind == TYPE_ARRAY; type = type->element) {
        if (field->type >= FIELD_CHARS && type->element->kind != TYPE_ARRAY)
            break;
        if (field->dimension_count == MAX_DIMENSIONS)
            evlog_c_fail(flat->compiler, "the array '%.*s' has over %d dimensions",
                         QUOTED(field->name), MAX_DIMENSIONS);
        field->dimensions[field->dimension_count++] = type->length;
    }
    field->element_size = type->size;
}

static void add_field(struct flattening *flat, const struct type *type, uint32_t bit,
                      uint8_t bit_count, size_t path_size)
{
    struct layout_field *field = new_field(flat, path_size);
    struct layout *layout = &flat->layout;

    field->type = innermost(type)->scalar;
    field->labels = innermost(type)->labels;
    field->offset = bit / 8;
    set_shape(flat, field, type);
    if (bit_count) {
        field->type = field->type == FIELD_CHARS ? integer_type(1, (char)-1 < 0) : field->type;
        field->bit_offset = bit % 8;
        field->bit_count = bit_count;
        field->size = (bit % 8 + bit_count + 7) / 8;
    }
    layout->open_ended = !field->size;
    if (layout->open_ended && field->offset < layout->size)
        evlog_c_fail(flat->compiler, "'%.*s' has [], so it cannot share bytes with another field",
                     QUOTED(field->name));
    if (field->offset + field->size > layout->size)
        layout->size = field->offset + field->size;
}

static void add_all(struct flattening *flat, const struct type *type, uint32_t bit,
                    size_t path_size)
{
    char *end = flat->path + path_size;
    size_t room = sizeof flat->path - path_size;

    if (innermost(type)->kind == TYPE_SCALAR) {
        add_field(flat, type, bit, 0, path_size);
        return;
    }
    if (type->kind == TYPE_ARRAY && !type->length)
        evlog_c_fail(flat->compiler, "'%.*s' is an array of structs, so it needs a length",
                     (int)path_size, flat->path);
    for (uint32_t i = 0; i < type->length; i++)
        add_all(flat, type->element, bit + 8 * i * type->element->size,
                check_path(flat, path_size + (size_t)snprintf(end, room, "[%u]", i)));
    for (const struct member *member = type->members; member; member = member->next) {
        size_t size = path_size;

        if (member->name.size)
            size += (size_t)snprintf(end, room, "%s%.*s", path_size ? "." : "",
                                     (int)member->name.size, (const char *)member->name.data);
        if (!member->is_bit_field)
            add_all(flat, member->type, bit + member->bit_offset, check_path(flat, size));
        else if (member->name.size)
            add_field(flat, member->type, bit + member->bit_offset, member->bit_count,
                      check_path(flat, size));
    }
}

struct span evlog_c_flatten(struct compiler *compiler, const struct type *record)
{
    struct flattening *flat = evlog_c_allocate(compiler, sizeof *flat);

    flat->compiler = compiler;
    flat->layout.packed = record->packed;
    flat->layout.padded_size = record->size;
    add_all(flat, record, 0, 0);

    size_t size = evlog_layout_spell(&flat->layout, flat->spelling);
    if (!size)
        evlog_c_fail(compiler, "the names of its fields and enums take over %d bytes",
                     MAX_LAYOUT_SIZE - 1);
    return (struct span){(const uint8_t *)flat->spelling, size};
}
