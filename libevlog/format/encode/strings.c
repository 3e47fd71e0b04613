#include "format/encode/strings.h"

#include "base/hash.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

/* Ends that share less than this with the earlier string do so by chance. */
#define LEAST_AFFIXES 3

#define LEAST_CODES_CUT 1024
#define LEAST_TEXT_CUT 8192

#define SAMPLES 8
#define LEAST_LINE 24

/* In a hurry, a trial of so many strings decides whether the next ones are worth comparing. */
#define TRIAL_STRINGS 48
#define STRINGS_AFTER_TRIAL 720

void evlog_strings_start(struct string_writer *writer, const uint8_t *rows, bool hurries)
{
    writer->hurries = hurries;
    writer->rows = rows;
    writer->count = 0;
    memset(writer->positions, 0, sizeof writer->positions);
    memset(writer->beginnings, 0, sizeof writer->beginnings);
}

/* Has a bit for each of the next STRING_STEP bytes, which is set if the two differ there. */
static inline uint32_t differences(const uint8_t *a, const uint8_t *b)
{
#ifdef __SSE2__
    __m128i low =
        _mm_cmpeq_epi8(_mm_loadu_si128((const void *)a), _mm_loadu_si128((const void *)b));
    __m128i high = _mm_cmpeq_epi8(_mm_loadu_si128((const void *)(a + 16)),
                                  _mm_loadu_si128((const void *)(b + 16)));

    return ~((uint32_t)_mm_movemask_epi8(low) | (uint32_t)_mm_movemask_epi8(high) << 16);
#else
    const uint64_t low_bits = 0x7f7f7f7f7f7f7f7f;
    uint32_t bits = 0;

    for (unsigned at = 0; at < STRING_STEP; at += 8) {
        uint64_t word = load64(a + at) ^ load64(b + at);
        uint64_t tops = (((word & low_bits) + low_bits) | word) & ~low_bits;

        bits |= (uint32_t)(tops * 0x0002040810204081 >> 56) << at;
    }
    return bits;
#endif
}

static inline size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t common_prefix(const uint8_t *a, const uint8_t *b, size_t limit)
{
    size_t at = 0;
    uint32_t bits = differences(a, b);

    while (!bits & (at + STRING_STEP < limit)) {
        at += STRING_STEP;
        bits = differences(a + at, b + at);
    }
    return least(at + (size_t)__builtin_ctzll(bits | (uint64_t)1 << STRING_STEP), limit);
}

static inline size_t common_suffix(const uint8_t *a_end, const uint8_t *b_end, size_t limit)
{
    size_t back = STRING_STEP;
    uint32_t bits = differences(a_end - back, b_end - back);

    while (!bits & (back < limit)) {
        back += STRING_STEP;
        bits = differences(a_end - back, b_end - back);
    }
    return least(back - STRING_STEP + (size_t)__builtin_clzll(((uint64_t)bits << 1 | 1) << 31),
                 limit);
}

static inline bool is_same(const uint8_t *a, const uint8_t *b, size_t size)
{
    if (size <= STRING_STEP)
        return !(differences(a, b) & (((uint64_t)1 << size) - 1));
    if (size <= 2 * (size_t)STRING_STEP)
        return !(differences(a, b) | differences(a + size - STRING_STEP, b + size - STRING_STEP));
    return !memcmp(a, b, size);
}

/* The first 8 bytes, with zeros for any that it lacks. */
static inline uint64_t beginning_of(const uint8_t *text, size_t size)
{
    static const uint64_t masks[] = {0,          0xff,         0xffff,         0xffffff,
                                     0xffffffff, 0xffffffffff, 0xffffffffffff, 0xffffffffffffff,
                                     UINT64_MAX};

    return load64(text) & masks[least(size, 8)];
}

/* Takes in only the first, the middle and the last word, so it needs no loop. */
static inline uint64_t hash_of(const uint8_t *text, size_t size)
{
    size_t last = size - least(size, 8);
    uint64_t rest = load64(text + last) + 3 * load64(text + last / 2);

    return hash_pair(beginning_of(text, size) + size, rest & (0 - (uint64_t)(size > 8)));
}

/*
 * Whether the strings are lines of several kinds, so that a string is seldom most like the one just
 * before it.
 */
static bool are_mixed_lines(const uint8_t *rows, const struct string *strings, size_t count)
{
    size_t bytes = 0, changes = 0;

    if (count < 4 * SAMPLES)
        return false;
    for (size_t i = 0, step = count / SAMPLES; i < SAMPLES; i++) {
        const struct string *pair = strings + i * step;

        bytes += pair->size;
        changes += load32(rows + pair[0].offset) != load32(rows + pair[1].offset);
    }
    return bytes >= SAMPLES * LEAST_LINE && changes;
}

static bool are_all_same(const uint8_t *rows, const struct string *strings, size_t count)
{
    const uint8_t *first = rows + strings->offset;
    const size_t size = strings->size;

    /* The last is the likeliest to differ, and then saves looking at the rest. */
    for (size_t i = count - 1; i; i--)
        if (strings[i].size != size || !is_same(first, rows + strings[i].offset, size))
            return false;
    return true;
}

static inline bool is_in_history(uint32_t position, uint32_t distance)
{
    return distance - 1 < least(position, HISTORY);
}

static inline __attribute__((always_inline)) void put_all(struct string_writer *restrict writer,
                                                          struct sections *sections,
                                                          const struct string *strings,
                                                          size_t count, enum string_mode mode)
{
    const uint8_t *const rows = writer->rows;
    uint8_t *codes = sections->at[SECTION_CODES], *extras = sections->at[SECTION_EXTRAS];
    uint8_t *affixes = sections->at[SECTION_AFFIXES], *middles = sections->at[SECTION_TEXT];
    uint32_t position = writer->count;
    struct string last = {0, UINT32_MAX};

    for (const struct string *string = strings; string < strings + count;
         writer->history[position++ % HISTORY] = last = *string++) {
        const uint8_t *text = rows + string->offset;
        const size_t size = string->size;

        if (size == last.size && is_same(text, rows + last.offset, size)) {
            *codes++ = CODE_REPEAT;
            continue;
        }

        const uint64_t hash = hash_of(text, size);
        uint32_t *slot = &writer->positions[hash >> (64 - STRING_SLOT_BITS)];
        const uint32_t found = *slot, entry = (uint32_t)hash << 16 | (uint16_t)position;
        uint32_t distance = (uint16_t)(entry - found);
        struct string other;

        *slot = entry;
        if ((found ^ entry) >> 16 == 0 && is_in_history(position, distance) &&
            (other = writer->history[(position - distance) % HISTORY]).size == size &&
            is_same(text, rows + other.offset, size)) {
            put_code(&codes, &extras, code_of_repeat(distance));
            continue;
        }

        distance = 1;
        if (mode == STRINGS_LIKE_NAMED) {
            uint16_t *like = &writer->beginnings[beginning_of(text, size) * 0x9e3779b97f4a7c15 >>
                                                 (64 - BEGINNING_SLOT_BITS)];

            distance = (uint16_t)(position - *like);
            distance = is_in_history(position, distance) ? distance : 1;
            *like = (uint16_t)position;
        }
        other = position ? writer->history[(position - distance) % HISTORY] : (struct string){0};

        const uint8_t *earlier = rows + other.offset;
        size_t room = least(size, other.size);
        size_t prefix = common_prefix(text, earlier, least(room, MAX_AFFIX));
        size_t suffix =
            common_suffix(text + size, earlier + other.size, least(room - prefix, MAX_AFFIX));
        size_t keep = 0 - (size_t)(prefix + suffix >= LEAST_AFFIXES);

        *affixes++ = (uint8_t)(prefix &= keep);
        *affixes++ = (uint8_t)(suffix &= keep);
        put_code(&codes, &extras, code_of_number(size - prefix - suffix));
        if (mode == STRINGS_LIKE_NAMED)
            put_code(&codes, &extras, code_of_number((distance - 1) & keep));
        middles = put_in_steps(middles, text + prefix, size - prefix - suffix);
    }
    writer->count = position;
    sections->at[SECTION_CODES] = codes;
    sections->at[SECTION_EXTRAS] = extras;
    sections->at[SECTION_AFFIXES] = affixes;
    sections->at[SECTION_TEXT] = middles;
}

/* Writes each string as a new one that shares nothing with any other. */
static void put_whole(struct string_writer *restrict writer, struct sections *sections,
                      const struct string *strings, size_t count, enum string_mode mode)
{
    uint8_t *codes = sections->at[SECTION_CODES], *extras = sections->at[SECTION_EXTRAS];
    uint8_t *middles = sections->at[SECTION_TEXT];
    const uint8_t *const rows = writer->rows;
    uint32_t position = writer->count;

    for (size_t i = 0; i < count; i++) {
        const struct string string = strings[i];

        put_code(&codes, &extras, code_of_number(string.size));
        if (mode == STRINGS_LIKE_NAMED)
            *codes++ = 0;
        middles = put_in_steps(middles, rows + string.offset, string.size);
        writer->history[position++ % HISTORY] = string;
    }
    writer->count = position;
    sections->at[SECTION_AFFIXES] =
        (uint8_t *)memset(sections->at[SECTION_AFFIXES], 0, 2 * count) + 2 * count;
    sections->at[SECTION_CODES] = codes;
    sections->at[SECTION_EXTRAS] = extras;
    sections->at[SECTION_TEXT] = middles;
}

static void put_compared(struct string_writer *writer, struct sections *sections,
                         const struct string *strings, size_t count, enum string_mode mode)
{
    if (mode == STRINGS_LIKE_NAMED)
        put_all(writer, sections, strings, count, STRINGS_LIKE_NAMED);
    else
        put_all(writer, sections, strings, count, STRINGS_LIKE_LAST);
}

/* Comparing is most of what a string costs, and hashes, keys and free text gain little by it. */
static void put_by_trials(struct string_writer *writer, struct sections *sections,
                          const struct string *strings, size_t count, enum string_mode mode)
{
    for (const struct string *end = strings + count; strings < end;) {
        const uint8_t *middles = sections->at[SECTION_TEXT];
        size_t tried = least((size_t)(end - strings), TRIAL_STRINGS), bytes = 0;

        put_compared(writer, sections, strings, tried, mode);
        while (tried--)
            bytes += strings++->size;

        size_t rest = least((size_t)(end - strings), STRINGS_AFTER_TRIAL);
        bool pays = (size_t)(sections->at[SECTION_TEXT] - middles) < bytes - bytes / 16;
        (pays ? put_compared : put_whole)(writer, sections, strings, rest, mode);
        strings += rest;
    }
}

void evlog_strings_put(struct string_writer *writer, struct sections *sections,
                       const struct string *strings, size_t count)
{
    const uint8_t *codes = sections->at[SECTION_CODES], *middles = sections->at[SECTION_TEXT];
    enum string_mode mode = count > 1 && are_all_same(writer->rows, strings, count)
                                ? STRINGS_CONSTANT
                            : are_mixed_lines(writer->rows, strings, count) ? STRINGS_LIKE_NAMED
                                                                            : STRINGS_LIKE_LAST;

    *sections->at[SECTION_HEADS]++ = (uint8_t)mode;
    if (writer->hurries && mode != STRINGS_CONSTANT && count > 2 * (size_t)TRIAL_STRINGS)
        put_by_trials(writer, sections, strings, count, mode);
    else
        put_compared(writer, sections, strings, mode == STRINGS_CONSTANT ? 1 : count, mode);
    evlog_section_cut(sections, SECTION_CODES, codes, LEAST_CODES_CUT, STYLE_PATTERNS);
    evlog_section_cut(sections, SECTION_TEXT, middles, LEAST_TEXT_CUT, STYLE_TEXT);
}
