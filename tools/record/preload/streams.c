/*
 * The reads and writes that stdio makes for fread(), printf() and the like. They reach the kernel
 * from within libc, past the wrappers, but through a table of functions that every FILE points to.
 */
#include "call.h"
#include "modules.h"

#include <stdio.h>

/* The pointers in such a table. */
#define TABLE_SIZE 21

#define SMALLEST_PAGE 4096

ssize_t _IO_file_read(FILE *stream, void *to, ssize_t size);
ssize_t _IO_file_write(FILE *stream, const void *from, ssize_t size);

static ssize_t read_stream(FILE *stream, void *to, ssize_t size)
{
    CALL call = begin_call_on_fd(is_on(GROUP_FILES), "stdio read", EVLOG_WAIT_IO, OWN_SITE,
                                 stream->_fileno);
    ssize_t result = REAL(_IO_file_read)(stream, to, size);

    call.error = result < 0 ? errno : 0;
    set_result(&call, "stdio read", OWN_SITE, EVLOG_RECORDING_BYTES, result < 0 ? 0 : result);
    return result;
}

/* It goes on until all is written or a write fails. */
static ssize_t write_stream(FILE *stream, const void *from, ssize_t size)
{
    CALL call = begin_call_on_fd(is_on(GROUP_FILES), "stdio write", EVLOG_WAIT_IO, OWN_SITE,
                                 stream->_fileno);
    ssize_t result = REAL(_IO_file_write)(stream, from, size);

    call.error = result < size ? errno : 0;
    set_result(&call, "stdio write", OWN_SITE, EVLOG_RECORDING_BYTES, result);
    return result;
}

void wrap_streams(void)
{
    if (!is_on(GROUP_FILES | HAS_SWITCHED))
        return;

    const struct link_map *libc = libc_module();
    void **tables[] = {find_export(libc, "_IO_file_jumps"), find_export(libc, "_IO_wfile_jumps")};
    void **open_slot = NULL; /* in the page that is writable */

    for (size_t i = 0; tables[0] && tables[1] && i < COUNT_OF(tables) * TABLE_SIZE; i++) {
        void **slot = &tables[i / TABLE_SIZE][i % TABLE_SIZE];
        void *wrapper = *slot == (void *)REAL(_IO_file_read)    ? (void *)read_stream
                        : *slot == (void *)REAL(_IO_file_write) ? (void *)write_stream
                                                                : NULL;

        if (wrapper && ((uintptr_t)slot ^ (uintptr_t)open_slot) >= SMALLEST_PAGE) {
            if (open_slot)
                set_writable(libc, open_slot, false);
            if (!set_writable(libc, open_slot = slot, true))
                return;
        }
        if (wrapper)
            *slot = wrapper;
    }
    if (open_slot)
        set_writable(libc, open_slot, false);
}
