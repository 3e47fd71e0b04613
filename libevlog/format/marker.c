/* The search for the marker that begins each record. The writer runs it over all that it writes. */
#include "base/cpu.h"
#include "format/record.h"

/* The marker's last byte is its rarest in text. */
#define LEAD (RECORD_MARKER_SIZE - 1)

#ifdef VECTOR_CODE
#include <immintrin.h>

#define STRIDE ((size_t)64)

/* For each of 32 places, whether the first and the last byte of a marker would match there. */
VECTOR_CODE static inline __m256i likely_starts(const uint8_t *at)
{
    return _mm256_cmpeq_epi8(_mm256_loadu_si256((const void *)at),
                             _mm256_set1_epi8(RECORD_MARKER[0])) &
           _mm256_cmpeq_epi8(_mm256_loadu_si256((const void *)(at + LEAD)),
                             _mm256_set1_epi8(RECORD_MARKER[LEAD]));
}

/* Returns an offset from `start` on, before which no marker begins. memchr() is slow on noise. */
VECTOR_CODE static size_t skip_unlikely(struct span bytes, size_t start)
{
    for (; start + STRIDE + LEAD <= bytes.size; start += STRIDE)
        if (_mm256_movemask_epi8(likely_starts(bytes.data + start) |
                                 likely_starts(bytes.data + start + 32)))
            break;
    return start;
}
#endif

const uint8_t *evlog_marker_find(struct span bytes)
{
    for (size_t start = 0; start + LEAD < bytes.size;) {
#ifdef VECTOR_CODE
        if (has_vector_code())
            start = skip_unlikely(bytes, start);
#endif
        const uint8_t *last =
            memchr(bytes.data + start + LEAD, RECORD_MARKER[LEAD], bytes.size - start - LEAD);

        if (!last)
            break;
        if (!memcmp(last - LEAD, RECORD_MARKER, LEAD))
            return last - LEAD;
        start = (size_t)(last - bytes.data) - LEAD + 1;
    }
    return NULL;
}
