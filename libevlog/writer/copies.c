#include "writer/copies.h"

#include "writer/buffers/thread.h"

#include <evlog.h>
#include <evlog/recording.h>

#include <link.h>

#pragma weak evlog_recording_choose_copy_

#define NOTE_NAME "evlog"

/* What one copy knows of another. Only copies of one version read past `version`. */
struct copy {
    char version[32];
    unsigned function_count;
    const bool *is_first;
    any_function *const *functions[FORWARD_COUNT];
    void (*add_follower)(struct copy *follower);
    void (*remove_follower)(struct copy *follower);

    /* These are set in a copy that is not the first. The first copy's lock guards them. */
    int *active;
    int *least_level;
    struct copy *next;
};

bool evlog_copy_is_first;

static const struct copy *first_copy; /* in a later copy */
static struct copy *followers;        /* in the first */

void evlog_copies_announce(void)
{
    for (const struct copy *copy = followers; copy; copy = copy->next) {
        __atomic_store_n(copy->least_level, evlog_least_level_, __ATOMIC_RELAXED);
        __atomic_store_n(copy->active, evlog_active_, __ATOMIC_RELAXED);
    }
}

static void add_follower(struct copy *follower)
{
    struct guard guard;

    evlog_lock(&guard);
    follower->next = followers;
    /* A fork on another thread must find the list whole. */
    __atomic_store_n(&followers, follower, __ATOMIC_RELEASE);
    evlog_copies_announce();
    evlog_unlock(&guard);
}

static void remove_follower(struct copy *follower)
{
    struct copy **link = &followers;
    struct guard guard;

    evlog_lock(&guard);
    while (*link && *link != follower)
        link = &(*link)->next;
    if (*link)
        *link = follower->next;
    evlog_unlock(&guard);
}

#define OWN_FUNCTION(function) &evlog_own_##function,

HIDDEN __attribute__((used)) struct copy evlog_this_copy = {
    .version = EVLOG_VERSION,
    .function_count = FORWARD_COUNT,
    .is_first = &evlog_copy_is_first,
    .functions = {FORWARDED_FUNCTIONS(OWN_FUNCTION)},
    .add_follower = add_follower,
    .remove_follower = remove_follower,
    .active = &evlog_active_,
    .least_level = &evlog_least_level_,
};

/* A note can be found in any loaded object, whether or not that exports a symbol. */
struct note {
    ElfW(Nhdr) header;
    char name[8];
    int32_t distance; /* from here to the copy */
};

__asm__(".pushsection .note.evlog, \"a\", %note\n"
        ".balign 4\n"
        ".long 6, 4, 1\n"
        ".asciz \"" NOTE_NAME "\"\n"
        ".balign 4\n"
        ".long evlog_this_copy - .\n"
        ".popsection");

static const struct copy *find_in_notes(const char *at, const char *end)
{
    while (end - at >= (ptrdiff_t)sizeof(struct note)) {
        const struct note *note = (const void *)at;

        if (note->header.n_namesz == sizeof NOTE_NAME && note->header.n_descsz == 4 &&
            !memcmp(note->name, NOTE_NAME, sizeof NOTE_NAME))
            return (const void *)((const char *)&note->distance + note->distance);
        at += sizeof note->header + (note->header.n_namesz + 3UL) / 4 * 4 +
              (note->header.n_descsz + 3UL) / 4 * 4;
    }
    return NULL;
}

static int visit_image(struct dl_phdr_info *image, size_t size, void *context)
{
    (void)size;
    (void)context;
    for (size_t i = 0; i < image->dlpi_phnum; i++) {
        const ElfW(Phdr) *part = &image->dlpi_phdr[i];
        /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
        const char *start = (const char *)(image->dlpi_addr + part->p_vaddr);
        const struct copy *copy = part->p_type == PT_NOTE && part->p_align <= 4
                                      ? find_in_notes(start, start + part->p_memsz)
                                      : NULL;

        if (copy && !strcmp(copy->version, EVLOG_VERSION) &&
            copy->function_count == FORWARD_COUNT && *copy->is_first) {
            first_copy = copy;
            return 1;
        }
    }
    return 0;
}

bool evlog_copies_follow_first(void)
{
    /*
     * If the program exports a copy of its own, the loader binds this copy's public calls to that
     * one, including calls that are not forwarded. Any public call will do to start that copy now,
     * which makes it the first.
     */
    evlog_error();
    if (evlog_recording_choose_copy_)
        evlog_recording_choose_copy_();
    dl_iterate_phdr(visit_image, NULL);
    if (first_copy)
        first_copy->add_follower(&evlog_this_copy);
    evlog_copy_is_first = !first_copy;
    return first_copy;
}

void evlog_copies_leave(void)
{
    if (first_copy)
        first_copy->remove_follower(&evlog_this_copy);
}

any_function *evlog_copies_find_function(enum forward_index index)
{
    evlog_prepare();
    return first_copy ? *first_copy->functions[index] : NULL;
}
