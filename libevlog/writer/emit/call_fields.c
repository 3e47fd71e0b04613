/*
 * The calls that evlog-record sees, with their descriptor, path and bytes. The fields follow the
 * words that every call has, and the name's layout describes them.
 */
#include "base/figures.h"
#include "base/probe.h"
#include "writer/emit/event.h"
#include "writer/stacks/stacks.h"

#include <evlog/recording.h>

#include <limits.h>

#define BAD_PATH "(bad address)"

struct call_row {
    enum row_kind kind;
    const char *layout;
    uint64_t words[3];
    size_t size; /* of the words */
    size_t path_count;
    struct span paths[2];
};

ALWAYS_INLINE size_t size_of(const struct call_row *call)
{
    return call->size + call->paths[0].size + call->paths[1].size + call->path_count;
}

ALWAYS_INLINE void store(uint8_t *to, const struct call_row *call)
{
    to = put_bytes(to, call->words, call->size);
    for (size_t i = 0; i < call->path_count; i++) {
        to = put_bytes(to, call->paths[i].data, call->paths[i].size);
        *to++ = '\0';
    }
}

ALWAYS_INLINE enum edge edge_of(const struct call_row *call)
{
    return call->kind == ROW_CALL_BEGIN ? OPENING_EDGE : CLOSING_EDGE;
}

NOINLINE void record_call_slowly(uintptr_t site, const char *text, const struct call_row *call)
{
    struct row row;

    FORWARD(record_call_slowly, site, text, call);
    if (!event_enter())
        return;

    const struct name *name = evlog_name_resolve_even_off(
        site, text, &(struct name_traits){.layout = span_of(call->layout)});
    if (evlog_activities_follow(call->kind, !name || name_is_kept(name), 0) && name &&
        start_row(&row, name_tag(name, call->kind), size_of(call), edge_of(call))) {
        store(row.payload, call);
        row_publish(&row);
    }
    evlog_thread_leave();
}
FORWARDED(record_call_slowly);

ALWAYS_INLINE void record_call(uintptr_t site, const char *text, const struct call_row *call)
{
    const struct name *name = site_known_name(site, text);
    struct row row;
    uint64_t pass;
    enum outcome outcome =
        name ? try_following(&row, &pass, name, call->kind, size_of(call), edge_of(call), 0)
             : TAKES_SLOW_PATH;

    if (LIKELY(outcome == ROW_STARTED)) {
        store(row.payload, call);
        finish_event(&row, pass);
    } else if (outcome == TAKES_SLOW_PATH) {
        record_call_slowly(site, text, call);
    }
}

/* The kernel answers a bad pointer with EFAULT, so each page is read only once it has agreed. */
static struct span measure_path(const char *path)
{
    size_t size = 0;

    if (!path)
        return span_of("(null)");
    while (size < PATH_MAX) {
        uintptr_t at = (uintptr_t)path + size;
        size_t in_page = smaller(PROBE_PAGE - at % PROBE_PAGE, PATH_MAX - size);

        if (!is_readable(at))
            return span_of(BAD_PATH);

        size_t length = strnlen(path + size, in_page);
        size += length;
        if (length < in_page)
            break;
    }
    return (struct span){(const uint8_t *)path, size};
}

void evlog_recording_call_on_fd_(uintptr_t site, const char *name, int wait, int fd)
{
    struct call_row call = {ROW_CALL_BEGIN, "i32 fd", {(uint64_t)wait, (uint32_t)fd}, .size = 12};

    if (EVLOG_ON_)
        record_call(site, name, &call);
}

void evlog_recording_call_on_paths_(uintptr_t site, const char *name, const char *const *paths,
                                    size_t count)
{
    struct call_row call = {ROW_CALL_BEGIN,
                            count == 1 ? "str path" : "str path,str to",
                            {EVLOG_WAIT_IO},
                            .size = 8,
                            .path_count = count};

    if (!EVLOG_ON_)
        return;
    for (size_t i = 0; i < count; i++)
        call.paths[i] = measure_path(paths[i]);
    record_call(site, name, &call);
}

void evlog_recording_call_end_(uintptr_t site, const char *name, int error,
                               enum evlog_recording_result meaning, int64_t result)
{
    if (!EVLOG_ON_)
        return;

    uint32_t stack = stacks_may_be_on() ? evlog_stack_for(ROW_CALL_END, (uint64_t)error,
                                                          __builtin_return_address(0))
                                        : NO_FRAME;
    struct call_row call = {ROW_CALL_END,
                            meaning == EVLOG_RECORDING_FD ? "i64 fd" : "u64 bytes",
                            {(uint64_t)error, stack, (uint64_t)result},
                            .size = 24};
    if (stack != STACK_REFUSED)
        record_call(site, name, &call);
}
