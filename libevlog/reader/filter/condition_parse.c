#include "reader/filter/condition.h"

#include "base/errno_names.h"
#include "base/quantity.h"

#include <ctype.h>
#include <errno.h>
#include <locale.h>
#include <stdlib.h>

/* The largest errno that has a name. */
#define MAX_ERRNO 133

static bool take_word(struct cursor *cursor, const char *word)
{
    size_t size = strlen(word);

    if (cursor_left(cursor) < size || !evlog_is_word((struct span){cursor->at, size}, word))
        return false;
    cursor->at += size;
    return true;
}

static void skip_spaces(struct cursor *cursor)
{
    while (cursor_left(cursor) && isspace(*cursor->at))
        cursor->at++;
}

static void skip_quoted(struct cursor *cursor)
{
    if (cursor_left(cursor) && (*cursor->at == '"' || *cursor->at == '\'')) {
        const uint8_t *closing = memchr(cursor->at + 1, *cursor->at, cursor_left(cursor) - 1);

        cursor->at = closing ? closing + 1 : cursor->at;
    }
}

static struct span take_field(struct cursor *cursor)
{
    skip_spaces(cursor);

    const uint8_t *start = cursor->at;
    skip_quoted(cursor);
    while (cursor_left(cursor) && !strchr("<>=!", *cursor->at))
        cursor->at++;
    return evlog_unquote((struct span){start, (size_t)(cursor->at - start)});
}

static unsigned take_operator(struct cursor *cursor)
{
    static const struct {
        const char *spelling;
        unsigned outcomes;
    } operators[] = {
        {"==", OUTCOME_EQUAL},
        {"!=", OUTCOME_LESS | OUTCOME_GREATER},
        {"<>", OUTCOME_LESS | OUTCOME_GREATER},
        {"<=", OUTCOME_LESS | OUTCOME_EQUAL},
        {"=<", OUTCOME_LESS | OUTCOME_EQUAL},
        {">=", OUTCOME_GREATER | OUTCOME_EQUAL},
        {"=>", OUTCOME_GREATER | OUTCOME_EQUAL},
        {"=", OUTCOME_EQUAL},
        {"<", OUTCOME_LESS},
        {">", OUTCOME_GREATER},
    };

    skip_spaces(cursor);
    for (size_t i = 0; i < sizeof operators / sizeof *operators; i++)
        if (take_word(cursor, operators[i].spelling))
            return operators[i].outcomes;
    return 0;
}

enum joint {
    JOINT_NONE,
    JOINT_AND,
    JOINT_OR
};

/* Whether a condition starts here, as far as its field and its operator. */
static bool at_condition(struct cursor cursor)
{
    skip_spaces(&cursor);
    if (!cursor_left(&cursor) || !(isalpha(*cursor.at) || *cursor.at == '_'))
        return false;
    while (cursor_left(&cursor) && (isalnum(*cursor.at) || strchr("_.[]-", *cursor.at)))
        cursor.at++;
    return take_operator(&cursor);
}

/*
 * A single & or | joins conditions where it can hardly be part of a value, as it is in a URL: after
 * a number or a quote, or between spaces.
 */
static bool at_short_joint(const struct cursor *cursor, struct span value, bool is_prose)
{
    struct cursor rest = *cursor;
    bool is_closed = value.size;

    if (!take_word(&rest, "&") && !take_word(&rest, "|"))
        return false;
    for (size_t i = 0; i < value.size; i++)
        is_closed &= strchr("0123456789.- ", value.data[i]) != NULL;
    is_closed |= evlog_unquote(value).size < evlog_trim(value).size;
    return at_condition(rest) &&
           (is_closed || (!is_prose && value.size && cursor->at[-1] == ' ' && *rest.at == ' '));
}

/* Takes a value and what joins it to the next condition. */
static struct span take_value(struct cursor *cursor, struct condition *condition, enum joint *joint)
{
    skip_spaces(cursor);

    struct span value = {cursor->at, 0};
    skip_quoted(cursor);
    for (*joint = JOINT_NONE; !*joint;) {
        value.size = (size_t)(cursor->at - value.data);
        if (take_word(cursor, "&&") || take_word(cursor, " and "))
            *joint = JOINT_AND;
        else if (take_word(cursor, "||") || take_word(cursor, " or "))
            *joint = JOINT_OR;
        else if (at_short_joint(cursor, value, condition->property == PROPERTY_TEXT))
            *joint = *cursor->at++ == '&' ? JOINT_AND : JOINT_OR;
        else if (!cursor_left(cursor))
            break;
        else if (strchr(" ,;&|", *cursor->at++))
            condition->looks_joined |= at_condition(*cursor);
    }
    return evlog_trim(value);
}

static bool parse_integer(const char *text, int128 *integer)
{
    const char *digits = text + (*text == '-' || *text == '+');
    int letter = digits[0] == '0' ? tolower((unsigned char)digits[1]) : 0;
    bool is_octal = digits[0] == '0' && !digits[strspn(digits, "01234567")];
    int base = letter == 'x' ? 16 : letter == 'o' || is_octal ? 8 : letter == 'b' ? 2 : 10;
    char *end;

    errno = 0;
    digits += letter == 'o' || letter == 'b' ? 2 : 0;
    *integer = strtoull(digits, &end, base);
    if (*text == '-')
        *integer = -*integer;
    return isdigit((unsigned char)*digits) && !*end && !errno;
}

/* A decimal point is a point in every locale. */
static bool parse_real(const char *text, double *real)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    char *end = NULL;

    if (!plain)
        return false;
    *real = strtod_l(text, &end, plain);
    freelocale(plain);
    return end != text && !*end;
}

static bool parse_named_integer(const struct condition *condition, int128 *integer)
{
    struct span text = span_of(condition->text);
    uint64_t bytes;
    int64_t ns;

    if (evlog_is_word(text, "true") || evlog_is_word(text, "false")) {
        *integer = evlog_is_word(text, "true");
        return true;
    }
    for (int code = 1; condition->property == PROPERTY_ERROR && code <= MAX_ERRNO; code++) {
        if (evlog_errno_name(code) && strcasecmp(evlog_errno_name(code), condition->text) == 0) {
            *integer = code;
            return true;
        }
    }
    if (evlog_parse_size(text, &bytes))
        *integer = bytes;
    else if (evlog_parse_duration(text, &ns))
        *integer = ns;
    else
        return false;
    return true;
}

static void parse_number(struct condition *condition)
{
    condition->is_integer = parse_integer(condition->text, &condition->integer);
    condition->is_number = condition->is_integer || parse_real(condition->text, &condition->real);
    if (!condition->is_number)
        condition->is_number = condition->is_integer =
            parse_named_integer(condition, &condition->integer);
    if (condition->is_integer)
        condition->real = (double)condition->integer;
}

static enum property property_of(struct span field)
{
    static const char *const names[PROPERTY_NONE][2] = {
        [PROPERTY_VALUE] = {"value", "value"},
        [PROPERTY_DURATION] = {"duration", "duration-ns"},
        [PROPERTY_SIZE] = {"size", "size"},
        [PROPERTY_ID] = {"id", "id"},
        [PROPERTY_ADDRESS] = {"address", "address"},
        [PROPERTY_ERROR] = {"error", "errno"},
        [PROPERTY_TEXT] = {"text", "text"},
        [PROPERTY_FILE] = {"file", "file"},
        [PROPERTY_LINE] = {"line", "line"},
    };
    enum property property = 0;

    while (property < PROPERTY_NONE && !evlog_is_word(field, names[property][0]) &&
           !evlog_is_word(field, names[property][1]))
        property++;
    return property;
}

static const char *check_value(struct condition *condition)
{
    int64_t ns;

    if (condition->property == PROPERTY_DURATION &&
        evlog_parse_duration(span_of(condition->text), &ns)) {
        condition->is_number = condition->is_integer = true;
        condition->integer = ns;
        condition->real = (double)ns;
        return NULL;
    }
    parse_number(condition);
    if (condition->property == PROPERTY_DURATION && !condition->is_number)
        return "a duration is like 1.5s, 200ms or 40us";
    if (is_ordered(condition) && !condition->is_number)
        return "< and > need a number, like 1024, 0x400, 1K or 5ms";
    return NULL;
}

static const char *parse_condition(struct context *context, struct cursor *cursor,
                                   struct condition *condition, enum joint *joint)
{
    struct span field = take_field(cursor);

    condition->outcomes = take_operator(cursor);
    condition->property = property_of(field);

    struct span value = take_value(cursor, condition, joint);
    if (!field.size || !condition->outcomes || !value.size || strchr("<>=", *value.data))
        return "give a field, one of = != < <= > >=, and a value, like 'bytes>1024'";
    if (*field.data == '(')
        return "conditions take no parentheses; && binds more tightly than ||";
    value = evlog_unquote(value);
    condition->field = evlog_copy_text(context, field.data, field.size);
    evlog_pattern_init(context, &condition->pattern, value);
    condition->text = condition->pattern.typed;
    condition->is_last = *joint != JOINT_AND;
    return context->failure ? "out of memory" : check_value(condition);
}

const char *evlog_conditions_parse(struct context *context, struct buffer *conditions,
                                   struct span text)
{
    struct cursor cursor = cursor_over(text);
    enum joint joint = JOINT_OR;
    const char *problem = NULL;

    while (joint && !problem) {
        struct condition *condition = APPEND(context, conditions, struct condition);

        problem =
            condition ? parse_condition(context, &cursor, condition, &joint) : "out of memory";
    }
    return problem;
}

void evlog_conditions_free(struct context *context, struct buffer *conditions)
{
    for (size_t i = 0; i < BUFFER_COUNT(conditions, struct condition); i++) {
        evlog_release(context, BUFFER_ITEMS(conditions, struct condition)[i].field);
        evlog_pattern_free(context, &BUFFER_ITEMS(conditions, struct condition)[i].pattern);
    }
    evlog_release_buffer(context, conditions);
}
