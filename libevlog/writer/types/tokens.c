/* Splits C into tokens. It passes over comments, and obeys #define and #pragma pack. */
#include "writer/types/parser.h"

#define MAX_EXPANSIONS 100000

static bool looks_at(const struct cursor *cursor, const char *text)
{
    return cursor_left(cursor) >= strlen(text) && !memcmp(cursor->at, text, strlen(text));
}

static bool pass(struct cursor *cursor, const char *text)
{
    bool found = looks_at(cursor, text);

    cursor->at += found ? strlen(text) : 0;
    return found;
}

/* As for a compiler, a carriage return alone ends a line too. */
static bool at_line_end(const struct cursor *cursor)
{
    return looks_at(cursor, "\n") || looks_at(cursor, "\r");
}

static bool pass_line_splice(struct cursor *cursor)
{
    return pass(cursor, "\\\n") || pass(cursor, "\\\r\n") || pass(cursor, "\\\r");
}

/* Editors and web pages add the byte order mark and the no-break space. */
static bool pass_invisible(struct cursor *cursor)
{
    return pass(cursor, "\xef\xbb\xbf") || pass(cursor, "\xc2\xa0") || pass_line_splice(cursor);
}

static void pass_space(struct compiler *compiler, struct cursor *cursor, bool stops_at_newline)
{
    while (cursor_left(cursor) && !(stops_at_newline && at_line_end(cursor))) {
        if (*cursor->at == ' ' || (*cursor->at >= '\t' && *cursor->at <= '\r')) {
            cursor->at++;
        } else if (pass(cursor, "//")) {
            while (cursor_left(cursor) && !at_line_end(cursor))
                if (!pass_line_splice(cursor))
                    cursor->at++;
        } else if (pass(cursor, "/*")) {
            const uint8_t *end = memmem(cursor->at, cursor_left(cursor), "*/", 2);

            cursor->at = end ? end + 2 : cursor->end;
            if (!end)
                evlog_c_fail(compiler, "a comment is not closed");
        } else if (!pass_invisible(cursor)) {
            return;
        }
    }
}

static bool at_word_byte(const struct cursor *cursor)
{
    struct cursor ahead = *cursor;
    uint8_t byte = cursor_left(cursor) ? *cursor->at : 0;

    return byte == '_' || byte == '$' || (byte >= '0' && byte <= '9') ||
           ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z') ||
           (byte >= 0x80 && !pass_invisible(&ahead));
}

/* Takes the token at the cursor, which is past any space. */
static enum token_kind scan(struct cursor *cursor, struct span *token)
{
    const uint8_t *start = cursor->at;
    enum token_kind kind = TOKEN_MARK;

    if (!cursor_left(cursor)) {
        kind = TOKEN_END;
    } else if (at_word_byte(cursor)) {
        kind = *start >= '0' && *start <= '9' ? TOKEN_NUMBER : TOKEN_WORD;
        while (at_word_byte(cursor) ||
               (kind == TOKEN_NUMBER && (looks_at(cursor, ".") || looks_at(cursor, "'"))))
            cursor->at++;
    } else if (*start == '"' || *start == '\'') {
        kind = TOKEN_QUOTED;
        for (cursor->at++; cursor_left(cursor) && *cursor->at++ != *start;)
            cursor->at += cursor->at[-1] == '\\' && cursor_left(cursor);
    } else {
        bool is_pair = cursor_left(cursor) >= 2 &&
                       evlog_c_is_among((struct span){start, 2}, "<< >> <= >= == != && || ::");

        cursor->at += 1 + is_pair;
    }
    *token = (struct span){start, (size_t)(cursor->at - start)};
    return kind;
}

static struct span next_on_line(struct compiler *compiler, struct cursor *cursor)
{
    struct span token = {cursor->at, 0};

    pass_space(compiler, cursor, true);
    if (!at_line_end(cursor))
        scan(cursor, &token);
    return token;
}

static void pragma_pack(struct compiler *compiler, struct cursor *line)
{
    struct lexer *lexer = &compiler->lexer;
    size_t count = 0;

    for (struct span token; (token = next_on_line(compiler, line)).size;) {
        if (evlog_c_is_among(token, "( , )"))
            continue;
        count++;
        if (evlog_c_is_among(token, "1 2 4 8 16"))
            lexer->source.pack = token.size == 2 ? 16 : token.data[0] - '0';
        else if (evlog_c_is_among(token, "push") && lexer->pushed_count < MAX_PACK_DEPTH)
            lexer->pushed_packs[lexer->pushed_count++] = lexer->source.pack;
        else if (evlog_c_is_among(token, "pop") && lexer->pushed_count)
            lexer->source.pack = lexer->pushed_packs[--lexer->pushed_count];
        else
            evlog_c_fail(compiler, "'%.*s' in #pragma pack cannot be followed", QUOTED(token));
    }
    if (!count)
        lexer->source.pack = 0;
}

static void directive(struct compiler *compiler, struct cursor *cursor)
{
    struct cursor line = *cursor;

    while (next_on_line(compiler, cursor).size)
        continue;
    line.end = cursor->at;

    struct span word = next_on_line(compiler, &line), name = next_on_line(compiler, &line);
    if (evlog_c_is_among(word, "define")) {
        /* A macro with parameters is not expanded, so a use of it is refused as an unknown word. */
        if (name.size && !looks_at(&line, "("))
            evlog_c_define(compiler, SYMBOL_MACRO, name)->body =
                (struct span){line.at, cursor_left(&line)};
    } else if (evlog_c_is_among(word, "pragma") && evlog_c_is_among(name, "pack")) {
        pragma_pack(compiler, &line);
    } else if (!evlog_c_is_among(word, "include") &&
               !(evlog_c_is_among(word, "pragma") && evlog_c_is_among(name, "once GCC clang"))) {
        evlog_c_fail(compiler,
                     "#%.*s cannot be followed; keep only the lines that are compiled, or use "
                     "EVLOG_TYPES",
                     QUOTED(word));
    }
}

static bool expand(struct compiler *compiler)
{
    struct lexer *lexer = &compiler->lexer;
    const struct symbol *macro = evlog_c_peek_symbol(compiler, SYMBOL_MACRO, lexer->token);

    for (size_t i = 1; i <= lexer->depth; i++)
        macro = lexer->inputs[i].macro == macro ? NULL : macro;
    if (!macro)
        return false;
    if (lexer->depth == MAX_MACRO_DEPTH || ++compiler->expansions > MAX_EXPANSIONS)
        evlog_c_fail(compiler, "the macro '%.*s' expands too far", QUOTED(macro->name));
    lexer->inputs[++lexer->depth] = (struct input){cursor_over(macro->body), macro};
    return true;
}

void evlog_c_advance(struct compiler *compiler)
{
    struct lexer *lexer = &compiler->lexer;

    for (;;) {
        struct cursor *cursor = &lexer->inputs[lexer->depth].cursor;

        pass_space(compiler, cursor, false);
        if (!lexer->depth)
            lexer->token_place = cursor->at;
        lexer->kind = scan(cursor, &lexer->token);
        if (lexer->kind == TOKEN_END && lexer->depth)
            lexer->depth--;
        else if (!lexer->depth && token_is(compiler, "#"))
            directive(compiler, cursor);
        else if (lexer->kind != TOKEN_WORD || !expand(compiler))
            return;
    }
}

void evlog_c_start(struct compiler *compiler, const struct types_text *text)
{
    compiler->lexer = (struct lexer){.source = *text, .inputs = {{cursor_over(text->text), NULL}}};
    compiler->declaration = NULL;
    evlog_c_advance(compiler);
}

struct span evlog_c_peek(struct compiler *compiler, enum token_kind *kind)
{
    struct lexer here = compiler->lexer;

    evlog_c_advance(compiler);

    struct span token = compiler->lexer.token;
    *kind = compiler->lexer.kind;
    compiler->lexer = here;
    return token;
}

bool evlog_c_is_among(struct span token, const char *words)
{
    for (size_t size; token.size && *words; words += size + (words[size] == ' ')) {
        size = (size_t)(strchrnul(words, ' ') - words);
        if (size == token.size && !memcmp(words, token.data, size))
            return true;
    }
    return false;
}

bool evlog_c_take(struct compiler *compiler, const char *words)
{
    bool found = token_is(compiler, words);

    if (found)
        evlog_c_advance(compiler);
    return found;
}

void evlog_c_expect(struct compiler *compiler, const char *word)
{
    if (evlog_c_take(compiler, word))
        return;
    if (compiler->lexer.kind == TOKEN_END)
        evlog_c_fail(compiler, "a '%s' is missing at the end", word);
    evlog_c_fail(compiler, "'%.*s' stands where a '%s' should", QUOTED(compiler->lexer.token),
                 word);
}

void evlog_c_skip(struct compiler *compiler)
{
    long open = 0;

    do {
        if (compiler->lexer.kind == TOKEN_END)
            evlog_c_fail(compiler, "a bracket is not closed");
        open += token_is(compiler, "( [ {") - token_is(compiler, ") ] }");
        evlog_c_advance(compiler);
    } while (open > 0);
}
