/* Puts a program's arguments into the trace, if evlog-record was asked to. */
#include "preload.h"

#include <string.h>
#include <sys/mman.h>

/* A longer command is cut. */
#define MAX_COMMAND_SIZE 60000

#define PLAIN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789%+,-./:=@_"

/* Adds a word as it would be typed into a shell. */
static char *add_word(char *to, const char *end, const char *word)
{
    if (*word && !word[strspn(word, PLAIN_CHARACTERS)])
        return add_text(to, end, word);
    to = add_text(to, end, "'");
    for (; *word; word++)
        to = add_text(to, end, *word == '\'' ? "'\\''" : (char[]){*word, '\0'});
    return add_text(to, end, "'");
}

void record_arguments(int count, char *const *arguments)
{
    char *command = is_on(WITH_ARGUMENTS) ? map_memory(MAX_COMMAND_SIZE) : NULL, *to = command;

    if (!command)
        return;

    const char *end = command + MAX_COMMAND_SIZE;
    for (int i = 0; i < count && arguments[i]; i++)
        to = add_word(add_text(to, end, i ? " " : ""), end, arguments[i]);

    struct evlog_pair pair = {"command", EVLOG_PAIR_STRING, {.string = command}};
    (evlog_emit_fields)("arguments", &pair, 1);
    KERNEL(munmap, (long)command, MAX_COMMAND_SIZE);
}
