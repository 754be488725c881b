#include "tests/clients/guest/roles.h"

#include <task/task.h>

#include <cstdio>
#include <cstdlib>

namespace clients {
namespace {

struct Part {
    std::string_view name;
    const char* title;
    void (*body)();
};

std::vector<Part>& parts() {
    static std::vector<Part> all;
    return all;
}

l4::Registers ask(std::string_view app, Work work, Where where) {
    constexpr auto patience = l4::Time::period(60'000'000);
    const l4::ThreadId thread = must(task::find(app), where);
    const l4::Registers reply = l4::call(thread, {{l4::Tag::make(std::to_underlying(work)).raw}},
                                         l4::Timeouts::make(patience, patience));
    if (reply.tag().failed()) {
        give_up(Error::ipc_failed, where);
    }
    return reply;
}

fs::ConstBytes own_program() {
    static const std::vector<std::byte> bytes = [] {
        auto [file, attributes] = must(root().open("ram/program", fs::read_rights));
        std::vector<std::byte> all(attributes.size);
        must(file.read_all(0, all, fs::Mode::string));
        return all;
    }();
    return bytes;
}

} // namespace

Role::Role(std::string_view name, const char* title, void (*body)()) {
    parts().push_back({name, title, body});
}

Word number_argument(std::size_t index) {
    return std::strtoull(arguments()[index], nullptr, 10);
}

void expect_work(Work work, Where where) {
    ask("worker", work, where);
}

FileId borrow_root(std::string_view app) {
    const l4::Registers reply = ask(app, Work::lend_root, Where::current());
    return {reply.mr[1], reply.mr[2]};
}

fs::Result<task::Child> spawn(std::initializer_list<std::string_view> arguments) {
    std::vector<std::string_view> all{"child"};
    all.insert(all.end(), arguments);
    task::Child child = TRY(task::Child::create("child"));
    TRY(child.load(own_program()));
    const FileId copy = TRY(fs::delegate(root().base(), child.id(), fs::all_rights));
    TRY(child.start({.arguments = all, .root_directory = copy}));
    return child;
}

Meanwhile::Meanwhile(std::function<void()> step) : step_(std::move(step)) {
    const auto run = [](void* self) {
        for (auto& that = *static_cast<Meanwhile*>(self); !that.stopped_;) {
            that.step_();
        }
    };
    thread_.emplace(must(task::Thread::start(run, this)));
}

// Children end with their part, and print nothing unless a check fails.
CASE(all_parts) {
    std::setvbuf(stdout, nullptr, _IOLBF, BUFSIZ); // since most parts never exit
    const bool is_child = task::name() == "child";
    for (const Part& part : parts()) {
        if (part.name == arguments()[0]) {
            part.body();
            if (!is_child) {
                std::printf("ran %s\n", part.title);
            }
        }
    }
    if (is_child) {
        std::exit(0);
    }
}

} // namespace clients
