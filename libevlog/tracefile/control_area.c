#include "tracefile/control_area.h"

#include "base/pages.h"
#include "base/system.h"
#include "format/live.h"
#include "tracefile/inspect.h"
#include "tracefile/live_label.h"

#include <linux/futex.h>
#include <sys/mman.h>

#define BELL_OFFSET CONTROL_OFFSET
#define REQUEST_OFFSET (BELL_OFFSET + 64)
#define REPLY_OFFSET (REQUEST_OFFSET + sizeof(struct control_request))
#define MAPPED_SIZE (BELL_OFFSET + sizeof(uint32_t))

/* The tool may be of another release than the program. */
#define CONTROL_VERSION ((uint32_t)(1U << 28 | sizeof(struct control_reply)))

/* While the file is too short to have a bell, this is how often a sleeper looks. */
#define DEAF_SLEEP_NS (20 * MILLISECOND)

_Static_assert(sizeof(struct live_header) <= CONTROL_OFFSET && CONTROL_END <= LIVE_LABEL_OFFSET &&
                   REPLY_OFFSET + sizeof(struct control_reply) <= CONTROL_END,
               "the area lies in the unused middle of a live file's first chunk");

bool evlog_control_area_init(struct control_area *area)
{
    *area = (struct control_area){-1, evlog_pages_new(MAPPED_SIZE)};
    return area->pages != NULL;
}

static bool map(const struct control_area *area, int flags)
{
    bool is_mapped = SYSTEM(mmap, area->pages, MAPPED_SIZE, PROT_READ | PROT_WRITE,
                            flags | MAP_FIXED, area->fd, 0L) >= 0;

    /* A child that had the mapping would keep the file's lock. */
    SYSTEM(madvise, area->pages, MAPPED_SIZE, MADV_DONTFORK);
    return is_mapped;
}

void evlog_control_area_use(struct control_area *area, int fd)
{
    evlog_system_close(&area->fd);
    area->fd = fd < 0 ? -1 : fd;
    if (fd >= 0 && map(area, MAP_SHARED))
        return;
    evlog_system_close(&area->fd);
    map(area, MAP_PRIVATE | MAP_ANONYMOUS);
}

void evlog_control_area_free(struct control_area *area)
{
    if (area->pages)
        evlog_system_close(&area->fd);
    evlog_pages_free(area->pages, MAPPED_SIZE);
    area->pages = NULL;
}

uint32_t evlog_control_area_ticket(const struct control_area *area)
{
    uint32_t ticket = 0;

    if (area->fd < 0)
        return __atomic_load_n((uint32_t *)(area->pages + BELL_OFFSET), __ATOMIC_SEQ_CST);
    evlog_inspect_read(area->fd, &ticket, sizeof ticket, BELL_OFFSET);
    return ticket;
}

void evlog_control_area_sleep(const struct control_area *area, uint32_t ticket, int64_t timeout_ns)
{
    struct timespec timeout = {timeout_ns / SECOND, timeout_ns % SECOND};

    if (SYSTEM(futex, area->pages + BELL_OFFSET, FUTEX_WAIT, ticket, &timeout, NULL, 0) == -EFAULT)
        SYSTEM(nanosleep, &(struct timespec){.tv_nsec = DEAF_SLEEP_NS}, NULL);
}

void evlog_control_area_ring(const struct control_area *area)
{
    const uint8_t *bell = area->pages + BELL_OFFSET;
    int saved = errno;

    /* The kernel adds 1 to the word, so a page that has gone gives an error and no signal. */
    SYSTEM(futex, bell, FUTEX_WAKE_OP, INT_MAX, 0L, bell,
           FUTEX_OP(FUTEX_OP_ADD, 1, FUTEX_OP_CMP_EQ, 0));
    errno = saved;
}

static uint32_t checksum_of(const struct control_head *head, size_t size)
{
    return evlog_checksum(0, (const uint8_t *)head + sizeof head->checksum,
                          size - sizeof head->checksum);
}

static int put(const struct control_area *area, struct control_head *head, size_t size,
               uint64_t offset)
{
    head->version = CONTROL_VERSION;
    head->checksum = checksum_of(head, size);

    long written = SYSTEM(pwrite64, area->fd, head, size, offset);
    evlog_control_area_ring(area);
    return written < 0 ? (int)written : 0;
}

static bool get(const struct control_area *area, struct control_head *head, size_t size,
                uint64_t offset)
{
    return area->fd >= 0 && evlog_inspect_read(area->fd, head, size, offset) == size &&
           head->version == CONTROL_VERSION && head->checksum == checksum_of(head, size);
}

int evlog_control_put_request(const struct control_area *area, struct control_request *request)
{
    return put(area, &request->head, sizeof *request, REQUEST_OFFSET);
}

int evlog_control_put_reply(const struct control_area *area, struct control_reply *reply)
{
    return put(area, &reply->head, sizeof *reply, REPLY_OFFSET);
}

bool evlog_control_get_request(const struct control_area *area, struct control_request *request)
{
    bool is_sound = get(area, &request->head, sizeof *request, REQUEST_OFFSET);

    request->text[sizeof request->text - 1] = 0;
    return is_sound;
}

bool evlog_control_get_reply(const struct control_area *area, struct control_reply *reply)
{
    bool is_sound = get(area, &reply->head, sizeof *reply, REPLY_OFFSET);

    reply->text[sizeof reply->text - 1] = 0;
    return is_sound;
}
