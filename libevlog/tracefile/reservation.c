#include "tracefile/reservation.h"

#include "base/system.h"
#include "format/live.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/select.h>

/* Out of the way of a host that counts on getting the lowest descriptors. */
#define HIGH_DESCRIPTOR 1000L

/* The kernel's table is as long as its highest descriptor, and each child would pay for that. */
#define LARGEST_TABLE 4096

static struct {
    struct place place; /* with no folder */
    struct file_identity trace;
    struct file_identity live;
    pid_t pid; /* of the process that it is for, or 0 */
    bool is_taken;
} reserved;

/* Worked out ahead, since a fork may come from a signal handler with a small stack. */
static struct {
    struct place place; /* with no descriptor */
    char folder[PATH_MAX + LONG_NAME_SIZE];
} origin;

bool evlog_is_privileged(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    uid_t real, effective, saved;

    if (!getresuid(&real, &effective, &saved) && !(real && effective && saved))
        return true;
    SYSTEM(capget, &header, sets);
    return sets[0].permitted & (1U << CAP_SETUID | 1U << CAP_SYS_CHROOT);
}

void evlog_reservation_locate(const char *pattern)
{
    struct place *place = &origin.place;

    evlog_claim_locate(place, pattern);
    evlog_claim_release(place);
    snprintf(origin.folder, sizeof origin.folder, "%.*s.",
             (int)(strlen(place->path) - strlen(place->name)), place->path);
}

bool evlog_reservation_can_create(void)
{
    return !faccessat(AT_FDCWD, origin.folder, W_OK | X_OK, AT_EACCESS);
}

/* A daemon's loop of close() ends at the limit on descriptors, or at 1,024. */
static long duplicate_past_limit(int fd)
{
    struct rlimit limit;

    if (fd < 0 || getrlimit(RLIMIT_NOFILE, &limit))
        return -1;
    if (limit.rlim_cur > LARGEST_TABLE)
        return SYSTEM(fcntl, fd, F_DUPFD_CLOEXEC, (long)FD_SETSIZE);
    /* This is a new child, so no other thread can see the limit change. */
    if (limit.rlim_cur + 2 > limit.rlim_max ||
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_cur + 2, limit.rlim_max}))
        return -1;

    long high = SYSTEM(fcntl, fd, F_DUPFD_CLOEXEC, (long)limit.rlim_cur);
    setrlimit(RLIMIT_NOFILE, &limit);
    return high;
}

static struct file_identity park(int *fd)
{
    long high = duplicate_past_limit(*fd);

    if (high < 0)
        high = SYSTEM(fcntl, *fd, F_DUPFD_CLOEXEC, HIGH_DESCRIPTOR);
    if (high >= 0) {
        evlog_system_close(fd);
        *fd = (int)high;
    }
    return evlog_folder_identify(*fd);
}

static void hold(void)
{
    reserved.trace = park(&reserved.place.fd);
    reserved.live = park(&reserved.place.live_fd);
    reserved.pid = getpid();
    reserved.is_taken = false;
}

void evlog_reservation_make(int folder)
{
    struct place *place = &reserved.place;
    char live[LONG_NAME_SIZE];

    *place = origin.place;
    place->folder =
        folder >= 0 ? folder : evlog_system_open(AT_FDCWD, origin.folder, O_PATH | O_DIRECTORY);
    if (place->folder >= 0 && !evlog_claim_beside(place)) {
        evlog_folder_remove_ours(place->folder,
                                 evlog_folder_name(live, place->name, LIVE_SUFFIX, 0));
        place->live_fd = evlog_folder_create(place->folder, live);
        hold();
    }
    evlog_system_close(&place->folder);
}

void evlog_reservation_share(int fd, const char *path)
{
    reserved.place = (struct place){.fd = fd, .folder = -1, .live_fd = -1, .is_shared = true};
    snprintf(reserved.place.path, sizeof reserved.place.path, "%s", path);
    hold();
}

/* The host may have closed a descriptor, and may have one of its own under that number now. */
static bool is_held(void)
{
    struct place *place = &reserved.place;

    if (!reserved.pid)
        return false;
    if (!is_same_identity(reserved.trace, evlog_folder_identify(place->fd)))
        place->fd = -1;
    if (!is_same_identity(reserved.live, evlog_folder_identify(place->live_fd)))
        place->live_fd = -1;
    return place->fd >= 0;
}

bool evlog_reservation_offer(void)
{
    return reserved.pid == getpid() && is_held() && (reserved.place.is_shared = true);
}

static void close_all(void)
{
    is_held();
    if (reserved.pid)
        evlog_claim_release(&reserved.place);
    reserved.pid = 0;
}

void evlog_reservation_inherit(bool offered)
{
    if (offered && is_held()) {
        evlog_system_close(&reserved.place.live_fd);
        reserved.pid = getpid();
    } else {
        close_all();
    }
}

void evlog_reservation_prepare(void)
{
    /* A child that has skipped the fork handlers has its parent's. */
    if (reserved.pid != getpid() || !is_held())
        close_all();
    else
        evlog_system_spare_descriptors(reserved.place.fd, reserved.place.live_fd);
}

/* The thread may share the host's table after all, so it moves what it takes to other numbers. */
static int move_descriptor(int fd)
{
    long moved = SYSTEM(fcntl, fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1L);

    evlog_system_close(&fd);
    return moved < 0 ? -1 : (int)moved;
}

static int open_own_folder(const struct place *place)
{
    int folder = place->name[0] ? evlog_claim_open_folder(place) : -1;

    if (!evlog_folder_is_named(place->fd, folder, place->name))
        evlog_system_close(&folder);
    return folder;
}

bool evlog_reservation_take(struct place *place)
{
    if (reserved.pid != getpid() ||
        !is_same_identity(reserved.trace, evlog_folder_identify(reserved.place.fd)))
        return false;
    *place = reserved.place;
    place->fd = move_descriptor(place->fd);
    place->live_fd = move_descriptor(place->live_fd);
    place->folder = open_own_folder(place);
    reserved.is_taken = true;
    return true;
}

void evlog_reservation_drop(void)
{
    struct place *place = &reserved.place;
    char live[LONG_NAME_SIZE];

    if (!reserved.pid)
        return;
    evlog_system_spare_descriptors(-1, -1);
    if (reserved.pid == getpid() && is_held() && !reserved.is_taken && !place->is_shared &&
        (place->folder = open_own_folder(place)) >= 0) {
        SYSTEM(unlinkat, place->folder, place->name, 0);
        if (place->live_fd >= 0)
            SYSTEM(unlinkat, place->folder, evlog_folder_name(live, place->name, LIVE_SUFFIX, 0),
                   0);
    }
    close_all();
}
