#include "view/server.h"

#include "view/answer.h"

#include <arpa/inet.h>
#include <errno.h>
#include <microhttpd.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>

#define MAX_CONNECTIONS 32
#define IDLE_SECONDS 60
#define PIECE_SIZE (256 << 10)

/* Times stay below this, so that sums of two fit. */
#define LATEST_NS (INT64_MAX / 4)

static const struct answer_type *const answer_types[] = {
    &overview_answer,
    &window_answer,
    &tables_answer,
    &matches_answer,
};

struct answer {
    const struct answer_type *type;
    void *state;
    struct buffer line;
    size_t sent; /* of the line */
    bool has_more;
};

const char *request_text(struct request *request, const char *key, const char *fallback)
{
    const char *text = MHD_lookup_connection_value(request->connection, MHD_GET_ARGUMENT_KIND, key);

    return text ? text : fallback;
}

int64_t request_number(struct request *request, const char *key, int64_t most, int64_t fallback)
{
    const char *text = request_text(request, key, NULL);
    char *end;

    if (!text)
        return fallback;
    errno = 0;

    long long number = strtoll(text, &end, 10);

    if (end != text && !*end && !errno && number >= 0 && number <= most)
        return number;
    snprintf(request->mistake, sizeof request->mistake,
             "%s: expected a whole number from 0 to %lld", key, (long long)most);
    return fallback;
}

bool request_window(struct request *request, int64_t *from_ns, int64_t *to_ns)
{
    *from_ns = request_number(request, "from", LATEST_NS, 0);
    *to_ns = request_number(request, "to", LATEST_NS, LATEST_NS);
    if (*from_ns > *to_ns)
        strcpy(request->mistake, "from is after to");
    return request_text(request, "from", NULL) || request_text(request, "to", NULL);
}

static enum MHD_Result send_response(struct MHD_Connection *connection, unsigned status,
                                     const char *type, struct MHD_Response *response)
{
    if (!response)
        return MHD_NO;
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
    MHD_add_response_header(response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
    MHD_add_response_header(response, "Referrer-Policy", "no-referrer");
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    MHD_add_response_header(response, "X-Frame-Options", "DENY");

    enum MHD_Result result = MHD_queue_response(connection, status, response);

    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result refuse(struct MHD_Connection *connection, unsigned status, const char *why)
{
    return send_response(
        connection, status, "text/plain; charset=utf-8",
        MHD_create_response_from_buffer(strlen(why), (void *)why, MHD_RESPMEM_MUST_COPY));
}

static void make_line(struct answer *answer)
{
    struct json json = {.buffer = &answer->line};

    answer->line.size = answer->sent = 0;
    json_begin_object(&json, NULL);
    answer->has_more = answer->type->step(answer->state, &json);
    json_end_object(&json);
    json_end_line(&json);
    if (answer->line.failed) {
        evlog_buffer_free(&answer->line);
        append_text(&answer->line, "{\"error\":\"out of memory\"}\n");
        answer->has_more = false;
    }
}

static ssize_t read_answer(void *context, uint64_t position, char *to, size_t room)
{
    struct answer *answer = context;

    (void)position;
    if (answer->sent == answer->line.size && answer->has_more)
        make_line(answer);

    size_t left = answer->line.size - answer->sent, size = left < room ? left : room;

    if (!size)
        return MHD_CONTENT_READER_END_OF_STREAM;
    memcpy(to, answer->line.data + answer->sent, size);
    answer->sent += size;
    return (ssize_t)size;
}

static void free_answer(void *context)
{
    struct answer *answer = context;

    if (answer->state && answer->type->release)
        answer->type->release(answer->state);
    free(answer->state);
    evlog_buffer_free(&answer->line);
    free(answer);
}

static enum MHD_Result send_answer(struct request *request, const struct answer_type *type)
{
    struct answer *answer = malloc(sizeof *answer);
    struct MHD_Response *response = NULL;

    if (!answer)
        return MHD_NO;
    *answer = (struct answer){type, calloc(1, type->size), .has_more = true};
    if (answer->state)
        type->start(answer->state, request);
    if (answer->state && !*request->mistake)
        response = MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, PIECE_SIZE, read_answer,
                                                     answer, free_answer);
    if (response)
        return send_response(request->connection, MHD_HTTP_OK, "application/x-ndjson", response);
    free_answer(answer);
    return *request->mistake ? refuse(request->connection, MHD_HTTP_BAD_REQUEST, request->mistake)
                             : MHD_NO;
}

static enum MHD_Result send_page(struct MHD_Connection *connection, const struct command *command)
{
    struct buffer page = {0};
    struct json json = {.buffer = &page, .in_html = true};

    append_page_start(&page, true);
    json_begin_object(&json, NULL);
    write_command(&json, command);
    json_bool(&json, "is_served", true);
    json_end_object(&json);
    append_page_end(&page);

    struct MHD_Response *response =
        page.failed ? NULL
                    : MHD_create_response_from_buffer(page.size, page.data, MHD_RESPMEM_MUST_COPY);

    evlog_buffer_free(&page);
    return send_response(connection, MHD_HTTP_OK, "text/html; charset=utf-8", response);
}

/* Another site's page can reach loopback under that site's own name. Any port allows a tunnel. */
static bool is_own_host(const char *host)
{
    size_t size = host ? strcspn(host, ":") : 0;

    return size == strlen("localhost") && !host[size + strspn(host + size, ":0123456789")] &&
           (strncmp(host, "127.0.0.1", size) == 0 || strncasecmp(host, "localhost", size) == 0);
}

/* What follows "/SECRET/", or NULL. The time that it takes tells nothing of the secret. */
static const char *after_secret(const char *secret, const char *url)
{
    size_t size = strlen(secret);
    unsigned difference = 0;

    if (strlen(url) < size + 2 || url[0] != '/' || url[size + 1] != '/')
        return NULL;
    for (size_t i = 0; i < size; i++)
        difference |= (unsigned char)(url[i + 1] ^ secret[i]);
    return difference ? NULL : url + size + 2;
}

static enum MHD_Result send_to_page(struct MHD_Connection *connection, const struct server *server)
{
    struct MHD_Response *response = MHD_create_response_from_buffer(0, "", MHD_RESPMEM_PERSISTENT);
    char path[sizeof server->secret + 2];

    snprintf(path, sizeof path, "/%s/", server->secret);
    if (response)
        MHD_add_response_header(response, MHD_HTTP_HEADER_LOCATION, path);
    return send_response(connection, MHD_HTTP_SEE_OTHER, "text/plain", response);
}

static enum MHD_Result serve(void *context, struct MHD_Connection *connection, const char *url,
                             const char *method, const char *version, const char *upload,
                             size_t *upload_size, void **seen)
{
    struct server *server = context;
    const char *path = after_secret(server->secret, url);

    (void)version, (void)upload;
    if (!is_own_host(MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Host")))
        return refuse(connection, MHD_HTTP_FORBIDDEN, "this server is 127.0.0.1 or localhost");
    if (after_secret(server->ticket, url) && !atomic_exchange(&server->ticket_is_used, true))
        return send_to_page(connection, server);
    if (!path)
        return refuse(connection, MHD_HTTP_FORBIDDEN, "open the whole URL that evlog-view printed");
    if (strcmp(method, MHD_HTTP_METHOD_GET) != 0)
        return refuse(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "only GET is served");

    /* An answer that is given before the whole request has been read ends the connection. */
    if (!*seen || *upload_size) {
        *seen = server;
        *upload_size = 0;
        return MHD_YES;
    }
    if (!*path)
        return send_page(connection, server->index->command);
    for (size_t i = 0; i < sizeof answer_types / sizeof(void *); i++)
        if (strcmp(path, answer_types[i]->path) == 0)
            return send_answer(&(struct request){server->index, .connection = connection},
                               answer_types[i]);
    return refuse(connection, MHD_HTTP_NOT_FOUND, "there is nothing at this path");
}

enum status server_start(struct server *server, struct index *index, uint16_t port)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    uint8_t secrets[2][SECRET_BYTES];

    *server = (struct server){.index = index};
    if (getrandom(secrets, sizeof secrets, 0) != sizeof secrets)
        return report_failure("cannot make a secret: %s", strerror(errno));
    put_hex_bytes(server->secret, secrets[0], SECRET_BYTES);
    put_hex_bytes(server->ticket, secrets[1], SECRET_BYTES);

    /* With poll(), descriptors may be as many as the inputs of a process tree take. */
    server->daemon = MHD_start_daemon(MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION,
                                      port, NULL, NULL, serve, server, MHD_OPTION_SOCK_ADDR,
                                      &address, MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS,
                                      MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, MHD_OPTION_END);
    if (!server->daemon)
        return report_failure("cannot listen on port %u: %s", port, strerror(errno));
    server->port = MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_BIND_PORT)->port;
    snprintf(server->url, sizeof server->url, "http://127.0.0.1:%u/%s/", server->port,
             server->secret);
    snprintf(server->ticket_url, sizeof server->ticket_url, "http://127.0.0.1:%u/%s/", server->port,
             server->ticket);
    return STATUS_DONE;
}

void server_stop(struct server *server)
{
    MHD_stop_daemon(server->daemon);
}
