#ifndef EVLOG_TESTS_FORMAT_SUITES_H
#define EVLOG_TESTS_FORMAT_SUITES_H

#include <check.h>

void add_block_tests(TCase *tests);
void add_column_tests(TCase *tests);
void add_guest_tests(TCase *tests);
void add_shared_tests(TCase *tests);
void add_text_tests(TCase *tests);
void add_vector_tests(TCase *tests);

#endif
