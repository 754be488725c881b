// Directories of every kind, and those without an index.
#include "servers/ext/directories/directories.h"

#include "libfs/common/name_hash.h"
#include "servers/ext/inodes/attributes.h"
#include "servers/ext/store.h"

namespace ext {
namespace {

constexpr std::size_t dots_size = 24;
// An inline directory starts with its parent's number, in place of "." and "..".
constexpr std::size_t inline_shift = dots_size - sizeof(Number);
constexpr int most_bad_blocks = 64;

} // namespace

Directories::Directories(Store& store)
    : store_(store),
      tail_(ext2fs_has_feature_metadata_csum(&store.super) != 0 ? sizeof(ext2_dir_entry_tail) : 0),
      makes_indexes_(ext2fs_has_feature_dir_index(&store.super) != 0 &&
                     store.super.s_def_hash_version <= EXT2_HASH_TEA) {}

Block Directories::count_blocks(const Node& directory) const {
    return directory.is_inline() ? 1 : std::max<Block>(store_.blocks_in(directory.size()), 1);
}

Result<Block> Directories::skip_holes(Node& directory, Block logical) {
    while (logical != 0 && logical < count_blocks(directory)) {
        const Run run = TRY(store_.map.find(directory, logical));
        if (!run.is_hole()) {
            break;
        }
        logical = run.end();
    }
    return logical;
}

Naming Directories::naming_of(std::string_view name, const Node& node) const {
    const bool has_types = ext2fs_has_feature_filetype(&store_.super) != 0;
    return {name, node.id(), has_types ? entry_type_of(node) : std::uint8_t{0}};
}

Result<Directories::Page> Directories::read(Node& directory, Block logical) {
    if (directory.has(EXT4_ENCRYPT_FL)) {
        return fail(Error::access_denied);
    }
    if (directory.is_inline()) {
        return read_inline(directory);
    }
    const Run run = TRY(store_.map.find(directory, logical)).from(logical);
    if (!run.is_stored() || logical << store_.block_bits >= directory.size()) {
        return store_.damage("directory", directory.id(), "lacks a block");
    }
    Buffer& buffer = *TRY(store_.blocks.get(run.at, run.count - 1));
    const Entries entries({buffer.bytes.get(), store_.block_size}, tail_);
    if (buffer.role == Role::unchecked && entries.is_sound() &&
        ext2fs_dir_block_csum_verify(store_.library.get(), directory.id(), buffer.as<Entry>()) !=
            0) {
        buffer.role = Role::directory;
        buffer.owner = directory.id();
        buffer.logical = logical;
    }
    if (buffer.role != Role::directory || buffer.owner != directory.id() ||
        buffer.logical != logical) {
        return store_.damage("directory", directory.id(), "has a corrupt block");
    }
    return Page{entries, logical, &buffer};
}

Result<Directories::Page> Directories::read_inline(Node& directory) {
    const std::string bytes = TRY(store_.extended.inline_bytes(directory));
    inline_page_.resize(inline_shift + bytes.size());
    std::memcpy(&inline_page_[inline_shift], bytes.data(), bytes.size());
    Entry& dot = Entries::insert(Entries(Bytes(inline_page_).first(dots_size)).clear(),
                                 naming_of(".", directory));
    Entries::insert(dot, naming_of("..", directory)).inode = directory.inode.i_block[0];
    const Entries entries(inline_page_);
    if (!entries.is_sound()) {
        return store_.damage("directory", directory.id(), "is corrupt");
    }
    return Page{entries, 0, nullptr};
}

// ---- Reading

Directories::Search Directories::search_block(Node& directory, Block logical,
                                              std::string_view name) {
    const Page page = TRY(read(directory, logical));
    Entry* entry = page.entries.find(name);
    return entry != nullptr ? std::optional(Found{page, entry}) : std::nullopt;
}

void Directories::weigh(NameTable& table) {
    store_.cache.add_weight(table.blocks.weight() - table.weighed);
    table.weighed = table.blocks.weight();
}

NameTable& Directories::table_of(Node& directory) {
    if (!directory.names) {
        auto table = std::make_unique<NameTable>();
        table->is_whole =
            scan(directory, 0, [&](const Naming& naming, Offset next) {
                table->blocks.insert(fs::hash_name(naming.name), next >> store_.block_bits);
                return true;
            }).has_value();
        weigh(*table);
        directory.names = std::move(table);
    }
    return *directory.names;
}

Directories::Search Directories::search_plain(Node& directory, std::string_view name) {
    const NameTable& table = table_of(directory);
    Search found;
    table.blocks.probe(fs::hash_name(name), [&](Block logical) {
        found = search_block(directory, logical, name);
        return !found || found->has_value();
    });
    return table.is_whole || (found && *found) ? found : fail(Error::input_output);
}

Directories::Search Directories::search(Node& directory, std::string_view name) {
    if (count_blocks(directory) == 1 || name == ".." || directory.has(EXT4_ENCRYPT_FL)) {
        return search_block(directory, 0, name);
    }
    if (has_index(directory)) {
        const Search found = search_index(directory, name);
        if (!directory.has_bad_index) {
            return found;
        }
    }
    return search_plain(directory, name);
}

Result<Number> Directories::find(Node& directory, std::string_view name) {
    const std::optional<Found> found = TRY(search(directory, name));
    return found ? found->entry->inode : 0;
}

Result<void> Directories::scan(Node& directory, Offset position, const Take& take) {
    std::vector<std::byte> copy; // `take` may use any number of other blocks
    int bad_blocks = 0;
    for (Block logical = TRY(skip_holes(directory, position >> store_.block_bits));
         logical < count_blocks(directory) && bad_blocks < most_bad_blocks;
         logical = TRY(skip_holes(directory, logical + 1))) {
        const Result<Page> page = read(directory, logical);
        if (!page) {
            TRY(page.error() == Error::input_output ? Result<void>() : fail(page.error()));
            directory.has_lost_entries = true;
            ++bad_blocks;
            continue;
        }
        copy.assign(page->entries.bytes().begin(), page->entries.bytes().end());
        const Entries entries(copy);
        for (const Entry& entry : entries) {
            const Offset offset = (logical << store_.block_bits) + entries.offset_of(entry);
            if (offset >= position && is_listed(entry) && !take(Naming::of(entry), offset + 1)) {
                return {};
            }
        }
    }
    return directory.has_lost_entries ? fail(Error::input_output) : Result<void>();
}

Result<void> Directories::list(Node& directory, std::uint64_t position, const Take& take) {
    if (has_index(directory) || (makes_indexes_ && count_blocks(directory) == 1)) {
        return list_by_hash(directory, position, take);
    }
    // Such a listing began by hash.
    if (directory.has_bad_index && position > directory.size()) {
        return fail(Error::input_output);
    }
    return scan(directory, position, take);
}

// ---- Changing

Result<Directories::Page> Directories::grow(Node& directory) {
    const Block logical = store_.blocks_in(directory.size());
    const Offset size = (logical + 1) << store_.block_bits;
    if (size > INT32_MAX && ext2fs_has_feature_largedir(&store_.super) == 0) {
        return fail(Error::no_space);
    }
    Buffer* buffer = TRY(store_.map.add_block(directory, logical, Role::directory));
    buffer->logical = logical;
    store_.inodes.set_size(directory, size);
    const Entries entries({buffer->bytes.get(), store_.block_size}, tail_);
    entries.clear();
    return Page{entries, logical, buffer};
}

Result<void> Directories::start(Node& directory, const Node& parent) {
    Entry& first = *TRY(grow(directory)).entries.begin();
    Entries::insert(Entries::insert(first, naming_of(".", directory)), naming_of("..", parent));
    return {};
}

bool Directories::try_to_add(const Page& page, const Naming& naming) {
    Entry* room = page.entries.find_room(naming);
    if (room != nullptr) {
        store_.blocks.change(*page.buffer);
        Entries::insert(*room, naming);
    }
    return room != nullptr;
}

Result<void> Directories::leave_inline(Node& directory) {
    if (store_.groups.usable() == 0) {
        return fail(Error::no_space);
    }
    const Page old = TRY(read_inline(directory));
    TRY(store_.extended.end_inline(directory));
    store_.inodes.set_size(directory, 0);
    TRY(store_.health.vital(grow(directory))).entries.adopt(old.entries);
    return {};
}

Result<void> Directories::add_plain(Node& directory, const Naming& naming) {
    // As on Linux: an index that the volume doesn't heed would be wrong from now on.
    store_.inodes.change(directory);
    directory.inode.i_flags &= ~EXT2_INDEX_FL;
    NameTable& table = table_of(directory);
    if (!table.is_whole) {
        return fail(Error::input_output);
    }
    for (;;) {
        const bool reuses = !table.with_gaps.empty();
        table.first_open = TRY(skip_holes(directory, table.first_open));
        const Block logical = reuses ? *table.with_gaps.begin() : table.first_open;
        const Page page =
            TRY(logical < count_blocks(directory) ? read(directory, logical) : grow(directory));
        if (try_to_add(page, naming)) {
            table.blocks.insert(fs::hash_name(naming.name), page.logical);
            weigh(table);
            return {};
        }
        table.with_gaps.erase(logical);
        table.first_open += reuses ? 0 : 1;
    }
}

Result<void> Directories::add(Node& directory, std::string_view name, const Node& node) {
    const Naming naming = naming_of(name, node);
    if (directory.is_inline()) {
        TRY(leave_inline(directory));
    }
    if (!has_index(directory) && makes_indexes_ && count_blocks(directory) == 1) {
        if (try_to_add(TRY(read(directory, 0)), naming)) {
            return {};
        }
        TRY(start_index(directory));
    }
    return has_index(directory) ? add_indexed(directory, naming) : add_plain(directory, naming);
}

// Stores the one record of the inline page that has changed.
Result<void> Directories::point_inline(Node& directory, const Found& found) {
    const ConstBytes bytes = found.page.entries.bytes().subspan(inline_shift);
    const std::size_t offset = found.page.entries.offset_of(*found.entry);
    constexpr std::size_t in_map = sizeof directory.inode.i_block;
    store_.inodes.change(directory);
    if (offset < dots_size) {
        directory.inode.i_block[0] = found.entry->inode;
    } else if (offset - inline_shift < in_map) {
        std::memcpy(&directory.inode.i_block[1], &bytes[sizeof(Number)], in_map - sizeof(Number));
    } else {
        return store_.extended.set_inline_rest(directory, bytes.subspan(in_map));
    }
    return {};
}

Result<void> Directories::point(Node& directory, std::string_view name, const Node* node) {
    const std::optional<Found> found = TRY(search(directory, name));
    if (!found) {
        return store_.damage("directory", directory.id(), "has lost an entry");
    }
    const auto& [page, entry] = *found;
    if (page.buffer != nullptr) {
        store_.blocks.change(*page.buffer);
    }
    if (node != nullptr) {
        naming_of(name, *node).write_to(*entry);
    } else if (page.buffer == nullptr) {
        entry->inode = 0; // A record must not reach from one part of the inode into the other.
    } else {
        page.entries.remove(*entry);
        if (directory.names) {
            directory.names->blocks.erase(fs::hash_name(name), page.logical);
            directory.names->with_gaps.insert(page.logical);
        }
    }
    return page.buffer == nullptr ? point_inline(directory, *found) : Result<void>();
}

} // namespace ext
