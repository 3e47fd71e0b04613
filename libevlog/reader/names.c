#include "reader/names.h"

#include "format/row.h"
#include "reader/name_fields.h"
#include "reader/source.h"
#include "reader/text.h"

#include <pthread.h>

struct name_table {
    pthread_mutex_t lock; /* guards the rest; an entry never changes once it is in */
    struct map entries;   /* by the hash of all that a name has */
    uint32_t text_count;
};

/* The fields, the text and the layout follow it in memory. */
struct name_entry {
    struct evlog_name name;
    struct span layout;
};

static bool same_bytes(struct span a, struct span b)
{
    return a.size == b.size && (!a.size || memcmp(a.data, b.data, a.size) == 0);
}

/* The memory is zeroed, so stepping over one more byte ends the string. */
static const char *place_text(uint8_t **at, struct span text)
{
    const char *start = (const char *)*at;

    *at = put_bytes(*at, text.data, text.size) + 1;
    return start;
}

static struct name_entry *new_entry(struct context *context, struct span text, struct span spelling)
{
    struct layout layout;
    bool described = spelling.size && evlog_layout_read(&layout, spelling);
    size_t fields_size = described ? evlog_name_fields_size(&layout) : 0;
    struct name_entry *entry =
        evlog_allocate(context, sizeof *entry + fields_size + text.size + spelling.size + 2);

    if (!entry)
        return NULL;

    uint8_t *at = (uint8_t *)(entry + 1) + fields_size;
    entry->name.text = place_text(&at, text);
    entry->name.length = (uint32_t)text.size;
    entry->layout = (struct span){(const uint8_t *)place_text(&at, spelling), spelling.size};
    entry->name.layout = described ? (const char *)entry->layout.data : "";
    if (described)
        evlog_name_fields_make(&entry->name, &layout, entry + 1);
    return entry;
}

static struct block_name spelling_of(const struct evlog_name *name)
{
    return (struct block_name){name_text(name), ((const struct name_entry *)name)->layout,
                               span_of(name->file), name->line, (uint8_t)name->level};
}

/* The file is left out, as hashing it would cost more than the rare collision does. */
static uint64_t hash_name(const struct block_name *name)
{
    return hash_pair(hash_bytes(name->text.data, name->text.size) + name->line,
                     hash_bytes(name->layout.data, name->layout.size) + name->level);
}

static bool is_spelled(const struct evlog_name *name, const struct block_name *wanted)
{
    struct block_name own = spelling_of(name);

    return same_bytes(own.text, wanted->text) && same_bytes(own.layout, wanted->layout) &&
           own.line == wanted->line && own.level == wanted->level &&
           same_bytes(own.file, wanted->file);
}

static const struct evlog_name *find(const struct name_table *table,
                                     const struct block_name *spelled, uint64_t key[2])
{
    const struct map_entry *found;

    key[0] = hash_name(spelled);
    for (key[1] = 0; (found = map_find(&table->entries, key[0], key[1])); key[1]++)
        if (is_spelled(found->pointer, spelled))
            return found->pointer;
    return NULL;
}

/* `index` is that of the name's text, or the count of texts if this is a new one. */
static const struct evlog_name *find_or_add(struct names *names, const struct block_name *spelled,
                                            uint32_t index)
{
    struct name_table *table = names->table;
    uint64_t key[2];
    const struct evlog_name *known = find(table, spelled, key);

    if (known)
        return known;

    struct name_entry *entry = new_entry(names->context, spelled->text, spelled->layout);
    struct map_entry *added =
        entry ? evlog_put(names->context, &table->entries, key[0], key[1]) : NULL;

    if (!added) {
        evlog_release(names->context, entry);
        return NULL;
    }
    added->pointer = entry;
    table->text_count += index == table->text_count;
    entry->name.index = index;
    entry->name.file = "";
    entry->name.format_steps = evlog_format_steps(names->context, spelled->text);
    entry->name.line = spelled->line;
    entry->name.level = spelled->level;
    return &entry->name;
}

static struct span up_to_nul(struct span text)
{
    const uint8_t *nul = text.size ? memchr(text.data, 0, text.size) : NULL;

    return (struct span){text.data,
                         smaller(nul ? (size_t)(nul - text.data) : text.size, MAX_NAME_SIZE)};
}

static const struct evlog_name *add(struct names *names, const struct block_name *spelled)
{
    const struct evlog_name *plain =
        find_or_add(names, &(struct block_name){.text = spelled->text}, names->table->text_count);
    /* A file's path is kept once, as the text of a name of its own. */
    const struct evlog_name *file =
        find_or_add(names, &(struct block_name){.text = spelled->file}, names->table->text_count);
    const struct evlog_name *name =
        plain && file ? find_or_add(names, spelled, plain->index) : NULL;

    if (name && spelled->file.size)
        ((struct evlog_name *)name)->file = file->text;
    return name;
}

const struct evlog_name *evlog_names_get_placed(struct names *names, struct block_name spelled)
{
    uint64_t key[2];

    spelled.text = up_to_nul(spelled.text);
    spelled.file = up_to_nul(spelled.file);
    pthread_mutex_lock(&names->table->lock);

    const struct evlog_name *name = find(names->table, &spelled, key);
    if (!name)
        name = add(names, &spelled);
    pthread_mutex_unlock(&names->table->lock);
    return name;
}

const struct evlog_name *evlog_names_get(struct names *names, struct span text, struct span layout)
{
    return evlog_names_get_placed(names, (struct block_name){.text = text, .layout = layout});
}

const struct evlog_name *evlog_names_get_like(struct names *names, const struct evlog_name *model,
                                              struct span text)
{
    struct block_name spelled = spelling_of(model);

    spelled.text = text;
    return evlog_names_get_placed(names, spelled);
}

const struct evlog_name *evlog_source_name(struct source *source, struct span text,
                                           struct span layout)
{
    return evlog_names_get(source->names, text, layout);
}

bool evlog_names_init(struct names *names, struct context *context)
{
    *names = (struct names){context, evlog_allocate(context, sizeof *names->table), NULL};
    if (names->table) {
        names->table->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
        names->empty = evlog_names_get(names, span_of(""), span_of(""));
    }
    return names->empty != NULL;
}

void evlog_names_free(struct names *names)
{
    struct name_table *table = names->table;

    if (!table)
        return;
    for (struct map_entry *entry = NULL; (entry = evlog_map_next(&table->entries, entry));) {
        evlog_release(names->context, (void *)((struct evlog_name *)entry->pointer)->format_steps);
        evlog_release(names->context, entry->pointer);
    }
    evlog_release_map(names->context, &table->entries);
    evlog_release(names->context, table);
}
