#include "base/pages.h"

#include <stdbool.h>
#include <sys/mman.h>
#include <sys/resource.h>

#define SMALLEST_PAGE_SIZE 4096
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

/* Returns whether they were locked, and against a limit. */
static bool unlock(void *pages, size_t size)
{
    struct rlimit limit;

    /* Only locked pages refuse this advice. A sandbox may forbid munlock() to other hosts. */
    return madvise(pages, size, MADV_DONTNEED) && !getrlimit(RLIMIT_MEMLOCK, &limit) &&
           limit.rlim_cur != RLIM_INFINITY && !munlock(pages, size);
}

void evlog_pages_unlock(void *pages, size_t size)
{
    unlock(pages, size);
}

void *evlog_pages_new_unlocked(size_t size)
{
    /* A whole page, since ThreadSanitizer takes only the bytes that were asked for as new. */
    const size_t page = SMALLEST_PAGE_SIZE;
    void *first = evlog_pages_new(page);

    if (first && size <= page) {
        unlock(first, page);
        return first;
    }

    /* The whole might not fit the limit even for a moment, but one page can be stretched. */
    void *pages =
        first && unlock(first, page) ? mremap(first, page, size, MREMAP_MAYMOVE) : MAP_FAILED;
    if (pages != MAP_FAILED)
        return pages;
    evlog_pages_free(first, page);
    return evlog_pages_new(size);
}

void evlog_pages_free(void *pages, size_t size)
{
    if (pages)
        munmap(pages, size);
}
