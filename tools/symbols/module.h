/* What the files of this folder share: one module, with the tables that have been made for it. */
#ifndef EVLOG_SYMBOLS_MODULE_H
#define EVLOG_SYMBOLS_MODULE_H

#include "symbols/namer.h"

#include <elfutils/libdw.h>
#include <gelf.h>

/* The file that was loaded, and its separate debug file. */
enum {
    LOADED_FILE,
    DEBUG_FILE,
    MODULE_FILES
};

struct elf_file {
    Elf *elf; /* NULL if there is none */
    int fd;
};

struct known_module {
    struct elf_file files[MODULE_FILES];
    struct buffer symbols; /* of struct linker_symbol, in order */
    Elf_Data *unwind_index;
    uint64_t unwind_index_address;

    bool has_read_dwarf;
    Dwarf *dwarf;
    struct buffer units;  /* of struct die_range, in order */
    struct map functions; /* for the offset of a unit, a struct buffer of the same */
};

/* elf_files.c */
void elf_files_open(struct known_module *known, const struct evlog_module *module);
void elf_files_close(struct known_module *known);

/* The first section of that name that has contents, or NULL. */
Elf_Scn *elf_section_named(Elf *elf, const char *name, GElf_Shdr *header);

/* symbol_table.c */
void symbol_table_read(struct known_module *known);
const struct linker_symbol *symbol_table_find(const struct known_module *known, uint64_t address);

/* Where the function starts by the unwind tables, which a stripped file keeps too; or 0. */
uint64_t function_start(const struct known_module *known, uint64_t address);

/* source_lines.c */

/*
 * As an evlog_namer, from the debug information, but it leaves the functions' names as it finds
 * them. Returns 0 if that does not cover the address.
 */
size_t source_lines_find(struct known_module *known, uint64_t address,
                         struct evlog_symbol symbols[EVLOG_MAX_SYMBOLS], const char **folder);
void source_lines_free(struct known_module *known);

/* How many of the sorted items, which each begin at a uint64_t at `offset`, begin by `address`. */
static inline size_t count_starting_by(const struct buffer *items, size_t item_size, size_t offset,
                                       uint64_t address)
{
    size_t low = 0;

    for (size_t high = items->size / item_size; low < high;) {
        size_t middle = low + (high - low) / 2;

        if (load64(items->data + middle * item_size + offset) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

#endif
