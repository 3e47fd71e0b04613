/* Looks into a program that is about to be run, with the view of the process that runs it. */
#include "launch.h"
#include "modules.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_INTERPRETERS 4
#define DEFAULT_PATH "/bin:/usr/bin"

/* As much as the kernel reads of a script. */
#define START_SIZE 256

/* The linker puts this at the header of this library. */
extern const Elf64_Ehdr __ehdr_start __attribute__((visibility("hidden")));

static struct stat own_loader;

static bool is_program(int at, const char *path, struct stat *file)
{
    return KERNEL(newfstatat, at, (long)path, (long)file, AT_EMPTY_PATH) == 0 &&
           S_ISREG(file->st_mode) && file->st_mode & (S_IXUSR | S_IXGRP | S_IXOTH);
}

static bool is_own_loader(const struct stat *file)
{
    return file->st_dev == own_loader.st_dev && file->st_ino == own_loader.st_ino;
}

void remember_loader(void)
{
    const struct link_map *loader = module_of((void *)_r_debug.r_brk);

    if (loader)
        is_program(AT_FDCWD, loader->l_name, &own_loader);
}

static int open_to_read(int at, const char *path)
{
    return (int)KERNEL(openat, at, (long)path, O_RDONLY | O_CLOEXEC);
}

/* Whether it is glibc's, and as new as the one that evlog was built for. It says so in its text. */
static bool is_fit_loader(const char *path)
{
    static const char mark[] = "release version 2.";
    struct stat file;

    if (!is_program(AT_FDCWD, path, &file) || is_own_loader(&file))
        return true;

    int fd = open_to_read(AT_FDCWD, path);
    long text = KERNEL(mmap, 0, file.st_size, PROT_READ, MAP_PRIVATE, fd);
    KERNEL(close, fd);
    if (text < 0)
        return false;

    const char *found = memmem((void *)text, (size_t)file.st_size - 2, mark, strlen(mark));
    const char *minor = found ? found + strlen(mark) : "00";
    bool is_fit = (minor[0] - '0') * 10 + minor[1] - '0' >= __GLIBC_MINOR__;
    KERNEL(munmap, text, file.st_size);
    return is_fit;
}

static void read_text(int fd, char text[START_SIZE], uint64_t offset)
{
    memset(text, 0, START_SIZE);
    KERNEL(pread64, fd, (long)text, START_SIZE - 1, offset);
}

/* The loader ignores LD_PRELOAD if the program has other ids than the real ones, or capabilities.
 */
static bool gains_privileges(int fd, const struct stat *file)
{
    id_t users[3] = {0}, groups[3] = {0}; /* real, effective and saved */

    KERNEL(getresuid, (long)&users[0], (long)&users[1], (long)&users[2]);
    KERNEL(getresgid, (long)&groups[0], (long)&groups[1], (long)&groups[2]);
    return users[0] != (file->st_mode & S_ISUID ? file->st_uid : users[1]) ||
           groups[0] != (file->st_mode & S_ISGID ? file->st_gid : groups[1]) ||
           (users[0] != 0 && KERNEL(fgetxattr, fd, (long)"security.capability") > 0);
}

/* `text` has the start of the file, and is overwritten. */
static enum program_kind inspect_binary(int fd, const struct stat *file, char text[START_SIZE])
{
    Elf64_Ehdr header;
    Elf64_Phdr segment = {0};

    memcpy(&header, text, sizeof header);
    if (memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || is_own_loader(file))
        return PROGRAM_ORDINARY;
    if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != __ehdr_start.e_machine)
        return PROGRAM_CLOSED;
    for (size_t i = 0; i < header.e_phnum && segment.p_type != PT_INTERP; i++)
        KERNEL(pread64, fd, (long)&segment, sizeof segment, header.e_phoff + i * sizeof segment);
    if (segment.p_type != PT_INTERP)
        return PROGRAM_STATIC;
    read_text(fd, text, segment.p_offset);
    return is_fit_loader(text) && !gains_privileges(fd, file) ? PROGRAM_ORDINARY : PROGRAM_CLOSED;
}

enum program_kind inspect_program(int at, const char *path)
{
    char text[START_SIZE];
    struct stat file;

    for (int turn = 0; turn <= MAX_INTERPRETERS && is_program(at, path, &file); turn++) {
        /* The descriptor of fexecve() need not be open for reading. */
        if (!*path)
            add_passed_path(text, at);

        int fd = open_to_read(at, *path ? path : text);
        if (fd < 0)
            return gains_privileges(fd, &file) ? PROGRAM_CLOSED : PROGRAM_ORDINARY;
        read_text(fd, text, 0);

        bool is_script = text[0] == '#' && text[1] == '!';
        enum program_kind kind = is_script ? PROGRAM_ORDINARY : inspect_binary(fd, &file, text);
        KERNEL(close, fd);
        if (!is_script)
            return kind;

        char *interpreter = text + 2 + strspn(text + 2, " \t");
        interpreter[strcspn(interpreter, " \t\n")] = '\0';
        at = AT_FDCWD;
        path = interpreter;
    }
    return PROGRAM_MISSING;
}

static const char *search_folders(void)
{
    const char *folders = find_value(environ, "PATH=");

    return folders ? folders : DEFAULT_PATH;
}

size_t search_room(const char *name)
{
    size_t longest = 0;

    for (const char *at = search_folders(); *at; at += *at == ':') {
        size_t length = strcspn(at, ":");

        longest = length > longest ? length : longest;
        at += length;
    }
    return longest + sizeof "/" + (name ? strlen(name) : 0);
}

const char *search_program(const char *name, char *path)
{
    struct stat file;

    if (!name || strchr(name, '/') || !is_on(RECORDING))
        return name;
    for (const char *at = search_folders();; at++) {
        size_t length = strcspn(at, ":");

        stpcpy(stpcpy(mempcpy(path, at, length), length ? "/" : ""), name);
        at += length;
        if (is_program(AT_FDCWD, path, &file) || !*at)
            return path;
    }
}
