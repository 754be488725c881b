// A file or directory, as it is known in memory. This copy is the truth; the device catches up.
#pragma once

#include <cstddef>
#include <cstring>
#include <memory>
#include <new>
#include <string>

#include "libfs/volume/dos/entries.h"
#include "libfs/volume/node.h"
#include "servers/fat/layout/geometry.h"

namespace fat {

class Directory;

// A hundred thousand of these are in memory at once, so one block holds a node and its name.
class Node final : public volume::Node {
public:
    [[nodiscard]] static std::unique_ptr<Node> make(std::string_view name, const ShortSlot& entry) {
        return std::unique_ptr<Node>(::new (::operator new(sizeof(Node) + name.size()))
                                         Node(name, entry));
    }
    void operator delete(Node* node, std::destroying_delete_t /*tag*/) {
        const std::size_t size = sizeof(Node) + node->first_name_size_;
        node->~Node();
        ::operator delete(node, size);
    }

    ShortSlot entry;
    SlotRange slots;
    Chain chain;                // read at first use
    Directory* index = nullptr; // a directory's entries, while they are in memory
    bool told_apart = false;    // its name is not the one on the device, which another has too

    [[nodiscard]] std::string_view name() const {
        return {later_name_ ? later_name_->data() : reinterpret_cast<const char*>(this + 1),
                name_size_};
    }
    void set_name(std::string_view name) {
        later_name_ = std::make_unique<std::string>(name);
        name_size_ = static_cast<std::uint16_t>(name.size());
    }
    // In bytes.
    [[nodiscard]] std::size_t weight() const {
        return sizeof(Node) + first_name_size_ + block_overhead +
               (later_name_ ? sizeof(std::string) + name_size_ + 2 * block_overhead : 0);
    }

    // None for the root, and after removal.
    [[nodiscard]] Directory* home() const {
        return parent() != nullptr ? static_cast<Node*>(parent())->index : nullptr;
    }
    [[nodiscard]] bool is_root() const { return parent() == nullptr && !removed; }
    // The time of birth, since that is all an entry has room for.
    [[nodiscard]] std::uint64_t generation() const {
        // Its hundredths, time and date follow each other.
        std::uint64_t word = 0;
        std::memcpy(&word, &bytes_of(entry)[offsetof(ShortSlot, created_date) - 6], sizeof word);
        return word >> 24;
    }

private:
    Node(std::string_view name, const ShortSlot& slot)
        : volume::Node(fat::is_directory(slot) ? protocol::kind_directory : protocol::kind_file, 0),
          entry(slot), first_name_size_(name.size()), name_size_(name.size()) {
        name.copy(reinterpret_cast<char*>(this + 1), name.size());
    }

    std::uint16_t first_name_size_;
    std::uint16_t name_size_;
    std::unique_ptr<std::string> later_name_;
};

// Every node of a FAT volume is one of ours.
inline Node& own(volume::Node& node) {
    return static_cast<Node&>(node);
}
inline const Node& own(const volume::Node& node) {
    return static_cast<const Node&>(node);
}

} // namespace fat
