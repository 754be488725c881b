// A directory's index (htree): a tree whose leaves are its blocks of names, each for a range of
// hashes. A name's hash is even. A range that starts at an odd one goes on with the hash before it,
// whose names didn't fit in one leaf.
//
// Each split is a step of its own that leaves a sound directory, so any may fail for want of room.
#include "servers/ext/directories/directories.h"
#include "servers/ext/store.h"

namespace ext {
namespace {

constexpr std::size_t most_levels = 3;
constexpr std::size_t info_offset = 24; // in the root, behind "." and ".."
constexpr std::size_t root_offset = info_offset + sizeof(ext2_dx_root_info);
constexpr std::size_t inner_offset = EXT2_DIR_ENTRY_HEADER_LEN;
constexpr std::uint64_t no_more = std::uint64_t{1} << 32;
constexpr std::uint32_t block_mask = 0x0fffffff;

// A position is the hash, and then these bits of another, to part the names that share it.
constexpr unsigned minor_bits = 29;

ext2_dx_root_info& info_of(const Buffer& root) {
    return *root.as<ext2_dx_root_info>(info_offset);
}

} // namespace

// A node of the index. Its first child has no hash, and the counts are in that place.
struct Directories::Branch {
    Branch(Buffer& buffer, std::size_t offset)
        : buffer(&buffer), children(buffer.as<ext2_dx_entry>(offset)),
          counts(buffer.as<ext2_dx_countlimit>(offset)), offset(offset) {}

    [[nodiscard]] std::size_t capacity(std::size_t block_size, bool has_checksum) const {
        return (block_size - offset - (has_checksum ? sizeof(ext2_dx_tail) : 0)) / sizeof *children;
    }
    [[nodiscard]] bool is_full() const { return counts->count == counts->limit; }

    Buffer* buffer;
    ext2_dx_entry* children;
    ext2_dx_countlimit* counts;
    std::size_t offset;
};

// The way to a leaf.
struct Directories::Cursor {
    std::uint8_t version = 0; // of the hash
    std::size_t levels = 0;
    std::array<Block, most_levels + 1> blocks{}; // from the root to the leaf
    std::array<std::size_t, most_levels> at{};
    std::uint64_t low = 0; // the leaf's range
    std::uint64_t high = no_more;
    std::size_t turn = 0; // the level where the way to the next leaf parts from this one
    Block leaves_passed = 0;

    [[nodiscard]] Block leaf() const { return blocks[levels]; }
};

// Copies of entries, to be sorted.
struct Directories::Hashed {
    struct Item {
        std::uint64_t position;
        std::size_t start; // in `names`
        Number number;
        std::uint8_t length;
        std::uint8_t type;

        [[nodiscard]] std::uint32_t hash() const { return position >> minor_bits; }
    };

    [[nodiscard]] Naming naming(const Item& item) const {
        return {std::string_view(names).substr(item.start, item.length), item.number, item.type};
    }
    void sort() {
        std::ranges::sort(items, {},
                          [](const Item& item) { return std::pair(item.position, item.start); });
    }
    void fill(const Entries& entries, std::size_t first, std::size_t end) const {
        Entry* last = &entries.clear();
        for (const Item& item : std::span(items).subspan(first, end - first)) {
            last = &Entries::insert(*last, naming(item));
        }
    }

    std::vector<Item> items;
    std::string names;
    std::size_t size = 0; // that they take in a block
};

// A directory that ignores case hashes other bytes than its names'.
bool Directories::has_index(const Node& directory) const {
    return directory.has(EXT2_INDEX_FL) && !directory.has(EXT4_CASEFOLD_FL | EXT4_INLINE_DATA_FL) &&
           !directory.has_bad_index && ext2fs_has_feature_dir_index(&store_.super) != 0;
}

std::uint32_t Directories::hash(std::string_view name, std::uint8_t version) const {
    constexpr std::uint32_t end_mark = 0xfffffffe; // Linux gives no name this one
    const bool is_unsigned = (store_.super.s_flags & EXT2_FLAGS_UNSIGNED_HASH) != 0;
    ext2_dirhash_t result = 0;
    ext2fs_dirhash(version + (is_unsigned ? EXT2_HASH_LEGACY_UNSIGNED : 0), name.data(),
                   static_cast<int>(name.size()), store_.super.s_hash_seed, &result, nullptr);
    return std::min(result, end_mark - 2);
}

// The names can still be found without it.
std::unexpected<Error> Directories::distrust_index(Node& directory) {
    directory.has_bad_index = true;
    return store_.damage("the index of directory", directory.id(), "is corrupt");
}

Result<Directories::Branch> Directories::read_branch(Node& directory, Block logical) {
    const Result<Page> page = read(directory, logical);
    if (!page) {
        return page.error() == Error::input_output ? distrust_index(directory) : fail(page.error());
    }
    const Branch branch(*page->buffer, logical == 0 ? root_offset : inner_offset);
    // It must lie wholly in the slack of the block's last record.
    Entries::Iterator last = page->entries.begin();
    if (logical == 0 && (*last).rec_len == info_offset / 2) {
        ++last;
    }
    const std::size_t used = (*last).inode != 0 ? Naming::of(*last).size() : 0;
    const bool is_clear = page->entries.offset_of(*last) + used == (logical == 0 ? info_offset : 0);
    ++last;
    if (!is_clear || last != page->entries.end() || branch.counts->count == 0 ||
        branch.counts->count > branch.counts->limit ||
        branch.counts->limit != branch.capacity(store_.block_size, tail_ != 0)) {
        return distrust_index(directory);
    }
    return branch;
}

Result<Directories::Cursor> Directories::open_index(Node& directory) {
    const ext2_dx_root_info& info = info_of(*TRY(read_branch(directory, 0)).buffer);
    if (info.reserved_zero != 0 || info.info_length != sizeof info ||
        info.hash_version > EXT2_HASH_TEA || (info.unused_flags & EXT2_HASH_FLAG_INCOMPAT) != 0 ||
        info.indirect_levels >= most_levels) {
        return distrust_index(directory);
    }
    return Cursor{.version = info.hash_version, .levels = info.indirect_levels + 1U};
}

// To the first leaf that may have the hash, or else by the children that the cursor has chosen.
Result<void> Directories::descend(Node& directory, Cursor& cursor,
                                  std::optional<std::uint32_t> sought) {
    cursor.low = 0;
    cursor.high = no_more;
    for (std::size_t level = 0; level < cursor.levels; ++level) {
        const Branch branch = TRY(read_branch(directory, cursor.blocks[level]));
        const std::span children(branch.children, branch.counts->count);
        std::size_t& at = cursor.at[level];
        if (sought) {
            const auto hashed = children.subspan(1);
            at = std::ranges::upper_bound(hashed, *sought, {}, &ext2_dx_entry::hash) -
                 hashed.begin();
        }
        cursor.low = at != 0 ? children[at].hash : cursor.low;
        if (at + 1 < children.size()) {
            cursor.high = children[at + 1].hash;
            cursor.turn = level;
        }
        const Block child = children[at].block & block_mask;
        if (cursor.low > cursor.high || child >= count_blocks(directory) ||
            std::ranges::count(std::span(cursor.blocks).first(level + 1), child) != 0) {
            return distrust_index(directory);
        }
        cursor.blocks[level + 1] = child;
    }
    return {};
}

Result<void> Directories::advance(Node& directory, Cursor& cursor) {
    if (++cursor.leaves_passed >= count_blocks(directory)) {
        return distrust_index(directory);
    }
    ++cursor.at[cursor.turn];
    std::ranges::fill(std::span(cursor.at).subspan(cursor.turn + 1), 0);
    const std::uint64_t start = cursor.high;
    TRY(descend(directory, cursor, std::nullopt));
    return cursor.low == start ? Result<void>() : distrust_index(directory);
}

Directories::Search Directories::search_index(Node& directory, std::string_view name) {
    Cursor cursor = TRY(open_index(directory));
    const std::uint32_t sought = hash(name, cursor.version);
    TRY(descend(directory, cursor, sought));
    for (;;) {
        const std::optional<Found> found = TRY(search_block(directory, cursor.leaf(), name));
        if (found || cursor.high != (sought | 1)) {
            return found;
        }
        TRY(advance(directory, cursor));
    }
}

void Directories::gather(const Entries& entries, std::uint8_t version, Hashed& hashed) const {
    for (const Entry& entry : entries) {
        if (is_listed(entry)) {
            const Naming naming = Naming::of(entry);
            const std::uint32_t minor = crc32c(~0U, std::as_bytes(std::span(naming.name)));
            hashed.items.push_back({std::uint64_t{hash(naming.name, version)} << minor_bits |
                                        minor >> (32 - minor_bits),
                                    hashed.names.size(), naming.number,
                                    static_cast<std::uint8_t>(naming.name.size()), naming.type});
            hashed.names += naming.name;
            hashed.size += naming.size();
        }
    }
}

// A directory of one block is like an index of no levels.
Result<void> Directories::list_by_hash(Node& directory, std::uint64_t position, const Take& take) {
    Cursor cursor = has_index(directory) ? TRY(open_index(directory))
                                         : Cursor{.version = store_.super.s_def_hash_version};
    TRY(descend(directory, cursor, std::min(position >> minor_bits, no_more - 1) & ~1U));
    for (Hashed hashed;;) {
        const std::size_t known = hashed.items.size();
        if (const Result<Page> page = read(directory, cursor.leaf())) {
            gather(page->entries, cursor.version, hashed);
        } else {
            TRY(page.error() == Error::input_output ? Result<void>() : fail(page.error()));
            directory.has_lost_entries = true;
        }
        for (const Hashed::Item& item : std::span(hashed.items).subspan(known)) {
            if ((item.hash() | 1) < cursor.low || item.hash() >= cursor.high) {
                return distrust_index(directory);
            }
        }
        if (cursor.high % 2 == 0) {
            hashed.sort();
            // Of a name that is there twice, only the first can be found.
            for (std::string_view last; const Hashed::Item& item : hashed.items) {
                const Naming naming = hashed.naming(item);
                if (item.position >= position && std::exchange(last, naming.name) != naming.name &&
                    !take(naming, item.position + 1)) {
                    return {};
                }
            }
            hashed = {};
        }
        if (cursor.high == no_more) {
            return directory.has_lost_entries ? fail(Error::input_output) : Result<void>();
        }
        TRY(advance(directory, cursor));
    }
}

// ---- Changing

Result<void> Directories::start_index(Node& directory) {
    const Number parent = TRY(find(directory, ".."));
    if (parent == 0) {
        return store_.damage("directory", directory.id(), "names no parent");
    }
    const Page leaf = TRY(grow(directory));
    const Page first = TRY(store_.health.vital(read(directory, 0)));
    Hashed hashed;
    gather(first.entries, store_.super.s_def_hash_version, hashed);
    hashed.fill(leaf.entries, 0, hashed.items.size());

    store_.blocks.change(*first.buffer);
    Entry& dot = Entries::insert(Entries(first.entries.bytes()).clear(), naming_of(".", directory));
    Entries::insert(dot, naming_of("..", directory)).inode = parent;
    info_of(*first.buffer) = {.hash_version = store_.super.s_def_hash_version,
                              .info_length = sizeof(ext2_dx_root_info)};
    const Branch root(*first.buffer, root_offset);
    root.counts->limit = root.capacity(store_.block_size, tail_ != 0);
    root.counts->count = 1;
    root.children[0].block = leaf.logical;
    directory.inode.i_flags |= EXT2_INDEX_FL;
    return {};
}

// Adds a child behind the one that the cursor has at that level.
Result<void> Directories::hang(Node& directory, const Cursor& cursor, std::size_t level,
                               std::uint32_t first_hash, Block child) {
    const Branch branch = TRY(store_.health.vital(read_branch(directory, cursor.blocks[level])));
    store_.blocks.change(*branch.buffer);
    const std::size_t at = cursor.at[level] + 1;
    std::memmove(&branch.children[at + 1], &branch.children[at],
                 (branch.counts->count++ - at) * sizeof(ext2_dx_entry));
    branch.children[at] = {first_hash, static_cast<std::uint32_t>(child)};
    return {};
}

// Halves the highest of the full branches above the leaf. The root hands all its children down.
Result<void> Directories::split_branch(Node& directory, const Cursor& cursor) {
    std::size_t level = cursor.levels - 1;
    while (level != 0 && TRY(read_branch(directory, cursor.blocks[level - 1])).is_full()) {
        --level;
    }
    if (level == 0 && cursor.levels >= ext2_dir_htree_level(store_.library.get())) {
        return fail(Error::no_space);
    }
    const Page page = TRY(grow(directory));
    Entries(page.entries.bytes()).clear();
    const Branch added(*page.buffer, inner_offset);
    const Branch full = TRY(store_.health.vital(read_branch(directory, cursor.blocks[level])));
    store_.blocks.change(*full.buffer);
    const std::size_t kept = level == 0 ? 0 : full.counts->count / 2;
    const std::span moved(&full.children[kept], full.counts->count - kept);
    std::ranges::copy(moved, added.children);
    added.counts->limit = added.capacity(store_.block_size, tail_ != 0);
    added.counts->count = moved.size();
    if (level != 0) {
        full.counts->count = kept;
        return hang(directory, cursor, level - 1, moved.front().hash, page.logical);
    }
    full.counts->count = 1;
    full.children[0].block = page.logical;
    ++info_of(*full.buffer).indirect_levels;
    return {};
}

// One step towards a leaf that has `needed` bytes in one piece.
Result<void> Directories::make_room(Node& directory, const Cursor& cursor, std::size_t needed) {
    const Page leaf = TRY(read(directory, cursor.leaf()));
    Hashed hashed;
    gather(leaf.entries, cursor.version, hashed);
    hashed.sort();
    std::size_t kept = hashed.items.size();
    if (hashed.size + needed > leaf.entries.capacity()) {
        if (TRY(read_branch(directory, cursor.blocks[cursor.levels - 1])).is_full()) {
            return split_branch(directory, cursor);
        }
        for (std::size_t moved = 0; kept > 1 && moved < hashed.size / 2;) {
            moved += hashed.naming(hashed.items[--kept]).size();
        }
        const std::uint32_t first = hashed.items[kept].hash();
        const std::uint32_t start = first | (hashed.items[kept - 1].hash() == first ? 1 : 0);
        if (start < cursor.low || start > cursor.high) {
            return distrust_index(directory);
        }
        const Page added = TRY(grow(directory));
        hashed.fill(added.entries, kept, hashed.items.size());
        TRY(hang(directory, cursor, cursor.levels - 1, start, added.logical));
    }
    const Page again = TRY(store_.health.vital(read(directory, cursor.leaf())));
    store_.blocks.change(*again.buffer);
    hashed.fill(again.entries, 0, kept);
    return {};
}

Result<void> Directories::add_indexed(Node& directory, const Naming& naming) {
    for (;;) {
        Cursor cursor = TRY(open_index(directory));
        TRY(descend(directory, cursor, hash(naming.name, cursor.version)));
        if (try_to_add(TRY(read(directory, cursor.leaf())), naming)) {
            return {};
        }
        TRY(make_room(directory, cursor, naming.size()));
    }
}

} // namespace ext
