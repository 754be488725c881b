#include "libfs/layer/listings.h"

#include <task/task.h>

#include <algorithm>

namespace layer {

using fs::Result;

namespace {

// These bound the memory that apps can make the layer hold.
constexpr std::size_t max_windows = 8;
constexpr std::size_t max_names = 16384;

// Never 0, and with room for a view above to add to it.
std::uint64_t position_of(std::string_view name) {
    return (detail::hash_of(name) >> 2) + 1;
}

} // namespace

void Listings::forget(const void* reader) {
    windows_.remove_if([&](const Window& window) { return window.reader == reader; });
}

Result<Listings::Window*> Listings::window_at(const void* reader, const Step& directory,
                                              std::uint64_t position) {
    const auto kept = std::ranges::find(windows_, reader, &Window::reader);
    if (kept != windows_.end() && position != 0 && position >= kept->after &&
        (kept->is_last || position < kept->names.rbegin()->first)) {
        windows_.splice(windows_.begin(), windows_, kept);
        return &*kept;
    }
    forget(reader);
    Window window{reader, position};
    TRY(Tree::for_each_candidate(directory, [&](std::string_view name) {
        if (const std::uint64_t own = position_of(name); own > position) {
            window.names.emplace(own, name);
        }
        if (window.names.size() > max_names) {
            window.names.erase(std::prev(window.names.end()));
            window.is_last = false;
        }
        return true;
    }));
    if (windows_.size() == max_windows) {
        windows_.pop_back();
    }
    return &windows_.emplace_front(std::move(window));
}

Result<void> Listings::list(const void* reader, const Tree& tree, const Step& directory,
                            std::uint64_t position, fs::Listing& listing) {
    listing.clear();
    while (listing.empty()) {
        const Window& window = *TRY(window_at(reader, directory, position));
        for (auto next = window.names.lower_bound({position + 1, {}}); next != window.names.end();
             ++next) {
            const auto step = TRY(tree.entry(directory, next->second));
            if (step && !listing.add(next->second, step->attributes, next->first)) {
                return {};
            }
            position = next->first;
            task::note_progress();
        }
        if (window.is_last) {
            break;
        }
    }
    if (listing.empty()) {
        forget(reader);
    }
    return {};
}

} // namespace layer
