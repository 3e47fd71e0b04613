#include "trace.h"

#include "base/buffer.h"

#include <evlog/reader.h>

#include <ftw.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static char folder[] = "/tmp/evlog-writer-XXXXXX";
static struct buffer text;

static void enter_folder(void)
{
    ck_assert(mkdtemp(folder) && chdir(folder) == 0);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

static void leave_folder(void)
{
    evlog_close();
    ck_assert(nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS) == 0);
}

void start(const char *options)
{
    ck_assert_msg(evlog_open(TRACE, options) == 0, "%s", evlog_error());
}

static void transcribe_payload(const struct evlog_event *event)
{
    if (event->size > 16)
        evlog_buffer_printf(&text, ":%" PRIu32 "#", event->size);
    for (size_t i = 0; i < event->size && event->size <= 16; i++)
        evlog_buffer_printf(&text, "%s%02x", i ? "" : ":", event->payload[i]);
    if (evlog_event_has_fields(event))
        evlog_buffer_printf(&text, "{%s}", event->name->layout);
}

static void transcribe(const struct evlog_event *event)
{
    static char formatted[EVLOG_MAX_TEXT];
    const char *name = event->name->text;

    if (event->kind > EVLOG_LOST || (event->kind == EVLOG_BEGIN && event->flags & EVLOG_RESUMED))
        return;
    if (event->kind == EVLOG_MESSAGE || event->kind == EVLOG_BEGIN) {
        evlog_buffer_printf(&text, "%s%s", event->kind == EVLOG_BEGIN ? "+" : "", name);
        transcribe_payload(event);
    } else if (event->kind == EVLOG_END) {
        const char *sign = !(event->flags & EVLOG_IMPLIED) ? "-"
                           : event->flags & EVLOG_CROSSED  ? ">"
                                                           : "~";

        evlog_buffer_printf(&text, "%s%s", event->flags & EVLOG_UNMATCHED ? "?" : sign, name);
    } else if (event->kind == EVLOG_TEXT) {
        evlog_buffer_printf(&text, "'%.*s'", (int)evlog_event_text(event, formatted), formatted);
    } else if (event->kind == EVLOG_COUNTER) {
        evlog_buffer_printf(&text, "%s=%" PRId64, name, event->value);
    } else {
        evlog_buffer_printf(&text, "%s(%s)=%" PRId64, evlog_kind_name(event->kind), name,
                            event->value);
    }
    evlog_buffer_printf(&text, " ");
}

const char *transcript(void)
{
    struct evlog_reader *reader = evlog_reader_new();
    const struct evlog_event *events;
    int count;

    ck_assert_msg(evlog_close() == 0, "%s", evlog_error());
    evlog_reader_add_path(reader, TRACE);
    evlog_reader_start(reader, 0);
    text.size = 0;
    while ((count = evlog_reader_next(reader, &events)) > 0)
        for (int i = 0; i < count; i++)
            transcribe(&events[i]);
    ck_assert_msg(count == 0, "%s", evlog_reader_error(reader));
    ck_assert_int_eq(evlog_reader_overview(reader)->status, EVLOG_COMPLETE);
    evlog_reader_free(reader);
    return text.size ? text.data : "";
}

int main(void)
{
    Suite *suite = suite_create("writer");
    TCase *tests = tcase_create("all");
    SRunner *runner = srunner_create(suite);

    tcase_set_timeout(tests, 120);
    tcase_add_checked_fixture(tests, enter_folder, leave_folder);
    add_call_tests(tests);
    add_jump_tests(tests);
    add_name_tests(tests);
    add_option_tests(tests);
    add_phase_tests(tests);
    add_scope_tests(tests);
    add_text_tests(tests);
    add_thread_tests(tests);
    suite_add_tcase(suite, tests);
    srunner_run_all(runner, CK_ENV);

    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed != 0;
}
