#include "writer/output.h"
#include "writer/system.h"

long evlog_output_write(int fd, const void *data, size_t size)
{
    return SYSTEM(write, fd, data, size);
}
