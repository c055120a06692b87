// Of 30 calls of `store::parse`, 10 end in an exception that passes through `store::load`.
#include <cstdio>
#include <stdexcept>
#include <string>

namespace store {

[[gnu::noipa]] int parse(int value) {
    if (value % 3 == 0)
        throw std::runtime_error("bad");
    return value;
}

[[gnu::noipa]] int load(int value) {
    std::string destroyed(100, 'x');
    return parse(value) + destroyed.size();
}

[[gnu::noipa]] int try_load(int value) {
    try {
        return load(value);
    } catch (const std::exception &) {
        return 0;
    }
}

}

int main() {
    int total = 0;
    for (int value = 0; value < 30; value++)
        total += store::try_load(value);
    std::printf("%d\n", total);
}
