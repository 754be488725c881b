#include <l4/kip.h>
#include <protocol/director.h>
#include <protocol/server.h>
#include <protocol/spawn.h>
#include <task/restart.h>
#include <task/stack.h>
#include <task/task.h>

#include <array>
#include <set>
#include <vector>

#include "tests/system/guest/test.h"

namespace test {

using protocol::Error;

task::Child make_child() {
    task::Child child = task::Child::create("child").value();
    const std::span<const std::byte> program = task::input();
    check(child.load(program.first(1001)) && child.load(program.subspan(1001)));
    return child;
}

task::Child start_child(std::initializer_list<std::string_view> arguments) {
    std::vector<std::string_view> all{"test-system"};
    all.insert(all.end(), arguments);
    const std::array<std::string_view, 2> environment{"A=1", "B= é"};
    task::Child child = make_child();
    check(child.start({.arguments = all, .environment = environment}).has_value());
    return child;
}

task::Ending run_child(std::initializer_list<std::string_view> arguments) {
    return start_child(arguments).wait().value();
}

namespace {

void check_spawn_refusals() {
    task::Child text = task::Child::create("text").value();
    check(fails(text.start({}), Error::not_executable));
    check(text.load(task::input().first(5000)).has_value());
    check(fails(text.start({}), Error::not_executable));
    check(fails(text.wait(), Error::invalid_argument));

    const protocol::Spawn::Client spawn{l4::kip().root_task_id()};
    const task::Child idle = make_child();
    check(fails(spawn.start(idle.id().raw, {}, 2, std::span{"one"}), Error::invalid_argument));
    check(fails(spawn.start(idle.id().raw, {}, 0, std::span{"one", 3}), Error::invalid_argument));
    check(fails(spawn.discard(task::self().raw), Error::no_such_task));
    check(fails(spawn.discard(task::find("low").value().raw), Error::no_such_task));

    const task::Child busy = start_child({"spin"});
    check(fails(busy.start({}), Error::invalid_argument));
    check(fails(busy.load(task::input()), Error::invalid_argument));
}

// More tasks than a generation's low six bits count, in one slot.
void check_ids() {
    std::set<task::Id> seen;
    for (int round = 0; round < 130; ++round) {
        const task::Id id = task::Child::create("brief").value().id();
        check(l4::ThreadId{id.raw}.is_global() && seen.insert(id).second);
        check(fails(task::name_of(id), Error::no_such_task));
    }
}

} // namespace

void check_spawn() {
    check(run_child({"words", "two words", ""}).status == 0);
    const task::Ending ending = run_child({"exit", "263"});
    check(!ending.crashed && ending.status == 7);
    check(run_child({"privileges"}).status == 0);

    task::Child early = start_child({"exit", "5"});
    while (task::name_of(early.id())) {
        task::sleep(1'000'000);
    }
    check(early.wait().value().status == 5);
    check(fails(early.wait(), Error::no_such_task));

    const int mebibytes = run_child({"hog"}).status;
    check(mebibytes > 4);
    check_spawn_refusals();
    check_ids();
    check(run_child({"hog"}).status == mebibytes);
}

void check_stack() {
    const std::vector<task::ServerInfo> servers = task::servers().value();
    check(servers.size() == 2);
    check(servers.at(0).name == "low" && servers.at(0).on.empty() && servers.at(0).running);
    check(servers.at(1).on == std::vector<std::string>{"low:/some/file"});
    check(servers.at(1).thread == task::find("high"));
    check(task::root_directory().server == servers.at(1).thread.raw);
    check(task::name_of(task::self()) == "shell");
    check(fails(task::kill(task::self()), Error::no_such_task));

    // Neither past its own root, nor under the label of "high".
    const protocol::Server::Client low{servers.at(0).thread};
    check(fails(low.connect(task::self().raw, 0, 0), Error::access_denied));
    check(fails(task::connect(0, task::Principal{2}), Error::access_denied));
    check(fails(task::locate(1), Error::not_found) && !task::is_server(task::self()));
}

// In a child, which is no operator.
void check_privileges() {
    const task::ServerInfo low = task::servers().value().at(0);
    check(fails(protocol::Server::Client{low.thread}.connect(task::self().raw, 0, 0),
                Error::access_denied));
    check(fails(task::connect(0), Error::access_denied));
    check(fails(task::kill(task::id_of(low.thread.raw)), Error::access_denied));
    check(task::power_off() == Error::access_denied);
    check(fails(protocol::Direction::Client{l4::kip().root_task_id()}.stopped(1),
                Error::access_denied));
}

} // namespace test
