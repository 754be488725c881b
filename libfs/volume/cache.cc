#include "libfs/volume/cache.h"

#include <algorithm>

#include "libfs/volume/format.h"

namespace volume {
namespace {

// Others take memory too, so the cache grows by no more than this without asking what is left.
constexpr std::size_t growth_step = 1 << 20;
// Each trim frees one such part of the limit, so that trims are rare.
constexpr std::size_t parts = 8;

} // namespace

void Cache::limit_by(Environment& environment, std::size_t most) {
    environment_ = &environment;
    most_ = most;
    renew_limit();
}

bool Cache::renew_limit() {
    limit_ = std::min(most_, (environment_->free_memory() + weight_) / 4);
    check_above_ = std::min(limit_, weight_ + growth_step);
    return weight_ <= limit_;
}

void Cache::admit(Node& node, Part part) {
    node.cache_index_ = entries_.size();
    entries_.push_back({&node, 0, part});
    latest_ = &node;
    hold(node);
}

void Cache::dismiss(Node& node) {
    if (const std::uint32_t index = node.cache_index_; index != 0) {
        entries_[index] = entries_.back();
        entries_[index].node->cache_index_ = index;
        entries_.pop_back();
        node.cache_index_ = 0;
        release(node);
    }
}

std::vector<Cache::Entry> Cache::order_victims() {
    std::vector<Entry> victims;
    victims.reserve(entries_.size());
    for (Entry& entry : std::span(entries_).subspan(1)) {
        victims.push_back(entry);
        ++entry.idle_trims;
        random_ = random_ * 6364136223846793005 + 1;
        std::swap(victims.back(), victims[(random_ >> 32) % victims.size()]);
    }
    std::ranges::partition(victims, [](const Entry& entry) { return entry.idle_trims != 0; });
    return victims;
}

void Cache::trim(Format& format) {
    const auto is_heavy = [this] { return weight_ > limit_ - limit_ / parts; };
    std::vector<Entry> victims = order_victims();
    const auto evict = [&](std::size_t least_idle_trims) {
        std::erase_if(victims, [&](const Entry& victim) {
            if (victim.idle_trims < least_idle_trims || !is_heavy()) {
                return false;
            }
            Node& node = *victim.node;
            // The one that was used last is likely to be needed next, however large it is.
            const bool needed = node.held_children_ != 0 || &node == latest_ ||
                                (victim.part == Part::node && node.holds_ > 1);
            if (needed) {
                return false;
            }
            dismiss(node);
            format.evict(node);
            return true;
        });
    };
    evict(parts);
    for (const Entry& victim : victims) {
        if (is_heavy()) {
            format.shed(*victim.node);
        }
    }
    evict(0);
    check_above_ = weight_ + limit_ / parts;
}

} // namespace volume
