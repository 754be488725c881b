#include "host/proxy/settings.h"

#include <fcntl.h>

#include <algorithm>
#include <stdexcept>

#include "host/proxy/system/process.h"
#include "libfs/server/options.h"

namespace proxy {
namespace {

constexpr std::string_view default_patience = "15"; // the guest's own watchdog takes 10

Descriptor hidden(std::int64_t number) {
    must(fcntl(int(number), F_SETFD, FD_CLOEXEC), "a descriptor on the command line");
    return Descriptor(int(number));
}

Clock::duration seconds_in(std::string_view text) {
    const std::chrono::duration<double> seconds(std::stod(std::string(text)));
    return std::chrono::round<Clock::duration>(seconds);
}

Again again_in(const fs::Options& keys) {
    std::vector<std::string> command;
    while (const auto word = keys.text("again." + std::to_string(command.size()))) {
        command.emplace_back(*word);
    }
    return command.empty() ? Again() : Again(hidden(keys.number("again", -1)), std::move(command));
}

} // namespace

Settings parse_settings(int argc, char** argv) {
    char** const end = argv + argc;
    char** const dashes = std::find(argv, end, std::string_view("--"));
    const fs::Options keys(int(dashes - argv), argv);
    if (end - dashes < 2 || !keys.text("directory")) {
        throw std::runtime_error("this program is started by `baklava mount`");
    }
    const auto optional = [&](std::string_view key) {
        return keys.text(key) ? hidden(keys.number(key, -1)) : Descriptor();
    };
    return {
        .directory = std::string(*keys.text("directory")),
        .source = std::string(keys.text("source").value_or("baklava")),
        .hint = std::string(keys.text("hint").value_or("")),
        .image = optional("image"),
        .memory = hidden(keys.number("memory", -1)),
        .gateway = {std::uint64_t(keys.number("gateway_offset", 0)),
                    hidden(keys.number("gateway_doorbell", -1))},
        .disk = {std::uint64_t(keys.number("disk_offset", 0)), optional("disk_doorbell")},
        .listener = optional("listener"),
        .again = again_in(keys),
        .read_only = keys.number("read_only", 0) != 0,
        .allow_other = keys.number("allow_other", 0) != 0,
        .predictable = keys.number("predictable", 1) != 0,
        .is_device_ours = keys.number("fuseblk", 0) != 0,
        .foreground = keys.number("foreground", 0) != 0,
        .verbose = keys.number("verbose", 0) != 0,
        .patience = seconds_in(keys.text("patience").value_or(default_patience)),
        .command = {dashes + 1, end},
        .for_command = take_inheritable(),
    };
}

} // namespace proxy
