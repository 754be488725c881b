// A layer with the redirects that neither the trash can nor the union has.
//
//     /latest          is another name for /v2
//     /home            is /.homes/APP, and /.homes is hidden, as is any name .hidden
//     *.far            lies on the second server. Only one in /crossing/ can be renamed to there
//     /proc            is made up, with the files 0 to 299 and `app`
//
// Removing a file in one of these directories tries a way to keep a handle:
//
//     /kept/           moves it to /moved, through a directory that was opened at the start
//     /whole/          the same, by its whole path
//     /forced/         the same, with the layer's own authority
//     /peek/           only lists the directory
//
// The first removal of /fatal moves it too, and then ends the layer.
#include <task/restart.h>

#include <cstdlib>
#include <memory>

#include "libfs/layer/layer.h"

using layer::Place;

namespace {

fs::Handle root;
fs::Handle moved;
fs::Handle kept;
fs::Handle peek;

layer::Start::Result start(layer::Start& start) {
    root = std::move(start.below);
    for (const auto& [handle, name] :
         {std::pair(&moved, "moved"), {&kept, "kept"}, {&peek, "peek"}}) {
        if (auto opened = root.open(name, fs::read_rights, protocol::open_directory)) {
            *handle = std::move(opened->handle);
        }
    }
    return {};
}

layer::Redirect::Result redirect(layer::Redirect& call) {
    if (call.path == "/.homes" || fs::base_name(call.path) == ".hidden") {
        return fs::fail(fs::Error::not_found);
    }
    if (call.path == "/proc") {
        return Place::made_up_directory();
    }
    if (fs::parent_path(call.path) == "/proc" && call.path.size() <= sizeof "/proc/299" - 1) {
        return Place::made_up_file(std::string(call.path == "/proc/app" ? call.app : call.path) +
                                   "\n");
    }
    if (call.path == "/latest" || call.path == "/home") {
        return call.path == "/latest" ? Place(0, "v2/") : Place(0, "/.homes") / call.app;
    }
    if (!call.path.ends_with(".far")) {
        return call.pass();
    }
    const Place far(1, call.path);
    TRY(call.use == layer::Use::look ? fs::Result<void>() : far.make_parents());
    return far;
}

layer::AddNames::Result add_names(layer::AddNames& names) {
    for (const char* name : {"latest", "home", "proc", "proc"}) {
        if (names.path == "/") {
            names.add(name);
        }
    }
    for (int index = 0; names.path == "/proc" && index <= 300; ++index) {
        names.add(index < 300 ? std::to_string(index) : "app");
    }
    names.merge(Place(1, names.path));
    return {};
}

layer::Remove::Result on_remove(layer::Remove& remove) {
    const std::string_view name = fs::base_name(remove.path);
    if (remove.path.starts_with("/kept/")) {
        return kept.rename(TRY(kept.lookup(name)).canonical, moved, name);
    }
    if (remove.path.starts_with("/whole/")) {
        return kept.rename(TRY(peek.lookup(remove.path)).canonical, root,
                           fs::join_paths("/moved", name));
    }
    if (remove.path.starts_with("/peek/")) {
        return peek.list(0, *std::make_unique<fs::Listing>());
    }
    if (remove.path.starts_with("/forced/")) {
        return layer::as_itself([&] { return root.rename(remove.path.substr(1), moved, name); });
    }
    if (remove.path == "/fatal" && remove.found.kind != protocol::kind_absent) {
        TRY(root.rename(remove.path, moved, name));
        std::abort();
    }
    return remove.pass();
}

layer::Rename::Result on_rename(layer::Rename& rename) {
    if (!rename.path.starts_with("/crossing/") || !rename.new_path.ends_with(".far")) {
        return rename.pass();
    }
    TRY(Place(0, rename.path).copy_to(Place(1, rename.new_path)));
    return Place(0, rename.path).remove();
}

} // namespace

int main() {
    layer::serve(start, redirect, add_names, on_remove, on_rename,
                 [](layer::Other& other) { return other.pass(); });
}
