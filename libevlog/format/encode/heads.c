/* Vector code takes eight heads at a time, and plain code takes what is left. */
#include "format/encode/heads.h"

#include "base/cpu.h"

/*
 * An unused place must match no head. Zeros hash to slot 0, so they do for every other slot, and
 * slot 0 gets something that belongs elsewhere.
 */
void evlog_heads_forget(struct recent_heads *recent)
{
    memset(recent->entries, 0, sizeof recent->entries);
    recent->entries[0] = 1;
    recent->has_groups = false;
}

#ifdef VECTOR_CODE
#include <immintrin.h>

/* Eight 64-bit words, as their low and their high halves. */
struct halves {
    __m256i low;
    __m256i high;
};

/* The first has words 0, 1, 4 and 5, and the second the others, so no half changes its lane. */
VECTOR_CODE static inline struct halves halves_of(__m256i first, __m256i second)
{
    __m256 a = _mm256_castsi256_ps(first), b = _mm256_castsi256_ps(second);

    return (struct halves){_mm256_castps_si256(_mm256_shuffle_ps(a, b, 0x88)),
                           _mm256_castps_si256(_mm256_shuffle_ps(a, b, 0xdd))};
}

VECTOR_CODE static inline __m128i load_pair(const void *first, const void *second)
{
    return _mm_castps_si128(_mm_loadh_pi(_mm_castsi128_ps(_mm_loadl_epi64(first)), second));
}

#define LOAD_EIGHT(AT)                                                            \
    halves_of(_mm256_set_m128i(load_pair(AT(4), AT(5)), load_pair(AT(0), AT(1))), \
              _mm256_set_m128i(load_pair(AT(6), AT(7)), load_pair(AT(2), AT(3))))

/* Is zero for each word that has the key of its counterpart. */
VECTOR_CODE static inline __m256i key_differences(struct halves a, struct halves b)
{
    return (a.low ^ b.low) | _mm256_slli_epi32(a.high ^ b.high, 64 - KEY_BITS);
}

/* The deltas of heads, or the shapes of entries. */
VECTOR_CODE static inline __m256i above_keys(struct halves words)
{
    return _mm256_srli_epi32(words.high, KEY_BITS - 32);
}

VECTOR_CODE static inline bool are_zeros(__m256i numbers)
{
    return __builtin_expect(_mm256_testz_si256(numbers, numbers), 1);
}

VECTOR_CODE static inline size_t leading_zero_count(__m256i numbers)
{
    unsigned zeros =
        (unsigned)_mm256_movemask_epi8(_mm256_cmpeq_epi32(numbers, _mm256_setzero_si256()));

    return (size_t)__builtin_ctz(~zeros) / sizeof(uint32_t);
}

/* Finds the shape of each head. The result is zero for those that are known and have no payload. */
VECTOR_CODE static inline __m256i look_up_each(uint16_t *shapes, struct halves heads,
                                               __m256i hashes, const uint64_t *recent)
{
    /* Loads from memory are cheaper than moves out of a vector, and than most CPUs' gather. */
    volatile union {
        __m256i all;
        uint32_t each[HEAD_GROUP];
    } slots;

    slots.all = _mm256_srli_epi32(hashes, 32 - RECENT_BITS);
#define ENTRY_AT(n) (recent + slots.each[n])
    struct halves entries = LOAD_EIGHT(ENTRY_AT);
    __m256i wide = above_keys(entries);

    _mm_storeu_si128((void *)shapes, _mm_packus_epi32(_mm256_castsi256_si128(wide),
                                                      _mm256_extracti128_si256(wide, 1)));
    return key_differences(heads, entries) | _mm256_srli_epi32(heads.low, TAG_BITS) |
           _mm256_slli_epi32(heads.high, 64 - KEY_BITS);
}

VECTOR_CODE static size_t take_empty_groups(struct head_columns to, const uint8_t *rows,
                                            size_t most, struct recent_heads *recent)
{
    size_t at = 0;

    if (!recent->has_groups) {
        memset(recent->groups, 0, sizeof recent->groups);
        recent->groups[0].tags[0] = 1;
        recent->has_groups = true;
    }
    for (most -= most % HEAD_GROUP; at < most; at += HEAD_GROUP) {
        const volatile __m256i_u *words = (const void *)(rows + at * ROW_HEAD_SIZE);
        const __m256i first = words[0], second = words[1];
        const struct halves heads = halves_of(_mm256_permute2x128_si256(first, second, 0x20),
                                              _mm256_permute2x128_si256(first, second, 0x31));
        const __m256i hashes = _mm256_mullo_epi32(heads.low, _mm256_set1_epi32((int)GOLDEN));
        struct recent_group *group =
            &recent->groups[(uint32_t)_mm256_movemask_epi8(hashes) * GOLDEN >>
                            (32 - RECENT_GROUP_BITS)];
        const struct halves known = {_mm256_load_si256((void *)group->tags), {0}};

        __builtin_prefetch(rows + at * ROW_HEAD_SIZE + FETCH_DISTANCE);
        _mm256_storeu_si256((void *)(to.deltas + at), above_keys(heads));
        if (are_zeros(key_differences(heads, known))) {
            memcpy(to.shapes + at, group->shapes, sizeof group->shapes);
            continue;
        }

        __m256i faults = look_up_each(to.shapes + at, heads, hashes, recent->entries);
        if (!are_zeros(faults))
            return at + leading_zero_count(faults);
        _mm256_store_si256((void *)group->tags, heads.low);
        memcpy(group->shapes, to.shapes + at, sizeof group->shapes);
    }
    return at;
}

VECTOR_CODE static size_t take_run_groups(struct head_columns to, struct span rows, uint64_t entry,
                                          const uint8_t *coming)
{
    const struct halves entries = {_mm256_set1_epi32((int)entry),
                                   _mm256_set1_epi32((int)(entry >> 32))};
    const size_t length = row_length(head_size(entry));
    size_t at = 0;

    for (size_t offset = 0; offset + (HEAD_GROUP - 1) * length < rows.size;
         offset += HEAD_GROUP * length, at += HEAD_GROUP) {
#define HEAD_AT(n) (rows.data + offset + (n)*length)
        const struct halves heads = LOAD_EIGHT(HEAD_AT);
        const __m256i faults = key_differences(heads, entries);

        _mm_storeu_si128((void *)(to.shapes + at), _mm_set1_epi16((short)shape_of_entry(entry)));
        _mm256_storeu_si256((void *)(to.deltas + at), above_keys(heads));
        if (!are_zeros(faults))
            return at + leading_zero_count(faults);
        for (size_t line = 0; line < HEAD_GROUP * length; line += 64)
            __builtin_prefetch(coming + offset + line);
    }
    return at;
}
#endif

size_t evlog_heads_take_empty(struct head_columns to, struct span rows, struct recent_heads *recent)
{
    const size_t most = rows.size / ROW_HEAD_SIZE;
    size_t at = 0;

#ifdef VECTOR_CODE
    if (most >= HEAD_GROUP && !head_size(load64_once(rows.data)) && has_vector_code())
        at = take_empty_groups(to, rows.data, most, recent);
#endif
    for (; at < most; at++) {
        uint64_t head = load64_once(rows.data + at * ROW_HEAD_SIZE);
        uint64_t entry = recent->entries[recent_slot(head)];

        if (!same_key(entry, head) || head_size(head))
            break;
        to.shapes[at] = shape_of_entry(entry);
        to.deltas[at] = head_delta(head);
    }
    return at;
}

size_t evlog_heads_take_run(struct head_columns to, struct span rows, uint64_t entry,
                            const uint8_t *coming)
{
    const size_t length = row_length(head_size(entry));
    size_t at = 0;

#ifdef VECTOR_CODE
    if (has_vector_code())
        at = take_run_groups(to, rows, entry, coming);
#endif
    for (; at * length < rows.size; at++) {
        uint64_t head = load64(rows.data + at * length);

        if (!same_key(entry, head))
            break;
        to.shapes[at] = shape_of_entry(entry);
        to.deltas[at] = head_delta(head);
    }
    (void)coming;
    return at;
}
