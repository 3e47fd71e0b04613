#include "reader/ghc/spans.h"

static struct span take_until(struct span *text, char separator)
{
    const uint8_t *end = text->size ? memchr(text->data, separator, text->size) : NULL;
    struct span word = {text->data, end ? (size_t)(end - text->data) : text->size};
    size_t taken = word.size + (end != NULL);

    *text = (struct span){text->data + taken, text->size - taken};
    return word;
}

static bool take_rest(struct span text, char separator, struct ghc_span_message *message)
{
    message->name = message->action >= GHC_SPAN_TAG ? take_until(&text, separator) : text;
    message->value = text;
    return message->action != GHC_SPAN_END || !text.size;
}

/* After the mark come the action, a little-endian serial, and texts with a NUL between them. */
static bool parse_binary(struct span bytes, struct ghc_span_message *message)
{
    if (!take_prefix(&bytes, "OT\3") || bytes.size < 9 || *bytes.data < GHC_SPAN_BEGIN ||
        *bytes.data > GHC_SPAN_EVENT)
        return false;
    message->action = *bytes.data;
    message->serial = load64(bytes.data + 1);
    return take_rest((struct span){bytes.data + 9, bytes.size - 9}, '\0', message);
}

/* Like "ot2 begin span 7 parse" or "ot2 set tag 7 file Main.hs". */
static bool parse_text(struct span text, struct ghc_span_message *message)
{
    static const char *const verbs[] = {"begin span ", "end span ", "set tag ", "add event "};
    unsigned action = GHC_SPAN_BEGIN;

    if (!take_prefix(&text, "ot2 "))
        return false;
    while (!take_prefix(&text, verbs[action - GHC_SPAN_BEGIN]))
        if (++action > GHC_SPAN_EVENT)
            return false;

    struct span digits = take_until(&text, ' ');

    message->action = action;
    message->serial = 0;
    for (size_t i = 0; i < digits.size; i++)
        if (digits.data[i] < '0' || digits.data[i] > '9' ||
            __builtin_mul_overflow(message->serial, 10, &message->serial) ||
            __builtin_add_overflow(message->serial, digits.data[i] - '0', &message->serial))
            return false;
    return digits.size && take_rest(text, ' ', message);
}

bool evlog_ghc_span_parse(const struct ghc_record *record, struct ghc_span_message *message)
{
    struct span payload = {record->payload, record->size};

    return record->type == GHC_USER_BINARY
               ? parse_binary(payload, message)
               : record->type == GHC_USER_MESSAGE && parse_text(payload, message);
}
