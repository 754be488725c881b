// Finds a path for an open node. Nodes keep no names, so that an open pays nothing for this.
#include <deque>

#include "libfs/volume/serving/open_node.h"

namespace volume {
namespace {

// It bounds how long the server keeps its clients waiting.
constexpr std::size_t most_entries = 20'000;

class PathSearch {
public:
    PathSearch(Volume& volume, const Node& wanted) : volume_(volume), wanted_(wanted) {}

    Result<std::string> run() {
        for (; !directories_.empty() && found_.empty() && has_budget(); directories_.pop_front()) {
            const std::string& path = directories_.front();
            if (const auto directory =
                    volume_.open(volume_.root(), path, fs::read_rights, protocol::open_directory)) {
                look_through(**directory, path.empty() ? "" : path + "/");
                volume_.close(**directory);
            }
        }
        return found_.empty() ? fail(Error::not_found) : Result<std::string>(found_);
    }

private:
    [[nodiscard]] bool has_budget() const { return seen_ < most_entries; }

    // A node that knows its parent leaves just one way down.
    [[nodiscard]] bool may_lead_to_wanted(const Node& node) const {
        return node.is_directory() && (wanted_.parent() == nullptr || node.contains(wanted_));
    }

    void look_through(Node& directory, const std::string& prefix) {
        const auto look = [&](std::string_view name, const Node& node, std::uint64_t /*next*/) {
            ++seen_;
            if (node.number == wanted_.number) {
                found_ = prefix + std::string(name);
            } else if (may_lead_to_wanted(node) && prefix.size() < protocol::max_path) {
                directories_.push_back(prefix + std::string(name));
            }
            return found_.empty() && has_budget();
        };
        static_cast<void>(volume_.list_nodes(directory, 0, look));
    }

    Volume& volume_;
    const Node& wanted_;
    std::deque<std::string> directories_{""};
    std::string found_;
    std::size_t seen_ = 0;
};

} // namespace

Result<std::string> OpenNode::path_to_show() {
    if (&node_ == &volume_.root()) {
        return "";
    }
    return node_.removed ? fail(Error::not_found) : PathSearch(volume_, node_).run();
}

} // namespace volume
