// Spends its time inside the C++ unwinder, and prints that time in nanoseconds.
#include <cstdio>
#include <ctime>
#include <stdexcept>
#include <string>

__attribute__((noinline)) static void descend(int levels)
{
    std::string name(40, 'x');

    if (!levels)
        throw std::runtime_error(name);
    descend(levels - 1);
}

int main()
{
    while (std::clock() < CLOCKS_PER_SEC / 4) {
        try {
            descend(20);
            return 1;
        } catch (const std::runtime_error &) {
        }
    }
    std::printf("%ld\n", std::clock() * (1000000000 / CLOCKS_PER_SEC));
}
