#include "base/system.h"
#include "tracefile/output.h"

long evlog_output_write(int fd, const void *data, size_t size)
{
    return SYSTEM(write, fd, data, size);
}
