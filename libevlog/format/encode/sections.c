#include "format/encode/sections.h"

/* A column's head: its type, a width or a mode and a shift, and a base. */
#define HEAD_BOUND (4 + VARINT_MAX_SIZE)

static const enum part_style usual_styles[SECTIONS] = {
    [SECTION_HEADS] = STYLE_TEXT,     [SECTION_PLANES] = STYLE_PATTERNS,
    [SECTION_CODES] = STYLE_PATTERNS, [SECTION_AFFIXES] = STYLE_PATTERNS,
    [SECTION_EXTRAS] = STYLE_TEXT,    [SECTION_TEXT] = STYLE_TEXT,
};

/* A value takes at least a byte of its row. The one exception, an empty rest, has the head. */
static size_t bound_of(enum section section, const struct section_sizes *sizes)
{
    size_t columns = sizes->shape_count * MAX_COLUMNS;

    switch (section) {
    case SECTION_HEADS:
        return 2 + sizes->shape_count +
               HEAD_BOUND * (columns < sizes->row_bytes ? columns : sizes->row_bytes);
    case SECTION_TEXT:
        return sizes->row_bytes;
    case SECTION_EXTRAS:
        return 3 * sizes->row_bytes;
    default:
        return 2 * sizes->row_bytes + 256;
    }
}

size_t evlog_sections_bound(const struct section_sizes *sizes)
{
    size_t bound = sizes->preamble;

    for (size_t section = 0; section < SECTIONS; section++)
        bound += bound_of(section, sizes);
    return bound;
}

void evlog_sections_take_arrays(struct sections *sections, struct arena *arena,
                                const struct section_sizes *sizes)
{
    /* The text is the largest, so it stays in place, and the rest is copied in front of it. */
    size_t whole = evlog_sections_bound(sizes);
    uint8_t *body = evlog_arena_take(arena, whole);

    sections->starts[SECTION_TEXT] = body ? body + whole - bound_of(SECTION_TEXT, sizes) : NULL;
    for (size_t section = 0; section < SECTIONS; section++) {
        if (section != SECTION_TEXT)
            sections->starts[section] = evlog_arena_take(arena, bound_of(section, sizes));
        sections->at[section] = sections->starts[section];
        sections->cut_counts[section] = 0;
    }
}

void evlog_section_cut(struct sections *sections, enum section section, const uint8_t *from,
                       size_t least, enum part_style style)
{
    uint8_t *count = &sections->cut_counts[section];
    size_t start = (size_t)(from - sections->starts[section]);
    size_t end = section_size(sections, section);

    if (end - start < least || *count + 2 > SECTION_MAX_CUTS)
        return;
    if (start > (*count ? sections->cuts[section][*count - 1].end : 0))
        sections->cuts[section][(*count)++] = (struct cut){(uint32_t)start, usual_styles[section]};
    sections->cuts[section][(*count)++] = (struct cut){(uint32_t)end, style};
}

void evlog_sections_join(const struct sections *sections, struct span preamble, struct body *body)
{
    uint8_t *to = sections->starts[SECTION_TEXT] - preamble.size;

    for (size_t section = 0; section < SECTION_TEXT; section++)
        to -= section_size(sections, section);
    body->start = to;
    to = put_bytes(to, preamble.data, preamble.size);

    for (size_t section = 0; section < SECTIONS; section++) {
        size_t size = section_size(sections, section), added = 0;

        if (section != SECTION_TEXT)
            to = put_bytes(to, sections->starts[section], size);
        for (size_t i = 0; i < sections->cut_counts[section]; i++) {
            struct cut cut = sections->cuts[section][i];

            evlog_body_add(body, cut.end - added, cut.style);
            added = cut.end;
        }
        evlog_body_add(body, size - added, usual_styles[section]);
    }
}
