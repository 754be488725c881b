// Who owns each cluster, by a reading of the volume that shares only the geometry with the server.
#pragma once

#include <vector>

#include "servers/fat/layout/geometry.h"
#include "servers/fat/layout/names.h"
#include "servers/fat/layout/rename_mark.h"
#include "tests/fuzz/fuzz.h"

namespace fuzz {

class Ownership {
public:
    // With `leftovers`, what a power cut can leave doesn't count: a chain's part beyond its
    // file's size, and the second name of a rename.
    Ownership(const SparseDisk& disk, const fat::Geometry& geometry, bool leftovers)
        : disk_(disk), geometry_(geometry), leftovers_(leftovers), owners_(geometry.clusters + 2) {
        if (geometry.type == fat::Type::fat32) {
            waiting_.push_back(claim(geometry.root_cluster, unlimited));
        } else {
            waiting_.push_back({{geometry.root_offset, geometry.root_slots * slot_size}});
        }
        while (!waiting_.empty() && steps_ < max_steps) {
            const Extents directory = std::move(waiting_.back());
            waiting_.pop_back();
            read_directory(directory);
        }
    }

    // Every chain ends properly and covers its file, and no two share a cluster.
    [[nodiscard]] bool sound() const { return sound_; }

    [[nodiscard]] bool touches_shared(fs::Extent bytes) const {
        return std::ranges::any_of(shared_, [&](fs::Extent each) { return overlap(each, bytes); });
    }

private:
    using Extents = std::vector<fs::Extent>;

    static constexpr Offset slot_size = fat::slot_size;
    static constexpr std::uint32_t unlimited = ~0U;
    static constexpr std::uint32_t max_steps = 100'000;

    [[nodiscard]] std::uint32_t mask() const {
        return (1U << std::min<unsigned>(std::to_underlying(geometry_.type), 28)) - 1;
    }

    [[nodiscard]] fat::Cluster next(fat::Cluster cluster) const {
        const Offset bit = Offset{std::to_underlying(cluster)} * std::to_underlying(geometry_.type);
        const auto word = disk_.get<std::uint32_t>(geometry_.table_offset + bit / 8);
        return fat::Cluster{word >> bit % 8 & mask()};
    }

    // Gives the clusters before the first that was taken already.
    Extents claim(fat::Cluster cluster, std::uint32_t most) {
        Extents own;
        for (; own.size() < most && std::to_underlying(cluster) < mask() - 7; ++steps_) {
            if (!geometry_.holds(cluster)) {
                sound_ = false;
                return own;
            }
            const fs::Extent bytes{geometry_.offset_of(cluster), geometry_.cluster_size};
            if (owners_[std::to_underlying(cluster)]) {
                shared_.push_back(bytes);
                sound_ = false;
                return own;
            }
            owners_[std::to_underlying(cluster)] = true;
            own.push_back(bytes);
            cluster = next(cluster);
        }
        return own;
    }

    void read_directory(const Extents& extents) {
        for (const auto& [start, length] : extents) {
            for (Offset at = start; at < start + length; at += slot_size, ++steps_) {
                if (at + slot_size > disk_.size()) {
                    sound_ = false;
                    return;
                }
                const auto slot = disk_.get<fat::ShortSlot>(at);
                if (slot.name[0] == fat::mark_end) {
                    return;
                }
                if (slot.name[0] != fat::mark_erased &&
                    (slot.attributes & fat::attribute_label) == 0 && fat::dots_in(slot.name) == 0 &&
                    !(leftovers_ && fat::has_rename_mark(slot) && fat::is_leaving(slot))) {
                    read_entry(slot);
                }
            }
        }
    }

    void read_entry(const fat::ShortSlot& slot) {
        const fat::Cluster first = geometry_.cluster_of(slot);
        const std::uint32_t needed = geometry_.clusters_for(slot.size);
        if ((slot.attributes & fat::attribute_directory) != 0) {
            waiting_.push_back(claim(first, unlimited));
        } else if (first != fat::Cluster::none || needed != 0) {
            const bool covered = claim(first, leftovers_ ? needed : unlimited).size() >= needed;
            sound_ = sound_ && covered;
        }
    }

    const SparseDisk& disk_;
    const fat::Geometry& geometry_;
    bool leftovers_;
    std::vector<bool> owners_;
    std::vector<Extents> waiting_;
    Extents shared_;
    std::uint32_t steps_ = 0;
    bool sound_ = true;
};

} // namespace fuzz
