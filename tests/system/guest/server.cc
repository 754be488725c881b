// A server with no files, which prints what is asked of it.
#include <idl/serve.h>
#include <protocol/lifecycle.h>
#include <protocol/recorder.h>
#include <protocol/server.h>
#include <task/console.h>
#include <task/restart.h>
#include <task/stack.h>
#include <task/task.h>

#include <array>
#include <set>
#include <string>
#include <tuple>
#include <utility>

#include "libfs/common/result.h"
#include "tests/system/guest/test.h"

namespace test {
namespace {

using protocol::FileId;
using protocol::Result;

constexpr std::int64_t nap = 30'000'000;

struct Memories {
    l4::Word lives;
    task::Id predecessor;
    bool slow;
};

class Recorder {
public:
    explicit Recorder(std::string_view behaviour) : behaviour_(behaviour) {}

    void start() {
        check(task::is_restart() == (memories_.lives++ != 0) && task::is_server(task::self()));
        const task::Id predecessor = std::exchange(memories_.predecessor, task::self());
        for (std::size_t on = 0; on < task::dependency_count(); ++on) {
            const auto below = task::connect(on);
            if (!below) {
                std::ignore = root_.failed(std::to_underlying(below.error()), on);
            } else if (task::is_restart() && behaviour_ == "per-app") {
                // A server below that has itself restarted since has nothing to close.
                const protocol::Recorded::Client server{below->location.thread};
                check(server.knows(predecessor.raw) == 1U || below->location.losses != 0);
            }
        }
        record("start with " + std::to_string(task::dependency_count()));
        task::sleep(memories_.slow ? nap : 0);
        if (behaviour_ == "refuse" || (behaviour_ == "refuse-restart" && task::is_restart())) {
            std::ignore = root_.failed(std::to_underlying(protocol::Error::input_output),
                                       protocol::no_dependency);
        }
        if (behaviour_ == "crash-at-start") {
            crash("wild");
        }
        check(root_.started(behaviour_ == "per-app" ? 1 : 0).has_value());
    }

    static void before_wait() { task::note_progress(); }

    Result<FileId> connect(l4::ThreadId /*caller*/, l4::Word holder, l4::Word on, l4::Word whose) {
        std::array<char, 256> label;
        std::array<char, 4096> path;
        const auto vouched = TRY(root_.vouch(holder, on, whose, label, path));
        for (std::size_t i = 0; behaviour_ == "per-app" && i < task::dependency_count(); ++i) {
            TRY(task::connect(i, task::Principal{vouched.resolved}));
            // The stack of the lowest server doesn't pass through this one.
            check(fails(task::connect(i, task::Principal{1}), protocol::Error::access_denied));
        }
        record("connect " + std::string{vouched.label} + " to '" + std::string{vouched.path} + "'");
        if (vouched.path.contains("missing")) {
            return std::unexpected(protocol::Error::not_found);
        }
        return FileId{task::main_thread().raw, holder};
    }

    static void wake(l4::ThreadId /*caller*/) {}

    void task_ended(l4::ThreadId caller, l4::Word task) {
        if (task::is_root(caller)) {
            ended_.insert(task);
        }
    }

    Result<void> stop(l4::ThreadId caller) {
        check(task::is_root(caller));
        record("stop");
        if (behaviour_ == "fail-at-stop") {
            return std::unexpected(protocol::Error::input_output);
        }
        if (behaviour_.ends_with("-at-stop")) {
            std::ignore = obey(caller, behaviour_.substr(0, behaviour_.find('-')));
        }
        return {};
    }

    Result<l4::Word> knows(l4::ThreadId /*caller*/, l4::Word task) { return ended_.count(task); }
    [[nodiscard]] Result<l4::Word> lives(l4::ThreadId /*caller*/) const { return memories_.lives; }

    idl::Deferrable<void> obey(l4::ThreadId caller, std::string_view order) {
        if (order.starts_with("below ")) {
            return protocol::Recorded::Client{TRY(task::locate(0)).thread}.obey(order.substr(6));
        }
        if (order == "crash") {
            crash("wild");
        } else if (order == "hang") {
            l4::sleep(l4::Time::never());
        } else if (order == "spin") {
            spin();
        } else if (order == "dirty") {
            task::set_unsynced(true);
        } else if (order == "slow") {
            memories_.slow = true;
        } else if (order == "nap") {
            task::sleep(nap);
        } else if (order == "leave") {
            std::ignore = protocol::Recorded::reply_obey(caller, {});
            task::sleep(nap);
            return idl::deferred;
        }
        return Result<void>();
    }

private:
    static void record(const std::string& event) {
        const std::string line = std::string{task::name()} + ": " + event + "\n";
        check(task::console::write(task::console::Stream::output, line).has_value());
    }

    protocol::Lifecycle::Client root_{l4::kip().root_task_id()};
    Memories& memories_ = *reinterpret_cast<Memories*>(task::keepsake().data());
    std::string_view behaviour_;
    std::set<l4::Word> ended_;
};

std::array<std::byte, idl::buffer_bytes<protocol::Server, protocol::Recorded>> buffers;

} // namespace

void serve(std::string_view behaviour) {
    Recorder recorder{behaviour};
    recorder.start();
    idl::serve<protocol::Server, protocol::Recorded>(recorder, {.buffers = buffers});
}

void check_notices() {
    const protocol::Recorded::Client server{task::find("low").value()};
    const auto knows = [&server](task::Id id) { return server.knows(id.raw) == 1U; };
    const auto eventually_knows = [&knows](task::Id id) {
        while (!knows(id)) {
            task::sleep(1'000'000);
        }
    };

    const auto make_and_discard = [] { return task::Child::create("brief").value().id(); };

    // Notices go in order, so after this one the server is idle.
    eventually_knows(make_and_discard());
    task::Child child = start_child({"exit", "0"});
    check(child.wait() && knows(child.id()));

    check(server.obey("leave").has_value());
    eventually_knows(make_and_discard());
}

} // namespace test
