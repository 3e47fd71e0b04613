#include "record/library.h"

#include "common/report.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LIBRARY "libevlog-record.so"

/* LD_PRELOAD has no way to quote these, so such a folder is named by a descriptor of it. */
static bool avoid_separators(char path[PATH_MAX])
{
    int folder;

    if (!strpbrk(path, " :"))
        return true;
    *strrchr(path, '/') = '\0';
    folder = open(path, O_PATH | O_CLOEXEC);
    if (folder < 0) {
        report("cannot open %s: %s", path, strerror(errno));
        return false;
    }
    snprintf(path, PATH_MAX, "/proc/%d/fd/%d/" LIBRARY, getpid(), folder);
    return true;
}

static void add_library(struct libraries *libraries, const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);

    if (fd >= 0)
        libraries->fds[libraries->count++] = fd;
}

static void open_all(struct libraries *libraries, const char *self, const char *libevlog_folder)
{
    const void *zstd = dlsym(RTLD_DEFAULT, "ZSTD_versionNumber");
    char path[2 * PATH_MAX];
    Dl_info module;

    add_library(libraries, libraries->preload_path);
    snprintf(path, sizeof path, "%s/%s/" LIBEVLOG_SONAME, self, libevlog_folder);
    add_library(libraries, path);
    if (zstd && dladdr(zstd, &module))
        add_library(libraries, module.dli_fname);
}

bool libraries_find(struct libraries *libraries)
{
    /* Relative to the executable: in a build, and once installed. */
    static const struct {
        const char *preload;
        const char *libevlog;
    } folders[] = {{"record/preload", "../libevlog"},
                   {INSTALLED_PRELOAD_FOLDER, INSTALLED_PRELOAD_FOLDER "/.."}};
    char self[PATH_MAX];
    char candidate[2 * PATH_MAX];

    if (!realpath("/proc/self/exe", self)) {
        report("cannot find its own executable in /proc: %s", strerror(errno));
        return false;
    }
    *strrchr(self, '/') = '\0';
    for (size_t i = 0; i < sizeof folders / sizeof *folders; i++) {
        snprintf(candidate, sizeof candidate, "%s/%s/" LIBRARY, self, folders[i].preload);
        if (realpath(candidate, libraries->preload_path)) {
            open_all(libraries, self, folders[i].libevlog);
            return avoid_separators(libraries->preload_path);
        }
    }
    report("cannot find its library %s: %s", candidate, strerror(errno));
    return false;
}
