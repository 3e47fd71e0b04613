#include "format/layout.h"

#include "base/quantity.h"
#include "format/row.h"

#include <stdio.h>

#define MAX_WORDS 6

static const struct {
    uint32_t size;
    const char *spellings[8]; /* the first is the one that traces hold */
} types[] = {
    [FIELD_U8] = {1, {"u8", "uint8_t", "uint8", "unsigned char", "byte"}},
    [FIELD_U16] = {2, {"u16", "uint16_t", "uint16", "unsigned short"}},
    [FIELD_U32] = {4, {"u32", "uint32_t", "uint32", "unsigned", "unsigned int"}},
    [FIELD_U64] = {8,
                   {"u64", "uint64_t", "uint64", "size_t", "uintptr_t", "unsigned long",
                    "unsigned long long"}},
    [FIELD_I8] = {1, {"i8", "int8_t", "int8", "s8", "signed char"}},
    [FIELD_I16] = {2, {"i16", "int16_t", "int16", "s16", "short"}},
    [FIELD_I32] = {4, {"i32", "int32_t", "int32", "s32", "int", "pid_t"}},
    [FIELD_I64] = {8, {"i64", "int64_t", "int64", "s64", "ssize_t", "off_t", "long", "long long"}},
    [FIELD_F32] = {4, {"f32", "float"}},
    [FIELD_F64] = {8, {"f64", "double"}},
    [FIELD_BOOL] = {1, {"bool", "_bool"}},
    [FIELD_PTR] = {8, {"ptr"}},
    [FIELD_CHARS] = {1, {"char"}},
    [FIELD_BYTES] = {1, {"u8"}},
};

/* One field as it was typed. */
struct declaration {
    struct span text;
    struct span words[MAX_WORDS]; /* the type's, then the name */
    size_t word_count;
    bool pointer;
    bool array;
    uint64_t length; /* 0 for [] */
};

static bool is_digit(uint8_t byte)
{
    return byte >= '0' && byte <= '9';
}

static bool is_word_byte(uint8_t byte)
{
    return byte == '_' || is_digit(byte) || ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z');
}

static struct span after(struct span text, size_t count)
{
    return evlog_trim((struct span){text.data + count, text.size - count});
}

static struct span take_word(struct span *text)
{
    struct span word = {text->data, 0};

    while (word.size < text->size && is_word_byte(text->data[word.size]))
        word.size++;
    *text = after(*text, word.size);
    return word;
}

/* Returns what is wrong with the declaration's form, or NULL. */
static const char *split(struct declaration *declaration)
{
    struct span rest = declaration->text;

    while (rest.size && rest.data[0] != '[') {
        struct span word = take_word(&rest);

        if (!word.size && rest.data[0] == '*') {
            declaration->pointer = true;
            rest = after(rest, 1);
        } else if (!word.size || declaration->word_count == MAX_WORDS) {
            return "is not of the form 'type name'";
        } else if (!evlog_is_word(word, "const")) {
            declaration->words[declaration->word_count++] = word;
        }
    }
    if (declaration->word_count < 2)
        return "needs a type and a name, as in 'u32 fd'";
    if (!rest.size)
        return NULL;

    declaration->array = true;
    rest = after(rest, 1);

    struct span length = take_word(&rest);
    if (rest.size != 1 || rest.data[0] != ']' ||
        (length.size && (!is_digit(length.data[length.size - 1]) ||
                         !evlog_parse_size(length, &declaration->length) || !declaration->length)))
        return "needs a number above 0, or nothing, between [ and ]";
    return NULL;
}

static bool find_type(const struct declaration *declaration, enum field_type *type)
{
    uint8_t joined[32];
    size_t size = 0;

    for (size_t i = 0; i + 1 < declaration->word_count; i++) {
        struct span word = declaration->words[i];

        if (size + word.size >= sizeof joined)
            return false;
        size = (size_t)(put_bytes(joined + size, word.data, word.size) - joined);
        joined[size++] = ' ';
    }
    for (*type = FIELD_U8; *type <= FIELD_CHARS; ++*type)
        for (size_t i = 0; i < 8 && types[*type].spellings[i]; i++)
            if (evlog_is_word((struct span){joined, size - 1}, types[*type].spellings[i]))
                return true;
    return false;
}

static uint32_t round_up(uint32_t size, uint32_t alignment)
{
    return (size + alignment - 1) / alignment * alignment;
}

/* Returns why the field cannot be added, or NULL. */
static const char *add_field(struct layout *layout, const struct declaration *declaration,
                             uint32_t *widest)
{
    struct layout_field field = {.name = declaration->words[declaration->word_count - 1],
                                 .type = FIELD_PTR};

    if (!declaration->pointer && !find_type(declaration, &field.type))
        return "has no known type; use u8..u64, i8..i64, f32, f64, bool, ptr or char";
    if (is_digit(field.name.data[0]) || field.name.size > 63)
        return "needs a name of up to 63 letters, digits and _ that starts with no digit";
    if (declaration->array && field.type != FIELD_CHARS && field.type != FIELD_U8)
        return "is an array, which only char and u8 can be";
    if (layout->open_ended)
        return "follows a field with [], which must be the last";
    if (layout->field_count == 128)
        return "is past the limit of 128 fields";
    for (size_t i = 0; i < layout->field_count; i++)
        if (layout->fields[i].name.size == field.name.size &&
            !memcmp(layout->fields[i].name.data, field.name.data, field.name.size))
            return "repeats the name of another field";

    uint32_t alignment = layout->packed ? 1 : types[field.type].size;
    uint64_t size = declaration->array ? declaration->length : types[field.type].size;
    field.offset = round_up(layout->size, alignment);
    if (field.offset + size > ROW_MAX_PAYLOAD)
        return "ends past the largest payload, of 65536 bytes";
    field.size = field.element_size = (uint32_t)size;
    if (declaration->array && field.type == FIELD_U8)
        field.type = FIELD_BYTES;

    *widest = alignment > *widest ? alignment : *widest;
    layout->fields[layout->field_count++] = field;
    layout->open_ended = !field.size;
    layout->size = field.offset + field.size;
    layout->padded_size = round_up(layout->size, *widest);
    return NULL;
}

bool evlog_layout_parse(struct layout *layout, struct span text, char error[LAYOUT_ERROR_SIZE])
{
    struct span rest = evlog_trim(text), unpacked = rest;
    uint32_t widest = 1;

    memset(layout, 0, offsetof(struct layout, fields));
    layout->packed = rest.size && evlog_is_word(take_word(&rest), "packed");
    if (!layout->packed)
        rest = unpacked;
    while (rest.size) {
        size_t size = 0;

        while (size < rest.size && rest.data[size] != ',' && rest.data[size] != ';')
            size++;

        struct declaration declaration = {.text = evlog_trim((struct span){rest.data, size})};
        rest = after(rest, size + (size < rest.size));
        if (!declaration.text.size)
            continue;

        const char *fault = split(&declaration);
        if (fault || (fault = add_field(layout, &declaration, &widest))) {
            snprintf(error, LAYOUT_ERROR_SIZE, "field '%.*s' %s",
                     declaration.text.size < 64 ? (int)declaration.text.size : 64,
                     (const char *)declaration.text.data, fault);
            return false;
        }
    }
    if (!layout->field_count)
        snprintf(error, LAYOUT_ERROR_SIZE, "there is no field, like 'u32 fd'");
    return layout->field_count > 0;
}
