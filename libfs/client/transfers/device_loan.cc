#include "libfs/client/transfers/device_loan.h"

#include <protocol/loan.h>
#include <task/task.h>

#include <algorithm>
#include <map>

#include "libfs/client/capability.h"

namespace fs {
namespace {

// It bounds the work of a loan that the server then uses only in part.
constexpr std::size_t largest_loan = std::size_t{4} << 20;

// The server in the same slot that is known to take no loans, if there is one.
l4::ThreadId& refuser_like(l4::ThreadId server) {
    static auto& refusers = *new std::map<l4::Word, l4::ThreadId>;
    return refusers[task::slot_of(server.raw)];
}

} // namespace

Result<DeviceLoan> DeviceLoan::make(l4::ThreadId server, ConstBytes pages, bool writable) {
    if (refuser_like(server) == server) {
        return fail(Error::not_supported);
    }
    const auto loan = task::hardware::lend(server, pages, writable);
    if (!loan && loan.error() == Error::not_supported) {
        refuser_like(server) = server;
    }
    return DeviceLoan(TRY(loan));
}

// Recalling is a call too, and a handle goes by the error of the one before.
DeviceLoan::~DeviceLoan() {
    if (loan_) {
        const l4::Word error_code = l4::utcb().error_code;
        task::hardware::recall(*loan_);
        l4::utcb().error_code = error_code;
    }
}

Result<std::size_t> move_by_loan(const FileId& target, Offset offset, ConstBytes bytes,
                                 bool writes) {
    const std::size_t size = std::min(bytes.size(), largest_loan) / l4::page_size * l4::page_size;
    const protocol::Loans::Client server{server_of(target)};
    const auto loan = DeviceLoan::make(server.thread, bytes.first(size), !writes);
    if (!loan) {
        return 0;
    }
    const auto count = writes ? server.write_loan(target.local_id, offset, size, loan->number())
                              : server.read_loan(target.local_id, offset, size, loan->number());
    if (!count && count.error() == Error::not_supported) {
        refuser_like(server.thread) = server.thread;
        return 0;
    }
    return count.value_or(0) <= size ? count : fail(Error::bad_message);
}

} // namespace fs
