#include "servers/root/memory/address_space.h"

#include <task/memory.h>

#include <algorithm>
#include <cstring>

#include "servers/root/devices/loans.h"
#include "servers/root/memory/physical_memory.h"

namespace root {

protocol::Result<void> AddressSpace::allocate(task::Range pages, l4::Word rights) {
    const auto above = blocks_.lower_bound(pages.start);
    if (find(pages.start) != blocks_.end() ||
        (above != blocks_.end() && above->first < pages.end())) {
        return std::unexpected(protocol::Error::invalid_argument);
    }
    for (l4::Word next = pages.start; next < pages.end();) {
        const auto wanted = l4::Fpage::largest(next, pages.end() - next, task::max_fpage_bits);
        const auto frames = physical::allocate(wanted.size_bits());
        if (!frames) {
            release(pages);
            return std::unexpected(protocol::Error::no_memory);
        }
        blocks_.emplace(next, Block{frames->with_rights(rights), true});
        size_ += frames->size();
        next += frames->size();
    }
    for (auto block = blocks_.lower_bound(pages.start); block != above; ++block) {
        const std::span<char> bytes = physical::bytes(block->second.frames);
        std::memset(bytes.data(), 0, bytes.size());
    }
    return {};
}

task::Range AddressSpace::attach(task::Range physical) {
    // The same offset in a largest block, so that aligned frames are aligned in the task too.
    const l4::Word start = next_attachment_ + physical.start % task::max_fpage_size;
    const l4::Word size = task::round_up(physical.size, l4::page_size);
    next_attachment_ = task::round_up(start + size, task::max_fpage_size);
    for (l4::Word done = 0; done < size;) {
        const auto frames = l4::Fpage::largest(physical.start + done, size - done,
                                               task::max_fpage_bits, l4::rights::read_write);
        blocks_.emplace(start + done, Block{frames, false});
        done += frames.size();
    }
    return {start, physical.size};
}

void AddressSpace::release(task::Range pages) {
    loans::recall_within(*this, pages);
    auto next = blocks_.lower_bound(pages.start);
    while (next != blocks_.end() &&
           pages.contains(task::Range{next->first, next->second.frames.size()})) {
        const Block& block = next->second;
        if (block.owned) {
            size_ -= block.frames.size();
            physical::release(block.frames);
        } else {
            physical::revoke(block.frames);
        }
        next = blocks_.erase(next);
    }
}

void AddressSpace::clear_writable_but(task::Range kept) {
    loans::recall_within(*this, {0, ~l4::Word{0}});
    for (auto next = blocks_.begin(); next != blocks_.end();) {
        const auto [address, block] = *next++;
        if ((block.frames.rights() & l4::rights::write) != 0 && !kept.contains(address)) {
            release({address, block.frames.size()});
        } else {
            physical::revoke(block.frames);
        }
    }
}

std::optional<l4::MapItem> AddressSpace::mapping(l4::Word address, l4::Word access) const {
    const auto block = find(address);
    if (block == blocks_.end() || (access & ~block->second.frames.rights()) != 0) {
        return std::nullopt;
    }
    return l4::MapItem::map(physical::in_window(block->second.frames), block->first);
}

std::span<char> AddressSpace::bytes_at(l4::Word address) const {
    const auto block = find(address);
    if (block == blocks_.end()) {
        return {};
    }
    return physical::bytes(block->second.frames).subspan(address - block->first);
}

task::Range AddressSpace::own_frames(l4::Word address, l4::Word access) const {
    const auto block = find(address);
    if (block == blocks_.end() || !block->second.owned ||
        (access & ~block->second.frames.rights()) != 0) {
        return {};
    }
    const l4::Word offset = address - block->first;
    return {block->second.frames.base() + offset, block->second.frames.size() - offset};
}

void AddressSpace::write(l4::Word address, std::string_view bytes) {
    while (!bytes.empty()) {
        const std::span<char> target = bytes_at(address);
        const std::size_t count = bytes.copy(target.data(), target.size());
        bytes.remove_prefix(count);
        address += count;
    }
}

AddressSpace::Blocks::const_iterator AddressSpace::find(l4::Word address) const {
    auto block = blocks_.upper_bound(address);
    if (block == blocks_.begin()) {
        return blocks_.end();
    }
    --block;
    return address - block->first < block->second.frames.size() ? block : blocks_.end();
}

} // namespace root
