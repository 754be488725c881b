// Who owns each cluster, by a reading of the volume that shares only its structures with the
// server. fsck.exfat says nothing of lost clusters, and takes a vendor's entries for damage.
#pragma once

#include <functional>
#include <set>

#include "servers/exfat/layout/entry_set.h"
#include "servers/exfat/layout/geometry.h"
#include "servers/exfat/layout/times.h"

namespace exfat::test {

class Judge {
public:
    using Extents = std::vector<fs::Extent>;
    using Reader = std::function<void(Offset, Bytes)>;

    struct Folder {
        Extents extents;
        std::vector<Set> sets;
    };

    // The old name of a half-done move doesn't count if its new one is there.
    Judge(const Geometry& geometry, Reader read) : geometry_(geometry), read_(std::move(read)) {
        folders.push_back({claim(geometry.root, UINT32_MAX, true)});
        for (std::size_t index = 0; index < folders.size() && owned_.size() < most; ++index) {
            read_folder(index);
        }
        for (const Cluster cluster : owned_) {
            sound = sound && is_taken(cluster);
        }
    }

    // Clusters that are taken and not bad, but have no owner.
    [[nodiscard]] std::uint32_t lost() const {
        std::uint32_t count = 0;
        for (Cluster cluster = Cluster::first; geometry_.holds(cluster); cluster = cluster + 1) {
            count += is_taken(cluster) && !owned_.contains(cluster) && next(cluster) != bad_cluster;
        }
        return count;
    }

    std::vector<Folder> folders; // the root is first
    Extents metadata;            // in the heap
    Extents shared;
    bool sound = true;
    bool has_leftovers = false; // of a power cut, other than lost clusters

private:
    static constexpr std::size_t most = 20'000;

    [[nodiscard]] Cluster next(Cluster cluster) const {
        Cluster following{};
        read_(geometry_.table_offset + Offset{4} * std::to_underlying(cluster),
              bytes_of(following));
        return following;
    }

    [[nodiscard]] bool is_taken(Cluster cluster) const {
        const std::size_t bit = std::to_underlying(cluster) - 2;
        return bit / 8 < bitmap_.size() && (bitmap_[bit / 8] >> bit % 8 & 1) != 0;
    }

    template <typename T>
    [[nodiscard]] std::vector<T> contents(const Extents& extents) const {
        const std::size_t each = geometry_.cluster_size / sizeof(T);
        std::vector<T> all(extents.size() * each);
        for (std::size_t index = 0; index < extents.size(); ++index) {
            read_(extents[index].offset,
                  std::as_writable_bytes(std::span(all).subspan(index * each, each)));
        }
        return all;
    }

    // Gives the clusters before the first that is wrong. UINT32_MAX stands for a whole chain.
    Extents claim(Cluster cluster, std::uint64_t count, bool chained) {
        Extents own;
        for (; own.size() < count; cluster = chained ? next(cluster) : cluster + 1) {
            if (count == UINT32_MAX && cluster > bad_cluster && !own.empty()) {
                return own;
            }
            const fs::Extent bytes{geometry_.offset_of(cluster), geometry_.cluster_size};
            if (!geometry_.holds(cluster) || owned_.size() >= most) {
                sound = false;
                return own;
            }
            if (!owned_.insert(cluster).second) {
                shared.push_back(bytes);
                sound = false;
                return own;
            }
            own.push_back(bytes);
        }
        has_leftovers |= chained && count != 0 && cluster != end_of_chain;
        return own;
    }

    Extents claim(const Slot& slot, unsigned flags) {
        return claim(slot.first, geometry_.clusters_needed(slot.size), (flags & no_chain) == 0);
    }

    void note_metadata(const Extents& extents) {
        metadata.insert(metadata.end(), extents.begin(), extents.end());
    }

    void read_folder(std::size_t index) {
        note_metadata(folders[index].extents);
        const Set slots = contents<Slot>(folders[index].extents);
        for (std::size_t at = 0, count = 1; at < slots.size() && slots[at].type != 0; at += count) {
            const Slot& primary = slots[at];
            count = 1;
            if (primary.type < type_in_use || primary.type >= type_stream) {
                has_leftovers |= primary.type >= type_stream;
                continue;
            }
            if (primary.type > type_label) {
                count = std::min<std::size_t>(primary.detail + 1, slots.size() - at);
            }
            const SetView set = SetView(slots).subspan(at, count);
            if (primary.type == type_bitmap || primary.type == type_up_case) {
                const Extents own = claim(primary, 0);
                note_metadata(own);
                if (primary.type == type_bitmap && bitmap_.empty()) {
                    bitmap_ = contents<std::uint8_t>(own);
                }
            } else if (primary.type != type_label && checksum_of(set) != primary.checksum) {
                sound = sound && (primary.type & type_benign) != 0;
                count = 1;
            } else if (primary.type != type_label) {
                read_set(set);
            }
            folders[index].sets.emplace_back(set.begin(), set.begin() + count);
        }
    }

    void read_set(SetView set) {
        if (has_file_shape(set)) {
            const auto [file, stream] = head_of(set);
            if (MoveMark::in(file.accessed)) {
                has_leftovers = true;
                if (!moving_.insert(stream.first).second) {
                    return;
                }
            }
            const bool chained = (stream.flags & no_chain) == 0;
            if ((file.attributes & attribute_directory) == 0) {
                claim(set[1], stream.flags);
            } else if (stream.size != 0 || stream.first == Cluster::none) {
                folders.push_back({claim(set[1], stream.flags)});
            } else {
                folders.push_back({claim(stream.first, chained ? UINT32_MAX : 1, chained)});
            }
        }
        for (const Slot& slot : set) {
            const unsigned flags = &slot == set.data() ? slot.word : slot.detail;
            if ((slot.type & type_benign) != 0 && (flags & may_allocate) != 0) {
                claim(slot, flags);
            }
        }
    }

    Geometry geometry_;
    Reader read_;
    std::set<Cluster> owned_;
    std::set<Cluster> moving_;
    std::vector<std::uint8_t> bitmap_;
};

} // namespace exfat::test
