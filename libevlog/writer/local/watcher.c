/*
 * A process ends with its last thread, and the library's must not count. The watcher ends it when
 * only those are left. It is the one thread of the library that shares the host's descriptors,
 * since exit() has to flush the host's streams.
 */
#include "writer/buffers/thread.h"
#include "writer/local/keeper_state.h"

#include <stdlib.h>

/* The library may have been loaded by another thread, and then is not told when main leaves. */
#define LOOK_NS SECOND
#define LOOK_AFTER_MAIN_NS (20 * MILLISECOND)

void *evlog_watcher_run(void *own_thread)
{
    struct keeper *keeper = ((struct own_thread *)own_thread)->keeper;
    const struct session *session = keeper->session;

    evlog_crew_begin_thread(own_thread, "evlog-watcher");
    keeper->crew.is_watched = true;
    wake(&evlog_process.changed);
    while (!session->is_closing) {
        evlog_wait(NULL, &keeper->crew.watcher_called,
                   evlog_process.main_has_left ? LOOK_AFTER_MAIN_NS : LOOK_NS);

        /*
         * This count must not be too high, or the host's last thread would be taken for one of ours
         * and the process ended. If it is too low, the exit only waits for the next check.
         */
        unsigned ours = keeper->crew.threads_seen;
        evlog_unlock(NULL);

        bool is_abandoned = evlog_system_only_ours_remain(ours);

        evlog_lock(NULL);
        if (is_abandoned && session_is_open(session)) {
            evlog_unlock(NULL);
            evlog_thread_mute(false);
            exit(0);
        }
    }
    evlog_crew_end_thread(own_thread);
    return NULL;
}
