// Uses the locks and the allocator of C++, and evlog's mutex in the place of a std::mutex.
#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <stdexcept>
#include <thread>

#ifdef WITH_EVLOG
#include <evlog/mutex.h>

static evlog_mutex wrapped = EVLOG_MUTEX_INITIALIZER("wrapped");
#else
static std::mutex wrapped;
#endif

namespace shop
{
std::mutex ledger;

struct Cart {
    std::mutex mutex;
    std::shared_mutex prices;
    char items[777];

    __attribute__((noinline)) void add(int item)
    {
        std::lock_guard<std::mutex> guard(mutex);
        items[item]++;
    }

    __attribute__((noinline)) int total()
    {
        std::shared_lock<std::shared_mutex> guard(prices);
        return items[0];
    }
};
} // namespace shop

static void wait_for_thread()
{
    std::condition_variable_any changed;
    bool is_done = false;
    std::unique_lock guard(wrapped);
    std::thread setter([&] {
        std::lock_guard inner(wrapped);
        is_done = true;
        changed.notify_one();
    });

    changed.wait(guard, [&] { return is_done; });
    guard.unlock();
    setter.join();
}

int main()
{
    int sum = 0;

    for (int i = 0; i < 6; i++) {
        auto cart = std::make_unique<shop::Cart>();

        cart->add(0);
        sum += cart->total();
        try {
            std::scoped_lock guard(shop::ledger);
            throw std::runtime_error("declined");
        } catch (const std::runtime_error &) {
            sum++;
        }
    }
    wait_for_thread();
    return sum == 12 ? 0 : 1;
}
