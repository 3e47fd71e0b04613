/*
 * Every kind of call, from whichever copy of the library this file is linked with. NAME begins the
 * names of its events.
 */
#include <evlog.h>

#include <stdlib.h>

#define EXPORTED __attribute__((visibility("default")))

EXPORTED void emit_each_kind(void);
EXPORTED int call_library(char call);

void emit_each_kind(void)
{
    static int lock;
    uint32_t size = 7;

    EVLOG_SCOPE(NAME " scope");
    if (evlog_describe(NAME " message", "u32 size"))
        abort();
    if (evlog_enable(NAME " hidden", false) || evlog_pause() || evlog_resume())
        abort();
    evlog_counter(NAME " hidden", 1);
    evlog_thread_name("named by " NAME);
    evlog_begin(NAME " phase");
    evlog_emit(NAME " message", &size, sizeof size);
    evlog_emit_fields(NAME " message", "size", size);
    evlog_counter(NAME " counter", 3);
    evlog_printf(NAME " text %d", 4);
    evlog_log(EVLOG_DEBUG, NAME " detail");
    evlog_lock_acquired(NAME " lock", &lock);
    evlog_lock_released(&lock);
    evlog_end(NAME " phase");
}

/* Opens, closes, or says whether tracing is on. A failure gives the first letter of its message. */
int call_library(char call)
{
    if (call == 'e')
        return evlog_enabled();
    return (call == 'o' ? evlog_open("trace.evl", NULL) : evlog_close()) ? evlog_error()[0] : 0;
}

__attribute__((destructor(101))) static void emit_last(void)
{
    evlog_printf(NAME " last");
}
