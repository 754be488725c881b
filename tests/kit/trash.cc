// A trash can: removing a file moves it. Each directory tries another way to keep a handle.
//
//     /kept/     through a directory that was opened at the start
//     /forced/   with the layer's own authority
//     /peek/     is only listed
//     others     through the root
#include <memory>

#include "libfs/layer/layer.h"

namespace {

fs::Result<fs::Handle> directory(const fs::Handle& root, std::string_view path) {
    return TRY(root.open(path, fs::read_rights, protocol::open_directory)).handle;
}

} // namespace

int main() {
    fs::Handle root;
    fs::Handle trash;
    fs::Handle kept;
    fs::Handle peek;
    layer::serve(
        [&](layer::Start& start) -> layer::Start::Result {
            root = std::move(start.below);
            trash = TRY(directory(root, "trash"));
            kept = TRY(directory(root, "kept"));
            peek = TRY(directory(root, "peek"));
            return {};
        },
        [&](layer::Remove& remove) -> layer::Remove::Result {
            const std::string_view path = remove.path.substr(1);
            const std::string_view name = fs::relative_path(path, fs::parent_path(path));
            if (path.starts_with("kept/")) {
                return kept.rename(TRY(kept.lookup(name)).canonical, trash, name);
            }
            if (path.starts_with("peek/")) {
                return peek.list(0, *std::make_unique<fs::Listing>());
            }
            if (path.starts_with("forced/")) {
                return layer::as_itself([&] { return root.rename(path, trash, name); });
            }
            return root.rename(path, root, fs::join_paths("trash", name));
        });
}
