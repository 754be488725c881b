// A trash can. What an app removes, or replaces by a rename, moves to /.trash/ROUND/ITS/PATH. A
// round lasts until a path comes a second time, so nothing there is ever replaced. Each app sees a
// /.trash of its own, where it can read, move out and remove for good, but change nothing.
#include <algorithm>
#include <cstdlib>
#include <map>

#include "libfs/layer/layer.h"

using layer::Place, protocol::kind_absent, protocol::kind_directory;

namespace {

constexpr std::string_view trash = "/.trash";

// Two apps must not share a bin on a volume that ignores letter case, or dots at the end.
Place bin_of(std::string_view app) {
    std::string name;
    for (const unsigned char each : app) {
        name +=
            each >= 'a' && each <= 'z' ? std::string(1, char(each)) : '%' + std::to_string(each);
    }
    return Place(0, trash) / name;
}

// Where `path` can be kept. Only a directory may find one there, made for what was in it.
fs::Result<Place> vacancy(std::string_view app, std::string_view path, bool is_directory) {
    static std::map<std::string, unsigned long> rounds;
    const Place bin = bin_of(app);
    TRY((bin / "1").make_parents());
    unsigned long& round = rounds[bin.path()];
    for (const auto& name : round == 0 ? TRY(bin.names()) : std::vector<std::string>()) {
        round = std::max(round, std::strtoul(name.c_str(), nullptr, 10) + 1);
    }
    for (round = std::max(round, 1UL);; ++round) {
        Place kept = bin / std::to_string(round) / path;
        const auto kind = TRY(kept.find()).attributes.kind;
        const auto made = kept.make_parents(Place(0, path));
        const bool is_free = kind == kind_absent || (is_directory && kind == kind_directory);
        if (is_free && made != fs::fail(fs::Error::not_directory)) { // no file is in the way
            TRY(made);
            return kept;
        }
    }
}

layer::Remove::Result on_remove(layer::Remove& remove) {
    const Place old(0, remove.path);
    const bool is_directory = remove.found.kind == kind_directory;
    if (remove.found.kind == kind_absent || remove.is_rmdir != is_directory ||
        fs::is_within(remove.path, trash) || (is_directory && !TRY(old.names()).empty())) {
        return remove.pass(); // which fails, unless it is in the trash
    }
    const Place kept = TRY(vacancy(remove.app, remove.path, is_directory));
    return is_directory && TRY(kept.exists()) ? remove.pass() : old.move_to(kept);
}

// With a hard link the old file keeps its name until the rename, which so stays one step.
layer::Rename::Result on_rename(layer::Rename& rename) {
    if (rename.replaced.kind == kind_absent || rename.replaced.kind == kind_directory ||
        rename.found.kind == kind_directory || fs::is_within(rename.new_path, trash)) {
        return rename.pass();
    }
    const Place old(0, rename.new_path);
    const Place kept = TRY(vacancy(rename.app, rename.new_path, false));
    TRY(old.link_to(kept) ? fs::Result<void>() : old.copy_to(kept));
    const auto renamed = rename.pass();
    if (!renamed && TRY(old.find()).attributes.identity == rename.replaced.identity) {
        TRY(kept.remove());
    }
    return renamed;
}

} // namespace

int main() {
    layer::serve(
        [](layer::Redirect& redirect) -> layer::Redirect::Result {
            const bool writes =
                redirect.use == layer::Use::change || redirect.use == layer::Use::replace;
            if (writes && fs::is_within(redirect.path, trash)) {
                return fs::fail(fs::Error::read_only);
            }
            return redirect.path == trash ? bin_of(redirect.app) : redirect.pass();
        },
        [](layer::AddNames& names) { // so that every spelling of it comes as this one
            if (names.path == "/") {
                names.add(std::string(fs::base_name(trash)));
            }
            return names.pass();
        },
        on_remove, on_rename, [](layer::Other& other) { return other.pass(); });
}
