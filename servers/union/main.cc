// A union of two trees: `on = ["upper", "lower"]`. A name is the upper tree's if that has it, and
// directories that both have are merged. The lower tree never changes. A file is copied up before
// its first change, and a name is covered before it goes, so the lower one can't show again.
#include <set>

#include "libfs/layer/layer.h"

using layer::Place, layer::Use, protocol::kind_absent, protocol::kind_directory;

namespace {

constexpr std::string_view log_path = "/.union"; // the covered paths, each ended by a NUL
std::set<std::string, std::less<>> covered;
fs::Offset log_end = 0; // what lies behind it is a path that a power cut has torn

layer::Start::Result read_log(layer::Start& /*start*/) {
    const Place log(0, log_path);
    const std::string text = TRY(log.exists()) ? TRY(log.read()) : "";
    for (std::size_t end; (end = text.find('\0', log_end)) != text.npos; log_end = end + 1) {
        covered.insert(text.substr(log_end, end - log_end));
    }
    return {};
}

fs::Result<void> cover(const std::string& path) {
    fs::Handle log = TRY(Place(0, log_path).open(fs::write_rights, protocol::open_create));
    TRY(log.resize(log_end));
    TRY(log.write_all(log_end, std::as_bytes(std::span(path.c_str(), path.size() + 1))));
    TRY(log.flush());
    log_end += path.size() + 1;
    covered.insert(path);
    return {};
}

// What the lower tree has at `path`, unless that, or a directory above it, is covered.
fs::Result<fs::Found> find_below(std::string_view path) {
    fs::Found found = TRY(Place(1, path).find());
    for (std::string_view each = found.canonical; !each.empty(); each = fs::parent_path(each)) {
        if (covered.contains(each)) {
            return fs::Found{};
        }
    }
    return found;
}

layer::Redirect::Result redirect(layer::Redirect& call) {
    if (fs::fold_case(call.path) == fs::fold_case(log_path)) {
        return fs::fail(fs::Error::access_denied);
    }
    const Place upper(0, call.path);
    const Place lower(1, call.path);
    const bool is_up = TRY(upper.exists());
    if (is_up && (call.use == Use::look || call.use == Use::change)) {
        return upper;
    }
    const fs::Found below = TRY(find_below(call.path));
    if (call.use == Use::look) {
        return below.attributes.kind == kind_absent ? upper : lower;
    }
    TRY(upper.make_parents(lower));
    const bool is_file = below.attributes.kind != kind_directory;
    if (below.attributes.kind == kind_absent || (is_file && call.use == Use::replace)) {
        return upper;
    }
    if (!is_up) { // A file that goes needs no copy, but rules on the upper tree still judge that.
        TRY(is_file && call.use == Use::remove ? upper.check_removable() : lower.copy_to(upper));
    }
    if (call.use != Use::change) {
        TRY(layer::as_itself([&] { return cover(below.canonical); }));
    }
    return upper;
}

layer::AddNames::Result merge(layer::AddNames& names) {
    if (TRY(find_below(names.path)).attributes.kind == kind_directory) {
        names.merge(Place(1, names.path));
    }
    return {};
}

} // namespace

int main() {
    layer::serve(read_log, redirect, merge,
                 [](layer::DescribeVolume&) { return layer::server(0).volume(); });
}
