#include "tests/fuzz/round.h"

#include "libfs/common/path.h"

namespace fuzz {
namespace {

class Round {
public:
    Round(World& world, volume::Volume& volume) : world_(world), volume_(volume) {}

    // Opens all that it finds, breadth first.
    void walk() {
        found_.push_back({&volume_.root(), nullptr, {}, {}});
        for (std::size_t index = 0; index < found_.size(); ++index) {
            volume::Node& node = *found_[index].node;
            found_[index].bytes = sample(node);
            for (const std::string& name : names_in(node)) {
                const auto child = volume_.open(node, name, fs::read_rights, protocol::open_itself);
                INVARIANT(child.has_value() || !world_.surveys);
                if (!child) {
                    continue;
                }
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
        volume::Node& node = *found.node;
        volume::Node& parent = found.parent != nullptr ? *found.parent : node;
        const Found& other = found_[operation / 8 % found_.size()];
        const Offset amount = Offset{operation} * 21;
        const std::string name = "New" + std::string(operation / 8, 'n');
        static const std::array<std::byte, 1400> data{std::byte{'x'}};
        switch (operation % 8) {
        case 0:
            found.bytes.reset();
            return volume_.write(node, amount, data, world_).value_or(0) != 0;
        case 1:
            found.bytes.reset();
            return volume_.resize(node, amount - 21).has_value();
        case 2:
            return take_write_route(found);
        case 3:
            return volume_.make_directory(node, name).has_value();
        case 4:
            return volume_
                .remove(parent, found.name,
                        node.is_directory() ? protocol::kind_directory : protocol::kind_file)
                .has_value();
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
        volume::Node* node;
        volume::Node* parent;
        std::string name;
        std::optional<std::string> bytes;
    };

    std::vector<std::string> names_in(volume::Node& node) {
        std::vector<std::string> names;
        std::ignore = volume_.list(node, 0, [&](std::string_view name, const auto&...) {
            INVARIANT(!name.empty() && fs::is_plain_path(name) && !name.contains('/') &&
                      !name.contains('\0'));
            world_.check_text(name);
            names.emplace_back(name);
            return found_.size() + names.size() < max_found;
        });
        return found_.size() < max_found ? names : std::vector<std::string>();
    }

    std::optional<std::string> sample(volume::Node& node) {
        if (node.is_link()) {
            const auto target = volume_.read_link(node, "");
            INVARIANT(!target || target->text.size() == volume_.describe(node).size);
            return target ? std::optional(target->text) : std::nullopt;
        }
        std::string bytes(std::min<Offset>(volume_.describe(node).size, 4096), '\0');
        const auto count = volume_.read(node, 0, std::as_writable_bytes(std::span(bytes)), world_);
        INVARIANT(count.value_or(bytes.size()) == bytes.size());
        if (!count) {
            return std::nullopt;
        }
        check_read_route(node, bytes);
        return bytes;
    }

    // A route shows what a read gives.
    void check_read_route(volume::Node& node, std::string_view bytes) {
        const auto placement = volume_.place(node, 0, false, 16);
        INVARIANT(placement.has_value());
        if (placement->kind == volume::Piece::Kind::hole) {
            INVARIANT(bytes.find_first_not_of('\0') >= placement->length);
        }
        for (const fs::Extent& extent : placement->extents) {
            std::string routed(std::min<Offset>(extent.length, bytes.size()), '?');
            world_.disk.read(extent.offset, std::as_writable_bytes(std::span(routed)));
            INVARIANT(bytes.starts_with(routed));
            bytes.remove_prefix(routed.size());
        }
    }

    bool take_write_route(Found& found) {
        const auto placement = volume_.place(*found.node, 0, true, 16);
        if (!placement || placement->extents.empty()) {
            return false;
        }
        found.bytes.reset();
        for (const fs::Extent& extent : placement->extents) {
            world_.check_write(extent);
            world_.disk.set(extent.offset, 'r');
            world_.disk.set(extent.offset + extent.length - 1, 'r');
        }
        return true;
    }

    World& world_;
    volume::Volume& volume_;
    std::vector<Found> found_;
};

// Where the bytes of all files lie, as far as each can be read.
std::vector<fs::Extent> extents_in(volume::Volume& volume) {
    std::vector<fs::Extent> extents;
    for (std::vector waiting{&volume.root()}; !waiting.empty();) {
        volume::Node& node = *waiting.back();
        waiting.pop_back();
        if (node.is_directory()) {
            std::ignore =
                volume.list_nodes(node, 0, [&](std::string_view name, volume::Node& child, auto) {
                    if (!name.ends_with(".guess")) {
                        waiting.push_back(&child);
                    }
                    return true;
                });
        }
        for (Offset offset = 0; node.is_file() && offset < volume.describe(node).size;) {
            const auto piece = volume.format().locate(node, offset, false);
            if (!piece || piece->kind != volume::Piece::Kind::stored) {
                break;
            }
            extents.push_back({piece->at, piece->length});
            offset += piece->length;
        }
    }
    return extents;
}

} // namespace

fs::Result<void> World::read(Offset offset, Bytes bytes) {
    disk.read(offset, bytes);
    return {};
}

fs::Result<void> World::write(Offset offset, ConstBytes bytes) {
    INVARIANT(!read_only);
    check_write({offset, bytes.size()});
    ++writes;
    disk.write(offset, bytes);
    return {};
}

void World::warn(std::string_view message) {
    check_text(message);
    (warnings += message) += '\n';
}

bool try_volume(World& world, volume::Volume& volume, std::span<const std::uint8_t, 16> choices) {
    Round round(world, volume);
    round.walk();
    bool changed = false;
    for (std::size_t at = 0; at < choices.size(); at += 2) {
        changed = round.change(choices[at], choices[at + 1]) || changed;
    }
    changed = changed || world.writes != 0;
    if (changed && world.surveys) {
        round.check_bystanders();
    }
    round.close_all();
    INVARIANT((volume.status() && volume.stop()) || (!world.surveys && !world.warnings.empty()));
    return changed;
}

void try_salvage(World& world, volume::Mounter mounter) {
    const bool read_only = std::exchange(world.read_only, true);
    if (const auto volume =
            volume::Volume::mount(world, world, {.read_only = true, .salvage = true}, mounter)) {
        std::vector<fs::Extent> extents = extents_in(**volume);
        std::ranges::sort(extents, {}, &fs::Extent::offset);
        INVARIANT(std::ranges::adjacent_find(extents, overlap) == extents.end());
        INVARIANT(!try_volume(world, **volume, std::array<std::uint8_t, 16>{}));
    }
    world.read_only = read_only;
    world.warnings.clear();
}

} // namespace fuzz
