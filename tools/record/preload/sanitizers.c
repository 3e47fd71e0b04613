/*
 * Living beside a sanitizer, which wraps libc's functions too. A runtime that is linked into the
 * executable comes before this library, and a shared one comes after it. An executable with an
 * allocator of its own looks like the first kind.
 */
#include "modules.h"

/* The first module that defines the function, leaving this one aside. */
static const struct link_map *provider_of(const char *name)
{
    for (const struct link_map *module = executable_module(); module; module = module->l_next)
        if (module != own_module() && find_export(module, name))
            return module;
    return NULL;
}

static bool comes_first(const struct link_map *module)
{
    while (module && module != own_module())
        module = module->l_next;
    return module;
}

bool is_intercepted(void)
{
    const struct link_map *allocator = provider_of("malloc");

    return comes_first(allocator) || find_export(allocator, "__sanitizer_get_allocated_size");
}

static void *straight_to_libc(const char *name, const void *address)
{
    /* A sanitizer has to know of every thread and every block, whoever makes it. */
    static const char kept[][16] = {"malloc",         "calloc",       "realloc",       "free",
                                    "pthread_create", "pthread_join", "pthread_detach"};

    (void)address;
    for (size_t i = 0; i < COUNT_OF(kept); i++)
        if (is_same_text(name, kept[i]))
            return NULL;
    return find_export(libc_module(), name);
}

/*
 * A sanitizer would see evlog's calls of memcpy() and the like, but not its stores or its atomic
 * operations, and would report races and uninitialized memory that do not exist.
 */
void bypass_interceptors(void)
{
    if (is_intercepted()) {
        replace_imports(own_module(), straight_to_libc);
        replace_imports(evlog_module(), straight_to_libc);
    }
}

void yield_to_interceptors(void)
{
    if (!is_intercepted())
        return;

    const struct link_map *allocator = provider_of("malloc");
    if (comes_first(allocator)) {
        note_unseen(GROUP_MEMORY, "the memory of an allocator or a sanitizer in the executable");
    } else {
        /* A leak checker judges an allocation by its caller, which must not be a wrapper. */
        note_unseen(GROUP_MEMORY, "the memory of a program that is built with a sanitizer");
        visible_groups &= ~GROUP_MEMORY;
        leaves_allocator_alone = true;
    }
    /* The wrappers try a lock first, which would hide the order of locks from ThreadSanitizer. */
    if (find_export(allocator, "pthread_cond_wait")) {
        note_unseen(GROUP_LOCKS, "the locks of a program that is built with ThreadSanitizer");
        visible_groups &= ~GROUP_LOCKS;
    }
}

typedef int module_visitor(struct dl_phdr_info *module, size_t size, void *argument);

struct visit {
    module_visitor *visitor;
    void *argument;
};

static int visit_unless_evlogs(struct dl_phdr_info *module, size_t size, void *argument)
{
    const struct visit *visit = argument;

    if (module->dlpi_name == own_module()->l_name || passed_descriptor(module->dlpi_name) >= 0)
        return 0;
    return visit->visitor(module, size, visit->argument);
}

/*
 * As it starts, a shared AddressSanitizer refuses to go on unless it is the first library, lest its
 * functions be passed by. The wrappers pass every call on to it, so they are left out of that list.
 */
WRAPPER int dl_iterate_phdr(module_visitor *visitor, void *argument)
{
    if (!is_loaded && find_export(module_of((void *)visitor), "__asan_init"))
        return REAL(dl_iterate_phdr)(visit_unless_evlogs, &(struct visit){visitor, argument});
    return REAL(dl_iterate_phdr)(visitor, argument);
}
