// Large transfers that the server's device makes in this task's own pages: idl/loan.idl.
#pragma once

#include <task/hardware.h>

#include <utility>

#include "libfs/client/transfers/transfer.h"
#include "libfs/common/pages.h"

namespace fs {

// While it lasts, a server's device may reach whole pages of this task.
class DeviceLoan {
public:
    // Only an IOMMU can make the device let go again, so without one this fails.
    [[nodiscard]] static Result<DeviceLoan> make(l4::ThreadId server, ConstBytes pages,
                                                 bool writable);

    DeviceLoan(DeviceLoan&& other) noexcept : loan_(std::exchange(other.loan_, {})) {}
    DeviceLoan& operator=(DeviceLoan&&) = delete;
    ~DeviceLoan();

    [[nodiscard]] l4::Word number() const { return std::to_underlying(*loan_); }

private:
    explicit DeviceLoan(task::hardware::Loan loan) : loan_(loan) {}

    std::optional<task::hardware::Loan> loan_;
};

// Below this size, a copy costs less than a loan's four calls to the root task.
inline constexpr std::size_t loan_threshold = std::size_t{256} << 10;

inline bool is_worth_a_loan(Offset offset, ConstBytes bytes) {
    constexpr Offset smallest_sector = 512;
    return bytes.size() >= loan_threshold && address_of(bytes) % l4::page_size == 0 &&
           offset % smallest_sector == 0 && offset < max_offset;
}

// Moves some whole pages at the front of `bytes`, or gives 0 if they must go another way.
[[nodiscard]] Result<std::size_t> move_by_loan(const FileId& target, Offset offset,
                                               ConstBytes bytes, bool writes);

} // namespace fs
