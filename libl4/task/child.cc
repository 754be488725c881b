#include <protocol/family.h>
#include <protocol/spawn.h>
#include <protocol/stack.h>
#include <task/child.h>
#include <task/family.h>

#include <algorithm>
#include <vector>

#include "libl4/task/runtime.h"

namespace task {
namespace {

protocol::Spawn::Client spawner() {
    return {runtime::root()};
}

} // namespace

protocol::Result<Child> Child::create(std::string_view name, std::string_view app) {
    const auto id = spawner().create(name.substr(0, protocol::max_task_name), app);
    if (!id) {
        return std::unexpected(id.error());
    }
    return Child{Id{*id}};
}

Child::~Child() {
    if (id_ != Id{}) {
        static_cast<void>(spawner().discard(id_.raw));
    }
}

protocol::Result<void> Child::load(std::span<const std::byte> piece) const {
    while (!piece.empty()) {
        const auto part = piece.first(std::min(piece.size(), protocol::max_program_piece));
        if (const auto loaded = spawner().load(id_.raw, part); !loaded) {
            return loaded;
        }
        piece = piece.subspan(part.size());
    }
    return {};
}

protocol::Result<void> Child::start(const Launch& launch) const {
    std::vector<char> strings;
    for (const auto list : {launch.arguments, launch.environment}) {
        for (const std::string_view text : list) {
            if (text.contains('\0')) {
                return std::unexpected(protocol::Error::invalid_argument);
            }
            strings.insert(strings.end(), text.begin(), text.end());
            strings.push_back('\0');
        }
    }
    const auto& [input, output, error] = launch.standard_files;
    return spawner().start(
        id_.raw, {launch.root_directory, input, output, error, launch.may_connect ? 1U : 0U},
        launch.arguments.size(), strings);
}

protocol::Result<Ending> Child::wait() {
    for (;;) {
        const std::uint64_t seen = family::bell();
        const auto ended = protocol::Family::Client{runtime::root()}.reap(family::process_of(id_));
        if (!ended) {
            return std::unexpected(ended.error());
        }
        if (ended->process != 0) {
            return Ending{ended->crashed != 0, int(ended->status), int(ended->signal)};
        }
        family::await_bell(seen);
    }
}

} // namespace task
