/* Tells libevlog of a dlclose(). The library of evlog-record has a wrapper of its own for that. */
#include <evlog/hooks.h>

#include <dlfcn.h>

__attribute__((visibility("default"))) int dlclose(void *handle)
{
    int (*real)(void *) = (int (*)(void *))dlsym(RTLD_NEXT, "dlclose");
    int result = real(handle);

    evlog_hook_unloaded_();
    return result;
}
