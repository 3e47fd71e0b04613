/*
 * Layouts as traces store them, like "u64 bytes,u32 fd": the fields of a name's payloads. The
 * section "Layouts" of the format defines the spelling. The writer makes it from C (writer/types).
 */
#ifndef EVLOG_FORMAT_LAYOUT_H
#define EVLOG_FORMAT_LAYOUT_H

#include "base/bytes.h"

#define MAX_LAYOUT_SIZE 16384
#define MAX_FIELDS 256
#define MAX_FIELD_NAME 255
#define MAX_DIMENSIONS 4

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
    FIELD_CHARS, /* text in an array, up to its first NUL */
    FIELD_BYTES,
    FIELD_STRING /* text of any length, which lies after the other fields and ends in a NUL */
};

struct layout_field {
    struct span name;   /* points into the layout's text, as `labels` does */
    struct span labels; /* of an enum, like "0=GET|4=SET"; otherwise empty */
    enum field_type type;
    uint32_t offset; /* of a string: how many strings come before it */
    uint32_t size; /* of all its bytes; 0 for a string, and for a last field that takes the rest */

    /* The last [N] of text or bytes is the size of an element, and not a dimension. */
    uint32_t element_size;
    uint32_t dimensions[MAX_DIMENSIONS]; /* the first is 0 if the field takes the rest */
    uint8_t dimension_count;

    uint8_t bit_offset; /* of a bit-field's lowest bit, within the byte at `offset` */
    uint8_t bit_count;  /* 0 unless it is a bit-field */
    bool overlaps;      /* it is a bit-field, or shares bytes with another field */
};

struct layout {
    bool packed;
    bool open_ended;      /* the strings, or else the last field, take the rest */
    uint32_t size;        /* to the end of the fields of fixed size, where the rest begins */
    uint32_t padded_size; /* as sizeof gives it */
    uint32_t string_count;
    uint32_t field_count;
    struct layout_field fields[MAX_FIELDS];
};

/* Returns false if the text is not a layout in the stored spelling. */
bool evlog_layout_read(struct layout *layout, struct span text);

/* Writes the stored spelling. Returns its size, or 0 if it would reach MAX_LAYOUT_SIZE. */
size_t evlog_layout_spell(const struct layout *layout, char to[MAX_LAYOUT_SIZE]);

/* Takes the first label off a field's labels. Returns false if there is none. */
bool evlog_layout_take_label(struct span *labels, uint64_t *value, struct span *name);

/* The size of one value of a type, which is 1 for text and bytes. */
uint32_t evlog_field_type_size(enum field_type type);

static inline bool field_is_signed(enum field_type type)
{
    return type >= FIELD_I8 && type <= FIELD_I64;
}

static inline bool layout_fits(const struct layout *layout, size_t payload_size)
{
    return payload_size >= layout->size &&
           (layout->open_ended || payload_size <= layout->padded_size);
}

/* A part of a payload that no field shows. It may hold old contents of the program's memory. */
struct layout_blank {
    enum {
        BLANK_BYTES,    /* `size` bytes */
        BLANK_BITS,     /* the bits of one byte that are not in the mask `kept` */
        BLANK_AFTER_NUL /* in `count` texts of `size` bytes each; 0 for either means the rest */
    } kind;
    uint32_t offset;
    uint32_t size;
    uint32_t count;
    uint32_t kept; /* of text: how many of its first bytes another member of a union may use */
};

#define MAX_BLANKS (3 * MAX_FIELDS + 1)

/* Lists a layout's blanks, and returns how many there are. With NULL it only counts them. */
size_t evlog_layout_blanks(const struct layout *layout, struct layout_blank *blanks);

/* Zeroes the blanks of a payload that fits their layout. */
void evlog_layout_scrub(const struct layout_blank *blanks, size_t count, uint8_t *payload,
                        size_t size);

#endif
