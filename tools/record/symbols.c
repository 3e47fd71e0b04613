#include "record/symbols.h"

#include "format/stack_table.h"
#include "record/protocol.h"
#include "symbols/demangle.h"

#include <ctype.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#define MAX_SYMBOL_TEXT 400

struct place {
    char build_id[2 * MAX_BUILD_ID_SIZE + 1];
    char path[PATH_MAX];
    uint64_t address;
};

static void take_module(struct span spelling, struct place *place)
{
    struct module_parts parts;

    evlog_module_split(spelling, &parts);
    snprintf(place->build_id, sizeof place->build_id, "%.*s", (int)parts.build_id.size,
             (const char *)parts.build_id.data);
    snprintf(place->path, sizeof place->path, "%.*s", (int)parts.path.size,
             (const char *)parts.path.data);
}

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
                take_module((struct span){(const uint8_t *)text + 1, (size_t)(at - text - 1)},
                            place);
            place->address = strtoull(digits, NULL, 16);
            return end;
        }
    }
    return NULL;
}

static bool is_as_loaded(const char *path, int64_t date_ns)
{
    struct stat file;

    return stat(path, &file) == 0 && S_ISREG(file.st_mode) &&
           (date_ns < 0 ||
            file.st_ctim.tv_sec * INT64_C(1000000000) + file.st_ctim.tv_nsec <= date_ns);
}

static const struct linker_symbol *find_symbol(struct symbols *symbols, const struct place *place,
                                               int64_t date_ns)
{
    const struct evlog_module module = {basename(place->path), place->path, place->build_id};

    return *place->build_id || is_as_loaded(place->path, date_ns)
               ? namer_find(&symbols->namer, &module, place->address)
               : NULL;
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

static void append_symbol(struct buffer *name, const struct linker_symbol *symbol)
{
    const char *text = symbol->is_variable ? skip_function(symbol->name) : symbol->name;
    char *readable = readable_name(text, symbol->is_variable);

    evlog_buffer_printf(name, "%.*s", MAX_SYMBOL_TEXT, readable ? readable : text);
    free(readable);
}

static void append_place(struct buffer *name, const char *path, uint64_t address)
{
    evlog_buffer_printf(name, "%s" PLACE_OFFSET "%" PRIx64, basename(path), address);
}

/* Two files may each have a static variable called "lock". The later one gets its place added. */
static void tell_apart(struct symbols *symbols, const char *path,
                       const struct linker_symbol *symbol, struct buffer *name)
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
    const char *rest = take_place(places, &place);

    if (!rest)
        return false;

    const struct linker_symbol *symbol = find_symbol(symbols, &place, date_ns);
    while (symbol && *rest && is_standard_library(symbol->name) &&
           (rest = take_place(rest, &place)))
        symbol = find_symbol(symbols, &place, date_ns);
    if (symbol)
        append_symbol(name, symbol);
    else
        append_place(name, place.path, place.address);
    if (symbol && symbol->is_variable)
        tell_apart(symbols, place.path, symbol, name);
    return true;
}

void symbols_free(struct symbols *symbols)
{
    namer_free(&symbols->namer);
    evlog_map_free(&symbols->variables);
}
