/*
 * Answers requests about the orders of a shop's customers. A few requests are far slower than the
 * rest, and docs/recipes.md finds out which.
 */
#include <evlog.h>

#include <stdio.h>

enum {
    REQUESTS = 20000,
    MOST_ORDERS = 400000
};

static const struct {
    const char *name;
    unsigned orders;
    unsigned percent; /* of the requests */
} customers[] = {
    {"bakery", 3000, 40}, {"florist", 2000, 33}, {"garage", 5000, 25}, {"airline", MOST_ORDERS, 2}};

static unsigned prices[MOST_ORDERS];

static unsigned next_random(void)
{
    static uint64_t state = 1;

    state = state * 6364136223846793005U + 1442695040888963407U;
    return (unsigned)(state >> 33);
}

static uint64_t answer(size_t customer, bool wants_total, unsigned least_price)
{
    EVLOG_SCOPE_FIELDS("request", "op", wants_total ? "total" : "count", "customer",
                       customers[customer].name, "least_price", least_price);
    uint64_t result = 0;

    for (size_t i = 0; i < customers[customer].orders; i++)
        if (prices[i] >= least_price)
            result += wants_total ? prices[i] : 1;
    return result;
}

int main(void)
{
    uint64_t sum = 0;

    for (size_t i = 0; i < MOST_ORDERS; i++)
        prices[i] = 100 + next_random() % 900;
    for (int i = 0; i < REQUESTS; i++) {
        size_t customer = 0;
        bool wants_total = next_random() % 2;

        for (unsigned left = next_random() % 100; left >= customers[customer].percent; customer++)
            left -= customers[customer].percent;
        sum += answer(customer, wants_total, next_random() % 100);
    }
    printf("%llu\n", (unsigned long long)sum);
    return 0;
}
