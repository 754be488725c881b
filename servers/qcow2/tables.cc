#include "servers/qcow2/tables.h"

namespace qcow2 {
namespace {

// With the usual clusters, they map 16 GiB.
constexpr std::size_t max_unchanged_pages = 512;

} // namespace

// A file may end with the last entry of its L1 table.
Bytes Tables::in_file(Pages::value_type& page) const {
    return Bytes(page.second)
        .first(std::min(page_size_, file_.size() - std::min(file_.size(), page.first)));
}

Result<Bytes> Tables::page_at(Offset at) {
    at = round_down(at, page_size_);
    if (const auto found = pages_.find(at); found != pages_.end()) {
        return found->second;
    }
    make_room();
    Pages::value_type page{at, std::vector<std::byte>(page_size_)};
    TRY(file_.read(at, in_file(page)));
    return pages_.insert(std::move(page)).first->second;
}

void Tables::make_room() {
    while (pages_.size() >= max_unchanged_pages + changed_pages()) {
        const auto next = pages_.upper_bound(hand_);
        hand_ = (next != pages_.end() ? next : pages_.begin())->first;
        if (std::ranges::none_of(changed_,
                                 [&](const auto& each) { return each.contains(hand_); })) {
            pages_.erase(hand_);
        }
    }
}

Result<Bytes> Tables::edit(Offset at, Stage stage) {
    const Bytes page = TRY(page_at(at));
    if (changed_[std::to_underlying(stage)].insert(round_down(at, page_size_)).second) {
        observer_.note_unsynced();
    }
    return page.subspan(at % page_size_);
}

Result<void> Tables::set(Offset at, std::uint64_t word, Stage stage) {
    store<std::uint64_t>(TRY(edit(at, stage)), 0, word);
    return {};
}

void Tables::forget(Extent range) {
    pages_.erase(pages_.lower_bound(range.offset), pages_.lower_bound(end_of(range)));
    for (std::set<Offset>& each : changed_) {
        each.erase(each.lower_bound(range.offset), each.lower_bound(end_of(range)));
    }
}

std::size_t Tables::changed_pages() const {
    return changed_[0].size() + changed_[1].size() + changed_[2].size();
}

Result<void> Tables::write_out(Stage stage) {
    for (std::set<Offset>& left = changed_[std::to_underlying(stage)]; !left.empty();
         left.erase(left.begin())) {
        TRY(file_.write(*left.begin(), in_file(*pages_.find(*left.begin()))));
    }
    return {};
}

} // namespace qcow2
