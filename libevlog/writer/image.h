/* The executable or shared object that this copy of the library is linked into. */
#ifndef EVLOG_WRITER_IMAGE_H
#define EVLOG_WRITER_IMAGE_H

#include <stdbool.h>

/* Keeps dlclose() from unloading it, which would pull the code from under the library's threads. */
void evlog_image_keep_loaded(void);

/* For a destructor at exit. Returns false if the C library would never make the call. */
bool evlog_image_call_after_destructors(void (*function)(void *));

#endif
