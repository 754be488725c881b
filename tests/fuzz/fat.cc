// Mounts (and so repairs), walks and reads a volume, and then changes it as the input chooses.
#include "libfs/common/path.h"
#include "servers/fat/volume.h"
#include "tests/fuzz/ownership.h"

namespace fuzz {
namespace {

class FatDevice final : public fat::Device, public fat::Environment {
public:
    [[nodiscard]] Offset size() const override { return disk.size(); }
    fs::Result<void> read(Offset offset, Bytes bytes) override {
        disk.read(offset, bytes);
        return {};
    }
    fs::Result<void> write(Offset offset, ConstBytes bytes) override {
        INVARIANT(!read_only && !at_first->touches_shared({offset, bytes.size()}));
        ++writes;
        disk.write(offset, bytes);
        return {};
    }
    fs::Result<void> flush() override { return {}; }

    fat::Time now() override { return 1'700'000'000'000'000'000; }
    void warn(std::string_view message) override {
        INVARIANT(is_printable(message));
        damaged = damaged || message.starts_with("the volume is damaged");
        kept_dirty = kept_dirty || message.contains("is kept, for fsck.fat");
    }

    SparseDisk disk{3 << 20};
    std::optional<Ownership> at_first;
    std::size_t writes = 0;
    bool read_only = false;
    bool damaged = false;
    bool kept_dirty = false;
};

class FatRound {
public:
    FatRound(FatDevice& device, fat::Volume& volume) : device_(device), volume_(volume) {}

    // Opens all that it finds, breadth first.
    void walk() {
        found_.push_back({&volume_.root(), nullptr, {}, {}});
        for (std::size_t index = 0; index < found_.size(); ++index) {
            fat::Node& node = *found_[index].node;
            found_[index].bytes = sample(node);
            for (const std::string& name : names_in(node)) {
                const auto child = volume_.open(node, name, fs::read_rights, 0);
                INVARIANT(child.has_value());
                if (std::ranges::count(found_, *child, &Found::node) == 0) {
                    found_.push_back({*child, &node, name, {}});
                } else {
                    volume_.close(**child);
                }
            }
        }
    }

    // Says whether the volume took the change.
    bool change(std::uint8_t operation, std::uint8_t subject) {
        Found& found = found_[subject % found_.size()];
        fat::Node& node = *found.node;
        fat::Node& parent = found.parent != nullptr ? *found.parent : node;
        const Found& other = found_[operation / 8 % found_.size()];
        const Offset amount = Offset{operation} * 21;
        const std::string name = "New" + std::string(operation / 8, 'n');
        static const std::array<std::byte, 1400> data{std::byte{'x'}};
        switch (operation % 8) {
        case 0:
            found.bytes.reset();
            return volume_.write(node, amount, data, device_).value_or(0) != 0;
        case 1:
            found.bytes.reset();
            return volume_.resize(node, amount - 21).has_value();
        case 2:
            return take_write_route(found);
        case 3:
            return volume_.make_directory(node, name).has_value();
        case 4:
            return volume_.remove(parent, found.name, volume_.describe(node).kind).has_value();
        case 5:
            std::ignore = volume_.rename(parent, found.name, *other.node, name);
            return false; // A rename to itself succeeds on any volume.
        case 6:
            if (other.parent != nullptr) {
                std::ignore = volume_.rename(parent, found.name, *other.parent, other.name);
            }
            return false;
        default:
            return volume_.set_times(node, 0, protocol::time_now).has_value();
        }
    }

    // A file that was not itself written to reads as it did, though it was moved or removed.
    void check_bystanders() {
        for (const Found& found : found_) {
            INVARIANT(!found.bytes || sample(*found.node) == found.bytes);
        }
    }

    void close_all() {
        while (found_.size() > 1) {
            volume_.close(*found_.back().node);
            found_.pop_back();
        }
    }

private:
    static constexpr std::size_t max_found = 40;

    struct Found {
        fat::Node* node;
        fat::Node* parent;
        std::string name;
        std::optional<std::string> bytes;
    };

    std::vector<std::string> names_in(fat::Node& node) {
        std::vector<std::string> names;
        std::ignore = volume_.list(node, 0, [&](std::string_view name, const auto&...) {
            INVARIANT(is_printable(name) && fs::is_plain_path(name) && !name.contains('/'));
            names.emplace_back(name);
            return found_.size() + names.size() < max_found;
        });
        return found_.size() < max_found ? names : std::vector<std::string>();
    }

    std::optional<std::string> sample(fat::Node& node) {
        std::string bytes(std::min<Offset>(node.entry.size, 4096), '\0');
        const auto count = volume_.read(node, 0, std::as_writable_bytes(std::span(bytes)), device_);
        INVARIANT(count.value_or(bytes.size()) == bytes.size());
        return count ? std::optional(bytes) : std::nullopt;
    }

    bool take_write_route(Found& found) {
        const auto placement = volume_.place(*found.node, 0, true, 16);
        if (!placement || placement->extents.empty()) {
            return false;
        }
        found.bytes.reset();
        for (const fs::Extent& extent : placement->extents) {
            INVARIANT(!device_.at_first->touches_shared(extent));
            device_.disk.set(extent.offset, 'r');
            device_.disk.set(extent.offset + extent.length - 1, 'r');
        }
        return true;
    }

    FatDevice& device_;
    fat::Volume& volume_;
    std::vector<Found> found_;
};

} // namespace

void try_fat(std::string_view input) {
    const auto choices = SparseDisk::choices_of(input).bytes;
    FatDevice device;
    device.disk.fill(input);
    const auto geometry = fat::read_geometry(device);
    if (!geometry) {
        INVARIANT(is_printable(geometry.error()));
        return;
    }
    device.at_first.emplace(device.disk, *geometry, true);
    device.read_only = choices[0] % 16 == 1;
    const auto volume = fat::Volume::mount(
        device, device, {.read_only = device.read_only, .cached_slots = choices[1] * 4U});
    INVARIANT(volume.has_value());
    // A volume that another system left dirty keeps its leftovers.
    const bool sound = Ownership(device.disk, *geometry, device.kept_dirty).sound();
    INVARIANT(sound || device.writes == 0);

    FatRound round(device, **volume);
    round.walk();
    bool changed = false;
    for (std::size_t at = 2; at < 18; at += 2) {
        changed = round.change(choices[at], choices[at + 1]) || changed;
    }
    changed = changed || device.writes != 0;
    if (changed) {
        round.check_bystanders();
    }
    round.close_all();
    INVARIANT((*volume)->status() && (*volume)->stop());
    // Only a sound volume is changed, no damage comes to light later, and it stays sound.
    INVARIANT(!changed || (sound && !device.damaged &&
                           Ownership(device.disk, *geometry, device.kept_dirty).sound()));
}

} // namespace fuzz
