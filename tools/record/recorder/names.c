#include "record/recorder/names.h"

#include <stdlib.h>

/* As much as a process may have, and each may be saved twice: without its layout and with it. */
#define MOST_BYTES ((size_t)2 << 30)

void process_names_add_chunk(struct process_names *names, const struct chunk_header *chunk)
{
    buffer_append(&names->chunks, &chunk, sizeof(const struct chunk_header *));
}

static struct span copy_span(uint8_t **to, struct span from)
{
    struct span copy = {*to, from.size};

    *to = put_bytes(*to, from.data, from.size);
    return copy;
}

static void keep(struct process_names *names, uint32_t id, const struct block_name *name)
{
    size_t size = sizeof(struct copied_name) + name_entry_size(name);
    const struct copied_name *_Atomic *page = names->pages[id / NAMES_IN_PAGE];

    if (!page)
        names->pages[id / NAMES_IN_PAGE] = page = calloc(NAMES_IN_PAGE, sizeof *page);

    struct copied_name *copy = page && names->bytes + size <= MOST_BYTES ? calloc(1, size) : NULL;
    if (!copy)
        return;

    uint8_t *to = copy->bytes;
    copy->name = *name;
    copy->name.text = copy_span(&to, name->text);
    copy->name.layout = copy_span(&to, name->layout);
    copy->name.file = copy_span(&to, name->file);
    names->bytes += size;
    page[id % NAMES_IN_PAGE] = copy;
    *(names->last ? &names->last->next : &names->first) = copy;
    names->last = copy;
}

static void keep_frame(struct process_names *names, uint32_t id, struct frame_entry entry)
{
    struct copied_frame *page = names->frame_pages[id / FRAMES_IN_PAGE];

    if (!page) {
        page = calloc(FRAMES_IN_PAGE, sizeof *page);
        names->frame_pages[id / FRAMES_IN_PAGE] = page;
    }
    if (page && !page[id % FRAMES_IN_PAGE].is_known) {
        page[id % FRAMES_IN_PAGE].entry = entry;
        /* Pairs with the load in process_names_find_frame(). */
        atomic_store_explicit(&page[id % FRAMES_IN_PAGE].is_known, true, memory_order_release);
    }
}

static void read_chunk(struct process_names *names, const struct chunk_header *chunk)
{
    uint8_t bytes[CHUNK_SMALL];
    size_t from = CHUNK_HEADER_SIZE + names->offset, used = chunk->used;
    struct block_name name;
    struct frame_entry frame;
    uint32_t id;

    if (used <= from || used > CHUNK_SMALL)
        return;
    /* A copy, so that the process cannot change an entry after it has been checked. */
    memcpy(bytes, (const uint8_t *)chunk + from, used - from);
    names->offset += (uint32_t)(used - from);
    for (struct cursor cursor = cursor_over((struct span){bytes, used - from});
         cursor_left(&cursor);) {
        if (evlog_frame_entry_take(&cursor, &id, &frame))
            keep_frame(names, id, frame);
        else if (evlog_name_entry_take(&cursor, FORMAT_VERSION, &id, &name))
            keep(names, id, &name);
        else
            break;
    }
}

void process_names_read(struct process_names *names)
{
    const struct chunk_header *const *chunks =
        BUFFER_ITEMS(&names->chunks, const struct chunk_header *);
    size_t count = BUFFER_COUNT(&names->chunks, const struct chunk_header *);

    for (size_t i = names->chunks_read; i < count; i++) {
        if (i > names->chunks_read)
            names->offset = 0;
        names->chunks_read = i;
        read_chunk(names, chunks[i]);
    }
}

bool process_names_find(const struct process_names *names, uint32_t id, struct block_name *name)
{
    const struct copied_name *_Atomic *page =
        id <= MAX_NAME_ID ? names->pages[id / NAMES_IN_PAGE] : NULL;
    const struct copied_name *copy = page ? page[id % NAMES_IN_PAGE] : NULL;

    if (copy)
        *name = copy->name;
    return copy != NULL;
}

bool process_names_find_frame(const struct process_names *names, uint32_t id,
                              struct frame_entry *frame)
{
    const struct copied_frame *page =
        id <= MAX_PROCESS_FRAME_ID ? names->frame_pages[id / FRAMES_IN_PAGE] : NULL;

    if (!page || !page[id % FRAMES_IN_PAGE].is_known)
        return false;
    *frame = page[id % FRAMES_IN_PAGE].entry;
    return true;
}

void process_names_free(struct process_names *names)
{
    for (struct copied_name *copy = names->first, *next; copy; copy = next) {
        next = copy->next;
        free(copy);
    }
    for (size_t i = 0; i < sizeof names->pages / sizeof *names->pages; i++)
        free((void *)names->pages[i]);
    for (size_t i = 0; i < sizeof names->frame_pages / sizeof *names->frame_pages; i++)
        free(names->frame_pages[i]);
    evlog_buffer_free(&names->chunks);
}
