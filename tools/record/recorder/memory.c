#include "record/recorder/memory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>

#define FIRST_WINDOW_SIZE ((uint64_t)1 << 20)

static void *map(int fd, size_t size, uint64_t offset)
{
    void *address = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t)offset);

    return address == MAP_FAILED ? NULL : address;
}

void *sealed_memory_new(int *fd, uint64_t size, size_t mapped_size, bool is_read_only)
{
    int seals =
        F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL | (is_read_only ? F_SEAL_FUTURE_WRITE : 0);
    void *address = NULL;

    *fd = memfd_create("evlog", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (*fd >= 0 && ftruncate(*fd, (off_t)size) == 0 && (address = map(*fd, mapped_size, 0)) &&
        fcntl(*fd, F_ADD_SEALS, seals) < 0) {
        munmap(address, mapped_size);
        return NULL;
    }
    return address;
}

static uint64_t window_start(unsigned window)
{
    return window ? FIRST_WINDOW_SIZE << (window - 1) : 0;
}

static size_t window_size(unsigned window)
{
    return window ? window_start(window) : FIRST_WINDOW_SIZE;
}

bool process_memory_new(struct process_memory *memory)
{
    struct rlimit file_size;

    /* The limit on the size of files holds for this memory too. The exchange takes one segment. */
    *memory = (struct process_memory){.fd = -1, .segments = MAX_SEGMENTS};
    if (getrlimit(RLIMIT_FSIZE, &file_size) == 0 &&
        file_size.rlim_cur / SEGMENT_SIZE <= MAX_SEGMENTS)
        memory->segments = file_size.rlim_cur < 2 * (rlim_t)SEGMENT_SIZE
                               ? 1
                               : file_size.rlim_cur / SEGMENT_SIZE - 1;
    memory->windows[0] = sealed_memory_new(&memory->fd, (memory->segments + 1) * SEGMENT_SIZE,
                                           FIRST_WINDOW_SIZE, false);
    memory->exchange = (struct exchange *)memory->windows[0];
    return memory->exchange != NULL;
}

void process_memory_free(struct process_memory *memory)
{
    for (unsigned window = 0; window < MEMORY_WINDOWS; window++)
        if (memory->windows[window])
            munmap(memory->windows[window], window_size(window));
    evlog_system_close(&memory->fd);
}

struct chunk_header *process_memory_chunk(struct process_memory *memory, uint32_t number)
{
    uint64_t offset = SEGMENT_SIZE + (uint64_t)number * CHUNK_SMALL;
    unsigned window = 0;

    if (number / CHUNKS_IN_SEGMENT >= memory->segments)
        return NULL;
    while (offset >= window_start(window + 1))
        window++;
    if (!memory->windows[window])
        memory->windows[window] = map(memory->fd, window_size(window), window_start(window));
    if (!memory->windows[window])
        return NULL;
    return (struct chunk_header *)(memory->windows[window] + (offset - window_start(window)));
}
