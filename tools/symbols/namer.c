#include "symbols/demangle.h"
#include "symbols/module.h"

#include <stdio.h>
#include <stdlib.h>

/* Each holds descriptors and memory. */
#define MAX_OPEN_MODULES 256

static void forget_texts(struct namer *namer)
{
    for (size_t i = 0; i < BUFFER_COUNT(&namer->texts, char *); i++)
        free(BUFFER_ITEMS(&namer->texts, char *)[i]);
    namer->texts.size = 0;
}

static const char *keep_text(struct namer *namer, char *text)
{
    char **slot = BUFFER_PUSH(&namer->texts, char *);

    if (!slot) {
        free(text);
        return NULL;
    }
    return *slot = text;
}

void namer_free(struct namer *namer)
{
    for (struct map_entry *at = NULL; (at = evlog_map_next(&namer->modules, at));) {
        struct known_module *known = at->pointer;

        if (!known)
            continue;
        source_lines_free(known);
        evlog_buffer_free(&known->symbols);
        elf_files_close(known);
        free(known);
    }
    evlog_map_free(&namer->modules);
    forget_texts(namer);
    evlog_buffer_free(&namer->texts);
}

static struct known_module *open_module(struct namer *namer, const struct evlog_module *module)
{
    if (namer->modules.count > MAX_OPEN_MODULES)
        namer_free(namer);

    struct map_entry *entry =
        evlog_map_put(&namer->modules, hash_bytes(module->build_id, strlen(module->build_id)),
                      hash_bytes(module->path, strlen(module->path)));
    if (entry && !entry->pointer && (entry->pointer = calloc(1, sizeof(struct known_module)))) {
        elf_files_open(entry->pointer, module);
        symbol_table_read(entry->pointer);
    }
    return entry ? entry->pointer : NULL;
}

const struct linker_symbol *namer_find(struct namer *namer, const struct evlog_module *module,
                                       uint64_t address)
{
    const struct known_module *known = open_module(namer, module);

    return known ? symbol_table_find(known, address) : NULL;
}

/* A distribution's folders are relative, and joining them would only repeat a part of the path. */
static const char *whole_path(struct namer *namer, const char *folder, const char *file)
{
    char *path;

    if (!file || *file == '/' || !folder || *folder != '/')
        return file;
    return asprintf(&path, "%s/%s", folder, file) < 0 ? file : keep_text(namer, path);
}

size_t namer_name(void *context, const struct evlog_module *module, uint64_t address,
                  struct evlog_symbol symbols[EVLOG_MAX_SYMBOLS])
{
    struct namer *namer = context;
    struct known_module *known = *module->build_id ? open_module(namer, module) : NULL;
    const char *folder = NULL;

    forget_texts(namer);
    if (!known)
        return 0;

    size_t count = source_lines_find(known, address, symbols, &folder);
    if (!count)
        symbols[count++] = (struct evlog_symbol){0};

    /* The linker's name is the same with and without debug information, and is always qualified. */
    const struct linker_symbol *linked = symbol_table_find(known, address);
    struct evlog_symbol *outermost = &symbols[count - 1];
    if (linked)
        outermost->function = linked->name;
    if (!outermost->function)
        outermost->start = function_start(known, address);
    for (struct evlog_symbol *at = symbols; at <= outermost; at++) {
        if (at->function)
            at->function = keep_text(namer, readable_name(at->function, false));
        at->file = whole_path(namer, folder, at->file);
    }
    return outermost->function || outermost->start || symbols->file ? count : 0;
}
