/*
 * evlog_types() and evlog_describe(). Only texts are kept between calls: each call reads them
 * afresh with a compiler of its own, so it parses under no lock and leaves no memory behind.
 */
#include "base/pages.h"
#include "format/row.h"
#include "writer/copies.h"
#include "writer/emit/naming.h"
#include "writer/error.h"
#include "writer/process.h"
#include "writer/types/compile.h"

#include <errno.h>
#include <evlog.h>

#define MAX_KEPT_BYTES (1 << 20)
#define NO_PACK 32

/* The texts that evlog_types() has taken, oldest first, each with its NUL. */
struct texts {
    size_t mapped;
    size_t size;
    char bytes[];
};

/* The lock guards it. It is replaced whole, so a child forked at any moment has a sound one. */
static struct texts *kept;

/* The macro's texts in the caller's executable or shared object, and the caller's source file. */
struct caller {
    const struct evlog_types_ *first, *end;
    const char *unit;
};

struct work {
    struct texts *texts;
    struct compiler *compiler;
};

/* Copies the kept texts, with `last`, unless it is NULL, added or moved to the end. */
static struct texts *copy_kept(const char *last)
{
    size_t size = kept ? kept->size : 0;
    size_t mapped = sizeof *kept + size + (last ? strlen(last) + 1 : 0);
    struct texts *copy = evlog_pages_new(mapped);
    char *to = copy ? copy->bytes : NULL;

    if (!copy)
        return NULL;
    for (size_t at = 0; at < size; at += strlen(kept->bytes + at) + 1)
        if (!last || strcmp(kept->bytes + at, last) != 0)
            to = stpcpy(to, kept->bytes + at) + 1;
    if (last)
        to = stpcpy(to, last) + 1;
    copy->mapped = mapped;
    copy->size = (size_t)(to - copy->bytes);
    return copy;
}

static void free_texts(struct texts *texts)
{
    evlog_pages_free(texts, texts ? texts->mapped : 0);
}

static bool keep(const char *text)
{
    struct guard guard;

    evlog_lock(&guard);

    struct texts *texts = copy_kept(text), *unused = texts;
    bool has_room = texts && texts->size <= MAX_KEPT_BYTES;
    if (has_room) {
        unused = kept;
        __atomic_store_n(&kept, texts, __ATOMIC_RELEASE);
    }
    evlog_unlock(&guard);
    free_texts(unused);
    return has_room;
}

/* A compiler may put one file's entries in any order, so they are taken by their numbers. */
static void learn_macro_texts(struct compiler *compiler, const struct caller *caller)
{
    for (size_t order = 0, next = SIZE_MAX; order != SIZE_MAX; order = next, next = SIZE_MAX)
        for (const struct evlog_types_ *entry = caller->first; entry < caller->end; entry++) {
            if (entry->order > order && entry->order < next)
                next = entry->order;
            if (entry->order == order)
                evlog_compiler_learn(
                    compiler,
                    &(struct types_text){
                        span_of(entry->text),
                        strcmp(entry->unit, caller->unit) ? ORIGIN_OTHER_FILE : ORIGIN_SAME_FILE,
                        (uint8_t)(entry->pack % NO_PACK), entry->enum_size < sizeof(int)});
        }
}

/* Returns false if there is no memory. Either way, finish() follows. */
static bool begin(struct work *work, const struct caller *caller)
{
    struct guard guard;

    evlog_lock(&guard);
    work->texts = copy_kept(NULL);
    evlog_unlock(&guard);
    work->compiler = evlog_compiler_new();
    if (!work->texts || !work->compiler)
        return false;
    for (size_t at = 0; at < work->texts->size; at += strlen(work->texts->bytes + at) + 1)
        evlog_compiler_learn(
            work->compiler,
            &(struct types_text){.text = span_of(work->texts->bytes + at), .origin = ORIGIN_CALL});
    learn_macro_texts(work->compiler, caller);
    return true;
}

static void finish(struct work *work)
{
    evlog_compiler_free(work->compiler);
    free_texts(work->texts);
}

int evlog_types_with_(const struct evlog_types_ *entries, const struct evlog_types_ *end,
                      const char *unit, const char *text)
{
    struct failure *failure = evlog_my_failure();
    struct work work;

    FORWARD(evlog_types_with_, entries, end, unit, text);
    if (!text)
        return evlog_fail_with(failure, -EINVAL, "evlog_types() needs a text");

    int error = begin(&work, &(struct caller){entries, end, unit})
                    ? evlog_compiler_check(work.compiler, span_of(text))
                    : -ENOMEM;
    if (error == -EINVAL)
        evlog_fail_with(failure, error, "in the types, %s", evlog_compiler_error(work.compiler));
    else if (error || !keep(text))
        error = evlog_fail_with(failure, -ENOMEM,
                                "there is no room left for types, which may take 1 MiB");
    finish(&work);
    return error;
}
FORWARDED(evlog_types_with_);

static bool describe(const char *name, struct span spelling)
{
    struct layout *layout = evlog_pages_new(sizeof *layout);
    bool described = layout && evlog_layout_read(layout, spelling) &&
                     evlog_name_describe(span_of(name), layout, spelling);

    evlog_pages_free(layout, sizeof *layout);
    return described;
}

int evlog_describe_with_(const struct evlog_types_ *entries, const struct evlog_types_ *end,
                         const char *unit, const char *name, const char *layout)
{
    struct failure *failure = evlog_my_failure();
    struct span spelling;
    struct work work;

    FORWARD(evlog_describe_with_, entries, end, unit, name, layout);
    if (!name || !layout)
        return evlog_fail_with(failure, -EINVAL, "evlog_describe() needs a name and a layout");
    if (strlen(name) > MAX_NAME_SIZE)
        return evlog_fail_with(failure, -ENAMETOOLONG, "the name '%.40s...' is over %d bytes", name,
                               MAX_NAME_SIZE);

    int error = begin(&work, &(struct caller){entries, end, unit})
                    ? evlog_compiler_lay_out(work.compiler, span_of(layout), &spelling)
                    : -ENOMEM;
    if (error == -EINVAL)
        evlog_fail_with(failure, error, "in the layout of '%.64s', %s", name,
                        evlog_compiler_error(work.compiler));
    else if (error || !describe(name, spelling))
        error =
            evlog_fail_with(failure, -ENOMEM, "there is no room left for the name '%.80s'", name);
    finish(&work);
    return error;
}
FORWARDED(evlog_describe_with_);

int(evlog_types)(const char *text)
{
    return evlog_types_with_(NULL, NULL, "", text);
}

int(evlog_describe)(const char *name, const char *layout)
{
    return evlog_describe_with_(NULL, NULL, "", name, layout);
}
