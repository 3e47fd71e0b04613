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

VECTOR_CODE static uint32_t checksum_by_instruction(uint32_t before, const uint8_t *bytes,
                                                    size_t size)
{
    uint64_t crc = ~before;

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
