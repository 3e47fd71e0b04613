#include "common/background_writer.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

struct background_writer {
    int fd;
    pthread_t worker;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool is_busy;
    bool is_stopping;
    struct buffer buffer;
    int error; /* of the last write; owned like the buffer */
};

int write_buffer(int fd, struct buffer *buffer)
{
    int error = 0;

    for (size_t done = 0; done < buffer->size && !error;) {
        ssize_t written = write(fd, buffer->data + done, buffer->size - done);

        if (written >= 0)
            done += (size_t)written;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            error = errno;
    }
    buffer->size = 0;
    return error;
}

static void set_flag(struct background_writer *writer, bool *flag, bool value)
{
    pthread_mutex_lock(&writer->lock);
    *flag = value;
    pthread_mutex_unlock(&writer->lock);
    pthread_cond_broadcast(&writer->changed);
}

static bool await_work(struct background_writer *writer)
{
    pthread_mutex_lock(&writer->lock);
    while (!writer->is_busy && !writer->is_stopping)
        pthread_cond_wait(&writer->changed, &writer->lock);

    bool has_work = writer->is_busy;
    pthread_mutex_unlock(&writer->lock);
    return has_work;
}

static void *work(void *argument)
{
    struct background_writer *writer = argument;

    while (await_work(writer)) {
        writer->error = write_buffer(writer->fd, &writer->buffer);
        set_flag(writer, &writer->is_busy, false);
    }
    return NULL;
}

struct background_writer *background_writer_start(int fd)
{
    struct background_writer *writer = malloc(sizeof *writer);

    if (!writer)
        return NULL;
    *writer = (struct background_writer){
        .fd = fd, .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    if (pthread_create(&writer->worker, NULL, work, writer) == 0)
        return writer;
    free(writer);
    return NULL;
}

int background_writer_wait(struct background_writer *writer)
{
    pthread_mutex_lock(&writer->lock);
    while (writer->is_busy)
        pthread_cond_wait(&writer->changed, &writer->lock);
    pthread_mutex_unlock(&writer->lock);
    return writer->error;
}

int background_writer_take(struct background_writer *writer, struct buffer *buffer)
{
    int error = background_writer_wait(writer);

    if (!error) {
        struct buffer empty = writer->buffer;

        writer->buffer = *buffer;
        *buffer = empty;
        set_flag(writer, &writer->is_busy, true);
    }
    buffer->size = 0;
    return error;
}

void background_writer_stop(struct background_writer *writer)
{
    set_flag(writer, &writer->is_stopping, true);
    pthread_join(writer->worker, NULL);
    evlog_buffer_free(&writer->buffer);
    free(writer);
}
