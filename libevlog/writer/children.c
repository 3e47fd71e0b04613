#include "writer/children.h"

#include "base/pages.h"
#include "tracefile/reservation.h"
#include "writer/local/keeper.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/fsuid.h>
#include <sys/socket.h>
#include <sys/un.h>

/* What a parent that cannot reach the trace's folder by its path leaves to a child. */
struct bequest {
    enum {
        NOTHING,
        FOLDER,    /* for a child of root in a chroot, which closes it once it has its files */
        OPEN_FILE, /* the parent's trace */
        RESERVED_FILE
    } kind;
    int fd;
    struct file_identity identity;
    struct sockaddr_un address; /* to which the writer's thread sends the descriptor */
    char path[PATH_MAX + LONG_NAME_SIZE];
};

union descriptor_message {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
};

static struct {
    bool was_privileged;
    bool was_root;
    struct file_identity root;
} at_open;

/* Of the fork in progress on this thread, or NULL. */
static _Thread_local struct bequest *bequest __attribute__((tls_model("initial-exec")));

void evlog_children_note_open(void)
{
    evlog_reservation_locate(evlog_heritage.path);
    at_open.was_privileged = evlog_is_privileged();
    at_open.was_root = !geteuid();
    at_open.root = evlog_folder_identify_root();
}

static bool is_privileged(void)
{
    return at_open.was_privileged && evlog_is_privileged();
}

/* The writer's thread has a descriptor table of its own, so this takes a socket. */
static void send_descriptor(struct output *output, void *argument)
{
    struct bequest *gift = argument;
    int fd = gift->kind == FOLDER ? output->place.folder : output->place.fd;
    union descriptor_message control = {
        {.cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}};
    struct msghdr message = {.msg_name = &gift->address,
                             .msg_namelen = sizeof gift->address,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    int sender = (int)SYSTEM(socket, AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);

    memcpy(CMSG_DATA(&control.header), &fd, sizeof fd);
    if (SYSTEM(sendmsg, sender, &message, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0) {
        gift->identity = evlog_folder_identify(fd);
        memcpy(gift->path, output->place.path, sizeof gift->path);
        output->place.is_shared |= gift->kind == OPEN_FILE;
    }
    evlog_system_close(&sender);
}

static int receive_descriptor(int receiver, struct file_identity expected)
{
    union descriptor_message control = {0};
    struct msghdr message = {.msg_control = &control, .msg_controllen = CMSG_LEN(sizeof(int))};
    int fd = -1;

    if (SYSTEM(recvmsg, receiver, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) >= 0 &&
        control.header.cmsg_type == SCM_RIGHTS)
        memcpy(&fd, CMSG_DATA(&control.header), sizeof fd);
    if (!is_same_identity(expected, evlog_folder_identify(fd)))
        evlog_system_close(&fd);
    return fd;
}

static void fetch_descriptor(struct guard *guard, struct bequest *gift)
{
    int receiver = (int)SYSTEM(socket, AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);

    gift->address.sun_family = AF_UNIX;
    snprintf(gift->address.sun_path + 1, sizeof gift->address.sun_path - 1, "evlog-%016" PRIx64,
             evlog_output_new_id());
    if (!SYSTEM(bind, receiver, &gift->address, sizeof gift->address)) {
        evlog_session_call(guard, send_descriptor, gift);
        gift->fd = receive_descriptor(receiver, gift->identity);
    }
    evlog_system_close(&receiver);
}

/*
 * A process that has changed only its effective user can become root again to make the child's
 * file.
 */
static bool may_act_as_root(void)
{
    return at_open.was_root && geteuid() && is_privileged();
}

static bool child_can_create(void)
{
    return is_same_identity(at_open.root, evlog_folder_identify_root()) &&
           (may_act_as_root() || evlog_reservation_can_create());
}

/*
 * Gives the child a descriptor to trace through. A privileged parent passes on its folder. Only an
 * unprivileged one shares its own file, since the child can then have no fewer rights than it.
 */
static void bequeath(struct guard *guard, struct bequest *gift)
{
    gift->fd = -1;
    if (evlog_process.state == STATE_OPEN) {
        gift->kind = is_privileged() ? FOLDER : OPEN_FILE;
        fetch_descriptor(guard, gift);
    } else if (evlog_process.state == STATE_PENDING && !is_privileged() &&
               evlog_reservation_offer()) {
        gift->kind = RESERVED_FILE;
    }
}

static void before_fork(void)
{
    struct guard guard;
    int saved = errno;

    if (evlog_heritage.passed_on && !child_can_create()) {
        struct bequest *gift = evlog_pages_new(sizeof *gift);

        evlog_lock(&guard);
        if (gift)
            bequeath(&guard, gift);
        bequest = gift;
        evlog_unlock(&guard);
    }
    errno = saved;
}

static void forget_bequest(void)
{
    int saved = errno;

    if (bequest)
        evlog_system_close(&bequest->fd);
    evlog_pages_free(bequest, sizeof *bequest);
    bequest = NULL;
    errno = saved;
}

static void reserve_own_files(int folder)
{
    bool acts_as_root = may_act_as_root();
    int before = acts_as_root ? setfsuid(0) : 0;

    evlog_reservation_make(folder);
    if (acts_as_root)
        setfsuid((uid_t)before);
}

static void inherit(void)
{
    evlog_reservation_inherit(bequest && bequest->kind == RESERVED_FILE);
    if (!bequest && is_privileged())
        reserve_own_files(-1);
    if (!bequest || bequest->fd < 0)
        return;
    if (bequest->kind == FOLDER)
        reserve_own_files(bequest->fd);
    else
        evlog_reservation_share(bequest->fd, bequest->path);
    bequest->fd = -1;
}

static void in_child(void)
{
    struct guard guard;

    if (evlog_heritage.passed_on) {
        evlog_lock(&guard);
        /* An event in an earlier fork handler may have opened the child's trace. */
        if (evlog_process.state == STATE_PENDING)
            inherit();
        evlog_unlock(&guard);
    }
    forget_bequest();
}

void evlog_children_prepare(void)
{
    pthread_atfork(before_fork, forget_bequest, in_child);
}
