/* Makes one event of each kind, each on a line of its own. It is C and C++. */
#include <evlog.h>

#include <math.h>
#include <stdio.h>

static int evaluations;

static void make_events(const char *varying, enum evlog_level level)
{
    EVLOG_SCOPE("scope");
    evlog_begin("phase");
    evlog_emit("message", "", 0);
    evlog_emit(varying, "", 0);
    evlog_counter("whole", 7);
    evlog_counter("ratio", 0.75);
    evlog_counter("ratio", -2.5F);
    evlog_counter("ratio", 1e30L);
    evlog_counter("unknown", NAN);
    evlog_printf("plain");
    evlog_log(EVLOG_DEBUG, "debug %d", ++evaluations);
    evlog_log(EVLOG_INFO, "info");
    evlog_log(EVLOG_WARN, "retry %d of %s", 2, "url");
    evlog_log(level, "chosen");
    evlog_task_begin("task", 1);
    evlog_task_step("task", 1);
    evlog_task_end("task", 1);
    evlog_lock_wait("lock", varying);
    evlog_lock_failed("lock", varying);
    evlog_lock_acquired("lock", varying);
    evlog_lock_released(varying);
    evlog_alloc("pool", varying, 1, 1);
    evlog_free("pool", varying);
    evlog_memory(1, 2);
    evlog_call_begin("read", EVLOG_WAIT_IO);
    evlog_call_end(0);
    evlog_end("phase");
}

int main(void)
{
    char varying[] = "first";

    /* The second time, each call takes its fast path. */
    make_events(varying, EVLOG_INFO);
    varying[0] = 'F';
    make_events(varying, EVLOG_ERROR);
    printf("%d\n", evaluations);
}
