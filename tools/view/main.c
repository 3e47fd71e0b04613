/* evlog-view: serves the page of evlog-summary, with every event in reach. */
#include "common/kinds.h"
#include "view/server.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct view_settings {
    uint16_t port;
    bool no_browser;
};

static const char *take_port(void *settings, const char *value)
{
    char *end;
    long port = strtol(value, &end, 10);

    ((struct view_settings *)settings)->port = (uint16_t)port;
    return end != value && is_word(end, "") && port >= 0 && port <= UINT16_MAX
               ? NULL
               : "a port from 1 to 65535, or 0 for any";
}

static const struct tool_option options[] = {
    {.name = "port",
     .argument = "N",
     .help = "listen on this port instead of any free one",
     .take = take_port},
    {.name = "no-browser",
     .help = "only print the URL",
     .flag = offsetof(struct view_settings, no_browser)},
    {0},
};

static const struct tool tool = {
    .name = "evlog-view",
    .usage = "[OPTION]... FILE...",
    .about = "Shows traces of any size in a browser: a timeline with every event in reach,\n"
             "tables of any range, and a search. It serves this machine only, until Ctrl-C.\n",
    .examples = "  evlog-view trace.evl\n"
                "  evlog-view trace.evl trace.*.evl --thread 'worker*'\n"
                "  evlog-view --no-browser --port 8123 trace.evl\n",
    .statuses = "  0  it was stopped by a signal\n"
                "  1  could not read the files or listen\n"
                "  2  wrong usage\n",
    .options = options,
    .has_no_output = true,
};

/* The browser has a session of its own, so that Ctrl-C here leaves it running. */
static void open_browser(char *url)
{
    char *chosen = getenv("BROWSER");
    char *words[] = {chosen && *chosen ? chosen : "xdg-open", url, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;

    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);

    int error = posix_spawnp(&(pid_t){0}, words[0], &actions, &attributes, words, environ);

    if (error)
        report("cannot run %s (%s); open the URL in a browser", words[0], strerror(error));
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
}

static enum status serve(struct command *command, const struct view_settings *settings)
{
    struct index index;
    struct server server;
    sigset_t endings;

    kinds_keep_whole(command, WHOLE_EVERYTHING);

    enum status status = index_open(&index, command);

    if (status)
        return status;
    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &endings, NULL);

    /* These then show as the errors of a write. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    status = index_start(&index);
    if (!status && !(status = server_start(&server, &index, settings->port))) {
        puts(server.url);
        fflush(stdout);
        if (!settings->no_browser)
            open_browser(server.ticket_url);
        sigwait(&endings, &(int){0});
        server_stop(&server);
    }
    index_close(&index);
    return status;
}

int main(int argc, char **argv)
{
    struct view_settings settings = {0};
    struct command command;
    enum status status;

    if (command_parse(&command, &tool, &settings, argc, argv, &status))
        status = serve(&command, &settings);
    command_free(&command);
    return (int)status;
}
