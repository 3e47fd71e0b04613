#include "writer/stacks/frames.h"

#include "base/hash.h"
#include "base/pages.h"
#include "writer/buffers/thread.h"
#include "writer/emit/names.h"
#include "writer/stacks/modules.h"

#define FRAMES_PER_PAGE 1024
#define FIRST_SLOT_COUNT 1024

/* Once the tree is this full, a new stack keeps only its innermost frames, which many share. */
#define MOST_IDS_FOR_WHOLE_STACKS (MAX_PROCESS_FRAME_ID / 4 * 3)
#define SHORT_DEPTH 6

/*
 * A frame is known by a 64-bit hash of the whole stack from itself outwards. That finds a stack of
 * any depth by one look-up, and even in a full tree two hashes are alike with odds of 1 in 2^25.
 */
struct frame {
    uint64_t hash;
    struct frame_entry entry;
    _Atomic uint64_t saved_in; /* the live file that has it and its callers: see live_file_mark() */
};

/* An open hash table of ids, at most half full. An outgrown one stays, as it may be in use. */
struct table {
    size_t slot_count;
    _Atomic uint32_t slots[];
};

/* The outer `depth` frames of a stack. */
struct prefix {
    uint64_t hash;
    uint32_t depth;
    uint32_t id; /* 0 until it is found */
};

static struct frame *pages[(MAX_PROCESS_FRAME_ID + 1) / FRAMES_PER_PAGE];
static _Atomic uint32_t next_id = FIRST_FRAME;
static struct table *_Atomic table;

static struct frame *frame_at(uint32_t id)
{
    return &pages[id / FRAMES_PER_PAGE][id % FRAMES_PER_PAGE];
}

/* A stack's hash is a sum of these, so none waits for another and each can be taken off again. */
static uint64_t hash_frame(const uintptr_t *addresses, struct unwound stack, uint32_t depth)
{
    return hash_pair(hash_pair(addresses[stack.count - depth], 0), depth);
}

static struct prefix whole_stack(const uintptr_t *addresses, struct unwound stack)
{
    struct prefix all = {hash_pair(stack.modules, stack.is_complete), stack.count, 0};

    for (uint32_t depth = 1; depth <= stack.count; depth++)
        all.hash += hash_frame(addresses, stack, depth);
    return all;
}

/* The slot that holds the frame, or else the free one where it belongs. */
static inline size_t slot_of(const struct table *in, uint64_t hash, uint32_t *id)
{
    for (size_t mask = in->slot_count - 1, i = hash & mask;; i = (i + 1) & mask) {
        /* Pairs with the store in insert(). */
        *id = atomic_load_explicit(&in->slots[i], memory_order_acquire);
        if (!*id || frame_at(*id)->hash == hash)
            return i;
    }
}

static uint32_t find(uint64_t hash)
{
    /* Pairs with the store in make_room(). */
    const struct table *current = atomic_load_explicit(&table, memory_order_acquire);
    uint32_t id = 0;

    if (current)
        slot_of(current, hash, &id);
    return id;
}

static void insert(struct table *into, uint32_t id)
{
    uint32_t none;

    atomic_store_explicit(&into->slots[slot_of(into, frame_at(id)->hash, &none)], id,
                          memory_order_release);
}

static bool make_room(void)
{
    size_t count = table ? table->slot_count : FIRST_SLOT_COUNT / 2;

    if (next_id > MAX_PROCESS_FRAME_ID)
        return false;

    struct frame **page = &pages[next_id / FRAMES_PER_PAGE];
    if (!*page && !(*page = evlog_pages_new(FRAMES_PER_PAGE * sizeof **page)))
        return false;
    if (table && 2 * (size_t)next_id <= count)
        return true;

    struct table *grown = evlog_pages_new(sizeof *grown + 2 * count * sizeof *grown->slots);
    if (!grown)
        return false;
    grown->slot_count = 2 * count;
    for (uint32_t id = FIRST_FRAME; id < next_id; id++)
        insert(grown, id);
    atomic_store_explicit(&table, grown, memory_order_release);
    return true;
}

static struct prefix known_prefix(const uintptr_t *addresses, struct unwound stack,
                                  struct prefix prefix)
{
    while (prefix.depth && !(prefix.id = find(prefix.hash)))
        prefix.hash -= hash_frame(addresses, stack, prefix.depth--);
    if (!prefix.depth)
        prefix.id = stack.is_complete ? NO_FRAME : CUT_FRAME;
    return prefix;
}

/* It needs the lock. Returns the innermost frame's id, or NO_FRAME. */
static uint32_t add_frames(const uintptr_t *addresses, struct unwound stack, struct prefix prefix)
{
    struct code_module module = {0};

    while (prefix.depth < stack.count) {
        uintptr_t address = addresses[stack.count - ++prefix.depth];
        uint32_t caller = prefix.id;

        prefix.hash += hash_frame(addresses, stack, prefix.depth);
        if ((prefix.id = find(prefix.hash)))
            continue;
        if (!make_room())
            return NO_FRAME;
        if (!module_holds(&module, address))
            module = evlog_module_find(address);
        prefix.id = next_id;
        frame_at(prefix.id)->hash = prefix.hash;
        frame_at(prefix.id)->entry =
            (struct frame_entry){module.name ? address - module.bias : 0, caller,
                                 module.name ? name_id(module.name) : 0};
        next_id++;
        insert(table, prefix.id);
    }
    return prefix.id;
}

/* Differs for each trace, also a forked child's, and after a live file has been replaced. */
static uint64_t live_file_mark(void)
{
    return evlog_self.epoch << 32 | evlog_self.wipes;
}

/* Pairs with the store in save(), so that the entries come before the row that uses them. */
static bool is_saved(uint32_t id)
{
    return id < FIRST_FRAME ||
           atomic_load_explicit(&frame_at(id)->saved_in, memory_order_acquire) == live_file_mark();
}

/* Frames are saved when a trace first uses them, so a fork costs nothing for its parent's. */
static void save(struct guard *guard, uint32_t id)
{
    uint32_t unsaved[MAX_STACK_DEPTH];
    size_t count = 0;

    for (; !is_saved(id) && count < MAX_STACK_DEPTH; id = frame_at(id)->entry.caller)
        unsaved[count++] = id;
    if (!count || !evlog_session_name_room(guard, count * FRAME_ENTRY_SIZE) ||
        evlog_process.state != STATE_OPEN ||
        evlog_process.session->number != (uint32_t)evlog_self.epoch)
        return;
    while (count-- && evlog_saved_names_add_frame(evlog_process.session, unsaved[count],
                                                  &frame_at(unsaved[count])->entry))
        atomic_store_explicit(&frame_at(unsaved[count])->saved_in, live_file_mark(),
                              memory_order_release);
}

static __attribute__((noinline)) uint32_t add(const uintptr_t *addresses, struct unwound stack,
                                              struct prefix all)
{
    struct prefix known = known_prefix(addresses, stack, all);
    struct code_module module = {0};
    struct guard guard;

    if (known.depth < stack.count && next_id > MAX_PROCESS_FRAME_ID)
        return NO_FRAME;
    for (uint32_t i = 0; i < stack.count - known.depth; i++)
        if (!module_holds(&module, addresses[i]))
            module = evlog_module_add(addresses[i]);
    evlog_lock(&guard);

    uint32_t id = add_frames(addresses, stack, known);
    save(&guard, id);
    evlog_unlock(&guard);
    return id;
}

static struct unwound innermost(struct unwound stack, uint32_t most)
{
    return stack.count > most ? (struct unwound){most, false, stack.modules} : stack;
}

uint32_t evlog_frames_intern(const uintptr_t *addresses, struct unwound stack)
{
    if (!stack.count)
        return NO_FRAME;
    stack = innermost(stack, MAX_STACK_DEPTH);

    struct prefix all = whole_stack(addresses, stack);
    uint32_t id = find(all.hash);
    if (UNLIKELY(!id && next_id > MOST_IDS_FOR_WHOLE_STACKS)) {
        stack = innermost(stack, SHORT_DEPTH);
        all = whole_stack(addresses, stack);
        id = find(all.hash);
    }
    return LIKELY(id && is_saved(id)) ? id : add(addresses, stack, all);
}

bool evlog_frames_for_block(void *unused, uint32_t id, struct block_frame *frame)
{
    /* The id comes from a row in the live file, which another process may have overwritten. */
    return id >= FIRST_FRAME && id < next_id &&
           evlog_frame_entry_resolve(frame_at(id)->entry, evlog_names_for_block, unused, frame);
}
