#include "reader/stacks/frames.h"

#include <errno.h>

/*
 * Past the first count, a new stack is cut to its innermost address, and past the second it is no
 * stack. That bounds the reader's memory, and lets every index be a frame's id in another trace.
 */
#define MOST_FOR_WHOLE_STACKS (2 << 20)
#define MOST_FRAMES (3 << 20)

#define NODES_AT_A_TIME 512

/* Most frames only ever call one other, which is then found without the hash table. */
struct frame_node {
    struct evlog_frame frame;
    const struct place *first_place;
    const struct evlog_frame *first_callee;
};

struct search {
    struct code *code;
    const struct stack_table *table;
    const struct module **modules;
    const struct place **places;
    const struct evlog_frame **frames;
    bool lacks_memory;
};

static const struct place *place_at(struct search *search, uint32_t index)
{
    struct table_place place = BUFFER_ITEMS(&search->table->places, struct table_place)[index];
    const struct module **module = &search->modules[place.module];

    if (!*module)
        *module = evlog_code_module(
            search->code, BUFFER_ITEMS(&search->table->modules, struct span)[place.module]);
    if (*module && !search->places[index])
        search->places[index] = evlog_code_place(search->code, *module, place.address);
    search->lacks_memory |= !search->places[index];
    return search->places[index];
}

static struct frame_node *add_frames(struct code *code, const struct evlog_frame *caller,
                                     uint32_t root, const struct place *place)
{
    struct frame_node *node = NULL;

    if (code->spare_node_count < place->count) {
        if (!(code->spare_nodes = evlog_code_allocate(code, NODES_AT_A_TIME * sizeof *node))) {
            code->spare_node_count = 0;
            return NULL;
        }
        code->spare_node_count = NODES_AT_A_TIME;
    }
    code->spare_node_count -= place->count;
    for (uint32_t i = 0; i < place->count; i++, caller = &node->frame) {
        node = code->spare_nodes++;
        node->frame = place->frames[i];
        node->frame.caller = caller;
        node->frame.index = code->frame_count++;
        node->frame.depth = caller ? caller->depth + 1 : 0;
        node->frame.is_cut = caller ? caller->is_cut : root == CUT_FRAME;
    }
    return node;
}

/* With no caller, `root` is NO_FRAME or CUT_FRAME. Returns NULL if there are too many frames. */
static const struct evlog_frame *intern(struct search *search, const struct evlog_frame *caller,
                                        uint32_t root, const struct place *place, uint32_t most)
{
    struct code *code = search->code;
    struct frame_node *parent = (struct frame_node *)caller;
    bool is_first = parent && !parent->first_callee;
    uint64_t key = caller ? (uintptr_t)caller : root;

    if (parent && parent->first_place == place)
        return parent->first_callee;

    struct map_entry *entry = is_first ? NULL : map_find(&code->frames, key, (uintptr_t)place);
    if (entry || !place || code->frame_count >= most)
        return entry ? entry->pointer : NULL;

    struct frame_node *node = add_frames(code, caller, root, place);
    if (node && is_first) {
        parent->first_place = place;
        return parent->first_callee = &node->frame;
    }
    if (node && (entry = evlog_map_put(&code->frames, key, (uintptr_t)place)))
        return entry->pointer = &node->frame;
    search->lacks_memory = true;
    return NULL;
}

static const struct evlog_frame *find_stack(struct search *search, uint32_t id)
{
    const struct table_frame *listed = BUFFER_ITEMS(&search->table->frames, struct table_frame);
    uint32_t missing[MAX_STACK_DEPTH];
    size_t count = 0;

    for (; id >= FIRST_FRAME && !search->frames[id - FIRST_FRAME];
         id = listed[id - FIRST_FRAME].caller)
        missing[count++] = id - FIRST_FRAME;

    const struct evlog_frame *frame = id < FIRST_FRAME ? NULL : search->frames[id - FIRST_FRAME];
    while (count--) {
        frame = intern(search, frame, id, place_at(search, listed[missing[count]].place),
                       MOST_FOR_WHOLE_STACKS);
        if (!frame)
            return intern(search, NULL, CUT_FRAME, place_at(search, listed[*missing].place),
                          MOST_FRAMES);
        search->frames[missing[count]] = frame;
    }
    return frame;
}

static void rewrite_shape(struct search *search, const struct block_shape *shape, size_t at)
{
    size_t frame_count = BUFFER_COUNT(&search->table->frames, struct table_frame);
    /* The payloads are in the block's own memory, so they can be changed in place. */
    uint8_t *payload = (uint8_t *)shape->payloads;

    for (uint32_t i = 0, size; i < shape->count; i++, payload += size) {
        size = shape->sizes ? shape->sizes[i] : shape->size;
        if (size < at + 8)
            continue;

        uint64_t index = load64(payload + at) - FIRST_FRAME;
        const struct evlog_frame *frame = index < frame_count ? search->frames[index] : NULL;
        if (!frame && index < frame_count)
            frame = find_stack(search, (uint32_t)index + FIRST_FRAME);
        store64(payload + at, (uintptr_t)frame);
    }
}

static void *make_pointers(struct buffer *pointers, size_t count)
{
    pointers->size = 0;
    return evlog_buffer_extend(pointers, count * sizeof(void *));
}

bool evlog_frames_find(struct frame_finder *finder, struct code *code, struct block *block)
{
    const struct stack_table *table = &finder->table;
    struct search search = {code, table, .lacks_memory = false};

    if (evlog_stack_table_take(&finder->table, block->stack_table) == -ENOMEM)
        return false;
    if (table->frames.size) {
        search.modules =
            make_pointers(&finder->modules, BUFFER_COUNT(&table->modules, struct span));
        search.places =
            make_pointers(&finder->places, BUFFER_COUNT(&table->places, struct table_place));
        search.frames =
            make_pointers(&finder->frames, BUFFER_COUNT(&table->frames, struct table_frame));
        if (!search.modules || !search.places || !search.frames)
            return false;
        pthread_mutex_lock(&code->lock);
    }
    for (const struct block_shape *at = block->shapes; at < block->shapes + block->shape_count;
         at++) {
        size_t offset = kind_of(at->kind)->stack_at;

        if (offset && (at->sizes || at->size >= offset + 8))
            rewrite_shape(&search, at, offset);
    }
    if (table->frames.size)
        pthread_mutex_unlock(&code->lock);
    return !search.lacks_memory;
}

const struct evlog_frame *evlog_code_named_frame(struct code *code,
                                                 const struct evlog_frame *caller,
                                                 const char *module, struct evlog_symbol symbol)
{
    struct search search = {code, NULL, .lacks_memory = false};

    pthread_mutex_lock(&code->lock);

    const struct module *known = evlog_code_module(code, span_of(module));
    const struct place *place = known ? evlog_code_named_place(code, known, symbol) : NULL;
    const struct evlog_frame *frame =
        intern(&search, caller, NO_FRAME, place, caller ? MOST_FOR_WHOLE_STACKS : MOST_FRAMES);
    pthread_mutex_unlock(&code->lock);
    return frame || !place || search.lacks_memory ? frame : caller;
}

void evlog_frame_finder_free(struct frame_finder *finder)
{
    evlog_stack_table_free(&finder->table);
    evlog_buffer_free(&finder->modules);
    evlog_buffer_free(&finder->places);
    evlog_buffer_free(&finder->frames);
}
