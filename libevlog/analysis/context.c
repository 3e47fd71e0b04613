#include "analysis/context.h"

#include <stdalign.h>

#define BLOCK_SIZE 65536

struct kept_block {
    struct kept_block *older;
    size_t room; /* the bytes at the start of `data` that are not handed out */
    max_align_t data[];
};

void *evlog_keep(struct analysis_context *context, size_t size)
{
    struct kept_block *block = context->kept;

    size = (size + alignof(max_align_t) - 1) / alignof(max_align_t) * alignof(max_align_t);
    if (!block || block->room < size) {
        /* Something large has a block of its own, so that the newest one's room is not lost. */
        bool is_large = block && size > BLOCK_SIZE / 8;
        struct kept_block **link = is_large ? &block->older : &context->kept;
        size_t room = is_large || size > BLOCK_SIZE ? size : BLOCK_SIZE;

        if (!(block = allocated(context, calloc(1, sizeof *block + room))))
            return NULL;
        block->older = *link;
        block->room = room;
        *link = block;
    }
    context->kept_bytes += size;
    block->room -= size;
    return (char *)block->data + block->room;
}

void *evlog_keep_copy(struct analysis_context *context, const void *data, size_t size)
{
    void *copy = evlog_keep(context, size);

    return copy && size ? memcpy(copy, data, size) : copy;
}

char *evlog_keep_text(struct analysis_context *context, const void *text, size_t size)
{
    char *copy = evlog_keep(context, size + 1);

    return copy && size ? memcpy(copy, text, size) : copy;
}

void evlog_kept_move(struct analysis_context *into, struct analysis_context *from)
{
    struct kept_block **link = &from->kept;

    while (*link)
        link = &(*link)->older;
    *link = into->kept;
    into->kept = from->kept;
    from->kept = NULL;
}

void evlog_kept_free(struct analysis_context *context)
{
    for (struct kept_block *block; (block = context->kept); free(block))
        context->kept = block->older;
}
