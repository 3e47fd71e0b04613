/* The part of a declaration that comes before its names: "const unsigned long", "struct x {...}".
 */
#include "format/row.h"
#include "writer/types/parser.h"

#define TAG_WORDS "struct union enum class"
#define INTEGER_WORDS "char short int long signed unsigned __signed__"
#define NUMBER_WORDS INTEGER_WORDS " float double __int128 _Complex complex"
#define IGNORED_WORDS \
    "const volatile __const __volatile__ mutable extern inline __inline __inline__ __extension__"

/* The keywords that make up an arithmetic type, in whatever order they come. */
struct keywords {
    unsigned count, longs;
    bool has_int, is_short, is_char, is_signed, is_unsigned, is_float, is_double;
    const char *unsupported;
};

static void add_keyword(struct compiler *compiler, struct keywords *words)
{
    words->count++;
    words->longs += token_is(compiler, "long");
    words->has_int |= token_is(compiler, "int");
    words->is_short |= token_is(compiler, "short");
    words->is_char |= token_is(compiler, "char");
    words->is_signed |= token_is(compiler, "signed __signed__");
    words->is_unsigned |= token_is(compiler, "unsigned");
    words->is_float |= token_is(compiler, "float");
    words->is_double |= token_is(compiler, "double");
    if (token_is(compiler, "__int128 _Complex complex"))
        words->unsupported = token_is(compiler, "__int128") ? "__int128" : "_Complex";
    evlog_c_advance(compiler);
}

static struct type *keyword_type(struct compiler *compiler, const struct keywords *words)
{
    unsigned has_sign = words->is_signed || words->is_unsigned;

    if (words->unsupported || (words->is_double && words->longs))
        return evlog_c_unusable(compiler,
                                span_of(words->unsupported ? words->unsupported : "long double"),
                                "is not supported");
    if (words->count == 1 && (words->is_float || words->is_double || words->is_char))
        return evlog_c_scalar(compiler, words->is_char    ? FIELD_CHARS
                                        : words->is_float ? FIELD_F32
                                                          : FIELD_F64);

    unsigned size_words = words->longs ? words->longs : words->is_short;
    if (words->longs > 2 ||
        words->count != has_sign + (words->is_char ? 1 : words->has_int + size_words))
        evlog_c_fail(compiler, "these words make no type");

    size_t size = words->is_char ? 1 : words->is_short ? 2 : words->longs ? sizeof(long) : 4;
    return evlog_c_scalar(compiler, integer_type(size, !words->is_unsigned));
}

static void record_body(struct compiler *compiler, struct type *type, struct record *record)
{
    const uint8_t *declaration = compiler->declaration;

    if (token_is(compiler, ":"))
        evlog_c_fail(compiler, "a base class is not supported; list its members");
    record->pack = compiler->lexer.source.pack;
    evlog_c_expect(compiler, "{");
    while (compiler->lexer.kind != TOKEN_END && !token_is(compiler, "}"))
        evlog_c_declaration(compiler, record);
    compiler->declaration = declaration;
    if (record->pack != compiler->lexer.source.pack)
        evlog_c_fail(compiler, "compilers disagree about a #pragma pack inside a struct");
    evlog_c_expect(compiler, "}");
    evlog_c_attributes(compiler, &record->attributes);
    evlog_c_finish_record(compiler, record, type);
}

/* The type that a tag stands for. A definition fills in one that has only been mentioned. */
static struct type *tagged_type(struct compiler *compiler, struct span tag, bool is_definition)
{
    struct symbol *symbol = evlog_c_peek_symbol(compiler, SYMBOL_TAG, tag);

    if (symbol && !is_definition)
        return symbol->rival && !token_is(compiler, "*")
                   ? evlog_c_find(compiler, SYMBOL_TAG, tag)->type
                   : symbol->type;
    if (!symbol || symbol->type->kind != TYPE_UNUSABLE || symbol->type->reason) {
        struct type *type = evlog_c_unusable(compiler, tag, NULL);

        symbol = evlog_c_define(compiler, SYMBOL_TAG, tag);
        symbol->type = type;
    }
    symbol->origin = is_definition ? compiler->lexer.source.origin : ORIGIN_SYSTEM;
    return symbol->type;
}

/* In "enum op : 3" the colon starts the width of a bit-field, and not the enum's integer. */
static __attribute__((noinline)) bool at_base(struct compiler *compiler)
{
    enum token_kind kind;

    if (!token_is(compiler, ":"))
        return false;

    struct span next = evlog_c_peek(compiler, &kind);
    return kind == TOKEN_WORD && !evlog_c_peek_symbol(compiler, SYMBOL_CONSTANT, next);
}

static void tagged(struct compiler *compiler, struct specifiers *specifiers)
{
    struct record record = {.is_union = token_is(compiler, "union")};
    bool is_enum = token_is(compiler, "enum");

    evlog_c_advance(compiler);

    bool is_scoped = is_enum && evlog_c_take(compiler, "class struct");
    evlog_c_attributes(compiler, &record.attributes);

    struct span tag = compiler->lexer.token;
    specifiers->has_tag = compiler->lexer.kind == TOKEN_WORD;
    if (specifiers->has_tag)
        evlog_c_advance(compiler);
    specifiers->has_body = token_is(compiler, "{") || at_base(compiler);
    if (!specifiers->has_tag && !specifiers->has_body)
        evlog_c_expect(compiler, "{");
    specifiers->type = specifiers->has_tag ? tagged_type(compiler, tag, specifiers->has_body)
                                           : evlog_c_unusable(compiler, span_of(""), NULL);
    if (specifiers->has_body && is_enum)
        evlog_c_enum_body(compiler, specifiers->type, record.attributes, is_scoped);
    else if (specifiers->has_body)
        record_body(compiler, specifiers->type, &record);
}

static struct type *atomic(struct compiler *compiler, struct type *type)
{
    if (type->kind == TYPE_ARRAY || type->kind == TYPE_RECORD)
        return evlog_c_unusable(compiler, span_of("_Atomic"), "is supported only on numbers");
    return type;
}

static void close_template(struct compiler *compiler)
{
    /* The first half of ">>" closes this one, and the second stays for the next. */
    if (token_is(compiler, ">>"))
        compiler->lexer.token.size = 1;
    else
        evlog_c_expect(compiler, ">");
}

static struct type *template_type(struct compiler *compiler, struct span name, bool is_standard)
{
    struct type *type;

    if (is_standard && evlog_c_is_among(name, "atomic")) {
        type = atomic(compiler, evlog_c_type_name(compiler));
    } else if (is_standard && evlog_c_is_among(name, "array")) {
        type = evlog_c_type_name(compiler);
        evlog_c_expect(compiler, ",");
        type = evlog_c_array(compiler, type,
                             evlog_c_template_count(compiler, "a length", ROW_MAX_PAYLOAD));
    } else {
        for (long open = 1; (open += token_is(compiler, "<")) > 1 || !token_is(compiler, "> >>");) {
            open -= token_is(compiler, "> >>") ? (long)compiler->lexer.token.size : 0;
            if (open < 1) {
                compiler->lexer.token.size = 1;
                break;
            }
            evlog_c_skip(compiler);
        }
        type = evlog_c_unusable(compiler, name, "is a template, which is not supported");
    }
    close_template(compiler);
    return type;
}

/* C++ lets a tag stand alone. The system's names come last, so that a program may redefine them. */
static struct type *find_type(struct compiler *compiler, struct span name, bool may_be_builtin)
{
    const struct symbol *symbol = evlog_c_find(compiler, SYMBOL_TYPEDEF, name);
    struct type *builtin = !symbol && may_be_builtin ? evlog_c_builtin(compiler, name) : NULL;

    if (!symbol && !builtin)
        symbol = evlog_c_find(compiler, SYMBOL_TAG, name);
    return symbol ? symbol->type : builtin;
}

static struct type *named_type(struct compiler *compiler)
{
    struct span name = compiler->lexer.token, space = {0};

    for (evlog_c_advance(compiler); evlog_c_take(compiler, "::"); evlog_c_advance(compiler)) {
        space = name;
        name = compiler->lexer.token;
    }

    bool is_standard = !space.size || evlog_c_is_among(space, "std");
    if (evlog_c_take(compiler, "<"))
        return template_type(compiler, name, is_standard);

    struct type *type = find_type(compiler, name, is_standard);
    if (type)
        return type;
    return evlog_c_unusable(compiler, name,
                            space.size && is_standard ? "is a class of the C++ library, whose "
                                                        "contents are not supported"
                                                      : NULL);
}

bool evlog_c_starts_type(struct compiler *compiler)
{
    return compiler->lexer.kind == TOKEN_WORD &&
           (token_is(compiler, TAG_WORDS " " NUMBER_WORDS " " IGNORED_WORDS " std _Atomic") ||
            find_type(compiler, compiler->lexer.token, true));
}

/* After a type, the last word is the field's name even if it is a keyword, as in "u32 static". */
static __attribute__((noinline)) bool at_last_word(struct compiler *compiler)
{
    enum token_kind kind;
    struct span next = evlog_c_peek(compiler, &kind);

    return kind == TOKEN_END || evlog_c_is_among(next, ", ; [");
}

void evlog_c_specifiers(struct compiler *compiler, struct specifiers *specifiers)
{
    struct keywords keywords = {0};
    bool is_atomic = false;

    evlog_c_nest(compiler);
    for (;;) {
        bool has_type = specifiers->type || keywords.count;

        if (evlog_c_attributes(compiler, &specifiers->attributes) ||
            (!has_type && evlog_c_take(compiler, "::")))
            continue;
        if (compiler->lexer.kind != TOKEN_WORD)
            break;
        if (!specifiers->type && token_is(compiler, NUMBER_WORDS) &&
            !(token_is(compiler, "complex") && at_last_word(compiler))) {
            add_keyword(compiler, &keywords);
            continue;
        }
        if (has_type && at_last_word(compiler))
            break;
        if (token_is(compiler, "virtual template namespace typeof __typeof__ decltype _Pragma"))
            evlog_c_fail(compiler, "'%.*s' is not supported", QUOTED(compiler->lexer.token));
        specifiers->is_typedef |= token_is(compiler, "typedef");
        specifiers->is_static |= token_is(compiler, "static constexpr");
        if (evlog_c_take(compiler, "typedef static constexpr " IGNORED_WORDS))
            continue;
        if (evlog_c_take(compiler, "_Atomic")) {
            is_atomic = true;
            if (!has_type && evlog_c_take(compiler, "(")) {
                specifiers->type = evlog_c_type_name(compiler);
                evlog_c_expect(compiler, ")");
            }
        } else if (has_type) {
            break;
        } else if (token_is(compiler, TAG_WORDS)) {
            tagged(compiler, specifiers);
        } else {
            specifiers->type = named_type(compiler);
        }
    }
    if (keywords.count)
        specifiers->type = keyword_type(compiler, &keywords);
    if (is_atomic && specifiers->type)
        specifiers->type = atomic(compiler, specifiers->type);
    compiler->nesting--;
}
