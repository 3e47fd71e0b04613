/*
 * Lists whose links are inside their items. They have the names of <sys/queue.h>, which musl lacks.
 * A LIST takes new items at its head, and a TAILQ at its tail. `link` is the member of an item that
 * an ENTRY declares. Its `place` is the pointer that points to the item.
 */
#ifndef EVLOG_BASE_LIST_H
#define EVLOG_BASE_LIST_H

#include <stddef.h>

/* NOLINTBEGIN(bugprone-macro-parentheses): these arguments are tags and members */

/* Starts zeroed. */
#define LIST_HEAD(name, type) \
    struct name {             \
        struct type *first;   \
    }

#define LIST_ENTRY(type)     \
    struct {                 \
        struct type *next;   \
        struct type **place; \
    }

#define LIST_FIRST(list) ((list)->first)
#define LIST_EMPTY(list) (!(list)->first)
#define LIST_NEXT(item, link) ((item)->link.next)

#define LIST_INSERT_HEAD(list, item, link)                  \
    do {                                                    \
        (item)->link.next = (list)->first;                  \
        (item)->link.place = &(list)->first;                \
        if ((list)->first)                                  \
            (list)->first->link.place = &(item)->link.next; \
        (list)->first = (item);                             \
    } while (0)

#define LIST_REMOVE(item, link)                                 \
    do {                                                        \
        *(item)->link.place = (item)->link.next;                \
        if ((item)->link.next)                                  \
            (item)->link.next->link.place = (item)->link.place; \
    } while (0)

/* Needs TAILQ_INIT(), and must not move after it. */
#define TAILQ_HEAD(name, type) \
    struct name {              \
        struct type *first;    \
        struct type **end;     \
    }

#define TAILQ_ENTRY LIST_ENTRY
#define TAILQ_FIRST LIST_FIRST
#define TAILQ_EMPTY LIST_EMPTY
#define TAILQ_NEXT LIST_NEXT
#define TAILQ_INIT(list) ((list)->first = NULL, (list)->end = &(list)->first)
#define TAILQ_FOREACH(item, list, link) \
    for ((item) = (list)->first; item; (item) = (item)->link.next)

#define TAILQ_INSERT_TAIL(list, item, link) \
    do {                                    \
        (item)->link.next = NULL;           \
        (item)->link.place = (list)->end;   \
        *(list)->end = (item);              \
        (list)->end = &(item)->link.next;   \
    } while (0)

#define TAILQ_REMOVE(list, item, link)        \
    do {                                      \
        if (!(item)->link.next)               \
            (list)->end = (item)->link.place; \
        LIST_REMOVE(item, link);              \
    } while (0)

/* NOLINTEND(bugprone-macro-parentheses) */

#endif
