/*
 * A pool of threads compresses the files of a folder in memory, and writes nothing but its trace.
 * It shows phases, described messages, counters, tasks, text and a traced lock.
 */
#include <evlog.h>
#include <evlog/mutex.h>

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zstd.h>

enum {
    WORKERS = 3,
    QUEUE_SIZE = 16,
    CHUNK_SIZE = 1 << 17,
    LEVEL = 5
};

struct job {
    uint64_t id;
    char *path;
};

/* The payload of the message "sizes". */
struct sizes {
    uint64_t bytes;
    uint64_t compressed;
};

struct worker {
    pthread_t thread;
    char name[16];
    ZSTD_CCtx *context;
    uint64_t files;
    struct sizes total;
    char input[CHUNK_SIZE];
    char output[ZSTD_COMPRESSBOUND(CHUNK_SIZE)];
};

static struct {
    struct evlog_mutex lock; /* guards the rest */
    pthread_cond_t has_room;
    pthread_cond_t has_job;
    struct job jobs[QUEUE_SIZE];
    uint64_t added;
    uint64_t taken;
    bool closed;
} queue = {
    .lock = EVLOG_MUTEX_INITIALIZER("queue"),
    .has_room = PTHREAD_COND_INITIALIZER,
    .has_job = PTHREAD_COND_INITIALIZER,
};

static _Noreturn void fail(const char *what, int error)
{
    fprintf(stderr, "compress: %s: %s\n", what, strerror(error));
    exit(1);
}

static void add_job(const char *path)
{
    struct job job = {.path = strdup(path)};

    if (!job.path)
        fail(path, ENOMEM);
    evlog_mutex_lock(&queue.lock);
    while (queue.added - queue.taken == QUEUE_SIZE)
        evlog_cond_wait(&queue.has_room, &queue.lock);
    job.id = queue.added++;
    queue.jobs[job.id % QUEUE_SIZE] = job;
    evlog_task_begin("job", job.id);
    evlog_counter("queued", (int64_t)(queue.added - queue.taken));
    evlog_mutex_unlock(&queue.lock);
    pthread_cond_signal(&queue.has_job);
}

/* Returns false once the queue is closed and empty. */
static bool take_job(struct job *job)
{
    bool found;

    evlog_mutex_lock(&queue.lock);
    while (queue.taken == queue.added && !queue.closed)
        evlog_cond_wait(&queue.has_job, &queue.lock);
    found = queue.taken < queue.added;
    if (found) {
        *job = queue.jobs[queue.taken++ % QUEUE_SIZE];
        evlog_task_step("job", job->id);
        evlog_counter("queued", (int64_t)(queue.added - queue.taken));
    }
    evlog_mutex_unlock(&queue.lock);
    pthread_cond_signal(&queue.has_room);
    return found;
}

static void close_queue(void)
{
    evlog_mutex_lock(&queue.lock);
    queue.closed = true;
    evlog_mutex_unlock(&queue.lock);
    pthread_cond_broadcast(&queue.has_job);
}

static ssize_t read_chunk(struct worker *worker, int fd)
{
    EVLOG_SCOPE("read");
    return read(fd, worker->input, sizeof worker->input);
}

static size_t compress_chunk(struct worker *worker, size_t size)
{
    EVLOG_SCOPE("compress");
    size_t result = ZSTD_compressCCtx(worker->context, worker->output, sizeof worker->output,
                                      worker->input, size, LEVEL);

    /* The output has room for any input, so only memory can be short. */
    if (ZSTD_isError(result))
        fail("zstd", ENOMEM);
    return result;
}

static void compress_file(struct worker *worker, const char *path)
{
    struct sizes sizes = {0};
    ssize_t size = -1;
    int fd;

    evlog_begin_with("file", path, strlen(path));
    fd = open(path, O_RDONLY);
    while (fd >= 0 && (size = read_chunk(worker, fd)) > 0) {
        sizes.bytes += (uint64_t)size;
        sizes.compressed += compress_chunk(worker, (size_t)size);
    }
    if (size < 0) {
        evlog_printf("cannot read %s: errno %d", path, errno);
    } else {
        evlog_emit("sizes", &sizes, sizeof sizes);
        worker->files++;
        worker->total.bytes += sizes.bytes;
        worker->total.compressed += sizes.compressed;
    }
    if (fd >= 0)
        close(fd);
    evlog_end("file");
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    struct job job;

    evlog_thread_name(worker->name);
    worker->context = ZSTD_createCCtx();
    if (!worker->context)
        fail("zstd", ENOMEM);
    while (take_job(&job)) {
        compress_file(worker, job.path);
        evlog_task_end("job", job.id);
        free(job.path);
    }
    ZSTD_freeCCtx(worker->context);
    return NULL;
}

static int visit(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)place;
    if (type == FTW_F && S_ISREG(status->st_mode))
        add_job(path);
    return 0;
}

static void scan(const char *folder)
{
    EVLOG_SCOPE("scan");
    /* The walk follows no link, so one that names the folder itself is resolved first. */
    char *resolved = realpath(folder, NULL);

    if (!resolved || nftw(resolved, visit, 16, FTW_PHYS) < 0)
        fail(folder, errno);
    free(resolved);
}

int main(int argc, char **argv)
{
    static struct worker workers[WORKERS];
    struct sizes total = {0};
    uint64_t files = 0;

    if (argc != 3) {
        fputs("Usage: compress FOLDER TRACE\n", stderr);
        return 2;
    }
    if (evlog_open(argv[2], NULL) < 0) {
        fprintf(stderr, "compress: %s\n", evlog_error());
        return 1;
    }
    evlog_thread_name("main");
    evlog_describe("file", "char path[]");
    evlog_describe("sizes", "u64 bytes, u64 compressed");

    for (int i = 0; i < WORKERS; i++) {
        snprintf(workers[i].name, sizeof workers[i].name, "worker-%d", i);
        int error = pthread_create(&workers[i].thread, NULL, work, &workers[i]);
        if (error)
            fail("cannot start a thread", error);
    }
    scan(argv[1]);
    close_queue();
    for (int i = 0; i < WORKERS; i++) {
        pthread_join(workers[i].thread, NULL);
        files += workers[i].files;
        total.bytes += workers[i].total.bytes;
        total.compressed += workers[i].total.compressed;
    }
    printf("%llu files, %.1f MB, compressed to %.1f MB\n", (unsigned long long)files,
           (double)total.bytes / 1e6, (double)total.compressed / 1e6);

    if (evlog_close() < 0) {
        fprintf(stderr, "compress: %s\n", evlog_error());
        return 1;
    }
    return 0;
}
