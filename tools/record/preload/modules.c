#include "modules.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <sys/auxv.h>
#include <sys/mman.h>

/* In a symbol's version: a program gets this one only by asking for it. */
#define NOT_DEFAULT 0x8000

/* The allocator, liburing and libc. */
#define MAX_REPLACED 3

/* What a module's dynamic section points to. */
struct tables {
    const Elf64_Dyn *symbols_entry;
    const Elf64_Sym *symbols;
    const char *names;
    const uint16_t *versions;
    const uint32_t *gnu_hash;
    const uint32_t *old_hash;
    const Elf64_Rela *relocations[2];
    size_t relocation_bytes[2];
};

/* The modules whose symbols the loader now reads from a copy. */
static struct {
    const struct link_map *_Atomic module;
    const Elf64_Sym *symbols;
} replaced[MAX_REPLACED];
static atomic_uint replaced_count;

const struct link_map *module_of(const void *address)
{
    struct dl_find_object found;

    return _dl_find_object((void *)address, &found) == 0 ? found.dlfo_link_map : NULL;
}

const struct link_map *own_module(void)
{
    return module_of(replaced);
}

const struct link_map *executable_module(void)
{
    const struct link_map *module = own_module();

    while (module->l_prev)
        module = module->l_prev;
    return module;
}

/* These go by a text, since the address of a function may be that of a stub in the executable. */
const struct link_map *evlog_module(void)
{
    return module_of(evlog_version());
}

const struct link_map *libc_module(void)
{
    return module_of(gnu_get_libc_version());
}

bool is_same_text(const char *first, const char *second)
{
    while (*first && *first == *second) {
        first++;
        second++;
    }
    return *first == *second;
}

static struct tables tables_of(const struct link_map *module)
{
    struct tables tables = {0};

    for (const Elf64_Dyn *entry = module->l_ld; entry && entry->d_tag != DT_NULL; entry++) {
        /* The loader adds the module's address only where the section is writable. */
        uintptr_t value = entry->d_un.d_ptr;
        const void *address = (void *)(value < module->l_addr ? value + module->l_addr : value);

        switch (entry->d_tag) {
        case DT_SYMTAB:
            tables.symbols_entry = entry;
            tables.symbols = address;
            break;
        case DT_STRTAB:
            tables.names = address;
            break;
        case DT_VERSYM:
            tables.versions = address;
            break;
        case DT_GNU_HASH:
            tables.gnu_hash = address;
            break;
        case DT_HASH:
            tables.old_hash = address;
            break;
        case DT_RELA:
        case DT_JMPREL:
            tables.relocations[entry->d_tag == DT_JMPREL] = address;
            break;
        case DT_RELASZ:
        case DT_PLTRELSZ:
            tables.relocation_bytes[entry->d_tag == DT_PLTRELSZ] = value;
            break;
        default:
            break;
        }
    }
    for (size_t i = 0; i < MAX_REPLACED; i++)
        if (replaced[i].module == module)
            tables.symbols = replaced[i].symbols;
    return tables;
}

/* A bucket has the index of its first symbol. Each symbol has a hash, odd for a bucket's last. */
struct gnu_hash {
    uint32_t bucket_count;
    const uint32_t *buckets;
    const uint32_t *hashes;
};

static struct gnu_hash gnu_hash_of(const uint32_t *header)
{
    const uint32_t *buckets = header + 4 + 2 * header[2];

    return (struct gnu_hash){header[0], buckets, buckets + header[0] - header[1]};
}

static uint32_t count_symbols(const struct tables *tables)
{
    uint32_t last = 0;

    if (!tables->gnu_hash)
        return tables->old_hash ? tables->old_hash[1] : 0;

    struct gnu_hash table = gnu_hash_of(tables->gnu_hash);
    for (uint32_t i = 0; i < table.bucket_count; i++)
        if (table.buckets[i] > last)
            last = table.buckets[i];
    while (last && !(table.hashes[last] & 1))
        last++;
    return last + 1;
}

/* Of several versions it takes the default one, or else any. */
static void consider(const struct tables *tables, uint32_t index, const char *name,
                     const Elf64_Sym **best)
{
    const Elf64_Sym *symbol = &tables->symbols[index];

    if (symbol->st_shndx != SHN_UNDEF && is_same_text(tables->names + symbol->st_name, name) &&
        !(*best && tables->versions && tables->versions[index] & NOT_DEFAULT))
        *best = symbol;
}

static const Elf64_Sym *find_symbol(const struct tables *tables, const char *name)
{
    const Elf64_Sym *best = NULL;
    uint32_t hash = 5381;

    if (!tables->gnu_hash) {
        for (uint32_t i = 0, count = count_symbols(tables); i < count; i++)
            consider(tables, i, name, &best);
        return best;
    }
    for (const char *at = name; *at; at++)
        hash = hash * 33 + (unsigned char)*at;

    struct gnu_hash table = gnu_hash_of(tables->gnu_hash);
    uint32_t index = table.bucket_count ? table.buckets[hash % table.bucket_count] : 0;
    for (; index; index = table.hashes[index] & 1 ? 0 : index + 1)
        if ((table.hashes[index] | 1) == (hash | 1))
            consider(tables, index, name, &best);
    return best;
}

void *find_export(const struct link_map *module, const char *name)
{
    if (!module)
        return NULL;

    struct tables tables = tables_of(module);
    const Elf64_Sym *symbol = find_symbol(&tables, name);
    if (!symbol)
        return NULL;

    uintptr_t address = module->l_addr + symbol->st_value;
    if (ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC)
        return ((void *(*)(unsigned long))address)(getauxval(AT_HWCAP));
    return (void *)address;
}

void *find_next(const char *name)
{
    void *address = NULL;

    for (const struct link_map *at = own_module()->l_next; at && !address; at = at->l_next)
        address = find_export(at, name);
    return address;
}

/* The segment of that type in which an address lies, or NULL. */
static const Elf64_Phdr *find_segment(const struct link_map *module, uint32_t type,
                                      uintptr_t address)
{
    const Elf64_Phdr *segments = (const void *)getauxval(AT_PHDR);
    size_t count = getauxval(AT_PHNUM);
    struct dl_find_object found;

    /* The parts of an executable need not adjoin, so its header may lie outside what is found. */
    if (module->l_prev) {
        if (_dl_find_object(module->l_ld, &found) != 0)
            return NULL;

        const Elf64_Ehdr *header = found.dlfo_map_start;
        segments = (const void *)((const char *)header + header->e_phoff);
        count = header->e_ident[EI_MAG0] == ELFMAG0 ? header->e_phnum : 0;
    }
    for (size_t i = 0; i < count; i++)
        if (segments[i].p_type == type &&
            address - module->l_addr - segments[i].p_vaddr < segments[i].p_memsz)
            return &segments[i];
    return NULL;
}

bool set_writable(const struct link_map *module, const void *address, bool is_writable)
{
    const Elf64_Phdr *loaded = find_segment(module, PT_LOAD, (uintptr_t)address);
    const Elf64_Phdr *sealed = find_segment(module, PT_GNU_RELRO, (uintptr_t)address);
    size_t page_size = getauxval(AT_PAGESZ);
    uintptr_t page = (uintptr_t)address / page_size * page_size;
    /* The loader leaves a last page writable if the sealed part does not fill it. */
    bool is_sealed =
        sealed && page + page_size <= module->l_addr + sealed->p_vaddr + sealed->p_memsz;

    return loaded && loaded->p_flags & PF_W &&
           (!is_sealed ||
            KERNEL(mprotect, page, page_size, PROT_READ | (is_writable ? PROT_WRITE : 0)) == 0);
}

static bool overwrite(const struct link_map *module, void **slot, void *value)
{
    if (!set_writable(module, slot, true))
        return false;
    __atomic_store_n(slot, value, __ATOMIC_RELEASE);
    set_writable(module, slot, false);
    return true;
}

static bool is_function(const Elf64_Sym *symbol)
{
    return ELF64_ST_TYPE(symbol->st_info) == STT_FUNC;
}

bool replace_imports(const struct link_map *module, replacement *replace)
{
    struct tables tables = tables_of(module);
    bool is_whole = true;

    for (size_t list = 0; list < COUNT_OF(tables.relocation_bytes); list++) {
        size_t bytes = tables.relocations[list] ? tables.relocation_bytes[list] : 0;

        for (size_t i = 0; i < bytes / sizeof(Elf64_Rela); i++) {
            const Elf64_Rela *relocation = &tables.relocations[list][i];
            const Elf64_Sym *symbol = &tables.symbols[ELF64_R_SYM(relocation->r_info)];
            void **slot = (void **)(module->l_addr + relocation->r_offset);

            if (!is_function(symbol) || relocation->r_addend || (uintptr_t)slot % sizeof *slot)
                continue;

            void *other = replace(tables.names + symbol->st_name, *slot);
            if (other && other != *slot)
                is_whole &= overwrite(module, slot, other);
        }
    }
    return is_whole;
}

/* The table may share its pages with code that other threads run, so a copy takes its place. */
bool replace_exports(const struct link_map *module, replacement *replace)
{
    struct tables tables = tables_of(module);
    uint32_t count = count_symbols(&tables);
    unsigned place = replaced_count++;
    Elf64_Sym *copy =
        place < MAX_REPLACED && tables.symbols_entry ? map_memory(count * sizeof *copy) : NULL;

    if (!copy)
        return false;
    for (uint32_t i = 0; i < count; i++) {
        const Elf64_Sym *symbol = &tables.symbols[i];
        void *other = is_function(symbol) && symbol->st_shndx != SHN_UNDEF
                          ? replace(tables.names + symbol->st_name,
                                    (void *)(module->l_addr + symbol->st_value))
                          : NULL;

        copy[i] = *symbol;
        if (other)
            copy[i].st_value = (uintptr_t)other - module->l_addr;
    }
    replaced[place].symbols = tables.symbols;
    replaced[place].module = module;

    uintptr_t entry = tables.symbols_entry->d_un.d_ptr - (uintptr_t)tables.symbols;
    return overwrite(module, (void **)&tables.symbols_entry->d_un, (char *)copy + entry);
}

bool replace_everywhere(const struct link_map *module, replacement *replace)
{
    bool is_whole = replace_exports(module, replace);

    for (const struct link_map *user = executable_module(); user; user = user->l_next)
        if (user != module)
            is_whole &= replace_imports(user, replace);
    return is_whole;
}
