#include "base/pages.h"

#include <sys/mman.h>

#define HUGE_PAGE_SIZE (2 << 20)

void *evlog_pages_new(size_t size)
{
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (pages == MAP_FAILED)
        return NULL;
    /* Large areas are sized for the worst case, and most of each is never touched. */
    if (size >= HUGE_PAGE_SIZE)
        madvise(pages, size, MADV_NOHUGEPAGE);
    return pages;
}

void evlog_pages_free(void *pages, size_t size)
{
    if (pages)
        munmap(pages, size);
}
