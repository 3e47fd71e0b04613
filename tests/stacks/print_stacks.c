/*
 * Prints each event that can have a stack, and each of its frames, with tabs between the columns.
 * Unlike the tools it gives the reader no namer, and so shows only the names that a trace stores.
 */
#include <evlog/reader.h>

#include <inttypes.h>
#include <stdio.h>

static void print_event(const struct evlog_event *event)
{
    printf("event\t%s\t%" PRIu32 "\t%" PRId64 "\t%" PRIu64 "\t%" PRId64 "\n",
           evlog_kind_name(event->kind), event->thread->process->pid, event->value,
           event->kind == EVLOG_ALLOC ? evlog_event_word(event, 1) : 0, event->time_ns);
    for (const struct evlog_frame *at = evlog_event_stack(event); at; at = at->caller)
        printf("frame\t%s\t%s\t%s\t%" PRIu32 "\t%" PRIu32 "\t%d\t%d\t%d\t%d\n", at->function,
               at->module->name, at->file, at->line, at->index, at->is_named, at->is_own,
               at->is_inlined, at->is_cut);
}

int main(int argc, char **argv)
{
    struct evlog_reader *reader = evlog_reader_new();
    const struct evlog_event *events;
    int count;

    if (!reader || argc < 2)
        return 2;
    evlog_reader_add_path(reader, argv[1]);
    for (int i = 2; i + 1 < argc; i += 2)
        evlog_reader_filter(reader, argv[i], argv[i + 1]);
    evlog_reader_start(reader, 0);
    while ((count = evlog_reader_next(reader, &events)) > 0)
        for (int i = 0; i < count; i++)
            if (events[i].kind >= EVLOG_LOCK_WAIT && events[i].kind <= EVLOG_CALL_END)
                print_event(&events[i]);
    if (count < 0)
        fprintf(stderr, "%s\n", evlog_reader_error(reader));
    evlog_reader_free(reader);
    return count < 0;
}
