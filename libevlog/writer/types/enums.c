/* The body of an enum: its constants, the integer that holds them, and their labels. */
#include "base/hash.h"
#include "writer/types/parser.h"

#include <inttypes.h>
#include <stdio.h>

/* A sign, 20 digits, "=" and "|". */
#define LABEL_OVERHEAD 23

struct enumerator {
    struct enumerator *next;
    struct symbol *symbol;
};

static bool fits(struct constant value, size_t size, bool is_signed)
{
    uint64_t most = UINT64_MAX >> (64 - 8 * size + is_signed);

    return is_negative(value) ? is_signed && ~value.bits <= most : value.bits <= most;
}

static struct enumerator *read_enumerators(struct compiler *compiler)
{
    struct enumerator *first = NULL, **end = &first;
    struct constant value = {0};

    evlog_c_expect(compiler, "{");
    while (compiler->lexer.kind == TOKEN_WORD) {
        struct span name = compiler->lexer.token;
        struct attributes ignored = {0};

        evlog_c_advance(compiler);
        evlog_c_attributes(compiler, &ignored);
        if (evlog_c_take(compiler, "="))
            value = evlog_c_expression(compiler);
        if (fits(value, sizeof(int), true))
            value.is_long = value.is_unsigned = false;
        *end = evlog_c_allocate(compiler, sizeof **end);
        (*end)->symbol = evlog_c_define(compiler, SYMBOL_CONSTANT, name);
        (*end)->symbol->constant = value;
        end = &(*end)->next;
        value.bits++;
        value.is_long |= !fits(value, sizeof(int), !value.is_unsigned);
        if (!evlog_c_take(compiler, ","))
            break;
    }
    evlog_c_expect(compiler, "}");
    return first;
}

/* As GCC and Clang choose: unsigned unless a value is negative, and as small as is allowed. */
static enum field_type choose_integer(const struct enumerator *all, size_t size)
{
    bool is_signed = false;

    for (const struct enumerator *one = all; one; one = one->next)
        is_signed |= is_negative(one->symbol->constant);
    for (const struct enumerator *one = all; one; one = one->next)
        while (size < 8 && !fits(one->symbol->constant, size, is_signed))
            size *= 2;
    return integer_type(size, is_signed);
}

static struct span spell_labels(struct compiler *compiler, const struct enumerator *all)
{
    size_t room = 1, size = 0;

    for (const struct enumerator *one = all; one; one = one->next)
        room += one->symbol->name.size + LABEL_OVERHEAD;

    char *text = evlog_c_allocate(compiler, room);
    for (const struct enumerator *one = all; one; one = one->next) {
        struct constant value = one->symbol->constant;

        size += (size_t)snprintf(text + size, room - size, "%s%s%" PRIu64 "=%.*s", size ? "|" : "",
                                 is_negative(value) ? "-" : "",
                                 is_negative(value) ? 0 - value.bits : value.bits,
                                 (int)one->symbol->name.size, (const char *)one->symbol->name.data);
    }
    return (struct span){(const uint8_t *)text, size};
}

static enum field_type stated_integer(struct compiler *compiler)
{
    const struct type *type = evlog_c_type_name(compiler);

    evlog_c_require_usable(compiler, type);
    if (type->kind != TYPE_SCALAR ||
        (type->scalar > FIELD_I64 && type->scalar != FIELD_CHARS && type->scalar != FIELD_BOOL))
        evlog_c_fail(compiler, "an enum must be based on an integer");
    return type->scalar <= FIELD_I64 ? type->scalar
                                     : integer_type(1, type->scalar == FIELD_CHARS && (char)-1 < 0);
}

void evlog_c_enum_body(struct compiler *compiler, struct type *type, struct attributes attributes,
                       bool is_scoped)
{
    bool is_stated = evlog_c_take(compiler, ":");
    enum field_type integer = is_stated ? stated_integer(compiler) : FIELD_I32;
    const struct enumerator *all = token_is(compiler, "{") ? read_enumerators(compiler) : NULL;

    evlog_c_attributes(compiler, &attributes);
    if (attributes.alignment)
        evlog_c_fail(compiler, "compilers disagree about an enum that has an alignment");
    if (!is_stated && !is_scoped)
        integer = choose_integer(
            all, attributes.packed || compiler->lexer.source.short_enums ? 1 : sizeof(int));
    *type = *evlog_c_scalar(compiler, integer);
    type->labels = spell_labels(compiler, all);
    type->fingerprint = hash_pair(integer, hash_bytes(type->labels.data, type->labels.size));
}
