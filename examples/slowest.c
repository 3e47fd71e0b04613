/* Prints the ten slowest phases of the traces that it is given, using the reader library. */
#include <evlog/reader.h>

#include <ctype.h>
#include <stdio.h>

enum {
    SHOWN = 10
};

struct phase {
    const char *name; /* a name lives as long as the reader; a thread does not */
    uint32_t tid;
    int64_t start_ns;
    int64_t duration_ns;
};

/* `slowest` is sorted, and has one place more than is shown. */
static void consider(struct phase *slowest, const struct evlog_event *end)
{
    int place = SHOWN;

    for (; place > 0 && slowest[place - 1].duration_ns < end->value; place--)
        slowest[place] = slowest[place - 1];
    slowest[place] = (struct phase){
        .name = end->name->text,
        .tid = end->thread->tid,
        .start_ns = end->time_ns - end->value,
        .duration_ns = end->value,
    };
}

static int find_slowest(struct evlog_reader *reader, char **paths, struct phase *slowest)
{
    const struct evlog_event *events;
    int count;

    for (; *paths; paths++)
        if (evlog_reader_add_path(reader, *paths) < 0)
            return -1;
    if (evlog_reader_start(reader, EVLOG_READ_LOOSE_ORDER) < 0)
        return -1;
    while ((count = evlog_reader_next(reader, &events)) > 0)
        for (int i = 0; i < count; i++)
            if (events[i].kind == EVLOG_END && events[i].value != EVLOG_UNKNOWN)
                consider(slowest, &events[i]);
    return count;
}

static void print(const struct phase *phase)
{
    printf("%10.3f ms  ", (double)phase->duration_ns / 1e6);
    /* A name is untrusted, so none of its control codes may reach the terminal. */
    for (const char *letter = phase->name; *letter; letter++)
        putchar(isprint((unsigned char)*letter) ? *letter : '?');
    printf(" on thread %u at %.6f s\n", (unsigned)phase->tid, (double)phase->start_ns / 1e9);
}

int main(int argc, char **argv)
{
    struct phase slowest[SHOWN + 1] = {0};
    struct evlog_reader *reader;
    const char *remark;
    int result;

    if (argc < 2) {
        fputs("Usage: slowest TRACE...\n", stderr);
        return 2;
    }
    reader = evlog_reader_new();
    if (!reader)
        return 1;
    result = find_slowest(reader, argv + 1, slowest);
    if (result < 0)
        fprintf(stderr, "slowest: %s\n", evlog_reader_error(reader));
    for (int i = 0; i < SHOWN && slowest[i].name; i++)
        print(&slowest[i]);
    for (size_t i = 0; (remark = evlog_reader_remark(reader, i)); i++)
        fprintf(stderr, "slowest: %s\n", remark);
    evlog_reader_free(reader);
    return result < 0;
}
