#include <task/task.h>

#include <set>

#include "libfs/layer/node.h"

namespace layer::detail {
namespace {

class Service final : public fs::Service {
public:
    explicit Service(const Hooks& hooks) : shared_{hooks, {}, {}} {}

    fs::Result<void> start(std::vector<fs::Handle> below) override {
        if (below.size() != 1) {
            task::report("must be on exactly one server");
            return fs::fail(fs::Error::invalid_argument);
        }
        below_ = std::move(below[0]);
        const auto pass = [](Start&) { return fs::Result<void>(); };
        return shared_.hooks.run(Start{{task::name(), "/", pass}, below_});
    }

    [[nodiscard]] bool per_app() const override { return true; }

    fs::Result<std::shared_ptr<fs::Object>> connect(std::string_view label,
                                                    std::vector<fs::Handle> below) override {
        auto root = std::make_shared<Node>(shared_, below.at(0).principal(),
                                           *labels_.emplace(label).first, "/");
        TRY(root->connect(std::move(below.at(0))));
        return root;
    }

private:
    Shared shared_;
    fs::Handle below_;
    std::set<std::string> labels_;
};

} // namespace

void serve(const Hooks& hooks) {
    Service service(hooks);
    fs::serve(service);
}

} // namespace layer::detail
