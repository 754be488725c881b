#include "apps/shell/media/disks.h"

#include <task/stack.h>

#include <algorithm>

#include "apps/shell/text.h"
#include "libfs/client/posix/paths.h"

namespace shell::media {
namespace {

constexpr std::string_view digits = "0123456789";

std::optional<std::string> find_point(const std::string& directory, const std::string& point) {
    const auto flags_of = [](std::string_view path) {
        return posix::root().status(path.substr(1)).value_or(fs::Attributes{}).flags;
    };
    if ((flags_of(directory) & protocol::attribute_above_mount) == 0) {
        return std::nullopt;
    }
    if ((flags_of(join(directory, point)) & protocol::attribute_mount_point) != 0) {
        return join(directory, point);
    }
    for (const Name& name : read_directory(directory).value_or(Names{})) {
        if (auto found = name.is_directory() ? find_point(join(directory, name.text), point)
                                             : std::nullopt) {
            return found;
        }
    }
    return std::nullopt;
}

} // namespace

std::string disk_of(std::string_view name) {
    return std::string(name.substr(0, name.find_first_not_of(digits, name.find_first_of(digits))));
}

std::string volume_of(std::string_view server) {
    return std::string(server.substr(0, server.find('.')));
}

std::string name_of(const Disk& disk, const Fact& volume) {
    return volume.number("partition") != 0 ? disk.name + "p" + volume.text("partition") : disk.name;
}

Attempt<std::vector<Disk>> disks_on(Turn& turn, const Recipe& bus) {
    const std::string lister = bus.name + ".list";
    const bool has_listed = TRY(turn.start(bus, lister, "", {"list=true"}));
    std::vector<Disk> disks;
    for (const Fact& each : TRY(turn.facts(lister, "present"))) {
        disks.push_back({each.text("name"), bus, each.text("obstacle")});
    }
    TRY(turn.remove(lister));
    if (!has_listed) {
        return Refusal("cannot list the " + bus.name + " disks");
    }
    return disks;
}

Attempt<Disk> find_disk(Turn& turn, const std::string& name) {
    const auto bus = turn.recipe_named(name.substr(0, name.find_first_of(digits)));
    std::string hint = "`disks` lists them";
    if (bus && bus->is("bus")) {
        for (const Disk& disk : TRY(disks_on(turn, *bus))) {
            if (disk.name == name) {
                return disk;
            }
            hint = disk.obstacle.empty() ? hint : disk.obstacle;
        }
    }
    return Refusal("there is no disk " + quoted(name) + "; " + hint);
}

std::optional<Driver> driver_of(const Turn& turn, const std::string& disk) {
    for (const auto& server : task::servers().value_or(std::vector<task::ServerInfo>{})) {
        for (const Fact& fact : turn.facts(server.name, "disk").value_or(std::vector<Fact>{})) {
            if (fact.text("name") == disk) {
                return Driver{server.name, fact};
            }
        }
    }
    return std::nullopt;
}

Attempt<Driver> start_driver(Turn& turn, const Disk& disk, Use use) {
    // A hard disk that is only looked at is left spinning.
    TRY(turn.start(disk.bus, disk.name, "",
                   {"number=" + disk.name.substr(disk.bus.name.size()),
                    argument("read_only", use != Use::writing),
                    argument("brief", use == Use::looking)}));
    const std::optional<Driver> driver = driver_of(turn, disk.name);
    return driver ? Attempt<Driver>(*driver) : Refusal("cannot use " + disk.name);
}

Attempt<std::vector<Fact>> survey(Turn& turn, const std::string& server) {
    const std::string name = server + ".table";
    TRY(turn.start(TRY(turn.recipe_that_is("table")), name, server, {"tell=true", "survey=true"}));
    const std::vector<Fact> volumes = TRY(turn.facts(name, "volume"));
    const bool has_read = !TRY(turn.facts(name, "table")).empty();
    TRY(turn.remove(name));
    if (!has_read) {
        return Refusal("cannot tell what is on " + server);
    }
    return volumes;
}

Attempt<std::string> isolate(Turn& turn, const std::string& name, const std::string& on,
                             const Fact& volume, bool read_only) {
    if (volume.number("partition") == 0) {
        return on;
    }
    const Words arguments{"number=" + volume.text("partition"), "quiet=true",
                          argument("read_only", read_only), "flush_at_stop=true"};
    if (!TRY(turn.start(TRY(turn.recipe_that_is("table")), name, on, arguments))) {
        return Refusal("cannot open " + volume_of(name));
    }
    return name;
}

Attempt<Recipe> opener_of(const Turn& turn, const Fact& volume) {
    const std::string type = volume.text("type");
    const Recipe recipe =
        TRY(type.empty() ? turn.recipe_that_is("usual") : turn.recipe_named(type));
    if (!recipe.is("format") && !recipe.is("container")) {
        return Refusal("no server opens that");
    }
    return recipe;
}

std::optional<std::string> path_of(const Shown& shown) {
    return find_point("/", shown.point);
}

} // namespace shell::media
