#include "writer/error.h"

#include <evlog.h>

static _Thread_local struct failure mine __attribute__((tls_model("initial-exec")));

struct failure *evlog_my_failure(void)
{
    return &mine;
}

const char *evlog_error(void)
{
    return mine.text;
}
