// disks: a table of the machine's disks and their volumes. Every server that it starts is
// read-only.
#include <algorithm>

#include "apps/shell/commands/commands.h"
#include "apps/shell/media/disks.h"
#include "apps/shell/text.h"
#include "libfs/common/result.h"

namespace shell {
namespace media {
namespace {

std::string cell(const std::string& text) {
    return text.empty() ? "-" : quoted_if_needed(text);
}

std::string lower_case(std::string text) {
    for (char& each : text) {
        each = each >= 'A' && each <= 'Z' ? char(each - 'A' + 'a') : each;
    }
    return text;
}

class Lister {
public:
    explicit Lister(Invocation& call) : call_(call) {}

    Attempt<> run() {
        TRY(turn_.begin());
        shown_ = turn_.shown();
        for (const Recipe& bus : turn_.recipes()) {
            if (bus.is("bus")) {
                TRY(sparing(add_bus(bus)));
            }
        }
        for (const Shown& each : shown_) {
            const std::string volume = volume_of(each.server);
            if (std::ranges::none_of(rows_, [&](const Row& row) { return row[0] == volume; })) {
                rows_.push_back({volume, "-", "-", "-", "gone, but " + state_of(volume), "-"});
            }
        }
        call_.print(table(rows_, "<><<<<"));
        TRY(turn_.end());
        return {};
    }

private:
    // What goes wrong with one bus, disk or volume doesn't cost the others.
    Attempt<> sparing(const Attempt<>& attempt) {
        if (!attempt && !attempt.error().empty()) {
            call_.fail(attempt.error());
            return {};
        }
        return attempt;
    }

    [[nodiscard]] const Shown* shown_of(const std::string& volume) const {
        const auto found = std::ranges::find_if(
            shown_, [&](const Shown& each) { return volume_of(each.server) == volume; });
        return found != shown_.end() ? &*found : nullptr;
    }

    [[nodiscard]] std::string state_of(const std::string& volume) const {
        const Shown* shown = shown_of(volume);
        if (shown == nullptr) {
            return "-";
        }
        const auto path = path_of(*shown);
        return (shown->read_only ? "read-only" : "writable") + (path ? " at " + *path : "");
    }

    Attempt<> add_bus(const Recipe& bus) {
        for (const Disk& disk : TRY(disks_on(turn_, bus))) {
            if (!disk.obstacle.empty()) {
                call_.fail(disk.obstacle + "; try again");
                continue;
            }
            const std::optional<Driver> running = driver_of(turn_, disk.name);
            rows_.push_back({disk.name, "-", "-", "-", state_of(disk.name), "-"});
            TRY(sparing(add_disk(disk, running)));
            if (!running) {
                TRY(turn_.remove(disk.name));
            }
        }
        return {};
    }

    Attempt<> add_disk(const Disk& disk, const std::optional<Driver>& running) {
        const Driver driver = running ? *running : TRY(start_driver(turn_, disk, Use::looking));
        rows_.back()[1] = short_size(driver.fact.number("size"));
        rows_.back()[5] = cell(driver.fact.text("model"));
        if (!driver.is_added()) {
            rows_.back()[4] = "in use by " + driver.name;
            return {};
        }
        const std::vector<Fact> volumes = TRY(survey(turn_, disk.name));
        rows_.back()[2] = "partitions";
        for (const Fact& volume : volumes) {
            const std::string name = name_of(disk, volume);
            if (name != disk.name) {
                rows_.push_back(
                    {name, short_size(volume.number("size")), "", "", state_of(name), "-"});
            }
            const std::string title = lower_case(volume.text("title"));
            rows_.back()[2] = title.empty() ? "unknown" : cell(title);
            rows_.back()[3] = cell(volume.text("label"));
            if (const std::string flaw = volume.text("flaw"); !flaw.empty()) {
                rows_.back()[4] = "damaged";
            } else if (volume.text("foreign").empty()) {
                TRY(sparing(add_nameplate(disk, volume)));
            }
        }
        return {};
    }

    // The format knows its label better than a signature does: FAT's boot sector has a stale copy.
    Attempt<> add_nameplate(const Disk& disk, const Fact& volume) {
        const std::string name = name_of(disk, volume);
        const Recipe opener = TRY(opener_of(turn_, volume));
        if (!opener.is("format") || opener.is("read_only")) {
            return {};
        }
        if (const Shown* shown = shown_of(name)) {
            return copy_nameplate(shown->server);
        }
        const std::string range = name + ".partition";
        const std::string format = name + "." + opener.name;
        const Words arguments{"read_only=true", "tell=true", "quiet=true", "branch=*",
                              argument("may_salvage", !volume.text("type").empty())};
        const Attempt<> looked = [&]() -> Attempt<> {
            const std::string on = TRY(isolate(turn_, range, disk.name, volume, true));
            TRY(turn_.start(opener, format, on, arguments));
            return copy_nameplate(format);
        }();
        TRY(turn_.remove(format));
        TRY(turn_.remove(range));
        return looked;
    }

    Attempt<> copy_nameplate(const std::string& server) {
        for (const Fact& plate : TRY(turn_.facts(server, "nameplate"))) {
            if (!plate.text("variant").empty()) {
                rows_.back()[2] = cell(plate.text("variant"));
                rows_.back()[3] = cell(plate.text("label"));
            }
        }
        return {};
    }

    Invocation& call_;
    Turn turn_;
    std::vector<Shown> shown_;
    std::vector<Row> rows_{{"NAME", "SIZE", "FORMAT", "LABEL", "STATE", "MODEL"}};
};

} // namespace
} // namespace media

void commands::disks(Invocation& call) {
    if (call.expect_operands(0)) {
        media::conclude(call, media::Lister(call).run());
    }
}

} // namespace shell
