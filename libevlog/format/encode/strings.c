#include "format/encode/strings.h"

#include "base/hash.h"
#include "format/encode/likeness.h"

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

/* As put_in_steps(), but most middles need only one stride, and so no branch that varies. */
static inline __attribute__((always_inline)) uint8_t *put_middle(uint8_t *to, const uint8_t *from,
                                                                 size_t size)
{
    typedef uint8_t half_stride
        __attribute__((vector_size(STRING_STRIDE / 2), aligned(1), may_alias));
    half_stride *halves = (half_stride *)to;
    const half_stride *source = (const half_stride *)from;

    halves[0] = source[0];
    halves[1] = source[1];
    if (size > 2 * STRING_STRIDE) {
        memcpy(to, from, size);
    } else if (size > STRING_STRIDE) {
        halves[2] = source[2];
        halves[3] = source[3];
    }
    return to + size;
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

static inline __attribute__((always_inline)) bool
are_all_same(const uint8_t *rows, const struct string *strings, size_t count, bool is_wide)
{
    const uint8_t *first = rows + strings->offset;
    const size_t size = strings->size;

    /* The last is the likeliest to differ, and then saves looking at the rest. */
    for (size_t i = count - 1; i; i--)
        if (strings[i].size != size || !is_same(first, rows + strings[i].offset, size, is_wide))
            return false;
    return true;
}

static inline bool is_in_history(uint32_t position, uint32_t distance)
{
    return distance - 1 < least(position, HISTORY);
}

static inline __attribute__((always_inline)) void
put_compared(struct string_writer *restrict writer, struct sections *sections,
             const struct string *strings, size_t count, enum string_mode mode, bool is_wide)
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

        if (size == last.size && is_same(text, rows + last.offset, size, is_wide)) {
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
            is_same(text, rows + other.offset, size, is_wide)) {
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
        size_t prefix = common_prefix(text, earlier, least(room, MAX_AFFIX), is_wide);
        size_t suffix = common_suffix(text + size, earlier + other.size,
                                      least(room - prefix, MAX_AFFIX), is_wide);
        size_t keep = 0 - (size_t)(prefix + suffix >= LEAST_AFFIXES);

        *affixes++ = (uint8_t)(prefix &= keep);
        *affixes++ = (uint8_t)(suffix &= keep);
        put_code(&codes, &extras, code_of_small_number(size - prefix - suffix));
        if (mode == STRINGS_LIKE_NAMED)
            put_code(&codes, &extras, code_of_small_number((distance - 1) & keep));
        middles = put_middle(middles, text + prefix, size - prefix - suffix);
    }
    writer->count = position;
    sections->at[SECTION_CODES] = codes;
    sections->at[SECTION_EXTRAS] = extras;
    sections->at[SECTION_AFFIXES] = affixes;
    sections->at[SECTION_TEXT] = middles;
}

/* Writes each string as a new one that shares nothing with any other. */
static inline __attribute__((always_inline)) void put_whole(struct string_writer *restrict writer,
                                                            struct sections *sections,
                                                            const struct string *strings,
                                                            size_t count, enum string_mode mode)
{
    uint8_t *codes = sections->at[SECTION_CODES], *extras = sections->at[SECTION_EXTRAS];
    uint8_t *middles = sections->at[SECTION_TEXT];
    const uint8_t *const rows = writer->rows;
    uint32_t position = writer->count;

    for (size_t i = 0; i < count; i++) {
        const struct string string = strings[i];

        put_code(&codes, &extras, code_of_small_number(string.size));
        if (mode == STRINGS_LIKE_NAMED)
            *codes++ = 0;
        middles = put_middle(middles, rows + string.offset, string.size);
        writer->history[position++ % HISTORY] = string;
    }
    writer->count = position;
    sections->at[SECTION_AFFIXES] =
        (uint8_t *)memset(sections->at[SECTION_AFFIXES], 0, 2 * count) + 2 * count;
    sections->at[SECTION_CODES] = codes;
    sections->at[SECTION_EXTRAS] = extras;
    sections->at[SECTION_TEXT] = middles;
}

static bool has_paid(const struct string *strings, size_t count, size_t middle_bytes)
{
    size_t bytes = 0;

    for (size_t i = 0; i < count; i++)
        bytes += strings[i].size;
    return middle_bytes < bytes - bytes / 16;
}

/*
 * Writes a column in stretches. Comparing is most of what a string costs, and hashes, keys and free
 * text gain little by it, so in a hurry each trial decides about the stretch after it.
 */
static inline __attribute__((always_inline)) void put_column(struct string_writer *writer,
                                                             struct sections *sections,
                                                             const struct string *strings,
                                                             size_t count, bool is_wide)
{
    const enum string_mode mode =
        count > 1 && are_all_same(writer->rows, strings, count, is_wide) ? STRINGS_CONSTANT
        : are_mixed_lines(writer->rows, strings, count)                  ? STRINGS_LIKE_NAMED
                                                                         : STRINGS_LIKE_LAST;
    const struct string *const end = strings + (mode == STRINGS_CONSTANT ? 1 : count);
    const bool has_trials = writer->hurries && end - strings > 2 * TRIAL_STRINGS;
    bool is_trial = has_trials, compares = true;

    *sections->at[SECTION_HEADS]++ = (uint8_t)mode;
    for (size_t stretch; strings < end; strings += stretch, is_trial = !is_trial) {
        const uint8_t *middles = sections->at[SECTION_TEXT];

        stretch = least((size_t)(end - strings), is_trial     ? TRIAL_STRINGS
                                                 : has_trials ? STRINGS_AFTER_TRIAL
                                                              : count);
        if (!compares)
            put_whole(writer, sections, strings, stretch, mode);
        else if (mode == STRINGS_LIKE_NAMED)
            put_compared(writer, sections, strings, stretch, STRINGS_LIKE_NAMED, is_wide);
        else
            put_compared(writer, sections, strings, stretch, STRINGS_LIKE_LAST, is_wide);
        compares =
            !is_trial || has_paid(strings, stretch, (size_t)(sections->at[SECTION_TEXT] - middles));
    }
}

#ifdef VECTOR_CODE
VECTOR_CODE static void put_column_wide(struct string_writer *writer, struct sections *sections,
                                        const struct string *strings, size_t count)
{
    put_column(writer, sections, strings, count, true);
}
#endif

static void put_column_portable(struct string_writer *writer, struct sections *sections,
                                const struct string *strings, size_t count)
{
    put_column(writer, sections, strings, count, false);
}

void evlog_strings_put(struct string_writer *writer, struct sections *sections,
                       const struct string *strings, size_t count)
{
    const uint8_t *codes = sections->at[SECTION_CODES], *middles = sections->at[SECTION_TEXT];
    void (*put)(struct string_writer *, struct sections *, const struct string *, size_t) =
        put_column_portable;

#ifdef VECTOR_CODE
    if (has_vector_code())
        put = put_column_wide;
#endif
    put(writer, sections, strings, count);
    evlog_section_cut(sections, SECTION_CODES, codes, LEAST_CODES_CUT, STYLE_PATTERNS);
    evlog_section_cut(sections, SECTION_TEXT, middles, LEAST_TEXT_CUT, STYLE_TEXT);
}
