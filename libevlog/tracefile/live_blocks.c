#include "tracefile/live_blocks.h"

#include "base/pages.h"
#include "base/system.h"
#include "tracefile/inspect.h"

#include <sys/param.h>
#include <sys/stat.h>

#define MAX_CHUNKS (1 << 18)
#define MAX_KEPT_NAME_BYTES (128 << 20)

/* These blocks are read at once, or are a small share of their file. */
#define LIVE_LEVEL 1

#define CHUNK_FIELD(bytes, field) ((bytes) + offsetof(struct chunk_header, field))
#define HEADER_FIELD(bytes, field) ((bytes) + offsetof(struct live_header, field))

struct name_chunk {
    uint64_t offset;
    uint64_t read; /* how much of it; such a chunk only grows */
};

struct live_frame {
    struct frame_entry entry;
    bool is_known;
};

struct live_scratch {
    struct block_encoder *encoder;
    bool lacks_name;
    bool lacks_frame; /* which costs a row only its stack */
    struct anchor anchors[MAX_ANCHORS];
    uint8_t chunk[CHUNK_LARGE];
    uint8_t names[CHUNK_LARGE];
};

static bool read_whole(const struct live_blocks *live, void *to, size_t size, uint64_t offset)
{
    return evlog_inspect_read(live->fd, to, size, offset) == size;
}

int evlog_live_blocks_open(struct live_blocks *live, int fd)
{
    uint8_t header[sizeof(struct live_header)];

    *live = (struct live_blocks){.fd = fd};
    if (!read_whole(live, header, sizeof header, 0) ||
        memcmp(header, LIVE_MAGIC, LIVE_MAGIC_SIZE) != 0)
        return -EBADMSG;
    live->version = load32(HEADER_FIELD(header, version));
    live->pid = load32(HEADER_FIELD(header, pid));
    live->trace_id = load64(HEADER_FIELD(header, trace_id));
    return live->version && live->version <= FORMAT_VERSION ? 0 : -EPROTONOSUPPORT;
}

static void note_damage(struct live_blocks *live)
{
    live->damaged |= !live->in_use;
}

/* Chunks are listed in the file's order, and those of names stay where they are. */
static bool list_name_chunk(struct live_blocks *live, uint64_t offset, size_t index)
{
    if (index * sizeof(struct name_chunk) == live->name_chunks.size &&
        !evlog_page_array_add(&live->name_chunks, sizeof(struct name_chunk)))
        return false;

    struct name_chunk *chunk = (struct name_chunk *)live->name_chunks.data + index;
    if (chunk->offset != offset)
        *chunk = (struct name_chunk){offset, CHUNK_HEADER_SIZE};
    return true;
}

static bool list_row_chunk(struct live_blocks *live, const uint8_t *header, uint64_t offset)
{
    struct live_chunk *chunk = evlog_page_array_add(&live->chunks, sizeof *chunk);

    if (chunk)
        *chunk = (struct live_chunk){offset, load64(CHUNK_FIELD(header, stream)),
                                     load64(CHUNK_FIELD(header, position))};
    return chunk;
}

static int compare_chunks(const void *left, const void *right)
{
    const struct live_chunk *a = left, *b = right;

    if (a->stream != b->stream)
        return a->stream < b->stream ? -1 : 1;
    return (a->position > b->position) - (a->position < b->position);
}

static bool list_chunks(struct live_blocks *live)
{
    uint8_t header[CHUNK_HEADER_SIZE];
    size_t name_chunks = 0;
    bool has_memory = true;
    struct stat status;

    live->size = CHUNK_SMALL;
    for (size_t i = 0;
         i < MAX_CHUNKS && has_memory && read_whole(live, header, sizeof header, live->size); i++) {
        uint32_t size = load32(CHUNK_FIELD(header, size)), type = load32(CHUNK_FIELD(header, type));

        if ((size && size != CHUNK_SMALL && size != CHUNK_LARGE) || type > CHUNK_NAMES)
            note_damage(live);
        else if (type == CHUNK_NAMES)
            has_memory = list_name_chunk(live, live->size, name_chunks++);
        else if (type == CHUNK_ROWS)
            has_memory = list_row_chunk(live, header, live->size);
        live->size += size == CHUNK_LARGE ? CHUNK_LARGE : CHUNK_SMALL;
    }
    live->name_chunks.size = name_chunks * sizeof(struct name_chunk);
    if (SYSTEM(fstat, live->fd, &status) || (uint64_t)status.st_size != live->size)
        note_damage(live);
    evlog_page_array_sort(&live->chunks, sizeof(struct live_chunk), compare_chunks);
    return has_memory;
}

static uint32_t name_place(const struct live_blocks *live, uint32_t id)
{
    return id < live->name_places.size / sizeof(uint32_t) ? ((uint32_t *)live->name_places.data)[id]
                                                          : 0;
}

static bool keep_name(struct live_blocks *live, uint32_t id, struct span entry)
{
    size_t needed = (id + 1) * sizeof(uint32_t), place = live->name_bytes.size;

    if (needed > live->name_places.size &&
        !evlog_page_array_add(&live->name_places, needed - live->name_places.size))
        return false;

    void *to = evlog_page_array_add(&live->name_bytes, entry.size);
    if (!to)
        return false;
    memcpy(to, entry.data, entry.size);
    ((uint32_t *)live->name_places.data)[id] = (uint32_t)place + 1;
    return true;
}

static bool keep_frame(struct live_blocks *live, uint32_t id, struct frame_entry entry)
{
    size_t needed = (id + 1) * sizeof(struct live_frame);

    if (needed > live->frames.size &&
        !evlog_page_array_add(&live->frames, needed - live->frames.size))
        return false;
    ((struct live_frame *)live->frames.data)[id] = (struct live_frame){entry, true};
    return true;
}

static bool add_names(struct live_blocks *live, struct span entries)
{
    struct cursor cursor = cursor_over(entries);
    struct block_name name;
    uint32_t id;

    while (cursor_left(&cursor)) {
        const uint8_t *start = cursor.at;
        struct frame_entry frame;

        if (live->version > 1 && evlog_frame_entry_take(&cursor, &id, &frame)) {
            if (!keep_frame(live, id, frame))
                return false;
            continue;
        }
        if (!evlog_name_entry_take(&cursor, live->version, &id, &name) ||
            live->name_bytes.size > MAX_KEPT_NAME_BYTES) {
            note_damage(live);
            break;
        }
        if ((name.layout.size || !name_place(live, id)) &&
            !keep_name(live, id, (struct span){start, (size_t)(cursor.at - start)}))
            return false;
    }
    return true;
}

static bool read_names(struct live_blocks *live)
{
    struct name_chunk *chunks = live->name_chunks.data;
    uint8_t header[CHUNK_HEADER_SIZE], *bytes = live->scratch->names;

    for (size_t i = 0; i < live->name_chunks.size / sizeof *chunks; i++) {
        if (!read_whole(live, header, sizeof header, chunks[i].offset))
            break;

        uint64_t from = chunks[i].read, used = MIN(load32(CHUNK_FIELD(header, used)), CHUNK_LARGE);
        if (used <= from)
            continue;
        chunks[i].read = used;

        size_t size = evlog_inspect_read(live->fd, bytes, used - from, chunks[i].offset + from);
        if (!add_names(live, (struct span){bytes, size}))
            return false;
    }
    return true;
}

int evlog_live_blocks_list(struct live_blocks *live, bool in_use)
{
    live->in_use = in_use;
    live->chunks.size = 0;
    if (!live->scratch && !(live->scratch = evlog_pages_new(sizeof *live->scratch)))
        return -ENOMEM;
    return list_chunks(live) && read_names(live) ? 0 : -ENOMEM;
}

size_t evlog_live_blocks_find(const struct live_blocks *live, uint64_t stream)
{
    size_t count = live_chunk_count(live), low = 0;

    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;

        if (live_chunk_at(live, middle)->stream < stream)
            low = middle + 1;
        else
            high = middle;
    }
    return low < count && live_chunk_at(live, low)->stream == stream ? low : count;
}

static bool find_name(void *context, uint32_t id, struct block_name *name)
{
    struct live_blocks *live = context;
    size_t place = name_place(live, id);

    if (!place--) {
        live->scratch->lacks_name = true;
        return false;
    }

    struct cursor cursor = cursor_over((struct span){(const uint8_t *)live->name_bytes.data + place,
                                                     live->name_bytes.size - place});
    return evlog_name_entry_take(&cursor, live->version, &id, name);
}

static bool find_frame(void *context, uint32_t id, struct block_frame *frame)
{
    struct live_blocks *live = context;
    const struct live_frame *frames = live->frames.data;
    bool is_known = id < live->frames.size / sizeof *frames && frames[id].is_known &&
                    (!frames[id].entry.module || name_place(live, frames[id].entry.module));

    live->scratch->lacks_frame |= !is_known;
    return is_known && evlog_frame_entry_resolve(frames[id].entry, find_name, live, frame);
}

/* The count is read on both sides of the ring, to leave out what the writer overwrote meanwhile. */
static bool read_anchors(struct live_blocks *live, struct block_input *input)
{
    struct anchor *anchors = live->scratch->anchors;
    uint8_t header[sizeof(struct live_header)];
    uint8_t counts[2][8];
    size_t count = 0;

    if (!read_whole(live, counts[0], 8, offsetof(struct live_header, anchor_count)) ||
        !read_whole(live, header, sizeof header, 0) ||
        !read_whole(live, counts[1], 8, offsetof(struct live_header, anchor_count)))
        return false;

    uint64_t oldest = load64(counts[1]) - MIN(load64(counts[1]), MAX_ANCHORS - 1);
    for (uint64_t n = oldest; n < load64(counts[0]) && count < MAX_ANCHORS; n++, count++) {
        const uint8_t *at = HEADER_FIELD(header, anchors) + n % MAX_ANCHORS * sizeof(struct anchor);

        anchors[count] = (struct anchor){load64(at), (int64_t)load64(at + 8)};
    }
    input->anchors = anchors;
    input->anchor_count = count;
    input->start_date_ns = (int64_t)load64(HEADER_FIELD(header, start_date_ns));
    return true;
}

/* Fails if the chunk has been put to another use since it was listed. */
static bool read_chunk_header(const struct live_blocks *live, const struct live_chunk *chunk,
                              uint8_t *header)
{
    return read_whole(live, header, CHUNK_HEADER_SIZE, chunk->offset) &&
           load32(CHUNK_FIELD(header, type)) == CHUNK_ROWS &&
           load64(CHUNK_FIELD(header, stream)) == chunk->stream &&
           load64(CHUNK_FIELD(header, position)) == chunk->position;
}

static bool copy_rows(struct live_blocks *live, const struct live_chunk *chunk, size_t used)
{
    uint8_t header[CHUNK_HEADER_SIZE];

    return read_whole(live, live->scratch->chunk + CHUNK_HEADER_SIZE, used - CHUNK_HEADER_SIZE,
                      chunk->offset + CHUNK_HEADER_SIZE) &&
           read_chunk_header(live, chunk, header);
}

static int encode(struct live_blocks *live, struct block_input *input, struct block_output *output)
{
    struct live_scratch *scratch = live->scratch;

    input->trace_id = live->trace_id;
    input->info.pid = live->pid;
    input->find_name = find_name;
    input->find_frame = find_frame;
    input->context = live;
    scratch->lacks_name = scratch->lacks_frame = false;
    if (!scratch->encoder && !(scratch->encoder = evlog_encoder_new(LIVE_LEVEL)))
        return -ENOMEM;
    if (!read_anchors(live, input))
        return -EBADMSG;

    int result = evlog_block_encode(scratch->encoder, input, output);
    if ((scratch->lacks_name || scratch->lacks_frame) && live->in_use) {
        scratch->lacks_name = false;
        result = read_names(live) ? evlog_block_encode(scratch->encoder, input, output) : -ENOMEM;
    }
    return scratch->lacks_name ? -EBADMSG : result;
}

int evlog_live_blocks_encode(struct live_blocks *live, size_t index, uint64_t least_end,
                             struct block_output *output)
{
    const struct live_chunk *chunk = live_chunk_at(live, index);
    bool newest = index + 1 == live_chunk_count(live) || chunk[1].stream != chunk->stream;
    uint8_t *bytes = live->scratch->chunk;
    struct block_input input = {0};
    struct record record;

    if (!read_chunk_header(live, chunk, bytes))
        return 0;

    size_t used = load32(CHUNK_FIELD(bytes, used));
    if (used < CHUNK_HEADER_SIZE || used > CHUNK_LARGE ||
        !evlog_chunk_describe((struct span){bytes, used}, newest, &input)) {
        note_damage(live);
        return 0;
    }
    if ((!newest && input.skip == input.rows.size) || input.info.end < least_end)
        return 0;

    int result = copy_rows(live, chunk, used) ? encode(live, &input, output) : -EBADMSG;
    if (result == -ENOMEM)
        return result;
    if (result || evlog_record_parse(&record, output->record)) {
        note_damage(live);
        return 0;
    }
    output->info = record.block;
    return 1;
}

bool evlog_live_blocks_is_partial(const struct live_blocks *live)
{
    uint8_t flags[4];

    return read_whole(live, flags, sizeof flags, offsetof(struct live_header, flags)) &&
           load32(flags) & LIVE_PARTIAL;
}

static void forget_names(struct live_blocks *live)
{
    evlog_page_array_free(&live->name_chunks);
    evlog_page_array_free(&live->name_bytes);
    evlog_page_array_free(&live->name_places);
    evlog_page_array_free(&live->frames);
}

void evlog_live_blocks_rest(struct live_blocks *live)
{
    if (live->scratch && live->scratch->encoder)
        evlog_encoder_free(live->scratch->encoder);
    evlog_pages_free(live->scratch, sizeof *live->scratch);
    live->scratch = NULL;
    if (!live->in_use)
        forget_names(live);
}

void evlog_live_blocks_free(struct live_blocks *live)
{
    evlog_live_blocks_rest(live);
    forget_names(live);
    evlog_page_array_free(&live->chunks);
}
