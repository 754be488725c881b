// Asynchronous reads and writes, many to a crossing. docs/extending/ring.md describes their use.
//
// A request goes on the channel to the server of its handle's route, or to the base server if no
// route covers it. Whatever a channel leaves undone, for any reason, is done by the handle's
// ordinary calls when the completion is collected. So a request gives what that call would have.
#pragma once

#include <array>
#include <vector>

#include "libfs/client/handle.h"
#include "libfs/client/transfers/ring_channel.h"

namespace fs {

class Ring {
public:
    static constexpr std::size_t depth = protocol::ring_depth;

    // Both come back with the completion, and mean nothing to the ring.
    struct Tag {
        std::uint64_t number;
        void* context = nullptr;
    };
    enum class Use : std::uint8_t { read_into, write_from };
    enum class Wait : std::uint8_t { no, yes };

    Ring();
    ~Ring();
    Ring(const Ring&) = delete;
    Ring& operator=(const Ring&) = delete;

    // Lets servers reach these whole pages directly, until the ring is destroyed. Writes can also
    // come from pages that are registered to be read into.
    [[nodiscard]] Result<void> register_buffer(Bytes pages, Use use);

    // The handle and the bytes must stay where they are until the completion has been collected.
    // Busy if `depth` requests are outstanding.
    [[nodiscard, gnu::always_inline]] Result<void> read(Handle& file, Offset offset, Bytes buffer,
                                                        Tag tag) {
        return add({&file, offset, buffer, tag, false});
    }
    [[nodiscard, gnu::always_inline]] Result<void> write(Handle& file, Offset offset,
                                                         ConstBytes data, Tag tag) {
        return add({&file, offset, {const_cast<std::byte*>(data.data()), data.size()}, tag, true});
    }

    // Starts the requests, without waiting for their end.
    void submit();

    // Calls `sink(tag, result)` for up to `limit` completions, and gives their number. With
    // Wait::yes that is `limit`, or all that are outstanding. `sink` must not use the ring.
    template <typename Sink>
    std::size_t collect(std::size_t limit, Wait wait, Sink sink);

    [[nodiscard]] std::size_t outstanding() const { return depth - free_count_; }

private:
    struct Request {
        Handle* file = nullptr;
        Offset offset = 0;
        Bytes bytes;
        Tag tag{};
        bool writes = false;
        std::uint32_t staging = 0; // its position in a channel's part, if it is staged
    };

    struct Buffer {
        Bytes pages;
        l4::Word position = 0;
        Use use = Use::write_from;

        [[nodiscard]] bool serves(const Request& request) const {
            const l4::Word skipped = address_of(request.bytes) - address_of(pages);
            return skipped < pages.size() && request.bytes.size() <= pages.size() - skipped &&
                   (request.writes || use == Use::read_into);
        }
    };

    struct Link {
        l4::Word server = 0;
        std::unique_ptr<RingChannel> channel; // null while there is none
        bool refused = false;                 // so it is not asked again
        std::vector<bool> lent;               // for each of buffers_
        std::size_t staged = 0;               // requests in the staging bytes
        std::size_t staging_used = 0;
    };

    struct Slot {
        Request request;
        Link* link = nullptr; // null unless it is on a channel
    };

    [[gnu::always_inline]] Result<void> add(const Request& request);
    [[gnu::always_inline]] void send(Slot& slot, Link& link, const FileId& target,
                                     l4::Word operation, l4::Word position, std::size_t length);
    void place(Slot& slot);
    Link* link_to(const FileId& target);
    void drop(Link& link);
    std::size_t ready_on(Link& link, Wait wait);
    Result<std::size_t> settle(Slot& slot, const protocol::RingCompletion& completion);
    static Result<std::size_t> complete_by_calls(const Request& request, std::size_t done);

    template <typename Sink>
    [[gnu::always_inline]] void deliver(Slot& slot, Sink& sink, const Result<std::size_t>& result) {
        if (slot.request.writes && result.value_or(0) != 0) {
            Handle& file = *slot.request.file;
            file.shared_.note_write();
            file.anchor_.note_change(); // it may have been flushed meanwhile
            file.last_size_ = std::max(file.last_size_, slot.request.offset + *result);
        }
        slot.link = nullptr;
        free_[free_count_++] = &slot;
        sink(slot.request.tag, result);
    }

    std::array<Slot, depth> slots_;
    std::array<Slot*, depth> free_{};
    std::size_t free_count_ = 0;
    std::vector<Slot*> by_calls_; // outstanding, and on no channel
    std::vector<Buffer> buffers_;
    std::vector<std::unique_ptr<Link>> links_;

    // The buffer and the server of the last direct request, which the next is likely to share.
    Buffer recent_buffer_;
    Link* recent_link_ = nullptr;
};

inline void Ring::send(Slot& slot, Link& link, const FileId& target, l4::Word operation,
                       l4::Word position, std::size_t length) {
    slot.link = &link;
    if (operation == protocol::ring_write) {
        slot.request.file->anchor_
            .note_change(); // the handle may learn of a loss before the completion
    }
    protocol::RingRequest& request = link.channel->add();
    request.tag = &slot - slots_.data() + 1; // a page that is gone reads as 0
    request.operation = operation;
    request.capability = target.local_id;
    request.offset = slot.request.offset;
    request.position = position;
    request.length = length;
}

inline Result<void> Ring::add(const Request& request) {
    if (free_count_ == 0) [[unlikely]] {
        return fail(Error::busy);
    }
    Slot& slot = *free_[--free_count_];
    slot.request = request;
    const Route& route =
        (request.writes ? request.file->writing_ : request.file->reading_).current().route;
    if (recent_buffer_.serves(request) && route.target.server == recent_link_->server &&
        route.covers(request.offset) &&
        (!request.writes || request.bytes.size() <= route.end - request.offset)) [[likely]] {
        send(slot, *recent_link_, route.target,
             request.writes ? protocol::ring_write : protocol::ring_read,
             recent_buffer_.position + (request.bytes.data() - recent_buffer_.pages.data()),
             request.bytes.size());
    } else {
        place(slot);
    }
    return {};
}

template <typename Sink>
std::size_t Ring::collect(std::size_t limit, Wait wait, Sink sink) {
    if (links_.size() > 1 || wait == Wait::no) {
        submit(); // so that the servers work side by side
    }
    std::size_t count = 0;
    for (const auto& link : links_) {
        const std::size_t end =
            count + std::min(limit - count, ready_on(*link, count < limit ? wait : Wait::no));
        for (; count < end; ++count) {
            const protocol::RingCompletion& completion = link->channel->take();
            const std::size_t index = completion.tag - 1;
            if (index >= depth || slots_[index].link != link.get()) [[unlikely]] {
                drop(*link);
                break;
            }
            Slot& slot = slots_[index];
            const std::size_t size = slot.request.bytes.size();
            if (completion.length == size && (completion.error | slot.request.staging) == 0)
                [[likely]] {
                deliver(slot, sink, size);
            } else {
                deliver(slot, sink, settle(slot, completion));
            }
        }
    }
    for (; count < limit && !by_calls_.empty(); ++count) {
        Slot& slot = *by_calls_.front();
        by_calls_.erase(by_calls_.begin());
        deliver(slot, sink, complete_by_calls(slot.request, 0));
    }
    return count;
}

} // namespace fs
