#include "writer/switches/switches.h"

#include "writer/copies.h"
#include "writer/local/keeper.h"

#include <evlog.h>

/* A recorder that is changing its rules is done within this many looks, unless it has died. */
#define MOST_LOOKS 1000

static const _Atomic uint16_t own_version;

const _Atomic uint16_t *_Atomic evlog_rules_version = &own_version;
_Atomic bool evlog_has_switched;

static _Atomic uint16_t version_in_force;
static _Atomic bool is_paused;
static const struct bulletin *recorders_bulletin; /* stays mapped for good */
static struct rules early_rules, draft;           /* too large for a signal handler's stack */

void evlog_switches_judge(struct name *name)
{
    const struct rules *rules = &evlog_heritage.options.rules;
    bool is_on = !rules->is_paused && (!name->level || name->level >= rules->log_level) &&
                 evlog_rules_allow(rules, name_span(name));

    atomic_store_explicit(&name->verdict, (uint16_t)(version_in_force | (is_on ? 0 : VERDICT_OFF)),
                          memory_order_relaxed);
}

static void put_into_force(void)
{
    const struct rules *rules = &evlog_heritage.options.rules;

    /* The log level alone cannot part an end from its begin. */
    if (rules->is_paused || rules->size)
        evlog_has_switched = true;
    is_paused = rules->is_paused;
    /* Nobody could tell a recorded process to lower it again, so there the verdicts do its work. */
    __atomic_store_n(&evlog_least_level_, recorders_bulletin ? 0 : rules->log_level,
                     __ATOMIC_RELAXED);
    for (uint32_t id = 1; id <= evlog_names_count(); id++)
        evlog_switches_judge(evlog_name_at(id));
}

/* Returns false if the rules in force are still the recorder's latest. */
static bool read_recorders_rules(void)
{
    if (!recorders_bulletin || *evlog_rules_version == version_in_force)
        return false;
    for (int look = 0; look < MOST_LOOKS; look++) {
        uint16_t version = *evlog_rules_version;

        evlog_heritage.options.rules = recorders_bulletin->rules[place_of_rules(version)];
        version_in_force = version;
        if (version == *evlog_rules_version)
            break;
    }
    /* A pause may have come and gone unnoticed. */
    if (version_in_force != FIRST_RULES_VERSION)
        evlog_has_switched = true;
    return true;
}

static void catch_up(void)
{
    if (read_recorders_rules())
        put_into_force();
}

void evlog_switches_catch_up(void)
{
    struct guard guard;

    if (*evlog_rules_version == version_in_force)
        return;
    evlog_lock(&guard);
    catch_up();
    evlog_unlock(&guard);
}

bool evlog_switches_are_paused(void)
{
    uint16_t version = *evlog_rules_version;

    return version == version_in_force || !recorders_bulletin
               ? is_paused
               : recorders_bulletin->rules[place_of_rules(version)].is_paused;
}

static void post(struct session *session, int64_t now_ns)
{
    struct exchange *exchange = session->exchange;

    exchange->rules = evlog_heritage.options.rules;
    exchange->switch_ns = now_ns - session->monotonic_skew_ns;
    exchange->switches_posted++;
}

void evlog_switches_start(struct session *session)
{
    bool is_child = session->parent_number != 0, has_joined_before = recorders_bulletin;

    /* A recorded child has its parent's rules, which the parent's own calls may have changed. */
    if (has_joined_before)
        session->options.rules = evlog_heritage.options.rules;
    evlog_heritage.options = session->options;
    if (!session->keeper && !has_joined_before) {
        version_in_force = FIRST_RULES_VERSION;
        recorders_bulletin = session->bulletin;
        evlog_rules_version = &recorders_bulletin->rules_version;
    }
    evlog_has_switched = is_child && evlog_has_switched;
    if (!read_recorders_rules() && has_joined_before &&
        !evlog_rules_equal(&evlog_heritage.options.rules,
                           &recorders_bulletin->rules[place_of_rules(version_in_force)]))
        post(session, session->start_ns);
    put_into_force();
}

void evlog_switches_add_early_rules(struct rules *rules)
{
    struct cursor list = cursor_over(rules_list(rules));

    if (!early_rules.size)
        return;
    for (struct rule rule; evlog_rules_next(&list, &rule);)
        evlog_rules_add(&early_rules, rule);
    rules->size = early_rules.size;
    memcpy(rules->list, early_rules.list, early_rules.size);
    early_rules.size = 0;
}

static bool has_unwritten_switch(const void *context)
{
    const struct session *session = context;

    return session_is_open(session) &&
           session->exchange->switches_done != session->exchange->switches_posted;
}

static int change_open_trace(struct session *session, struct guard *guard,
                             const struct rule_change *change)
{
    struct rules *rules = &evlog_heritage.options.rules;

    /* The exchange has room for one switch. */
    evlog_session_await_collector(session, guard, PROGRESS_OF_ALL, has_unwritten_switch, session);
    if (!session_is_open(session))
        return 0;
    catch_up();
    draft = *rules;

    int error = evlog_rules_change(&draft, change);
    if (error || evlog_rules_equal(&draft, rules))
        return error;

    bool turns = draft.is_paused != rules->is_paused;
    *rules = draft;
    /* What is switched on has no event before the switch, and what is switched off none after. */
    int64_t before_ns = clock_ns(CLOCK_MONOTONIC);
    bool widens = change->command == CONTROL_RESUME || change->command == CONTROL_ENABLE;
    put_into_force();
    if (turns)
        evlog_process_become(STATE_OPEN, true);
    evlog_copies_announce();
    post(session, widens ? before_ns : clock_ns(CLOCK_MONOTONIC));
    if (turns && session->keeper)
        evlog_keeper_note_pause(session->keeper);
    evlog_session_await_collector(session, guard, PROGRESS_OF_ALL, has_unwritten_switch, session);
    return 0;
}

int evlog_switches_change(struct guard *guard, const struct rule_change *change)
{
    struct session *session = evlog_process.session;

    if (evlog_process.state != STATE_OPEN)
        return evlog_rules_change(&early_rules, change);
    session->users++;

    int error = change_open_trace(session, guard, change);
    evlog_session_release(session);
    return error;
}
