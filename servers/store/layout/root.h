// The root record, which says what the last commit was. It is one sector, and so is replaced whole
// or not at all. Blocks 0 and 1 each start with a copy.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "servers/store/layout/chain.h"

namespace store {

constexpr std::uint32_t format_version = 1;
constexpr Block journal_start = 2;
constexpr std::uint64_t most_journal_blocks = 256;
constexpr std::uint64_t least_blocks = 512;
constexpr std::uint64_t most_blocks = std::uint64_t{1} << 36;

struct Root {
    static constexpr std::array<char, 16> our_magic{"Baklava store\r\n"};

    std::array<char, 16> magic = our_magic;
    std::uint32_t version = format_version;
    std::uint32_t journal_blocks = 0;
    std::uint64_t blocks = 0;
    std::array<std::uint64_t, 2> identifier{};
    std::array<char, 64> label{};

    std::uint64_t sequence = 0;
    std::array<Link, 2> manifests{}; // two copies
    std::uint64_t journal_bytes = 0;
    std::uint64_t journal_checksum = 0;
    std::uint64_t data_blocks = 0;
    std::uint64_t next_object = 0;
    Block rotor = 0; // where the search for free blocks goes on
    std::array<std::uint64_t, 37> spare{};
    std::uint64_t own_checksum = 0;

    // All that files, runs and manifests may lie in.
    [[nodiscard]] Span heap() const {
        const Block start = journal_start + journal_blocks;
        return {start, blocks - start};
    }
};
static_assert(sizeof(Root) == block::atom_size);

struct FoundRoot {
    Root root;
    bool copies_agree;
    std::string damage; // of the other copy
};

// The newer sound copy. The error is a sentence for the user.
[[nodiscard]] std::expected<FoundRoot, std::string> read_root(block::Device& device);
[[nodiscard]] Result<void> write_root(block::Device& device, Root& root);

// The records that the commits in the journal have changed, or nothing if it is damaged.
[[nodiscard]] std::optional<std::string> read_journal(block::Device& device, const Root& root);

[[nodiscard]] inline std::string manifest_is_damaged(const Link& copy) {
    return "the copy of the manifest in block " + std::to_string(copy.start) + " is damaged";
}

} // namespace store
