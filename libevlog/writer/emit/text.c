/* evlog_printf() and evlog_log(), which store their arguments for the reader to format. */
#include "base/figures.h"
#include "format/conversion.h"
#include "writer/emit/arguments.h"
#include "writer/emit/event.h"
#include "writer/emit/interruption.h"

#include <stdio.h>

/* The slow path gathers arguments up to this size on the stack, and so reads them only once. */
#define GATHER_SIZE 512

/* The room that the words of any signature take, with the sizes of its strings. */
#define MOST_WORD_BYTES (SIGNATURE_MOST * (sizeof(uint64_t) + sizeof(uint32_t)))

int evlog_least_level_;

/* Returns the place after the string, or NULL if that would be past `end`. */
ALWAYS_INLINE uint8_t *put_text_argument(uint8_t *to, const uint8_t *end, const char *text,
                                         size_t most)
{
    if (UNLIKELY(!text))
        return put_fixed(to, NULL_STRING_SIZE, sizeof(uint32_t));

    size_t size = most == SIZE_MAX ? strlen(text) : strnlen(text, most);
    if (UNLIKELY((ptrdiff_t)size > end - to))
        return NULL;
    to = put_fixed(to, size, sizeof(uint32_t));
    claim_ahead(to + size);
    return put_bytes(to, text, size);
}

/* The same for the text of errno. The C library may allocate to translate that. */
NOINLINE uint8_t *put_error_text(uint8_t *to, const uint8_t *end)
{
    const int error = errno;
    const size_t room = (size_t)larger(end - to, 0);
    struct call_out call_out;

    call_out_begin(&call_out);

    size_t size = (size_t)snprintf((char *)to + sizeof(uint32_t), room, "%m");
    call_out_end(&call_out);
    errno = error;
    return size < room ? put_fixed(to, size, sizeof(uint32_t)) + size : NULL;
}

/*
 * Stores the arguments that a signature lists, and returns the place after them, or NULL if they do
 * not fit. There are at least MOST_WORD_BYTES up to `end`. It uses up `arguments`.
 */
ALWAYS_INLINE uint8_t *put_listed(uint8_t *to, const uint8_t *end, uint64_t signature,
                                  va_list *arguments)
{
    for (end -= MOST_WORD_BYTES; signature > 1; signature >>= SIGNATURE_BITS) {
        enum argument_type type = signature_first(signature);

        if (type == ARGUMENT_STRING) {
            if (!(to = put_text_argument(to, end, va_arg(*arguments, const char *), SIZE_MAX)))
                return NULL;
        } else if (type == ARGUMENT_LONG) {
            to = put_fixed(to, va_arg(*arguments, uint64_t), 8);
        } else if (type == ARGUMENT_INT) {
            to = put_fixed(to, (uint64_t)va_arg(*arguments, int), 8);
        } else if (type == ARGUMENT_DOUBLE) {
            to = put_bytes(to, &(double){va_arg(*arguments, double)}, 8);
        } else if (type == ARGUMENT_ERROR) {
            if (!(to = put_error_text(to, end)))
                return NULL;
        } else {
            int precision = signature >> SIGNATURE_BITS & ((1 << PRECISION_BITS) - 1);

            if (type == ARGUMENT_CUT_STRING) {
                signature >>= PRECISION_BITS;
            } else {
                precision = va_arg(*arguments, int);
                to = put_fixed(to, (uint64_t)precision, 8);
            }
            to = put_text_argument(to, end, va_arg(*arguments, const char *), (uint32_t)precision);
            if (!to)
                return NULL;
        }
    }
    return to;
}

/* One call of the slow path. */
struct text {
    const struct name *name; /* of the row */
    const char *custom;      /* the format, if it has a conversion that the program has added */
    va_list *arguments;
    int error;
};

/* Returns the size of the arguments, which is over `room` if they do not fit. */
static size_t gather(uint8_t *to, size_t room, const struct text *text)
{
    struct call_out call_out;
    size_t size;

    call_out_begin(&call_out);
    if (text->custom)
        size = evlog_arguments_put_custom(to, room, text->custom, *text->arguments, text->error);
    else
        size = evlog_arguments_put(to, room, name_span(text->name), *text->arguments, text->error);
    call_out_end(&call_out);
    return size;
}

/* Returns false, having done nothing, if the format has no signature or its arguments are large. */
static bool put_by_signature(uint8_t gathered[GATHER_SIZE], const struct text *text)
{
    uint8_t *end = NULL;
    va_list copy;

    va_copy(copy, *text->arguments);
    errno = text->error;
    if (text->name->signature)
        end = put_listed(gathered, gathered + GATHER_SIZE, text->name->signature, &copy);
    va_end(copy);
    if (end)
        evlog_event_put(ROW_TEXT, name_id(text->name), gathered, (size_t)(end - gathered), NO_EDGE);
    return end != NULL;
}

static void put_text(uintptr_t site, struct text *text)
{
    uint8_t gathered[GATHER_SIZE];
    struct row row;

    if (put_by_signature(gathered, text))
        return;
    if (!text->name->signature && evlog_arguments_are_custom(text->name->text)) {
        text->custom = text->name->text;
        text->name = evlog_name_resolve(site | EVLOG_NO_SITE_, "%s",
                                        &(struct name_traits){.level = text->name->level});
        if (!text->name)
            return;
    }

    size_t size = gather(gathered, sizeof gathered, text);
    if (size <= sizeof gathered) {
        evlog_event_put(ROW_TEXT, name_id(text->name), gathered, size, NO_EDGE);
    } else if (accepts(gathered, size) &&
               start_row(&row, name_tag(text->name, ROW_TEXT), size, NO_EDGE)) {
        /* If another thread shortens a string meanwhile, no old bytes must show. */
        memset(row.payload, 0, size);
        gather(row.payload, size, text);
        row_publish(&row);
    }
}

NOINLINE void print_slowly(uintptr_t site, uint8_t level, const char *format, va_list *arguments)
{
    struct text text = {.arguments = arguments, .error = errno};

    FORWARD(print_slowly, site, level, format, arguments);
    if (!event_enter())
        return;
    text.name = evlog_name_resolve(site, format, &(struct name_traits){.level = level});
    if (text.name)
        put_text(site, &text);
    evlog_thread_leave();
}
FORWARDED(print_slowly);

/*
 * The fast path stores the arguments where the next row's payload will be, and only then knows the
 * size for the row's head. If it returns false, it has used up `arguments` and made no row.
 */
ALWAYS_INLINE bool try_print(uintptr_t site, const struct name *name, va_list *arguments)
{
    /* The site has a short signature too, so that the branches below need not wait for the name. */
    uint64_t signature =
        LIKELY(site_at(site)->signature_) ? site_at(site)->signature_ : name->signature;
    struct row row;
    uint64_t pass;

    if (UNLIKELY(!signature || !thread_try_enter(&pass)))
        return false;

    uint64_t limit = evlog_self.limit, start = evlog_self.used + ROW_HEAD_SIZE;
    if (LIKELY(start + MOST_WORD_BYTES <= limit)) {
        uint64_t now = counter_read();
        uint8_t *chunk = (uint8_t *)evlog_self.chunk;
        uint8_t *end = put_listed(chunk + start, chunk + limit, signature, arguments);
        size_t size = (uintptr_t)end - (uintptr_t)(chunk + start);

        if (LIKELY(end && size <= ROW_MAX_PAYLOAD &&
                   row_try_at(&row, name_tag(name, ROW_TEXT), size, NO_EDGE, now))) {
            finish_event(&row, pass);
            return true;
        }
    }
    thread_leave(pass);
    return false;
}

void evlog_printf_(uintptr_t site, const char *format, ...)
{
    const struct name *name = site_name(site, format);
    va_list arguments;

    if (UNLIKELY(!name) && skips_event(site, format))
        return;
    va_start(arguments, format);

    bool is_done = LIKELY(name) && try_print(site, name, &arguments);
    va_end(arguments);
    if (UNLIKELY(!is_done)) {
        va_list again;

        va_start(again, format);
        print_slowly(site, 0, format, &again);
        va_end(again);
    }
}

/* A number that is no level counts as the nearest that is. */
static uint8_t nearest_level(enum evlog_level level)
{
    return (uint8_t)smaller(larger((int)level, EVLOG_DEBUG), EVLOG_ERROR);
}

void evlog_log_(enum evlog_level level, uintptr_t site, const char *format, ...)
{
    const struct name *name = site_name(site, format);
    va_list arguments;

    if (UNLIKELY(!name) && skips_event(site, format) &&
        site_known_name(site, format)->level == level)
        return;
    va_start(arguments, format);

    bool is_done = LIKELY(name && name->level == level) && try_print(site, name, &arguments);
    va_end(arguments);
    if (UNLIKELY(!is_done)) {
        va_list again;

        va_start(again, format);
        print_slowly(site, nearest_level(level), format, &again);
        va_end(again);
    }
}

void(evlog_printf)(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    if (EVLOG_ON_)
        print_slowly(EVLOG_NO_SITE_, 0, format, &arguments);
    va_end(arguments);
}

void(evlog_log)(enum evlog_level level, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    if (EVLOG_ON_ && evlog_keeps_level_(level))
        print_slowly(EVLOG_NO_SITE_, nearest_level(level), format, &arguments);
    va_end(arguments);
}
