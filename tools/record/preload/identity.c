/*
 * Changes of user and group. glibc makes each in every thread, and aborts if it fails in only some.
 * A program that believes it has one thread may have changed its capabilities in that one alone.
 */
#include "preload.h"

#include <linux/capability.h>
#include <sys/syscall.h>
#include <unistd.h>

/* <grp.h> has these, but its struct group clashes with the recording's groups. */
WRAPPER int setgroups(size_t count, const gid_t *groups);
WRAPPER int initgroups(const char *user, gid_t group);

/* A tid of 0 is the caller's. */
static bool has_capability(pid_t tid, unsigned capability)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, tid};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {{0}};

    return syscall(SYS_capget, &header, sets) == 0 && sets[0].effective & 1U << capability;
}

static void prepare_to_use(unsigned capability)
{
    pid_t ours = evlog_thread();
    int saved = errno;

    if (ours && has_capability(ours, capability) != has_capability(0, capability))
        stop_recording("evlog-record: stopped recording this process, which changes its user or "
                       "group with capabilities that differ between its threads");
    errno = saved;
}

/* Every call may keep an id, or go back to the real one, with no capability. */
static bool is_other(id_t id, id_t real)
{
    return id != (id_t)-1 && id != real;
}

#define USER(id) is_other(id, getuid())
#define GROUP(id) is_other(id, getgid())

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define WRAP_CHANGE(function, parameters, arguments, capability, may_need_it) \
    WRAPPER int function parameters                                           \
    {                                                                         \
        if (may_need_it)                                                      \
            prepare_to_use(capability);                                       \
        return REAL(function) arguments;                                      \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

/* clang-format off */
WRAP_CHANGE(setuid, (uid_t id), (id), CAP_SETUID, USER(id))
WRAP_CHANGE(seteuid, (uid_t id), (id), CAP_SETUID, USER(id))
WRAP_CHANGE(setreuid, (uid_t real, uid_t effective), (real, effective), CAP_SETUID,
            USER(real) || USER(effective))
WRAP_CHANGE(setresuid, (uid_t real, uid_t effective, uid_t saved), (real, effective, saved),
            CAP_SETUID, USER(real) || USER(effective) || USER(saved))
WRAP_CHANGE(setgid, (gid_t id), (id), CAP_SETGID, GROUP(id))
WRAP_CHANGE(setegid, (gid_t id), (id), CAP_SETGID, GROUP(id))
WRAP_CHANGE(setregid, (gid_t real, gid_t effective), (real, effective), CAP_SETGID,
            GROUP(real) || GROUP(effective))
WRAP_CHANGE(setresgid, (gid_t real, gid_t effective, gid_t saved), (real, effective, saved),
            CAP_SETGID, GROUP(real) || GROUP(effective) || GROUP(saved))
WRAP_CHANGE(setgroups, (size_t count, const gid_t *groups), (count, groups), CAP_SETGID, true)
WRAP_CHANGE(initgroups, (const char *user, gid_t group), (user, group), CAP_SETGID, true)
/* clang-format on */
