/*
 * What the parts of the compiler of layouts share. Text passes through tokens.c, declarations.c and
 * expressions.c, and becomes types, which types.c lays out and flatten.c turns into fields.
 *
 * A failure leaves by longjmp() to compile.c. That is safe because nothing here owns anything:
 * all memory is the compiler's, and is freed with it.
 */
#ifndef EVLOG_WRITER_TYPES_PARSER_H
#define EVLOG_WRITER_TYPES_PARSER_H

#include "writer/types/compile.h"

#include <setjmp.h>

/* It bounds the recursion, so that the smallest stack that a thread can have is enough. */
#define MAX_NESTING 16
#define MAX_MACRO_DEPTH 8
#define MAX_PACK_DEPTH 8
#define SYMBOL_BUCKETS 1024

/* The arguments for "%.*s". */
#define QUOTED(span) (int)((span).size < 64 ? (span).size : 64), (const char *)(span).data

enum token_kind {
    TOKEN_END,
    TOKEN_WORD,
    TOKEN_NUMBER,
    TOKEN_QUOTED,
    TOKEN_MARK
};

/* A place in a text. A copy of it can be gone back to. */
struct lexer {
    enum token_kind kind;
    struct span token;
    struct types_text source;
    const uint8_t *token_place; /* in the source, even if the token comes from a macro */
    struct input {
        struct cursor cursor;
        const struct symbol *macro;
    } inputs[MAX_MACRO_DEPTH + 1]; /* the source, and then the macros that are being expanded */
    uint8_t depth;
    uint8_t pushed_count;
    uint8_t pushed_packs[MAX_PACK_DEPTH];
};

enum type_kind {
    TYPE_UNUSABLE, /* not defined, or of a kind that no field can show; a pointer to it is fine */
    TYPE_SCALAR,
    TYPE_ARRAY,
    TYPE_RECORD /* a struct or a union */
};

struct type {
    enum type_kind kind;
    uint32_t size;
    uint32_t alignment;
    uint32_t nesting;
    uint64_t fingerprint; /* equal for types that have the same fields */

    struct span name;   /* of an unusable type, for the message */
    const char *reason; /* why it is unusable, or NULL if it is only not defined */

    enum field_type scalar;
    struct span labels;

    const struct type *element;
    uint32_t length; /* 0 for [] */

    struct member *members;
    bool packed;
};

struct attributes {
    bool packed;
    uint32_t alignment; /* 0 if none is given */
};

struct member {
    struct member *next;
    struct span name; /* empty for an anonymous struct or union, and for a bit-field that pads */
    const struct type *type;
    struct attributes attributes;
    bool is_bit_field;
    uint8_t bit_count;
    uint32_t bit_offset; /* from the start of its record */
};

/* A struct or union that is being read. */
struct record {
    struct member *first, *last;
    struct attributes attributes;
    bool is_union;
    uint8_t pack;
};

/* An integer, with its type in C: int, unsigned, long or unsigned long. */
struct constant {
    uint64_t bits; /* extended to 64 as its type says */
    bool is_unsigned;
    bool is_long;
};

enum symbol_kind {
    SYMBOL_TAG,
    SYMBOL_TYPEDEF,
    SYMBOL_CONSTANT,
    SYMBOL_MACRO,
    SYMBOL_TEXT /* a whole text, which need not be read again */
};

struct symbol {
    struct symbol *next;
    enum symbol_kind kind;
    enum types_origin origin;
    struct span name;
    const struct symbol *rival; /* another definition that a caller may as well have meant */
    struct type *type;
    struct constant constant;
    struct span body;
};

/* A definition that could not be used. */
struct reject {
    struct reject *next;
    struct lexer start;
    struct span text;
    char cause[TYPES_ERROR_SIZE];
};

struct compiler {
    struct lexer lexer;
    const uint8_t *declaration; /* where the one that is being read starts, for messages */
    unsigned nesting;
    unsigned expansions;
    struct symbol *symbols[SYMBOL_BUCKETS];
    struct reject *rejects;
    struct arena_block *memory;

    jmp_buf escape;
    bool out_of_memory;
    char error[TYPES_ERROR_SIZE];
};

/* symbols.c */
__attribute__((noreturn, format(printf, 2, 3))) void evlog_c_fail(struct compiler *compiler,
                                                                  const char *format, ...);
__attribute__((noreturn)) void evlog_c_fail_undefined(struct compiler *compiler, const char *what,
                                                      struct span name);
void *evlog_c_allocate(struct compiler *compiler, size_t size); /* zeroed */
void evlog_c_free_memory(struct compiler *compiler);
void evlog_c_nest(struct compiler *compiler); /* the caller lowers `nesting` when it is done */
struct symbol *evlog_c_define(struct compiler *compiler, enum symbol_kind kind, struct span name);
struct symbol *evlog_c_peek_symbol(struct compiler *compiler, enum symbol_kind kind,
                                   struct span name);
/* Like the last, but fails if the name has two meanings. */
struct symbol *evlog_c_find(struct compiler *compiler, enum symbol_kind kind, struct span name);

/* tokens.c. Wherever `words` is a parameter, it is a list with spaces between. */
void evlog_c_start(struct compiler *compiler, const struct types_text *text);
void evlog_c_advance(struct compiler *compiler);
struct span evlog_c_peek(struct compiler *compiler, enum token_kind *kind);
bool evlog_c_is_among(struct span token, const char *words);
bool evlog_c_take(struct compiler *compiler, const char *words);
void evlog_c_expect(struct compiler *compiler, const char *word);
/* Passes one token, or all of a bracketed group that starts here. */
void evlog_c_skip(struct compiler *compiler);

static inline bool token_is(const struct compiler *compiler, const char *words)
{
    return evlog_c_is_among(compiler->lexer.token, words);
}

/* expressions.c */
struct constant evlog_c_expression(struct compiler *compiler);
uint32_t evlog_c_count(struct compiler *compiler, const char *what, uint32_t most);
/* The same between < and >, where a > is no operator. */
uint32_t evlog_c_template_count(struct compiler *compiler, const char *what, uint32_t most);

static inline bool is_negative(struct constant constant)
{
    return !constant.is_unsigned && (int64_t)constant.bits < 0;
}

/* attributes.c: takes any that stand here, and returns whether there were some. */
bool evlog_c_attributes(struct compiler *compiler, struct attributes *attributes);
bool evlog_c_starts_attribute(struct span token);

/* specifiers.c */
struct specifiers {
    struct type *type;
    struct attributes attributes;
    bool is_typedef;
    bool is_static;
    bool has_body;
    bool has_tag;
};
void evlog_c_specifiers(struct compiler *compiler, struct specifiers *specifiers);
bool evlog_c_starts_type(struct compiler *compiler);

/* enums.c: reads from after the tag. */
void evlog_c_enum_body(struct compiler *compiler, struct type *type, struct attributes attributes,
                       bool is_scoped);

/* declarations.c. With a record, a declaration's variables become its members. */
struct type *evlog_c_declaration(struct compiler *compiler, struct record *record);
struct type *evlog_c_type_name(struct compiler *compiler);

/* types.c */
extern const char evlog_c_system_types[];
struct type *evlog_c_builtin(struct compiler *compiler, struct span name); /* or NULL */
struct type *evlog_c_scalar(struct compiler *compiler, enum field_type scalar);
struct type *evlog_c_unusable(struct compiler *compiler, struct span name, const char *reason);
struct type *evlog_c_array(struct compiler *compiler, const struct type *element, uint32_t length);
void evlog_c_require_usable(struct compiler *compiler, const struct type *type);
void evlog_c_finish_record(struct compiler *compiler, const struct record *record,
                           struct type *type);

static inline enum field_type integer_type(size_t size, bool is_signed)
{
    return (enum field_type)((is_signed ? FIELD_I8 : FIELD_U8) + __builtin_ctzl(size));
}

/* flatten.c */
struct span evlog_c_flatten(struct compiler *compiler, const struct type *record);

#endif
