// open: builds the stack for a volume from the bottom up, as the host does for `--disk`.
#include <task/memory.h>

#include <algorithm>

#include "apps/shell/commands/commands.h"
#include "apps/shell/interruption.h"
#include "apps/shell/media/disks.h"
#include "apps/shell/text.h"
#include "libfs/common/result.h"

namespace shell {
namespace media {
namespace {

constexpr unsigned max_containers = 4;

struct Wish {
    std::string name;
    bool writes;
    bool salvages;
    bool is_raw;
    std::optional<std::string> branch;
};

// Less than usual where memory is short, so that programs still have some.
std::uint64_t cache_size() {
    constexpr std::uint64_t mib = 1 << 20;
    const auto memory = task::memory_usage();
    return std::clamp<std::uint64_t>(memory ? memory->room / 4 / mib : 0, 1, 16) * mib;
}

class Opener {
public:
    explicit Opener(Wish wish) : wish_(std::move(wish)) {}

    Attempt<Shown> run() {
        TRY(turn_.begin());
        const Attempt<Shown> shown = build();
        if (shown) {
            TRY(turn_.show(*shown));
        }
        const Attempt<bool> ended = turn_.end();
        return shown || ended ? shown : Refusal(ended.error());
    }

private:
    Attempt<Shown> build() {
        const Disk disk = TRY(find_disk(turn_, disk_of(wish_.name)));
        TRY(drive(disk));
        const bool is_raw_disk = wish_.is_raw && wish_.name == disk.name;
        const Fact volume = is_raw_disk ? Fact{} : TRY(pick(disk, TRY(survey(turn_, disk.name))));
        volume_ = name_of(disk, volume);
        TRY(check_rivals(disk));
        std::string top =
            TRY(isolate(turn_, volume_ + ".partition", disk.name, volume, !wish_.writes));
        if (!wish_.is_raw) {
            top = TRY(add_contents(top, volume, 0));
        } else if (is_raw_disk) {
            top = TRY(add(TRY(turn_.recipe_that_is("table")), volume_ + ".raw", top,
                          {"whole=true", "flush_at_stop=true"}));
        }
        return Shown{wish_.name, top, !wish_.writes};
    }

    Attempt<> drive(const Disk& disk) {
        const std::optional<Driver> running = driver_of(turn_, disk.name);
        const Driver driver =
            running ? *running
                    : TRY(start_driver(turn_, disk, wish_.writes ? Use::writing : Use::reading));
        if (!driver.is_added()) {
            return Refusal(disk.name + " is in use by the stack's own server " + driver.name);
        }
        if (wish_.writes && driver.fact.flag("is_protected")) {
            return Refusal(disk.name + " is write-protected");
        }
        if (wish_.writes && driver.fact.flag("read_only")) {
            return Refusal(disk.name + " is open read-only; close it, and open first what is to " +
                           "be written");
        }
        return {};
    }

    Attempt<Fact> pick(const Disk& disk, const std::vector<Fact>& volumes) const {
        std::string names;
        for (const Fact& volume : volumes) {
            const std::string name = name_of(disk, volume);
            if (name == wish_.name || (wish_.name == disk.name && volume.flag("chosen"))) {
                return volume;
            }
            names += (names.empty() ? "" : ", ") + name;
        }
        if (names.empty()) {
            return Refusal(disk.name + " has an empty partition table");
        }
        return Refusal(wish_.name == disk.name
                           ? "say which partition of " + disk.name + " to open: " + names
                           : "there is no " + quoted(wish_.name) + "; the disk has " + names);
    }

    // All of a disk overlaps each of its partitions, so it can't be written while one is open.
    Attempt<> check_rivals(const Disk& disk) const {
        for (const Shown& other : turn_.shown()) {
            const std::string volume = volume_of(other.server);
            const bool clashes =
                (volume == disk.name && !other.read_only) ||
                (volume_ == disk.name && wish_.writes && disk_of(volume) == volume_);
            if (volume == volume_ || other.point == wish_.name || clashes) {
                return Refusal(volume + " is open already, as " +
                               path_of(other).value_or(other.point));
            }
        }
        return {};
    }

    Attempt<std::string> add(const Recipe& recipe, const std::string& name, const std::string& on,
                             Words arguments) {
        if (wish_.writes && recipe.is("read_only")) {
            return Refusal(volume_ + " holds " + recipe.name + ", which opens only for reading");
        }
        arguments.push_back(argument("read_only", !wish_.writes));
        if (recipe.is("prompts")) { // Ctrl-C is then the prompt's
            interruption::end_command();
        }
        const Attempt<bool> started = turn_.start(recipe, name, on, arguments);
        if (recipe.is("prompts")) {
            interruption::begin_command();
        }
        return TRY(started) ? Attempt<std::string>(name) : Refusal("cannot open " + volume_);
    }

    // `on` exports just `volume`, which lies in `depth` containers. Gives the server with the tree.
    Attempt<std::string> add_contents(const std::string& on, const Fact& volume, unsigned depth) {
        if (const std::string foreign = volume.text("foreign"); !foreign.empty()) {
            return Refusal(volume_ + " is " + foreign.substr(0, foreign.find("; ")) +
                           ", which Baklava does not open; --raw shows its bytes");
        }
        const Recipe recipe = TRY(opener_of(turn_, volume));
        if (recipe.is("format")) {
            return add_format(recipe, on);
        }
        if (depth == max_containers) {
            return Refusal(volume_ + " has containers nested more than 4 deep");
        }
        const std::string suffix = depth == 0 ? "" : "-" + std::to_string(depth + 1);
        const std::string name = TRY(add(recipe, volume_ + "." + recipe.name + suffix, on, {}));
        for (const Fact& inner : TRY(survey(turn_, name))) {
            if (inner.flag("chosen")) {
                const std::string range =
                    TRY(isolate(turn_, name + ".partition", name, inner, !wish_.writes));
                return add_contents(range, inner, depth + 1);
            }
        }
        return Refusal(name + " holds a partition table, with no one partition to open");
    }

    Attempt<std::string> add_format(const Recipe& recipe, const std::string& on) {
        if (wish_.salvages && !recipe.is("salvage")) {
            return Refusal(volume_ + " holds " + recipe.name + ", which has no --salvage");
        }
        if (wish_.branch && !recipe.is("branch")) {
            return Refusal(volume_ + " holds " + recipe.name + ", which has no branches");
        }
        Words arguments{"tell=true", argument("salvage", wish_.salvages)};
        if (wish_.branch) {
            arguments.push_back("branch=" + *wish_.branch);
        }
        const Recipe buffer = TRY(turn_.recipe_that_is("buffer"));
        const std::string cached = TRY(
            add(buffer, volume_ + "." + buffer.name, on, {"size=" + std::to_string(cache_size())}));
        return add(recipe, volume_ + "." + recipe.name, cached, arguments);
    }

    Wish wish_;
    Turn turn_;
    std::string volume_;
};

} // namespace
} // namespace media

void commands::open(Invocation& call) {
    if (!call.expect_operands(1, "w=write s=salvage r=raw b:=branch")) {
        return;
    }
    if ((call.has('s') && call.has('w')) || (call.has('r') && (call.has('s') || call.has('b')))) {
        call.misuse(call.has('r') ? "--raw goes with neither --salvage nor --branch"
                                  : "--salvage only reads, and does not go with --write");
        return;
    }
    const auto shown = media::Opener({call.operands()[0], call.has('w'), call.has('s'),
                                      call.has('r'), call.value('b')})
                           .run();
    if (media::conclude(call, shown)) {
        const auto path = media::path_of(*shown);
        call.print(media::volume_of(shown->server) + " is " +
                   (shown->read_only ? "read-only" : "writable") + (path ? " at " + *path : "") +
                   "\n");
    }
}

} // namespace shell
