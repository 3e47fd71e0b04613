#include "writer/emit/names.h"
#include "writer/session.h"

static bool make_room(struct session *session, size_t size)
{
    struct saved_names *names = &session->names;

    if (names->chunk && names->used + NAME_ENTRY_HEAD_SIZE + size <= CHUNK_SMALL)
        return true;

    struct chunk *chunk =
        evlog_notices_have_room(session) ? evlog_pool_take(&session->pool, SMALL) : NULL;
    if (!chunk)
        return false;
    chunk->header->size = CHUNK_SMALL;
    chunk->header->used = names->used = CHUNK_HEADER_SIZE;
    chunk->header->type = CHUNK_NAMES;
    chunk->next = names->chunk;
    names->chunk = chunk;
    /* A collector in this process reads the names themselves. */
    if (!session->keeper)
        evlog_notice_post(session, (struct notice){.type = NOTICE_NAMES, .chunk = chunk->number});
    return true;
}

bool evlog_saved_names_have_room(struct session *session, size_t size)
{
    return !session->names.is_needed || !session->names.is_up_to_date || make_room(session, size);
}

static void save(struct saved_names *names, uint32_t id, const struct block_name *name)
{
    uint8_t *start = (uint8_t *)names->chunk->header;

    names->used = (uint32_t)(evlog_name_entry_put(start + names->used, id, name) - start);
    names->chunk->header->used = names->used;
}

void evlog_saved_names_add(struct session *session, uint32_t id)
{
    struct saved_names *names = &session->names;
    struct block_name name = {0};

    if (!names->is_up_to_date && names->count >= id)
        names->count = id - 1;
    if (names->is_up_to_date && names->is_needed && evlog_names_for_block(NULL, id, &name))
        save(names, id, &name);
}

bool evlog_saved_names_add_frame(struct session *session, uint32_t id,
                                 const struct frame_entry *frame)
{
    struct saved_names *names = &session->names;

    if (!names->is_needed || !names->is_up_to_date)
        return !names->is_needed;

    uint8_t *start = (uint8_t *)names->chunk->header;
    names->used = (uint32_t)(evlog_frame_entry_put(start + names->used, id, frame) - start);
    names->chunk->header->used = names->used;
    return true;
}

bool evlog_saved_names_catch_up(struct session *session)
{
    struct saved_names *names = &session->names;

    while (names->is_needed && names->count < evlog_names_count()) {
        struct block_name name = {0};

        evlog_names_for_block(NULL, names->count + 1, &name);
        if (!make_room(session, name_entry_size(&name)))
            return false;
        save(names, ++names->count, &name);
    }
    names->is_up_to_date = true;
    return true;
}

void evlog_saved_names_discard(struct session *session)
{
    for (struct chunk *chunk = session->names.chunk, *next; chunk; chunk = next) {
        next = chunk->next;
        evlog_pool_give(&session->pool, chunk);
    }
    session->names = (struct saved_names){.is_needed = session->names.is_needed};
}
