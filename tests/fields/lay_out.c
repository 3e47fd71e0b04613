/*
 * Reads layouts from stdin, each ending in a NUL. For each it prints a line: "refused" and the
 * message, or the stored spelling and then, after tabs, the size and each field's name, first bit
 * and number of bits as a reader finds them.
 */
#include "writer/types/compile.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

/* The least that a thread can have on x86-64. */
#define SMALLEST_STACK (16 << 10)

static struct {
    struct compiler *compiler;
    struct span text;
    struct span spelling;
    int error;
} job;

static void *lay_out(void *unused)
{
    job.compiler = evlog_compiler_new();
    job.error = evlog_compiler_lay_out(job.compiler, job.text, &job.spelling);
    return unused;
}

static void print_fields(struct span spelling)
{
    static struct layout layout;

    if (!evlog_layout_read(&layout, spelling))
        abort();
    printf("%.*s\t%u", (int)spelling.size, (const char *)spelling.data, layout.padded_size);
    for (const struct layout_field *field = layout.fields;
         field < layout.fields + layout.field_count; field++)
        printf("\t%.*s %u %u", (int)field->name.size, (const char *)field->name.data,
               8 * field->offset + field->bit_offset,
               field->bit_count ? field->bit_count : 8 * field->size);
    putchar('\n');
}

int main(int argc, char **argv)
{
    pthread_attr_t attributes;
    pthread_t thread;
    char *text = NULL;
    size_t room = 0;

    pthread_attr_init(&attributes);
    if (argc > 1 && !strcmp(argv[1], "--small-stack"))
        pthread_attr_setstacksize(&attributes, SMALLEST_STACK);
    while (getdelim(&text, &room, 0, stdin) > 0) {
        job.text = span_of(text);
        if (pthread_create(&thread, &attributes, lay_out, NULL) || pthread_join(thread, NULL))
            abort();
        if (job.error)
            printf("refused %s\n", evlog_compiler_error(job.compiler));
        else
            print_fields(job.spelling);
        evlog_compiler_free(job.compiler);
    }
    free(text);
    return 0;
}
