// The client's end of one ring in one server: idl/ring.idl. Ring and `ring` mode are built on it.
#pragma once

#include <protocol/ring.h>

#include <memory>
#include <vector>

#include "libfs/client/transfers/device_loan.h"
#include "libfs/client/transfers/transfer.h"
#include "libfs/common/pages.h"

namespace fs {

class RingChannel {
public:
    static constexpr std::size_t staging_bytes =
        protocol::ring_part_bytes - protocol::ring_header_bytes;

    // In the server of `target`.
    [[nodiscard]] static Result<std::unique_ptr<RingChannel>> open(const FileId& target);

    explicit RingChannel(l4::ThreadId server) : server_{server} {}
    RingChannel(const RingChannel&) = delete;
    RingChannel& operator=(const RingChannel&) = delete;
    ~RingChannel();

    [[nodiscard]] l4::ThreadId server() const { return server_.thread; }

    // `pages` are whole, and `position` equals their address modulo task::max_fpage_size.
    [[nodiscard]] Result<void> lend(ConstBytes pages, l4::Word position, l4::Word rights);
    // Also lets the device behind `target` reach pages that were lent, if it can.
    void lend_to_device(const FileId& target, ConstBytes pages, l4::Word position, bool writable);

    // The next request, to be filled in. At most ring_depth may be outstanding.
    [[nodiscard]] protocol::RingRequest& add() {
        return reinterpret_cast<protocol::RingRequest*>(
            own_.data())[added_++ % protocol::ring_depth];
    }
    [[nodiscard]] std::size_t outstanding() const { return added_ - taken_; }

    // After an error from either, the channel is of no further use.
    [[nodiscard]] Result<void> begin();
    [[nodiscard]] Result<void> finish();

    [[nodiscard]] bool is_closed() const { return has_holes_ || completions().is_open == 0; }

    // How many completions can be taken.
    [[nodiscard]] std::size_t ready() const {
        keep_order();
        const std::size_t count = completions().count - taken_;
        keep_order();
        return count <= outstanding() ? count : 0;
    }
    [[nodiscard]] const protocol::RingCompletion& take() {
        return completions().entries[taken_++ % protocol::ring_depth];
    }

    // Bytes that are not in lent pages pass through the two parts.
    void stage(l4::Word position, ConstBytes data);
    // False if the server has taken its pages away.
    [[nodiscard]] bool unstage(l4::Word position, Bytes buffer);

private:
    [[nodiscard]] const protocol::RingCompletions& completions() const {
        return *reinterpret_cast<const protocol::RingCompletions*>(theirs_.data());
    }

    protocol::Ring::Client server_;
    l4::Word number_ = 0;
    Bytes own_;
    Bytes theirs_;
    std::vector<DeviceLoan> loans_; // recalled once the ring is closed, so under no command
    l4::Word added_ = 0;
    l4::Word begun_ = 0;
    l4::Word taken_ = 0;
    bool has_holes_ = false;
};

// The error of a completion that has one.
[[nodiscard]] Error error_of(const protocol::RingCompletion& completion);

// `ring` mode, as read_from and write_to use it: one request, on a ring that the whole task shares.
[[nodiscard]] Result<std::size_t> read_ring(const FileId& target, Offset offset, Bytes buffer);
[[nodiscard]] Result<Written> write_ring(const FileId& target, Offset offset, ConstBytes data);

} // namespace fs
