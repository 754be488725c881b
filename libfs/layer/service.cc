#include <task/task.h>

#include "libfs/layer/node.h"

namespace layer::detail {
namespace {

using fs::Error;
using fs::fail;
using fs::Result;

// main() keeps its arguments to itself.
bool has_argument(std::string_view wanted) {
    const auto* argument = reinterpret_cast<const char*>(task::own_startup().strings.start);
    for (auto left = task::own_startup().argument_count; left != 0; --left) {
        if (argument == wanted) {
            return true;
        }
        argument += std::string_view(argument).size() + 1;
    }
    return false;
}

// The layers above judge names by the first server's rule of spelling, so no other may have two
// files where that rule sees one name.
Result<void> check_trees() {
    for (std::size_t index = 0; index < server_count(); ++index) {
        if (TRY(server(index).attributes()).kind != protocol::kind_directory) {
            task::report("redirects paths, so each server that it is on must be a directory tree");
            return fail(Error::not_directory);
        }
        if ((features_of(0) & ~features_of(index) & protocol::volume_ignores_case) != 0) {
            task::report(
                "the first server that it is on ignores letter case, so it can't stand for "
                "the names of one that doesn't");
            return fail(Error::invalid_argument);
        }
    }
    return {};
}

class Service final : public fs::Service {
public:
    explicit Service(const Hooks& hooks) : shared_{hooks, !has_argument("bypass=false")} {}

    Result<void> start(std::vector<fs::Handle> below) override {
        if (below.empty()) {
            task::report("must be on a server");
            return fail(Error::invalid_argument);
        }
        fs::Token::has_branches = below.size() > 1;
        set_servers(std::move(below));
        if (shared_.hooks.has<Redirect>()) {
            TRY(check_trees());
        }
        const auto pass = [](Start&) { return Result<void>(); };
        return shared_.hooks.run(Start{{task::name(), "/", pass}, server(0)});
    }

    [[nodiscard]] bool per_app() const override { return true; }

    Result<std::shared_ptr<fs::Object>> connect(std::string_view label,
                                                std::vector<fs::Handle> below) override {
        auto client = std::make_shared<Client>(Client{below.at(0).principal(), std::string(label)});
        fs::Handle first = std::move(below[0]);
        if (below.size() > 1) {
            below[0] = TRY(first.open("", protocol::right_attributes)).handle;
            client->roots = std::move(below);
        }
        auto root = std::make_shared<Node>(shared_, std::move(client), "/");
        TRY(root->connect(std::move(first)));
        return root;
    }

private:
    Shared shared_;
};

} // namespace

void serve(const Hooks& hooks) {
    Service service(hooks);
    fs::serve(service);
}

} // namespace layer::detail
