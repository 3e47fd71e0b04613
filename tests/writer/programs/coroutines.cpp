/* Three requests of at least 30 ms that overlap. The last is resumed by another thread. */
#include <evlog.h>

#include <chrono>
#include <coroutine>
#include <thread>

struct Request {
    struct promise_type {
        Request get_return_object()
        {
            return {std::coroutine_handle<promise_type>::from_promise(*this)};
        }
        std::suspend_never initial_suspend()
        {
            return {};
        }
        std::suspend_never final_suspend() noexcept
        {
            return {};
        }
        void return_void()
        {
        }
        void unhandled_exception()
        {
        }
    };
    std::coroutine_handle<> handle;
};

static Request serve()
{
    EVLOG_SCOPE("request");
    co_await std::suspend_always{};
}

static void pause_briefly()
{
    std::this_thread::sleep_for(std::chrono::milliseconds(15));
}

int main()
{
    Request first = serve();
    pause_briefly();
    Request second = serve();
    pause_briefly();
    first.handle.resume();
    Request third = serve();
    pause_briefly();
    second.handle.resume();
    pause_briefly();
    std::thread([&] { third.handle.resume(); }).join();
}
