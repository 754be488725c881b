#include "servers/store/history/warden.h"

namespace store {
namespace {

constexpr std::uint8_t unlisted = right::read | right::write | right::history;

// A snapshot can be pulled without its branch, and then nobody knows what that one's list says.
bool is_sealed(Lineage& lineage, const Version& version) {
    return !version.traits.branch.empty() && version.traits.list.empty() &&
           branch_of(lineage, version) == nullptr;
}

std::uint8_t own_rights(const Version& version, std::string_view app) {
    if (!version.traits.list.empty()) {
        return version.traits.listed_for(app);
    }
    return app == version.creator ? right::all : unlisted;
}

std::uint8_t whole_rights(Lineage& lineage, const Version& version, std::string_view app) {
    std::uint8_t rights = is_sealed(lineage, version) ? 0 : own_rights(version, app);
    if (const Version* const branch = branch_of(lineage, version)) {
        const std::uint8_t to_branch = own_rights(*branch, app);
        rights = ((to_branch & right::history) != 0 ? rights : 0) | (to_branch & right::manage);
    }
    return version.is_branch() ? rights : rights & (right::read | right::manage);
}

} // namespace

// Versions that have a common past have the same seed, on any host.
const Version* branch_of(Lineage& lineage, const Version& version) {
    const Version* const named =
        version.is_branch() ? nullptr : lineage.find(version.traits.branch);
    return named != nullptr && named->is_branch() &&
                   lineage.seed(named->stamp) == lineage.seed(version.stamp)
               ? named
               : nullptr;
}

bool has_lists(Lineage& lineage) {
    return std::ranges::any_of(lineage.versions(), [&](const auto& each) {
        return !is_hidden(each.first) &&
               (!each.second.traits.list.empty() || is_sealed(lineage, each.second));
    });
}

Traits::List whole_list(Lineage& lineage, const Version& version) {
    Traits::List list = version.traits.list;
    if (is_sealed(lineage, version)) {
        list.emplace(every_app, 0);
    }
    if (const Version* const branch = branch_of(lineage, version)) {
        list.insert(branch->traits.list.begin(), branch->traits.list.end());
    }
    for (auto& [app, rights] : list) {
        rights = whole_rights(lineage, version, app);
    }
    return list;
}

Traits::List list_for_fork(Lineage& lineage, const Version& from, std::string_view creator) {
    Traits::List list = whole_list(lineage, from);
    if (!list.empty() && !creator.empty()) {
        list.insert_or_assign(std::string(creator), right::all);
    }
    return list;
}

bool Warden::is_restricted(std::string_view label) {
    auto known = standings_.find(label);
    if (known == standings_.end()) {
        known = standings_.emplace(label, store_.environment().standing_of(label)).first;
    }
    return known->second == Standing::app;
}

std::uint8_t Warden::rights_to(std::string_view label, const Version& version) {
    return is_restricted(label) ? whole_rights(store_.lineage(), version, label) : right::all;
}

std::uint8_t Warden::rights_from(std::string_view here, std::string_view label,
                                 std::string_view name) {
    const Version* const version = is_hidden(name) ? nullptr : store_.lineage().find(name);
    if (version == nullptr) {
        return 0;
    }
    const auto is_reached = [&](const Version& each) {
        return &each == store_.lineage().find(here) || each.creator == label ||
               each.traits.list.contains(label);
    };
    const Version* const branch = branch_of(store_.lineage(), *version);
    const bool reaches = here.empty() || !is_restricted(label) || is_reached(*version) ||
                         (branch != nullptr && is_reached(*branch));
    return reaches ? rights_to(label, *version) : 0;
}

} // namespace store
