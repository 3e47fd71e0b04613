/* The calls for phases, and their fast paths. The rest is in pairing.c. */
#include "writer/emit/phases.h"

NOINLINE void begin_slowly(uintptr_t site, const char *text, const void *data, size_t size,
                           struct evlog_scope_ *scope)
{
    FORWARD(begin_slowly, site, text, data, size, scope);
    if (event_enter()) {
        evlog_phase_begin(site, text, NULL, data, size, scope);
        evlog_thread_leave();
    } else if (scope) {
        evlog_phase_drop_scope(scope);
    }
}
FORWARDED(begin_slowly);

ALWAYS_INLINE void begin(uintptr_t site, const char *text, struct evlog_scope_ *scope)
{
    const struct name *name = site_name(site, text);
    struct row row;
    uint64_t pass;

    if (LIKELY(name && phase_try_begin(&row, &pass, name, 0, scope)))
        finish_event(&row, pass);
    else if (name || !skips_begin(site, text, scope))
        begin_slowly(site, text, NULL, 0, scope);
}

void evlog_begin_(uintptr_t site, const char *name)
{
    begin(site, name, NULL);
}

__attribute__((nonnull(3))) void evlog_scope_begin_(uintptr_t site, const char *name,
                                                    struct evlog_scope_ *scope)
{
    begin(site, name, scope);
}

void evlog_begin_with_(uintptr_t site, const char *name, const void *data, size_t size)
{
    const struct name *known = site_name(site, name);
    struct row row;
    uint64_t pass;

    if (LIKELY(known && is_plain(known, data, size) &&
               phase_try_begin(&row, &pass, known, size, NULL))) {
        copy_small(row.payload, data, size);
        finish_event(&row, pass);
    } else if (known || !skips_begin(site, name, NULL)) {
        begin_slowly(site, name, data, size, NULL);
    }
}

NOINLINE void end_slowly(uintptr_t site, const char *text)
{
    FORWARD(end_slowly, site, text);
    if (event_enter()) {
        evlog_phase_end(site, text, NULL, NULL, 0);
        evlog_thread_leave();
    }
}
FORWARDED(end_slowly);

void evlog_end_(uintptr_t site, const char *name)
{
    const struct name *known = site_known_name(site, name);
    struct row row;
    uint64_t pass;

    if (LIKELY(known &&
               phase_try_end(&row, &pass, (uintptr_t)known->bare, name_tag(known, ROW_END), 0)))
        finish_event(&row, pass);
    else if (!skips_end(site, name))
        end_slowly(site, name);
}

NOINLINE void end_scope_slowly(const struct evlog_scope_ *scope)
{
    FORWARD(end_scope_slowly, scope);
    if (event_enter()) {
        evlog_phase_end_scope(scope);
        evlog_thread_leave();
    }
}
FORWARDED(end_scope_slowly);

void evlog_scope_end_(struct evlog_scope_ *scope)
{
    struct row row;
    uint64_t pass;

    if (LIKELY(scope->serial_ & SCOPE_BIT &&
               phase_try_end(&row, &pass, scope->serial_, ROW_END, 0)))
        finish_event(&row, pass);
    else
        end_scope_slowly(scope);
    /* A computed goto may skip the next begin in this place, which then finds nothing to end. */
    scope->serial_ = 0;
}
