#include "common/behind.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

struct behind {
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

static void set_flag(struct behind *behind, bool *flag, bool value)
{
    pthread_mutex_lock(&behind->lock);
    *flag = value;
    pthread_mutex_unlock(&behind->lock);
    pthread_cond_broadcast(&behind->changed);
}

static bool await_work(struct behind *behind)
{
    pthread_mutex_lock(&behind->lock);
    while (!behind->is_busy && !behind->is_stopping)
        pthread_cond_wait(&behind->changed, &behind->lock);

    bool has_work = behind->is_busy;
    pthread_mutex_unlock(&behind->lock);
    return has_work;
}

static void *work(void *argument)
{
    struct behind *behind = argument;

    while (await_work(behind)) {
        behind->error = write_buffer(behind->fd, &behind->buffer);
        set_flag(behind, &behind->is_busy, false);
    }
    return NULL;
}

struct behind *behind_start(int fd)
{
    struct behind *behind = malloc(sizeof *behind);

    if (!behind)
        return NULL;
    *behind = (struct behind){
        .fd = fd, .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    if (pthread_create(&behind->worker, NULL, work, behind) == 0)
        return behind;
    free(behind);
    return NULL;
}

int behind_wait(struct behind *behind)
{
    pthread_mutex_lock(&behind->lock);
    while (behind->is_busy)
        pthread_cond_wait(&behind->changed, &behind->lock);
    pthread_mutex_unlock(&behind->lock);
    return behind->error;
}

int behind_write(struct behind *behind, struct buffer *buffer)
{
    int error = behind_wait(behind);

    if (!error) {
        struct buffer empty = behind->buffer;

        behind->buffer = *buffer;
        *buffer = empty;
        set_flag(behind, &behind->is_busy, true);
    }
    buffer->size = 0;
    return error;
}

void behind_stop(struct behind *behind)
{
    set_flag(behind, &behind->is_stopping, true);
    pthread_join(behind->worker, NULL);
    evlog_buffer_free(&behind->buffer);
    free(behind);
}
