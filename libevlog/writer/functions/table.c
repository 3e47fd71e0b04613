#include "writer/functions/table.h"

#include "base/pages.h"
#include "writer/emit/event.h"
#include "writer/stacks/code_name.h"

#include <evlog/hooks.h>

#define FIRST_SLOTS 2048

struct function_table *_Atomic evlog_function_table;

static void put(struct function_table *table, const struct function *function)
{
    bool is_found;
    struct function *slot = function_slot(table, function->key, &is_found);

    table->count += !is_found;
    slot->size = function->size;
    slot->is_left_out = function->is_left_out;
    atomic_store(&slot->name, function->name);
    atomic_store(&slot->key, function->key);
}

/* Without memory, the function is looked up again at its next call. */
static void remember(const struct function *function)
{
    struct function_table *old = evlog_function_table, *table = old;

    if (!old || old->count >= old->mask / 2) {
        size_t slots = old ? 2 * (old->mask + 1) : FIRST_SLOTS;

        if (!(table = evlog_pages_new(sizeof *table + slots * sizeof *table->slots)))
            return;
        table->mask = slots - 1;
        for (size_t i = 0; old && i <= old->mask; i++)
            if (old->slots[i].name || old->slots[i].is_left_out)
                put(table, &old->slots[i]);
    }
    put(table, function);
    atomic_store(&evlog_function_table, table);
}

static void forget_between(uintptr_t start, uintptr_t end)
{
    struct function_table *table = evlog_function_table;

    for (size_t i = 0; table && i <= table->mask; i++) {
        if (table->slots[i].key - start < end - start) {
            atomic_store(&table->slots[i].name, NULL);
            table->slots[i].is_left_out = false;
        }
    }
}

void evlog_hook_unloaded_(void)
{
    struct guard guard;

    FORWARD(evlog_hook_unloaded_, );
    if (!evlog_function_table || evlog_heritage.is_confined)
        return;
    evlog_lock(&guard);
    evlog_symbols_drop_unloaded(forget_between);
    evlog_unlock(&guard);
}
FORWARDED(evlog_hook_unloaded_);

/* Readers may yet find this function in a file of debug information. */
NOINLINE const struct name *name_by_place(uintptr_t address)
{
    struct code_name code;

    if (!evlog_code_name(address, &code))
        return evlog_name_resolve_even_off(EVLOG_NO_SITE_, "(unknown function)", NULL);

    struct evlog_site_ site = {.file_ = code.file, .line_ = 1};
    return evlog_name_resolve_even_off((uintptr_t)&site, code.text, NULL);
}

/* Fills in all but the name, and returns that. */
static const struct name *look_up(struct function *function, bool is_fentry, demangler *demangle)
{
    const struct name *bare = NULL;
    struct symbol symbol;
    struct guard guard;

    evlog_lock(&guard);
    evlog_symbols_find(function->key, is_fentry, demangle, &symbol);
    function->size = symbol.size;
    function->is_left_out = is_fentry && symbol.lacks_return_hook;
    /* The text would not outlast the lock, but a name's does. */
    if (symbol.text.size && !function->is_left_out)
        bare = evlog_names_add(&(struct name_key){.text = symbol.text});
    evlog_unlock(&guard);
    if (function->is_left_out)
        return NULL;
    return bare ? evlog_name_resolve_even_off(EVLOG_NO_SITE_, bare->text, NULL)
                : name_by_place(function->key);
}

bool evlog_function_resolve(uintptr_t key, bool is_fentry, demangler *demangle,
                            struct function *function)
{
    const struct function *known = function_find(key);
    const struct name *name = known ? function_name(known) : NULL;
    struct guard guard;

    if (known && (name || known->is_left_out)) {
        *function = (struct function){key, name, known->size, known->is_left_out};
        return name != NULL;
    }
    *function = (struct function){.key = key};
    atomic_store(&function->name, look_up(function, is_fentry, demangle));
    evlog_lock(&guard);
    remember(function);
    evlog_unlock(&guard);
    return !function->is_left_out;
}
