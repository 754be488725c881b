// A format's own commands, which can change any file without the proxy's knowing which.
#include "host/proxy/tree/tree.h"

namespace proxy {

// A handle would keep a version in use, and afterwards might be of a directory that is gone.
void Tree::carry_out(const NodePointer& top, const fs::call::CarryOut& command, bool lapses,
                     Then<> then) {
    handles_.leave_all();
    handles_.make({Request::of(command, Effect::last_change), {top}},
                  [this, lapses, then = std::move(then)](const Result<Answer>& answer) {
                      if (lapses) {
                          handles_.leave_all();
                          doubt_all();
                      }
                      then(answer ? Result<>() : fail(answer.error()));
                  });
}

// The gateway has cleared its slots itself.
void Tree::doubt_all() {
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
    }
}

} // namespace proxy
