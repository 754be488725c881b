// The view server: a layer that joins subtrees of the servers below into one name space.
// name_space.h finds where a path leads, and directory.h acts on it.
#include <task/stack.h>
#include <task/task.h>

#include "libfs/server/options.h"
#include "servers/view/directory.h"

namespace view {
namespace {

using fs::Error;
using fs::fail;
using fs::Result;

class View final : public fs::Service {
public:
    explicit View(fs::Options options) : options_(std::move(options)) {}

    Result<void> start(std::vector<fs::Handle> /*below*/) override { return {}; }

    [[nodiscard]] bool per_app() const override { return true; }

    // `below` has the root of each mount's server.
    Result<std::shared_ptr<fs::Object>> connect(std::string_view /*label*/,
                                                std::vector<fs::Handle> below) override {
        std::vector<Mount> mounts;
        for (const fs::Handle& root : below) {
            mounts.push_back(TRY(mount("mounts." + std::to_string(mounts.size()), root)));
        }
        const auto media = options_.text("media");
        return Directory::root_of(
            TRY(NameSpace::create(std::move(mounts), media, below.at(0).principal())));
    }

private:
    // A subtree that the rules below keep from one app is no reason to refuse it the others.
    [[nodiscard]] Result<Mount> mount(const std::string& key, const fs::Handle& root) const {
        Mount mount{std::string(options_.text(key + ".point").value_or("")),
                    {},
                    options_.flag(key + ".read_only", false)};
        const std::string path(options_.text(key + ".path").value_or(""));
        auto opened = root.open(path, protocol::right_attributes, protocol::open_directory);
        if (opened) {
            mount.directory = std::move(opened->handle);
            mount.features = TRY(mount.directory.ask(fs::call::Features{})).flags;
        } else if (opened.error() != Error::access_denied) {
            task::report("cannot mount " +
                         task::name_of(task::id_of(root.base().server)).value_or("?") + ":/" +
                         path + " at /" + mount.point + ": " + reason(opened.error()));
            return fail(opened.error());
        }
        return mount;
    }

    static const char* reason(Error error) {
        if (error == Error::not_found) {
            return "there is no such directory";
        }
        if (error == Error::meets_link) {
            return "the path goes through a symbolic link; name the directory that it leads to";
        }
        return error == Error::not_directory ? "it is not a directory" : protocol::name(error);
    }

    fs::Options options_;
};

} // namespace
} // namespace view

int main(int argc, char** argv) {
    view::View service({argc, argv});
    fs::serve(service);
}
