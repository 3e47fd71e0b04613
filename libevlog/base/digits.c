#include "base/digits.h"

/* The digits are characters and not strings, since an entry has no room for a NUL. */
#define TENS(...)                                                                       \
    {__VA_ARGS__, '0'}, {__VA_ARGS__, '1'}, {__VA_ARGS__, '2'}, {__VA_ARGS__, '3'},     \
        {__VA_ARGS__, '4'}, {__VA_ARGS__, '5'}, {__VA_ARGS__, '6'}, {__VA_ARGS__, '7'}, \
        {__VA_ARGS__, '8'},                                                             \
    {                                                                                   \
        __VA_ARGS__, '9'                                                                \
    }
#define HUNDREDS(a, b)                                                                   \
    TENS(a, b, '0'), TENS(a, b, '1'), TENS(a, b, '2'), TENS(a, b, '3'), TENS(a, b, '4'), \
        TENS(a, b, '5'), TENS(a, b, '6'), TENS(a, b, '7'), TENS(a, b, '8'), TENS(a, b, '9')
#define THOUSANDS(a)                                                                          \
    HUNDREDS(a, '0'), HUNDREDS(a, '1'), HUNDREDS(a, '2'), HUNDREDS(a, '3'), HUNDREDS(a, '4'), \
        HUNDREDS(a, '5'), HUNDREDS(a, '6'), HUNDREDS(a, '7'), HUNDREDS(a, '8'), HUNDREDS(a, '9')

const char evlog_four_digits[10000][4] = {
    THOUSANDS('0'), THOUSANDS('1'), THOUSANDS('2'), THOUSANDS('3'), THOUSANDS('4'),
    THOUSANDS('5'), THOUSANDS('6'), THOUSANDS('7'), THOUSANDS('8'), THOUSANDS('9'),
};

char *evlog_put_long_number(char *to, uint64_t value)
{
    const uint64_t group = 100000000;
    uint64_t high = value / group;

    if (high < group) {
        to = put_small(to, (uint32_t)high);
    } else {
        to = put_small(to, (uint32_t)(high / group));
        to = put_digits(to, (uint32_t)(high % group), 8);
    }
    return put_digits(to, (uint32_t)(value % group), 8);
}
