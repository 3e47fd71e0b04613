#include "script.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char *source;
static struct step *steps;

void script_fail(const char *subject, const char *cause)
{
    fprintf(stderr, "%s: %s: %s\n", program_invocation_short_name, subject, cause);
    exit(1);
}

bool step_is(const struct step *step, const char *verb)
{
    return strcmp(step->verb, verb) == 0;
}

static int hex_value(char digit)
{
    return digit <= '9' ? digit - '0' : digit - 'a' + 10;
}

/* Decodes in place. */
static struct argument parse_argument(char *word)
{
    if (!word || *word != 'x')
        return (struct argument){.number = word ? strtoull(word, NULL, 10) : 0, .text = ""};

    size_t size = strlen(word) / 2;
    for (size_t i = 0; i < size; i++)
        word[i] = (char)(hex_value(word[2 * i + 1]) << 4 | hex_value(word[2 * i + 2]));
    word[size] = '\0';
    return (struct argument){.text = word, .size = size};
}

const struct step *script_read(const char *path)
{
    FILE *file = fopen(path, "re");
    size_t capacity = 0;
    size_t count = 0;

    if (!file || getdelim(&source, &capacity, '\0', file) < 0)
        script_fail(path, "cannot read the script");
    fclose(file);
    for (const char *at = source; *at; at++)
        count += *at == '\n';
    steps = calloc(count + 1, sizeof *steps);
    if (!steps)
        script_fail(path, strerror(errno));

    char *rest = source;
    for (size_t i = 0; i < count; i++) {
        char *line = strsep(&rest, "\n");

        steps[i].verb = strsep(&line, " ");
        for (size_t j = 0; j < MAX_ARGUMENTS; j++)
            steps[i].arguments[j] = parse_argument(strsep(&line, " "));
    }
    return steps;
}
