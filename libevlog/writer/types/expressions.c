/* C's integer constant expressions: the lengths of arrays, the widths of bit-fields, enums' values.
 */
#include "writer/types/parser.h"

static struct constant make(uint64_t bits, bool is_unsigned, bool is_long)
{
    if (!is_long)
        bits = is_unsigned ? (uint32_t)bits : (uint64_t)(int64_t)(int32_t)bits;
    return (struct constant){bits, is_unsigned, is_long};
}

static struct constant make_int(uint64_t bits)
{
    return make(bits, false, false);
}

static unsigned digit_value(uint8_t byte)
{
    if (byte >= '0' && byte <= '9')
        return byte - '0';
    return (byte | 0x20) >= 'a' && (byte | 0x20) <= 'f' ? (byte | 0x20) - 'a' + 10U : 16;
}

/* Returns false if the digits overflow. */
static bool take_digits(struct cursor *cursor, unsigned base, uint64_t *value)
{
    for (*value = 0; cursor_left(cursor) && digit_value(*cursor->at) < base;) {
        if (__builtin_mul_overflow(*value, base, value) ||
            __builtin_add_overflow(*value, digit_value(*cursor->at++), value))
            return false;
        cursor->at += cursor_left(cursor) > 1 && *cursor->at == '\'';
    }
    return true;
}

static struct constant number(struct compiler *compiler, struct span token)
{
    struct cursor cursor = cursor_over(token);
    int prefix = token.size > 2 && token.data[0] == '0' ? token.data[1] | 0x20 : 0;
    unsigned base = prefix == 'x' ? 16 : prefix == 'b' ? 2 : token.data[0] == '0' ? 8 : 10;
    bool is_unsigned = false, is_long = false;
    uint64_t value;

    cursor.at += base == 16 || base == 2 ? 2 : 0;

    bool valid = take_digits(&cursor, base, &value);
    for (; valid && cursor_left(&cursor); cursor.at++) {
        is_unsigned |= (*cursor.at | 0x20) == 'u';
        is_long |= (*cursor.at | 0x20) == 'l';
        valid = (*cursor.at | 0x20) == 'u' || (*cursor.at | 0x20) == 'l';
    }
    if (!valid)
        evlog_c_fail(compiler, "'%.*s' is not an integer of up to 64 bits", QUOTED(token));
    is_long |= value > (base == 10 && !is_unsigned ? INT32_MAX : UINT32_MAX);
    return make(value, is_unsigned || value > (is_long ? INT64_MAX : INT32_MAX), is_long);
}

static struct constant character(struct compiler *compiler, struct span token)
{
    static const char letters[] = "abefnrtv", meanings[] = "\a\b\033\f\n\r\t\v";
    struct cursor cursor = {token.data + 1, token.data + token.size, false};
    uint64_t value = take_fixed(&cursor, 1);

    if (value == '\\' && cursor_left(&cursor)) {
        const char *letter = memchr(letters, *cursor.at, sizeof letters - 1);
        bool is_hex = *cursor.at == 'x';

        if (is_hex || digit_value(*cursor.at) < 8) {
            cursor.at += is_hex;
            take_digits(&cursor, is_hex ? 16 : 8, &value);
        } else {
            value = letter ? (uint8_t)meanings[letter - letters] : *cursor.at;
            cursor.at++;
        }
    }
    if (token.data[0] != '\'' || cursor_left(&cursor) != 1 || value > UINT8_MAX)
        evlog_c_fail(compiler, "%.*s is not one character", QUOTED(token));
    return make_int((uint64_t)(char)value);
}

static struct constant cast(struct compiler *compiler, const struct type *type,
                            struct constant value)
{
    evlog_c_require_usable(compiler, type);
    if (type->kind != TYPE_SCALAR || (type->scalar > FIELD_I64 && type->scalar != FIELD_CHARS))
        evlog_c_fail(compiler, "a constant can be cast only to an integer");

    bool is_signed = type->scalar == FIELD_CHARS ? (char)-1 < 0 : field_is_signed(type->scalar);
    unsigned unused = 64 - 8 * type->size;
    uint64_t high = value.bits << unused;
    return make(is_signed ? (uint64_t)((int64_t)high >> unused) : high >> unused,
                !is_signed && type->size >= 4, type->size == 8);
}

static struct constant measure(struct compiler *compiler)
{
    bool is_size = token_is(compiler, "sizeof");

    evlog_c_advance(compiler);
    evlog_c_expect(compiler, "(");
    evlog_c_nest(compiler);

    const struct type *type = evlog_c_type_name(compiler);
    compiler->nesting--;
    evlog_c_require_usable(compiler, type);
    evlog_c_expect(compiler, ")");
    return make(is_size ? type->size : type->alignment, true, true);
}

static struct constant operand(struct compiler *compiler)
{
    struct span token = compiler->lexer.token;
    enum token_kind kind = compiler->lexer.kind;

    if (kind == TOKEN_END || kind == TOKEN_MARK)
        evlog_c_fail(compiler, "a number is missing");
    evlog_c_advance(compiler);
    if (kind != TOKEN_WORD)
        return kind == TOKEN_NUMBER ? number(compiler, token) : character(compiler, token);
    while (evlog_c_take(compiler, "::")) {
        token = compiler->lexer.token;
        evlog_c_advance(compiler);
    }

    const struct symbol *symbol = evlog_c_find(compiler, SYMBOL_CONSTANT, token);
    if (!symbol)
        evlog_c_fail_undefined(compiler, "constant", token);
    return symbol->constant;
}

static struct constant unary(struct compiler *compiler)
{
    struct span token = compiler->lexer.token;
    struct constant value;

    if (token_is(compiler, "sizeof _Alignof alignof __alignof__ __alignof"))
        return measure(compiler);
    if (!evlog_c_take(compiler, "( + - ~ !"))
        return operand(compiler);
    evlog_c_nest(compiler);
    if (token.data[0] != '(') {
        value = unary(compiler);
        if (token.data[0] == '!')
            value = make_int(!value.bits);
        else if (token.data[0] != '+')
            value = make(~value.bits + (token.data[0] == '-'), value.is_unsigned, value.is_long);
    } else if (evlog_c_starts_type(compiler)) {
        const struct type *type = evlog_c_type_name(compiler);

        evlog_c_expect(compiler, ")");
        value = cast(compiler, type, unary(compiler));
    } else {
        value = evlog_c_expression(compiler);
        evlog_c_expect(compiler, ")");
    }
    compiler->nesting--;
    return value;
}

/* C's usual arithmetic conversions. */
static void convert_both(struct constant *a, struct constant *b)
{
    bool is_long = a->is_long || b->is_long;
    bool is_unsigned =
        (a->is_unsigned && a->is_long == is_long) || (b->is_unsigned && b->is_long == is_long);

    *a = make(a->bits, is_unsigned, is_long);
    *b = make(b->bits, is_unsigned, is_long);
}

static uint64_t divide(struct compiler *compiler, struct constant a, struct constant b)
{
    if (!b.bits)
        evlog_c_fail(compiler, "this divides by zero");
    if (a.is_unsigned)
        return a.bits / b.bits;
    return b.bits == UINT64_MAX ? 0 - a.bits : (uint64_t)((int64_t)a.bits / (int64_t)b.bits);
}

static struct constant apply(struct compiler *compiler, struct span mark, struct constant a,
                             struct constant b)
{
    if (evlog_c_is_among(mark, "&& ||"))
        return make_int(mark.data[0] == '&' ? a.bits && b.bits : a.bits || b.bits);
    if (evlog_c_is_among(mark, "<< >>")) {
        if (b.bits >= (a.is_long ? 64U : 32U))
            evlog_c_fail(compiler, "this shifts by more than the number's width");
        return make(mark.data[0] == '<' ? a.bits << b.bits
                    : a.is_unsigned     ? a.bits >> b.bits
                                        : (uint64_t)((int64_t)a.bits >> b.bits),
                    a.is_unsigned, a.is_long);
    }
    convert_both(&a, &b);

    bool less = a.is_unsigned ? a.bits < b.bits : (int64_t)a.bits < (int64_t)b.bits;
    if (evlog_c_is_among(mark, "< <= > >= == !="))
        return make_int(evlog_c_is_among(mark, a.bits == b.bits ? "<= >= =="
                                               : less           ? "< <= !="
                                                                : "> >= !="));

    uint8_t sign = mark.data[0];
    return make(sign == '+'   ? a.bits + b.bits
                : sign == '-' ? a.bits - b.bits
                : sign == '*' ? a.bits * b.bits
                : sign == '/' ? divide(compiler, a, b)
                : sign == '%' ? a.bits - divide(compiler, a, b) * b.bits
                : sign == '&' ? a.bits & b.bits
                : sign == '^' ? a.bits ^ b.bits
                              : a.bits | b.bits,
                a.is_unsigned, a.is_long);
}

/* How tightly the next token binds as an operator, from 1; 0 if it is none. */
static unsigned precedence(const struct compiler *compiler)
{
    static const char *const levels[] = {"||",    "&&",        "|",     "^",   "&",
                                         "== !=", "< <= > >=", "<< >>", "+ -", "* / %"};

    for (unsigned i = 0; i < sizeof levels / sizeof *levels; i++)
        if (token_is(compiler, levels[i]))
            return i + 1;
    return 0;
}

static struct constant binary(struct compiler *compiler, unsigned least)
{
    struct constant value = unary(compiler);

    for (unsigned level; (level = precedence(compiler)) >= least;) {
        struct span mark = compiler->lexer.token;

        evlog_c_advance(compiler);
        evlog_c_nest(compiler);
        value = apply(compiler, mark, value, binary(compiler, level + 1));
        compiler->nesting--;
    }
    return value;
}

struct constant evlog_c_expression(struct compiler *compiler)
{
    struct constant condition = binary(compiler, 1);

    if (!evlog_c_take(compiler, "?"))
        return condition;
    evlog_c_nest(compiler);

    struct constant yes = evlog_c_expression(compiler);
    evlog_c_expect(compiler, ":");

    struct constant no = evlog_c_expression(compiler);
    compiler->nesting--;
    convert_both(&yes, &no);
    return condition.bits ? yes : no;
}

static uint32_t within(struct compiler *compiler, struct constant value, const char *what,
                       uint32_t most)
{
    if (value.bits > most)
        evlog_c_fail(compiler, "%s must be from 0 to %u", what, most);
    return (uint32_t)value.bits;
}

uint32_t evlog_c_count(struct compiler *compiler, const char *what, uint32_t most)
{
    return within(compiler, evlog_c_expression(compiler), what, most);
}

uint32_t evlog_c_template_count(struct compiler *compiler, const char *what, uint32_t most)
{
    enum {
        ADDITION = 9
    };

    return within(compiler, binary(compiler, ADDITION), what, most);
}
