#include "base/quantity.h"

#include "base/hash.h"

struct unit {
    const char *word;
    uint64_t scale;
};

#define SECOND ((uint64_t)1000000000)

#define TIME_UNIT(word, scale) \
    {word, scale},             \
    {                          \
        word "s", scale        \
    }

static const struct unit duration_units[] = {
    {"ns", 1},
    TIME_UNIT("nsec", 1),
    TIME_UNIT("nano", 1),
    TIME_UNIT("nanosecond", 1),
    {"us", 1000},
    {"\xc2\xb5s", 1000}, /* the micro sign */
    {"\xce\xbcs", 1000}, /* the Greek mu */
    TIME_UNIT("usec", 1000),
    TIME_UNIT("\xc2\xb5sec", 1000),
    TIME_UNIT("micro", 1000),
    TIME_UNIT("microsecond", 1000),
    {"ms", 1000000},
    TIME_UNIT("msec", 1000000),
    TIME_UNIT("milli", 1000000),
    TIME_UNIT("millisecond", 1000000),
    {"s", SECOND},
    TIME_UNIT("sec", SECOND),
    TIME_UNIT("second", SECOND),
    {"m", 60 * SECOND},
    TIME_UNIT("min", 60 * SECOND),
    TIME_UNIT("minute", 60 * SECOND),
    {"h", 3600 * SECOND},
    TIME_UNIT("hr", 3600 * SECOND),
    TIME_UNIT("hour", 3600 * SECOND),
    {"d", 86400 * SECOND},
    TIME_UNIT("day", 86400 * SECOND),
    {NULL, 0},
};

static const struct unit bare_seconds[] = {{"", SECOND}, {NULL, 0}};

#define SIZE_UNIT(letter, bits)                                           \
    {letter, (uint64_t)1 << (bits)}, {letter "b", (uint64_t)1 << (bits)}, \
        {letter "i", (uint64_t)1 << (bits)},                              \
    {                                                                     \
        letter "ib", (uint64_t)1 << (bits)                                \
    }

static const struct unit size_units[] = {
    {"", 1},
    {"b", 1},
    {"bytes", 1},
    SIZE_UNIT("k", 10),
    SIZE_UNIT("m", 20),
    SIZE_UNIT("g", 30),
    SIZE_UNIT("t", 40),
    {NULL, 0},
};

static const uint8_t no_break_space[] = {0xc2, 0xa0};

static bool is_space(uint8_t byte)
{
    return byte == ' ' || (byte >= '\t' && byte <= '\r');
}

struct span evlog_trim(struct span text)
{
    for (size_t cut = 1; cut && text.size; text.data += cut, text.size -= cut)
        cut = text.size >= 2 && !memcmp(text.data, no_break_space, 2) ? 2 : is_space(text.data[0]);
    for (size_t cut = 1; cut && text.size; text.size -= cut)
        cut = text.size >= 2 && !memcmp(text.data + text.size - 2, no_break_space, 2)
                  ? 2
                  : is_space(text.data[text.size - 1]);
    return text;
}

bool evlog_is_word(struct span text, const char *word)
{
    if (text.size != strlen(word))
        return false;
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = text.data[i], wanted = (uint8_t)word[i];

        if (byte >= 'A' && byte <= 'Z')
            byte += 'a' - 'A';
        if (byte != wanted && !(byte == '_' && wanted == '-'))
            return false;
    }
    return true;
}

/* Not strtod(), whose decimal point is the host's locale's and whose result is not exact. */
static bool parse(struct span text, const struct unit *units, uint64_t *result)
{
    uint128 value = 0, divisor = 1;
    size_t digits = 0, at = 0;

    for (bool point = false; at < text.size; at++) {
        if (text.data[at] == '.' && !point) {
            point = true;
            continue;
        }
        if (text.data[at] < '0' || text.data[at] > '9')
            break;
        if (++digits > 22)
            return false;
        value = value * 10 + (text.data[at] - '0');
        divisor *= point ? 10 : 1;
    }
    if (!digits)
        return false;

    struct span word = evlog_trim((struct span){text.data + at, text.size - at});
    while (units->word && !evlog_is_word(word, units->word))
        units++;
    if (!units->word && (value || word.size))
        return false;
    value = value * units->scale / divisor;
    *result = (uint64_t)value;
    return value <= INT64_MAX / 2;
}

static bool in_number(uint8_t byte)
{
    return (byte >= '0' && byte <= '9') || byte == '.';
}

/* "01:30" or "00:01:30.5". Only the last part has a fraction, and only the first may pass 59. */
static bool parse_clock(struct span text, uint64_t *ns)
{
    *ns = 0;
    for (size_t part = 0; part < 3; part++) {
        const uint8_t *colon = memchr(text.data, ':', text.size);
        struct span digits = {text.data, colon ? (size_t)(colon - text.data) : text.size};
        uint64_t value;

        if (!parse(digits, bare_seconds, &value) || (part && value >= 60 * SECOND) ||
            (colon && value % SECOND) || *ns > INT64_MAX / 128)
            return false;
        *ns = *ns * 60 + value;
        if (!colon)
            return true;
        text = (struct span){colon + 1, text.size - digits.size - 1};
    }
    return false;
}

/* One number with its unit, or several that add up, as in "1m30s". */
static bool parse_sum(struct span text, uint64_t *ns)
{
    *ns = 0;
    do {
        size_t size = 0;
        uint64_t value;

        while (size < text.size && in_number(text.data[size]))
            size++;
        while (size < text.size && !in_number(text.data[size]))
            size++;
        if (!parse((struct span){text.data, size}, duration_units, &value) ||
            (*ns += value) > INT64_MAX / 2)
            return false;
        text = (struct span){text.data + size, text.size - size};
    } while (text.size);
    return true;
}

bool evlog_parse_duration(struct span text, int64_t *ns)
{
    uint64_t magnitude;

    text = evlog_trim(text);

    bool negative = text.size && text.data[0] == '-';
    if (negative || (text.size && text.data[0] == '+'))
        text = evlog_trim((struct span){text.data + 1, text.size - 1});
    if (!text.size ||
        !(memchr(text.data, ':', text.size) ? parse_clock : parse_sum)(text, &magnitude))
        return false;
    *ns = negative ? -(int64_t)magnitude : (int64_t)magnitude;
    return true;
}

bool evlog_parse_size(struct span text, uint64_t *bytes)
{
    return parse(evlog_trim(text), size_units, bytes);
}
