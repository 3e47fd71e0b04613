#include "format/decode/values.h"

void evlog_values_prepare(struct value_reader *reader)
{
    for (uint64_t code = 0; code < 256; code++) {
        uint64_t base = code, size = 0;

        if (code >= CODE_FAR_REPEAT) {
            size = 1;
            base = FAR_DISTANCE + ((code - CODE_FAR_REPEAT) << 8);
        } else if (code >= CODE_REPEAT) {
            base = code - CODE_REPEAT + 1;
        } else if (code >= CODE_WIDE) {
            size = (code - CODE_WIDE) / 16 + 1;
            base = code % 16 << 4 * size << 4 * size;
        }
        reader->meanings[code] =
            (struct meaning){base, ~(UINT64_MAX << 4 * size << 4 * size), size};
    }
}

void evlog_values_start(struct value_reader *reader, uint8_t *unpacked, size_t size)
{
    reader->unpacked = unpacked;
    reader->new_strings = unpacked + size + STRING_STEP;
    reader->new_strings_end = reader->new_strings + BLOCK_MAX_ROW_BYTES;
    reader->number_count = reader->string_count = 0;
}

static inline uint64_t take_meaning(const struct value_reader *reader, unsigned code,
                                    const uint8_t **extras)
{
    const struct meaning *meaning = &reader->meanings[code];
    uint64_t value = meaning->base + (load64(*extras) & meaning->mask);

    *extras += meaning->extra_size;
    return value;
}

static inline bool is_in_history(uint32_t position, uint64_t distance)
{
    return distance <= (position < HISTORY ? position : HISTORY);
}

/* Moves a section's cursor up to `at`, which may have passed its end. */
static bool catch_up(struct cursor *section, const uint8_t *at)
{
    take_bytes(section, (size_t)(at - section->at));
    return !section->failed;
}

/* A run of coded numbers. */
struct coded {
    const uint8_t *codes;
    const uint8_t *extras;
    uint32_t position;
    bool is_sound;
};

static struct coded start_coded(struct value_reader *reader, size_t count)
{
    struct span codes = take_bytes(&reader->sections[SECTION_CODES], count);

    return (struct coded){codes.data, reader->sections[SECTION_EXTRAS].at, reader->number_count,
                          codes.size == count};
}

/* Takes the next number, without a branch on whether it is a repeat. */
static inline uint64_t take_coded(struct value_reader *reader, struct coded *coded, uint64_t base,
                                  unsigned shift, bool is_signed)
{
    unsigned code = *coded->codes++;
    uint64_t residual = take_meaning(reader, code, &coded->extras);
    uint64_t repeats = 0 - (uint64_t)(code >= CODE_REPEAT);
    uint64_t earlier = reader->numbers[(coded->position - residual) % HISTORY];
    uint64_t fresh = base + ((is_signed ? unzigzag(residual) : residual) << shift);

    coded->is_sound &= is_in_history(coded->position, residual & repeats);
    return reader->numbers[coded->position++ % HISTORY] = (earlier & repeats) | (fresh & ~repeats);
}

static bool finish_coded(struct value_reader *reader, const struct coded *coded)
{
    reader->number_count = coded->position;
    return catch_up(&reader->sections[SECTION_EXTRAS], coded->extras) && coded->is_sound;
}

static bool take_codes(struct value_reader *reader, uint64_t *restrict numbers, size_t count,
                       uint64_t base, unsigned shift, bool difference)
{
    struct coded coded = start_coded(reader, count);

    if (!coded.is_sound)
        return false;
    for (size_t i = 0; difference && i < count; i++)
        numbers[i] = base = take_coded(reader, &coded, base, shift, true);
    for (size_t i = 0; !difference && i < count; i++)
        numbers[i] = take_coded(reader, &coded, base, shift, false);
    return finish_coded(reader, &coded);
}

bool evlog_keys_take(struct value_reader *reader, const uint16_t *row_shapes, size_t key_count,
                     struct key_place *places)
{
    unsigned shift = (unsigned)take_at_most(&reader->sections[SECTION_HEADS], 63);
    struct coded coded = start_coded(reader, key_count);

    if (!coded.is_sound)
        return false;
    for (size_t left = key_count; left; row_shapes++) {
        struct key_place *place = &places[*row_shapes];

        if (place->next) {
            *place->next++ = place->last = take_coded(reader, &coded, place->last, shift, true);
            left--;
        }
    }
    return finish_coded(reader, &coded);
}

/* Returns the bytes that are the same in all numbers, which it leaves out of them. */
static uint64_t take_planes(struct value_reader *reader, uint64_t *restrict numbers, size_t count,
                            size_t width)
{
    const uint8_t *restrict plane = reader->plane;
    uint64_t common = 0;

    memset(numbers, 0, count * sizeof *numbers);
    for (size_t at = 0; at < width; at++) {
        int constant = evlog_plane_take(&reader->sections[SECTION_PLANES], reader->plane, count);

        if (constant >= 0) {
            common |= (uint64_t)constant << 8 * at;
            continue;
        }
#pragma GCC unroll 8
        for (size_t i = 0; i < count; i++)
            ((uint8_t *)numbers)[8 * i + at] = plane[i];
    }
    return common;
}

bool evlog_numbers_take(struct value_reader *reader, uint64_t *numbers, size_t count, size_t width)
{
    struct cursor *heads = &reader->sections[SECTION_HEADS];
    unsigned mode = (unsigned)take_fixed(heads, 1), storage = mode & ~NUMBERS_DIFFERENCE;
    unsigned shift = mode == NUMBERS_CONSTANT ? 0 : (unsigned)take_at_most(heads, 63);
    uint64_t base = (uint64_t)take_signed(heads);

    if (storage == NUMBERS_CODED)
        return take_codes(reader, numbers, count, base, shift, mode & NUMBERS_DIFFERENCE);
    if (storage != NUMBERS_PLANES) {
        for (size_t i = 0; i < count; i++)
            numbers[i] = base;
        return mode == NUMBERS_CONSTANT;
    }

    uint64_t common = take_planes(reader, numbers, count, width);
    if (mode & NUMBERS_DIFFERENCE) {
        for (size_t i = 0; i < count; i++)
            numbers[i] = base += unzigzag(numbers[i] | common) << shift;
    } else if (common || shift || base) {
        for (size_t i = 0; i < count; i++)
            numbers[i] = base + ((numbers[i] | common) << shift);
    }
    return true;
}

static uint64_t string_at(const struct value_reader *reader, const uint8_t *text, uint64_t size)
{
    return (uint64_t)(text - reader->unpacked) | size << 32;
}

/* Puts a new string together. Returns false if `like` is too short or there is no room. */
static inline bool join(struct value_reader *reader, uint64_t *string, uint64_t like,
                        struct span middle, size_t prefix, size_t suffix)
{
    const uint8_t *earlier = reader->unpacked + string_offset(like);
    uint8_t *to = reader->new_strings;
    size_t size = prefix + middle.size + suffix;

    if (prefix + suffix > string_size(like) || size > (size_t)(reader->new_strings_end - to))
        return false;
    *string = string_at(reader, to, size);
    to = put_in_steps(to, earlier, prefix);
    to = put_in_steps(to, middle.data, middle.size);
    reader->new_strings = put_in_steps(to, earlier + string_size(like) - suffix, suffix);
    return true;
}

static bool take_strings(struct value_reader *reader, uint64_t *strings, size_t count,
                         bool names_like)
{
    struct cursor *sections = reader->sections;
    const uint8_t *codes = sections[SECTION_CODES].at, *extras = sections[SECTION_EXTRAS].at;
    const uint8_t *affixes = sections[SECTION_AFFIXES].at, *text = sections[SECTION_TEXT].at;
    const uint8_t *const text_end = sections[SECTION_TEXT].end;
    uint32_t position = reader->string_count;

    for (size_t i = 0; i < count; reader->strings[position++ % HISTORY] = strings[i++]) {
        unsigned code = *codes++;
        uint64_t number = take_meaning(reader, code, &extras), distance = 1;

        if (code >= CODE_REPEAT) {
            if (!is_in_history(position, number))
                return false;
            strings[i] = reader->strings[(position - number) % HISTORY];
            continue;
        }
        if (names_like) {
            code = *codes++;
            distance = take_meaning(reader, code, &extras);
            if (code >= CODE_REPEAT || distance++ >= HISTORY)
                return false;
        }
        if (number > ROW_MAX_PAYLOAD || number > (size_t)(text_end - text))
            return false;

        uint64_t like = distance <= position ? reader->strings[(position - distance) % HISTORY] : 0;
        strings[i] = string_at(reader, text, number);
        if ((affixes[0] | affixes[1]) &&
            !join(reader, &strings[i], like, (struct span){text, number}, affixes[0], affixes[1]))
            return false;
        affixes += 2;
        text += number;
    }
    reader->string_count = position;
    return catch_up(&sections[SECTION_CODES], codes) &&
           catch_up(&sections[SECTION_EXTRAS], extras) &&
           catch_up(&sections[SECTION_AFFIXES], affixes) && catch_up(&sections[SECTION_TEXT], text);
}

bool evlog_strings_take(struct value_reader *reader, uint64_t *strings, size_t count)
{
    uint64_t mode = take_at_most(&reader->sections[SECTION_HEADS], STRINGS_CONSTANT);
    size_t stored = mode == STRINGS_CONSTANT ? 1 : count;

    if (!take_strings(reader, strings, stored, mode == STRINGS_LIKE_NAMED))
        return false;
    for (size_t i = stored; i < count; i++)
        strings[i] = strings[0];
    return true;
}
