#include "base/checksum.h"

#include "base/bytes.h"
#include "base/cpu.h"

#include <pthread.h>

#define POLYNOMIAL 0x82f63b78

/* tables[n][b] is the effect of byte b followed by n zero bytes. */
static uint32_t tables[8][256];

static void fill_tables(void)
{
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t crc = byte;

        for (int bit = 1; bit <= 64; bit++) {
            crc = crc >> 1 ^ (crc & 1 ? POLYNOMIAL : 0);
            if (bit % 8 == 0)
                tables[bit / 8 - 1][byte] = crc;
        }
    }
}

uint32_t evlog_checksum_portable(uint32_t before, const void *data, size_t size)
{
    static pthread_once_t filled = PTHREAD_ONCE_INIT;
    const uint8_t *bytes = data;
    uint32_t crc = ~before;

    pthread_once(&filled, fill_tables);
    for (; size >= 8; size -= 8, bytes += 8) {
        uint64_t word = load64(bytes) ^ crc;

        crc = 0;
#pragma GCC unroll 8
        for (int i = 0; i < 8; i++)
            crc ^= tables[7 - i][word >> 8 * i & 0xff];
    }
    for (; size; size--)
        crc = crc >> 8 ^ tables[0][(crc ^ *bytes++) & 0xff];
    return ~crc;
}

#ifdef VECTOR_CODE
#include <immintrin.h>

/*
 * The instruction can start on a new word three times while it works on one. So three strips are
 * summed side by side, and each sum is then moved on past the strips after it.
 */
#define STRIP ((size_t)512)

/* For moving past n bytes: x to the power of 8 n - 33, modulo the polynomial. */
#define PAST_ONE_STRIP 0xdd7e3b0c
#define PAST_TWO_STRIPS 0x170076fa

VECTOR_CODE static inline uint64_t move_on(uint64_t crc, uint32_t factor)
{
    __m128i product =
        _mm_clmulepi64_si128(_mm_cvtsi64_si128((long long)crc), _mm_cvtsi32_si128((int)factor), 0);

    return _mm_crc32_u64(0, (uint64_t)_mm_cvtsi128_si64(product));
}

VECTOR_CODE static uint32_t checksum_by_instruction(uint32_t before, const uint8_t *bytes,
                                                    size_t size)
{
    uint64_t crc = ~before;

    for (; size >= 3 * STRIP; size -= 3 * STRIP, bytes += 3 * STRIP) {
        uint64_t first = 0, second = 0, third = 0;

#pragma GCC unroll 4
        for (size_t at = 0; at < STRIP; at += 8) {
            first = _mm_crc32_u64(first, load64(bytes + at));
            second = _mm_crc32_u64(second, load64(bytes + STRIP + at));
            third = _mm_crc32_u64(third, load64(bytes + 2 * STRIP + at));
        }
        crc = move_on(move_on(crc, PAST_ONE_STRIP) ^ first, PAST_TWO_STRIPS) ^
              move_on(second, PAST_ONE_STRIP) ^ third;
    }
    for (; size >= 8; size -= 8, bytes += 8)
        crc = _mm_crc32_u64(crc, load64(bytes));
    for (; size; size--)
        crc = _mm_crc32_u8((uint32_t)crc, *bytes++);
    return ~(uint32_t)crc;
}
#endif

uint32_t evlog_checksum(uint32_t before, const void *data, size_t size)
{
#ifdef VECTOR_CODE
    if (has_vector_code())
        return checksum_by_instruction(before, data, size);
#endif
    return evlog_checksum_portable(before, data, size);
}
