// A version whose files are being served.
//
// A branch's unversioned files have all their records, entries included, in a version of their own,
// which nothing ever descends from. Only a search for a name looks in both.
#pragma once

#include "servers/store/tree/branch.h"

namespace store {

struct Node;

class OpenVersion {
public:
    // `shown` has the files. It is `version`, or a snapshot that stands in for it.
    OpenVersion(Store& store, std::string_view name, const Version& version, const Version& shown)
        : name(name), version(version), branch(store, shown), is_frozen(!shown.is_branch()) {
        if (const Version* found = store.lineage().find(serving(name, role::own))) {
            own.emplace(store, *found);
        }
    }

    [[nodiscard]] std::uint64_t identity_of(Object object) const {
        return std::uint64_t{version.number} << object_bits | object;
    }
    // What a search for a name sees.
    [[nodiscard]] const Sight& names() {
        if (!own) {
            return branch.sight();
        }
        if (!both_ || !both_->sees(branch.stamp())) {
            both_ = branch.sight().with(own->stamp());
        }
        return *both_;
    }
    [[nodiscard]] bool is_own(const Record& record) const {
        return own && record.key.stamp == own->stamp();
    }

    const std::string name;
    const Version& version;
    Branch branch;
    std::optional<Branch> own;
    Node* root = nullptr;
    bool is_frozen;
    std::vector<Slot> vacated; // the entries that unversioned files have left, the latest last

private:
    std::optional<Sight> both_;
};

} // namespace store
