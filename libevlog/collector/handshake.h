/*
 * How a process reaches evlog-record.
 *
 * The recorder listens on a datagram socket with an abstract name, which needs no path and so stays
 * in reach through a change of user or of root. Each request is one datagram. One that wants an
 * answer carries a socket for it. The kernel tells the recorder who sent it.
 *
 * Anyone can send to such a socket, and can take its name once the recorder has gone. So a request
 * begins with a secret and a reply with another, and only the recorded processes know them.
 */
#ifndef EVLOG_COLLECTOR_HANDSHAKE_H
#define EVLOG_COLLECTOR_HANDSHAKE_H

#include "collector/exchange.h"
#include "tracefile/options.h"

#include <sys/socket.h>
#include <sys/un.h>

/* A program may have a copy of the library that is older or newer than the recorder. */
#define HANDSHAKE_VERSION \
    ((uint32_t)(FORMAT_VERSION << 28 ^ sizeof(struct options) << 14 ^ sizeof(struct exchange)))

/* EVLOG_RECORD holds these words in hex, each followed by a colon. */
struct recorder_address {
    uint64_t name;
    uint64_t request_secret[2];
    uint64_t reply_secret[2];
    uint64_t switches;        /* for a process that writes a trace of its own */
    uint64_t seccomp_filters; /* how many the recorder has itself, and so knows to be harmless */
    uint64_t connection;      /* the descriptor of a connection that is held, or 0 */
};

#define ADDRESS_WORDS (sizeof(struct recorder_address) / 8)
#define ADDRESS_TEXT_SIZE (17 * ADDRESS_WORDS + 1)

enum request_type {
    REQUEST_JOIN = 1,   /* the text is the program's name; the reply has the JOIN_FILES */
    REQUEST_LIBRARIES,  /* the reply has the libraries to preload */
    REQUEST_UNSEEN,     /* the text says what could not be recorded */
    REQUEST_RUNS_ALONE, /* the text is the path of a program that will not be recorded */
    REQUEST_NOTHING     /* only to learn that the recorder is still there */
};

/* A text of up to PATH_MAX bytes follows. */
struct request {
    uint64_t secret[2];
    uint32_t version;
    uint32_t type;
    uint32_t pid;   /* as the process sees it, which differs in another pid namespace */
    uint32_t run;   /* changes with each exec, and is the same for two copies of the library */
    int64_t cpu_ns; /* the process's CPU clock */
};

/* The reply to REQUEST_JOIN goes on with a struct options. */
struct reply {
    uint64_t secret[2];
    uint64_t segments; /* that the process's memory has room for */
    uint64_t workers;  /* of the recorder */
};

/* Each is sealed memory with no name, which nobody can shorten. */
enum join_file {
    JOIN_MEMORY, /* the process's own: its struct exchange, and from SEGMENT_SIZE on its segments */
    JOIN_COMMONS,  /* a struct commons */
    JOIN_BULLETIN, /* a struct bulletin, which cannot be mapped for writing */
    JOIN_FILES
};

_Static_assert(sizeof(struct exchange) <= SEGMENT_SIZE, "it lies before the first segment");

#define MOST_NOTES 8

/* What could not be recorded, from a process that cannot send it, as when it may open no socket. */
struct unseen_note {
    _Atomic uint8_t is_written;
    char text[255];
};

/* All recorded processes can write here, so nothing in it may matter to another's events. */
struct commons {
    struct bell bell; /* calls the recorder's workers */
    _Atomic uint32_t note_count;
    struct unseen_note notes[MOST_NOTES];
};

/* Returns the length to give with the socket's name. */
socklen_t evlog_address_socket(const struct recorder_address *address, struct sockaddr_un *name);

/* Both are safe in a signal handler. */
void evlog_address_spell(const struct recorder_address *address, char text[ADDRESS_TEXT_SIZE]);
bool evlog_address_parse(struct recorder_address *address, const char *text);

/* How many seccomp filters the calling thread has, or 0 if that cannot be read. */
uint64_t evlog_seccomp_filter_count(void);

/* Sends one datagram with up to JOIN_FILES descriptors. It never waits. Returns 0 or an errno. */
int evlog_handshake_send(int socket, struct span head, struct span rest, const int *fds,
                         size_t fd_count);

struct received {
    size_t size;
    pid_t sender; /* if the socket has SO_PASSCRED, or else 0 */
    size_t fd_count;
    int fds[JOIN_FILES]; /* the receiver's to close */
};

/* Receives one datagram into two buffers. It never waits. Returns 0 or a negative errno. */
int evlog_handshake_receive(int socket, struct iovec parts[2], struct received *received);

#endif
