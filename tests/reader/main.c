#include "craft.h"
#include "promises.h"

#include <errno.h>
#include <ftw.h>
#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static char folder[4096];

static void enter_folder(void)
{
    const char *parent = getenv("TMPDIR");

    snprintf(folder, sizeof folder, "%s/evlog-reader-XXXXXX", parent ? parent : "/tmp");
    ck_assert(mkdtemp(folder) && chdir(folder) == 0);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

static void leave_folder(void)
{
    ck_assert(chdir("/") == 0 && nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS) == 0);
}

TCase *folder_case(Suite *suite, const char *name)
{
    TCase *tests = tcase_create(name);

    tcase_add_checked_fixture(tests, enter_folder, leave_folder);
    tcase_set_timeout(tests, 300);
    suite_add_tcase(suite, tests);
    return tests;
}

size_t memory_in_use(void)
{
#if __GLIBC_MINOR__ >= 33
    struct mallinfo2 info = mallinfo2();
#else
    struct mallinfo info = mallinfo();
#endif

    return (size_t)info.uordblks + (size_t)info.hblkhd;
}

struct evlog_reader *open_reader(const char *const *paths, const char *const *filters)
{
    struct evlog_reader *reader = evlog_reader_new();

    for (; paths && *paths; paths++)
        evlog_reader_add_path(reader, *paths);
    for (; filters && *filters; filters += 2)
        evlog_reader_filter(reader, filters[0], filters[1]);
    return reader;
}

static void transcribe(struct buffer *text, const struct evlog_event *event)
{
    static const char *const signs[] = {
        [EVLOG_MESSAGE] = ".", [EVLOG_BEGIN] = "+", [EVLOG_END] = "-"};
    bool has_sign = event->kind <= EVLOG_END;

    evlog_buffer_printf(text, "%" PRId64 ":%" PRIu32 "%s%s%s%s", event->time_ns, event->thread->tid,
                        has_sign ? signs[event->kind] : "(",
                        has_sign ? "" : evlog_kind_name(event->kind), has_sign ? "" : ")",
                        event->name->text);
    if (event->kind > EVLOG_BEGIN && event->kind != EVLOG_TEXT && event->value != EVLOG_UNKNOWN)
        evlog_buffer_printf(text, "=%" PRId64, event->value);
    for (size_t i = 0; has_sign && i < event->size; i++)
        evlog_buffer_printf(text, i ? "%02x" : "#%02x", event->payload[i]);
    evlog_buffer_printf(text, "%s", event->flags ? "/" : "");
    /* Implied, Unclosed, unmAtched, Resumed, Clipped, cut Off, Missing. */
    for (unsigned bit = 0; bit < 7; bit++)
        if (event->flags >> bit & 1)
            evlog_buffer_printf(text, "%c", "IUARCOM"[bit]);
    evlog_buffer_printf(text, " ");
}

struct reading read_all(struct evlog_reader *reader, unsigned flags)
{
    static struct buffer text;
    static struct buffer message;
    struct promises promises = {.flags = flags};
    const struct evlog_event *events;
    const char *broken = NULL;
    int count = evlog_reader_start(reader, flags);

    text.size = message.size = 0;
    evlog_buffer_printf(&text, "%s", "");
    while (count >= 0 || count == -EAGAIN) {
        if (!(count = evlog_reader_next(reader, &events)))
            break;
        for (int i = 0; i < count && !broken; i++) {
            broken = promises_check(&promises, &events[i]);
            if (events[i].kind != EVLOG_THREAD_START && events[i].kind != EVLOG_THREAD_END)
                transcribe(&text, &events[i]);
        }
    }

    const char *unfinished = promises_finish(&promises);
    if (broken || (unfinished && !count))
        ck_abort_msg("not so: %s, after ...%s", broken ? broken : unfinished,
                     text.data + (text.size > 300 ? text.size - 300 : 0));
    evlog_buffer_printf(&message, "%s", evlog_reader_error(reader));
    for (size_t i = 0; evlog_reader_remark(reader, i); i++)
        evlog_buffer_printf(&message, "%s\n", evlog_reader_remark(reader, i));

    const struct evlog_overview *overview = evlog_reader_overview(reader);
    struct reading reading = {count, overview->status, overview->dropped, message.data, text.data};

    evlog_reader_free(reader);
    return reading;
}

struct reading read_path(const char *path, const char *const *filters)
{
    return read_all(open_reader(LIST(path), filters), 0);
}

int main(void)
{
    Suite *suite = suite_create("reader");

    add_pairing_tests(suite);
    add_filter_tests(suite);
    add_text_tests(suite);
    add_input_tests(suite);
    add_series_tests(suite);
    add_cursor_tests(suite);
    add_damage_tests(suite);
    add_limit_tests(suite);
    add_writer_tests(suite);

    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);

    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
