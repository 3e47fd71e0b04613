#include "lock_names.h"

#include "base/hash.h"
#include "format/stack_table.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <unistd.h>
#include <unwind.h>

/* Past this many names, as with a huge array of locks, a global lock is named like any other. */
#define MAX_GLOBAL_NAMES (MAX_LOCK_NAMES / 4)
/* Past this many, a lock is named by its nearest caller alone. */
#define MAX_LONG_NAMES (MAX_LOCK_NAMES * 3 / 4)
#define OTHER_LOCKS 1 /* the number of the name for locks that can have no other */
#define MAX_NAME 2048
#define MAX_CALLERS 12
#define SMALL_FRAME 512

#define OTHER_NAME "(other locks)"

/* All of these only grow. The hash table is never more than half full. */
struct tables {
    struct lock_index index;
    uint64_t keys[MAX_LOCK_NAMES];
    _Atomic uint16_t numbers_by_key[2 * MAX_LOCK_NAMES];
    char texts[2 << 20];
};

_Atomic(void *) lock_index;
static atomic_uint name_count = OTHER_LOCKS + 1;
static atomic_size_t name_texts_used;

static struct tables *tables(void)
{
    return lock_index;
}

struct place {
    const struct link_map *module;
    uintptr_t offset;
    struct span build_id;
};

static void *child_of(_Atomic(void *) *slot, size_t size)
{
    void *child = *slot;
    void *made;

    if (child)
        return child;
    made = map_memory(size);
    if (!made)
        return NULL;
    if (atomic_compare_exchange_strong(slot, &child, made))
        return made;
    KERNEL(munmap, (long)made, size);
    return child;
}

static lock_cell *make_cell(uint64_t address)
{
    _Atomic(void *) *branch =
        child_of(&tables()->index.tree[(address >> BRANCH_BITS) % ROOT_BRANCHES],
                 BRANCH_LEAVES * sizeof *branch);

    if (branch)
        child_of(&branch[(address >> LEAF_BITS) % BRANCH_LEAVES], LEAF_CELLS * sizeof(lock_cell));
    return find_cell(address);
}

void forget_locks(const void *start, size_t size)
{
    /* A lock that starts in the last cell would not fit, so that cell is the next block's. */
    uint64_t cell = (uintptr_t)start >> CELL_BITS;
    uint64_t end = ((uint64_t)(uintptr_t)start + size) >> CELL_BITS;

    while (cell < end) {
        uint64_t leaf_end = (cell / LEAF_CELLS + 1) * LEAF_CELLS;
        lock_cell *at = find_cell(cell << CELL_BITS);

        for (; at && cell < end && cell < leaf_end; cell++, at++)
            if (atomic_load_explicit(at, memory_order_relaxed))
                atomic_store_explicit(at, 0, memory_order_relaxed);
        cell = leaf_end;
    }
}

static bool find_place(const void *address, struct place *place)
{
    struct dl_find_object found;

    if (_dl_find_object((void *)address, &found) != 0)
        return false;
    *place = (struct place){
        found.dlfo_link_map, (uintptr_t)address - found.dlfo_link_map->l_addr,
        loaded_build_id((uintptr_t)found.dlfo_map_start, found.dlfo_link_map->l_addr)};
    return true;
}

struct callers {
    const void *first; /* the frames before this one are this library's */
    uintptr_t stack;
    size_t count;
    struct place *places;
};

static _Unwind_Reason_Code add_caller(struct _Unwind_Context *context, void *argument)
{
    struct callers *callers = argument;
    const char *address = (const char *)_Unwind_GetIP(context);
    uintptr_t stack = _Unwind_GetCFA(context);

    if (!callers->count && address != callers->first)
        return _URC_NO_REASON;
    if ((callers->count && stack - callers->stack > SMALL_FRAME) ||
        !find_place(address - 1, &callers->places[callers->count]))
        return _URC_END_OF_STACK;
    callers->stack = stack;
    return ++callers->count < MAX_CALLERS ? _URC_NO_REASON : _URC_END_OF_STACK;
}

/*
 * C++ reaches a lock through functions of its standard library, which the compiler may keep out of
 * line. Their frames are small, so the search ends at the first large one. evlog-record names the
 * lock by the first of these callers that is the program's own.
 *
 * The unwinder is a private copy of libgcc's. No code is ever registered with it, so it takes no
 * lock and allocates nothing.
 */
static size_t find_callers(const void *caller, struct place *places)
{
    struct callers callers = {.first = caller, .places = places};

    _Unwind_Backtrace(add_caller, &callers);
    return callers.count ? callers.count : find_place((const char *)caller - 1, places);
}

/* The path of the executable, once a change of root may have put /proc out of reach. */
static char executable[PATH_MAX];

static long read_executable_path(char *to, size_t room)
{
    return KERNEL(readlinkat, AT_FDCWD, (long)"/proc/self/exe", (long)to, room - 1);
}

WRAPPER int chroot(const char *path)
{
    if (is_on(RECORDING) && !*executable)
        read_executable_path(executable, sizeof executable);
    return REAL(chroot)(path);
}

static char *add_path_of(char *to, const char *end, const struct link_map *module)
{
    if (*module->l_name || *executable)
        return add_path(to, end, *module->l_name ? module->l_name : executable);

    long length = read_executable_path(to, (size_t)(end - to));
    return length > 0 ? to + length : add_path(to, end, (const char *)getauxval(AT_EXECFN));
}

/* The module is left out if the place before has the same. There is room for its build id. */
static char *add_place(char *to, const char *end, const struct place *place, bool is_first)
{
    to = add_text(to, end, (const char[]){PLACE_MARK, '\0'});
    if (is_first || place->module != place[-1].module) {
        to = put_build_id(add_text(to, end, MODULE_PREFIX), place->build_id);
        to = add_path_of(add_text(to, end, ":"), end, place->module);
    }
    return add_number(add_text(to, end, PLACE_OFFSET), end, place->offset, 16);
}

/* Returns the new name's number, or 0 if there is no room. */
static uint16_t add_name(uint64_t key, const struct place *places, size_t count)
{
    char text[MAX_NAME];
    char *end = add_place(text, text + sizeof text, &places[0], true);
    size_t size;
    size_t start;
    unsigned number;

    for (size_t i = 1; i < count && end < text + sizeof text / 2; i++)
        end = add_place(end, text + sizeof text, &places[i], false);
    size = (size_t)(end - text) + 1;
    start = atomic_fetch_add(&name_texts_used, size);
    number = atomic_fetch_add(&name_count, 1);
    if (start + size > sizeof tables()->texts || number >= MAX_LOCK_NAMES)
        return 0;
    tables()->keys[number] = key;
    tables()->index.names[number] = memcpy(tables()->texts + start, text, size);
    return (uint16_t)number;
}

/* Returns 0 if the name would be new and there are `limit` names already. */
static uint16_t number_of(const struct place *places, size_t count, unsigned limit)
{
    uint64_t key = 0;

    /* By the module's path and build id, since another may later be loaded at its address. */
    for (size_t i = 0; i < count; i++) {
        const char *path = places[i].module->l_name;

        key = hash_pair(key, hash_bytes(places[i].build_id.data, places[i].build_id.size));
        key = hash_pair(hash_pair(key, hash_bytes(path, strlen(path))), places[i].offset);
    }
    for (uint64_t i = key;; i++) {
        _Atomic uint16_t *slot = &tables()->numbers_by_key[i % COUNT_OF(tables()->numbers_by_key)];
        uint16_t number = *slot;

        if (!number) {
            uint16_t added = name_count < limit ? add_name(key, places, count) : 0;

            if (!added || atomic_compare_exchange_strong(slot, &number, added))
                return added;
        }
        if (tables()->keys[number] == key)
            return number;
    }
}

static uint16_t choose_number(const void *lock, const void *caller)
{
    struct place places[MAX_CALLERS];
    uint16_t number = find_place(lock, places) ? number_of(places, 1, MAX_GLOBAL_NAMES) : 0;
    size_t count = number ? 0 : find_callers(caller, places);

    if (count)
        number = number_of(places, count, MAX_LONG_NAMES);
    if (count && !number)
        number = number_of(places, 1, MAX_LOCK_NAMES);
    return number ? number : OTHER_LOCKS;
}

const char *name_lock(const void *lock, const void *caller)
{
    if (!child_of(&lock_index, sizeof(struct tables)))
        return OTHER_NAME;
    if (!tables()->index.names[OTHER_LOCKS])
        tables()->index.names[OTHER_LOCKS] = OTHER_NAME;

    int saved = errno;
    uint16_t number = choose_number(lock, caller);
    lock_cell *cell = make_cell((uintptr_t)lock);
    uint16_t earlier = 0;

    if (cell && !atomic_compare_exchange_strong(cell, &earlier, number))
        number = earlier;
    errno = saved;
    return tables()->index.names[number];
}
