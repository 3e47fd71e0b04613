/* The parts of a payload that no field shows, which the writer zeroes so that they leak nothing. */
#include "format/layout.h"

/* The bits of the byte at `at` that a field uses. */
static unsigned bits_used(const struct layout_field *field, uint32_t at)
{
    unsigned first = 8 * field->offset + field->bit_offset, mask = 0;

    if (at < field->offset || at >= field->offset + field->size)
        return 0;
    if (!field->bit_count)
        return 0xff;
    for (unsigned bit = 0; bit < 8; bit++)
        mask |= (8 * at + bit >= first && 8 * at + bit < first + field->bit_count) << bit;
    return mask;
}

/* Returns the bits that are used at `at`, and moves `until` to where that may change. */
static unsigned survey(const struct layout *layout, uint32_t at, uint32_t *until)
{
    unsigned mask = 0;

    for (size_t i = 0; i < layout->field_count; i++) {
        const struct layout_field *field = &layout->fields[i];
        uint32_t change = at < field->offset ? field->offset
                          : field->bit_count ? at + 1
                                             : field->offset + field->size;

        if (!field->size || at >= field->offset + field->size)
            continue;
        mask |= bits_used(field, at);
        *until = change < *until ? change : *until;
    }
    return mask;
}

static struct layout_blank after_nul(const struct layout *layout, const struct layout_field *text)
{
    struct layout_blank blank = {BLANK_AFTER_NUL, text->offset, text->element_size,
                                 text->size ? text->size / text->element_size : 0, 0};

    for (size_t i = 0; text->overlaps && i < layout->field_count; i++) {
        const struct layout_field *other = &layout->fields[i];
        uint32_t end = other->offset + other->size;

        if (other != text && other->size && other->offset < text->offset + text->size &&
            end > text->offset + blank.kept)
            blank.kept = end - text->offset;
    }
    return blank;
}

static void add(struct layout_blank *blanks, size_t *count, struct layout_blank blank)
{
    if (blanks)
        blanks[*count] = blank;
    ++*count;
}

size_t evlog_layout_blanks(const struct layout *layout, struct layout_blank *blanks)
{
    uint32_t end = layout->open_ended ? layout->size : layout->padded_size;
    size_t count = 0;

    for (uint32_t at = 0, until = end; at < end; at = until, until = end) {
        unsigned mask = survey(layout, at, &until);

        if (mask != 0xff)
            add(blanks, &count,
                (struct layout_blank){mask ? BLANK_BITS : BLANK_BYTES, at, until - at, 1, mask});
    }
    for (size_t i = 0; i < layout->field_count; i++)
        if (layout->fields[i].type == FIELD_CHARS && layout->fields[i].element_size != 1)
            add(blanks, &count, after_nul(layout, &layout->fields[i]));
    return count;
}

static void scrub_texts(const struct layout_blank *blank, uint8_t *payload, size_t size)
{
    size_t each = blank->size ? blank->size : size - blank->offset;
    size_t stop = blank->count ? blank->offset + blank->count * each : size;
    size_t shared_until = (size_t)blank->offset + blank->kept;

    for (size_t at = blank->offset; at < stop; at += each) {
        size_t end = at + each < stop ? at + each : stop;
        size_t from = at + strnlen((const char *)payload + at, end - at);

        from = from > shared_until ? from : shared_until;
        if (from < end)
            memset(payload + from, 0, end - from);
    }
}

void evlog_layout_scrub(const struct layout_blank *blanks, size_t count, uint8_t *payload,
                        size_t size)
{
    for (const struct layout_blank *blank = blanks; blank < blanks + count; blank++) {
        /* A payload may stop anywhere in the padding after its last field. */
        if (blank->offset >= size)
            continue;
        if (blank->kind == BLANK_AFTER_NUL)
            scrub_texts(blank, payload, size);
        else if (blank->kind == BLANK_BITS)
            payload[blank->offset] &= (uint8_t)blank->kept;
        else
            memset(payload + blank->offset, 0,
                   blank->size < size - blank->offset ? blank->size : size - blank->offset);
    }
}
