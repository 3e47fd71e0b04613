/* A module's symbols, sorted by address. elfutils would search all of them for each address. */
#include "symbols/module.h"

#include <stdlib.h>

/* The start of an .eh_frame_hdr as linkers write it: then come a count and pairs of offsets. */
#define INDEX_ENCODINGS "\x01\x1b\x03\x3b"
#define INDEX_HEAD_SIZE 12
#define INDEX_ENTRY_SIZE 8

static void add_section(struct buffer *symbols, Elf *elf, const char *section_name)
{
    GElf_Shdr header;
    Elf_Scn *section = elf_section_named(elf, section_name, &header);
    Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    GElf_Sym entry;

    for (int i = 0; data && gelf_getsym(data, i, &entry); i++) {
        int type = GELF_ST_TYPE(entry.st_info);
        struct linker_symbol symbol = {elf_strptr(elf, header.sh_link, entry.st_name),
                                       entry.st_value, entry.st_size, type == STT_OBJECT,
                                       GELF_ST_BIND(entry.st_info) == STB_LOCAL};

        if (symbol.name && *symbol.name && symbol.size && entry.st_shndx != SHN_UNDEF &&
            (type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_OBJECT))
            buffer_append(symbols, &symbol, sizeof symbol);
    }
}

static int compare(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

/* Of the names for one address, the one that people know comes last: read, not __GI___libc_read. */
static int compare_symbols(const void *left, const void *right)
{
    const struct linker_symbol *a = left, *b = right;
    int order = compare(a->start, b->start);

    order = order ? order : compare(b->is_local, a->is_local);
    order = order ? order : compare(strspn(b->name, "_"), strspn(a->name, "_"));
    order = order ? order : compare(strchr(b->name, '@') != NULL, strchr(a->name, '@') != NULL);
    order = order ? order : compare(strlen(b->name), strlen(a->name));
    return order ? order : strcmp(b->name, a->name);
}

void symbol_table_read(struct known_module *known)
{
    Elf *loaded = known->files[LOADED_FILE].elf;
    GElf_Shdr header;

    add_section(&known->symbols, loaded, ".symtab");
    if (!known->symbols.size)
        add_section(&known->symbols, known->files[DEBUG_FILE].elf, ".symtab");
    add_section(&known->symbols, loaded, ".dynsym");
    if (known->symbols.size)
        qsort(known->symbols.data, BUFFER_COUNT(&known->symbols, struct linker_symbol),
              sizeof(struct linker_symbol), compare_symbols);

    Elf_Scn *index = elf_section_named(loaded, ".eh_frame_hdr", &header);
    known->unwind_index = index ? elf_rawdata(index, NULL) : NULL;
    known->unwind_index_address = index ? header.sh_addr : 0;
}

const struct linker_symbol *symbol_table_find(const struct known_module *known, uint64_t address)
{
    size_t count = count_starting_by(&known->symbols, sizeof(struct linker_symbol),
                                     offsetof(struct linker_symbol, start), address);
    const struct linker_symbol *nearest =
        count ? BUFFER_ITEMS(&known->symbols, struct linker_symbol) + count - 1 : NULL;

    /* In a stripped file the nearest symbol is often some other thing's. */
    return nearest && address - nearest->start < nearest->size ? nearest : NULL;
}

uint64_t function_start(const struct known_module *known, uint64_t address)
{
    const Elf_Data *index = known->unwind_index;
    uint64_t start = 0;

    if (!index || !index->d_buf || index->d_size < INDEX_HEAD_SIZE ||
        memcmp(index->d_buf, INDEX_ENCODINGS, strlen(INDEX_ENCODINGS)) != 0)
        return 0;
    for (size_t low = 0, high = (index->d_size - INDEX_HEAD_SIZE) / INDEX_ENTRY_SIZE; low < high;) {
        size_t middle = low + (high - low) / 2;
        const char *entry =
            (const char *)index->d_buf + INDEX_HEAD_SIZE + middle * INDEX_ENTRY_SIZE;
        uint64_t its_start = known->unwind_index_address + (uint64_t)(int32_t)load32(entry);

        if (its_start <= address) {
            start = its_start;
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return start;
}
