#include "servers/store/layout/root.h"

#include "servers/store/layout/keys.h"
#include "servers/store/layout/packing.h"

namespace store {
namespace {

constexpr Block root_copies = 2;

std::uint64_t checksum_of(const Root& root) {
    return checksum(bytes_of(root).substr(0, offsetof(Root, own_checksum)));
}

bool is_possible(const Root& root) {
    return root.version == format_version && root.blocks >= least_blocks &&
           root.blocks <= most_blocks && root.journal_blocks <= most_journal_blocks &&
           root.journal_bytes <= root.journal_blocks * block_size &&
           root.data_blocks <= root.heap().count && root.next_object > root_directory &&
           root.next_object <= objects_end;
}

} // namespace

std::expected<FoundRoot, std::string> read_root(block::Device& device) {
    std::optional<FoundRoot> found;
    std::string damage;
    std::uint32_t claimed_version = 0;
    bool is_store = false;
    for (Block copy = 0; copy < root_copies; ++copy) {
        Root root;
        const bool is_read =
            copy * block_size + sizeof root <= device.size() &&
            device.read(copy * block_size, std::as_writable_bytes(std::span(&root, 1)));
        const bool has_magic = is_read && root.magic == Root::our_magic;
        const bool is_intact = has_magic && root.own_checksum == checksum_of(root);
        is_store |= has_magic;
        // A later version may keep its checksum elsewhere, so without a sound copy its word counts.
        claimed_version = std::max(claimed_version, has_magic ? root.version : 0);
        if (is_intact && root.version > format_version) {
            found.reset();
            break;
        }
        if (!is_intact || !is_possible(root)) {
            damage = "the root record in block " + std::to_string(copy) + " is damaged";
            continue;
        }
        const bool agrees = found && found->root.sequence == root.sequence;
        if (!found || root.sequence >= found->root.sequence) {
            found = FoundRoot{root, agrees, {}};
        }
    }
    if (found) {
        found->damage = std::move(damage);
        return *std::move(found);
    }
    if (claimed_version > format_version) {
        return std::unexpected("this store has format version " + std::to_string(claimed_version) +
                               ", and this Baklava reads only version " +
                               std::to_string(format_version));
    }
    return std::unexpected(is_store ? "both copies of the store's root record are damaged"
                                    : "not a store: it has no root record");
}

Result<void> write_root(block::Device& device, Root& root) {
    root.own_checksum = checksum_of(root);
    static std::array<char, (root_copies - 1) * block_size + sizeof root> both; // zeros between
    for (Block copy = 0; copy < root_copies; ++copy) {
        std::memcpy(&both[copy * block_size], &root, sizeof root);
    }
    return write_at(device, 0, {both.data(), both.size()});
}

std::optional<std::string> read_journal(block::Device& device, const Root& root) {
    std::string bytes(root.journal_bytes, '\0');
    bool is_sound = bytes.empty() || read_at(device, journal_start * block_size, bytes);
    std::string changes;
    std::uint64_t sum = 0;
    for (std::size_t at = 0; is_sound && at < bytes.size();) {
        Unpacker unpacker(std::string_view(bytes).substr(at));
        const std::string_view commit = unpacker.take_text();
        const std::size_t size = sizeof(std::uint32_t) + commit.size();
        changes += commit;
        sum = checksum(std::string_view(bytes).substr(at, size), sum);
        is_sound = unpacker.is_sound();
        at += whole_atoms(size);
    }
    return is_sound && sum == root.journal_checksum ? std::optional(changes) : std::nullopt;
}

} // namespace store
