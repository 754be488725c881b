#include "servers/store/history/travels.h"

#include "servers/store/history/changes.h"

namespace store {

Version& lasting_files_of(Lineage& lineage, std::string_view name) {
    Version* const origin = lineage.find(serving(name, role::origin));
    return origin != nullptr ? *origin : *lineage.find(name);
}

Result<Travelled> how_travelled(Store& store, std::string_view name) {
    const Version& version = *store.lineage().find(name);
    const Version& files = lasting_files_of(store.lineage(), name);
    if (const Version* const base = store.lineage().find(serving(name, role::base))) {
        return base->traits == version.traits && TRY(have_same_records(store, *base, files))
                   ? Travelled::same
                   : Travelled::changed;
    }
    Branch branch(store, files);
    const bool is_blank =
        version.is_branch() && version.traits.list.empty() && version.traits.flags == 0 &&
        TRY(branch.slots({root_directory, field::place}, {root_directory, field::last}, 1)).empty();
    return is_blank ? Travelled::blank : Travelled::never;
}

std::vector<std::string> nearest_bases(Lineage& lineage, std::string_view name) {
    const Stamp stamp = lasting_files_of(lineage, name).stamp;
    std::multimap<std::uint64_t, std::string> found;
    for (std::string& each : lineage.masters_of(role::base)) {
        if (const auto ranges =
                lineage.between(stamp, lineage.find(serving(each, role::base))->stamp)) {
            found.emplace(count_stamps(*ranges), std::move(each));
        }
    }
    std::vector<std::string> names;
    for (auto& [distance, each] : found) {
        names.push_back(std::move(each));
    }
    return names;
}

} // namespace store
