// One program plays every part, and its first argument says which.
#pragma once

#include <l4/kip.h>
#include <l4/syscalls.h>
#include <protocol/shared_open.h>
#include <task/child.h>
#include <task/thread.h>

#include <array>
#include <functional>
#include <optional>

#include "tests/libfs/guest/harness.h"
#include "tests/seeded_random.h"

namespace clients {

using namespace harness;
using fs::Error;
using fs::FileId;
using fs::Handle;
using l4::Word;
using tests::Random;

// The folders of each app's view. Their routes end at a ramdisk, a cache, crypt, a disk driver and
// a layer.
constexpr std::array<std::string_view, 5> places{"ram", "cached", "locked", "real", "layered"};

// Every other word of the worker's files. Nobody else may ever see it.
constexpr Word secret = 0x5ec2e75ec2e75ec2;

// Registers a part. Several may share a name: they run in turn, and each prints its title.
struct Role {
    Role(std::string_view name, const char* title, void (*body)());
};

[[nodiscard]] Word number_argument(std::size_t index);

// Has the second app do a round of its work, and checks that all went well.
enum class Work : std::uint8_t { everything = 1, in_memory, lend_root };
void expect_work(Work work = Work::everything, Where where = Where::current());

// A copy of another app's root.
[[nodiscard]] FileId borrow_root(std::string_view app);

// This program as a child, with a copy of this task's root.
[[nodiscard]] fs::Result<task::Child> spawn(std::initializer_list<std::string_view> arguments);

// For pipes and shared positions.
inline protocol::SharedOpen::Client keeper() {
    return {l4::kip().root_task_id()};
}

// Calls `step` again and again in a thread of its own, until destroyed.
class Meanwhile {
public:
    explicit Meanwhile(std::function<void()> step);
    Meanwhile(const Meanwhile&) = delete;
    Meanwhile& operator=(const Meanwhile&) = delete;
    ~Meanwhile() { stopped_ = true; }

private:
    std::function<void()> step_;
    volatile bool stopped_ = false;
    std::optional<task::Thread> thread_;
};

} // namespace clients

#define ROLE(name, function)                                                                       \
    static void function();                                                                        \
    static const clients::Role function##_role(name, #function, function);                         \
    static void function()
