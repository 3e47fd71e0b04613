/* Loads the library named by its first argument, traces to its second, and unloads it early. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    void *library = argc == 3 ? dlopen(argv[1], RTLD_NOW) : NULL;
    int (*open_trace)(const char *, const char *);
    void (*counter)(const char *, long long);

    if (!library) {
        puts(dlerror());
        return 1;
    }
    *(void **)&open_trace = dlsym(library, "evlog_open");
    *(void **)&counter = dlsym(library, "evlog_counter");
    if (open_trace(argv[2], NULL) < 0)
        return 1;
    counter("loaded", 42);
    return dlclose(library);
}
