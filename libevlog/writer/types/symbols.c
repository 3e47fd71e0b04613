/* The compiler's memory, the names that it knows, and its way of failing. */
#include "base/hash.h"
#include "base/pages.h"
#include "writer/types/parser.h"

#include <stdarg.h>
#include <stdio.h>

#define ARENA_BLOCK_SIZE (64 << 10)
#define MOST_QUOTED 56

struct arena_block {
    struct arena_block *earlier;
    size_t size;
    size_t used;
};

void *evlog_c_allocate(struct compiler *compiler, size_t size)
{
    struct arena_block *block = compiler->memory;

    size = (size + 7) & ~(size_t)7;
    if (!block || block->used + size > block->size) {
        block = evlog_pages_new(ARENA_BLOCK_SIZE + size);
        compiler->out_of_memory |= !block;
        if (!block)
            evlog_c_fail(compiler, "there is no memory");
        *block = (struct arena_block){compiler->memory, ARENA_BLOCK_SIZE + size, sizeof *block};
        compiler->memory = block;
    }
    block->used += size;
    return (char *)block + block->used - size;
}

void evlog_c_free_memory(struct compiler *compiler)
{
    for (struct arena_block *block; (block = compiler->memory);) {
        compiler->memory = block->earlier;
        evlog_pages_free(block, block->size);
    }
}

/* Writes the start of the declaration that is being read, on one line. Returns its length. */
static size_t quote_declaration(const struct compiler *compiler, char *to)
{
    const struct lexer *lexer = &compiler->lexer;
    size_t size = 0;

    for (const uint8_t *at = compiler->declaration;
         at && at < lexer->inputs[0].cursor.end && size < MOST_QUOTED; at++) {
        if (size && at >= lexer->token_place && strchr(",;\n", *at))
            break;
        if (*at > ' ')
            to[size++] = (char)*at;
        else if (size && to[size - 1] != ' ')
            to[size++] = ' ';
    }
    return size - (size && to[size - 1] == ' ');
}

void evlog_c_fail(struct compiler *compiler, const char *format, ...)
{
    char quote[MOST_QUOTED];
    int quoted = (int)quote_declaration(compiler, quote);
    int size =
        quoted ? snprintf(compiler->error, TYPES_ERROR_SIZE, "at '%.*s': ", quoted, quote) : 0;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(compiler->error + size, TYPES_ERROR_SIZE - (size_t)size, format, arguments);
    va_end(arguments);
    longjmp(compiler->escape, 1);
}

static bool is_word_byte(uint8_t byte)
{
    return byte == '_' || (byte >= '0' && byte <= '9') ||
           ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z');
}

/* Whether the text looks as if it defines the name: a body, a value or the end follows it. */
static bool seems_to_define(struct span text, struct span name)
{
    const uint8_t *end = text.data + text.size;

    for (const uint8_t *at = text.data; (at = memmem(at, (size_t)(end - at), name.data, name.size));
         at++) {
        const uint8_t *next = at + name.size;

        while (next < end && *next <= ' ')
            next++;
        if ((at == text.data || !is_word_byte(at[-1])) && (next == end || strchr("{:=,;}", *next)))
            return true;
    }
    return false;
}

void evlog_c_fail_undefined(struct compiler *compiler, const char *what, struct span name)
{
    for (const struct reject *reject = compiler->rejects; reject; reject = reject->next)
        if (name.size && seems_to_define(reject->text, name)) {
            compiler->declaration = NULL;
            evlog_c_fail(compiler, "'%.*s' cannot be used: %s", QUOTED(name), reject->cause);
        }
    evlog_c_fail(compiler,
                 "the %s '%.*s' is not known; put its definition first, or in EVLOG_TYPES", what,
                 QUOTED(name));
}

void evlog_c_nest(struct compiler *compiler)
{
    if (++compiler->nesting > MAX_NESTING)
        evlog_c_fail(compiler, "this is nested over %d deep", MAX_NESTING);
}

static struct symbol **bucket_of(struct compiler *compiler, struct span name)
{
    return &compiler->symbols[hash_bytes(name.data, name.size) % SYMBOL_BUCKETS];
}

/* Of several definitions, the one of the latest origin holds, and of those the last. */
struct symbol *evlog_c_peek_symbol(struct compiler *compiler, enum symbol_kind kind,
                                   struct span name)
{
    struct symbol *best = NULL;

    for (struct symbol *symbol = *bucket_of(compiler, name); symbol; symbol = symbol->next)
        if (symbol->kind == kind && symbol->name.size == name.size &&
            (!name.size || !memcmp(symbol->name.data, name.data, name.size))) {
            if (symbol->origin == compiler->lexer.source.origin)
                return symbol;
            best = !best || symbol->origin > best->origin ? symbol : best;
        }
    return best;
}

struct symbol *evlog_c_define(struct compiler *compiler, enum symbol_kind kind, struct span name)
{
    enum types_origin origin = compiler->lexer.source.origin;
    const struct symbol *earlier = evlog_c_peek_symbol(compiler, kind, name);
    struct symbol *symbol = evlog_c_allocate(compiler, sizeof *symbol);
    struct symbol **bucket = bucket_of(compiler, name);

    *symbol = (struct symbol){.next = *bucket, .kind = kind, .origin = origin, .name = name};
    /*
     * The texts of EVLOG_TYPES come from many scopes in no chosen order, so a later definition
     * there does not simply replace an earlier one. Both are kept, as rivals.
     */
    if (earlier && earlier->origin == origin &&
        (origin == ORIGIN_OTHER_FILE || origin == ORIGIN_SAME_FILE))
        symbol->rival = earlier;
    return *bucket = symbol;
}

struct symbol *evlog_c_find(struct compiler *compiler, enum symbol_kind kind, struct span name)
{
    struct symbol *symbol = evlog_c_peek_symbol(compiler, kind, name);

    for (const struct symbol *rival = symbol; rival; rival = rival->rival)
        if (rival->constant.bits != symbol->constant.bits ||
            (symbol->type && rival->type->fingerprint != symbol->type->fingerprint))
            evlog_c_fail(compiler, "EVLOG_TYPES defines '%.*s' twice, in different ways",
                         QUOTED(name));
    return symbol;
}
