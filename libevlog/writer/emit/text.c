/* evlog_printf(), which stores its arguments for the reader to format. */
#include "writer/emit/arguments.h"
#include "writer/emit/event.h"

/* Arguments up to this size are gathered on the stack, and so are read only once. */
#define GATHER_SIZE 512

NOINLINE void print_slowly(uint64_t *module, const char *format, va_list arguments)
{
    uint8_t gathered[GATHER_SIZE];
    int error = errno;
    struct row row;

    if (!evlog_thread_enter())
        return;

    uint32_t id = evlog_name_resolve(module, format);
    if (id) {
        const struct name *name = evlog_name_at(id);
        struct span text = {(const uint8_t *)name->text, name->size};
        size_t size =
            evlog_arguments_put(gathered, sizeof gathered, text, name->signature, arguments, error);

        if (size <= sizeof gathered) {
            put_row(ROW_TEXT, id, gathered, size, NO_EDGE);
        } else if (accepts(gathered, size) &&
                   start_row(&row, row_tag(ROW_TEXT, id), size, NO_EDGE)) {
            /* If another thread shortens a string meanwhile, no old bytes must show. */
            memset(row.payload, 0, size);
            evlog_arguments_put(row.payload, size, text, name->signature, arguments, error);
            row_publish(&row);
        }
    }
    evlog_thread_leave();
}

void evlog_printf_(uint64_t *module, const char *format, ...)
{
    const struct literal *literal = known_literal(module, format);
    uint32_t signature = LIKELY(literal) ? literal->signature : 0;
    va_list arguments;
    struct row row;
    uint64_t pass;

    va_start(arguments, format);
    if (LIKELY(signature && !signature_has_strings(signature) &&
               try_event(&row, &pass, literal_tag(literal, ROW_TEXT),
                         8 * signature_count(signature), NO_EDGE))) {
        for (uint8_t *to = row.payload; signature > 1; signature >>= 2, to += 8) {
            if (UNLIKELY((signature & 3) == ARGUMENT_DOUBLE))
                memcpy(to, &(double){va_arg(arguments, double)}, 8);
            else if ((signature & 3) == ARGUMENT_INT)
                store64(to, (uint64_t)va_arg(arguments, int));
            else
                store64(to, va_arg(arguments, uint64_t));
        }
        finish_event(&row, pass);
    } else {
        print_slowly(module, format, arguments);
    }
    va_end(arguments);
}

void(evlog_printf)(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    if (EVLOG_ON_)
        print_slowly(NULL, format, arguments);
    va_end(arguments);
}
