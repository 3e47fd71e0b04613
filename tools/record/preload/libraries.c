/* The loading and unloading of libraries. */
#include "lock_names.h"
#include "modules.h"

#include <evlog/hooks.h>

#include <dlfcn.h>

/* Whether a wrapper passes its calls on to another library's function, such as jemalloc's. */
static bool has_other_provider;

static void *wrapper_for(const char *name, const void *address)
{
    void *wrapper = find_export(own_module(), name);

    if (wrapper && find_next(name) != find_export(libc_module(), name))
        has_other_provider = true;
    return wrapper && find_next(name) == address ? wrapper : NULL;
}

/*
 * A library that is loaded with RTLD_DEEPBIND looks in libc before it looks here, so libc is made
 * to answer with the wrappers. That holds for the library's constructors too.
 */
COLD static void prepare_deep_binding(void)
{
    static atomic_flag is_prepared = ATOMIC_FLAG_INIT;

    if (!atomic_flag_test_and_set(&is_prepared) &&
        (!replace_exports(libc_module(), wrapper_for) || has_other_provider))
        note_unseen(RECORDING, "the memory or the calls of a library loaded with RTLD_DEEPBIND");
}

/*
 * The loader searches the folders that its caller names. These two wrappers end in a jump, so that
 * the caller is still the program.
 */
WRAPPER void *dlopen(const char *path, int flags)
{
    if (flags & RTLD_DEEPBIND && is_on(RECORDING))
        prepare_deep_binding();
    return REAL(dlopen)(path, flags);
}

WRAPPER void *dlmopen(Lmid_t namespace, const char *path, int flags)
{
    if (namespace != LM_ID_BASE)
        note_unseen(RECORDING, "a library that dlmopen loaded with a libc of its own");
    else if (flags & RTLD_DEEPBIND && is_on(RECORDING))
        prepare_deep_binding();
    return REAL(dlmopen)(namespace, path, flags);
}

/* If the module stays loaded after all, its locks get the same names again. */
WRAPPER int dlclose(void *handle)
{
    struct link_map *module;
    struct dl_find_object found;
    bool is_found =
        dlinfo(handle, RTLD_DI_LINKMAP, &module) == 0 && _dl_find_object(module->l_ld, &found) == 0;
    int result = REAL(dlclose)(handle);

    evlog_hook_unloaded_();
    if (is_found)
        forget_locks(found.dlfo_map_start,
                     (size_t)((char *)found.dlfo_map_end - (char *)found.dlfo_map_start));
    return result;
}
