#include "convert/frame_list.h"

#include <stdio.h>
#include <stdlib.h>

typedef const struct evlog_frame *frame_pointer;

static const struct evlog_frame *skip_inlined(const struct evlog_frame *frame)
{
    while (frame && frame->is_inlined)
        frame = frame->caller;
    return frame;
}

static bool spell(struct frame_list *list, const struct evlog_module *module)
{
    struct map_entry *entry = evlog_map_put(&list->spellings, (uintptr_t)module, 0);
    char *text;

    if (entry && !entry->pointer &&
        asprintf(&text, MODULE_PREFIX "%s:%s", module->build_id, module->path) >= 0)
        entry->pointer = text;
    return entry && entry->pointer;
}

uint32_t frame_list_add(struct frame_list *list, const struct evlog_frame *stack)
{
    const struct evlog_frame *innermost = skip_inlined(stack);
    size_t needed = (innermost->index + (size_t)1) * sizeof(frame_pointer);

    if (needed > list->frames.size &&
        !evlog_buffer_extend(&list->frames, needed - list->frames.size))
        return NO_FRAME;

    frame_pointer *frames = BUFFER_ITEMS(&list->frames, frame_pointer);
    for (frame_pointer at = innermost; at && !frames[at->index]; at = skip_inlined(at->caller)) {
        if (!spell(list, at->module))
            return NO_FRAME;
        frames[at->index] = at;
    }
    return innermost->index + FIRST_FRAME;
}

bool frame_list_find(const struct frame_list *list, uint32_t id, struct block_frame *frame)
{
    frame_pointer own = id - FIRST_FRAME < BUFFER_COUNT(&list->frames, frame_pointer)
                            ? BUFFER_ITEMS(&list->frames, frame_pointer)[id - FIRST_FRAME]
                            : NULL;

    if (!own)
        return false;

    frame_pointer caller = skip_inlined(own->caller);
    uint32_t root = own->is_cut ? CUT_FRAME : NO_FRAME;
    *frame = (struct block_frame){
        caller ? caller->index + FIRST_FRAME : root, own->address,
        span_of(map_find(&list->spellings, (uintptr_t)own->module, 0)->pointer)};
    return true;
}

void frame_list_free(struct frame_list *list)
{
    for (struct map_entry *at = NULL; (at = evlog_map_next(&list->spellings, at));)
        free(at->pointer);
    evlog_map_free(&list->spellings);
    evlog_buffer_free(&list->frames);
}
