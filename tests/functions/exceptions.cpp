/* Throws through instrumented functions. It uses no header, so that all of them are here. */
#ifdef __clang__
#define APART __attribute__((noinline))
#else
#define APART __attribute__((noipa))
#endif

#define AFTERWARDS() __asm__ volatile("" ::: "memory")

namespace shop
{

struct guard {
    APART ~guard()
    {
        AFTERWARDS();
    }
};

template <typename T> APART void fail(T value)
{
    if (value)
        throw value;
}

APART void inner(int value)
{
    fail(value);
    AFTERWARDS();
}

APART void guarded(int value)
{
    guard guard;

    inner(value);
}

APART void recover()
{
    volatile char room[500];

    room[0] = 1;
    room[1] = room[0];
}

APART void retry(int depth)
{
    if (depth == 0)
        fail(1L);
    else if (depth == 1)
        retry(0);
    else
        try {
            retry(1);
        } catch (long) {
        }
    AFTERWARDS();
}

} // namespace shop

int main(int argc, char **)
{
    for (int i = 0; i < 2; i++) {
        try {
            shop::guarded(argc);
        } catch (int) {
            shop::recover();
        }
    }
    shop::retry(argc + 1);
    shop::recover();
    AFTERWARDS();
}
