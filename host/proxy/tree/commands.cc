// A format's own commands, which can change any file without the proxy's knowing which.
#include "host/proxy/tree/tree.h"

namespace proxy {

// A handle would keep a version in use, and afterwards might be of a directory that is gone.
void Tree::carry_out(const NodePointer& top, const fs::call::CarryOut& command, bool lapses,
                     Then<> then) {
    handles_.leave_all();
    if (lapses) {
        handles_.begin_doubt();
    }
    handles_.make({Request::of(command, Effect::last_change), {top}},
                  [this, lapses, then = std::move(then)](const Result<Answer>& answer) {
                      const Result<> done = answer ? Result<>() : fail(answer.error());
                      const Pending pending(nullptr, [this, then, done](void*) {
                          handles_.end_doubt();
                          then(done);
                      });
                      if (lapses) {
                          handles_.leave_all();
                          for (const NodePointer& node : doubt_all()) {
                              confirm_name(node, pending);
                          }
                      }
                  });
}

// Gives the nodes that are open. The gateway has cleared its slots itself.
std::vector<NodePointer> Tree::doubt_all() {
    std::vector<NodePointer> open;
    for (std::vector<Node*> waiting{root().get()}; !waiting.empty();) {
        Node& node = *waiting.back();
        waiting.pop_back();
        count_change(node);
        note_change(node);
        node.extended = Node::Extended::unknown;
        if (node.absences != nullptr) {
            node.absences->doubt();
        }
        node.doubt_children(waiting);
        if (!node.open_files.empty()) {
            open.push_back(node.shared_from_this());
        }
    }
    return open;
}

// Linux looks no name up for a file that is open, and calls such as fchmod go by its name. They
// must not reach a file that has replaced it.
void Tree::confirm_name(const NodePointer& node, const Pending& pending) {
    if (node->parent() == nullptr || !node->parent()->doubts(node->name())) {
        return;
    }
    const Place place{node->parent()->shared_from_this(), node->name()};
    look_up(place, [=, this](const Result<Entry>& /*found*/) {
        if (place.node->child(place.name) == node && place.node->doubts(place.name)) {
            place.node->drop_child(place.name);
        }
        confirm_name(node, pending);
    });
}

} // namespace proxy
