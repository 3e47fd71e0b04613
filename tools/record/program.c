#include "record/program.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <gnu/lib-names.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#define MAX_INTERPRETERS 4

/* The linker puts this at the header of the executable. */
extern const unsigned char __ehdr_start[];

static int check_executable(const char *path)
{
    struct stat file;

    if (stat(path, &file) < 0)
        return errno == EACCES ? EACCES : ENOENT;
    return S_ISREG(file.st_mode) && eaccess(path, X_OK) == 0 ? 0 : EACCES;
}

int program_find(const char *name, char path[PATH_MAX])
{
    const char *folders = getenv("PATH");
    int error = ENOENT;

    if (!*name || strchr(name, '/')) {
        snprintf(path, PATH_MAX, "%s", name);
        return check_executable(path);
    }
    for (const char *at = folders ? folders : "/bin:/usr/bin";; at++) {
        int length = (int)strcspn(at, ":");

        snprintf(path, PATH_MAX, "%.*s/%s", length ? length : 1, length ? at : ".", name);
        if (check_executable(path) == 0)
            return 0;
        if (access(path, F_OK) == 0)
            error = EACCES;
        at += length;
        if (!*at)
            return error;
    }
}

/* The loader ignores a preload in a program that gains privileges. */
static const char *privilege_obstacle(const char *path)
{
    struct statvfs mount;
    struct stat file;

    if (stat(path, &file) < 0 || (statvfs(path, &mount) == 0 && (mount.f_flag & ST_NOSUID)))
        return NULL;
    if ((file.st_mode & S_ISUID) && file.st_uid != getuid())
        return "is set-uid";
    if ((file.st_mode & S_ISGID) && (file.st_mode & S_IXGRP) && file.st_gid != getgid())
        return "is set-gid";
    if (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0)
        return "has file capabilities";
    return NULL;
}

/* The loader has no interpreter either, but unlike a static program it has a library's name. */
static bool is_library(Elf *elf, const GElf_Phdr *dynamic)
{
    Elf_Data *entries =
        elf_getdata_rawchunk(elf, (int64_t)dynamic->p_offset, dynamic->p_filesz, ELF_T_DYN);
    GElf_Dyn entry;

    for (int i = 0; entries && gelf_getdyn(entries, i, &entry); i++)
        if (entry.d_tag == DT_SONAME)
            return true;
    return false;
}

static const char other_architecture[] = "is for another architecture";
static const char other_libc[] = "is for another libc";

static bool has_glibc_loader(Elf *elf, const GElf_Phdr *interpreter)
{
    Elf_Data *path = elf_getdata_rawchunk(elf, (int64_t)interpreter->p_offset,
                                          interpreter->p_filesz, ELF_T_BYTE);

    return !path || memmem(path->d_buf, path->d_size, LD_SO, strlen(LD_SO)) ||
           memmem(path->d_buf, path->d_size, "/ld.so", strlen("/ld.so"));
}

static const char *linkage_obstacle(Elf *elf)
{
    const Elf32_Ehdr *own = (const void *)__ehdr_start;
    GElf_Ehdr header;
    GElf_Phdr segment;

    if (!gelf_getehdr(elf, &header))
        return NULL;
    if (header.e_ident[EI_CLASS] != own->e_ident[EI_CLASS] || header.e_machine != own->e_machine)
        return other_architecture;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type == PT_INTERP)
            return has_glibc_loader(elf, &segment) ? NULL : other_libc;
        if (segment.p_type == PT_DYNAMIC && is_library(elf, &segment))
            return NULL;
    }
    return "is statically linked";
}

static const char *find_obstacle(const char *path, int interpreters, struct buffer *why)
{
    char start[256] = {0};
    char interpreter[sizeof start];
    const char *obstacle = privilege_obstacle(path);
    int fd = check_executable(path) == 0 ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    bool is_script = fd >= 0 && read(fd, start, sizeof start - 1) > 0 &&
                     sscanf(start, "#! %255s", interpreter) == 1;

    if (fd >= 0 && !obstacle && elf_version(EV_CURRENT) != EV_NONE) {
        Elf *elf = elf_begin(fd, ELF_C_READ, NULL);

        obstacle = linkage_obstacle(elf);
        elf_end(elf);
    }
    if (fd >= 0)
        close(fd);
    if (is_script && interpreters < MAX_INTERPRETERS)
        return find_obstacle(interpreter, interpreters + 1, why);
    if (obstacle)
        evlog_buffer_printf(why, "%s, which %s", path, obstacle);
    return obstacle;
}

bool program_obstacle(const char *path, struct buffer *why)
{
    return find_obstacle(path, 0, why) != NULL;
}

bool program_is_foreign(const char *path)
{
    struct buffer why = {0};
    const char *obstacle = find_obstacle(path, 0, &why);

    evlog_buffer_free(&why);
    return obstacle == other_architecture || obstacle == other_libc;
}
