/* A program that was built for gprof may call __fentry__ too, and is to keep libc's. */
#include "modules.h"

static bool starts_gprof, has_return_hook;

static void *note_import(const char *name, const void *address)
{
    (void)address;
    starts_gprof |= is_same_text(name, "__monstartup");
    has_return_hook |= is_same_text(name, "__return__");
    return NULL;
}

static void *hook_of_libc(const char *name, const void *address)
{
    (void)address;
    return is_same_text(name, "__fentry__") ? find_export(libc_module(), name) : NULL;
}

void yield_to_gprof(void)
{
    replace_imports(executable_module(), note_import);
    if (starts_gprof && !has_return_hook)
        replace_imports(executable_module(), hook_of_libc);
}
