/* Each test writes TRACE through <evlog.h>, in a folder of its own, and reads it back. */
#ifndef WRITER_TEST_TRACE_H
#define WRITER_TEST_TRACE_H

#include <evlog.h>

#include <check.h>

#define TRACE "trace.evl"

#ifndef __has_feature
#define __has_feature(feature) 0
#endif

#if defined(__SANITIZE_THREAD__) || __has_feature(thread_sanitizer)
#define UNDER_THREAD_SANITIZER true
#else
#define UNDER_THREAD_SANITIZER false
#endif

#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
#define UNDER_ADDRESS_SANITIZER true
#else
#define UNDER_ADDRESS_SANITIZER false
#endif

void start(const char *options);

/*
 * Closes the trace and returns its events, with a space after each:
 *
 *   +name  -name  ~name (unclosed)  >name (set aside)  ?name (unmatched)
 *   name=value  'text'  lost(why)=count
 *
 * A payload follows as :hex, or as :size# past 16 bytes, and a layout as {layout}. The begins with
 * which phases resume are left out.
 */
const char *transcript(void);

#define expect_events(expected) ck_assert_str_eq(transcript(), expected)

void add_call_tests(TCase *tests);
void add_jump_tests(TCase *tests);
void add_name_tests(TCase *tests);
void add_option_tests(TCase *tests);
void add_phase_tests(TCase *tests);
void add_scope_tests(TCase *tests);
void add_text_tests(TCase *tests);
void add_thread_tests(TCase *tests);

#endif
