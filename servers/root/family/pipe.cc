#include "servers/root/family/pipe.h"

#include <protocol/shared_open.h>

#include <algorithm>
#include <array>
#include <cstring>

namespace root {

using protocol::pipe_capacity;

std::span<std::byte> Pipe::run_at(l4::Word offset, l4::Word length) const {
    const auto run = std::as_writable_bytes(memory_.bytes_at(base_ + offset % pipe_capacity));
    return run.first(std::min(run.size(), length));
}

// A read is short only if the pipe has no more, so that a record which went in whole comes out so.
std::span<const std::byte> Pipe::read(l4::Word length) {
    static std::array<std::byte, pipe_capacity> joined;
    length = std::min(length, unread_);
    std::span<const std::byte> bytes = run_at(start_, length);
    if (bytes.size() < length) {
        for (l4::Word done = 0; done < length; done += bytes.size()) {
            bytes = run_at(start_ + done, length - done);
            std::memcpy(&joined[done], bytes.data(), bytes.size());
        }
        bytes = std::span(joined).first(length);
    }
    unread_ -= length;
    start_ = unread_ == 0 ? 0 : (start_ + length) % pipe_capacity;
    return bytes;
}

l4::Word Pipe::write(std::span<const std::byte> data) {
    const l4::Word length = std::min(data.size(), pipe_capacity - unread_);
    if (length < data.size() && data.size() <= protocol::pipe_atom) {
        return 0;
    }
    for (l4::Word done = 0; done < length;) {
        const std::span<std::byte> run = run_at(start_ + unread_ + done, length - done);
        std::memcpy(run.data(), &data[done], run.size());
        done += run.size();
    }
    unread_ += length;
    return length;
}

} // namespace root
