#include "record/library.h"

#include "common/report.h"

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

bool library_find(char path[PATH_MAX])
{
    /* Relative to the executable: in a build, and once installed. */
    static const char *const folders[] = {"record/preload", INSTALLED_PRELOAD_FOLDER};
    char self[PATH_MAX];
    char candidate[2 * PATH_MAX];

    if (!realpath("/proc/self/exe", self)) {
        report("cannot find its own executable in /proc: %s", strerror(errno));
        return false;
    }
    *strrchr(self, '/') = '\0';
    for (size_t i = 0; i < sizeof folders / sizeof *folders; i++) {
        snprintf(candidate, sizeof candidate, "%s/%s/" LIBRARY, self, folders[i]);
        if (realpath(candidate, path))
            return avoid_separators(path);
    }
    report("cannot find its library %s: %s", candidate, strerror(errno));
    return false;
}
