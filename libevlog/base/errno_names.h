/* The names of errno's values, which only glibc 2.32 and later can give. */
#ifndef EVLOG_BASE_ERRNO_NAMES_H
#define EVLOG_BASE_ERRNO_NAMES_H

/* Like "ENOENT". Returns NULL if the number has no name. */
const char *evlog_errno_name(int number);

#endif
