#include "record/symbols.h"

#include "record/protocol.h"

#include <ctype.h>
#include <dlfcn.h>
#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* Each holds descriptors. */
#define MAX_OPEN_MODULES 64
#define MAX_SYMBOL_TEXT 400

struct place {
    char path[PATH_MAX];
    uint64_t address;
};

struct symbol {
    const char *name;
    uint64_t start;
    bool is_variable;
};

/*
 * Returns the text after the place, or NULL. A path may itself hold either of the separators. A
 * place without one keeps the path of the place before.
 */
static const char *take_place(const char *text, struct place *place)
{
    if (*text != PLACE_MARK)
        return NULL;
    for (const char *at = strstr(text, PLACE_OFFSET); at; at = strstr(at + 1, PLACE_OFFSET)) {
        const char *digits = at + strlen(PLACE_OFFSET);
        const char *end = digits + strspn(digits, "0123456789abcdef");

        if (end > digits && (!*end || *end == PLACE_MARK)) {
            if (at > text + 1)
                snprintf(place->path, sizeof place->path, "%.*s", (int)(at - text - 1), text + 1);
            place->address = strtoull(digits, NULL, 16);
            return end;
        }
    }
    return NULL;
}

static void close_modules(struct symbols *symbols)
{
    for (struct map_entry *at = NULL; (at = evlog_map_next(&symbols->modules, at));)
        dwfl_end(at->pointer);
    evlog_map_free(&symbols->modules);
}

/* A recorded process chose the path, and could put a FIFO or a device there at any moment. */
static int open_regular_file(const char *path)
{
    int place = open(path, O_PATH | O_CLOEXEC), fd = -1;
    struct stat file;
    char link[32];

    if (place < 0)
        return -1;
    snprintf(link, sizeof link, "/proc/self/fd/%d", place);
    if (fstat(place, &file) == 0 && S_ISREG(file.st_mode))
        fd = open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    close(place);
    return fd;
}

static Dwfl *open_module(struct symbols *symbols, const char *path)
{
    static const Dwfl_Callbacks callbacks = {.find_elf = dwfl_build_id_find_elf,
                                             .find_debuginfo = dwfl_standard_find_debuginfo,
                                             .section_address = dwfl_offline_section_address};
    struct map_entry *entry;

    if (symbols->modules.count >= MAX_OPEN_MODULES)
        close_modules(symbols);
    entry = evlog_map_put(&symbols->modules, hash_bytes(path, strlen(path)), 0);
    if (entry && !entry->pointer) {
        /* With this set, elfutils would ask servers about the user's programs. */
        unsetenv("DEBUGINFOD_URLS");
        entry->pointer = dwfl_begin(&callbacks);

        int fd = open_regular_file(path);
        if (fd >= 0 && !dwfl_report_elf(entry->pointer, path, path, fd, 0, true))
            close(fd);
        dwfl_report_end(entry->pointer, NULL, NULL);
    }
    return entry ? entry->pointer : NULL;
}

static bool is_as_loaded(const char *path, int64_t date_ns)
{
    struct stat file;

    return stat(path, &file) == 0 && S_ISREG(file.st_mode) &&
           (date_ns < 0 ||
            file.st_ctim.tv_sec * INT64_C(1000000000) + file.st_ctim.tv_nsec <= date_ns);
}

static bool find_symbol(struct symbols *symbols, const struct place *place, int64_t date_ns,
                        struct symbol *symbol)
{
    Dwfl *dwfl = is_as_loaded(place->path, date_ns) ? open_module(symbols, place->path) : NULL;
    Dwfl_Module *module = dwfl ? dwfl_addrmodule(dwfl, place->address) : NULL;
    GElf_Off offset;
    GElf_Sym entry;

    symbol->name =
        module ? dwfl_module_addrinfo(module, place->address, &offset, &entry, NULL, NULL, NULL)
               : NULL;
    /* In a stripped file the nearest symbol is some other thing's. */
    if (!symbol->name || offset >= entry.st_size)
        return false;
    symbol->start = place->address - offset;
    symbol->is_variable = GELF_ST_TYPE(entry.st_info) == STT_OBJECT;
    return true;
}

static bool is_standard_library(const char *symbol)
{
    static const char *const starts[] = {"_ZSt",  "_ZNSt",   "_ZNKSt",       "_ZZNSt",
                                         "_ZZSt", "_ZZNKSt", "_ZN9__gnu_cxx"};

    for (size_t i = 0; i < sizeof starts / sizeof *starts; i++)
        if (strncmp(symbol, starts[i], strlen(starts[i])) == 0)
            return true;
    return strstr(symbol, "__gthread_") || strstr(symbol, "__glibcxx_");
}

/* Returns NULL unless the symbol is C++'s and its runtime is installed. */
static char *demangle(const char *symbol)
{
    static char *(*convert)(const char *symbol, char *to, size_t *size, int *status);
    int status;

    if (strncmp(symbol, "_Z", 2) != 0)
        return NULL;
    if (!convert) {
        void *runtime = dlopen("libstdc++.so.6", RTLD_LAZY);

        *(void **)&convert = runtime ? dlsym(runtime, "__cxa_demangle") : NULL;
    }
    return convert ? convert(symbol, NULL, NULL, &status) : NULL;
}

/* Cuts a demangled function off before its last list of parameters. */
static void drop_parameters(char *text)
{
    char *at = strrchr(text, ')');

    for (int depth = 0; at && at > text; at--) {
        depth += (*at == ')') - (*at == '(');
        if (depth == 0) {
            *at = '\0';
            return;
        }
    }
}

/* Clang calls a function's static variable "function.variable", where GCC has "variable.1". */
static const char *skip_function(const char *variable)
{
    static const char *const suffixes[] = {"llvm.", "lto_priv.", "__uniq."};
    const char *dot = strchr(variable, '.');

    if (!dot || !(isalpha((unsigned char)dot[1]) || dot[1] == '_'))
        return variable;
    for (size_t i = 0; i < sizeof suffixes / sizeof *suffixes; i++)
        if (strncmp(dot + 1, suffixes[i], strlen(suffixes[i])) == 0)
            return variable;
    return dot + 1;
}

static void append_symbol(struct buffer *name, const struct symbol *symbol)
{
    const char *text = symbol->is_variable ? skip_function(symbol->name) : symbol->name;
    /* Compilers add ".cold", ".part.0" or ".1", and linkers "@version". */
    char *plain = strndup(text, 1 + strcspn(text + !!*text, ".@"));
    char *readable = plain ? demangle(plain) : NULL;

    if (readable && !symbol->is_variable)
        drop_parameters(readable);
    if (plain)
        text = readable ? readable : plain;
    evlog_buffer_printf(name, "%.*s", MAX_SYMBOL_TEXT, text);
    free(readable);
    free(plain);
}

static void append_place(struct buffer *name, const char *path, uint64_t address)
{
    evlog_buffer_printf(name, "%s" PLACE_OFFSET "%" PRIx64, basename(path), address);
}

/* Two files may each have a static variable called "lock". The later one gets its place added. */
static void tell_apart(struct symbols *symbols, const char *path, const struct symbol *symbol,
                       struct buffer *name)
{
    uint64_t place = hash_pair(hash_bytes(path, strlen(path)), symbol->start) | 1;
    struct map_entry *first =
        evlog_map_put(&symbols->variables, hash_bytes(name->data, name->size), 0);

    if (first && !first->number)
        first->number = place;
    if (first && first->number != place) {
        evlog_buffer_printf(name, " in ");
        append_place(name, path, symbol->start);
    }
}

bool symbols_name_lock(struct symbols *symbols, const char *places, int64_t date_ns,
                       struct buffer *name)
{
    struct place place = {.address = 0};
    struct symbol symbol;
    const char *rest = take_place(places, &place);
    bool is_found = rest && find_symbol(symbols, &place, date_ns, &symbol);

    if (!rest)
        return false;
    while (is_found && *rest && is_standard_library(symbol.name) &&
           (rest = take_place(rest, &place)))
        is_found = find_symbol(symbols, &place, date_ns, &symbol);
    if (is_found)
        append_symbol(name, &symbol);
    else
        append_place(name, place.path, place.address);
    if (is_found && symbol.is_variable)
        tell_apart(symbols, place.path, &symbol, name);
    return true;
}

void symbols_free(struct symbols *symbols)
{
    close_modules(symbols);
    evlog_map_free(&symbols->variables);
}
