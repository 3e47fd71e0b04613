#include "unwind/module.h"

#include "base/probe.h"
#include "unwind/cache.h"
#include "unwind/stack.h"

#include <string.h>
#include <sys/auxv.h>

#if CAN_UNWIND

/* What the cache has for a module: one of these, or the offset of its build id's note. */
enum {
    IS_PERMANENT = 1,
    HAS_NO_BUILD_ID
};

struct build_id_note {
    Elf64_Nhdr header;
    char name[4];
    uint8_t id[8];
};

struct headers {
    const Elf64_Phdr *first;
    size_t count;
};

static uintptr_t auxiliary(unsigned long type)
{
    int saved = errno;
    uintptr_t value = getauxval(type);

    errno = saved;
    return value;
}

static const struct link_map *map_of(uintptr_t address)
{
    struct dl_find_object found;

    return _dl_find_object((void *)address, &found) ? NULL : found.dlfo_link_map;
}

static bool is_program(const struct module *module)
{
    return module->map == map_of(auxiliary(AT_ENTRY));
}

/* dlopen() adds to the end of the list, so all that comes before the loader itself is there to
 * stay. */
static bool is_permanent(const struct module *module)
{
    for (const struct link_map *map = map_of(auxiliary(AT_BASE)); map; map = map->l_prev) {
        if (map == module->map)
            return true;
    }
    return is_program(module);
}

static struct headers headers_at(uintptr_t start)
{
    const Elf64_Ehdr *file = (const Elf64_Ehdr *)start;

    if (start % PROBE_PAGE || !evlog_unwind_can_read(start, 1) ||
        memcmp(file->e_ident, ELFMAG, SELFMAG) != 0 || file->e_phoff % WORD)
        return (struct headers){0};

    size_t size = file->e_phnum * sizeof(Elf64_Phdr);
    bool is_in_page = file->e_phoff < PROBE_PAGE && size <= PROBE_PAGE - file->e_phoff;
    if (!is_in_page && !evlog_unwind_can_read(start + file->e_phoff, size))
        return (struct headers){0};
    return (struct headers){(const Elf64_Phdr *)(start + file->e_phoff), file->e_phnum};
}

/* For a file that the kernel mapped with gaps, `start` is that of one segment only. */
static struct headers headers_of(const struct module *module)
{
    if (is_program(module))
        return (struct headers){(const Elf64_Phdr *)auxiliary(AT_PHDR), auxiliary(AT_PHNUM)};

    struct headers headers = headers_at(module->start);
    return headers.count ? headers : headers_at(module->map->l_addr);
}

struct span evlog_unwind_segment(const struct module *module, uintptr_t address)
{
    struct headers headers = headers_of(module);

    for (size_t i = 0; i < headers.count; i++) {
        const Elf64_Phdr *header = &headers.first[i];
        uintptr_t start = module->map->l_addr + header->p_vaddr;

        if (header->p_type == PT_LOAD && header->p_flags & PF_R &&
            address - start < header->p_filesz)
            return (struct span){(const uint8_t *)start, header->p_filesz};
    }
    return (struct span){0};
}

static bool is_build_id(const struct build_id_note *note)
{
    return note->header.n_type == NT_GNU_BUILD_ID && note->header.n_namesz == sizeof note->name &&
           note->header.n_descsz >= sizeof note->id &&
           memcmp(note->name, ELF_NOTE_GNU, sizeof note->name) == 0;
}

static size_t padded(size_t size, size_t alignment)
{
    return (size + alignment - 1) / alignment * alignment;
}

/* Only the first page is searched, which any file that takes this one's place has too. */
static uint64_t find_build_id(const struct module *module)
{
    struct headers headers = headers_at(module->start);

    for (size_t i = 0; i < headers.count; i++) {
        const Elf64_Phdr *header = &headers.first[i];
        size_t first = module->map->l_addr + header->p_vaddr - module->start, at = first;

        while (header->p_type == PT_NOTE && at % 4 == 0 && at - first < header->p_filesz &&
               at <= PROBE_PAGE - sizeof(struct build_id_note)) {
            const struct build_id_note *note = (const void *)(module->start + at);
            size_t alignment = header->p_align == 8 ? 8 : 4;

            if (is_build_id(note))
                return at;
            at += padded(sizeof note->header + note->header.n_namesz, alignment) +
                  padded(note->header.n_descsz, alignment);
        }
    }
    return HAS_NO_BUILD_ID;
}

bool evlog_unwind_find_module(uintptr_t address, struct module *module)
{
    struct dl_find_object found;

    if (_dl_find_object((void *)address, &found) || !found.dlfo_link_map)
        return false;
    *module = (struct module){.start = (uintptr_t)found.dlfo_map_start,
                              .end = (uintptr_t)found.dlfo_map_end,
                              .index = (uintptr_t)found.dlfo_eh_frame,
                              .map = found.dlfo_link_map,
                              .owner = OWNER_PERMANENT,
                              .is_identified = true};

    /* No code has an address with the top bit. */
    uintptr_t key = ~(module->start / PROBE_PAGE * INSTRUCTION_ALIGNMENT);
    uint64_t place = scramble(scramble(module->index) ^ module->end) | 1;
    uint64_t fact = cache_get(evlog_unwind_cache(), key, place);
    if (!fact) {
        fact = is_permanent(module) ? IS_PERMANENT : find_build_id(module);
        evlog_unwind_cache_put(key, place, fact);
    }
    if (fact == IS_PERMANENT)
        return true;

    const struct build_id_note *note = (const void *)(module->start + fact);
    uint64_t id = 0;
    module->is_identified =
        fact != HAS_NO_BUILD_ID && fact <= PROBE_PAGE - sizeof *note && is_build_id(note);
    if (module->is_identified)
        memcpy(&id, note->id, sizeof id);
    module->owner = scramble(place ^ id) | 1;
    return true;
}

#endif
