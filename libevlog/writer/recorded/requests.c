#include "writer/recorded/requests.h"

#include "base/hash.h"
#include "writer/process.h"

#include <evlog/recording.h>

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/resource.h>

/* The recorder answers within microseconds, unless it is stopped or starved. */
#define PATIENCE_SECONDS 10

/* A held connection lies up here, out of the way of the numbers that the host expects to get. */
#define HELD_DESCRIPTOR 900

static struct recorder_address address;
static char address_text[ADDRESS_TEXT_SIZE];

const struct recorder_address *evlog_recorder_find(void)
{
    const char *text = secure_getenv(EVLOG_RECORD_VARIABLE);

    if (text && evlog_address_parse(&address, text))
        evlog_address_spell(&address, address_text);
    return evlog_recorder_address();
}

const struct recorder_address *evlog_recorder_address(void)
{
    return address_text[0] ? &address : NULL;
}

const char *evlog_recording_address_(void)
{
    return address_text[0] ? address_text : NULL;
}

void evlog_recording_accept_filter_(void)
{
    address.seccomp_filters++;
    if (address_text[0])
        evlog_address_spell(&address, address_text);
}

/* The host may have closed the descriptor, and got its number for something else. */
static int held_connection(void)
{
    struct sockaddr_un expected, peer;
    socklen_t size = sizeof peer;

    if (!address.connection || SYSTEM(getpeername, address.connection, &peer, &size) ||
        size != evlog_address_socket(&address, &expected) || memcmp(&peer, &expected, size) != 0)
        return -1;
    return (int)address.connection;
}

static int connect_anew(void)
{
    struct sockaddr_un name;
    socklen_t size = evlog_address_socket(&address, &name);
    int fd = (int)SYSTEM(socket, AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    int error = fd < 0 ? fd : (int)SYSTEM(connect, fd, &name, size);

    if (error)
        evlog_system_close(&fd);
    return error ? error : fd;
}

static bool is_reachable(void)
{
    return address_text[0] && !evlog_heritage.is_confined;
}

int evlog_recording_held_connection_(void)
{
    int saved = errno, fd = is_reachable() ? held_connection() : -1;

    errno = saved;
    return fd;
}

int evlog_recording_hold_connection_(void)
{
    int saved = errno, held = evlog_recording_held_connection_();
    int fd = held < 0 && is_reachable() ? connect_anew() : -1;

    for (long least = HELD_DESCRIPTOR; fd >= 0 && held < 0 && least > STDERR_FILENO; least /= 2)
        held = (int)SYSTEM(fcntl, fd, F_DUPFD, least);
    if (fd >= 0 && held >= 0) {
        address.connection = (uint64_t)held;
        evlog_address_spell(&address, address_text);
    }
    evlog_system_close(&fd);
    errno = saved;
    return held < 0 ? -1 : held;
}

/* The kernel counts `patience` down. */
static bool await(int fd, short events, struct timespec *patience)
{
    long ready;

    do
        ready =
            SYSTEM(ppoll, (&(struct pollfd){.fd = fd, .events = events}), 1L, patience, NULL, 0L);
    while (ready == -EINTR);
    return ready > 0;
}

static int send_request(enum request_type type, const char *text, const int *answer_fd)
{
    struct request request = {
        .secret = {address.request_secret[0], address.request_secret[1]},
        .version = HANDSHAKE_VERSION,
        .type = type,
        .pid = (uint32_t)getpid(),
        .run = (uint32_t)hash_bytes((const void *)getauxval(AT_RANDOM), 16),
        .cpu_ns = type == REQUEST_JOIN ? evlog_system_process_cpu(0) : 0,
    };
    struct timespec patience = {.tv_sec = type == REQUEST_NOTHING ? 0 : PATIENCE_SECONDS};
    int held = held_connection(), fd = held < 0 ? connect_anew() : held, error;

    if (fd < 0)
        return fd;
    do
        error = evlog_handshake_send(fd, (struct span){(const uint8_t *)&request, sizeof request},
                                     (struct span){(const uint8_t *)text, strnlen(text, PATH_MAX)},
                                     answer_fd, answer_fd != NULL);
    while (error == -EAGAIN && await(fd, POLLOUT, &patience));
    if (held < 0)
        evlog_system_close(&fd);
    return error;
}

int evlog_recorder_tell(enum request_type type, const char *text)
{
    int saved = errno, error = is_reachable() ? send_request(type, text, NULL) : -ENOTCONN;

    errno = saved;
    return error;
}

static int receive_reply(int fd, struct reply *reply, struct iovec rest, struct received *received)
{
    struct iovec parts[] = {{reply, sizeof *reply}, rest};
    int error = await(fd, POLLIN, &(struct timespec){.tv_sec = PATIENCE_SECONDS})
                    ? evlog_handshake_receive(fd, parts, received)
                    : -ETIMEDOUT;

    if (error || (received->size == sizeof *reply + rest.iov_len &&
                  !memcmp(reply->secret, address.reply_secret, sizeof reply->secret)))
        return error;
    while (received->fd_count)
        evlog_system_close(&received->fds[--received->fd_count]);
    return -EPROTO;
}

int evlog_recorder_ask(enum request_type type, const char *text, struct reply *reply,
                       struct iovec rest, struct received *received)
{
    int saved = errno, ends[2] = {-1, -1};
    int error = is_reachable()
                    ? (int)SYSTEM(socketpair, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends)
                    : -ENOTCONN;

    *received = (struct received){0};
    if (!error)
        error = send_request(type, text, &ends[1]);
    /* The wait then ends at once if the recorder dies or refuses. */
    evlog_system_close(&ends[1]);
    if (!error)
        error = receive_reply(ends[0], reply, rest, received);
    evlog_system_close(&ends[0]);
    errno = saved;
    return error;
}
