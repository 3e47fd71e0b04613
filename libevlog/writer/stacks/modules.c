#include "writer/stacks/modules.h"

#include "base/build_id.h"
#include "base/hash.h"
#include "base/system.h"
#include "unwind/unwind.h"
#include "writer/emit/naming.h"
#include "writer/process.h"
#include "writer/stacks/code_name.h"

#include <evlog.h>

#include <fcntl.h>
#include <sys/auxv.h>

/* A module that finds no slot within reach replaces one, and its spelling is then made again. */
#define SLOT_COUNT 1024
#define REACH 8

#define DELETED " (deleted)"

struct slot {
    _Atomic uint64_t key;
    const struct name *_Atomic name;
};

static struct slot slots[SLOT_COUNT];

/* Looks for one address in the lines of /proc/self/maps, a byte at a time. */
struct maps_search {
    uintptr_t address;
    uintptr_t range[2];
    unsigned field; /* 0 and 1 are the range, 2 is what follows, and 3 is the path */
    char *path;
    size_t size;
    size_t room;
};

/* Returns true at the end of the line that has the address. */
static bool search_maps(struct maps_search *search, char byte)
{
    if (byte == '\n') {
        if (search->address >= search->range[0] && search->address < search->range[1])
            return true;
        search->range[0] = search->range[1] = search->size = search->field = 0;
    } else if (search->field < 2 && (byte == '-' || byte == ' ')) {
        search->field++;
    } else if (search->field < 2) {
        search->range[search->field] = search->range[search->field] << 4 |
                                       (uintptr_t)(byte <= '9' ? byte - '0' : byte - 'a' + 10);
    } else if ((search->field == 3 || byte == '/') && search->size < search->room) {
        search->field = 3;
        search->path[search->size++] = byte;
    }
    return false;
}

/* The kernel knows the path whatever the working folder has been. Returns its size, or 0. */
static size_t read_mapped_path(uintptr_t address, char *path, size_t room)
{
    struct maps_search search = {.address = address, .path = path, .room = room};
    int fd = evlog_system_open(AT_FDCWD, "/proc/self/maps", O_RDONLY);
    bool is_found = false;
    char bytes[256];

    for (long size; fd >= 0 && !is_found && (size = SYSTEM(read, fd, bytes, sizeof bytes)) > 0;)
        for (long i = 0; i < size && !is_found; i++)
            is_found = search_maps(&search, bytes[i]);
    evlog_system_close(&fd);
    if (search.size > strlen(DELETED) &&
        memcmp(path + search.size - strlen(DELETED), DELETED, strlen(DELETED)) == 0)
        search.size -= strlen(DELETED);
    return is_found ? search.size : 0;
}

static __attribute__((noinline)) const struct name *make_name(const struct unwind_module *module)
{
    char text[MAX_MODULE_SIZE + 1];
    char *path =
        put_build_id(stpcpy(text, MODULE_PREFIX), loaded_build_id(module->start, module->bias));
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    const char *given = *module->path ? module->path : (const char *)getauxval(AT_EXECFN);
    bool is_lasting =
        *module->path == '/' && strncmp(module->path, "/proc/", strlen("/proc/")) != 0;

    *path++ = ':';

    size_t room = (size_t)(text + MAX_MODULE_SIZE - path);
    size_t size = is_lasting ? 0 : read_mapped_path(module->start, path, room);
    if (!size && given)
        memcpy(path, given, size = strnlen(given, room));
    path[size] = '\0';
    return evlog_name_resolve_quietly(EVLOG_NO_SITE_, text, NULL);
}

/*
 * Reads a slot with no lock. A writer clears the key before it changes the name, so if the key
 * matches both before and after the name is read, the name belongs to it.
 */
static const struct name *name_in(struct slot *slot, uint64_t key)
{
    const struct name *name = slot->key == key ? slot->name : NULL;

    return slot->key == key ? name : NULL;
}

static void keep(uint64_t key, const struct name *name)
{
    struct slot *slot = &slots[key % SLOT_COUNT];
    struct guard guard;

    evlog_lock(&guard);
    for (size_t i = 1; i < REACH && slot->key; i++)
        slot = &slots[(key + i) % SLOT_COUNT];
    slot->key = 0;
    slot->name = name;
    slot->key = key;
    evlog_unlock(&guard);
}

static struct code_module look_up(uintptr_t address, bool adds)
{
    struct unwind_module loaded;

    if (!evlog_unwind_module(address, &loaded))
        return (struct code_module){0};

    struct code_module module = {loaded.start, loaded.end, loaded.bias, NULL};
    uint64_t key =
        hash_pair(hash_bytes(loaded.path, strlen(loaded.path)) + loaded.start, loaded.identity) |
        (uint64_t)1 << 63;
    for (size_t i = 0; i < REACH && !module.name; i++)
        module.name = name_in(&slots[(key + i) % SLOT_COUNT], key);
    if (!module.name && adds) {
        int saved = errno;

        if ((module.name = make_name(&loaded)))
            keep(key, module.name);
        errno = saved;
    }
    return module;
}

struct code_module evlog_module_find(uintptr_t address)
{
    return look_up(address, false);
}

struct code_module evlog_module_add(uintptr_t address)
{
    return look_up(address, true);
}

bool evlog_code_name(uintptr_t address, struct code_name *name)
{
    struct code_module module = evlog_module_add(address);

    if (!module.name)
        return false;

    const char *slash = strrchr(module.name->text, '/');
    const char *base = 1 + (slash ? slash : strrchr(module.name->text, ':'));
    char *to = stpcpy(mempcpy(name->text, base, strnlen(base, NAME_MAX)), ADDRESS_MARK);
    uint64_t offset = address - module.bias;

    for (int shift = (63 - __builtin_clzll(offset | 1)) / 4 * 4; shift >= 0; shift -= 4)
        *to++ = "0123456789abcdef"[offset >> shift & 15];
    *to = '\0';
    name->file = module.name->text;
    return true;
}
