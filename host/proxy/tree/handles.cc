#include "host/proxy/tree/handles.h"

#include <algorithm>
#include <unordered_set>

namespace proxy {
namespace {

// Each costs the guest a capability in every layer.
constexpr std::size_t most_entered = 64;

// A handle also keeps all the directories above it in a format's memory, and each may be huge. So
// the handles hold no more of those than this many open files would.
constexpr std::size_t most_branches = 4;

// Even a directory that has a handle is reached by its name, so that the stack's rules judge that.
bool is_by_parent(const Place& place) {
    return place.name.empty() && place.node->id != Node::root_id;
}

bool must_wait(const Place& place) {
    const Node* at = place.node.get();
    if (at != nullptr && is_by_parent(place)) {
        if (at->calls_on_name != 0) {
            return true;
        }
        at = at->parent();
    }
    while (at != nullptr && at->handle == 0 && at->calls_on_name == 0) {
        at = at->parent();
    }
    return at != nullptr && at->handle == 0;
}

} // namespace

void Handles::make(Call call, Gateway::Done done) {
    if (must_wait(call.place) || must_wait(call.new_place) ||
        (is_in_doubt_ && call.through_open_file)) {
        return waiting_.push_back({std::move(call), std::move(done)});
    }
    const std::uint64_t last_before = last_handle_;
    if (const Result<> addressed = address(call); !addressed) {
        return done(fail(addressed.error()));
    }
    if (call.removed != nullptr) { // a handle would keep its space in use
        leave(*call.removed);
    }
    std::vector<NodePointer> unsure;
    for (const NodePointer& node : {call.moved[0], call.moved[1], call.removed}) {
        if (node != nullptr) {
            ++unsure.emplace_back(node)->calls_on_name;
        }
    }
    gateway_.send(std::move(call.request), [this, unsure = std::move(unsure),
                                            done = std::move(done)](const Result<Answer>& answer) {
        if (!answer && answer.error() == ESTALE) { // after a restart, perhaps a directory's handle
            leave_all();
        }
        done(answer);
        for (const NodePointer& node : unsure) {
            --node->calls_on_name;
        }
        if (!unsure.empty()) {
            resume();
        }
    });
    if (call.follow_up) {
        call.follow_up();
    }
    if (last_handle_ != last_before) {
        trim();
    }
}

void Handles::end_doubt() {
    is_in_doubt_ = false;
    resume();
}

void Handles::resume() {
    for (Waiting& each : std::exchange(waiting_, {})) {
        make(std::move(each.call), std::move(each.done));
    }
}

Result<> Handles::address(Call& call) {
    Request& request = call.request;
    if (call.place.node == nullptr) {
        return {};
    }
    if (call.through_open_file && call.place.node->is_removed()) {
        if (const FilePointer file = call.place.node->open_file(*call.through_open_file)) {
            request.address = {file->handle};
            return file->handle != 0 ? Result<>() : fail(ESTALE);
        }
    }
    request.address = TRY(address_of(call.place));
    if (call.new_place.node != nullptr) {
        request.new_address = TRY(address_of(call.new_place));
    }
    return {};
}

// ESTALE makes Linux walk a path anew.
Result<Address> Handles::address_of(const Place& place) {
    Node& node = *place.node;
    if (node.is_removed()) {
        return fail(ESTALE);
    }
    const std::uint64_t handle = TRY(reach(is_by_parent(place) ? *node.parent() : node));
    return Address{handle, is_by_parent(place) ? node.name() : place.name};
}

Result<std::uint64_t> Handles::reach(Node& directory) {
    std::vector<Node*> way;
    Node* at = &directory;
    for (; at->handle == 0; at = at->parent()) {
        if (at->is_removed()) {
            return fail(ESTALE);
        }
        way.push_back(at);
    }
    if (at->id != Node::root_id) {
        const auto found = std::ranges::find(entered_, at, &NodePointer::get);
        std::rotate(entered_.begin(), found, found + 1);
    }
    for (std::size_t left = way.size(); left-- > 0;) {
        enter(*way[left]);
        if (left + 1 < way.size() && left >= most_entered) { // a long way must not use up a quota
            leave(*way[left + 1]);
        }
    }
    return directory.handle;
}

void Handles::enter(Node& directory) {
    const std::uint64_t handle = directory.handle = new_handle();
    entered_.push_front(directory.shared_from_this());
    const Address address{directory.parent()->handle, directory.name()};
    gateway_.send(Request::of(Ask::Enter{handle}, Effect::none, address),
                  [this, handle, node = entered_.front()](const Result<Answer>& answer) {
                      if (!answer && node->handle == handle) {
                          node->outdated = true;
                          leave(*node);
                      }
                  });
}

void Handles::leave(Node& directory) {
    const auto found = std::ranges::find(entered_, &directory, &NodePointer::get);
    if (found != entered_.end()) {
        gateway_.send(
            Request::of(Ask::Close{}, Effect::none, {std::exchange(directory.handle, 0)}));
        entered_.erase(found);
    }
}

void Handles::leave_all() {
    while (!entered_.empty()) {
        leave(*entered_.front());
    }
}

void Handles::trim() {
    std::unordered_set<const Node*> above;
    std::size_t kept = 0;
    std::size_t branches = 0;
    for (const NodePointer& directory : std::deque(entered_)) {
        const Node* at = directory->parent();
        const bool is_new_branch = at != nullptr && at->id != Node::root_id && !above.contains(at);
        if (at == nullptr || kept == most_entered || (is_new_branch && branches == most_branches)) {
            leave(*directory);
            continue;
        }
        ++kept;
        branches += is_new_branch ? 1 : 0;
        while (at != nullptr && above.insert(at).second) {
            at = at->parent();
        }
    }
}

} // namespace proxy
