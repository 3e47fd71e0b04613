/* hazards SCENARIO [ARGUMENT...]: walks stacks that could mislead the unwinder or make it fault. */
#include "unwind/unwind.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

#define DEEPEST 64
#define PAGE 4096

#define CHECK(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(1)))

typedef void call_back(void (*function)(void));

static uintptr_t frames[DEEPEST];
static struct unwound stack;
static uint64_t seed = 1;

static uint64_t random_number(void)
{
    seed = seed * 6364136223846793005 + 1442695040888963407;
    return seed >> 24;
}

static __attribute__((noinline)) void walk(void)
{
    errno = EDOM;
    stack = evlog_unwind_caller(frames, DEEPEST);
    CHECK(errno == EDOM);
}

static call_back *load(const char *path, void **handle)
{
    CHECK(*handle = dlopen(path, RTLD_NOW));
    return (call_back *)dlsym(*handle, "call_back");
}

/* The two libraries have the same addresses, but frames of different sizes. */
static void reloads(char **paths)
{
    call_back *first = NULL;
    uint32_t modules[2] = {0};

    walk();
    CHECK(stack.is_complete && !stack.modules);

    uint32_t count = stack.count;
    for (int round = 0; round < 6; round++) {
        void *handle;
        call_back *function = load(paths[round % 2], &handle);

        first = first ? first : function;
        CHECK(function == first);
        for (int again = 0; again < 2; again++) {
            function(walk);
            CHECK(stack.is_complete && stack.count == count + 1);
            CHECK(!modules[round % 2] || modules[round % 2] == stack.modules);
            modules[round % 2] = stack.modules;
        }
        dlclose(handle);
    }
    CHECK(modules[0] && modules[1] && modules[0] != modules[1]);
}

/* The library has no build id, so its rules are looked up anew after each change. */
static void broken_tables(char **paths)
{
    void *handle;
    call_back *function = load(paths[0], &handle);
    struct dl_find_object found;
    uint8_t original[256];
    unsigned incomplete = 0;

    CHECK(_dl_find_object((void *)function, &found) == 0);

    uint8_t *tables = found.dlfo_eh_frame;
    CHECK(mprotect(tables - (uintptr_t)tables % PAGE, PAGE, PROT_READ | PROT_WRITE) == 0);
    memcpy(original, tables, sizeof original);
    for (int round = 0; round < 100000; round++) {
        for (uint64_t changes = 1 + random_number() % 4; changes--;)
            tables[random_number() % sizeof original] = (uint8_t)random_number();
        function(walk);
        incomplete += !stack.is_complete;
        memcpy(tables, original, sizeof original);
    }
    function(walk);
    CHECK(stack.is_complete && incomplete > 1000);
}

/* A stack of random code addresses and pointers lies between two pages that cannot be read. */
static void wild_stacks(char **unused)
{
    uint8_t *area = mmap(NULL, 4 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    uintptr_t *words = (uintptr_t *)(area + PAGE), pool[1024];
    ucontext_t context;
    unsigned long walked = 0;

    (void)unused;
    CHECK(mprotect(words, 2 * PAGE, PROT_READ | PROT_WRITE) == 0);
    for (int round = 0; round < 1000; round++) {
        for (size_t i = 0; i < 1024; i++) {
            uintptr_t code = (uintptr_t)qsort + random_number() % 500000;
            uintptr_t choices[] = {code, code,
                                   (uintptr_t)area + random_number() % (4 * PAGE) / 8 * 8,
                                   random_number()};

            words[i] = pool[i] = choices[random_number() % 4];
        }
        for (int start = 0; start < 50; start++) {
            uintptr_t *registers = (uintptr_t *)&context.uc_mcontext;

            for (size_t i = 0; i < 34 && i < sizeof context.uc_mcontext / 8; i++)
                registers[i] = pool[random_number() % 1024];
            walked += evlog_unwind_context(&context, frames, DEEPEST).count > 1;
        }
    }
    CHECK(walked > 100);
}

static void *in_thread(void *unused)
{
    walk();
    CHECK(stack.is_complete && stack.count == 4);
    return unused;
}

static void on_signal(int number)
{
    walk();
    CHECK(number == SIGUSR1);
}

static void other_stacks(char **unused)
{
    static char alternate[1 << 16];
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_ONSTACK};
    pthread_t thread;

    (void)unused;
    CHECK(!pthread_create(&thread, NULL, in_thread, NULL) && !pthread_join(thread, NULL));
    CHECK(!sigaltstack(&(stack_t){.ss_sp = alternate, .ss_size = sizeof alternate}, NULL));
    CHECK(!sigaction(SIGUSR1, &action, NULL) && !raise(SIGUSR1));
    CHECK(stack.is_complete && stack.count > 6);

    /* A stack that does not fit is cut, and one that just fits is whole. */
    struct unwound whole = evlog_unwind_caller(frames, DEEPEST);
    CHECK(evlog_unwind_caller(frames, whole.count).is_complete);
    frames[2] = 0;
    stack = evlog_unwind_caller(frames, 2);
    CHECK(stack.count == 2 && !stack.is_complete && !frames[2]);
}

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        void (*run)(char **arguments);
    } scenarios[] = {{"reloads", reloads},
                     {"broken-tables", broken_tables},
                     {"wild-stacks", wild_stacks},
                     {"other-stacks", other_stacks}};

    CHECK(count > 1 && evlog_unwind_start());
    for (size_t i = 0; i < sizeof scenarios / sizeof *scenarios; i++) {
        if (strcmp(arguments[1], scenarios[i].name) == 0) {
            scenarios[i].run(arguments + 2);
            return 0;
        }
    }
    return 2;
}
