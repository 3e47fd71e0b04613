/* Declarations: the names that follow a type, and the members and typedefs that they make. */
#include "format/row.h"
#include "writer/types/parser.h"

/* One step from a declaration's type to that of a name, such as "array of" or "pointer to". */
struct derivation {
    struct derivation *next; /* the step that comes after this one */
    enum {
        DERIVE_POINTER,
        DERIVE_ARRAY,
        DERIVE_FUNCTION
    } kind;
    uint32_t length;
};

struct declarator {
    struct span name;
    struct derivation *steps;
    struct attributes attributes;
};

static void add_first_step(struct compiler *compiler, struct declarator *declarator,
                           struct derivation step)
{
    step.next = declarator->steps;
    declarator->steps = evlog_c_allocate(compiler, sizeof step);
    *declarator->steps = step;
}

static bool take_pointers(struct compiler *compiler)
{
    bool found = false;

    while (evlog_c_take(compiler, "*")) {
        enum token_kind kind;

        found = true;
        while (token_is(compiler, "const volatile restrict __restrict __restrict__ _Atomic") &&
               (evlog_c_is_among(evlog_c_peek(compiler, &kind), "* ( )") || kind == TOKEN_WORD))
            evlog_c_advance(compiler);
    }
    if (token_is(compiler, "& &&"))
        evlog_c_fail(compiler, "a reference is not supported; write it as a pointer");
    return found;
}

/* C reads from the name outwards, so the steps are met last first. */
static void read_declarator(struct compiler *compiler, struct declarator *declarator)
{
    bool is_pointer = take_pointers(compiler);
    enum token_kind kind;

    if (evlog_c_starts_attribute(compiler->lexer.token))
        evlog_c_fail(compiler, "an attribute must stand before the type or after the name");
    if (token_is(compiler, "(") && evlog_c_is_among(evlog_c_peek(compiler, &kind), "* (")) {
        evlog_c_advance(compiler);
        evlog_c_nest(compiler);
        read_declarator(compiler, declarator);
        compiler->nesting--;
        evlog_c_expect(compiler, ")");
    } else if (compiler->lexer.kind == TOKEN_WORD) {
        declarator->name = compiler->lexer.token;
        evlog_c_advance(compiler);
    }
    for (;;) {
        struct derivation step = {.kind = DERIVE_FUNCTION};

        evlog_c_attributes(compiler, &declarator->attributes);
        if (evlog_c_take(compiler, "[")) {
            step.kind = DERIVE_ARRAY;
            if (!token_is(compiler, "]"))
                step.length = evlog_c_count(compiler, "to fit in the largest payload, a length",
                                            ROW_MAX_PAYLOAD);
            evlog_c_expect(compiler, "]");
        } else if (token_is(compiler, "(")) {
            evlog_c_skip(compiler);
        } else {
            break;
        }
        add_first_step(compiler, declarator, step);
    }
    if (is_pointer)
        add_first_step(compiler, declarator, (struct derivation){.kind = DERIVE_POINTER});
}

static struct type *derive(struct compiler *compiler, struct type *type,
                           const struct declarator *declarator)
{
    for (const struct derivation *step = declarator->steps; step; step = step->next)
        type =
            step->kind == DERIVE_POINTER ? evlog_c_scalar(compiler, FIELD_PTR)
            : step->kind == DERIVE_ARRAY
                ? evlog_c_array(compiler, type, step->length)
                : evlog_c_unusable(compiler, declarator->name.size ? declarator->name : type->name,
                                   "is a function or a macro, and not a field");
    return type;
}

struct type *evlog_c_type_name(struct compiler *compiler)
{
    struct specifiers specifiers = {0};
    struct declarator declarator = {0};

    evlog_c_specifiers(compiler, &specifiers);
    if (!specifiers.type)
        evlog_c_fail(compiler, "a type is missing");
    evlog_c_nest(compiler);
    read_declarator(compiler, &declarator);
    compiler->nesting--;
    if (declarator.name.size)
        evlog_c_fail(compiler, "'%.*s' has no place in a type", QUOTED(declarator.name));
    return derive(compiler, specifiers.type, &declarator);
}

static void define_type(struct compiler *compiler, struct span name, struct type *type,
                        uint32_t alignment)
{
    /* Only a tag can be defined after a typedef has named it. */
    if (alignment || (type->kind == TYPE_UNUSABLE && !type->reason &&
                      !evlog_c_peek_symbol(compiler, SYMBOL_TAG, type->name)))
        evlog_c_require_usable(compiler, type);
    if (alignment) {
        struct type *aligned = evlog_c_allocate(compiler, sizeof *aligned);

        *aligned = *type;
        aligned->alignment = alignment;
        aligned->fingerprint += alignment;
        type = aligned;
    }
    evlog_c_define(compiler, SYMBOL_TYPEDEF, name)->type = type;
}

static struct member *add_member(struct compiler *compiler, struct record *record,
                                 const struct declarator *declarator, const struct type *type)
{
    struct member *member = evlog_c_allocate(compiler, sizeof *member);

    evlog_c_require_usable(compiler, type);
    *member = (struct member){
        .name = declarator->name, .type = type, .attributes = declarator->attributes};
    *(record->last ? &record->last->next : &record->first) = member;
    return record->last = member;
}

static void read_width(struct compiler *compiler, struct member *member)
{
    const struct type *type = member->type;

    if (type->kind != TYPE_SCALAR ||
        (type->scalar > FIELD_I64 && type->scalar != FIELD_BOOL && type->scalar != FIELD_CHARS))
        evlog_c_fail(compiler, "only an integer can be a bit-field");
    member->is_bit_field = true;
    member->bit_count = (uint8_t)evlog_c_count(compiler, "the width of this bit-field",
                                               type->scalar == FIELD_BOOL ? 1 : 8 * type->size);
    evlog_c_attributes(compiler, &member->attributes);
    if (member->name.size && !member->bit_count)
        evlog_c_fail(compiler, "a bit-field with a name needs at least one bit");
    if (member->attributes.alignment || type->alignment != type->size)
        evlog_c_fail(compiler, "compilers disagree about a bit-field that has an alignment");
}

/*
 * An unknown macro like PACKED after a struct's body would be read as a name, and its effect on the
 * layout would be lost silently. So such a name is refused.
 */
static void refuse_macro(struct compiler *compiler, struct span name)
{
    static const char *const parts[] = {"PACK",    "ALIGN",   "__pack",
                                        "__align", "_packed", "_aligned"};

    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        if (memmem(name.data, name.size, parts[i], strlen(parts[i])) &&
            (i < 2 || *name.data == '_'))
            evlog_c_fail(compiler,
                         "'%.*s' seems to be a macro; write the attribute that it stands for",
                         QUOTED(name));
}

/* Reads what follows a "=". The value is kept only if it may be the length of an array. */
static void read_initializer(struct compiler *compiler, const struct specifiers *specifiers,
                             struct span name, const struct type *type)
{
    if (specifiers->is_static && type->kind == TYPE_SCALAR && type->scalar <= FIELD_I64 &&
        !token_is(compiler, "{")) {
        struct constant value = evlog_c_expression(compiler);

        evlog_c_define(compiler, SYMBOL_CONSTANT, name)->constant = value;
    }
    while (compiler->lexer.kind != TOKEN_END && !token_is(compiler, ", ; }"))
        evlog_c_skip(compiler);
}

/* A function that has a body takes no room, and cannot be a macro that stands for members. */
static bool skip_function_body(struct compiler *compiler, const struct declarator *declarator)
{
    const struct derivation *last = declarator->steps;

    while (last && last->next)
        last = last->next;
    if (!last || last->kind != DERIVE_FUNCTION || !declarator->name.size)
        return false;
    while (evlog_c_take(compiler, "const noexcept"))
        continue;
    if (!token_is(compiler, "{"))
        return false;
    evlog_c_skip(compiler);
    return true;
}

/* Returns false if that has ended the declaration. */
static bool declare(struct compiler *compiler, const struct specifiers *specifiers,
                    struct record *record)
{
    struct declarator declarator = {.attributes = specifiers->attributes};

    read_declarator(compiler, &declarator);
    if (skip_function_body(compiler, &declarator))
        return false;

    struct type *type = derive(compiler, specifiers->type, &declarator);
    if (!declarator.name.size && (specifiers->is_typedef || !token_is(compiler, ":"))) {
        if (type->reason)
            evlog_c_require_usable(compiler, type);
        evlog_c_fail(compiler, "a field needs a type and a name, as in 'u32 fd'");
    }
    if (specifiers->is_typedef) {
        define_type(compiler, declarator.name, type, declarator.attributes.alignment);
    } else if (record && !specifiers->is_static) {
        if (specifiers->has_body && declarator.name.size)
            refuse_macro(compiler, declarator.name);
        if (!declarator.name.size && type->kind == TYPE_UNUSABLE)
            evlog_c_fail(compiler, "a field is not of the form 'type name'");

        struct member *member = add_member(compiler, record, &declarator, type);
        if (evlog_c_take(compiler, ":"))
            read_width(compiler, member);
    }
    if (evlog_c_take(compiler, "=") || token_is(compiler, "{"))
        read_initializer(compiler, specifiers, declarator.name, type);
    return true;
}

/* After a comma: tells "u32 a, u64 b", which starts anew, from "int x, y". */
static __attribute__((noinline)) bool at_another_name(struct compiler *compiler)
{
    enum token_kind kind;

    if (compiler->lexer.kind != TOKEN_WORD)
        return token_is(compiler, "* ( :");

    struct span next = evlog_c_peek(compiler, &kind);
    if (evlog_c_is_among(next, "* :: < {") ||
        (kind == TOKEN_WORD && !evlog_c_starts_attribute(next)))
        return evlog_c_is_among(next, "{") && !evlog_c_starts_type(compiler);
    /*
     * A lone type is taken as a member whose name is missing. "ptr" and "byte" are exceptions,
     * since they are common names too.
     */
    return !evlog_c_starts_attribute(compiler->lexer.token) &&
           (token_is(compiler, "ptr byte") || !evlog_c_builtin(compiler, compiler->lexer.token)) &&
           !token_is(compiler, "char short int long signed unsigned float double");
}

/* Takes a declaration that has no type before its names. Returns false if there is none here. */
static bool take_special(struct compiler *compiler)
{
    enum token_kind kind;

    if (evlog_c_take(compiler, "; ,"))
        return true;
    if (token_is(compiler, "public private protected") &&
        evlog_c_is_among(evlog_c_peek(compiler, &kind), ":")) {
        evlog_c_advance(compiler);
        evlog_c_advance(compiler);
        return true;
    }
    if (evlog_c_take(compiler, "_Static_assert static_assert")) {
        evlog_c_skip(compiler);
        return true;
    }
    if (!evlog_c_take(compiler, "using"))
        return false;

    struct span name = compiler->lexer.token;
    evlog_c_advance(compiler);
    evlog_c_expect(compiler, "=");
    define_type(compiler, name, evlog_c_type_name(compiler), 0);
    return true;
}

static bool at_end(const struct compiler *compiler)
{
    return compiler->lexer.kind == TOKEN_END || token_is(compiler, "; }");
}

/* A declaration that names nothing defines or mentions a type, or is an anonymous member. */
static void declare_nothing(struct compiler *compiler, const struct specifiers *specifiers,
                            struct record *record)
{
    const struct type *type = specifiers->type;

    if (specifiers->has_body && !specifiers->has_tag && type->kind == TYPE_RECORD && record)
        add_member(compiler, record, &(struct declarator){.attributes = specifiers->attributes},
                   type);
    else if (specifiers->has_body || specifiers->has_tag)
        return;
    else if (type->kind == TYPE_UNUSABLE && !type->reason)
        evlog_c_require_usable(compiler, type);
    else if (type->kind != TYPE_RECORD || compiler->nesting)
        evlog_c_fail(compiler, "a field needs a type and a name, as in 'u32 fd'");
}

struct type *evlog_c_declaration(struct compiler *compiler, struct record *record)
{
    struct specifiers specifiers = {0};

    compiler->declaration = token_is(compiler, "; ,") ? NULL : compiler->lexer.token_place;
    if (take_special(compiler))
        return NULL;
    evlog_c_specifiers(compiler, &specifiers);
    if (!specifiers.type) {
        /* What followed a struct's closing brace may be pasted after its members. */
        if (!record || compiler->nesting || !at_end(compiler) ||
            !(specifiers.attributes.packed || specifiers.attributes.alignment))
            evlog_c_fail(compiler, "a field is not of the form 'type name'");
        record->attributes.packed |= specifiers.attributes.packed;
        record->attributes.alignment = specifiers.attributes.alignment;
        return NULL;
    }
    if (at_end(compiler)) {
        declare_nothing(compiler, &specifiers, record);
        return specifiers.type;
    }
    for (;;) {
        if (!declare(compiler, &specifiers, record))
            return NULL;
        if (!evlog_c_take(compiler, ","))
            break;
        if (!at_another_name(compiler))
            return specifiers.type;
    }
    if (!at_end(compiler))
        evlog_c_expect(compiler, ";");
    return specifiers.type;
}
