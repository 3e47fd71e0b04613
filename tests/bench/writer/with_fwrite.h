/* What people write by hand: a clock reading and a record to a stdio file. */
#include <err.h>
#include <stdio.h>
#include <string.h>

#define TRACE_BEGIN(id, name) put_record(2 * (id), "", 0)
#define TRACE_END(id, name) put_record(2 * (id) + 1, "", 0)
#define TRACE_BYTES(id, name, data, size) put_record(id, data, size)
#define TRACE_PAIR(id, name, first, second) put_record(id, (uint64_t[]){first, second}, 16)

static FILE *output;

static inline void put_record(uint16_t id, const void *data, size_t size)
{
    struct __attribute__((packed)) {
        int64_t ns;
        uint16_t id;
        uint16_t size;
        uint8_t payload[4096];
    } record;

    record.ns = read_clock(CLOCK_MONOTONIC);
    record.id = id;
    record.size = (uint16_t)size;
    memcpy(record.payload, data, size);
    fwrite(&record, sizeof record - sizeof record.payload + size, 1, output);
}

void tracing_start(const char *path)
{
    output = fopen(path, "wb");
    if (!output)
        err(1, "%s", path);
}

void tracing_stop(void)
{
    if (fclose(output))
        err(1, "fclose");
}
