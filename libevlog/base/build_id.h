/* Reads the build id of a loaded ELF file from its memory. It is safe in a signal handler. */
#ifndef EVLOG_BASE_BUILD_ID_H
#define EVLOG_BASE_BUILD_ID_H

#include "base/bytes.h"

#include <link.h>

/* In bytes, and so half of its digits. */
#define MAX_BUILD_ID_SIZE 64

/* The program headers are believed only within this much, which is sure to be mapped. */
#define ELF_FIRST_PAGE 4096

static inline struct span find_build_id_note(struct span notes, size_t alignment)
{
    for (struct cursor cursor = cursor_over(notes); cursor_left(&cursor);) {
        size_t name_size = take_fixed(&cursor, 4), size = take_fixed(&cursor, 4);
        uint64_t type = take_fixed(&cursor, 4);
        struct span name = take_bytes(&cursor, name_size);

        take_bytes(&cursor, (size_t)(notes.data - cursor.at) % alignment);

        struct span id = take_bytes(&cursor, size);
        if (type == NT_GNU_BUILD_ID && span_equal(name, (struct span){(const uint8_t *)"GNU", 4}))
            return id.size <= MAX_BUILD_ID_SIZE ? id : (struct span){0};
        take_bytes(&cursor, (size_t)(notes.data - cursor.at) % alignment);
    }
    return (struct span){0};
}

static inline bool segment_is_readable(const ElfW(Phdr) * segment, const ElfW(Phdr) * all,
                                       size_t count)
{
    for (const ElfW(Phdr) *load = all; load < all + count; load++)
        if (load->p_type == PT_LOAD && load->p_flags & PF_R && segment->p_vaddr >= load->p_vaddr &&
            segment->p_filesz <= load->p_filesz &&
            segment->p_vaddr - load->p_vaddr <= load->p_filesz - segment->p_filesz)
            return true;
    return false;
}

/* `start` is where its first segment lies. The result is empty if it has no build id. */
static inline struct span loaded_build_id(uintptr_t start, uintptr_t bias)
{
    /* NOLINTBEGIN(performance-no-int-to-ptr) */
    const ElfW(Ehdr) *header = (const void *)start;
    struct span id = {0};

    if (memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 || header->e_phoff > ELF_FIRST_PAGE ||
        header->e_phnum > (ELF_FIRST_PAGE - header->e_phoff) / sizeof(ElfW(Phdr)))
        return id;

    const ElfW(Phdr) *all = (const void *)(start + header->e_phoff);
    for (const ElfW(Phdr) *at = all; at < all + header->e_phnum && !id.size; at++)
        if (at->p_type == PT_NOTE && segment_is_readable(at, all, header->e_phnum))
            id = find_build_id_note((struct span){(const void *)(bias + at->p_vaddr), at->p_filesz},
                                    at->p_align == 8 ? 8 : 4);
    return id;
    /* NOLINTEND(performance-no-int-to-ptr) */
}

/* Writes two digits for each byte and then a NUL, whose place it returns. */
static inline char *put_build_id(char *to, struct span id)
{
    for (size_t i = 0; i < 2 * id.size; i++)
        *to++ = "0123456789abcdef"[id.data[i / 2] >> (i % 2 ? 0 : 4) & 15];
    *to = '\0';
    return to;
}

#endif
