/* Layouts, like "u64 bytes, u32 fd": the fields of a name's payloads. */
#ifndef EVLOG_FORMAT_LAYOUT_H
#define EVLOG_FORMAT_LAYOUT_H

#include "base/bytes.h"

#define MAX_LAYOUT_SIZE 4096
#define MAX_FIELDS 128
#define LAYOUT_ERROR_SIZE 160

enum field_type {
    FIELD_U8,
    FIELD_U16,
    FIELD_U32,
    FIELD_U64,
    FIELD_I8,
    FIELD_I16,
    FIELD_I32,
    FIELD_I64,
    FIELD_F32,
    FIELD_F64,
    FIELD_BOOL,
    FIELD_PTR,
    FIELD_CHARS,
    FIELD_BYTES
};

struct layout_field {
    struct span name; /* points into the layout's text */
    enum field_type type;
    uint32_t offset;
    uint32_t size; /* 0 for a last field that takes the rest */
};

struct layout {
    bool packed;
    bool open_ended;      /* the last field takes the rest */
    uint32_t size;        /* to the end of the last field of fixed size, or the open one's offset */
    uint32_t padded_size; /* as sizeof gives it */
    uint32_t field_count;
    struct layout_field fields[MAX_FIELDS];
};

/*
 * Parses a layout as people type it: C's names for the types, any case, semicolons and a trailing
 * separator are all fine. On failure, returns false with the cause in `error`.
 */
bool evlog_layout_parse(struct layout *layout, struct span text, char error[LAYOUT_ERROR_SIZE]);

/* Writes the one spelling that traces hold. Returns its size, or 0 if over MAX_LAYOUT_SIZE. */
size_t evlog_layout_spell(const struct layout *layout, char to[MAX_LAYOUT_SIZE]);

static inline bool layout_fits(const struct layout *layout, size_t payload_size)
{
    return payload_size >= layout->size &&
           (layout->open_ended || payload_size <= layout->padded_size);
}

#endif
