#include "writer/types/compile.h"

#include "base/pages.h"
#include "base/quantity.h"
#include "writer/types/parser.h"

#include <errno.h>

typedef void step(struct compiler *compiler, void *argument);

/* Runs a step, and returns false if it failed. */
static bool attempt(struct compiler *compiler, step *run, void *argument)
{
    compiler->nesting = 0;
    if (setjmp(compiler->escape))
        return false;
    run(compiler, argument);
    return true;
}

static void start(struct compiler *compiler, void *text)
{
    evlog_c_start(compiler, text);
}

static void read_definition(struct compiler *compiler, void *unused)
{
    (void)unused;
    evlog_c_declaration(compiler, NULL);
}

/* Skips the definition that has just failed to compile, and remembers its text and its error. */
static void reject_definition(struct compiler *compiler, void *start_lexer)
{
    struct reject *reject = evlog_c_allocate(compiler, sizeof *reject);
    const uint8_t *first;

    memcpy(reject->cause, compiler->error, sizeof reject->cause);
    compiler->lexer = reject->start = *(struct lexer *)start_lexer;
    first = compiler->lexer.token_place;
    do
        evlog_c_skip(compiler);
    while (compiler->lexer.kind != TOKEN_END && !token_is(compiler, ";"));
    reject->text = (struct span){first, (size_t)(compiler->lexer.token_place - first)};
    reject->next = compiler->rejects;
    compiler->rejects = reject;
}

/* Each source file that includes a header brings a copy of the header's texts. */
static void start_if_new(struct compiler *compiler, void *argument)
{
    const struct types_text *text = argument;

    compiler->lexer.source = *text;
    compiler->lexer.kind = TOKEN_END;
    compiler->declaration = NULL;

    const struct symbol *seen = evlog_c_peek_symbol(compiler, SYMBOL_TEXT, text->text);
    if (seen && seen->origin == text->origin && seen->constant.bits == text->pack)
        return;
    evlog_c_define(compiler, SYMBOL_TEXT, text->text)->constant.bits = text->pack;
    start(compiler, argument);
}

void evlog_compiler_learn(struct compiler *compiler, const struct types_text *text)
{
    struct types_text copy = *text;
    bool readable = attempt(compiler, start_if_new, &copy);

    while (readable && compiler->lexer.kind != TOKEN_END) {
        struct lexer first = compiler->lexer;

        readable = attempt(compiler, read_definition, NULL) ||
                   attempt(compiler, reject_definition, &first);
    }
}

/* A definition may have failed only because one that it needs was in a later text. */
static void retry_rejects(struct compiler *compiler)
{
    for (size_t round = 0, mended = 1; mended && round < MAX_NESTING; round++) {
        struct reject *waiting = NULL;

        /* The list has the last first, and the retries go in the order of the texts. */
        for (struct reject *reject; (reject = compiler->rejects); waiting = reject) {
            compiler->rejects = reject->next;
            reject->next = waiting;
        }
        mended = 0;
        for (struct reject *reject; (reject = waiting);) {
            waiting = reject->next;
            compiler->lexer = reject->start;
            if (attempt(compiler, read_definition, NULL)) {
                mended++;
                continue;
            }
            memcpy(reject->cause, compiler->error, sizeof reject->cause);
            reject->next = compiler->rejects;
            compiler->rejects = reject;
        }
    }
}

struct compiler *evlog_compiler_new(void)
{
    struct compiler *compiler = evlog_pages_new(sizeof *compiler);

    if (compiler)
        evlog_compiler_learn(compiler, &(struct types_text){.text = span_of(evlog_c_system_types)});
    return compiler;
}

void evlog_compiler_free(struct compiler *compiler)
{
    if (compiler)
        evlog_c_free_memory(compiler);
    evlog_pages_free(compiler, sizeof *compiler);
}

const char *evlog_compiler_error(const struct compiler *compiler)
{
    return compiler->out_of_memory ? "there is no memory" : compiler->error;
}

/* Runs a step on a text that the caller has just passed. */
static int read_new(struct compiler *compiler, step *run, struct span *text)
{
    retry_rejects(compiler);

    bool succeeded = attempt(compiler, run, text);
    return compiler->out_of_memory ? -ENOMEM : succeeded ? 0 : -EINVAL;
}

static void start_new(struct compiler *compiler, const struct span *text)
{
    evlog_c_start(compiler, &(struct types_text){.text = *text, .origin = ORIGIN_NEW});
}

static void read_definitions(struct compiler *compiler, void *text)
{
    start_new(compiler, text);
    while (compiler->lexer.kind != TOKEN_END)
        evlog_c_declaration(compiler, NULL);
}

int evlog_compiler_check(struct compiler *compiler, struct span definitions)
{
    return read_new(compiler, read_definitions, &definitions);
}

/* The members may have their braces around them, and what follows the closing one. */
static void close_members(struct compiler *compiler, struct record *members)
{
    evlog_c_expect(compiler, "}");
    evlog_c_attributes(compiler, &members->attributes);
    evlog_c_take(compiler, ";");
    if (compiler->lexer.kind != TOKEN_END)
        evlog_c_fail(compiler, "'%.*s' follows the closing brace", QUOTED(compiler->lexer.token));
}

/* A layout is a list of members. If it has none, it stands for the last struct that it names. */
static void read_layout(struct compiler *compiler, void *argument)
{
    struct span *text = argument;
    struct record members = {0};
    const struct type *named = NULL;
    struct type whole;

    start_new(compiler, text);
    members.attributes.packed = evlog_is_word(compiler->lexer.token, "packed");
    if (members.attributes.packed)
        evlog_c_advance(compiler);

    bool has_braces = evlog_c_take(compiler, "{");
    while (compiler->lexer.kind != TOKEN_END && !(has_braces && token_is(compiler, "}"))) {
        const struct member *last = members.last;
        uint8_t pack = compiler->lexer.source.pack;
        const struct type *type = evlog_c_declaration(compiler, &members);

        if (last && members.last != last && pack != members.pack)
            evlog_c_fail(compiler, "compilers disagree about a #pragma pack inside a struct");
        members.pack = members.last != last ? pack : members.pack;
        if (type && (type->kind == TYPE_RECORD || (type->kind == TYPE_UNUSABLE && !type->reason)))
            named = type;
    }
    if (has_braces)
        close_members(compiler, &members);
    compiler->declaration = NULL;

    bool is_anonymous = members.first && members.first == members.last &&
                        members.first->type->kind == TYPE_RECORD && !members.first->name.size;
    if (!named || (members.first && !is_anonymous)) {
        evlog_c_finish_record(compiler, &members, &whole);
        named = &whole;
    } else if (members.attributes.packed || members.attributes.alignment) {
        evlog_c_fail(compiler,
                     "to pack or align a struct, put the attribute after its closing brace");
    }
    evlog_c_require_usable(compiler, named);
    *text = evlog_c_flatten(compiler, named);
}

int evlog_compiler_lay_out(struct compiler *compiler, struct span layout, struct span *spelling)
{
    *spelling = layout;
    return read_new(compiler, read_layout, spelling);
}
