#include "tests/fuzz/store_forgery.h"

namespace fuzz {
namespace {

using namespace store;

template <typename Edit>
void edit_manifests(block::Device& device, Root& root, Edit edit) {
    for (Link& link : root.manifests) {
        if (Result<Chain> chain = read_chain(device, root.heap(), link)) {
            edit(chain->bytes);
            link = write_chain(device, chain->spans, chain->bytes).value_or(link);
        }
    }
}

void forge_journal(block::Device& device, Root& root, const Line& line) {
    std::string changes = read_journal(device, root).value_or("");
    patch(changes, line);
    Packer packer;
    packer.put_text(changes);
    root.journal_checksum = checksum(packer.bytes);
    root.journal_bytes = whole_atoms(packer.bytes.size());
    std::ignore = write_at(device, journal_start * block_size, packer.bytes);
}

void forge_segment(block::Device& device, Root& root, const Segment& segment, const Line& line) {
    std::string bytes(segment.blocks() * block_size, '\0');
    const auto part = [&](Offset done, Offset size) {
        return std::span(bytes).subspan(done, size);
    };
    std::ignore = across(segment.spans, 0, bytes.size(), [&](Offset at, Offset done, Offset size) {
        return read_at(device, at, part(done, size));
    });
    const std::span summary = part(segment.offset_of(segment.leaves), segment.summary_bytes());
    if (const std::uint32_t leaf = line.bytes[4] % (segment.leaves + 1);
        leaf >= segment.merged_leaves && leaf < segment.leaves) {
        auto fence = load<Fence>(&summary[leaf * sizeof(Fence)]);
        const std::span records = part(segment.offset_of(leaf), std::min(fence.bytes, block_size));
        patch(records, line);
        fence.checksum = checksum(std::string_view(records));
        std::memcpy(&summary[leaf * sizeof fence], &fence, sizeof fence);
    } else {
        patch(summary, line);
    }
    std::ignore = across(segment.spans, 0, bytes.size(), [&](Offset at, Offset done, Offset size) {
        return write_at(device, at, std::string_view(part(done, size)));
    });
    const std::uint64_t sum = checksum(std::string_view(summary));
    edit_manifests(device, root, [&](std::string& manifest) {
        if (const std::size_t at = manifest.find(bytes_of(segment.summary_checksum));
            at != std::string::npos) {
            manifest.replace(at, sizeof sum, bytes_of(sum));
        }
    });
}

} // namespace

void patch(std::span<char> bytes, const Line& line) {
    if (bytes.empty()) {
        return;
    }
    const std::span place = bytes.subspan(line.number % bytes.size());
    const std::size_t count = std::min<std::size_t>(line.bytes[7] % 12, place.size());
    if (count == 0 || count > 8) {
        place[0] = static_cast<char>(place[0] + line.bytes[8] % 5 - 2);
    } else {
        std::copy_n(&line.bytes[8], count, place.begin());
    }
}

void forge_record(Store& store, const Line& line) {
    std::vector<std::pair<Key, std::string>> records;
    std::ignore = store.index().scan({{}, last_key}, nullptr, [&](const Record& record) {
        records.emplace_back(record.key, record.value);
        return Result<bool>(true);
    });
    if (records.empty() || !store.begin_change()) {
        return;
    }
    auto [key, value] = records[(line.bytes[2] + 256 * line.bytes[3]) % records.size()];
    switch (line.bytes[1] % 8) {
    case 0:
        store.index().erase(key);
        return;
    case 1:
        store.index().erase(key);
        [[fallthrough]];
    case 2:
        patch({reinterpret_cast<char*>(&key), sizeof key}, line);
        break;
    case 3:
        value.resize(line.number % (most_value_bytes + 1), static_cast<char>(line.bytes[8]));
        break;
    case 4:
        value = records[line.number % records.size()].second;
        break;
    default:
        patch(value, line);
    }
    store.index().put(key, value);
}

void forge_bytes(Store& store, const Line& line) {
    block::Device& device = store.device();
    Root root = store.root();
    const std::vector<Run>& runs = store.index().runs();
    const Run* const run = runs.empty() ? nullptr : &runs[line.bytes[2] % runs.size()];
    const unsigned choice = line.bytes[1] % 8;
    if (choice == 0) {
        patch({reinterpret_cast<char*>(&root), offsetof(Root, spare)}, line);
    } else if (choice == 1) {
        forge_journal(device, root, line);
    } else if (choice < 5 || run == nullptr || run->segments.empty()) {
        edit_manifests(device, root, [&](std::string& manifest) { patch(manifest, line); });
    } else {
        forge_segment(device, root, run->segments[line.bytes[3] % run->segments.size()], line);
    }
    std::ignore = write_root(device, root);
}

} // namespace fuzz
