// A client's pages, while this server's device can reach them.
#pragma once

#include <task/hardware.h>

#include <utility>

#include "libfs/server/object.h"
#include "libfs/server/transfer_queue.h"

namespace fs {

class OpenLoan {
public:
    // not_supported if `object` has no use for any.
    [[nodiscard]] static Result<OpenLoan> open(Object& object, l4::ThreadId lender, l4::Word loan) {
        const TransferQueue* queue = object.transfer_queue();
        if (queue == nullptr || !queue->takes_loans()) {
            return fail(Error::not_supported);
        }
        const task::hardware::Loan number{loan};
        return OpenLoan(number, TRY(task::hardware::open_loan(task::id_of(lender.raw), number)));
    }

    OpenLoan(OpenLoan&& other) noexcept
        : loan_(other.loan_), pages_(std::exchange(other.pages_, {})) {}
    OpenLoan& operator=(OpenLoan&&) = delete;
    ~OpenLoan() {
        if (pages_.size != 0) {
            task::hardware::close_loan(loan_);
        }
    }

    // 0 unless the loan allows all of that. So no client can make the device fault.
    [[nodiscard]] std::uint64_t address_of(Extent bytes, bool device_writes) const {
        const bool fits = bytes.offset < pages_.size && bytes.length <= pages_.size - bytes.offset;
        return fits && (pages_.writable || !device_writes) ? pages_.address + bytes.offset : 0;
    }

private:
    OpenLoan(task::hardware::Loan loan, const task::hardware::OpenLoan& pages)
        : loan_(loan), pages_(pages) {}

    task::hardware::Loan loan_;
    task::hardware::OpenLoan pages_;
};

} // namespace fs
