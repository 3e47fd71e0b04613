#include "writer/emit/naming.h"

#include "base/figures.h"
#include "writer/buffers/thread.h"
#include "writer/emit/names.h"
#include "writer/switches/switches.h"

#include <evlog.h>

#define NULL_NAME "(null)"

/*
 * A text that is not a literal takes an id for each place that uses it. Past this many ids, such
 * texts go without a place, and so take one each.
 */
#define MOST_IDS_FOR_PLACES (MAX_NAME_ID / 4)

void evlog_name_save(uint32_t id)
{
    if (evlog_process.state == STATE_OPEN || evlog_process.state == STATE_OPENING)
        evlog_saved_names_add(evlog_process.session, id);
}

/* Waits for room in the live file, which may let go of the lock. */
static bool await_room(struct guard *guard, const struct name *name,
                       const struct description *description)
{
    struct block_name entry = {.text = name_span(name)};

    if (name->file)
        entry.file = name_span(name->file);
    if (description)
        entry.layout = description->layout;
    return evlog_session_name_room(guard, name_entry_size(&entry));
}

static const struct description *description_for(const struct name *name)
{
    return name->has_own_layout ? name->description : name->bare->description;
}

/* Returns the reason for a failure, or LOSS_REASONS. */
static enum loss_reason ensure_id(struct guard *guard, struct name *name)
{
    while (!name_id(name)) {
        const struct description *description = description_for(name);

        if (!await_room(guard, name, description))
            return LOSS_NO_MEMORY;
        /* Another thread may have used or described the name during the wait. */
        if (!name_id(name) && description == description_for(name) &&
            !evlog_names_give_id(name, description))
            return LOSS_NAMES;
    }
    return LOSS_REASONS;
}

/* A path that is too long loses its start, which says the least. */
static struct span file_of(const struct evlog_site_ *site)
{
    struct span path = span_of(site->file_);
    size_t excess = path.size - smaller(path.size, MAX_SOURCE_FILE_SIZE);

    return (struct span){path.data + excess, path.size - excess};
}

/* Sets the key's file and line. Returns false if the site has a file that is not a name yet. */
static bool find_place(struct name_key *key, const struct evlog_site_ *site)
{
    if (!site || !site->file_)
        return true;

    /* Pairs with the exchange in remember(). */
    const struct name *first = __atomic_load_n(&site->name_, __ATOMIC_ACQUIRE);
    key->line = site->line_;
    key->file = first ? first->file : evlog_names_find(&(struct name_key){.text = file_of(site)});
    return key->file != NULL;
}

static __attribute__((noinline)) const struct name *
add(struct name_key key, const struct evlog_site_ *site, enum loss_reason *failure)
{
    struct guard guard;

    evlog_lock(&guard);
    if (key.line && !key.file)
        key.file = evlog_names_add(&(struct name_key){.text = file_of(site)});

    struct name *name = !key.line || key.file ? evlog_names_add(&key) : NULL;
    *failure = name ? ensure_id(&guard, name) : LOSS_NAMES;
    evlog_unlock(&guard);
    return *failure == LOSS_REASONS ? name : NULL;
}

static const struct name *find_with_id(const struct name_key *key)
{
    const struct name *name = evlog_names_find(key);

    return name && name_id(name) ? name : NULL;
}

/* A site keeps its first name. With `literal` NULL, that only saves looking up its file. */
static void remember(struct evlog_site_ *site, const struct name *name, const char *literal)
{
    const void *none = NULL;

    if (!__atomic_load_n(&site->name_, __ATOMIC_RELAXED) &&
        __atomic_compare_exchange_n(&site->name_, &none, name, false, __ATOMIC_RELEASE,
                                    __ATOMIC_RELAXED)) {
        site->signature_ = name->signature <= UINT32_MAX ? (uint32_t)name->signature : 0;
        __atomic_store_n(&site->literal_, literal, __ATOMIC_RELEASE);
    }
}

static __attribute__((noinline)) const struct name *look_up(uintptr_t site, const char *text,
                                                            const struct name_traits *traits,
                                                            enum loss_reason *failure)
{
    const char *literal = site & EVLOG_NO_SITE_ ? NULL : text;
    struct name_key key = {.level = traits->level, .own_layout = traits->layout};

    text = text ? text : NULL_NAME;
    key.text = (struct span){(const uint8_t *)text, strnlen(text, MAX_NAME_SIZE + 1)};
    *failure = key.text.size > MAX_NAME_SIZE ? LOSS_TOO_LARGE : LOSS_NAMES;
    if (key.text.size > MAX_NAME_SIZE)
        return NULL;

    const struct name *name = find_place(&key, site_at(site)) ? find_with_id(&key) : NULL;
    bool is_placeless = !name && !literal && evlog_names_count() >= MOST_IDS_FOR_PLACES;
    if (is_placeless) {
        key.file = NULL;
        key.line = 0;
        name = find_with_id(&key);
    }
    if (!name && evlog_names_have_room(key.text.size + key.own_layout.size))
        name = add(key, site_at(site), failure);
    if (name && site_at(site) && !is_placeless)
        remember(site_at(site), name, literal);
    return name;
}

/* The short way to a name that is not a literal. Returns NULL if it takes look_up(). */
static inline const struct name *find_again(const struct evlog_site_ *site, const char *text,
                                            uint8_t level)
{
    /* Pairs with the exchange in remember(). */
    const struct name *first = site ? __atomic_load_n(&site->name_, __ATOMIC_ACQUIRE) : NULL;
    struct name_key key = {.text = {(const uint8_t *)text, strlen(text)}, .level = level};

    if (site && !first)
        return NULL;
    if (first) {
        key.file = first->file;
        key.line = first->line;
    }
    return find_with_id(&key);
}

static inline const struct name *resolve(uintptr_t site, const char *text,
                                         const struct name_traits *traits,
                                         enum loss_reason *failure)
{
    static const struct name_traits none;
    const struct name *name = site_known_name(site, text);

    traits = traits ? traits : &none;
    if (!name && text && !traits->layout.size)
        name = find_again(site_at(site), text, traits->level);
    return name && name->level == traits->level ? name : look_up(site, text, traits, failure);
}

const struct name *evlog_name_resolve_even_off(uintptr_t site, const char *text,
                                               const struct name_traits *traits)
{
    enum loss_reason failure = LOSS_NAMES;
    const struct name *name = resolve(site, text, traits, &failure);

    /* An event that met the close of its trace is no loss. */
    if (!name && (uint32_t)evlog_self.epoch == (uint32_t)evlog_process.epoch)
        evlog_thread_drop(failure, 1);
    return name;
}

const struct name *evlog_name_resolve(uintptr_t site, const char *text,
                                      const struct name_traits *traits)
{
    const struct name *name = evlog_name_resolve_even_off(site, text, traits);

    return name && name_is_kept(name) ? name : NULL;
}

const struct name *evlog_name_resolve_quietly(uintptr_t site, const char *text,
                                              const struct name_traits *traits)
{
    return resolve(site, text, traits, &(enum loss_reason){LOSS_NAMES});
}

const struct name *evlog_name_find_bare(const char *text)
{
    text = text ? text : NULL_NAME;
    return evlog_names_find(
        &(struct name_key){.text = {(const uint8_t *)text, strnlen(text, MAX_NAME_SIZE + 1)}});
}

/* Moves each name of the text that has an id over to its latest description. */
static bool follow_description(struct guard *guard, struct name *bare,
                               const struct description *description)
{
    for (struct name *name = bare; name; name = name->next) {
        if (name->has_own_layout || !name_id(name))
            continue;
        if (!await_room(guard, name, description))
            return false;
        /* During the wait, a later description may have taken over. */
        if (bare->description != description)
            break;
        if (!evlog_names_give_id(name, description))
            return false;
    }
    return true;
}

static bool describe(struct guard *guard, struct span text, const struct layout *layout,
                     struct span spelled)
{
    struct name *bare = evlog_names_add(&(struct name_key){.text = text});
    const struct description *description = bare ? bare->description : NULL;

    if (description && description->layout.size == spelled.size &&
        !memcmp(description->layout.data, spelled.data, spelled.size))
        return true;
    description = bare && evlog_names_have_room(spelled.size)
                      ? evlog_names_add_description(layout, spelled)
                      : NULL;
    if (!description)
        return false;
    bare->description = description;
    return follow_description(guard, bare, description);
}

bool evlog_name_describe(struct span text, const struct layout *layout, struct span spelled)
{
    struct guard guard;

    evlog_lock(&guard);

    bool described = describe(&guard, text, layout, spelled);
    evlog_unlock(&guard);
    return described;
}
