/* Options as people type them. */
#include "trace.h"

#include "tracefile/options.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct options parsed(const char *text)
{
    struct failure failure = {0};
    struct options options;

    evlog_options_default(&options);
    ck_assert_msg(evlog_options_parse(&options, text, "the test", &failure) == 0, "%s", text);
    return options;
}

START_TEST(spellings_give_the_same_options)
{
    static const char *const spellings[] = {
        "on-full=drop,max-size=64M,flush=1500ms,cpu-time=off",
        " ON-FULL = Drop , max-size = 64 MiB , flush = 1.5 s , cpu-time = NO , ",
        "on_full=drop,,max_size=64mb,flush=1500000us,cpu_time=0\n",
        "max-size=1G,on-full=drop,max-size=65536k,flush=1.5sec,cpu-time=false",
    };
    struct options options = parsed(spellings[_i]);

    ck_assert(options.drop && !options.cpu_time && !options.monotonic);
    ck_assert_uint_eq(options.max_size, 64 << 20);
    ck_assert_int_eq(options.flush_ns, 1500000000);
}
END_TEST

static const struct {
    const char *options;
    const char *named;
} mistakes[] = {
    {"on-ful=drop", "'on-ful'"},
    {"on-full", "wait or drop"},
    {"on-full=drop level=3", "'drop level=3'"},
    {"flush=5", "unit"},
    {"flush=0s", "1ms or more"},
    {"level=23", "'23'"},
    {"level=fast", "'fast'"},
    {"buffer=-1", "'-1'"},
    {"max-size=1,5G", "max-size"},
    {"max-size=99999999999999999999T", "max-size"},
    {"clock=tsc", "auto or monotonic"},
};

START_TEST(a_mistake_fails_the_open_and_is_named)
{
    ck_assert_int_eq(evlog_open(TRACE, mistakes[_i].options), -EINVAL);
    ck_assert_msg(strstr(evlog_error(), mistakes[_i].named), "%s", evlog_error());
    ck_assert(!evlog_enabled() && access(TRACE, F_OK) < 0);
}
END_TEST

START_TEST(the_environment_wins_over_the_code)
{
    setenv("EVLOG_OPTIONS", "buffer-dir=.", 1);
    start("buffer-dir=no/such/folder");
    evlog_counter("c", 1);
    expect_events("c=1 ");

    setenv("EVLOG_OPTIONS", "level=x", 1);
    ck_assert_int_eq(evlog_open(TRACE, "level=1"), -EINVAL);
    ck_assert_ptr_nonnull(strstr(evlog_error(), "EVLOG_OPTIONS"));
}
END_TEST

void add_option_tests(TCase *tests)
{
    tcase_add_loop_test(tests, spellings_give_the_same_options, 0, 4);
    tcase_add_loop_test(tests, a_mistake_fails_the_open_and_is_named, 0,
                        sizeof mistakes / sizeof *mistakes);
    tcase_add_test(tests, the_environment_wins_over_the_code);
}
