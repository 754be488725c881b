#include "servers/store/tree/branch.h"

namespace store {
namespace {

// Two parts fill a leaf.
constexpr std::size_t part_size = block_size / 2 - Record::head_size;
constexpr std::size_t slots_at_a_time = 64;

} // namespace

std::unexpected<Error> Branch::impossible_entry(Object directory) const {
    return store_.health().damage("directory " + std::to_string(directory) +
                                  " has an impossible entry");
}

Result<Inode> Branch::lone_inode(Object object, Stamp* stamp) {
    const std::optional<Record> record = TRY(find({object, field::inode}));
    const std::optional<Inode> inode = record ? unpack_inode(record->value) : std::nullopt;
    if (!inode || inode->object != object ||
        (inode->kind == protocol::kind_directory) != (object == root_directory)) {
        return store_.health().damage("file " + std::to_string(object) + " has no sound inode");
    }
    if (stamp != nullptr) {
        *stamp = record->key.stamp;
    }
    return *inode;
}

Result<Inode> Branch::inode_of(const Entry& entry) {
    return entry.inode.has(Inode::stands_alone) ? lone_inode(entry.inode.object) : entry.inode;
}

Result<std::optional<Slot>> Branch::place_of(Object directory) {
    const std::optional<Record> record = TRY(find({directory, field::place}));
    if (!record || record->value.size() != sizeof(Slot)) {
        return std::nullopt;
    }
    return load<Slot>(record->value);
}

Result<Chunk> Branch::chunk_at(Slot slot) {
    const std::optional<Record> record = TRY(find(slot));
    return record ? records_.chunk_in(*record) : Chunk();
}

Result<void> Branch::replace(Slot slot, std::string_view value) {
    const std::optional<Record> old = TRY(find(slot));
    return put(slot, value, old ? old->key.stamp : no_stamp);
}

Result<void> Branch::erase_fields(Object object, Field first, Field last) {
    for (;;) {
        const auto found = TRY(slots({object, first}, {object, last}, slots_at_a_time));
        for (const Slot slot : found) {
            TRY(erase(slot));
        }
        if (found.size() < slots_at_a_time || found.back().field == last) {
            return {};
        }
        first = found.back().field + 1;
        TRY(store_.pause());
    }
}

Result<void> Branch::erase_orphans(const std::function<bool(Object)>& is_open) {
    for (Field first = 0;;) {
        const auto found = TRY(slots({orphans, first}, {orphans, objects_end - 1}, 1));
        if (found.empty()) {
            return {};
        }
        first = found.front().field;
        if (first <= root_directory) {
            return store_.health().damage("the top directory is listed as removed");
        }
        const Object orphan = first++;
        if (is_open && is_open(orphan)) {
            continue;
        }
        TRY(erase_fields(orphan, 0, field::entries_base - 1));
        TRY(erase(found.front()));
        TRY(store_.pause());
    }
}

Result<std::vector<Slot>> Branch::slots(Slot first, Slot last, std::size_t most) {
    std::vector<Slot> found;
    TRY(scan(first, last, [&](const Record& record) -> Result<bool> {
        found.push_back(record.key.slot);
        return found.size() < most;
    }));
    return found;
}

Result<std::optional<std::string>> Branch::find_text(Slot first) {
    std::string bytes;
    for (Field part = 0; part < most_text_parts; ++part) {
        const std::optional<Record> record = TRY(find({first.object, first.field + part}));
        if (!record && part == 0) {
            return std::nullopt;
        }
        if (!record) {
            break;
        }
        bytes += record->value;
        Unpacker unpacker(bytes);
        if (const std::string_view text = unpacker.take_text(); unpacker.is_sound()) {
            return std::string(text);
        }
    }
    return store_.health().damage("file " + std::to_string(first.object) +
                                  " lacks a part of an attribute or of its target");
}

Result<void> Branch::put_text(Slot slot, std::string_view text) {
    Packer packer;
    packer.put_text(text);
    for (std::size_t at = 0; at < packer.bytes.size(); at += part_size, ++slot.field) {
        TRY(store_.health().vital(
            replace(slot, std::string_view(packer.bytes).substr(at, part_size))));
    }
    return erase_text(slot);
}

Result<void> Branch::erase_text(Slot slot) {
    for (; TRY(store_.health().vital(find(slot))); ++slot.field) {
        TRY(erase(slot));
        if ((slot.field + 1) % most_text_parts == 0) {
            break;
        }
    }
    return {};
}

} // namespace store
