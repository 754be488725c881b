// Writes blocks, and joins those that follow each other into one request.
#pragma once

#include <vector>

#include "servers/ext/layout/library.h"

namespace ext {

class Batch {
public:
    Batch(Device& device, std::size_t block_size) : device_(device), block_size_(block_size) {}

    // Gives the bytes that will go to `block`, to be filled before the next call.
    [[nodiscard]] Result<Bytes> add(Block block) {
        if (block * block_size_ != start_ + used_ || used_ == capacity) {
            TRY(send());
            start_ = block * block_size_;
        }
        bytes_.resize(capacity);
        return Bytes(bytes_).subspan(std::exchange(used_, used_ + block_size_), block_size_);
    }
    [[nodiscard]] Result<void> add(Block block, ConstBytes bytes) {
        std::memcpy(TRY(add(block)).data(), bytes.data(), bytes.size());
        return {};
    }

    [[nodiscard]] Result<void> send() {
        const ConstBytes bytes(bytes_.data(), std::exchange(used_, 0));
        return bytes.empty() ? Result<void>() : device_.write(start_, bytes);
    }
    [[nodiscard]] Result<void> send_and_flush() {
        TRY(send());
        return device_.flush();
    }

private:
    static constexpr std::size_t capacity = 256 << 10;

    Device& device_;
    std::size_t block_size_;
    std::vector<std::byte> bytes_;
    Offset start_ = 0;
    std::size_t used_ = 0;
};

} // namespace ext
