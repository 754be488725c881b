// More threads in the caller's task. Unlike POSIX threads, these share the main thread's errno and
// run no signal handler.
#pragma once

#include <l4/types.h>
#include <protocol/errors.h>

#include <cstddef>
#include <span>
#include <utility>

namespace task {

// Destroying a Thread waits until its function has returned.
class Thread {
public:
    static constexpr std::size_t default_stack_size = std::size_t{256} << 10;

    // The stack is present, with an unmapped page below it.
    [[nodiscard]] static protocol::Result<Thread>
    start(void (*function)(void*), void* argument, std::size_t stack_size = default_stack_size);

    Thread(Thread&& other) noexcept : id_(other.id_), stack_(std::exchange(other.stack_, {})) {}
    Thread(const Thread&) = delete;
    Thread& operator=(const Thread&) = delete;
    Thread& operator=(Thread&&) = delete;
    ~Thread();

    // The global ID.
    [[nodiscard]] l4::ThreadId id() const { return id_; }

    // Lets the thread run on until the task ends.
    void detach() { stack_ = {}; }

private:
    Thread(l4::ThreadId id, std::span<std::byte> stack) : id_(id), stack_(stack) {}

    l4::ThreadId id_;
    std::span<std::byte> stack_;
};

} // namespace task
