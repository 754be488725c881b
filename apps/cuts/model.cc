#include "apps/cuts/model.h"

#include <algorithm>

namespace cuts {
namespace {

using Files = std::vector<const File*>;

// Tries every way to give each remaining name one of its `choices`.
bool can_match(const std::vector<Files>& choices, const Files& survivors, Files& chosen) {
    const auto is_chosen = [&](const File* file) { return std::ranges::count(chosen, file) != 0; };
    if (chosen.size() == choices.size()) {
        return std::ranges::all_of(survivors, is_chosen);
    }
    for (const File* file : choices[chosen.size()]) {
        if (file == nullptr || !is_chosen(file)) {
            chosen.push_back(file);
            if (can_match(choices, survivors, chosen)) {
                return true;
            }
            chosen.pop_back();
        }
    }
    return false;
}

// For a name whose contents fit none of the files that it has led to.
std::string complaint_about(const Name& name, const Contents& found) {
    std::string what = found ? "is back, although its removal was synced" : "is gone";
    for (const FilePointer& file : name.history) {
        if (file && found) {
            what = file->objection_to(*found);
            break;
        }
    }
    return name.path + " " + what + ". Its last sync was in step " + std::to_string(name.synced_at);
}

} // namespace

void File::write(std::size_t offset, std::string_view data) {
    if (const std::size_t size = bytes_.size(); offset + data.size() > size) {
        changes_.push_back({size, std::max(offset, size) - size, nullptr});
        sizes_.push_back({size, offset + data.size()}); // it may take several crossings
        bytes_.resize(offset + data.size());
    }
    changes_.push_back({offset, data.size(), data.data()});
    data.copy(&bytes_[offset], data.size());
}

void File::resize(std::size_t size) {
    if (size > bytes_.size()) {
        changes_.push_back({bytes_.size(), size - bytes_.size(), nullptr});
    }
    sizes_.push_back({size, size});
    least_size_ = std::min(least_size_, size);
    bytes_.resize(size);
}

void File::allow_gap() {
    changes_.push_back({least_size_, bytes_.size() - least_size_, nullptr});
    sizes_.push_back({least_size_, bytes_.size()});
}

void File::allow_earlier_append() {
    const Change append = changes_.back();
    for (const Sizes sizes : std::vector(sizes_.begin(), sizes_.end() - 1)) {
        changes_.push_back({sizes.most, append.length, append.data});
        sizes_.push_back({sizes.most, sizes.most + append.length});
    }
}

void File::note_synced() {
    synced_ = bytes_;
    least_size_ = bytes_.size();
    changes_.clear();
    sizes_.assign(1, {least_size_, least_size_});
}

std::string File::objection_to(std::string_view found) const {
    if (found == bytes_ || found == synced_) {
        return "";
    }
    if (std::ranges::none_of(sizes_, [&](Sizes sizes) {
            return sizes.least <= found.size() && found.size() <= sizes.most;
        })) {
        return "has " + std::to_string(found.size()) + " bytes, but was synced with " +
               std::to_string(synced_.size()) + " and has never had that size since";
    }
    std::vector<char> explained(found.size());
    const auto explain = [&](const Change& change) {
        const std::size_t end = std::min(change.offset + change.length, found.size());
        for (std::size_t at = change.offset; at < end; ++at) {
            if (found[at] == (change.data != nullptr ? change.data[at - change.offset] : '\0')) {
                explained[at] = 1;
            }
        }
    };
    explain({0, synced_.size(), synced_.data()});
    std::ranges::for_each(changes_, explain);
    const auto wrong = std::ranges::count(explained, 0);
    if (wrong == 0) {
        return "";
    }
    return "has " + std::to_string(wrong) + " bytes, from offset " +
           std::to_string(std::ranges::find(explained, 0) - explained.begin()) +
           " on, that are neither the synced ones nor any that were written there since";
}

void Name::lead_to(FilePointer next) {
    file = std::move(next);
    if (std::ranges::count(history, file) == 0) {
        history.push_back(file);
    }
}

void Name::note_synced(std::uint64_t step) {
    synced_at = step;
    history.assign(1, file);
    if (file) {
        file->note_synced();
        file->must_survive = true;
        file->moved = false;
    }
}

std::string broken_promise(const std::vector<Name>& names, const std::vector<Contents>& found) {
    std::vector<Files> choices(names.size());
    Files survivors;
    for (std::size_t index = 0; index < names.size(); ++index) {
        for (const FilePointer& file : names[index].history) {
            if (file ? found[index] && file->objection_to(*found[index]).empty() : !found[index]) {
                choices[index].push_back(file.get());
            }
            if (file && file->must_survive) {
                survivors.push_back(file.get());
            }
        }
        if (choices[index].empty()) {
            return complaint_about(names[index], found[index]);
        }
    }
    Files chosen;
    return can_match(choices, survivors, chosen)
               ? ""
               : "a rename has left a synced file with no name, or with two";
}

} // namespace cuts
