/* Finds the files of a module. A trace or a recorded process chose the path, so it is untrusted. */
#include "base/build_id.h"
#include "symbols/module.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define DEBUG_FOLDER "/usr/lib/debug"

/* A FIFO or a device could be put at the path at any moment, and must not even be opened. */
static int open_regular_file(const char *path)
{
    int place = open(path, O_PATH | O_CLOEXEC), fd = -1;
    struct stat file;
    char link[32];

    if (place < 0)
        return -1;
    snprintf(link, sizeof link, "/proc/self/fd/%d", place);
    if (fstat(place, &file) == 0 && S_ISREG(file.st_mode) && file.st_size > 0)
        fd = open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    close(place);
    return fd;
}

static bool has_build_id(Elf *elf, const char *wanted)
{
    char digits[2 * MAX_BUILD_ID_SIZE + 1];
    const void *id = NULL;
    ssize_t size = dwelf_elf_gnu_build_id(elf, &id);

    if (size < 0 || size > MAX_BUILD_ID_SIZE)
        return false;
    put_build_id(digits, (struct span){id, (size_t)size});
    return strcmp(digits, wanted) == 0;
}

static void close_file(struct elf_file *file)
{
    elf_end(file->elf);
    if (file->fd >= 0)
        close(file->fd);
    *file = (struct elf_file){NULL, -1};
}

/* The file is read and not mapped, since a linker may shorten it meanwhile. */
static bool try_file(struct elf_file *file, const char *path, const char *build_id)
{
    file->fd = open_regular_file(path);
    file->elf = file->fd < 0 ? NULL : elf_begin(file->fd, ELF_C_READ, NULL);
    if (!file->elf || !has_build_id(file->elf, build_id))
        close_file(file);
    return file->elf != NULL;
}

/* The places are those where gdb looks. */
static void find_debug_file(struct known_module *known, const struct evlog_module *module)
{
    static const char *const around[][2] = {{"", ""}, {"", ".debug/"}, {DEBUG_FOLDER, ""}};
    struct elf_file *file = &known->files[DEBUG_FILE];
    Elf *loaded = known->files[LOADED_FILE].elf;
    char path[PATH_MAX];
    GElf_Word checksum;

    if (strlen(module->build_id) <= 2)
        return;
    snprintf(path, sizeof path, DEBUG_FOLDER "/.build-id/%.2s/%s.debug", module->build_id,
             module->build_id + 2);
    if (try_file(file, path, module->build_id))
        return;

    const char *link = loaded ? dwelf_elf_gnu_debuglink(loaded, &checksum) : NULL;
    for (size_t i = 0; link && !file->elf && i < sizeof around / sizeof *around; i++) {
        snprintf(path, sizeof path, "%s%.*s%s%s", around[i][0],
                 (int)(basename(module->path) - module->path), module->path, around[i][1], link);
        try_file(file, path, module->build_id);
    }
}

void elf_files_open(struct known_module *known, const struct evlog_module *module)
{
    elf_version(EV_CURRENT);
    known->files[DEBUG_FILE].fd = -1;
    try_file(&known->files[LOADED_FILE], module->path, module->build_id);
    find_debug_file(known, module);
}

void elf_files_close(struct known_module *known)
{
    for (size_t i = 0; i < MODULE_FILES; i++)
        close_file(&known->files[i]);
}

Elf_Scn *elf_section_named(Elf *elf, const char *name, GElf_Shdr *header)
{
    size_t names;

    if (!elf || elf_getshdrstrndx(elf, &names) != 0)
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const char *own =
            gelf_getshdr(section, header) ? elf_strptr(elf, names, header->sh_name) : NULL;

        if (own && header->sh_type != SHT_NOBITS && strcmp(own, name) == 0)
            return section;
    }
    return NULL;
}
