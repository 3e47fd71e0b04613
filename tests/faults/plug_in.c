/* Built twice, with names of one length, so that the second takes the first one's addresses. */
#include <evlog.h>

void plug_in_run(void);

void plug_in_run(void)
{
    EVLOG_SCOPE("phase of " NAME);
    evlog_printf("text of " NAME " %d", 7);
}
