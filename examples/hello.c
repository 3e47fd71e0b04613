#include <evlog.h>
#include <unistd.h>

int main(void)
{
    for (int i = 1; i <= 3; i++) {
        EVLOG_SCOPE_FIELDS("nap", "number", i, "place", i < 3 ? "sofa" : "desk");
        evlog_printf("dozing for %d ms", i);
        usleep(1000 * i);
    }
}
