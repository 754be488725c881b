// The slots in which two versions differ, in a time that follows their number.
//
// Files that were removed while open don't count. All must have been written back.
#pragma once

#include "servers/store/history/allowance.h"
#include "servers/store/tree/branch.h"

namespace store {

[[nodiscard]] bool are_related(const Branch& one, const Branch& other);
// In order. The two must be related.
[[nodiscard]] Result<std::vector<Slot>> changed_slots(Branch& one, Branch& other,
                                                      Allowance& allowance);
[[nodiscard]] Result<bool> have_same_records(Store& store, const Version& one,
                                             const Version& other);

template <typename T>
void sort_uniquely(std::vector<T>& values) {
    std::ranges::sort(values);
    values.erase(std::ranges::unique(values).begin(), values.end());
}

} // namespace store
