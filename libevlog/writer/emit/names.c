#include "writer/emit/names.h"

#include "base/hash.h"
#include "base/pages.h"
#include "writer/emit/arguments.h"
#include "writer/emit/naming.h"

#define NAME_SLOTS (2 * (MAX_NAME_ID + 1))
#define MAX_LITERALS (LITERAL_SLOTS * 3 / 4)

/* A module's word is its number above the bits of an address. */
#define MODULE_SHIFT 48
#define MAX_MODULES 0xffff

struct storage {
    _Atomic uint32_t slots[NAME_SLOTS]; /* ids, by the hash of their text */
    struct name names[MAX_NAME_ID + 1];
    _Alignas(8) char bytes[MAX_NAME_BYTES];
};

struct literal evlog_literals[LITERAL_SLOTS];

static struct storage *_Atomic storage;
static _Atomic uint32_t name_count, byte_count, literal_count, module_count;

const struct name *evlog_name_at(uint32_t id)
{
    return &atomic_load_explicit(&storage, memory_order_relaxed)->names[id];
}

uint32_t evlog_names_count(void)
{
    return name_count;
}

/* The slot that holds the text's id, or else the free one where it belongs. */
static _Atomic uint32_t *slot_of(struct storage *all, struct span text, uint32_t *id)
{
    for (size_t i = hash_bytes(text.data, text.size) % NAME_SLOTS;; i = (i + 1) % NAME_SLOTS) {
        /* Pairs with the store in publish(). */
        *id = atomic_load_explicit(&all->slots[i], memory_order_acquire);
        if (!*id || (all->names[*id].size == text.size &&
                     !memcmp(all->names[*id].text, text.data, text.size)))
            return &all->slots[i];
    }
}

uint32_t evlog_names_find(struct span text)
{
    struct storage *all = atomic_load_explicit(&storage, memory_order_acquire);
    uint32_t id = 0;

    if (all)
        slot_of(all, text, &id);
    return id;
}

bool evlog_names_have_room(size_t size)
{
    return name_count < MAX_NAME_ID && byte_count + size + 8 <= MAX_NAME_BYTES;
}

static void *take_room(size_t size, size_t alignment)
{
    size_t offset = (byte_count + alignment - 1) / alignment * alignment;

    if (!storage)
        storage = evlog_pages_new(sizeof(struct storage));
    if (!storage || !evlog_names_have_room(size))
        return NULL;
    byte_count = (uint32_t)(offset + size);
    return storage->bytes + offset;
}

static uint32_t publish(struct span text, const struct description *description)
{
    uint32_t id = name_count + 1, before;
    struct name *name = &storage->names[id];

    name->text = (const char *)text.data;
    name->size = (uint32_t)text.size;
    name->signature = evlog_arguments_signature(text);
    name->description = description;
    name_count = id;
    evlog_name_save(id);
    atomic_store_explicit(slot_of(storage, text, &before), id, memory_order_release);
    return id;
}

uint32_t evlog_names_add(struct span text)
{
    uint32_t id = evlog_names_find(text);
    uint8_t *copy = id ? NULL : take_room(text.size + 1, 1);

    if (!copy)
        return id;
    put_bytes(copy, text.data, text.size);
    return publish((struct span){copy, text.size}, NULL);
}

static void point_literal(struct literal *literal, uint32_t id)
{
    const struct description *description = evlog_name_at(id)->description;

    literal->has_padding = description && description->hole_count;
    literal->tag = row_tag(0, id);
}

static struct description *make_description(const struct layout *layout, struct span spelled)
{
    size_t holes_size = (layout->field_count + 1) * sizeof(struct hole);
    struct description *description = take_room(sizeof *description + holes_size + spelled.size, 8);
    uint32_t end = 0;

    if (!description)
        return NULL;

    uint8_t *text = (uint8_t *)description->holes + holes_size;
    put_bytes(text, spelled.data, spelled.size);
    description->layout = (struct span){text, spelled.size};
    description->least_size = layout->size;
    description->most_size = layout->open_ended ? ROW_MAX_PAYLOAD : layout->padded_size;
    for (size_t i = 0; i < layout->field_count; i++) {
        const struct layout_field *field = &layout->fields[i];

        if (field->offset > end)
            description->holes[description->hole_count++] = (struct hole){end, field->offset - end};
        end = field->offset + field->size;
    }
    if (!layout->open_ended && layout->padded_size > end)
        description->holes[description->hole_count++] =
            (struct hole){end, layout->padded_size - end};
    return description;
}

uint32_t evlog_names_describe(struct span text, const struct layout *layout, struct span spelled)
{
    uint32_t old_id = evlog_names_find(text), id = old_id;
    const struct description *old = id ? evlog_name_at(id)->description : NULL;

    if (old && old->layout.size == spelled.size &&
        !memcmp(old->layout.data, spelled.data, spelled.size))
        return id;

    const struct description *description = make_description(layout, spelled);
    if (!description || (!id && !(id = evlog_names_add(text))))
        return 0;

    /* Earlier events keep the layout that they had, so another one needs another id. */
    struct name *name = &storage->names[id];
    if (old) {
        id = publish((struct span){(const uint8_t *)name->text, name->size}, description);
    } else {
        name->description = description;
        evlog_name_save(id);
    }
    for (size_t i = 0; old_id && literal_count && i < LITERAL_SLOTS; i++)
        if (evlog_literals[i].tag == row_tag(0, old_id))
            point_literal(&evlog_literals[i], id);
    return id;
}

bool evlog_names_can_remember(const uint64_t *module, const char *literal)
{
    return literal_count < MAX_LITERALS && !((uintptr_t)literal >> MODULE_SHIFT) &&
           (__atomic_load_n(module, __ATOMIC_RELAXED) || module_count < MAX_MODULES);
}

void evlog_names_remember(uint64_t *module, const char *literal, uint32_t id)
{
    if (!evlog_names_can_remember(module, literal))
        return;
    if (!*module)
        __atomic_store_n(module, (uint64_t)++module_count << MODULE_SHIFT, __ATOMIC_RELAXED);

    uint64_t key = literal_key(module, literal);
    size_t i = literal_home(key);
    if (literal_find(key))
        return;
    while (evlog_literals[i].key)
        i = (i + 1) % LITERAL_SLOTS;
    literal_count++;
    point_literal(&evlog_literals[i], id);
    evlog_literals[i].signature = evlog_name_at(id)->signature;
    atomic_store_explicit(&evlog_literals[i].key, key, memory_order_release);
}

bool evlog_names_for_block(void *unused, uint32_t id, struct block_name *name)
{
    const struct name *known = evlog_name_at(id);
    const struct description *description = known->description;

    (void)unused;
    name->text = (struct span){(const uint8_t *)known->text, known->size};
    name->layout = description ? description->layout : (struct span){0};
    return true;
}

void evlog_name_clear_padding(uint32_t id, uint8_t *payload, size_t size)
{
    const struct description *description = evlog_name_at(id)->description;

    if (!description || size < description->least_size || size > description->most_size)
        return;
    /* A hole is under 8 bytes, and one that passes the payload's end stays within its row. */
    for (size_t i = 0; i < description->hole_count; i++)
        for (size_t at = 0; at < description->holes[i].size; at++)
            ((volatile uint8_t *)payload)[description->holes[i].offset + at] = 0;
}
