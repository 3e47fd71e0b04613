#include <evlog.h>
#include <unistd.h>

int main(void)
{
    for (int i = 1; i <= 3; i++) {
        EVLOG_SCOPE("nap");
        evlog_printf("nap %d of 3", i);
        usleep(1000 * i);
    }
}
