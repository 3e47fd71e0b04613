/*
 * The reads and writes that stdio makes for fread(), printf() and the like. They reach the kernel
 * from within libc, past the wrappers, but through a table of functions that every FILE points to.
 */
#include "call.h"
#include "modules.h"

#include <stdio.h>

/* The pointers in such a table. */
#define TABLE_SIZE 21

ssize_t _IO_file_read(FILE *stream, void *to, ssize_t size);
ssize_t _IO_file_write(FILE *stream, const void *from, ssize_t size);

static ssize_t read_stream(FILE *stream, void *to, ssize_t size)
{
    CALL call = begin_call(is_on(GROUP_FILES), "stdio read", EVLOG_WAIT_IO);
    ssize_t result = REAL(_IO_file_read)(stream, to, size);

    call.error = result < 0 ? errno : 0;
    return result;
}

/* It goes on until all is written or a write fails. */
static ssize_t write_stream(FILE *stream, const void *from, ssize_t size)
{
    CALL call = begin_call(is_on(GROUP_FILES), "stdio write", EVLOG_WAIT_IO);
    ssize_t result = REAL(_IO_file_write)(stream, from, size);

    call.error = result < size ? errno : 0;
    return result;
}

static void wrap_table(const char *name)
{
    const struct link_map *libc = libc_module();
    void **table = find_export(libc, name);

    for (size_t i = 0; table && i < TABLE_SIZE; i++) {
        if (table[i] == (void *)REAL(_IO_file_read))
            overwrite(libc, &table[i], (void *)read_stream);
        else if (table[i] == (void *)REAL(_IO_file_write))
            overwrite(libc, &table[i], (void *)write_stream);
    }
}

void wrap_streams(void)
{
    if (is_on(GROUP_FILES)) {
        wrap_table("_IO_file_jumps");
        wrap_table("_IO_wfile_jumps");
    }
}
