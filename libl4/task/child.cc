#include <protocol/spawn.h>
#include <protocol/stack.h>
#include <task/child.h>

#include <algorithm>
#include <vector>

#include "libl4/task/runtime.h"

namespace task {
namespace {

protocol::Spawn::Client spawner() {
    return {runtime::root()};
}

} // namespace

protocol::Result<Child> Child::create(std::string_view name) {
    const auto id = spawner().create(name.substr(0, protocol::max_task_name));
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
    const auto ending = spawner().wait(id_.raw);
    if (!ending) {
        return std::unexpected(ending.error());
    }
    return Ending{ending->crashed != 0, static_cast<int>(ending->status)};
}

} // namespace task
