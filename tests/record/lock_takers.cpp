// Takes locks on the heap through functions of the standard library that need not be inlined.
#include <mutex>

#define NAMED __attribute__((noinline))

struct Door {
    std::mutex first, second, third;
    int turns = 0;

    NAMED void open()
    {
        std::lock_guard guard(first);
        turns += 1;
    }

    NAMED void shut()
    {
        std::unique_lock guard(first);
        turns += 2;
    }

    NAMED void paint()
    {
        std::lock_guard guard(first);
        turns += 3;
    }

    NAMED void swing()
    {
        std::scoped_lock guard(first, second);
        turns += 4;
    }

    NAMED void replace()
    {
        std::scoped_lock guard(first, second, third);
        turns += 5;
    }
};

int main()
{
    for (auto use : {&Door::open, &Door::shut, &Door::paint, &Door::swing, &Door::replace}) {
        Door *door = new Door;

        (door->*use)();
        delete door;
    }
}
