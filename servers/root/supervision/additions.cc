#include "servers/root/supervision/additions.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "servers/root/family/bell.h"

namespace root {

using protocol::Error;
using protocol::Result;
using State = WiredServer::State;

namespace {

// Where the recipe's driver gets one function of its kind, that is the one of its `number`.
void narrow_to_number(TaskRecord& record) {
    constexpr std::string_view key = "number=";
    const auto given = std::ranges::find_if(
        record.arguments, [key](std::string_view each) { return each.starts_with(key); });
    if (record.hardware.index && given != record.arguments.end()) {
        std::from_chars(given->begin() + key.size(), given->end(), *record.hardware.index);
    }
}

} // namespace

Result<void> Additions::begin(task::Id caller) {
    if (recipes.empty()) {
        return std::unexpected(Error::not_supported);
    }
    std::erase(waiting_, caller);
    if ((operator_ != task::Id{} && operator_ != caller) || has_work()) {
        waiting_.push_back(caller);
        return std::unexpected(Error::busy);
    }
    operator_ = caller;
    has_failed_ = false;
    return {};
}

Result<void> Additions::end() {
    dismiss_unshown();
    if (has_work()) {
        return std::unexpected(Error::busy);
    }
    leave();
    return has_failed_ ? std::unexpected(Error::input_output) : Result<void>();
}

void Additions::leave() {
    dismiss_unshown();
    operator_ = {};
    ring_operators();
}

void Additions::task_ended(task::Id task) {
    std::erase(waiting_, task);
    if (task == operator_) {
        leave();
    }
}

WiredServer* Additions::added(std::string_view name) const {
    WiredServer* server = servers_.named(name);
    return server != nullptr && server->is_added ? server : nullptr;
}

Result<void> Additions::add(std::string_view recipe, std::string_view name, std::string_view on,
                            std::string_view arguments) {
    const auto model = std::ranges::find(recipes, recipe, &TaskRecord::name);
    const WiredServer* below = added(on);
    const bool has_footing =
        on.empty() || (below != nullptr && !additions_.at(below->index).is_leaving);
    if (model == recipes.end() || !has_footing) {
        return std::unexpected(Error::not_found);
    }
    if (name.empty() || (!arguments.empty() && arguments.back() != '\0')) {
        return std::unexpected(Error::invalid_argument);
    }
    if (servers_.named(name) != nullptr) {
        return std::unexpected(Error::already_exists);
    }
    const auto places = servers_.all().subspan(below != nullptr ? below->index : 0);
    const auto place = std::ranges::find(places, State::vacant, &WiredServer::state);
    if (place == places.end()) {
        return std::unexpected(Error::no_space);
    }
    Addition& addition = additions_[place->index];
    addition = {++serial_, place->record, std::string(name), std::string(arguments), *model};
    addition.arguments.append("serial=").append(std::to_string(serial_)) += '\0';
    TaskRecord& record = addition.record;
    record.name = record.label = addition.name;
    record.arguments.clear();
    for (std::string_view rest = addition.arguments; !rest.empty();) {
        record.arguments.push_back(rest.substr(0, rest.find('\0')));
        rest.remove_prefix(record.arguments.back().size() + 1);
    }
    // Of two arguments with one key, a server takes the first.
    record.arguments.insert(record.arguments.end(), model->arguments.begin(),
                            model->arguments.end());
    narrow_to_number(record);
    if (below != nullptr) {
        record.on.push_back({below->index, ""});
    }
    const Result<void> occupied = servers_.occupy(*place, record);
    if (!occupied) {
        additions_.erase(place->index);
    }
    has_news_ = true;
    return occupied;
}

Result<void> Additions::show(std::string_view name, std::string_view point, bool read_only) {
    const WiredServer* server = added(name);
    if (server == nullptr || additions_.at(server->index).is_leaving) {
        return std::unexpected(Error::not_found);
    }
    Addition& addition = additions_.at(server->index);
    if (!addition.point.empty() || std::ranges::count(shown(), point, &Addition::point) != 0) {
        return std::unexpected(Error::already_exists);
    }
    addition.point = point;
    addition.read_only = read_only;
    servers_.put_below_views(*server);
    ++edition_;
    return {};
}

std::optional<Dependency> Additions::dependency(const TaskRecord& record, l4::Word on) const {
    if (on < record.on.size()) {
        return record.on[on];
    }
    for (const auto& [index, addition] : additions_) {
        if (record.shows_media && addition.on() == on && !addition.point.empty()) {
            return Dependency{index, ""};
        }
    }
    return std::nullopt;
}

Result<void> Additions::remove(std::string_view name) {
    const WiredServer* server = added(name);
    if (server == nullptr) {
        return {};
    }
    for (auto& [index, addition] : additions_) {
        if (index == server->index || server_at(index).below[server->index]) {
            dismiss(addition);
        }
    }
    return std::unexpected(Error::busy);
}

void Additions::dismiss(Addition& addition) {
    has_news_ = has_news_ || !addition.is_leaving;
    addition.is_leaving = true;
    edition_ += std::exchange(addition.point, {}).empty() ? 0 : 1;
}

void Additions::dismiss_unshown() {
    ServerSet needed;
    for (auto& [index, addition] : std::views::reverse(additions_)) {
        if (!addition.point.empty()) {
            needed |= server_at(index).below;
        } else if (!needed[index]) {
            dismiss(addition);
        }
    }
}

void Additions::stopped_cleanly(const WiredServer& server) {
    additions_.at(server.index).has_stopped_cleanly = true;
}

bool Additions::has_work() const {
    return std::ranges::any_of(additions_ | std::views::values, &Addition::is_leaving);
}

// A server that is restarting is waited for, so that it can repair what its predecessor left. A
// first start may never end, and is cut short, unless it is a driver's, whose waits are all
// bounded.
WiredServer* Additions::advance() {
    WiredServer* next = nullptr;
    ServerSet carrying;
    for (std::size_t index = servers_.all().size(); !additions_.empty() && index-- > 0;) {
        const auto found = additions_.find(index);
        if (found == additions_.end()) {
            continue;
        }
        WiredServer& server = server_at(index);
        const Addition& addition = found->second;
        if (addition.is_leaving && !carrying[index]) {
            if (server.state == State::stopped ||
                (server.coming() && !server.has_started && !server.record->is_driver)) {
                servers_.halt(server);
            }
            const bool has_lost =
                server.losses != 0 || (server.has_started && !addition.has_stopped_cleanly);
            if (server.state == State::ended &&
                servers_.vacate(server, *addition.vacancy, addition.has_stopped_cleanly)) {
                has_failed_ = has_failed_ || has_lost;
                additions_.erase(found);
                continue;
            }
            next = next == nullptr && server.state == State::running ? &server : next;
        }
        carrying |= server.below;
    }
    ring_operators();
    return next;
}

void Additions::ring_operators() {
    if (Task* task = tasks_.find(operator_)) {
        ring(*task);
    } else if (!has_work()) {
        for (const task::Id each : std::exchange(waiting_, {})) {
            ring(*tasks_.find(each));
        }
    }
}

} // namespace root
