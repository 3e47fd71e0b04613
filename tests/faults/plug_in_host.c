/*
 * Takes its arguments as steps. "+PATH" loads a plug-in that is built from each_call.c, "-" unloads
 * the current one, and a digit chooses one, where 0 is this program if each_call.c is part of it.
 * "k" has it emit, and "o", "c" and "e" are for its call_library(), whose result is printed.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

void emit_each_kind(void) __attribute__((weak));
int call_library(char call) __attribute__((weak));

struct copy {
    void *handle;
    void (*emit)(void);
    int (*call)(char call);
};

static struct copy load(const char *path)
{
    void *handle = dlopen(path, RTLD_NOW);

    if (!handle) {
        fprintf(stderr, "%s\n", dlerror());
        exit(1);
    }
    return (struct copy){handle, (void (*)(void))dlsym(handle, "emit_each_kind"),
                         (int (*)(char))dlsym(handle, "call_library")};
}

int main(int count, char **steps)
{
    struct copy copies[10] = {{NULL, emit_each_kind, call_library}}, *current = copies;

    for (int i = 1; i < count; i++) {
        char step = steps[i][0];

        if (step >= '0' && step <= '9')
            current = &copies[step - '0'];
        else if (step == '+')
            *current = load(steps[i] + 1);
        else if (step == '-')
            dlclose(current->handle);
        else if (step == 'k')
            current->emit();
        else
            printf("%d ", current->call(step));
    }
    return 0;
}
