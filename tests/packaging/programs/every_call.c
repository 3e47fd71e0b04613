/*
 * Makes every call of the headers in the ways that macros get wrong, as C or C++. Prints how many
 * of the 34 arguments of event calls were evaluated, once with no trace and once with one.
 */
#include <evlog.h>
#include <evlog/mutex.h>
#include <evlog/reader.h>

#include <stdio.h>

struct pair {
    int first;
    int second;
};

static int evaluations;

static void count(void)
{
    evaluations++;
}

#define ONCE(argument) (count(), argument)

/* C forbids an inline function with external linkage to refer to anything static. */
inline void in_inline_function(const char *only_for_the_trace)
{
    EVLOG_SCOPE("inline");
    EVLOG_SCOPE(only_for_the_trace);
    evlog_printf("no arguments");
}

#ifdef __cplusplus
template <typename First, typename Second> static void with_commas()
{
    evlog_counter("sizes", [](First first, Second second) { return first + second; }(1, 2));
}
#else
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wredundant-decls"
extern void in_inline_function(const char *only_for_the_trace);
#pragma GCC diagnostic pop

static void with_commas(void)
{
    evlog_emit("pair", &(struct pair){1, 2}, sizeof(struct pair));
    evlog_begin_with("pair", (int[]){1, 2, 3}, 3 * sizeof(int));
    evlog_end("pair");
}
#endif

static void make_events(void)
{
    const struct pair pair = {1, 2};
    const uint64_t id = 7;

    EVLOG_SCOPE(ONCE("scope"));
    evlog_begin(ONCE("phase"));
    evlog_begin_with(ONCE("with"), ONCE(&pair), ONCE(sizeof pair));
    evlog_emit(ONCE("message"), ONCE(&pair), ONCE(sizeof pair));
    evlog_end(ONCE("with"));
    evlog_end(ONCE("phase"));
    evlog_counter(ONCE("counter"), ONCE(-1));
    evlog_printf("%d", ONCE(1));
    evlog_task_begin(ONCE("task"), ONCE(id));
    evlog_task_step(ONCE("task"), ONCE(id));
    evlog_task_end(ONCE("task"), ONCE(id));
    evlog_lock_wait(ONCE("lock"), ONCE(&pair));
    evlog_lock_failed(ONCE("lock"), &pair);
    evlog_lock_acquired(ONCE("lock"), ONCE(&pair));
    evlog_lock_released(ONCE(&pair));
    evlog_alloc(ONCE("pool"), ONCE(&pair), ONCE(sizeof pair), sizeof pair);
    evlog_free(ONCE("pool"), ONCE(&pair));
    evlog_memory(ONCE(sizeof pair), 0);
    evlog_call_begin(ONCE("read"), ONCE(EVLOG_WAIT_IO));
    evlog_call_end(ONCE(0));

    if (id > 1)
        evlog_begin("if");
    else
        evlog_end("else");
    in_inline_function("argument");
#ifdef __cplusplus
    with_commas<int, long>();
#else
    with_commas();
#endif
}

int main(int argc, char **argv)
{
    evlog_thread_name("main");
    evlog_describe("pair", "i32 first, i32 second");
    make_events();
    printf("%d ", evaluations);
    if (argc != 2 || evlog_open(argv[1], "") < 0) {
        puts(evlog_error());
        return 1;
    }
    make_events();
    printf("%d %s %s\n", evaluations, evlog_enabled() ? "on" : "off", evlog_version());
    evlog_flush();
    evlog_enable("unused*", false);
    evlog_pause();
    evlog_resume();
    evlog_snapshot("", "10s");
    return evlog_close();
}
