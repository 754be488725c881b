// A tree in memory, as a volume. Each change is made first, and undone if the pool is overdrawn.
#include "servers/scratch/format.h"

#include "servers/scratch/nodes.h"

namespace scratch {
namespace {

using fs::Attributes;
using fs::Error;
using fs::fail;
using volume::Place;

constexpr volume::Traits scratch_traits{
    .flags = protocol::volume_has_owners | protocol::volume_has_symbolic_links |
             protocol::volume_has_hard_links | protocol::volume_has_special_files |
             protocol::volume_has_extended_attributes | protocol::volume_has_holes |
             protocol::volume_exchanges | protocol::volume_has_posix_acls,
    .block_size = page_size,
    .max_links = UINT32_MAX,
};

template <typename Kind = Node>
Kind& as(volume::Node& node) {
    return static_cast<Kind&>(node);
}

class Tree final : public volume::Format {
public:
    Tree(volume::Environment& environment, std::size_t size)
        : Format(scratch_traits), environment_(environment), size_(size), pool_(environment, size) {
    }

    // False if the machine has no memory for it.
    bool make_root() {
        if (pool_.is_overdrawn()) {
            return false;
        }
        const volume::Time now = environment_.now();
        root_ = &make({.kind = protocol::kind_directory,
                       .modified = now,
                       .accessed = now,
                       .created = now,
                       .changed = now,
                       .known = protocol::field_mode | protocol::field_owner |
                                protocol::field_group | protocol::field_links |
                                protocol::field_changed | protocol::field_device,
                       .mode = 01777,
                       .links = 2},
                      {});
        // A successor gives out the same numbers, and a client must not take its files for ours.
        generation_ = ++*reinterpret_cast<std::uint64_t*>(environment_.keepsake().data());
        return !pool_.is_overdrawn();
    }

    volume::Node& root() override { return *root_; }

    Attributes describe(const volume::Node& node) const override {
        Attributes attributes = static_cast<const Node&>(node).attributes;
        if (node.is_file()) {
            attributes.allocated = static_cast<const File&>(node).pages.allocated();
        }
        return attributes;
    }

    Result<volume::Space> space() override {
        return volume::Space{size_ / page_size, pool_.free_pages()};
    }

    // No sync can make a change outlive the server.
    Result<void> begin_change() override {
        environment_.note_unsynced();
        changed_ = true;
        return {};
    }
    bool settled() const override { return !changed_; }

    Result<void> update(volume::Node& node, volume::Fields fields,
                        const Attributes& values) override {
        volume::assign(as(node).attributes, fields, values);
        return {};
    }

    // ---- Names

    Result<volume::Node*> find(volume::Node& directory, std::string_view name) override {
        const Directory::Names& names = as<Directory>(directory).names;
        const auto found = names.find(name);
        return found != names.end() ? found->second.node : nullptr;
    }

    Result<void> list(volume::Node& directory, std::uint64_t position,
                      volume::Lister& lister) override {
        const auto& listing = as<Directory>(directory).listing;
        for (auto next = listing.lower_bound(position); next != listing.end(); ++next) {
            const auto& [name, entry] = *next->second;
            if (!lister.add(name, *entry.node, entry.position + 1)) {
                break;
            }
        }
        return {};
    }

    Result<volume::Node*> create(const Place& place, const Attributes& attributes,
                                 std::string_view target) override {
        Node& node = make(attributes, target);
        if (const Result<void> named = link(place, node); !named) {
            destroy(node);
            return fail(named.error());
        }
        return &node;
    }

    Result<void> link(const Place& place, volume::Node& node) override {
        auto& directory = as<Directory>(*place.directory);
        const Directory::Entry entry{&node, directory.next_position++};
        const auto named = directory.names.emplace(String(place.name, pool_), entry).first;
        directory.listing.emplace_hint(directory.listing.end(), entry.position, named);
        if (pool_.is_overdrawn()) {
            TRY(remove(place));
            return fail(Error::no_space);
        }
        return {};
    }

    Result<void> remove(const Place& place) override {
        auto& directory = as<Directory>(*place.directory);
        const auto named = directory.names.find(place.name);
        directory.listing.erase(named->second.position);
        directory.names.erase(named);
        return {};
    }

    Result<void> rename(const Place& from, const Place& to) override {
        if (to.node != nullptr) {
            named_at(to) = from.node;
        } else {
            TRY(link(to, *from.node));
        }
        return remove(from);
    }

    Result<void> exchange(const Place& one, const Place& other) override {
        std::swap(named_at(one), named_at(other));
        return {};
    }

    void destroy(volume::Node& node) override {
        if (node.is_file()) {
            unmake(as<File>(node));
        } else if (node.is_directory()) {
            unmake(as<Directory>(node));
        } else {
            unmake(as<Special>(node));
        }
    }

    Result<std::string> read_link(volume::Node& link) override {
        return as<Special>(link).target.joined();
    }

    // ---- Bytes

    Result<volume::Piece> locate(volume::Node& file, Offset offset, bool /*for_writing*/) override {
        return as<File>(file).pages.locate(offset);
    }

    Result<void> read(volume::Node& file, Offset offset, fs::Bytes buffer) override {
        as<File>(file).pages.read(offset, buffer);
        return {};
    }

    Result<std::size_t> write(volume::Node& file, Offset offset, fs::ConstBytes data,
                              block::Device& /*through*/) override {
        const std::size_t count = as<File>(file).pages.write(offset, data);
        if (count == 0) {
            return fail(Error::no_space);
        }
        as(file).attributes.size = std::max(as(file).attributes.size, offset + count);
        return count;
    }

    Result<void> resize(volume::Node& file, Offset size) override {
        if (size <= std::exchange(as(file).attributes.size, size)) {
            as<File>(file).pages.punch(size, fs::max_offset);
        }
        return {};
    }

    Result<void> punch(volume::Node& file, fs::Extent range) override {
        as<File>(file).pages.punch(range.offset, range.offset + range.length);
        return {};
    }

    Result<void> allocate(volume::Node& file, fs::Extent range) override {
        return as<File>(file).pages.allocate(range.offset, range.offset + range.length);
    }

    // ---- Extended attributes

    Result<std::optional<std::string>> get_extended(volume::Node& node,
                                                    std::string_view name) override {
        const auto found = as(node).extended.find(name);
        return found != as(node).extended.end() ? std::optional(found->second.joined())
                                                : std::nullopt;
    }

    Result<std::string> list_extended(volume::Node& node) override {
        std::string names;
        for (const auto& [name, value] : as(node).extended) {
            (names += name) += '\0';
        }
        return names;
    }

    Result<void> set_extended(volume::Node& node, std::string_view name,
                              std::string_view value) override {
        auto& extended = as(node).extended;
        Text text(pool_, value);
        const auto [entry, is_new] = extended.try_emplace(String(name, pool_), pool_, "");
        if (pool_.is_overdrawn()) {
            if (is_new) {
                extended.erase(entry);
            }
            return fail(Error::no_space);
        }
        entry->second = std::move(text);
        return {};
    }

    Result<void> remove_extended(volume::Node& node, std::string_view name) override {
        as(node).extended.erase(as(node).extended.find(name));
        return {};
    }

private:
    static volume::Node*& named_at(const Place& place) {
        return as<Directory>(*place.directory).names.find(place.name)->second.node;
    }

    Node& make(const Attributes& attributes, std::string_view target) {
        Node* node = nullptr;
        if (attributes.kind == protocol::kind_file) {
            node = new (pool_.allocate(sizeof(File))) File(pool_);
        } else if (attributes.kind == protocol::kind_directory) {
            node = new (pool_.allocate(sizeof(Directory))) Directory(pool_);
        } else {
            node = new (pool_.allocate(sizeof(Special))) Special(pool_, target);
        }
        node->kind = attributes.kind;
        node->number = ++last_number_;
        node->attributes = attributes;
        node->attributes.generation = generation_;
        return *node;
    }

    template <typename Kind>
    void unmake(Kind& node) {
        static_assert(sizeof(Kind) <= Pool::max_cell);
        node.~Kind();
        pool_.release(&node, sizeof(Kind));
    }

    volume::Environment& environment_;
    std::size_t size_;
    Pool pool_; // The nodes end with it, so a tree of any depth needs no walk.
    Node* root_ = nullptr;
    std::uint64_t last_number_ = 0;
    std::uint64_t generation_ = 0;
    bool changed_ = false;
};

} // namespace

volume::Mounted mount(volume::Mount& mount) {
    auto tree = std::make_unique<Tree>(mount.environment, mount.keys.number("size", 64 << 20));
    if (!tree->make_root()) {
        return std::unexpected("there is no memory for even an empty tree");
    }
    return tree;
}

} // namespace scratch
