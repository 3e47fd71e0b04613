/* A user's program, in what C and C++ share. It traces to its argument, or else to $EVLOG. */
#include <evlog.h>

#include <stdio.h>

struct packet {
    uint64_t bytes;
    int32_t fd;
    float load;
};

static void handle(int fd)
{
    EVLOG_SCOPE("handle");
    const struct packet packet = {UINT64_C(1) << 40, -fd, 0.5F};

    evlog_emit("packet", &packet, sizeof packet);
    evlog_counter("fd", -fd);
    evlog_printf("%s %d of %.1f", "packet", fd, 1000.0);
}

int main(int argc, char **argv)
{
    if ((argc > 1 && evlog_open(argv[1], "flush=1s") < 0) ||
        evlog_describe("packet", "u64 bytes, i32 fd, f32 load") < 0) {
        puts(evlog_error());
        return 1;
    }
    evlog_begin("serve");
    for (int fd = 1; fd <= 1000; fd++)
        handle(fd);
    evlog_end("serve");
    return 0;
}
