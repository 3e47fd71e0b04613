#include "writer/functions/symbols.h"

#include "base/figures.h"
#include "base/pages.h"
#include "base/probe.h"
#include "format/row.h"
#include "unwind/unwind.h"

#include <fcntl.h>
#include <link.h>
#include <stdatomic.h>
#include <sys/auxv.h>
#include <sys/mman.h>

/* A call of __fentry__ takes 5 or 6 bytes. Before it there may be an endbr64 and a push. */
#define LEAST_FENTRY_OFFSET 5
#define MOST_FENTRY_OFFSET 12

typedef ElfW(Sym) elf_symbol;

struct module_symbols {
    struct module_symbols *next;
    struct unwind_module module; /* its path is not to be used */
    struct span symbols, texts;  /* mapped from the file */
    bool has_entry_hook, has_return_hook;
    size_t slot_count; /* a power of two */
    uint32_t slots[];  /* a hash table of the functions by address; each is an index, or 0 */
};

static struct module_symbols *_Atomic modules;

static void unmap_part(struct span part)
{
    size_t lead = (uintptr_t)part.data % (size_t)getpagesize();

    if (part.size)
        SYSTEM(munmap, part.data - lead, lead + part.size);
}

/* Returns an empty span if the file does not have all of those bytes. */
static struct span map_part(int fd, uint64_t offset, uint64_t size)
{
    size_t lead = offset % (size_t)getpagesize();
    const uint8_t *start = size && size < INT32_MAX ? mmap(NULL, lead + size, PROT_READ,
                                                           MAP_PRIVATE, fd, (off_t)(offset - lead))
                                                    : MAP_FAILED;
    if (start == MAP_FAILED)
        return (struct span){0};

    struct span part = {start + lead, size};
    if (is_readable((uintptr_t)part.data + size - 1))
        return part;
    unmap_part(part);
    return (struct span){0};
}

/* The notes have the build id, so they tell the loaded file from one that has since replaced it. */
static bool has_same_notes(int fd, const ElfW(Ehdr) * file, uintptr_t bias)
{
    struct span headers = map_part(fd, file->e_phoff, (uint64_t)file->e_phnum * sizeof(ElfW(Phdr)));
    bool is_same = headers.size;

    for (size_t at = 0; at < headers.size && is_same; at += sizeof(ElfW(Phdr))) {
        ElfW(Phdr) header;

        memcpy(&header, headers.data + at, sizeof header);
        if (header.p_type != PT_NOTE || !header.p_filesz)
            continue;

        struct span notes = map_part(fd, header.p_offset, smaller(header.p_filesz, PROBE_PAGE));
        uintptr_t loaded = bias + header.p_vaddr;
        is_same = notes.size && is_readable(loaded) && is_readable(loaded + notes.size - 1) &&
                  /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
                  memcmp(notes.data, (const void *)loaded, notes.size) == 0;
        unmap_part(notes);
    }
    unmap_part(headers);
    return is_same;
}

/* Takes the full table of symbols or, in a stripped file, the dynamic one. */
static void map_tables(int fd, const ElfW(Ehdr) * file, struct module_symbols *tables)
{
    struct span headers = map_part(fd, file->e_shoff, (uint64_t)file->e_shnum * sizeof(ElfW(Shdr)));
    ElfW(Shdr) header, symbols = {0};

    for (size_t at = 0; at < headers.size; at += sizeof header) {
        memcpy(&header, headers.data + at, sizeof header);
        if (header.sh_type == SHT_SYMTAB || (header.sh_type == SHT_DYNSYM && !symbols.sh_type))
            symbols = header;
    }
    if (symbols.sh_type && symbols.sh_link < file->e_shnum &&
        symbols.sh_offset % _Alignof(elf_symbol) == 0) {
        memcpy(&header, headers.data + symbols.sh_link * sizeof header, sizeof header);
        tables->symbols = map_part(fd, symbols.sh_offset, symbols.sh_size);
        tables->texts = map_part(fd, header.sh_offset, header.sh_size);
    }
    unmap_part(headers);
}

static bool read_file(const char *path, struct module_symbols *tables)
{
    long fd = SYSTEM(openat, (long)AT_FDCWD, path, (long)(O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    ElfW(Ehdr) file;

    if (fd < 0)
        return false;

    bool is_same = SYSTEM(read, fd, &file, sizeof file) == sizeof file &&
                   memcmp(file.e_ident, ELFMAG, SELFMAG) == 0 &&
                   has_same_notes((int)fd, &file, tables->module.bias);
    if (is_same)
        map_tables((int)fd, &file, tables);
    SYSTEM(close, fd);
    return is_same;
}

static const elf_symbol *symbol_at(const struct module_symbols *tables, size_t index)
{
    return (const elf_symbol *)(const void *)tables->symbols.data + index;
}

/* Empty if the symbol has no sound name. */
static const char *text_of(const struct module_symbols *tables, const elf_symbol *symbol)
{
    struct span texts = tables->texts;

    return symbol->st_name < texts.size && !texts.data[texts.size - 1]
               ? (const char *)texts.data + symbol->st_name
               : "";
}

/* The slot of the function at this address within the file, or else a free one. */
static uint32_t *slot_of(struct module_symbols *tables, uintptr_t address)
{
    for (size_t i = (uint64_t)address * UINT64_C(0x9e3779b97f4a7c15) >> 32;; i++) {
        uint32_t *slot = &tables->slots[i & (tables->slot_count - 1)];

        if (!*slot || symbol_at(tables, *slot)->st_value == address)
            return slot;
    }
}

static bool is_named(const char *text, const char *name)
{
    size_t size = strlen(name);

    return strncmp(text, name, size) == 0 && (!text[size] || text[size] == '@');
}

/* Global symbols come last, and so win over local names for the same function. */
static void index_functions(struct module_symbols *tables, size_t count)
{
    for (uint32_t i = 1; i < count; i++) {
        const elf_symbol *symbol = symbol_at(tables, i);
        const char *text = text_of(tables, symbol);

        if (ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_value && *text)
            *slot_of(tables, symbol->st_value) = i;
        if (*text == '_') {
            tables->has_entry_hook |= is_named(text, "__fentry__");
            tables->has_return_hook |= is_named(text, "__return__");
        }
    }
}

static size_t size_of(const struct module_symbols *tables)
{
    return sizeof *tables + tables->slot_count * sizeof *tables->slots;
}

static const char *path_of(const struct unwind_module *module)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    const char *program = (const char *)getauxval(AT_EXECFN);

    return *module->path || !program ? module->path : program;
}

/* Returns NULL if there is no memory. */
static struct module_symbols *tables_of(const struct unwind_module *module)
{
    struct module_symbols found = {modules, *module, .slot_count = 1};

    for (struct module_symbols *known = modules; known; known = known->next)
        if (known->module.start == module->start && known->module.identity == module->identity)
            return known;
    if (*module->path || !read_file("/proc/self/exe", &found))
        read_file(path_of(module), &found);

    size_t count = found.symbols.size / sizeof(elf_symbol);
    while (found.slot_count < 2 * count)
        found.slot_count *= 2;

    struct module_symbols *tables = evlog_pages_new(size_of(&found));
    if (!tables) {
        unmap_part(found.symbols);
        unmap_part(found.texts);
        return NULL;
    }
    *tables = found;
    index_functions(tables, count);
    atomic_store(&modules, tables);
    return tables;
}

static const elf_symbol *find_function(struct module_symbols *tables, uintptr_t address,
                                       bool is_fentry)
{
    for (size_t offset = is_fentry ? LEAST_FENTRY_OFFSET : 0;
         offset <= (is_fentry ? MOST_FENTRY_OFFSET : 0); offset++) {
        uint32_t index = *slot_of(tables, address - offset);

        if (index)
            return symbol_at(tables, index);
    }
    return NULL;
}

/*
 * A compiler's copy of a function, such as "sort.constprop.0", has the function's name. A part that
 * it has split off is called by the rest, and so is told apart, lest each call count twice.
 */
static struct span spell(const char *symbol, demangler *demangle)
{
    static const char part[] = ".part";
    static char plain[MAX_NAME_SIZE + 1], demangled[MAX_NAME_SIZE + 1];
    size_t room = sizeof plain - strlen(part);
    size_t size = smaller(strcspn(symbol, ".@"), room - 1);

    memcpy(plain, symbol, size);
    plain[size] = '\0';

    char *name = demangle && demangle(plain, demangled, room) ? demangled : plain;
    if (strstr(symbol, ".part."))
        memcpy(name + strlen(name), part, sizeof part);
    return span_of(name);
}

void evlog_symbols_find(uintptr_t address, bool is_fentry, demangler *demangle,
                        struct symbol *symbol)
{
    struct unwind_module module;
    struct module_symbols *tables =
        evlog_unwind_module(address, &module) ? tables_of(&module) : NULL;
    const elf_symbol *found =
        tables ? find_function(tables, address - module.bias, is_fentry) : NULL;

    *symbol = (struct symbol){
        .text = found ? spell(text_of(tables, found), demangle) : (struct span){0},
        .size = found ? found->st_size : 0,
        .lacks_return_hook = tables && tables->has_entry_hook && !tables->has_return_hook};
}

void evlog_symbols_drop_unloaded(void (*forget_between)(uintptr_t start, uintptr_t end))
{
    struct module_symbols *previous = NULL;

    for (struct module_symbols *tables = modules, *next; tables; tables = next) {
        struct unwind_module now;

        next = tables->next;
        if (!tables->module.identity || (evlog_unwind_module(tables->module.start, &now) &&
                                         now.identity == tables->module.identity)) {
            previous = tables;
            continue;
        }
        if (previous)
            previous->next = next;
        else
            atomic_store(&modules, next);
        forget_between(tables->module.start, tables->module.end);
        unmap_part(tables->symbols);
        unmap_part(tables->texts);
        evlog_pages_free(tables, size_of(tables));
    }
}
