/* Attributes. Two move fields, some are known to move none, and the rest are refused. */
#include "format/row.h"
#include "writer/types/parser.h"

/* What `aligned` means with no number, on x86-64 and on arm64. */
#define LARGEST_ALIGNMENT 16

static const char harmless[] = "unused maybe_unused used deprecated nonstring may_alias nodiscard "
                               "counted_by flag_enum designated_init visibility annotate "
                               "always_inline nothrow leaf nonnull pure const noreturn "
                               "enum_extensibility gcc_struct guarded_by strict_flex_array";

static void align(struct compiler *compiler, struct attributes *attributes)
{
    uint32_t alignment = LARGEST_ALIGNMENT;

    if (evlog_c_take(compiler, "(")) {
        evlog_c_nest(compiler);
        if (evlog_c_starts_type(compiler)) {
            const struct type *type = evlog_c_type_name(compiler);

            evlog_c_require_usable(compiler, type);
            alignment = type->alignment;
        } else {
            alignment = evlog_c_count(compiler, "an alignment", ROW_MAX_PAYLOAD);
        }
        compiler->nesting--;
        evlog_c_expect(compiler, ")");
    }
    if (alignment & (alignment - 1))
        evlog_c_fail(compiler, "an alignment must be a power of two");
    if (alignment > attributes->alignment)
        attributes->alignment = alignment;
}

static void attribute(struct compiler *compiler, struct attributes *attributes)
{
    if (evlog_c_take(compiler, "gnu __gnu__"))
        evlog_c_expect(compiler, "::");

    struct span name = compiler->lexer.token;
    if (name.size > 4 && !memcmp(name.data, "__", 2))
        name = (struct span){name.data + 2, name.size - 4};
    if (!evlog_c_is_among(name, "packed aligned") && !evlog_c_is_among(name, harmless))
        evlog_c_fail(compiler, "the attribute '%.*s' is not supported", QUOTED(name));
    evlog_c_advance(compiler);
    attributes->packed |= evlog_c_is_among(name, "packed");
    if (evlog_c_is_among(name, "aligned"))
        align(compiler, attributes);
    else if (token_is(compiler, "("))
        evlog_c_skip(compiler);
}

static void attribute_list(struct compiler *compiler, struct attributes *attributes,
                           const char *open, const char *close)
{
    evlog_c_expect(compiler, open);
    evlog_c_expect(compiler, open);
    do {
        if (compiler->lexer.kind == TOKEN_WORD)
            attribute(compiler, attributes);
    } while (evlog_c_take(compiler, ","));
    evlog_c_expect(compiler, close);
    evlog_c_expect(compiler, close);
}

bool evlog_c_starts_attribute(struct span token)
{
    return evlog_c_is_among(token, "__attribute__ __attribute _Alignas alignas __aligned __packed");
}

static bool at_double_bracket(struct compiler *compiler)
{
    enum token_kind kind;

    return token_is(compiler, "[") && evlog_c_is_among(evlog_c_peek(compiler, &kind), "[");
}

bool evlog_c_attributes(struct compiler *compiler, struct attributes *attributes)
{
    for (bool found = false;; found = true) {
        if (evlog_c_take(compiler, "__attribute__ __attribute"))
            attribute_list(compiler, attributes, "(", ")");
        else if (evlog_c_take(compiler, "_Alignas alignas __aligned"))
            align(compiler, attributes);
        else if (evlog_c_take(compiler, "__packed"))
            attributes->packed = true;
        else if (at_double_bracket(compiler))
            attribute_list(compiler, attributes, "[", "]");
        else
            return found;
    }
}
