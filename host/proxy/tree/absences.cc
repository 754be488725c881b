#include "host/proxy/tree/absences.h"

#include "libfs/common/name_filter.h"

namespace proxy {
namespace {

// So that a directory which starts empty has room for its first hundred names.
constexpr std::size_t least_words = 32;

constexpr std::size_t misses_after_refusal = 256;

} // namespace

// An alias that a format makes up has a tilde: see volume::Format::name_hashes.
bool Absences::proves(std::string_view name) const {
    return fs::proves_absent(filter_, name, fs::hash_name(name)) &&
           !(has_new_aliases_ && name.contains('~')) && Clock::now() < good_until_;
}

bool Absences::note_miss(std::string_view name) {
    if (is_fetching_ || !fs::is_portable_name(name)) {
        return false;
    }
    is_fetching_ = misses_to_wait_ == 0;
    misses_to_wait_ -= is_fetching_ ? 0 : 1;
    return is_fetching_;
}

void Absences::take(std::vector<std::uint64_t> filter) {
    const std::size_t words = filter.size();
    misses_to_wait_ = words != 0 ? 1 + words / 16 : misses_after_refusal;
    filter_ = std::move(filter);
    // A name's word is its hash modulo the count of words, so copies of a filter make a wider one.
    while (words != 0 && filter_.size() < least_words) {
        filter_.push_back(filter_[filter_.size() - words]);
    }
    good_until_ = Clock::now() + longest_kept;
    has_new_aliases_ = is_fetching_ = false;
    for (const std::string& name : std::exchange(added_meanwhile_, {})) {
        add(name);
    }
}

// Only the volume knows which other spellings a name has that is not portable.
void Absences::add(std::string_view name) {
    if (is_fetching_) {
        added_meanwhile_.emplace_back(name);
    }
    has_new_aliases_ = true;
    if (!fs::is_portable_name(name)) {
        filter_.clear();
    } else if (!filter_.empty()) {
        fs::add_to_filter(filter_, fs::hash_name(name));
    }
}

} // namespace proxy
