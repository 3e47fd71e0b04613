/*
 * Files, lines and inlined functions from DWARF. elfutils finds a unit only by .debug_aranges,
 * which Clang leaves out, and walks a whole unit for each address. So both get sorted tables here.
 */
#include "symbols/module.h"

#include <dwarf.h>
#include <stdlib.h>

/* How deep entries may nest. A file may be anyone's. */
#define MAX_NESTING 256

struct die_range {
    uint64_t start;
    uint64_t end;
    Dwarf_Die die;
};

static void add_ranges(struct buffer *ranges, Dwarf_Die *die)
{
    Dwarf_Addr base, start, end;

    /* The linker leaves the address 0 to code that it has dropped. */
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
        if (start && start < end)
            buffer_append(ranges, &(struct die_range){start, end, *die}, sizeof(struct die_range));
}

static int compare_ranges(const void *left, const void *right)
{
    const struct die_range *a = left, *b = right;

    return (a->start > b->start) - (a->start < b->start);
}

static void sort_ranges(struct buffer *ranges)
{
    if (ranges->size)
        qsort(ranges->data, BUFFER_COUNT(ranges, struct die_range), sizeof(struct die_range),
              compare_ranges);
}

static bool find_range(const struct buffer *ranges, uint64_t address, Dwarf_Die *die)
{
    const struct die_range *items = BUFFER_ITEMS(ranges, struct die_range);
    size_t count = count_starting_by(ranges, sizeof *items, 0, address);

    if (!items || !count || address >= items[count - 1].end)
        return false;
    *die = items[count - 1].die;
    return true;
}

static void read_units(struct known_module *known)
{
    Dwarf_CU *unit = NULL;
    Dwarf_Die die;

    known->has_read_dwarf = true;
    for (size_t i = 0; i < MODULE_FILES && !known->dwarf; i++)
        if (elf_section_named(known->files[i].elf, ".debug_info", &(GElf_Shdr){0}))
            known->dwarf = dwarf_begin_elf(known->files[i].elf, DWARF_C_READ, NULL);
    while (known->dwarf && dwarf_get_units(known->dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0)
        add_ranges(&known->units, &die);
    sort_ranges(&known->units);
}

/* A lambda's function lies within a class, which lies within another function. */
static void add_functions(struct buffer *ranges, Dwarf_Die *unit)
{
    Dwarf_Die path[MAX_NESTING];

    for (int depth = dwarf_child(unit, path) == 0 ? 0 : -1; depth >= 0;) {
        int tag = dwarf_tag(&path[depth]);

        if (tag == DW_TAG_subprogram)
            add_ranges(ranges, &path[depth]);
        if (tag != DW_TAG_inlined_subroutine && depth + 1 < MAX_NESTING &&
            dwarf_child(&path[depth], &path[depth + 1]) == 0) {
            depth++;
            continue;
        }
        while (depth >= 0 && dwarf_siblingof(&path[depth], &path[depth]) != 0)
            depth--;
    }
    sort_ranges(ranges);
}

static bool find_function(struct known_module *known, Dwarf_Die *unit, uint64_t address,
                          Dwarf_Die *function)
{
    struct map_entry *entry = evlog_map_put(&known->functions, dwarf_dieoffset(unit), 0);

    if (entry && !entry->pointer && (entry->pointer = calloc(1, sizeof(struct buffer))))
        add_functions(entry->pointer, unit);
    return entry && entry->pointer && find_range(entry->pointer, address, function);
}

/* Moves to the next function that was inlined at the address, through any blocks on the way. */
static bool enter_inlined(Dwarf_Die *scope, uint64_t address)
{
    Dwarf_Die child;
    bool has_child = dwarf_child(scope, &child) == 0;

    for (int depth = 0; has_child && depth < MAX_NESTING;) {
        if (dwarf_haspc(&child, address) != 1) {
            has_child = dwarf_siblingof(&child, &child) == 0;
        } else if (dwarf_tag(&child) == DW_TAG_inlined_subroutine) {
            *scope = child;
            return true;
        } else {
            has_child = dwarf_child(&child, &child) == 0;
            depth++;
        }
    }
    return false;
}

static const char *name_of(Dwarf_Die *function)
{
    Dwarf_Attribute attribute;
    const char *linked =
        dwarf_formstring(dwarf_attr_integrate(function, DW_AT_linkage_name, &attribute));

    return linked && strncmp(linked, "_Z", 2) == 0 ? linked : dwarf_diename(function);
}

static void take_call_site(struct evlog_symbol *caller, Dwarf_Die *unit, Dwarf_Die *inlined)
{
    Dwarf_Attribute attribute;
    Dwarf_Files *files;
    Dwarf_Word file, line;

    if (dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &file) == 0 &&
        dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &line) == 0 &&
        dwarf_getsrcfiles(unit, &files, NULL) == 0) {
        caller->file = dwarf_filesrc(files, file, NULL, NULL);
        caller->line = (uint32_t)line;
    }
}

size_t source_lines_find(struct known_module *known, uint64_t address,
                         struct evlog_symbol symbols[EVLOG_MAX_SYMBOLS], const char **folder)
{
    struct evlog_symbol *innermost = &symbols[EVLOG_MAX_SYMBOLS - 1];
    Dwarf_Attribute attribute;
    Dwarf_Die unit, scope;
    int number;

    if (!known->has_read_dwarf)
        read_units(known);
    if (!find_range(&known->units, address, &unit))
        return 0;
    *folder = dwarf_formstring(dwarf_attr(&unit, DW_AT_comp_dir, &attribute));

    bool has_function = find_function(known, &unit, address, &scope);
    *innermost = (struct evlog_symbol){.function = has_function ? name_of(&scope) : NULL};
    while (has_function && enter_inlined(&scope, address)) {
        /* If there are too many, those next to the innermost are left out. */
        if (innermost > symbols)
            take_call_site(innermost--, &unit, &scope);
        *innermost = (struct evlog_symbol){.function = name_of(&scope)};
    }

    Dwarf_Line *line = dwarf_getsrc_die(&unit, address);
    if (line && dwarf_lineno(line, &number) == 0) {
        innermost->file = dwarf_linesrc(line, NULL, NULL);
        innermost->line = (uint32_t)number;
    }

    size_t count = (size_t)(symbols + EVLOG_MAX_SYMBOLS - innermost);
    memmove(symbols, innermost, count * sizeof *symbols);
    return count;
}

void source_lines_free(struct known_module *known)
{
    for (struct map_entry *at = NULL; (at = evlog_map_next(&known->functions, at));) {
        if (at->pointer)
            evlog_buffer_free(at->pointer);
        free(at->pointer);
    }
    evlog_map_free(&known->functions);
    evlog_buffer_free(&known->units);
    dwarf_end(known->dwarf);
}
