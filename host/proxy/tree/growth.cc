// Writes that make a file longer. The format reserves storage behind the file's end, and the proxy
// fills that in the image itself. The format asks how far it has got before it answers anyone about
// the file (idl/lease.idl), so nothing here has to tell it, or to keep an order with other calls.
#include "host/proxy/tree/tree.h"

namespace proxy {
namespace {

// A reserve costs about as much as two small writes through the guest, or as copying this there.
constexpr std::size_t large_write = 64 << 10;

// After a reserve that was refused, or that served only one write, as when each is synced.
constexpr unsigned writes_between_tries = 32;

constexpr fs::Offset least_reserve = 1 << 20;
constexpr fs::Offset most_reserve = 16 << 20;

// All opens of a file share its reserve, once the layers have let each of them ask for one.
Growth* growth_with_room(const OpenFile& file, fs::Extent range) {
    for (OpenFile* each : file.node->open_files) {
        const auto lease = file.growth.is_allowed ? each->growth.lease.lock() : nullptr;
        if (lease != nullptr && lease->filled == range.offset &&
            lease->allows(protocol::right_write, range.offset, range.offset + range.length)) {
            return &each->growth;
        }
    }
    return nullptr;
}

bool is_worth_asking(Growth& growth, std::size_t length) {
    if (std::exchange(growth.served, 0) == 1) {
        growth.writes_to_wait = writes_between_tries;
    }
    const bool is_due = growth.writes_to_wait == 0 || (length >= large_write && !growth.has_asked);
    growth.writes_to_wait = is_due ? 0 : growth.writes_to_wait - 1;
    return is_due;
}

} // namespace

// False if no reserve has room for it.
bool Tree::append_here(const OpenFile& file, fs::Offset offset, fs::ConstBytes data,
                       const Then<std::size_t>& then) {
    Growth* growth = growth_with_room(file, {offset, data.size()});
    if (growth == nullptr) {
        return false;
    }
    const auto lease = growth->lease.lock();
    const Result<std::size_t> count = write_image(*file.node, *lease, offset, data);
    if (count) {
        file.node->size = lease->filled = offset + data.size();
        file.node->has_grown_here = true;
        ++growth->served;
    }
    then(count);
    return true;
}

void Tree::append(const FilePointer& file, fs::Offset offset, fs::ConstBytes data,
                  const Then<std::size_t>& then) {
    Growth& growth = file->growth;
    if (growth.waiting.empty()) {
        if (append_here(*file, offset, data, then)) {
            return;
        }
        if (growth.is_planned || offset != file->node->size ||
            !is_worth_asking(growth, data.size())) {
            return write_through_guest(file, offset, data, Effect::change, then);
        }
    }
    growth.waiting.push_back({offset, {data.begin(), data.end()}, then});
    if (growth.waiting.size() == 1) {
        ask_for_reserve(file);
    }
}

void Tree::reserve(const FilePointer& file, fs::Offset length, Then<> then) {
    handles_.make({Request::of(Ask::Reserve{length}, Effect::bookkeeping, {file->handle})},
                  [this, file, then = std::move(then)](const Result<Answer>& answer) {
                      const auto told = answer ? answer->as<Ask::Reserve>() : fail(answer.error());
                      file->growth.is_allowed = told.has_value();
                      file->growth.lease = told ? parts_.leases.find(told->number) : nullptr;
                      then(told ? Result<>() : fail(told.error()));
                  });
}

fs::Offset Tree::room_in_reserve(const OpenFile& file) {
    const auto lease = file.growth.lease.lock();
    const fs::Offset end = file.node->size;
    return lease && lease->filled == end && lease->allows(protocol::right_write, end, end)
               ? lease->map.end() - end
               : 0;
}

// A refusal is never the write's: the guest then says exactly how much fits, or why nothing does.
void Tree::ask_for_reserve(const FilePointer& file) {
    file->growth.has_asked = true;
    const fs::Offset length = std::clamp(2 * file->node->size, least_reserve, most_reserve);
    reserve(file, length, [this, file](const Result<>& /*result*/) {
        Growth& growth = file->growth;
        for (const Growth::Write& write : std::exchange(growth.waiting, {})) {
            if (!append_here(*file, write.offset, write.data, write.then)) {
                growth.writes_to_wait = growth.served == 0 ? writes_between_tries : 0;
                write_through_guest(file, write.offset, write.data, Effect::change, write.then);
            }
        }
    });
}

} // namespace proxy
