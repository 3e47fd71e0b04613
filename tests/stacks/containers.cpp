// Allocates through the C++ library, from a method and from a template.
#include <vector>

namespace shop
{
struct Basket {
    std::vector<char> items;

    __attribute__((noinline)) void fill(int count)
    {
        items.resize(count);
        __asm__ volatile("");
    }
};

template <typename T> __attribute__((noinline)) std::vector<T> make(int count)
{
    return std::vector<T>(count);
}
} // namespace shop

int main(int argc, char **)
{
    shop::Basket basket;

    basket.fill(5000 + argc);
    return shop::make<char>(6000 + argc).empty();
}
