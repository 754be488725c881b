// `mapped` mode: a route's pages in this task's address space, where a read or an overwrite is a
// copy and no call.
//
// The whole pages of each extent form a segment, placed so that large fpages fit. Pages come on
// demand. If the server refuses one, as it does after a revocation, a filler page lets the copy
// run to its end, and the mapping is *lost*: the caller drops it and repeats the transfer by IPC.
#pragma once

#include <task/pager.h>

#include <cstring>
#include <memory>

#include "libfs/client/transfers/mapping.h"

namespace fs {

class MappedRoute final : private task::PagedRegion {
public:
    // Mapping and unmapping a block costs about as much as this many calls save, so `auto` maps a
    // block only once it has had them, and one that gets no more is never mapped.
    static constexpr std::uint8_t calls_before_mapping = 16;

    // The bytes around `offset`; null if the server maps none of them.
    [[nodiscard]] static std::unique_ptr<MappedRoute> create(const Route& route, Offset offset,
                                                             bool writable);

    // The file's mapped bytes from `offset` on, as far as they follow each other. Unless `always`,
    // there are none while their block is still cold.
    [[nodiscard, gnu::always_inline]] Bytes at(Offset offset, bool always) {
        if (offset - latest_.start >= latest_.size && !seek(offset)) {
            return {};
        }
        std::byte* bytes = latest_.bytes + (offset - latest_.start);
        if (heat(bytes) < calls_before_mapping && !always && !continues_warm_block(bytes)) {
            ++heat(bytes);
            return {};
        }
        heat(bytes) = calls_before_mapping;
        return {bytes, latest_.size - (offset - latest_.start)};
    }

    // The place of all `size` bytes at `offset`, if they are mapped and their block is warm.
    [[nodiscard, gnu::always_inline]] std::byte* warm(Offset offset, std::size_t size) {
        if (offset - latest_.start >= latest_.size && !seek(offset)) {
            return nullptr;
        }
        const Offset within = offset - latest_.start;
        std::byte* bytes = latest_.bytes + within;
        return size <= latest_.size - within && heat(bytes) >= calls_before_mapping ? bytes
                                                                                    : nullptr;
    }

    // Whether the copy from or to such bytes that was just made met only the file's pages.
    [[nodiscard]] bool intact() const {
        asm volatile("" : : : "memory");
        return !lost_;
    }

    // If not, a file that is read once is never mapped, however small the reads.
    [[nodiscard]] bool has_large_blocks() const { return block_bits_ > l4::page_bits; }

    // Where the next segment starts, for an `offset` that is in none.
    [[nodiscard]] Offset next_mapped(Offset offset) const;

private:
    struct Segment {
        Offset start = 0; // in the file
        Offset size = 0;
        std::byte* bytes = nullptr;
    };

    MappedRoute(const FileId& route, bool writable, unsigned block_bits, std::size_t size,
                std::vector<Segment> segments);

    std::uint8_t& heat(const std::byte* byte) {
        return heat_[(byte - space().data()) >> block_bits_];
    }
    // A program that has worked its way through one block will do so through the next.
    [[nodiscard]] bool continues_warm_block(const std::byte* byte) {
        const std::size_t place = byte - space().data();
        return place >= l4::page_size && heat(byte - l4::page_size) >= calls_before_mapping &&
               has_large_blocks();
    }
    [[nodiscard]] const Segment* first_not_before(Offset offset) const;
    [[nodiscard]] bool seek(Offset offset);
    Answer resolve(std::byte* page, l4::Word access) override;

    FileId route_;
    bool writable_;
    bool lost_ = false;
    unsigned block_bits_;
    unsigned bucket_bits_ = 0;
    Segment latest_;
    std::vector<std::uint8_t> heat_; // calls, for each block of space()
    std::vector<Segment> segments_;
    // For each equal part of the file, the first segment that ends in or after it. So a search
    // takes no longer in a file of many fragments.
    std::vector<std::uint16_t> buckets_;
};

} // namespace fs
