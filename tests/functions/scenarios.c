/* Runs the scenario that its argument names, and exits with 0 if that computed the right thing. */
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __clang__
#define APART __attribute__((noinline)) static
#else
#define APART __attribute__((noipa)) static
#endif

/* Keeps the call before it from being a tail call. */
#define AFTERWARDS() __asm__ volatile("" ::: "memory")

static jmp_buf target;
static volatile sig_atomic_t signal_count, gust_end;

APART void leaf(void)
{
    AFTERWARDS();
}

APART void wide(void)
{
    volatile char room[6000];

    room[0] = 1;
    leaf();
    room[1] = room[0];
}

static inline __attribute__((always_inline)) void inlined(void)
{
    leaf();
    AFTERWARDS();
}

APART int nest(void)
{
    leaf();
    wide();
    inlined();

    char *volatile more = __builtin_alloca(100 + (size_t)signal_count);
    inlined();
    return more == NULL;
}

APART int last(int number)
{
    AFTERWARDS();
    return number - 2 + signal_count;
}

APART int first(int number)
{
    return last(number + 1);
}

APART int tail(void)
{
    int result = first(1);

    leaf();
    return result;
}

APART void fall(int depth)
{
    if (depth)
        fall(depth - 1);
    else if (!signal_count)
        longjmp(target, 1);
    AFTERWARDS();
}

APART int jump(void)
{
    for (volatile int i = 0; i < 2; i++)
        if (!setjmp(target))
            fall(1);
    wide();
    if (!setjmp(target))
        fall(0);
    return 0;
}

APART void descend(int depth)
{
    if (depth)
        descend(depth - 1);
    else
        usleep(20000);
    AFTERWARDS();
}

APART int deep(void)
{
    descend(9999);
    leaf();
    return 0;
}

APART void handler(int number)
{
    (void)number;
    leaf();
    if (++signal_count == gust_end)
        setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
}

APART void interrupted(void)
{
    raise(SIGUSR1);
    leaf();
    AFTERWARDS();
}

/* The second handler runs on a stack that lies above the function that it interrupts. */
APART int signals(void)
{
    char room[100000];

    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
    interrupted();
    sigaltstack(&(stack_t){.ss_sp = room, .ss_size = sizeof room}, NULL);
    interrupted();
    sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
    return signal_count != 2;
}

/* A hook keeps only 128 calls of handlers, and may wait long for a buffer. Hence the gusts. */
APART int storm(void)
{
    signal(SIGALRM, handler);
    for (gust_end = 50; gust_end <= 200; gust_end += 50) {
        setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
        while (signal_count < gust_end)
            wide();
    }
    signal(SIGALRM, SIG_IGN);
    printf("%d\n", signal_count);
    return 0;
}

APART void leave(void *leaves)
{
    if (leaves)
        pthread_exit(NULL);
}

APART void *worker(void *leaves)
{
    for (int i = 0; i < 1000; i++)
        leaf();
    leave(leaves);
    return NULL;
}

APART int threads(void)
{
    pthread_t all[4];

    for (size_t i = 0; i < 4; i++)
        pthread_create(&all[i], NULL, worker, i % 2 ? all : NULL);
    for (size_t i = 0; i < 4; i++)
        pthread_join(all[i], NULL);
    return 0;
}

APART int forks(void)
{
    int status = 0;

    if (fork())
        wait(&status);
    else
        wide();
    return status;
}

APART int plug_ins(void)
{
    for (int i = 0; i < 4; i++) {
        void *library = dlopen(i % 2 ? "./second.so" : "./first.so", RTLD_NOW);

        ((void (*)(void))dlsym(library, "run"))();
        dlclose(library);
    }
    return 0;
}

struct pair {
    long first, second;
};

APART struct pair take_all(long a, long b, long c, long d, long e, long f, double g, double h,
                           double i, double j, double k, double l, double m, double n)
{
    return (struct pair){a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f,
                         (long)(g + 2 * h + 3 * i + 4 * j + 5 * k + 6 * l + 7 * m + 8 * n)};
}

APART long double add_up(int count, ...)
{
    long double sum = 0;
    va_list list;

    va_start(list, count);
    while (count--)
        sum += va_arg(list, double);
    va_end(list);
    return sum;
}

#ifdef __x86_64__
typedef long four __attribute__((vector_size(32)));

__attribute__((target("avx2"))) APART four subtract(four a, four b)
{
    return a - b;
}

__attribute__((target("avx2"))) APART int use_vectors(long n)
{
    four result = subtract((four){n, n, n, n}, (four){1, 2, 3, 4});

    return result[0] != n - 1 || result[3] != n - 4;
}
#endif

/* It goes on for long enough that each hook takes its slow path many times. */
APART int registers(void)
{
    for (long n = 0; n < 30000; n++) {
        struct pair pair = take_all(n, 2, 3, 4, 5, 6, (double)n, 2, 3, 4, 5, 6, 7, 8);

        if (pair.first != n + 90 || pair.second != n + 203 || add_up(2, 0.5, (double)n) != n + 0.5L)
            return 1;
#ifdef __x86_64__
        if (__builtin_cpu_supports("avx2") && use_vectors(n))
            return 1;
#endif
    }
    return 0;
}

APART void request(int number)
{
    if (number % 100 == 0)
        descend(0);
    leaf();
    AFTERWARDS();
}

/* The slow requests come after so many events that the summary thins the short phases. */
APART int flood(void)
{
    for (int i = 0; i < 999000; i++)
        leaf();
    for (int i = 0; i < 1000; i++)
        request(i);
    return 0;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        int (*run)(void);
    } all[] = {{"nest", nest},           {"tail", tail},       {"jump", jump},
               {"deep", deep},           {"signals", signals}, {"storm", storm},
               {"threads", threads},     {"forks", forks},     {"plug_ins", plug_ins},
               {"registers", registers}, {"flood", flood}};
    int result = 2;

    for (size_t i = 0; argc > 1 && i < sizeof all / sizeof *all; i++)
        if (strcmp(argv[1], all[i].name) == 0)
            result = all[i].run();
    AFTERWARDS();
    return result;
}
