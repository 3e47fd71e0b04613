#include "common/kinds.h"

static const struct {
    const char *word; /* or the start of one */
    const char *whole;
    enum wholeness least;
} groups[] = {
    {"begin", "phase", WHOLE_PHASES},    {"end", "phase", WHOLE_PHASES},
    {"task-", "task", WHOLE_EVERYTHING}, {"lock-", "lock", WHOLE_EVERYTHING},
    {"call-", "call", WHOLE_EVERYTHING}, {"alloc", "free", WHOLE_EVERYTHING},
    {"free", "alloc", WHOLE_EVERYTHING},
};

static bool lists_word(const char *list, const char *start)
{
    for (const char *at = list; (at = strcasestr(at, start)); at++)
        if (at == list || strchr(", \t", at[-1]))
            return true;
    return false;
}

void kinds_keep_whole(struct command *command, enum wholeness wholeness)
{
    size_t count = BUFFER_COUNT(&command->filters, struct command_filter);

    for (size_t i = 0; i < count; i++) {
        struct command_filter filter = BUFFER_ITEMS(&command->filters, struct command_filter)[i];

        for (size_t j = 0; j < sizeof groups / sizeof *groups; j++)
            if (wholeness >= groups[j].least && strcmp(filter.key, "kind") == 0 &&
                lists_word(filter.value, groups[j].word))
                buffer_append(&command->filters, &(struct command_filter){"kind", groups[j].whole},
                              sizeof filter);
    }
}
