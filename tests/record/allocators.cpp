// Uses every form of new and delete, and lets one of them throw.
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <new>

struct alignas(256) Aligned {
    char bytes[1024];
};

struct Plain {
    char bytes[1024];
};

static void *volatile kept;

template <typename T> static T *keep(T *block)
{
    kept = block;
    return static_cast<T *>(kept);
}

template <typename T> static void use_each_form()
{
    delete keep(new T);
    delete keep(new (std::nothrow) T);
    delete[] keep(new T[1024]);
    delete[] keep(new (std::nothrow) T[1024]);
}

int main(int argc, char **argv)
{
    if (argc > 2) {
        try {
            keep(new char[SIZE_MAX / 4 + argc]);
            return 1;
        } catch (const std::bad_alloc &) {
        }
    }
    for (long round = std::strtol(argv[1], nullptr, 10); round > 0; round--) {
        use_each_form<Plain>();
        use_each_form<Aligned>();
        std::free(keep(reallocarray(nullptr, 4, 256)));
    }
}
