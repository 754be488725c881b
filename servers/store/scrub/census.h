// What the records of one version say of each of its objects, and whether that agrees.
//
// Nearly all of it is sums. So a record can be taken back, and a census goes on to a related
// version in the time that their differences take.
#pragma once

#include <unordered_map>

#include "servers/store/history/allowance.h"
#include "servers/store/tree/branch.h"

namespace store {

struct Facts {
    // Of its inodes, of which there should be one.
    std::uint64_t size = 0;
    std::uint64_t reach = 0;
    Object parent = 0;
    std::uint32_t inodes = 0;
    std::uint32_t kind = 0;
    std::uint32_t flags = 0;
    std::uint32_t links = 0;

    // Counts of records.
    std::uint32_t records = 0; // that are its own, or name it
    std::uint32_t impossible = 0;
    std::uint32_t heads = 0; // entries that leave the inode to a record of its own
    std::uint32_t head_kinds = 0;
    std::uint32_t entries = 0;
    std::uint32_t subdirectories = 0;
    std::uint32_t extended = 0;
    std::uint32_t chunks = 0;
    std::uint32_t as_orphan = 0;

    // What some records promise, less what others keep. Each should be 0.
    std::uint64_t blocks = 0;
    std::uint64_t places = 0;
    std::uint64_t target = 0;
    std::uint64_t texts = 0;

    // These two are no sums, but only bounds.
    std::uint64_t chunks_end = 0;
    std::uint64_t written_end = 0; // in blocks

    bool is_touched = false;
};

class Census {
public:
    // It has only the objects whose numbers leave `rest` when divided by `divisor`.
    struct Share {
        std::uint64_t divisor = 1;
        std::uint64_t rest = 0;
    };

    // Whatever adds objects fails with no_memory if they are too many for the allowance.
    Census(Store& store, Share share, Allowance& allowance)
        : store_(store), share_(share), allowance_(allowance) {}
    Census(const Census&) = delete;
    Census& operator=(const Census&) = delete;
    ~Census() { allowance_.give_back(facts_.size() * weight); }

    // It must be empty.
    [[nodiscard]] Result<void> take(Branch& version);
    // `changes` cover all that differs. Without `from`, it must be empty.
    [[nodiscard]] Result<void> move(Branch* from, Branch& to, const std::vector<KeyRange>& changes);
    [[nodiscard]] bool has_inode(Object object) const;

    // Calls `judge(object, facts)` for those that were touched since the last call.
    [[nodiscard]] Result<void>
    visit_touched(const std::function<Result<void>(Object, const Facts&)>& judge);

private:
    static constexpr std::size_t weight = sizeof(Facts) + 8 * sizeof(void*);

    // A record counts 1 or -1 times. This gives null if the object is not in the share.
    [[nodiscard]] Result<Facts*> touch(Object object, int times);
    [[nodiscard]] Result<void> count(const Branch& version, const Record& record, int times);
    [[nodiscard]] Result<void> count_entry(const Branch& version, const Record& record, int times);
    // These give whether the record is possible.
    [[nodiscard]] bool count_own(const Branch& version, const Record& record, Facts& facts,
                                 int times) const;
    [[nodiscard]] bool count_chunk(const Record& record, Facts& facts, int times) const;

    Store& store_;
    Share share_;
    Allowance& allowance_;
    std::unordered_map<Object, Facts> facts_;
    std::vector<Object> touched_;
};

} // namespace store
