#include "collector/handshake.h"

#include <fcntl.h>

static const char hex_digits[] = "0123456789abcdef";

static char *put_hex(char *to, uint64_t word)
{
    for (int shift = 60; shift >= 0; shift -= 4)
        *to++ = hex_digits[word >> shift & 15];
    return to;
}

socklen_t evlog_address_socket(const struct recorder_address *address, struct sockaddr_un *name)
{
    *name = (struct sockaddr_un){.sun_family = AF_UNIX};
    return (socklen_t)(put_hex(stpcpy(name->sun_path + 1, "evlog-record-"), address->name) -
                       (char *)name);
}

void evlog_address_spell(const struct recorder_address *address, char text[ADDRESS_TEXT_SIZE])
{
    for (size_t i = 0; i < ADDRESS_WORDS; i++) {
        text = put_hex(text, load64((const uint8_t *)address + 8 * i));
        *text++ = ':';
    }
    *text = 0;
}

bool evlog_address_parse(struct recorder_address *address, const char *text)
{
    for (size_t i = 0; i < ADDRESS_WORDS; i++, text++) {
        uint64_t word = 0;

        for (const char *digit; *text && (digit = strchr(hex_digits, *text)); text++)
            word = word << 4 | (uint64_t)(digit - hex_digits);
        if (*text != ':')
            return false;
        store64((uint8_t *)address + 8 * i, word);
    }
    return true;
}

uint64_t evlog_seccomp_filter_count(void)
{
    static const char key[] = "\nSeccomp_filters:\t";
    char text[4096];
    uint64_t count = 0;
    /* /proc/self tells of the main thread, which gets no new filter once it has left. */
    bool is_read = evlog_system_read_text("/proc/thread-self/status", text, sizeof text);
    const char *at = is_read ? strstr(text, key) : NULL;

    for (at = at ? at + strlen(key) : ""; *at >= '0' && *at <= '9'; at++)
        count = count * 10 + (uint64_t)(*at - '0');
    return count;
}

union control {
    struct cmsghdr aligned;
    char bytes[CMSG_SPACE(JOIN_FILES * sizeof(int)) + CMSG_SPACE(sizeof(struct ucred))];
};

int evlog_handshake_send(int socket, struct span head, struct span rest, const int *fds,
                         size_t fd_count)
{
    struct iovec parts[] = {{(void *)head.data, head.size}, {(void *)rest.data, rest.size}};
    union control control = {.bytes = {0}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = 2};

    if (fd_count) {
        message.msg_control = &control;
        message.msg_controllen = CMSG_SPACE(fd_count * sizeof *fds);
        control.aligned.cmsg_len = CMSG_LEN(fd_count * sizeof *fds);
        control.aligned.cmsg_level = SOL_SOCKET;
        control.aligned.cmsg_type = SCM_RIGHTS;
        memcpy(control.bytes + CMSG_LEN(0), fds, fd_count * sizeof *fds);
    }

    long result = SYSTEM(sendmsg, socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
    return result < 0 ? (int)result : 0;
}

static void take_control(struct cmsghdr *part, struct received *received)
{
    const uint8_t *data = CMSG_DATA(part);

    if (part->cmsg_type == SCM_CREDENTIALS)
        received->sender = (pid_t)load32(data + offsetof(struct ucred, pid));
    for (size_t at = 0; part->cmsg_type == SCM_RIGHTS && CMSG_LEN(at) < part->cmsg_len;
         at += sizeof(int)) {
        int fd = (int)load32(data + at);

        if (received->fd_count < JOIN_FILES)
            received->fds[received->fd_count++] = fd;
        else
            evlog_system_close(&fd);
    }
}

int evlog_handshake_receive(int socket, struct iovec parts[2], struct received *received)
{
    union control control = {.bytes = {0}};
    struct msghdr message = {.msg_iov = parts,
                             .msg_iovlen = 2,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    long size = SYSTEM(recvmsg, socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);

    *received = (struct received){0};
    if (size < 0)
        return (int)size;
    received->size = (size_t)size;
    for (struct cmsghdr *part = CMSG_FIRSTHDR(&message); part; part = CMSG_NXTHDR(&message, part))
        take_control(part, received);
    return 0;
}
