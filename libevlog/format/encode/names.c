#include "format/encode/names.h"

#include "format/layout.h"

#include <errno.h>

static void take_arrays(struct arena *arena, void *context)
{
    struct name_list *list = context;

    list->names = evlog_arena_take(arena, (list->most + 1) * sizeof *list->names);
    list->ids = evlog_arena_take(arena, (list->most + 1) * sizeof *list->ids);
    list->of_shapes = evlog_arena_take(arena, list->most * sizeof *list->of_shapes);
    list->slots = evlog_arena_take(arena, list->slot_count * sizeof *list->slots);
}

static uint16_t number_of(struct name_list *list, uint32_t id)
{
    size_t i = (uint64_t)(id * 0x9e3779b1U) * list->slot_count >> 32;

    while (list->slots[i] && list->ids[list->slots[i]] != id)
        i = (i + 1) & (list->slot_count - 1);
    if (id && !list->slots[i]) {
        list->ids[++list->count] = id;
        list->slots[i] = (uint16_t)list->count;
    }
    return list->slots[i];
}

int evlog_name_list_fill(struct name_list *list, const struct table *table,
                         const struct phase_begin *phases, size_t phase_count,
                         const struct block_input *input)
{
    list->most = table->shape_count + phase_count;
    list->slot_count = 2 * power_of_two_for(list->most);
    if (!evlog_arena_lay_out(&list->arena, take_arrays, list))
        return -ENOMEM;
    memset(list->slots, 0, list->slot_count * sizeof *list->slots);
    list->of_phases = list->of_shapes + table->shape_count;
    list->count = list->bytes = 0;
    list->names[0] = (struct block_name){0};

    for (size_t i = 0; i < table->shape_count; i++)
        list->of_shapes[i] = number_of(list, head_name(table->shapes[i].tag));
    for (size_t i = 0; i < phase_count; i++)
        list->of_phases[i] = number_of(list, phases[i].name);
    for (size_t i = 1; i <= list->count; i++) {
        struct block_name *name = &list->names[i];

        *name = (struct block_name){0};
        if (!input->find_name(input->context, list->ids[i], name) ||
            name->text.size > MAX_NAME_SIZE || name->layout.size > MAX_LAYOUT_SIZE ||
            name->file.size > MAX_SOURCE_FILE_SIZE || name->level > MAX_LOG_LEVEL)
            return -EBADMSG;
        list->bytes += name->text.size + name->layout.size + name->file.size;
    }
    return list->bytes <= BLOCK_MAX_UNPACKED ? 0 : -EBADMSG;
}
