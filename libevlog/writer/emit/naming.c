#include "writer/emit/naming.h"

#include "base/pages.h"
#include "writer/buffers/thread.h"
#include "writer/emit/names.h"
#include "writer/error.h"

#include <evlog.h>

void evlog_name_save(uint32_t id)
{
    struct session *session = evlog_process.session;

    /* A trace that is opening has saved some names already, and will save this again. */
    if (evlog_process.state == STATE_OPEN)
        evlog_pool_save_name(&session->pool, id);
    else if (evlog_process.state == STATE_OPENING && session->names_saved >= id)
        session->names_saved = id - 1;
}

static __attribute__((noinline)) uint32_t add(uint64_t *module, const char *name, struct span text)
{
    const struct session *session = evlog_self.stream->session;
    struct guard guard;

    evlog_lock(&guard);

    uint32_t id = evlog_names_find(text);
    bool has_room = id || (session_is_open(session) && evlog_session_name_room(&guard, text.size));
    if (has_room)
        id = evlog_names_add(text);
    if (id && module)
        evlog_names_remember(module, name, id);
    if (!id && session_is_open(session))
        evlog_thread_drop(has_room ? LOSS_NAMES : LOSS_NO_MEMORY, 1);
    evlog_unlock(&guard);
    return id;
}

uint32_t evlog_name_resolve(uint64_t *module, const char *name)
{
    if (!name) {
        name = "(null)";
        module = NULL;
    }

    const struct literal *literal = module ? literal_find(literal_key(module, name)) : NULL;
    if (literal)
        return head_name(atomic_load_explicit(&literal->tag, memory_order_acquire));

    struct span text = {(const uint8_t *)name, strnlen(name, MAX_NAME_SIZE + 1)};
    uint32_t id = evlog_names_find(text);
    if (id && !(module && evlog_names_can_remember(module, name)))
        return id;
    if (id || (text.size <= MAX_NAME_SIZE && evlog_names_have_room(text.size + 1)))
        return add(module, name, text);
    evlog_thread_drop(text.size > MAX_NAME_SIZE ? LOSS_TOO_LARGE : LOSS_NAMES, 1);
    return 0;
}

static bool describe(struct span text, const struct layout *layout, struct span spelled)
{
    struct guard guard;
    uint32_t id = 0;

    evlog_lock(&guard);
    /* A name that is new is saved twice: as it is added, and with its layout. */
    if (evlog_session_name_room(&guard, 2 * text.size + NAME_ENTRY_HEAD_SIZE + spelled.size))
        id = evlog_names_describe(text, layout, spelled);
    evlog_unlock(&guard);
    return id != 0;
}

/* Too much for the smallest stack that a thread can have. */
struct parsed {
    struct layout layout;
    char spelled[MAX_LAYOUT_SIZE];
    char error[LAYOUT_ERROR_SIZE];
};

static int refuse_for_room(const char *name, struct failure *failure)
{
    return evlog_fail_with(failure, -ENOMEM, "there is no room left for the name '%.80s'", name);
}

static int parse_and_describe(struct parsed *parsed, const char *name, const char *layout_text,
                              struct failure *failure)
{
    if (!evlog_layout_parse(&parsed->layout, span_of(layout_text), parsed->error))
        return evlog_fail_with(failure, -EINVAL, "in the layout of '%.80s', %s", name,
                               parsed->error);

    struct span spelled = {(const uint8_t *)parsed->spelled,
                           evlog_layout_spell(&parsed->layout, parsed->spelled)};
    if (!spelled.size)
        return evlog_fail_with(failure, -EINVAL, "the layout of '%.80s' is over %d bytes", name,
                               MAX_LAYOUT_SIZE - 1);
    return describe(span_of(name), &parsed->layout, spelled) ? 0 : refuse_for_room(name, failure);
}

int evlog_describe(const char *name, const char *layout_text)
{
    struct failure *failure = evlog_my_failure();

    evlog_prepare();
    if (!name || !layout_text)
        return evlog_fail_with(failure, -EINVAL, "evlog_describe() needs a name and a layout");
    if (strlen(name) > MAX_NAME_SIZE)
        return evlog_fail_with(failure, -ENAMETOOLONG, "the name '%.40s...' is over %d bytes", name,
                               MAX_NAME_SIZE);

    struct parsed *parsed = evlog_pages_new(sizeof *parsed);
    int error = parsed ? parse_and_describe(parsed, name, layout_text, failure)
                       : refuse_for_room(name, failure);
    evlog_pages_free(parsed, sizeof *parsed);
    return error;
}
