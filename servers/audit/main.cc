// An example layer: logs who opens, creates, changes, removes and renames what, and how it went.
// It handles neither Read nor Write, so the bytes never come through it.
//
//     log = "/audit.log"   # a file below to append to; without it, the console's stderr
#include <algorithm>
#include <string>

#include "libfs/layer/layer.h"

namespace {

fs::Handle log_file;

// Passes `call` on, and logs the line "APP: ACTION PATH[ -> NEW PATH]: OUTCOME".
auto logged(auto& call, std::string_view action, std::string_view new_path = "") {
    auto result = call.pass();
    std::string line(call.app);
    line.append(": ").append(action).append(" ").append(call.path);
    line.append(new_path.empty() ? "" : " -> ").append(new_path);
    line.append(": ").append(result ? "ok" : protocol::name(result.error()));
    // A name with a line break in it must not pass for a second entry.
    std::ranges::replace_if(line, [](unsigned char byte) { return byte < ' '; }, '?');
    if (!log_file.is_open()) {
        task::report(line);
        return result;
    }
    const std::string entry = line + '\n';
    const auto written = log_file.append(std::as_bytes(std::span(entry)));
    if (!written || written->length != entry.size()) {
        task::report("could not log: " + line);
    }
    return result;
}

fs::Result<void> open_log(const fs::Handle& root, std::string_view path) {
    const std::string_view relative = path.substr(path.starts_with('/') ? 1 : 0);
    auto opened = root.open(relative, fs::write_rights, protocol::open_create);
    if (!opened) {
        task::report("cannot open the log " + std::string(path));
        return fs::fail(opened.error());
    }
    log_file = std::move(opened->handle);
    return {};
}

} // namespace

int main(int argc, char** argv) {
    const auto log = fs::Options(argc, argv).text("log");
    layer::serve(
        [&](layer::Start& start) { return log ? open_log(start.below, *log) : start.pass(); },
        [](layer::Open& open) {
            const bool writes =
                (open.rights & (protocol::right_write | protocol::right_change)) != 0 ||
                (open.flags & (protocol::open_create | protocol::open_truncate)) != 0;
            return logged(open, writes ? "write" : "read");
        },
        [](layer::MakeDirectory& make) { return logged(make, "mkdir"); },
        [](layer::Remove& remove) { return logged(remove, "remove"); },
        [](layer::Rename& rename) { return logged(rename, "rename", rename.new_path); },
        [](layer::Other& other) {
            return other.call.changes() ? logged(other, other.call.operation.name, other.new_path)
                                        : other.pass();
        });
}
