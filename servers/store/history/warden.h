// Ventana's lists for branches and versions. (The third, for files, is the access server's.)
//
// A version without a list is open to the apps that the stack file connects to it, and is managed
// by the app that made it. With a list, an app has what that gives it. A snapshot is read only by
// those who also have `history` on its branch. Operators and servers have all rights.
#pragma once

#include "servers/store/store.h"

namespace store {

using Standing = volume::Environment::Standing;

// Of a snapshot, if this store has it.
[[nodiscard]] const Version* branch_of(Lineage& lineage, const Version& version);
[[nodiscard]] bool has_lists(Lineage& lineage);
// A version's list, with what its branch's says of it if it is a snapshot.
[[nodiscard]] Traits::List whole_list(Lineage& lineage, const Version& version);
// A fork is open to no more apps than its source.
[[nodiscard]] Traits::List list_for_fork(Lineage& lineage, const Version& from,
                                         std::string_view creator);

class Warden {
public:
    explicit Warden(Store& store) : store_(store) {}

    [[nodiscard]] bool is_restricted(std::string_view label);
    [[nodiscard]] std::uint8_t rights_to(std::string_view label, const Version& version);
    // For a command that came through the tree of `here`, or with an empty name through the lobby.
    // It gets an app no further than its connection does, unless a list or a birth says so.
    [[nodiscard]] std::uint8_t rights_from(std::string_view here, std::string_view label,
                                           std::string_view name);

private:
    Store& store_;
    std::map<std::string, Standing, std::less<>> standings_;
};

} // namespace store
