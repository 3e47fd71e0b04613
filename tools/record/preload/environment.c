/* The two variables that make a program part of the recording: EVLOG_RECORD and LD_PRELOAD. */
#include "launch.h"
#include "modules.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ADDRESS EVLOG_RECORD_VARIABLE "="
#define PRELOAD "LD_PRELOAD="
#define SEPARATORS ": "

/* The value of EVLOG_RECORD that this process got; empty if it got none. */
static char first_address[256];

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

const char *find_value(char *const *environment, const char *key)
{
    for (; environment && *environment; environment++)
        if (starts_with(*environment, key))
            return *environment + strlen(key);
    return NULL;
}

char *add_passed_path(char *to, int fd)
{
    return add_number(stpcpy(to, PASSED_PREFIX), to + PASSED_PATH_SIZE, (unsigned)fd, 10);
}

/* A sanitizer calls this as it starts, so it uses nothing of libc. */
int passed_descriptor(const char *path)
{
    int fd = 0;

    for (const char *prefix = PASSED_PREFIX; *prefix; prefix++)
        if (*path++ != *prefix)
            return -1;
    while (*path >= '0' && *path <= '9')
        fd = fd * 10 + *path++ - '0';
    return fd;
}

/* Appends the libraries of the list that are not evlog's. `to` may be the list itself. */
static char *add_other_preloads(char *to, const char *list, bool is_first)
{
    const char *own = own_module()->l_name;

    for (size_t length; list && *(list += strspn(list, SEPARATORS)); list += length) {
        length = strcspn(list, SEPARATORS);
        if (passed_descriptor(list) >= 0 || (length == strlen(own) && starts_with(list, own)))
            continue;
        if (!is_first)
            *to++ = ':';
        to = (char *)memmove(to, list, length) + length;
        is_first = false;
    }
    *to = '\0';
    return to;
}

/*
 * Closes the descriptors through which the libraries were loaded, and takes them out of LD_PRELOAD,
 * so that a program which this one starts by a raw system call does not look for them.
 */
static void close_passed_libraries(void)
{
    char *list = (char *)find_value(environ, PRELOAD);

    if (!list || passed_descriptor(own_module()->l_name) < 0)
        return;
    for (const char *at = list; (at = strstr(at, PASSED_PREFIX)); at++)
        KERNEL(close, passed_descriptor(at));
    add_other_preloads(list, list, true);
}

void remember_environment(void)
{
    const char *address = find_value(environ, ADDRESS);

    if (!address || *first_address)
        return;
    add_text(first_address, first_address + sizeof first_address, address);
    close_passed_libraries();
}

bool is_of_this_recording(char *const *environment)
{
    const char *address = find_value(environment, ADDRESS);
    const char *current = evlog_recording_address_();

    return *first_address && (!address || !*address || strcmp(address, first_address) == 0 ||
                              (current && strcmp(address, current) == 0));
}

static size_t pointer_room(char *const *environment)
{
    size_t count = 0;

    while (environment && environment[count])
        count++;
    return count + 3;
}

size_t environment_room(char *const *environment)
{
    const char *preloads = find_value(environment, PRELOAD);

    return pointer_room(environment) * sizeof(char *) + sizeof ADDRESS + sizeof first_address +
           sizeof PRELOAD + strlen(own_module()->l_name) + 1 +
           EVLOG_RECORDING_LIBRARIES * PASSED_PATH_SIZE + (preloads ? strlen(preloads) : 0);
}

/* This library goes first, or an allocator that the program preloads would hide its wrappers. */
static char *add_preloads(char *to, const struct launch *launch, const char *others)
{
    bool is_followed = launch->way == LAUNCH_FOLLOWED;

    if (is_followed && !launch->library_count)
        to = stpcpy(to, own_module()->l_name);
    for (size_t i = 0; i < launch->library_count; i++)
        to = add_passed_path(stpcpy(to, i ? ":" : ""), launch->libraries[i]);
    return add_other_preloads(to, others, !is_followed);
}

static bool has_value(char *const *environment, const char *key, const char *entry)
{
    const char *value = find_value(environment, key);

    return strcmp(value ? value : "", entry + strlen(key)) == 0;
}

char *const *launch_environment(const struct launch *launch, char *const *environment, void *room)
{
    if (launch->way == LAUNCH_UNTOUCHED)
        return environment;

    char **to = room;
    char *preloads = (char *)(to + pointer_room(environment));
    char *address =
        add_preloads(stpcpy(preloads, PRELOAD), launch, find_value(environment, PRELOAD)) + 1;
    char *value = stpcpy(address, ADDRESS);
    const char *current = launch->way == LAUNCH_FOLLOWED ? evlog_recording_address_() : NULL;

    add_text(value, value + sizeof first_address, current ? current : "");
    if (has_value(environment, PRELOAD, preloads) && has_value(environment, ADDRESS, address))
        return environment;
    for (char *const *entry = environment; entry && *entry; entry++)
        if (!starts_with(*entry, PRELOAD) && !starts_with(*entry, ADDRESS))
            *to++ = *entry;
    if (preloads[strlen(PRELOAD)])
        *to++ = preloads;
    if (*value)
        *to++ = address;
    *to = NULL;
    return room;
}
