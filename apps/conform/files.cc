// idl/file.idl and attributes.idl: sizes, times and pins.
#include "apps/conform/case.h"

using namespace conform;

namespace {

// Midnight in 2001, which even FAT's clocks can tell.
constexpr std::int64_t long_ago = std::int64_t{11'574} * 86'400 * 1'000'000'000;

} // namespace

CASE(attributes_agree_however_they_are_asked_for, readable) {
    auto opened = MUST("open", target.root.open(target.sample.path, fs::read_rights));
    const auto check = [&](const char* source, const fs::Attributes& attributes) {
        during(source);
        equal("kind", attributes.kind, protocol::kind_file);
        equal("size", attributes.size, target.sample.end);
        equal("identity", attributes.identity, opened.attributes.identity);
        equal("generation", attributes.generation, opened.attributes.generation);
        if (attributes.block_size == 0) {
            unmet("block_size", "more than 0", "0");
        }
        during("");
    };
    check("from open", opened.attributes);
    check("from status", MUST("status", target.root.status(target.sample.path)));
    check("from lookup", MUST("lookup", target.root.lookup(target.sample.path)).attributes);
    const FileId& base = opened.handle.base();
    check(
        "from the server",
        MUST("attributes", protocol::File::Client{fs::server_of(base)}.attributes(base.local_id)));
    for (int call = 0; call < 4; ++call) { // the later ones may come from a board
        check("by the route", MUST("attributes", opened.handle.attributes()));
    }
    const auto volume = MUST("volume", opened.handle.volume());
    if (volume.free_blocks > volume.blocks) {
        unmet("free blocks", "at most " + text(volume.blocks), text(volume.free_blocks));
    }
    if (MUST("ignores_case", opened.handle.ignores_case()) !=
        ((volume.flags & protocol::volume_ignores_case) != 0)) {
        unmet("ignores_case", "what the volume's flags say", "the opposite");
    }
    return {};
}

CASE(resize_cuts_and_grows_with_zeros, workspace) {
    Handle file = TRY(target.create("resized", 10'000));
    Handle other = MUST("open", target.workspace.open("resized", fs::read_rights)).handle;
    auto model = TRY(contents(file, 0, 10'000));
    for (const std::size_t size : {10'000, 5001, 700, 9000, 0, 1}) {
        during("to " + text(size) + " bytes");
        MUST("resize", file.resize(size));
        model.resize(size);
        equal("size by another handle", MUST("attributes", other.attributes()).size, size);
        same_bytes("read", TRY(contents(other, 0, 20'000)), model);
    }
    during("");
    refused("resize to 2^63", file.resize(Offset{1} << 63), Error::file_too_large);
    refused("resize a directory", target.workspace.resize(0), Error::is_directory);
    return {};
}

CASE(a_write_behind_the_end_leaves_zeros, workspace) {
    Handle file = TRY(target.create("gap", 9000));
    MUST("resize", file.resize(10));
    MUST("write", poke(file.base(), 8000));
    equal("size", MUST("attributes", file.attributes()).size, 8001);
    same_bytes("read the gap", TRY(contents(file, 10, 7990)), std::vector<std::byte>(7990));
    return {};
}

CASE(a_single_file_grows_or_says_that_it_cannot, single_file) {
    Handle file = TRY(target.open_sample(fs::all_rights));
    Offset& end = target.sample.end;
    for (const Mode mode : call_modes) {
        during(std::string(fs::name(mode)) + " mode");
        const auto written = poke(file.base(), end, mode);
        equal("size", MUST("attributes", file.attributes()).size, written ? end + 1 : end);
        if (written) {
            if (const auto cut = file.resize(end); !cut) { // a mounted file is never cut
                refused("resize", cut, Error::busy);
                ++end;
            }
        } else {
            refused("write at the end", written, Error::no_space, Error::file_too_large,
                    Error::out_of_range);
        }
    }
    return {};
}

CASE(times_are_set_and_kept, workspace) {
    Handle file = TRY(target.create("times", 1));
    MUST("set_times", file.set_times(long_ago, long_ago));
    equal("modified", MUST("attributes", file.attributes()).modified, long_ago);
    MUST("set_times", file.set_times(protocol::time_now, protocol::time_keep));
    MUST("close", file.close());
    equal("modified after time_keep", MUST("status", target.workspace.status("times")).modified,
          long_ago);
    return {};
}

CASE(a_write_by_a_route_sets_the_time, workspace) {
    Handle file = TRY(target.create("stamped", 10'000));
    const FileId route = MUST("route", file.route(protocol::right_write, 0)).target;
    MUST("set_times", file.set_times(long_ago, long_ago));
    equal("modified", MUST("attributes", file.attributes()).modified, long_ago);
    MUST("write", poke(route, 0));
    if (const auto modified = MUST("attributes", file.attributes()).modified;
        modified <= long_ago) {
        unmet("modified after the write", "the present", text(modified));
    }
    return {};
}

CASE(a_pin_ends_once, writable) {
    const Handle file = TRY(target.open_sample(fs::all_rights));
    const fs::Extent range{target.sample.start, 1};
    refused("unpin what was never pinned", file.unpin(range), Error::not_found);
    const auto pinned = file.pin(range);
    if (pinned == fs::fail(Error::not_supported)) {
        return skip("no cache holds the file's bytes for pinning");
    }
    MUST("pin", pinned);
    MUST("write to the pinned byte", poke(file.base(), range.offset));
    refused("flush", file.flush(), Error::busy);
    MUST("unpin", file.unpin(range));
    refused("unpin again", file.unpin(range), Error::not_found);
    return must("flush after unpin", file.flush());
}
