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

// Those of NAME.0, NAME.1 and so on.
std::vector<std::string> words_in(const fs::Options& keys, const std::string& name) {
    std::vector<std::string> words;
    while (const auto word = keys.text(name + '.' + std::to_string(words.size()))) {
        words.emplace_back(*word);
    }
    return words;
}

Again again_in(const fs::Options& keys) {
    std::vector<std::string> command = words_in(keys, "again");
    if (command.empty()) {
        return {};
    }
    return {hidden(keys.number("again", -1)),
            keys.text("again_lock") ? hidden(keys.number("again_lock", -1)) : Descriptor(),
            std::move(command)};
}

copy::Order order_in(const fs::Options& keys) {
    const auto number = [&](std::string_view key) {
        return keys.text(key) ? std::optional(keys.number(key, 0)) : std::nullopt;
    };
    return {.verb = std::string(keys.text("copy.verb").value_or("")),
            .sources = words_in(keys, "copy.sources"),
            .destination = std::string(keys.text("copy.destination").value_or("")),
            .here = keys.text("here") ? hidden(keys.number("here", -1)) : Descriptor(),
            .images = words_in(keys, "copy.images"),
            .copies_extended = keys.flag("copy.copies_extended", true),
            .keeps_parts = keys.flag("copy.keeps_parts", false),
            .makes_parents = keys.flag("copy.makes_parents", false),
            .removes_first = keys.flag("copy.removes_first", false),
            .owner = number("copy.owner.0"),
            .group = number("copy.owner.1"),
            .epoch = number("copy.epoch")};
}

MountOptions mount_options_in(const fs::Options& keys) {
    const auto given = [&](std::string_view key) {
        return keys.text(key) ? std::optional(unsigned(keys.number(key, 0))) : std::nullopt;
    };
    return {.allow_other = keys.number("allow_other", 0) != 0,
            .no_exec = keys.number("noexec", 0) != 0,
            .ownership = {given("uid"), given("gid"), given("fmask"), given("dmask")}};
}

std::vector<LowerImage> lower_images_in(const fs::Options& keys) {
    std::vector<LowerImage> images;
    for (std::string key; keys.text(key = "lower." + std::to_string(images.size()));) {
        images.push_back(
            {hidden(keys.number(key, -1)), std::uint64_t(keys.number(key + "_offset", 0))});
    }
    return images;
}

} // namespace

Settings parse_settings(int argc, char** argv) {
    char** const end = argv + argc;
    char** const dashes = std::find(argv, end, std::string_view("--"));
    const fs::Options keys(int(dashes - argv), argv);
    if (end - dashes < 2 ||
        !(keys.text("directory") || keys.text("copy.verb") || keys.text("operator_address"))) {
        throw std::runtime_error("this program is started by `baklava`");
    }
    const auto optional = [&](std::string_view key) {
        return keys.text(key) ? hidden(keys.number(key, -1)) : Descriptor();
    };
    return {
        .directory = std::string(keys.text("directory").value_or("")),
        .source = std::string(keys.text("source").value_or("baklava")),
        .image_path =
            std::string(keys.text("image_path").value_or(keys.text("source").value_or(""))),
        .hint = std::string(keys.text("hint").value_or("")),
        .image = optional("image"),
        .memory = hidden(keys.number("memory", -1)),
        .gateway = {std::uint64_t(keys.number("gateway_offset", 0)),
                    hidden(keys.number("gateway_doorbell", -1))},
        .disk = {std::uint64_t(keys.number("disk_offset", 0)), optional("disk_doorbell")},
        .lower_images = lower_images_in(keys),
        .grows = keys.number("grows", 0) != 0,
        .listener = optional("listener"),
        .again = again_in(keys),
        .copy = order_in(keys),
        .operators = {optional("operator_listener"),
                      std::string(keys.text("operator_address").value_or("")),
                      std::string(keys.text("greeting").value_or(""))},
        .read_only = keys.number("read_only", 0) != 0,
        .mount_options = mount_options_in(keys),
        .predictable = keys.number("predictable", 1) != 0,
        .is_one_volume = keys.number("is_one_volume", 1) != 0,
        .is_device_ours = keys.number("fuseblk", 0) != 0,
        .foreground = keys.number("foreground", 0) != 0,
        .verbose = keys.number("verbose", 0) != 0,
        .patience = seconds_in(keys.text("patience").value_or(default_patience)),
        .explainer = words_in(keys, "explainer"),
        .command = {dashes + 1, end},
        .for_command = take_inheritable(),
    };
}

} // namespace proxy
