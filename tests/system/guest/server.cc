// A server with no files, which prints what the root task asks of it.
#include <idl/serve.h>
#include <protocol/server.h>
#include <task/console.h>
#include <task/stack.h>
#include <task/task.h>

#include <array>
#include <cstdlib>
#include <set>
#include <string>

#include "tests/system/guest/test.h"

namespace test {
namespace {

using protocol::FileId;
using protocol::Result;

class Recorder {
public:
    explicit Recorder(std::string_view behaviour) : behaviour_(behaviour) {}

    Result<l4::Word> start(l4::ThreadId caller, std::span<const FileId> below) {
        record(caller, "start with " + std::to_string(below.size()));
        if (behaviour_ == "refuse") {
            return std::unexpected(protocol::Error::input_output);
        }
        if (behaviour_ == "crash-at-start") {
            crash("wild");
        }
        return behaviour_ == "per-app" ? 1 : 0;
    }

    Result<FileId> connect(l4::ThreadId caller, l4::Word task, std::string_view label,
                           std::span<const FileId> below, std::string_view path) {
        const std::string request = std::string{label} + " to '" + std::string{path} + "' with " +
                                    std::to_string(below.size());
        record(caller, "connect " + request);
        if (path.contains("missing")) {
            return std::unexpected(protocol::Error::not_found);
        }
        return FileId{task::main_thread().raw, task};
    }

    static Result<l4::Word> connect_inspector(l4::ThreadId /*caller*/, l4::Word task) {
        return task;
    }

    static void wake(l4::ThreadId /*caller*/) {}

    void task_ended(l4::ThreadId caller, l4::Word task) {
        if (task::is_root(caller)) {
            ended_.insert(task);
        }
    }

    Result<void> stop(l4::ThreadId caller) {
        record(caller, "stop");
        if (behaviour_ == "crash-at-stop") {
            crash("wild");
        }
        if (behaviour_ == "fail-at-stop") {
            return std::unexpected(protocol::Error::input_output);
        }
        return {};
    }

    // Here `task` stands for the capability: the count is 1 if its end has been announced.
    Result<protocol::Statistics> statistics(l4::ThreadId /*caller*/, l4::Word task) {
        if (behaviour_ == "crash-when-asked") {
            crash("wild");
        }
        if (behaviour_ == "hang-when-asked") {
            l4::sleep(l4::Time::never());
        }
        return protocol::Statistics{.requests = ended_.count(task)};
    }

    // Answers, then stays away from the root task's notices for a while.
    static idl::Deferrable<protocol::Inspect::CapabilitiesReply>
    capabilities(l4::ThreadId caller, l4::Word nanoseconds, l4::Word /*position*/) {
        static_cast<void>(protocol::Inspect::reply_capabilities(caller, {}));
        task::sleep(static_cast<std::int64_t>(nanoseconds));
        return idl::deferred;
    }

private:
    static void record(l4::ThreadId caller, const std::string& event) {
        check(task::is_root(caller));
        const std::string line = std::string{task::name()} + ": " + event + "\n";
        check(task::console::write(task::console::Stream::output, line).has_value());
    }

    std::string_view behaviour_;
    std::set<l4::Word> ended_;
};

std::array<std::byte, idl::buffer_bytes<protocol::Server, protocol::Inspect>> buffers;

} // namespace

void serve(std::string_view behaviour) {
    Recorder recorder{behaviour};
    idl::serve<protocol::Server, protocol::Inspect>(recorder, {.buffers = buffers});
}

void check_notices() {
    const protocol::Inspect::Client server{task::find("low").value()};
    const auto knows = [&server](task::Id id) { return server.statistics(id.raw)->requests == 1; };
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

    check(server.capabilities(50'000'000, 0, {}).has_value());
    eventually_knows(make_and_discard());
}

} // namespace test
