#include "libfs/client/routes/lane.h"

#include <protocol/file.h>

#include <algorithm>

#include "libfs/client/transfers/mapped_route.h"

namespace fs {

void Lane::Unmap::operator()(MappedRoute* pages) const {
    delete pages;
}

void Lane::Discard::operator()(std::vector<Way>* ways) const {
    delete ways;
}

bool Lane::search(Offset offset) {
    const auto found =
        std::ranges::find_if(*earlier_, [&](const Way& way) { return way.route.covers(offset); });
    if (found == earlier_->end()) {
        return false;
    }
    std::swap(current_, *found);
    std::rotate(found, found + 1, earlier_->end());
    return true;
}

void Lane::add(const Route& route) {
    const auto is_displaced = [&](const Way& way) {
        return way.route.empty() || way.route.overlaps(route.start, route.end);
    };
    if (earlier_ != nullptr) {
        std::erase_if(*earlier_, is_displaced);
    }
    if (!is_displaced(current_)) {
        if (earlier_ == nullptr) {
            earlier_.reset(new std::vector<Way>);
        } else if (earlier_->size() + 1 == protocol::max_routes) {
            earlier_->erase(earlier_->begin());
        }
        earlier_->push_back(std::move(current_));
    }
    replace(route);
}

} // namespace fs
