#include "base/system.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/stat.h>

#if __has_include(<sys/single_threaded.h>) /* from glibc 2.32 on */
#include <sys/single_threaded.h>
#define HAS_SINGLE_THREADED
#endif

#define CLOSE_RANGE_UNSHARED 2U

bool evlog_system_has_counter(void)
{
#if defined(__x86_64__)
    const char *counter = "tsc";
#elif defined(__aarch64__)
    const char *counter = "arch_sys_counter";
#else
    const char *counter = "";
#endif
    char source[32];

    return evlog_system_read_text(
               "/sys/devices/system/clocksource/clocksource0/current_clocksource", source,
               sizeof source) &&
           !strcmp(source, counter);
}

int64_t evlog_system_thread_cpu(uint32_t tid)
{
    return clock_ns(thread_cpu_clock(tid));
}

int64_t evlog_system_process_cpu(uint32_t pid)
{
    return clock_ns(pid ? (clockid_t)(~pid << 3 | 2) : CLOCK_PROCESS_CPUTIME_ID);
}

pid_t evlog_system_thread_id(void)
{
    return (pid_t)syscall(SYS_gettid);
}

bool evlog_system_is_single_threaded(void)
{
#ifdef HAS_SINGLE_THREADED
    return __libc_single_threaded;
#else
    struct stat tasks;

    /* The folder has two links of its own, and one for each thread. */
    return stat("/proc/self/task", &tasks) == 0 && tasks.st_nlink == 3;
#endif
}

bool evlog_system_thread_exists(uint32_t tid)
{
    return SYSTEM(tgkill, getpid(), tid, 0) != -ESRCH;
}

char evlog_system_thread_state(uint32_t tid)
{
    char path[48], text[64];

    snprintf(path, sizeof path, "/proc/self/task/%u/stat", tid);

    /* The state follows the thread's name, which is in brackets and may hold anything. */
    const char *end = evlog_system_read_text(path, text, sizeof text) ? strrchr(text, ')') : NULL;
    if (!end || !end[1])
        return 0;
    return end[2];
}

bool evlog_system_only_ours_remain(unsigned ours)
{
    struct stat tasks;
    char first;

    /* An ended main thread has no executable, but is still among the folder's 2 + n links. */
    return readlink("/proc/self/exe", &first, 1) < 0 && errno == ENOENT &&
           !stat("/proc/self/task", &tasks) && tasks.st_nlink == 2 + 1 + ours;
}

uint64_t evlog_system_process_start(void)
{
    char text[1024];

    /* The second field is the command, which may hold anything; the start time is the 22nd. */
    const char *at =
        evlog_system_read_text("/proc/self/stat", text, sizeof text) ? strrchr(text, ')') : NULL;
    for (int field = 2; at && field < 22; field++)
        at = strchr(at + 1, ' ');
    return at ? strtoull(at, NULL, 10) : 0;
}

void evlog_system_boot_id(uint8_t id[16])
{
    char text[40];

    memset(id, 0, 16);
    if (!evlog_system_read_text("/proc/sys/kernel/random/boot_id", text, sizeof text))
        return;
    for (size_t i = 0, digits = 0; text[i] && digits < 32; i++) {
        if (text[i] != '-') {
            int digit = text[i] <= '9' ? text[i] - '0' : text[i] - 'a' + 10;

            id[digits / 2] = (uint8_t)(id[digits / 2] << 4 | digit);
            digits++;
        }
    }
}

static int spared[2] = {-1, -1};

void evlog_system_spare_descriptors(int first, int second)
{
    spared[0] = first;
    spared[1] = second;
}

static void close_inherited(void *context, uint64_t fd)
{
    if ((int)fd != *(int *)context && (int)fd != spared[0] && (int)fd != spared[1])
        SYSTEM(close, fd);
}

void evlog_system_own_descriptors(void)
{
    int high = spared[0] > spared[1] ? spared[0] : spared[1];
    int low = spared[0] + spared[1] - high;

    if (SYSTEM(close_range, (unsigned)(high + 1), UINT_MAX, CLOSE_RANGE_UNSHARED) == 0) {
        if (high > low + 1)
            SYSTEM(close_range, (unsigned)(low + 1), (unsigned)(high - 1), 0U);
        if (low > 0)
            SYSTEM(close_range, 0U, (unsigned)(low - 1), 0U);
        return;
    }
    if (SYSTEM(unshare, CLONE_FILES) != 0)
        return;

    /* Before Linux 5.9 the table starts as a copy, which would hold the host's pipes open. */
    int folder = evlog_system_open(AT_FDCWD, "/proc/thread-self/fd", O_RDONLY | O_DIRECTORY);
    evlog_system_list_numbered(folder, NULL, "", close_inherited, &folder);
    evlog_system_close(&folder);
}

int evlog_system_open(int folder, const char *path, int flags)
{
    long fd;

    do
        fd = SYSTEM(openat, folder, path, flags | O_CLOEXEC | O_NOCTTY, 0600);
    while (fd == -EINTR);
    if (fd >= 0 && fd <= STDERR_FILENO) {
        long low = fd;

        fd = SYSTEM(fcntl, low, F_DUPFD_CLOEXEC, STDERR_FILENO + 1L);
        SYSTEM(close, low);
    }
    return (int)fd;
}

void evlog_system_close(int *fd)
{
    if (*fd >= 0)
        SYSTEM(close, *fd);
    *fd = -1;
}

bool evlog_system_read_text(const char *path, char *text, size_t size)
{
    int fd = evlog_system_open(AT_FDCWD, path, O_RDONLY);
    long length = fd < 0 ? 0 : SYSTEM(read, fd, text, size - 1);

    evlog_system_close(&fd);
    if (length <= 0)
        return false;
    text[length - (text[length - 1] == '\n')] = 0;
    return true;
}

bool evlog_system_list(int folder, const char *path, void (*visit)(void *context, const char *name),
                       void *context)
{
    _Alignas(struct dirent64) char entries[4096];
    int opened = path ? evlog_system_open(folder, path, O_RDONLY | O_DIRECTORY) : -1;
    long size;

    while ((size = SYSTEM(getdents64, path ? opened : folder, entries, sizeof entries)) > 0)
        for (long at = 0; at < size;
             at += (uint16_t)load32(entries + at + offsetof(struct dirent64, d_reclen)))
            visit(context, entries + at + offsetof(struct dirent64, d_name));
    evlog_system_close(&opened);
    return size == 0;
}

struct numbered_listing {
    const char *prefix;
    void (*visit)(void *context, uint64_t number);
    void *context;
};

static void visit_if_numbered(void *context, const char *name)
{
    const struct numbered_listing *listing = context;
    size_t size = strlen(listing->prefix);
    char *end;

    if (strncmp(name, listing->prefix, size) != 0 || name[size] < '0' || name[size] > '9')
        return;

    uint64_t number = strtoull(name + size, &end, 10);
    if (!*end)
        listing->visit(listing->context, number);
}

bool evlog_system_list_numbered(int folder, const char *path, const char *prefix,
                                void (*visit)(void *context, uint64_t number), void *context)
{
    return evlog_system_list(folder, path, visit_if_numbered,
                             &(struct numbered_listing){prefix, visit, context});
}
