#include "servers/store/history/ancestry.h"

#include "servers/store/history/allowance.h"

namespace store {

Result<std::optional<Named>> named_at(Branch& branch, Slot slot) {
    const std::optional<Record> record = TRY(branch.find(slot));
    if (!record) {
        return std::nullopt;
    }
    const Entry entry = TRY(branch.entry_in(*record));
    return Named{slot, entry.inode, std::string(entry.name)};
}

Result<std::vector<Named>> ancestry_of(Branch& holder, Slot file, Branch& branch) {
    Allowance allowance(branch.store()); // It ends a circle.
    std::vector<Named> chain;
    for (std::optional<Slot> slot = file;; slot = TRY(branch.place_of(slot->object))) {
        std::optional<Named> named =
            slot ? TRY(named_at(chain.empty() ? holder : branch, *slot)) : std::nullopt;
        if (!named) {
            return branch.store().health().damage("a file is in no directory");
        }
        TRY(allowance.take(sizeof(Named) + most_name_bytes));
        chain.push_back(*std::move(named));
        if (slot->object == root_directory) {
            return chain;
        }
    }
}

std::string path_of(std::span<const Named> ancestry) {
    std::string path;
    for (const Named& named : ancestry) {
        path.insert(0, '/' + named.name);
    }
    return path;
}

} // namespace store
