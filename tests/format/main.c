#include "rows.h"
#include "suites.h"

int main(void)
{
    Suite *suite = suite_create("format");
    TCase *tests = tcase_create("all");
    SRunner *runner = srunner_create(suite);

    tcase_set_timeout(tests, 60);
    tcase_add_checked_fixture(tests, reset_rows, NULL);
    add_block_tests(tests);
    add_column_tests(tests);
    add_guest_tests(tests);
    add_shared_tests(tests);
    add_text_tests(tests);
    add_vector_tests(tests);
    suite_add_tcase(suite, tests);
    srunner_run_all(runner, CK_ENV);

    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed != 0;
}
