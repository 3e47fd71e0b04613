/* Is built twice, with two names for its lock. */
#include <pthread.h>

void run(void);

static pthread_mutex_t LOCK = PTHREAD_MUTEX_INITIALIZER;

void run(void)
{
    pthread_mutex_lock(&LOCK);
    pthread_mutex_unlock(&LOCK);
}
