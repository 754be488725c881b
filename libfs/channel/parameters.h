// Puts an operation's parameters into a message, and takes them out (ChannelWords in
// idl/channel.idl). The generated inputs() and outputs() show each parameter to one of these
// classes, with the bound of a string or a sequence.
#pragma once

#include <protocol/channel.h>

#include <cstring>
#include <ranges>
#include <string>
#include <string_view>

#include "libfs/common/types.h"

namespace channel {

template <typename Plain>
inline constexpr std::size_t words_in = (sizeof(Plain) + 7) / 8;

// Counts the bytes that they take in a buffer.
struct Measurer {
    bool operator()(const auto& /*plain*/) const { return true; }
    bool operator()(const auto& range, std::size_t /*bound*/) {
        bytes += std::span(range).size_bytes();
        return true;
    }

    std::size_t bytes = 0;
};

class Packer {
public:
    Packer(protocol::ChannelWords& words, fs::Bytes buffer) : next_(words.words), rest_(buffer) {}

    template <typename Plain>
    bool operator()(const Plain& value) {
        std::memcpy(next_, &value, sizeof value);
        next_ += words_in<Plain>;
        return true;
    }

    // Bytes that were read straight into their place are not copied.
    bool operator()(const auto& range, std::size_t bound) {
        const fs::ConstBytes bytes = std::as_bytes(std::span(range));
        if (range.size() > bound || bytes.size() > rest_.size()) {
            return false;
        }
        if (!bytes.empty() && bytes.data() != rest_.data()) {
            std::memcpy(rest_.data(), bytes.data(), bytes.size());
        }
        rest_ = rest_.subspan(bytes.size());
        *next_++ = range.size();
        return true;
    }

private:
    std::uint64_t* next_;
    fs::Bytes rest_;
};

// `words` must be a copy. The other side can go on changing the buffer, so a string or a vector is
// copied before it is checked. A view is left there, and is for bytes that need no check.
class Unpacker {
public:
    Unpacker(const protocol::ChannelWords& words, fs::ConstBytes buffer)
        : next_(words.words), rest_(buffer) {}

    template <typename Plain>
    bool operator()(Plain& value) {
        std::memcpy(&value, next_, sizeof value);
        next_ += words_in<Plain>;
        return true;
    }

    template <typename Range>
    bool operator()(Range& range, std::size_t bound) {
        using Element = typename Range::value_type;
        const std::uint64_t count = *next_++;
        if (count > bound || count > rest_.size() / sizeof(Element)) {
            return false;
        }
        if constexpr (std::ranges::view<Range>) {
            static_assert(alignof(Element) == 1);
            range = Range(reinterpret_cast<const Element*>(rest_.data()), count);
        } else if (range.resize(count); count != 0) {
            std::memcpy(range.data(), rest_.data(), count * sizeof(Element));
        }
        rest_ = rest_.subspan(count * sizeof(Element));
        if constexpr (std::is_convertible_v<Range, std::string_view>) {
            return !std::string_view(range).contains('\0');
        }
        return true;
    }

private:
    const std::uint64_t* next_;
    fs::ConstBytes rest_;
};

} // namespace channel
