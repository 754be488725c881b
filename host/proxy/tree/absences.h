// What tells the proxy, without a round trip, that a directory lacks a name: a filter of the
// directory's names (libfs/common/name_filter.h), to which it adds those that it has made.
//
// A filter never forgets a name, so it only gets less useful. It is fetched anew once enough
// lookups have gone to the guest in vain to pay for that.
#pragma once

#include <vector>

#include "host/proxy/system/system.h"

namespace proxy {

class Absences {
public:
    [[nodiscard]] bool proves(std::string_view name) const;

    // The guest had to say that the name is absent. If this is true, fetch a filter and take() it.
    [[nodiscard]] bool note_miss(std::string_view name);
    void take(std::vector<std::uint64_t> filter); // empty if there is none

    // Around a request that may give the directory that name.
    void add(std::string_view name);
    void doubt() { filter_.clear(); } // it may have been given any

private:
    std::vector<std::uint64_t> filter_;
    Clock::time_point good_until_;
    std::size_t misses_to_wait_ = 1;
    bool has_new_aliases_ = false;

    bool is_fetching_ = false;
    std::vector<std::string> added_meanwhile_;
};

} // namespace proxy
