/* Decides whether and how the libraries go with a program. The loader must never fail on them. */
#include "launch.h"
#include "modules.h"
#include "sandbox.h"

#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

/* This leaves out the capabilities that the exec will drop. */
static bool is_readable(const char *path)
{
    return KERNEL(faccessat, AT_FDCWD, (long)path, R_OK) == 0;
}

/* Only open() meets what a security module forbids. */
static bool can_load(const char *path)
{
    long fd = is_readable(path) ? KERNEL(openat, AT_FDCWD, (long)path, O_RDONLY | O_CLOEXEC) : -1;

    return fd >= 0 && KERNEL(close, fd) == 0;
}

static bool can_load_by_paths(void)
{
    const struct link_map *modules[EVLOG_RECORDING_LIBRARIES] = {
        own_module(), evlog_module(), module_of(find_next("ZSTD_versionNumber"))};

    for (size_t i = 0; i < EVLOG_RECORDING_LIBRARIES; i++)
        if (modules[i] &&
            (passed_descriptor(modules[i]->l_name) >= 0 || !is_readable(modules[i]->l_name)))
            return false;
    return can_load(own_module()->l_name);
}

bool needs_passage(void)
{
    return is_on(RECORDING) && (needs_connection || !can_load_by_paths());
}

static void close_libraries(const struct launch *launch)
{
    for (size_t i = 0; i < launch->library_count; i++)
        KERNEL(close, launch->libraries[i]);
}

/* The loader opens nothing but paths, so this takes a /proc. */
static bool pass_libraries(struct launch *launch, enum passage passage)
{
    bool is_passed = (launch->library_count = evlog_recording_libraries_(launch->libraries));

    for (size_t i = 0; i < launch->library_count; i++) {
        long moved = KERNEL(fcntl, launch->libraries[i], F_DUPFD, FIRST_PASSED_DESCRIPTOR);
        char path[PASSED_PATH_SIZE];

        if (moved >= 0) {
            KERNEL(close, launch->libraries[i]);
            launch->libraries[i] = (int)moved;
        }
        add_passed_path(path, launch->libraries[i]);
        is_passed = is_passed && can_load(path) &&
                    (passage == PASSES_ALL ||
                     (passage == PASSES_OURS && moved >= 0 && moved <= LAST_PASSED_DESCRIPTOR));
    }
    if (!is_passed) {
        close_libraries(launch);
        launch->library_count = 0;
    }
    return is_passed;
}

static void report_program(int at, const char *path)
{
    char *whole = map_memory(PATH_MAX);

    if (whole && at != AT_FDCWD && *path != '/') {
        char link[PASSED_PATH_SIZE];

        add_passed_path(link, at);

        long length = KERNEL(readlinkat, AT_FDCWD, (long)link, (long)whole, PATH_MAX - 2);
        char *end = whole + (length > 0 ? length : 0);
        add_text(add_text(end, whole + PATH_MAX, *path ? "/" : ""), whole + PATH_MAX, path);
    } else if (whole) {
        add_path(whole, whole + PATH_MAX, path + (path[0] == '.' && path[1] == '/' ? 2 : 0));
    }
    evlog_recording_runs_(whole ? whole : path);
    if (whole)
        KERNEL(munmap, (long)whole, PATH_MAX);
}

static void set_inherited(int fd, bool is_inherited)
{
    if (fd >= 0)
        KERNEL(fcntl, fd, F_SETFD, is_inherited ? 0 : FD_CLOEXEC);
}

struct launch begin_launch(int at, const char *path, char *const *environment, enum passage passage)
{
    bool is_recording = is_on(RECORDING);
    struct launch launch = {.way = LAUNCH_LEFT_OUT};

    if (!path || !is_of_this_recording(environment))
        return (struct launch){.way = LAUNCH_UNTOUCHED};
    /* With that variable the loader only lists the libraries, for ldd. */
    if (!is_recording || find_value(environment, "LD_TRACE_LOADED_OBJECTS="))
        return launch;

    enum program_kind kind = inspect_program(at, path);
    /* The program may have closed it by some means that no wrapper sees. */
    int held = needs_connection ? evlog_recording_hold_connection_() : -1;
    bool reaches_recorder = !needs_connection || (held >= 0 && passage != PASSES_NONE);

    if (kind != PROGRAM_CLOSED && reaches_recorder &&
        (can_load_by_paths() || (kind != PROGRAM_STATIC && pass_libraries(&launch, passage))))
        launch.way = LAUNCH_FOLLOWED;
    set_inherited(held, launch.way == LAUNCH_FOLLOWED);
    if (kind == PROGRAM_STATIC || (kind != PROGRAM_MISSING && launch.way != LAUNCH_FOLLOWED))
        report_program(at, path);
    return launch;
}

void end_launch(const struct launch *launch)
{
    close_libraries(launch);
    if (launch->way == LAUNCH_LEFT_OUT)
        set_inherited(held_connection(), true);
}
