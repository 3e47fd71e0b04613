#include "ctl/snapshot.h"

#include "base/system.h"
#include "tracefile/snapshot.h"

#include <stdio.h>

/* The tool copies the files itself, so that no user gets the program to write for them. */
static int copy_trace(const struct target *target, int64_t last_ns, const char *path)
{
    const char *name = strrchr(target->trace, '/');
    struct snapshot snapshot = {.now_ns = target->reply.now_ns};
    struct place place;

    snprintf(place.path, sizeof place.path, "%s", target->trace);
    snapshot.from_ns = last_ns ? snapshot.now_ns - last_ns : 0;

    int folder = evlog_claim_open_folder(&place);
    int error = folder < 0
                    ? folder
                    : evlog_snapshot_hold_named(&snapshot, folder, name ? name + 1 : target->trace);
    if (!error)
        error = strcmp(path, "-") ? evlog_snapshot_save_as(&snapshot, path)
                                  : evlog_snapshot_write(&snapshot, STDOUT_FILENO);
    evlog_snapshot_let_go(&snapshot);
    evlog_system_close(&folder);
    return error;
}

enum status take_snapshot(struct target *target, int64_t last_ns, const char *wanted)
{
    char path[PATH_MAX];
    int error = evlog_claim_expand_time(path, wanted ? wanted : DEFAULT_SNAPSHOT);

    if (error)
        return report_usage("-o: the file's name is too long");

    bool is_stream = !strcmp(path, "-") || evlog_claim_is_stream(path);
    if (!strcmp(path, "-") && isatty(STDOUT_FILENO))
        return report_usage("a snapshot is not text, so give -o a file");
    if (target_ask(target, CONTROL_STATUS, 1, NULL))
        return STATUS_FAILED;
    for (int tries = 1; (error = copy_trace(target, last_ns, path)) == -ESTALE; tries++)
        if (is_stream || tries == SNAPSHOT_TRIES)
            return report_failure("%s: kept changing while it was copied", target->label);
    if (error == -EEXIST || error == -EBUSY)
        return report_failure("%s: will not replace %s", path,
                              error == -EBUSY ? "a trace that is in use" : "what is not a trace");
    if (error)
        return report_failure("cannot write a snapshot to %s: %s", path, strerror(-error));
    if (!wanted)
        puts(path);
    return STATUS_DONE;
}
