// What FAT and exFAT have in common lies in this folder. Both keep files and directories in a heap
// of equal clusters, and a directory is an array of slots.
#pragma once

#include <utility>

#include "libfs/block/device.h"
#include "libfs/volume/environment.h"

namespace dos {

using block::atom_size;
using block::Device;
using block::Health;
using fs::Bytes;
using fs::ConstBytes;
using fs::Error;
using fs::fail;
using fs::Offset;
using fs::Result;
using volume::Environment;
using volume::Time;

template <typename T>
std::span<std::byte> bytes_of(T& object) {
    return std::as_writable_bytes(std::span(&object, 1));
}

template <typename T>
std::span<const std::byte> bytes_of(const T& object) {
    return std::as_bytes(std::span(&object, 1));
}

constexpr std::uint32_t slot_size = 32;
constexpr std::uint32_t atom_slots = atom_size / slot_size;

enum class Cluster : std::uint32_t { none = 0, first = 2 };

constexpr Cluster operator+(Cluster cluster, std::uint32_t count) {
    return Cluster{std::to_underlying(cluster) + count};
}

struct Heap {
    Offset data_offset = 0; // of the first cluster
    std::uint32_t cluster_size = 0;
    std::uint32_t clusters = 0;

    [[nodiscard]] bool holds(Cluster cluster) const {
        return cluster >= Cluster::first && cluster < Cluster::first + clusters;
    }
    [[nodiscard]] Offset offset_of(Cluster cluster) const {
        return data_offset + Offset{std::to_underlying(cluster) - 2} * cluster_size;
    }
    // The count must fit in 32 bits.
    [[nodiscard]] std::uint32_t clusters_for(Offset bytes) const {
        return static_cast<std::uint32_t>((bytes + cluster_size - 1) / cluster_size);
    }
};

} // namespace dos
