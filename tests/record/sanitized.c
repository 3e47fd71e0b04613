/* Is built with each sanitizer. Its first scenario is sound, and each of the others has a fault. */
#include "scenario.h"

#include <sys/wait.h>
#include <unistd.h>

static pthread_mutex_t tally = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t other = PTHREAD_MUTEX_INITIALIZER;
static char *volatile block;
static int total;

static void *work(void *unused)
{
    TIMES(5000)
    {
        char *text = strdup("some text");

        pthread_mutex_lock(&tally);
        total += (int)strlen(text);
        pthread_mutex_unlock(&tally);
        CHECK(close(-1) < 0);
        free(text);
    }
    return unused;
}

static void sound(void)
{
    pthread_t threads[4];
    int status;

    TIMES(4)
    threads[turn] = start_thread(work, NULL);
    TIMES(4)
    pthread_join(threads[turn], NULL);
    if (fork() == 0)
        _exit(execlp("sleep", "sleep", "0", NULL));
    CHECK(wait(&status) > 0 && status == 0);
    printf("%d\n", total);
}

/* NOLINTBEGIN(clang-analyzer-*) */

static void overflow(void)
{
    block = malloc(8);
    block[8] = 1;
}

static void *lose_block(void *unused)
{
    block = malloc(77);
    block = NULL;
    return unused;
}

static void leak(void)
{
    pthread_join(start_thread(lose_block, NULL), NULL);
}

static void use_unset(void)
{
    block = malloc(8);
    if (block[3])
        puts("set");
}

/* NOLINTEND(clang-analyzer-*) */

static void invert_locks(void)
{
    TIMES(2)
    {
        pthread_mutex_lock(turn ? &tally : &other);
        pthread_mutex_lock(turn ? &other : &tally);
        pthread_mutex_unlock(&tally);
        pthread_mutex_unlock(&other);
    }
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"sound", sound},      {"address", overflow},    {"leak", leak},
        {"memory", use_unset}, {"thread", invert_locks}, {NULL, NULL},
    };

    return run_scenario(scenarios, argc, argv);
}
