#include "common/output.h"

#include "common/background_writer.h"
#include "common/overwrite.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* The temporary file that a fatal signal removes. */
static char *_Atomic unfinished;

static void remove_unfinished(int number)
{
    const char *path = atomic_load(&unfinished);

    if (path)
        unlink(path);
    raise(number);
}

static void remove_on_signal(char *path)
{
    static const int numbers[] = {SIGHUP, SIGINT, SIGTERM};
    const struct sigaction action = {.sa_handler = remove_unfinished, .sa_flags = SA_RESETHAND};

    atomic_store(&unfinished, path);
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        struct sigaction before;

        if (sigaction(numbers[i], NULL, &before) == 0 && before.sa_handler == SIG_DFL)
            sigaction(numbers[i], &action, NULL);
    }
}

static void forget_temporary(struct output *output)
{
    atomic_store(&unfinished, NULL);
    free(output->temporary);
    output->temporary = NULL;
}

/* Makes a file beside the one that `path` leads to. Returns its descriptor, or -1 with errno. */
static int open_temporary(struct output *output, const char *path, bool exists)
{
    char *temporary;

    if (exists && access(path, W_OK) < 0)
        return -1;
    output->path = exists ? realpath(path, NULL) : strdup(path);
    if (!output->path)
        return -1;
    int folder_size = (int)(basename(output->path) - output->path);
    if (asprintf(&temporary, "%.*s.evlog-XXXXXX", folder_size, output->path) < 0)
        return -1;
    output->temporary = temporary;

    /* No signal may come between the file's creation and the handler that removes it. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    int fd = mkostemp(temporary, O_CLOEXEC);
    if (fd >= 0)
        remove_on_signal(temporary);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return fd;
}

static int open_path(struct output *output, const char *path)
{
    struct stat file;
    struct stat standard;
    bool exists = stat(path, &file) == 0;

    if (exists && fstat(STDOUT_FILENO, &standard) == 0 && is_same_file(&file, &standard))
        return STDOUT_FILENO;
    if (exists && !S_ISREG(file.st_mode))
        return open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
    return open_temporary(output, path, exists);
}

enum status output_open(struct output *output, const struct command *command)
{
    const char *path = command->output && strcmp(command->output, "-") ? command->output : NULL;
    const char *objection = overwrite_objection(path, &command->inputs);

    *output = (struct output){.label = path ? path : "standard output"};
    if (objection)
        return report_failure("will not write to %s: %s", output->label, objection);

    /* Both then show as the errors of a write. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    output->fd = path ? open_path(output, path) : STDOUT_FILENO;
    if (output->fd < 0) {
        report("cannot write to %s: %s", output->label, strerror(errno));
        forget_temporary(output);
        free(output->path);
        return STATUS_FAILED;
    }

    struct stat file;
    output->is_file = fstat(output->fd, &file) == 0 && S_ISREG(file.st_mode);
    output->is_terminal = isatty(output->fd);
    return STATUS_DONE;
}

bool output_flush(struct output *output)
{
    if (output->writer)
        output_fail(output, background_writer_wait(output->writer));
    if (output->buffer.failed)
        output_fail(output, ENOMEM);
    if (!output->error)
        output->error = write_buffer(output->fd, &output->buffer);
    output->buffer.size = 0;
    return !output->error;
}

bool output_pass_on(struct output *output)
{
    if (!output->writer && output->is_file)
        output->writer = background_writer_start(output->fd);
    if (!output->writer || output->error || output->buffer.failed)
        return output_flush(output);
    output->error = background_writer_take(output->writer, &output->buffer);
    return !output->error;
}

bool output_is_wanted(struct output *output)
{
    struct pollfd target = {.fd = output->fd};

    if (poll(&target, 1, 0) > 0 && target.revents & (POLLERR | POLLHUP))
        output_fail(output, EPIPE);
    return !output->error;
}

void output_publish(struct output *output)
{
    if (!output->temporary || output->error)
        return;
    if (rename(output->temporary, output->path) < 0)
        output->error = errno;
    else
        forget_temporary(output);
}

enum status output_close(struct output *output, enum status status)
{
    bool failed = status == STATUS_FAILED || status == STATUS_USAGE;

    output_flush(output);
    if (output->writer)
        background_writer_stop(output->writer);
    if (output->fd != STDOUT_FILENO && close(output->fd) < 0)
        output_fail(output, errno);
    if (!failed)
        output_publish(output);
    if (output->temporary)
        unlink(output->temporary);
    forget_temporary(output);
    free(output->path);
    evlog_buffer_free(&output->buffer);

    if (output->error && output->error != EPIPE)
        return report_failure("cannot write to %s: %s", output->label, strerror(output->error));
    return status;
}
