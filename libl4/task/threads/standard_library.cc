// The parts of <thread>, <mutex>, <condition_variable> and <chrono> that are not in the headers.
#include <task/task.h>

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

#include "libl4/task/threads/state.h"

namespace {

void require(int error) {
    if (error != 0) {
        std::__throw_system_error(error);
    }
}

// call_once hands its function over in one variable, under one mutex. It is taken from there at
// once, so that no thread waits with that mutex.
std::function<void()>& own_once_function() {
    static auto& functions = *new std::array<std::function<void()>, task::max_threads>;
    return functions[task::runtime::own_index()];
}

} // namespace

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming,cert-dcl58-cpp)
namespace std {

thread::_State::~_State() = default;

void thread::_M_start_thread(_State_ptr state, void (* /*keeps_linked*/)()) {
    const auto run = [](void* own) -> void* {
        const _State_ptr owned(static_cast<_State*>(own));
        owned->_M_run();
        return nullptr;
    };
    require(pthread_create(&_M_id._M_thread, nullptr, run, state.release()));
}

void thread::join() {
    require(joinable() ? pthread_join(_M_id._M_thread, nullptr) : EINVAL);
    _M_id = {};
}

void thread::detach() {
    require(joinable() ? pthread_detach(_M_id._M_thread) : EINVAL);
    _M_id = {};
}

unsigned thread::hardware_concurrency() noexcept {
    return 1;
}

condition_variable::condition_variable() noexcept = default;
condition_variable::~condition_variable() noexcept = default;

void condition_variable::wait(unique_lock<mutex>& lock) {
    _M_cond.wait(*lock.mutex());
}

void condition_variable::notify_one() noexcept {
    _M_cond.notify_one();
}

void condition_variable::notify_all() noexcept {
    _M_cond.notify_all();
}

[[gnu::init_priority(101)]] function<void()> __once_functor;

mutex& __get_once_mutex() {
    static mutex one;
    return one;
}

void __set_once_functor_lock_ptr(unique_lock<mutex>* lock) {
    if (lock != nullptr) {
        own_once_function() = std::move(__once_functor);
        lock->unlock();
    }
}

extern "C" void __once_proxy() {
    const function<void()> own = std::move(own_once_function());
    own();
}

chrono::steady_clock::time_point chrono::steady_clock::now() noexcept {
    return time_point(duration(task::runtime::monotonic_now()));
}

chrono::system_clock::time_point chrono::system_clock::now() noexcept {
    return time_point(duration(task::now()));
}

} // namespace std
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming,cert-dcl58-cpp)
