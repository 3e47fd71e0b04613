/* Lets evlog-ctl switch the recording, on a thread of its own. */
#include "record/protocol.h"
#include "record/recorder/state.h"

#include <fcntl.h>
#include <sys/eventfd.h>

/* A snapshot rather lacks the names of some functions than keeps evlog-ctl waiting. */
#define NAMING_PATIENCE (2 * SECOND)

static uint32_t groups_under(const struct recorder *recorder, const struct rules *rules)
{
    struct cursor list = cursor_over(rules_list(rules));
    uint32_t groups = recorder->setup.groups;

    for (struct rule rule; evlog_rules_next(&list, &rule);) {
        uint32_t named = groups_named((const char *)rule.glob.data, rule.glob.size);

        groups = rule.is_on ? groups | named : groups & ~named;
    }
    return groups;
}

void control_announce(struct recorder *recorder, const struct rules *rules)
{
    struct bulletin *bulletin = recorder->bulletin;
    bool is_first = !recorder->collector;
    uint16_t version = is_first ? FIRST_RULES_VERSION : bulletin->rules_version + 2;

    bulletin->rules[place_of_rules(version)] = *rules;
    bulletin->rules_version = version;
    bulletin->switches = RECORDING |
                         (groups_under(recorder, rules) & ~(rules->is_paused ? ALL_GROUPS : 0U)) |
                         (!is_first || rules->is_paused || rules->size ? HAS_SWITCHED : 0);
    recorder->is_paused = rules->is_paused;
}

static const struct rules *rules_in_force(const struct recorder *recorder)
{
    return &recorder->bulletin->rules[place_of_rules(recorder->bulletin->rules_version)];
}

/* What is switched on has no event before the switch, and what is switched off none after. */
static int change(void *context, const struct rule_change *change)
{
    struct recorder *recorder = context;
    struct rules rules = *rules_in_force(recorder);
    bool widens = change->command == CONTROL_RESUME || change->command == CONTROL_ENABLE;
    int error = evlog_rules_change(&rules, change);

    if (error || !recorder->bulletin->switches)
        return error ? error : -ESRCH;
    if (widens)
        evlog_collector_switch(recorder->collector, &rules);
    control_announce(recorder, &rules);
    if (!widens)
        evlog_collector_switch(recorder->collector, &rules);
    eventfd_write(recorder->tick_fd, 1);
    return evlog_collector_flush(recorder->collector);
}

static void describe(void *context, struct control_reply *reply)
{
    const struct recorder *recorder = context;
    uint32_t groups = groups_under(recorder, rules_in_force(recorder));
    char *to = reply->groups;

    reply->rules = *rules_in_force(recorder);
    for (const struct group_name *group = group_names; group->name; group++) {
        if (group->groups & (group->groups - 1))
            continue;
        *to++ = groups & group->groups ? '+' : '-';
        to = stpcpy(to, group->name) + 1;
    }
}

static void await_code_names(void *recorder)
{
    code_names_await(((struct recorder *)recorder)->code_names, NAMING_PATIENCE);
}

void control_note_slow_phase(void *recorder, int64_t begin_ns)
{
    evlog_control_note_slow_phase(&((struct recorder *)recorder)->control, begin_ns);
}

static void *run(void *context)
{
    struct recorder *recorder = context;

    evlog_control_run(&recorder->control,
                      &(struct control_setup){recorder->collector, recorder->setup.options,
                                              recorder, change, describe, NULL, await_code_names});
    return NULL;
}

int control_start(struct recorder *recorder)
{
    evlog_control_use_file(&recorder->control, recorder->setup.control_fd);

    int error = pthread_create(&recorder->controller, NULL, run, recorder);
    recorder->has_controller = !error;
    return error;
}

void control_finish(struct recorder *recorder)
{
    evlog_control_stop(&recorder->control);
    if (recorder->has_controller)
        pthread_join(recorder->controller, NULL);
}

static const char *control_name(char name[LONG_NAME_SIZE], const struct place *place)
{
    return evlog_folder_name(name, place->name, CONTROL_SUFFIX, 0);
}

int control_file_create(const struct place *place)
{
    char name[LONG_NAME_SIZE];
    struct stat status;

    if (place->is_stream)
        return -1;

    /* A recorder that was killed has left its file, and the trace's lock says that it has gone. */
    if (!fstatat(place->folder, control_name(name, place), &status, AT_SYMLINK_NOFOLLOW) &&
        S_ISREG(status.st_mode) && (status.st_size == CONTROL_END || !status.st_size))
        unlinkat(place->folder, name, 0);

    int fd = evlog_folder_create(place->folder, name);
    if (fd >= 0 && posix_fallocate(fd, 0, CONTROL_END))
        control_file_remove(place, &fd);
    return fd < 0 ? -1 : fd;
}

void control_file_remove(const struct place *place, int *fd)
{
    char name[LONG_NAME_SIZE];

    if (*fd >= 0 && evlog_folder_is_named(*fd, place->folder, control_name(name, place)))
        unlinkat(place->folder, name, 0);
    evlog_system_close(fd);
}
