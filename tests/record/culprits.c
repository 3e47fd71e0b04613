/*
 * A program with a known culprit for each question about code. It knows nothing of evlog.
 *
 * Usage: culprits SCENARIO...
 */
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define OWN_FRAME __attribute__((noinline))

/* After a call, this keeps it from becoming a jump. */
#define KEEP_FRAME() __asm__ volatile("")

static int64_t cpu_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* It is a macro so that the time is that of the function that uses it. */
#define SPIN(ms)                                                        \
    for (int64_t until = cpu_ms() + (ms); cpu_ms() < until;)            \
        for (volatile int round = 0; round < 200000; round = round + 1) \
    continue

OWN_FRAME static void crunch(void)
{
    SPIN(300);
}

OWN_FRAME static void nibble(void)
{
    SPIN(100);
}

OWN_FRAME static void compute(void)
{
    crunch();
    nibble();
    KEEP_FRAME();
}

static void *volatile blocks[1000];

OWN_FRAME static void *xmalloc(size_t size)
{
    void *block = malloc(size);

    if (!block)
        abort();
    return block;
}

OWN_FRAME static void hoard(void)
{
    for (size_t i = 0; i < 1000; i++)
        blocks[i] = xmalloc(4000);
    for (size_t i = 1000; i-- > 0;)
        free(blocks[i]);
}

OWN_FRAME static void leak(void)
{
    for (size_t i = 0; i < 600; i++)
        blocks[i] = calloc(10, 100);
}

OWN_FRAME static void churn(void)
{
    static const char *volatile text = "a passing thought";

    for (size_t i = 0; i < 5000; i++) {
        blocks[0] = strdup(text);
        free(blocks[0]);
    }
}

static void use_memory(void)
{
    leak();
    hoard();
    churn();
}

static pthread_mutex_t ledger = PTHREAD_MUTEX_INITIALIZER;
static sem_t is_held, is_done;

/* The unlock is left to become a jump, as it is in many programs. */
OWN_FRAME static void audit(void)
{
    pthread_mutex_lock(&ledger);
    sem_post(&is_held);
    usleep(40000);
    pthread_mutex_unlock(&ledger);
}

OWN_FRAME static void deposit(void)
{
    pthread_mutex_lock(&ledger);
    pthread_mutex_unlock(&ledger);
}

static void *teller(void *unused)
{
    for (int i = 0; i < 5; i++) {
        sem_wait(&is_held);
        deposit();
        sem_post(&is_done);
    }
    return unused;
}

static void contend(void)
{
    pthread_t thread;

    sem_init(&is_held, 0, 0);
    sem_init(&is_done, 0, 0);
    if (pthread_create(&thread, NULL, teller, NULL) != 0)
        abort();
    for (int i = 0; i < 5; i++) {
        audit();
        sem_wait(&is_done);
    }
    pthread_join(thread, NULL);
}

OWN_FRAME static void look_for_settings(void)
{
    for (int i = 0; i < 30; i++)
        if (open(i % 3 ? "missing/often" : "missing/seldom", O_RDONLY) >= 0)
            abort();
}

OWN_FRAME static void list_everything(void)
{
    SPIN(150);
}

static void run_loop(void)
{
    for (int turn = 0; turn < 40; turn++) {
        poll(NULL, 0, 1);
        if (turn == 25)
            list_everything();
    }
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {{"cpu", compute},
                     {"memory", use_memory},
                     {"lock", contend},
                     {"files", look_for_settings},
                     {"loop", run_loop}};

    for (int i = 1; i < argc; i++)
        for (size_t j = 0; j < sizeof scenarios / sizeof *scenarios; j++)
            if (strcmp(argv[i], scenarios[j].name) == 0)
                scenarios[j].run();
    return 0;
}
