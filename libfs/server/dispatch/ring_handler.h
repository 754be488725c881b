// idl/ring.idl. The client can change or unmap its pages at any moment, so a request is copied
// before it is checked, and all that is lent lies where a missing page can't end the server.
#pragma once

#include <protocol/ring.h>

#include <map>
#include <vector>

#include "libfs/server/dispatch/open_loan.h"
#include "libfs/server/dispatch/transfer_handler.h"

namespace fs {

class RingHandler {
public:
    using Word = l4::Word;

    RingHandler(Exports& exports, TransferHandler& transfers)
        : exports_(exports), transfers_(transfers) {}

    Result<protocol::Ring::OpenRingReply> open_ring(l4::ThreadId caller, Word id);
    Result<void> lend(l4::ThreadId caller, Word number, Word position, l4::MapItem pages);
    void begin(l4::ThreadId caller, Word number, Word end) {
        static_cast<void>(finish(caller, number, end));
    }
    Result<void> finish(l4::ThreadId caller, Word number, Word end);
    Result<void> close_ring(l4::ThreadId caller, Word number);
    Result<void> add_loan(l4::ThreadId caller, Word number, Word position, Word id, Word loan);
    Result<Word> has_queue(l4::ThreadId caller, Word id) {
        return TRY(exports_.authorize(caller, id, 0))->object->transfer_queue() != nullptr ? 1 : 0;
    }

    void close_rings(task::Id task);

private:
    struct PlacedLoan {
        Word position;
        OpenLoan pages;
    };
    struct Ring {
        Bytes space;
        Bytes part;
        Charge charge;
        Word completed = 0; // requests, ever
        Word regions = 0;   // a bit for each page table's worth of `space` that was ever lent to
        std::vector<PlacedLoan> loans{}; // the root task limits their number

        // For a request whose bytes fit the space. 0 if no loan has them all.
        [[nodiscard]] std::uint64_t device_address(const protocol::RingRequest& request) const;
    };
    using Rings = std::map<std::pair<task::Id, Word>, Ring>;

    Result<Rings::iterator> find(l4::ThreadId caller, Word number);
    Rings::iterator destroy(Rings::iterator ring);
    Word read_resident(const Ring& ring, const Capability& capability, Word id, Word next, Word end,
                       unsigned holes);
    static void complete(Ring& ring, const protocol::RingCompletion& completion);
    Result<void> run_queued(l4::ThreadId caller, Ring& ring, Word end, TransferQueue& queue,
                            unsigned holes);
    Result<void> run_one(l4::ThreadId caller, Ring& ring, Word number, unsigned holes);
    Result<void> run(l4::ThreadId caller, Ring& ring, Word end);
    Result<Written> perform(l4::ThreadId caller, const Ring& ring,
                            const protocol::RingRequest& request, unsigned holes);
    Result<Written> read(l4::ThreadId caller, Word id, Offset offset, Bytes buffer);
    Result<Written> write(l4::ThreadId caller, Word id, Offset offset, ConstBytes data);

    Exports& exports_;
    TransferHandler& transfers_;
    Rings rings_;
    Word last_number_ = 0;
};

} // namespace fs
