// A layer with the handlers that no example has. It hides names that end in ".hidden", dates
// everything to 1971, and reports resizes, flushes, new times and new extended attributes. What
// ends in ".shut" can't be read, whether it is a file, a directory or a link.
#include <string>

#include "libfs/layer/layer.h"

namespace {

constexpr std::int64_t one_year = std::int64_t{365} * 24 * 3600 * 1'000'000'000;

auto reported(auto& call, const std::string& what) {
    task::report(what + " " + std::string(call.path));
    return call.pass();
}

bool is_hidden(std::string_view path) {
    return path.ends_with(".hidden");
}

bool is_shut(std::string_view path) {
    return path.ends_with(".shut");
}

} // namespace

int main() {
    layer::serve(
        [](layer::Open& open) {
            const bool reads = (open.rights & protocol::right_read) != 0;
            return reads && is_shut(open.path) ? fs::fail(fs::Error::access_denied) : open.pass();
        },
        [](layer::On<fs::call::ReadLink>& link) {
            return is_shut(link.path) ? fs::fail(fs::Error::access_denied) : link.pass();
        },
        [](layer::List& list) { return !is_hidden(list.path); },
        [](layer::Lookup& lookup) {
            return is_hidden(lookup.path) ? fs::fail(fs::Error::not_found) : lookup.pass();
        },
        [](layer::Describe& describe) -> layer::Describe::Result {
            fs::Attributes attributes = TRY(describe.pass());
            attributes.modified = one_year;
            return attributes;
        },
        [](layer::DescribeVolume& describe) -> layer::DescribeVolume::Result {
            fs::VolumeStatus volume = TRY(describe.pass());
            volume.free_blocks = 0;
            return volume;
        },
        [](layer::Resize& resize) { return reported(resize, std::to_string(resize.size)); },
        [](layer::SetTimes& set) { return reported(set, "times"); },
        [](layer::Flush& flush) { return reported(flush, "flush"); },
        [](layer::On<fs::call::SetExtended>& set) {
            return reported(set, std::string(set.arguments.name));
        });
}
