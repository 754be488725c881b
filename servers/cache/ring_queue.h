// Short writes to the file below, on a ring. They are staged, so no frame is lent.
#pragma once

#include <optional>

#include "libfs/client/ring.h"
#include "servers/cache/cache.h"

namespace cache {

class RingQueue final : public WriteQueue {
public:
    static_assert(max_writes <= fs::Ring::depth && max_bytes <= fs::RingChannel::staging_bytes);

    // The handle must outlive it.
    RingQueue(fs::Handle& below, Offset size) : below_(below), size_(size) {}

    // Only if all of the file lies on a disk with a queue. Any other would gain little, and if it
    // hung, each write of a batch would wait for a time-out of its own.
    bool is_worthwhile() override {
        if (!is_worthwhile_) {
            const auto route = below_.route(protocol::right_read, 0).value_or(fs::Route{});
            const fs::FileId end = route.covers(0) ? route.target : below_.base();
            is_worthwhile_ =
                (!route.covers(0) || route.end >= size_) &&
                protocol::Ring::Client{fs::server_of(end)}.has_queue(end.local_id).value_or(0) != 0;
        }
        return *is_worthwhile_;
    }

    void write_all(std::span<Write> writes) override {
        for (Write& write : writes) {
            write.result = ring_.write(below_, write.offset, write.bytes, {0, &write});
        }
        ring_.collect(writes.size(), fs::Ring::Wait::yes,
                      [](fs::Ring::Tag tag, const Result<std::size_t>& count) {
                          Write& write = *static_cast<Write*>(tag.context);
                          if (count != write.bytes.size()) {
                              write.result =
                                  fs::fail(count ? fs::Error::input_output : count.error());
                          }
                      });
    }

private:
    fs::Handle& below_;
    Offset size_;
    fs::Ring ring_;
    std::optional<bool> is_worthwhile_;
};

} // namespace cache
