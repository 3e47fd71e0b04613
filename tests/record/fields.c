/* Makes calls on paths and descriptors, and exits with 0 if each gave the answer that it should. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

static int use_files(void)
{
    char bytes[100] = {0};
    int fd = dup2(open("first", O_RDWR | O_CREAT, 0600), 40), pair[2];

    for (int i = 0; i < 3; i++)
        if (open("missing", O_RDONLY) >= 0 || write(fd, bytes, sizeof bytes) != sizeof bytes)
            return 1;
    if (pread(fd, bytes, sizeof bytes, 270) != 30 || read(41, bytes, 1) >= 0 ||
        rename("first", "second") || socketpair(AF_UNIX, SOCK_DGRAM, 0, pair))
        return 1;

    struct iovec parts[] = {{bytes, 7}, {bytes, 11}};
    struct mmsghdr messages[] = {{.msg_hdr = {.msg_iov = parts, .msg_iovlen = 1}},
                                 {.msg_hdr = {.msg_iov = parts + 1, .msg_iovlen = 1}}};
    FILE *stream = fdopen(fd, "w");
    return sendmmsg(dup2(pair[0], 42), messages, 2, 0) != 2 || fputs("hello", stream) < 0 ||
           fclose(stream);
}

static int use_bad_paths(void)
{
    size_t page = (size_t)getpagesize();
    char *memory = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *edge = memory + page;

    mprotect(edge, page, PROT_NONE);
    memset(edge - 4, 'x', 4);

    char *volatile bad[] = {NULL, edge, edge - 4};
    for (size_t i = 0; i < 3; i++)
        if (rmdir(bad[i]) == 0 || errno != EFAULT) /* NOLINT(*NonNullParamChecker): the test */
            return 1;
    edge[-1] = '\0';
    return rmdir(edge - 4) == 0 || errno != ENOENT;
}

int main(int argc, char **argv)
{
    return argc > 1 && strcmp(argv[1], "bad") == 0 ? use_bad_paths() : use_files();
}
