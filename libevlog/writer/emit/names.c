/* The memory and the tables of names. All start small, and grow without moving what they hold. */
#include "writer/emit/names.h"

#include "base/figures.h"
#include "base/hash.h"
#include "base/pages.h"
#include "writer/emit/arguments.h"
#include "writer/emit/naming.h"
#include "writer/switches/switches.h"

#define FIRST_ARENA_SIZE (16 << 10)
#define LARGEST_ARENA_SIZE (4 << 20)
#define FIRST_SLOT_COUNT 256
#define IDS_PER_PAGE 512

/* Memory that is handed out in order and never taken back. */
struct arena {
    uint8_t *_Atomic at;
    _Atomic size_t left;
    size_t size; /* of its latest piece */
};

/* An open hash table that is at most half full. An outgrown one stays, as it may be in use. */
struct table {
    size_t slot_count;
    struct name *_Atomic slots[];
};

struct id_entry {
    struct name *name;
    const struct description *_Atomic description;
};

/* The records that sites use lie together, so that the fast path touches few pages. */
static struct arena record_arena, bare_arena, byte_arena;
static _Atomic size_t bytes_taken;

static struct table *_Atomic table;
static size_t record_count;

static struct id_entry *id_pages[(MAX_NAME_ID + 1) / IDS_PER_PAGE];
static _Atomic uint32_t id_count;

/* Gives zeroed memory. Records stay aligned, since their arenas hold nothing else. */
static void *take(struct arena *arena, size_t size)
{
    size = (size + 7) & ~(size_t)7;
    if (bytes_taken + size > MAX_PROCESS_NAME_BYTES)
        return NULL;
    if (size > arena->left) {
        size_t next = smaller(larger(2 * arena->size, FIRST_ARENA_SIZE), LARGEST_ARENA_SIZE);
        size_t piece_size = larger(next, size);
        uint8_t *piece = evlog_pages_new(piece_size);

        if (!piece)
            return NULL;
        /* In this order, a child that is forked meanwhile has no more than is really left. */
        arena->left = 0;
        arena->at = piece;
        arena->size = piece_size;
        arena->left = piece_size;
    }
    bytes_taken += size;
    arena->left -= size;

    uint8_t *taken = arena->at;
    arena->at = taken + size;
    return taken;
}

static struct span copy_of(struct span text)
{
    uint8_t *copy = take(&byte_arena, text.size + 1);

    if (copy)
        put_bytes(copy, text.data, text.size);
    return (struct span){copy, text.size};
}

/* Names are short, so this is quicker than a call of memcmp(). */
static inline bool same_bytes(struct span first, struct span second)
{
    size_t size = first.size;

    if (size != second.size || size < 8)
        return size == second.size && (!size || !memcmp(first.data, second.data, size));
    for (size_t at = 0; at + 8 < size; at += 8)
        if (load64(first.data + at) != load64(second.data + at))
            return false;
    return load64(first.data + size - 8) == load64(second.data + size - 8);
}

static struct name_key key_of(const struct name *name)
{
    return (struct name_key){name_span(name), name->file, name->line, name->level,
                             name->has_own_layout ? name->description->layout : (struct span){0}};
}

static inline bool has_key(const struct name *name, const struct name_key *key)
{
    return name->line == key->line && name->file == key->file && name->level == key->level &&
           same_bytes(name_span(name), key->text) &&
           (name->has_own_layout ? same_bytes(name->description->layout, key->own_layout)
                                 : !key->own_layout.size);
}

/* The slot that holds the name, or else the free one where it belongs. */
static inline __attribute__((always_inline)) size_t
slot_of(const struct table *in, const struct name_key *key, struct name **name)
{
    uint64_t hash =
        hash_pair(hash_bytes(key->text.data, key->text.size), (uintptr_t)key->file + key->line);

    for (size_t mask = in->slot_count - 1, i = hash & mask;; i = (i + 1) & mask) {
        /* Pairs with the store in insert(). */
        *name = atomic_load_explicit(&in->slots[i], memory_order_acquire);
        if (!*name || has_key(*name, key))
            return i;
    }
}

struct name *evlog_names_find(const struct name_key *key)
{
    /* Pairs with the store in make_room(). */
    const struct table *current = atomic_load_explicit(&table, memory_order_acquire);
    struct name *name = NULL;

    if (current)
        slot_of(current, key, &name);
    return name;
}

static void insert(struct table *into, struct name *name)
{
    struct name_key key = key_of(name);
    struct name *none;

    atomic_store_explicit(&into->slots[slot_of(into, &key, &none)], name, memory_order_release);
}

static bool make_room(void)
{
    const struct table *old = table;
    size_t old_count = old ? old->slot_count : 0;

    if (2 * (record_count + 1) <= old_count)
        return true;

    size_t count = larger(2 * old_count, FIRST_SLOT_COUNT);
    struct table *grown = take(&byte_arena, sizeof *grown + count * sizeof(struct name *));
    if (!grown)
        return false;
    grown->slot_count = count;
    for (size_t i = 0; i < old_count; i++)
        if (old->slots[i])
            insert(grown, old->slots[i]);
    atomic_store_explicit(&table, grown, memory_order_release);
    return true;
}

static const struct description *add_own_layout(struct span spelled)
{
    struct description *description = take(&byte_arena, sizeof *description);

    if (description)
        description->layout = copy_of(spelled);
    return description && description->layout.data ? description : NULL;
}

/* `bare` is NULL if this is to be the bare name. */
static struct name *add_record(const struct name_key *key, struct name *bare)
{
    struct span text = bare ? name_span(bare) : copy_of(key->text);
    struct name *name =
        text.data && make_room() ? take(bare ? &record_arena : &bare_arena, sizeof *name) : NULL;
    const struct description *layout =
        key->own_layout.size ? add_own_layout(key->own_layout) : NULL;

    if (!name || (key->own_layout.size && !layout))
        return NULL;
    name->description = layout;
    name->signature = bare ? bare->signature : evlog_arguments_signature(text);
    name->bare = bare ? bare : name;
    name->text = (const char *)text.data;
    name->size = (uint16_t)text.size;
    name->line = key->line;
    name->file = key->file;
    name->level = key->level;
    name->has_own_layout = key->own_layout.size > 0;
    record_count++;
    if (bare) {
        name->next = bare->next;
        bare->next = name;
    }
    insert(table, name);
    return name;
}

struct name *evlog_names_add(const struct name_key *key)
{
    struct name_key bare_key = {.text = key->text};
    struct name *bare = evlog_names_find(&bare_key);

    if (!bare && !(bare = add_record(&bare_key, NULL)))
        return NULL;

    struct name *name = evlog_names_find(key);
    return name ? name : add_record(key, bare);
}

const struct description *evlog_names_add_description(const struct layout *layout,
                                                      struct span spelled)
{
    size_t blanks_size = evlog_layout_blanks(layout, NULL) * sizeof(struct layout_blank);
    struct description *description = take(&byte_arena, sizeof *description + blanks_size);

    if (!description)
        return NULL;
    description->layout = copy_of(spelled);
    description->least_size = layout->size;
    description->most_size = layout->open_ended ? ROW_MAX_PAYLOAD : layout->padded_size;
    description->blank_count = evlog_layout_blanks(layout, description->blanks);
    return description->layout.data ? description : NULL;
}

static struct id_entry *id_entry(uint32_t id)
{
    return &id_pages[id / IDS_PER_PAGE][id % IDS_PER_PAGE];
}

bool evlog_names_give_id(struct name *name, const struct description *description)
{
    uint32_t id = name_id(name);

    /* Events from before a name's first description are shown with it, so they share its id. */
    if (!id || id_entry(id)->description) {
        id = id_count + 1;
        if (id > MAX_NAME_ID)
            return false;

        struct id_entry **page = &id_pages[id / IDS_PER_PAGE];
        if (!*page && !(*page = take(&byte_arena, IDS_PER_PAGE * sizeof **page)))
            return false;
        id_entry(id)->name = name;
    }
    id_entry(id)->description = description;
    id_count = (uint32_t)larger(id_count, id);
    evlog_name_save(id);
    evlog_switches_judge(name);
    name->description = description;
    name->inline_limit = description && description->blank_count ? 0 : INLINE_COPY + 1;
    atomic_store_explicit(&name->tag, row_tag(0, id), memory_order_release);
    return true;
}

struct name *evlog_name_at(uint32_t id)
{
    return id_entry(id)->name;
}

uint32_t evlog_names_count(void)
{
    return id_count;
}

bool evlog_names_have_room(size_t size)
{
    return id_count < MAX_NAME_ID &&
           bytes_taken + size + 2 * sizeof(struct name) < MAX_PROCESS_NAME_BYTES;
}

bool evlog_names_for_block(void *unused, uint32_t id, struct block_name *name)
{
    (void)unused;
    /* The id comes from a row in the live file, which another process may have overwritten. */
    if (!id || id > id_count)
        return false;

    const struct name *known = id_entry(id)->name;
    const struct description *description = id_entry(id)->description;
    *name =
        (struct block_name){.text = name_span(known), .line = known->line, .level = known->level};
    if (description)
        name->layout = description->layout;
    if (known->file)
        name->file = name_span(known->file);
    return true;
}

void evlog_name_scrub(uint32_t id, uint8_t *payload, size_t size)
{
    const struct description *description = id_entry(id)->description;

    if (description && description->blank_count && size >= description->least_size &&
        size <= description->most_size)
        evlog_layout_scrub(description->blanks, description->blank_count, payload, size);
}
