/*
 * Runs the command, and waits for it and for all that it starts.
 *
 * evlog-record is two processes. The front is the one that the user started: it passes on signals
 * and ends as the command did. Its child, the keeper, does the work. The keeper has no children but
 * the command's, and it can tell a signal to the front alone, which the command has yet to get,
 * from one to the whole process group, which the command and the keeper have too.
 */
#ifndef EVLOG_RECORD_TREE_H
#define EVLOG_RECORD_TREE_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct tree {
    pid_t pid;       /* of the command */
    int wait_status; /* of the command */
    bool is_left_running;

    int64_t period_end_ns;
    pid_t front;
    bool was_interrupted;
    bool is_stopped; /* the command */
    sigset_t first_mask;
    struct sigaction first_child_action;
};

/* Keeps this process's files from the place of a closed one, which stays closed for the command. */
void tree_fill_standard_descriptors(void);

/*
 * Returns only in the keeper, or with false after a reported failure. The front calls `let_go`,
 * to close what only the keeper needs.
 */
bool tree_become_keeper(struct tree *tree, void (*let_go)(void *context), void *context);

/* Returns false after a reported failure. A program that cannot be run ends as it does in a shell.
 */
bool tree_start(struct tree *tree, const char *path, char **arguments);

/* Waits for the command and, with `waits_for_all`, for what it leaves running. */
void tree_wait(struct tree *tree, bool waits_for_all, bool is_quiet);

/* Says why a program could not be run, and returns the exit status that a shell gives for that. */
int report_not_run(const char *name, int error);

/* Ends this process as the one of that status ended. */
_Noreturn void exit_like(int wait_status);

#endif
