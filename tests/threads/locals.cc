// Thread-local variables, and C++'s threads.
#include <array>
#include <condition_variable>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <thread>
#include <vector>

namespace {

struct Noisy {
    const char* name = "unnamed";

    ~Noisy() { std::printf("%s is destroyed\n", name); }
};

thread_local volatile char odd = 3;
thread_local volatile long number = 42;
alignas(256) thread_local std::array<volatile char, 5000> zeros;
thread_local Noisy noisy;

void show_and_change(const char* name) {
    auto address = reinterpret_cast<std::uintptr_t>(&zeros);
    asm("" : "+r"(address));
    std::printf("%s: %d %ld %d %d at %lu\n", name, odd, number, zeros.front(), zeros.back(),
                address % 256);
    odd = 9;
    zeros.front() = 9;
    zeros.back() = 9;
    number = -1;
    noisy.name = name;
}

int slowly_count(int& calls) {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    return ++calls;
}

int calls = 0;
int finished = 0;
int mistakes = 0;
std::once_flag once;
std::mutex mutex;
std::shared_timed_mutex shared;
std::condition_variable changed;

void share(long own, const std::shared_ptr<int>& counted) {
    static const int first = slowly_count(calls);
    std::call_once(once, slowly_count, calls);
    number = own;
    for (int i = 0; i < 50; ++i) {
        const std::shared_lock reading(shared);
        const std::vector copies(10, counted);
        std::this_thread::yield();
    }
    const std::lock_guard locked(mutex);
    mistakes += number != own || first != 1 || calls != 2 ? 1 : 0;
    ++finished;
    changed.notify_one();
}

} // namespace

int main() {
    std::setvbuf(stdout, nullptr, _IONBF, 0);
    show_and_change("main");
    std::thread(show_and_change, "first").join();
    std::thread(show_and_change, "second").join();

    const auto counted = std::make_shared<int>();
    {
        std::vector<std::jthread> threads;
        std::unique_lock locked(mutex);
        for (long own = 0; own < 3; ++own) {
            threads.emplace_back(share, own, counted);
        }
        changed.wait(locked, [] { return finished == 3; });
        const bool came =
            changed.wait_for(locked, std::chrono::milliseconds(1), [] { return false; });
        std::printf("%d mistakes; %d came\n", mistakes, came ? 1 : 0);
    }
    std::printf("%ld in main; %ld owner\n", number, counted.use_count());
}
