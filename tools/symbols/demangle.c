#include "symbols/demangle.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* The demangler recurses, and a file may be anyone's. */
#define LONGEST_MANGLED 4096

static char *(*demangler)(const char *symbol, char *to, size_t *size, int *status);

static void load_demangler(void)
{
    void *runtime = dlopen("libstdc++.so.6", RTLD_LAZY);

    *(void **)&demangler = runtime ? dlsym(runtime, "__cxa_demangle") : NULL;
}

/* Returns NULL unless the symbol is C++'s and its runtime is installed. */
static char *demangle(const char *symbol)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int status;

    if (strncmp(symbol, "_Z", 2) != 0 || strlen(symbol) > LONGEST_MANGLED)
        return NULL;
    pthread_once(&once, load_demangler);
    return demangler ? demangler(symbol, NULL, NULL, &status) : NULL;
}

/* Cuts a function off before its last list of parameters. */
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

/* Only a template has one. It ends at the last space that is in no brackets and no operator. */
static void drop_return_type(char *text)
{
    const char *name = text;
    size_t length = strlen(text);
    int depth = 0;

    if (!length || text[length - 1] != '>')
        return;
    for (const char *at = text; *at && (depth || strncmp(at, "operator", 8) != 0); at++) {
        depth += !!strchr("<({[", *at) - !!strchr(">)}]", *at);
        if (*at == ' ' && !depth && strncmp(at, " const::", 8) != 0)
            name = at + 1;
    }
    memmove(text, name, strlen(name) + 1);
}

/* Compilers add ".cold", ".part.0" or ".1", and linkers "@version". Go's own names have dots. */
static size_t plain_length(const char *symbol, bool is_variable)
{
    static const char *const words[] = {"cold",       "part.",      "isra.",
                                        "constprop.", "llvm.",      "lto_priv.",
                                        "__uniq.",    "localalias", "specialized."};
    size_t length = strcspn(symbol, "@");

    for (size_t at = 1; at < length; at++) {
        if (symbol[at] != '.')
            continue;
        if (is_variable || strncmp(symbol, "_Z", 2) == 0 ||
            (symbol[at + 1] >= '0' && symbol[at + 1] <= '9'))
            return at;
        for (size_t i = 0; i < sizeof words / sizeof *words; i++)
            if (strncmp(symbol + at + 1, words[i], strlen(words[i])) == 0)
                return at;
    }
    return length;
}

char *readable_name(const char *symbol, bool is_variable)
{
    char *plain = strndup(symbol, plain_length(symbol, is_variable));
    char *readable = plain ? demangle(plain) : NULL;

    if (!readable)
        return plain;
    free(plain);
    if (!is_variable) {
        drop_parameters(readable);
        drop_return_type(readable);
    }
    return readable;
}
