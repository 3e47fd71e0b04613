#include "format/encode/numbers.h"

#include "base/cpu.h"

/* A shorter column does not repay a frame for each plane. */
#define LEAST_FOR_PLANES 512
#define LEAST_GUESSES_FOR_PLANES 128

#define LEAST_PLANE_CUT 160
#define LEAST_CODES_CUT 1024
#define LEAST_EXTRAS_CUT 4096

/* A smaller number takes no more bytes than a far repeat. */
#define LEAST_FOR_FAR_REPEAT 4096

#define SAMPLES 16

void evlog_numbers_take_arrays(struct number_writer *writer, struct arena *arena, size_t row_bytes)
{
    size_t rows = row_bytes / ROW_HEAD_SIZE;

    writer->residuals = evlog_arena_take(arena, (rows / 2 + PLANE_SLACK) * sizeof(uint64_t));
    writer->plane = evlog_arena_take(arena, rows + PLANE_SLACK);
    writer->packing = evlog_arena_take(arena, 2 * PLANE_BOUND(rows));
    writer->count = 0;
    memset(writer->positions, 0, sizeof writer->positions);
}

void evlog_numbers_put_planes(struct number_writer *writer, struct sections *sections,
                              struct values values, size_t plane_count, enum part_style style)
{
    uint8_t **to = &sections->at[SECTION_PLANES];

    for (size_t i = 0; i < plane_count; i++) {
        uint8_t *start = *to;

        if (values.varying >> 8 * i & 0xff) {
            bool has_runs = false;

            evlog_plane_split(writer->plane, values.data, values.count, values.size, i);
            *to = evlog_plane_put(start, writer->plane, values.count, style == STYLE_SKEWED,
                                  writer->packing, &has_runs);
            evlog_section_cut(sections, SECTION_PLANES, start, LEAST_PLANE_CUT,
                              has_runs ? STYLE_PATTERNS : style);
        } else {
            *to = evlog_plane_put_constant(start, (uint8_t)(values.first >> 8 * i));
        }
    }
}

static size_t slot_of(uint64_t value)
{
    return value * 0x9e3779b97f4a7c15 >> (64 - NUMBER_SLOT_BITS);
}

void evlog_numbers_put_codes(struct number_writer *restrict writer, struct sections *sections,
                             const uint64_t *values, size_t count)
{
    uint8_t *const first_code = sections->at[SECTION_CODES], *codes = first_code;
    uint8_t *const first_extra = sections->at[SECTION_EXTRAS], *extras = first_extra;
    const uint64_t *residuals = writer->residuals;
    uint32_t position = writer->count;

    for (size_t i = 0; i < count; i++, position++) {
        uint64_t value = values[i], residual = residuals[i];

        if (residual < CODE_WIDE) {
            *codes++ = (uint8_t)residual;
            writer->history[position % HISTORY] = value;
            continue;
        }

        uint16_t *slot = &writer->positions[slot_of(value)];
        uint32_t distance = (uint16_t)(position - *slot);

        if ((distance < FAR_DISTANCE || residual >= LEAST_FOR_FAR_REPEAT) &&
            distance - 1 < (position < HISTORY ? position : HISTORY) &&
            writer->history[(position - distance) % HISTORY] == value)
            put_code(&codes, &extras, code_of_repeat(distance));
        else
            put_code(&codes, &extras, code_of_number(residual));
        *slot = (uint16_t)position;
        writer->history[position % HISTORY] = value;
    }
    writer->count = position;
    sections->at[SECTION_CODES] = codes;
    sections->at[SECTION_EXTRAS] = extras;
    evlog_section_cut(sections, SECTION_CODES, first_code, LEAST_CODES_CUT, STYLE_PATTERNS);
    evlog_section_cut(sections, SECTION_EXTRAS, first_extra, LEAST_EXTRAS_CUT, STYLE_PATTERNS);
}

static unsigned bits_of(uint64_t value)
{
    return value ? 64 - (unsigned)__builtin_clzll(value) : 0;
}

/* How a column's values become small residuals. */
struct transform {
    bool difference;
    unsigned shift; /* low bits that are the same in all values */
    uint64_t base;
};

/* What some values from all over a column have in common. */
struct sample {
    size_t count;
    size_t repeats;
    unsigned value_bits;      /* the sum, over the values less the least of them */
    unsigned difference_bits; /* the same, over each less the one before it in the column */
};

static struct sample take_sample(const uint64_t *values, size_t count, unsigned shift)
{
    struct sample sample = {.count = count - 1 < SAMPLES ? count - 1 : SAMPLES};
    const size_t step = count > SAMPLES ? (count - 1) / SAMPLES : 1;
    int64_t least = (int64_t)values[0];

    for (size_t i = 0, at = 1; i < sample.count; i++, at += step)
        least = (int64_t)values[at] < least ? (int64_t)values[at] : least;
    for (size_t i = 0, at = 1; i < sample.count; i++, at += step) {
        sample.value_bits += bits_of((values[at] - (uint64_t)least) >> shift);
        sample.difference_bits += bits_of(zigzag((int64_t)(values[at] - values[at - 1]) >> shift));
        for (size_t earlier = 0; count >= LEAST_FOR_PLANES && earlier < i; earlier++)
            sample.repeats += values[1 + earlier * step] == values[at];
    }
    return sample;
}

static uint64_t least_of(const uint64_t *values, size_t count)
{
    int64_t least = INT64_MAX;

    for (size_t i = 0; i < count; i++)
        least = (int64_t)values[i] < least ? (int64_t)values[i] : least;
    return (uint64_t)least;
}

static inline __attribute__((always_inline)) uint64_t subtract_all(uint64_t *restrict residuals,
                                                                   const uint64_t *restrict values,
                                                                   size_t count,
                                                                   struct transform transform)
{
    uint64_t varying = 0, first = values[0] - transform.base;

    first =
        transform.difference ? zigzag((int64_t)first >> transform.shift) : first >> transform.shift;
    residuals[0] = first;
    for (size_t i = 1; transform.difference && i < count; i++)
        varying |= first ^
                   (residuals[i] = zigzag((int64_t)(values[i] - values[i - 1]) >> transform.shift));
    for (size_t i = 1; !transform.difference && i < count; i++)
        varying |= first ^ (residuals[i] = (values[i] - transform.base) >> transform.shift);
    return varying;
}

#ifdef VECTOR_CODE
VECTOR_CODE static uint64_t subtract_wide(uint64_t *restrict residuals,
                                          const uint64_t *restrict values, size_t count,
                                          struct transform transform)
{
    return subtract_all(residuals, values, count, transform);
}
#endif

/* Returns the bits in which the residuals differ. */
static uint64_t subtract(uint64_t *restrict residuals, const uint64_t *restrict values,
                         size_t count, struct transform transform)
{
#ifdef VECTOR_CODE
    if (count >= LEAST_GUESSES_FOR_PLANES && has_vector_code())
        return subtract_wide(residuals, values, count, transform);
#endif
    return subtract_all(residuals, values, count, transform);
}

static void put_head(struct sections *sections, unsigned storage, struct transform transform)
{
    uint8_t *to = sections->at[SECTION_HEADS];

    *to++ = (uint8_t)(storage | (transform.difference ? NUMBERS_DIFFERENCE : 0));
    if (storage != NUMBERS_CONSTANT)
        *to++ = (uint8_t)transform.shift;
    sections->at[SECTION_HEADS] = put_signed(to, (int64_t)transform.base);
}

static void put_as_planes(struct number_writer *writer, struct sections *sections,
                          struct values values, size_t width, struct transform transform)
{
    put_head(sections, NUMBERS_PLANES, transform);
    if (transform.difference || transform.shift || transform.base) {
        values.varying = subtract(writer->residuals, values.data, values.count, transform);
        values.data = writer->residuals;
        values.first = writer->residuals[0];
    }
    evlog_numbers_put_planes(writer, sections, values, width, STYLE_SKEWED);
}

/* Whether each difference, with its sign, fits as many planes as the column has bytes. */
static bool differences_fit(struct values values, size_t width)
{
    return width == 8 || bits_of(values.varying) < 8 * width - 1;
}

void evlog_numbers_put(struct number_writer *writer, struct sections *sections,
                       struct values values, size_t width, bool is_guess)
{
    const uint64_t *numbers = values.data;

    /*
     * A column of a single large value is not stored as a constant. The value may repeat one in the
     * history of recent values, or a later column may repeat it.
     */
    if (!values.varying && (values.count > 1 || (int64_t)values.first < 1 << 16)) {
        put_head(sections, NUMBERS_CONSTANT, (struct transform){.base = values.first});
        return;
    }

    unsigned shift = values.varying ? (unsigned)__builtin_ctzll(values.varying) : 0;
    struct sample sample = take_sample(numbers, values.count, shift);
    /* Among packed fields, one field's difference would borrow from its neighbour. */
    bool difference = sample.difference_bits + sample.count < sample.value_bits &&
                      (!is_guess || sample.difference_bits <= 8 * sample.count);
    bool few_wide_values =
        sample.repeats > sample.count / 2 && sample.value_bits > 6 * sample.count;
    struct transform transform = {.difference = difference, .shift = shift};

    if (values.count >= (is_guess ? LEAST_GUESSES_FOR_PLANES : LEAST_FOR_PLANES) &&
        !few_wide_values) {
        if (difference && differences_fit(values, width))
            transform.base = 2 * numbers[0] - numbers[1];
        else if (is_guess)
            transform = (struct transform){0};
        else
            transform = (struct transform){false, shift, least_of(numbers, values.count)};
        put_as_planes(writer, sections, values, width, transform);
        return;
    }

    /* Wide values gain nothing from a base, and the first may well be a repeat. */
    if (!difference && values.count > 1 && sample.value_bits < 40 * sample.count)
        transform.base = least_of(numbers, values.count);
    else
        transform.base = numbers[0] & (((uint64_t)1 << shift) - 1);
    put_head(sections, NUMBERS_CODED, transform);
    subtract(writer->residuals, numbers, values.count, transform);
    evlog_numbers_put_codes(writer, sections, numbers, values.count);
}
