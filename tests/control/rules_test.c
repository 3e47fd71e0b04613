/* The globs against the C library's, and the list of rules against one that forgets nothing. */
#include "format/rules.h"

#include <check.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>

static unsigned seed = 14;

static void make_text(char *to, const char *const *pieces, size_t count, int most)
{
    *to = 0;
    for (int left = 1 + rand_r(&seed) % most; left; left--)
        to = stpcpy(to, pieces[(size_t)rand_r(&seed) % count]);
}

static void make_glob(char *to)
{
    static const char *const pieces[] = {"a", "b",    "c",    "*",     "*",
                                         "?", "[ab]", "[!a]", "[a-c]", "\\*"};

    make_text(to, pieces, sizeof pieces / sizeof *pieces, 4);
}

static void make_name(char *to)
{
    make_text(to, (const char *const[]){"a", "b", "c", "d", "*"}, 5, 5);
}

static bool matches(const char *glob, const char *name)
{
    return evlog_glob_matches(span_of(glob), span_of(name));
}

START_TEST(globs_match_as_in_a_shell)
{
    char glob[32], name[32];

    for (int i = 0; i < 100000; i++) {
        make_glob(glob);
        make_name(name);
        if (matches(glob, name) != (!fnmatch(glob, name, 0) || !strcmp(glob, name)))
            ck_abort_msg("'%s' against '%s'", glob, name);
    }
    ck_assert(matches("caf?", "café") && matches("[à-ü]", "é") && !matches("caf??", "café"));
    ck_assert(matches("got [%d]", "got [%d]") && matches("a[*", "a[b"));
}
END_TEST

START_TEST(the_last_match_wins)
{
    static struct rules rules;
    static char globs[100][32];
    bool states[100];
    char name[32];

    for (int count = 0; count < 100; count++) {
        make_glob(globs[count]);
        states[count] = rand_r(&seed) % 2;
        ck_assert(!evlog_rules_add(&rules, (struct rule){states[count], span_of(globs[count])}));
        for (int i = 0; i < 100; i++) {
            bool expected = true;

            make_name(name);
            for (int n = 0; n <= count; n++)
                expected = matches(globs[n], name) ? states[n] : expected;
            ck_assert(evlog_rules_allow(&rules, span_of(name)) == expected);
        }
    }
}
END_TEST

START_TEST(a_full_list_refuses_and_can_be_cleared)
{
    static struct rules rules, before;
    char glob[32];
    int error = 0;

    for (int i = 0; !error; i++) {
        before = rules;
        snprintf(glob, sizeof glob, "name %d", i);
        error = evlog_rules_add(&rules, (struct rule){false, span_of(glob)});
    }
    ck_assert(error == -ENOSPC && evlog_rules_equal(&rules, &before));
    ck_assert(!evlog_rules_add(&rules, (struct rule){true, span_of("name 0")}));
    ck_assert(!evlog_rules_add(&rules, (struct rule){true, span_of("*")}));
    ck_assert(!rules.size && !evlog_rules_restrict(&rules));
}
END_TEST

int main(void)
{
    Suite *suite = suite_create("rules");
    TCase *cases = tcase_create("rules");

    tcase_set_timeout(cases, 60);
    tcase_add_test(cases, globs_match_as_in_a_shell);
    tcase_add_test(cases, the_last_match_wins);
    tcase_add_test(cases, a_full_list_refuses_and_can_be_cleared);
    suite_add_tcase(suite, cases);

    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_NORMAL);

    int failures = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failures != 0;
}
