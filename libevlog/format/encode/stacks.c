#include "format/encode/stacks.h"

#include "base/figures.h"
#include "base/hash.h"

/* More than a frame takes in a table, with a place of its own. */
#define FRAME_BOUND 24
#define COUNTS_BOUND 16

/* The room for the spellings of modules starts at this, and doubles until they fit. */
#define FIRST_MODULE_BYTES 4096

struct listed_frame {
    struct block_frame frame; /* with the record's own id of its caller */
    uint32_t id;              /* the process's */
    uint32_t place;
};

static size_t frame_count(const struct stack_list *list)
{
    return list->frames.size / sizeof(struct listed_frame);
}

static uint32_t number_of(const struct stack_list *list, uint64_t id)
{
    return id < list->numbers.size / sizeof(uint32_t) ? ((uint32_t *)list->numbers.data)[id] : 0;
}

/* Returns the record's own id of the stack, or NO_FRAME. The frames may be made up. */
static uint32_t add_stack(struct stack_list *list, uint64_t id, const struct block_input *input)
{
    struct listed_frame found[MAX_STACK_DEPTH];
    size_t count = 0, needed = (id + 1) * sizeof(uint32_t);

    if (id > MAX_FRAME_ID || (needed > list->numbers.size &&
                              !evlog_page_array_add(&list->numbers, needed - list->numbers.size)))
        return NO_FRAME;
    for (; id >= FIRST_FRAME && !number_of(list, id); id = found[count++].frame.caller) {
        if (count == MAX_STACK_DEPTH ||
            !input->find_frame(input->context, (uint32_t)id, &found[count].frame) ||
            found[count].frame.caller >= id || found[count].frame.module.size > MAX_MODULE_SIZE)
            return NO_FRAME;
        found[count].id = (uint32_t)id;
    }

    uint32_t number = id < FIRST_FRAME ? (uint32_t)id : number_of(list, id);
    while (count--) {
        struct listed_frame *added = frame_count(list) < MAX_TABLE_FRAMES
                                         ? evlog_page_array_add(&list->frames, sizeof *added)
                                         : NULL;

        if (!added)
            return NO_FRAME;
        *added = found[count];
        added->frame.caller = number;
        number = (uint32_t)frame_count(list) - 1 + FIRST_FRAME;
        ((uint32_t *)list->numbers.data)[added->id] = number;
    }
    return number;
}

static void renumber_shape(struct stack_list *list, struct table *table,
                           const struct table_shape *shape, const struct block_input *input)
{
    size_t at = kind_of(head_kind(shape->tag))->stack_at;

    if (!at || (!shape->sizes_vary && shape->size < at + 8))
        return;
    for (size_t i = 0; i < shape->count; i++) {
        uint32_t offset = table->payloads[shape->first + i];
        uint64_t id =
            table_size_at(table, offset) >= at + 8 ? load64(table->rows + offset + at) : 0;
        uint32_t number = number_of(list, id);

        if (id)
            store64(table->rows + offset + at, number ? number : add_stack(list, id, input));
    }
}

static void take_arrays(struct arena *arena, void *context)
{
    struct stack_list *list = context;
    size_t frames = list->slot_count / 2, modules = smaller(frames, MAX_TABLE_MODULES);

    list->modules = evlog_arena_take(arena, modules * sizeof *list->modules);
    list->places = evlog_arena_take(arena, frames * sizeof *list->places);
    list->slots = evlog_arena_take(arena, list->slot_count * sizeof *list->slots);
    list->room = evlog_arena_take(arena, COUNTS_BOUND + frames * FRAME_BOUND + 2 * modules +
                                             list->module_bytes);
}

/* Returns MAX_TABLE_MODULES if there is no room for another. */
static uint32_t module_index(struct stack_list *list, struct span module, size_t *bytes_left)
{
    uint32_t index = 0;

    while (index < list->module_count &&
           (list->modules[index].data != module.data || list->modules[index].size != module.size))
        index++;
    if (index < list->module_count)
        return index;
    if (index == MAX_TABLE_MODULES || module.size > *bytes_left)
        return MAX_TABLE_MODULES;
    *bytes_left -= module.size;
    list->modules[list->module_count++] = module;
    return index;
}

/* Returns false if the modules need more room than they have been given. */
static bool find_places(struct stack_list *list, size_t module_bytes)
{
    struct listed_frame *frames = list->frames.data;

    list->module_count = list->place_count = 0;
    memset(list->slots, 0, list->slot_count * sizeof *list->slots);
    for (struct listed_frame *at = frames; at < frames + frame_count(list); at++) {
        struct table_place place = {at->frame.address,
                                    module_index(list, at->frame.module, &module_bytes), 0};
        size_t i = hash_pair(place.address, place.module) & (list->slot_count - 1);

        if (place.module == MAX_TABLE_MODULES)
            return false;
        while (list->slots[i] && (list->places[list->slots[i] - 1].address != place.address ||
                                  list->places[list->slots[i] - 1].module != place.module))
            i = (i + 1) & (list->slot_count - 1);
        if (!list->slots[i]) {
            list->places[list->place_count++] = place;
            list->slots[i] = (uint32_t)list->place_count;
        }
        at->place = list->slots[i] - 1;
    }
    return true;
}

static uint8_t *put_frame_places(uint8_t *to, const struct stack_list *list)
{
    const struct listed_frame *frames = list->frames.data;
    uint32_t root_follower = 0;

    for (size_t i = 0, next = 0; i < frame_count(list); i++) {
        uint32_t caller = frames[i].frame.caller, place = frames[i].place;
        uint32_t *follower = caller < FIRST_FRAME
                                 ? &root_follower
                                 : &list->places[frames[caller - FIRST_FRAME].place].follower;

        to = put_varint(to, place == next            ? PLACE_NEW
                            : place + 1 == *follower ? PLACE_AS_BEFORE
                                                     : place + PLACE_NUMBERED);
        next += place == next;
        *follower = place + 1;
    }
    return to;
}

static void end_part(struct stack_list *list, size_t part, const uint8_t *end)
{
    list->part_sizes[part] = (size_t)(end - list->room) - list->bytes.size;
    list->bytes.size += list->part_sizes[part];
}

static void put_table(struct stack_list *list)
{
    const struct listed_frame *frames = list->frames.data;
    uint8_t *to = put_varint(put_varint(list->room, frame_count(list)), list->place_count);

    list->bytes = (struct span){list->room, 0};
    to = put_varint(to, list->module_count);
    for (size_t i = 0; i < list->module_count; i++)
        to = put_string(to, list->modules[i]);
    for (size_t i = 0; i < list->place_count; i++)
        to = put_varint(to, list->places[i].module);
    end_part(list, 0, to);
    for (size_t i = 0; i < list->place_count; i++)
        to = put_varint(to, list->places[i].address);
    end_part(list, 1, to);
    for (size_t i = 0; i < frame_count(list); i++) {
        uint32_t caller = frames[i].frame.caller;

        to = put_varint(to, caller < FIRST_FRAME ? caller : i + FIRST_FRAME - caller + CUT_FRAME);
    }
    end_part(list, 2, to);
    end_part(list, 3, put_frame_places(to, list));
}

static void forget_frames(struct stack_list *list)
{
    const struct listed_frame *frames = list->frames.data;

    for (size_t i = 0; i < frame_count(list); i++)
        ((uint32_t *)list->numbers.data)[frames[i].id] = 0;
    list->frames.size = 0;
    list->bytes = (struct span){0};
}

bool evlog_stack_list_fill(struct stack_list *list, struct table *table,
                           const struct block_input *input)
{
    forget_frames(list);
    for (size_t i = 0; input->find_frame && i < table->shape_count; i++)
        renumber_shape(list, table, &table->shapes[i], input);
    if (!frame_count(list))
        return true;
    list->slot_count = 2 * power_of_two_for(frame_count(list));
    for (list->module_bytes = FIRST_MODULE_BYTES;
         list->module_bytes <= (size_t)MAX_TABLE_MODULES * MAX_MODULE_SIZE;
         list->module_bytes *= 2) {
        if (!evlog_arena_lay_out(&list->arena, take_arrays, list))
            return false;
        if (find_places(list, list->module_bytes)) {
            put_table(list);
            break;
        }
    }
    return true;
}

void evlog_stack_list_free(struct stack_list *list)
{
    evlog_page_array_free(&list->numbers);
    evlog_page_array_free(&list->frames);
    evlog_arena_free(&list->arena);
}
