#include "libfs/server/dispatch/loan_handler.h"

#include "libfs/server/dispatch/open_loan.h"
#include "libfs/server/dispatch/queued_transfers.h"
#include "libfs/server/dispatch/transfer_handler.h"

namespace fs {

// Each extent of the range is a transfer, so the pieces of a fragmented file are in flight
// together.
Result<l4::Word> LoanHandler::move(l4::ThreadId caller, Word id, Extent range, Word loan,
                                   bool writes) {
    const Rights needed = writes ? protocol::right_write : protocol::right_read;
    const Capability& capability = *TRY(exports_.authorize_file(caller, id, needed));
    const auto pages = OpenLoan::open(*capability.object, caller, loan);
    if (!pages) {
        return pages.error() == Error::not_supported ? Result<Word>(fail(pages.error())) : 0;
    }
    QueuedTransfers transfers(exports_, caller, *capability.object->transfer_queue());
    const std::uint64_t address = pages->address_of({0, range.length}, !writes);
    for (Word done = 0; address != 0 && done < range.length;) {
        const Offset offset = range.offset + done;
        const auto piece = TransferHandler::locate(capability, offset, range.length - done);
        if (!piece ||
            transfers.add(id, {offset, piece->length, nullptr, address + done, writes, {}}) ==
                nullptr) {
            break;
        }
        done += piece->length;
    }
    Word count = 0;
    for (const Transfer& transfer : transfers.run(Mode::fpage)) {
        if (transfer.state == Transfer::State::failed && count == 0) {
            return fail(Error::input_output);
        }
        if (transfer.state != Transfer::State::done) {
            break;
        }
        count += transfer.length;
    }
    return count;
}

} // namespace fs
