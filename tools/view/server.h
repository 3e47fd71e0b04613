/* Serves the page and its answers on loopback, to those who know the URL. */
#ifndef EVLOG_VIEW_SERVER_H
#define EVLOG_VIEW_SERVER_H

#include "view/index.h"

#define SECRET_BYTES 16
#define URL_SIZE (sizeof "http://127.0.0.1:65535//" + 2 * SECRET_BYTES)

struct server {
    struct index *index;
    struct MHD_Daemon *daemon;
    uint16_t port;
    char secret[2 * SECRET_BYTES + 1];
    char url[URL_SIZE];

    /* Other users can read a command line, so a browser gets a URL that leads to `url` once. */
    char ticket[2 * SECRET_BYTES + 1];
    char ticket_url[URL_SIZE];
    atomic_bool ticket_is_used;
};

/* A port of 0 is any that is free. After a failure there is nothing to stop. */
enum status server_start(struct server *server, struct index *index, uint16_t port);
void server_stop(struct server *server);

#endif
