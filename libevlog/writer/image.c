#include "writer/image.h"

#include <dlfcn.h>
#include <link.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/auxv.h>

/*
 * A program may not be linked with libdl. It cannot unload anything then, so nothing needs pinning.
 */
#pragma weak dlsym

/* NOLINTNEXTLINE(bugprone-reserved-identifier): the C++ ABI's form of atexit() */
int __cxa_atexit(void (*function)(void *), void *argument, void *image);

struct search {
    const char
        *name; /* of the image; empty for the program's own, and for one that is never unloaded */
    bool sees_program;
};

static bool stays_until_exit;

static bool is_pinned(const struct dl_phdr_info *image)
{
    for (const ElfW(Phdr) *part = image->dlpi_phdr; part < image->dlpi_phdr + image->dlpi_phnum;
         part++)
        for (const ElfW(Dyn) *entry = (const void *)(image->dlpi_addr + part->p_vaddr);
             part->p_type == PT_DYNAMIC && entry->d_tag != DT_NULL; entry++)
            if (entry->d_tag == DT_FLAGS_1)
                return entry->d_un.d_val & DF_1_NODELETE;
    return false;
}

static int visit_image(struct dl_phdr_info *image, size_t size, void *context)
{
    struct search *search = context;
    bool is_program = (uintptr_t)image->dlpi_phdr == getauxval(AT_PHDR);

    (void)size;
    search->sees_program |= is_program;
    for (const ElfW(Phdr) *part = image->dlpi_phdr; part < image->dlpi_phdr + image->dlpi_phnum;
         part++)
        if (part->p_type == PT_LOAD &&
            (uintptr_t)&stays_until_exit - image->dlpi_addr - part->p_vaddr < part->p_memsz)
            search->name = is_program || is_pinned(image) ? "" : image->dlpi_name;
    return 0;
}

/*
 * dlopen() is looked up, because a direct reference makes the linker warn in every -static program.
 */
static bool pin(const char *name)
{
    __typeof__(&dlopen) load = dlsym ? (__typeof__(&dlopen))dlsym(RTLD_DEFAULT, "dlopen") : NULL;

    return load && load(name, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

void evlog_image_keep_loaded(void)
{
    struct search search = {.name = ""};

    dl_iterate_phdr(visit_image, &search);

    bool stays = !search.name[0] || pin(search.name);
    /* After dlmopen() there is a second C library, whose exit handlers nobody runs. */
    stays_until_exit = stays && search.sees_program;
}

bool evlog_image_call_after_destructors(void (*function)(void *))
{
#ifdef __GLIBC__
    /* glibc runs destructors from an exit handler, and then any handler that they have added. */
    return stays_until_exit && !__cxa_atexit(function, NULL, NULL);
#else
    (void)function;
    return false;
#endif
}
