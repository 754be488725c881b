#include "libfs/client/names/known_directory.h"

#include "libfs/client/transfers/desk.h"

namespace fs {
namespace {

constexpr Attributes absent{};

// Each time that a change comes before reading ahead has saved this many calls, the price of
// reading ahead doubles. So a directory that keeps changing is not listed again and again.
constexpr std::size_t hits_that_pay = 8;
constexpr std::size_t max_price = 4096;

// A listing takes about the instructions of this many calls for one name. The next is fetched if
// the last has saved them, or else, in a directory that is not large, once twice as many missed.
constexpr std::size_t calls_per_listing = 24;
constexpr std::size_t max_listings_by_misses = 8;

} // namespace

template <typename Item>
bool KnownDirectory::Pile<Item>::reserve(std::size_t more) {
    if (more <= room_ - size_) {
        return true;
    }
    const std::size_t room = std::max(size_ + more, 2 * room_);
    void* grown = std::realloc(items_, room * sizeof(Item));
    if (grown == nullptr) {
        return false;
    }
    items_ = static_cast<Item*>(grown);
    bytes_kept_ += (room - std::exchange(room_, room)) * sizeof(Item);
    return true;
}

template <typename Item>
void KnownDirectory::Pile<Item>::clear() {
    if (items_ != nullptr) {
        std::free(std::exchange(items_, nullptr));
        bytes_kept_ -= room_ * sizeof(Item);
        size_ = room_ = 0;
    }
}

Result<std::unique_ptr<KnownDirectory>> KnownDirectory::watch(const Way& way, std::string_view path,
                                                              std::size_t counter) {
    const Desk* desk = TRY(Desk::at(way.entrance.route));
    const auto reply =
        TRY(protocol::Subtree::Client{way.server()}.watch_directory(way.id(), counter, way.path));
    auto known = std::make_unique<KnownDirectory>();
    known->entrance_ = reply.entrance;
    known->path_ = path;
    known->identity_ = reply.identity;
    known->generation_ = reply.generation;
    known->parent_ = reply.parent;
    known->counter_ = &desk->page().counters[counter];
    if (!known->start_afresh()) {
        return fail(Error::not_found);
    }
    return known;
}

KnownDirectory::~KnownDirectory() {
    leave(entrance_);
}

void KnownDirectory::forget() {
    entries_.clear();
    names_.clear();
    index_.clear();
    filter_.clear();
    listed_.clear();
    name_starts_.clear();
    next_position_ = 0;
    listed_all_ = false;
    if (std::exchange(has_read_ahead_, false)) {
        price_ = hits_ >= hits_that_pay ? 1 : std::min(2 * price_, max_price);
    }
    hits_ = misses_ = absences_ = 0;
}

bool KnownDirectory::start_afresh() {
    forget();
    edition_ = ++editions_;
    const std::uint64_t now = *counter_;
    seen_ = now != 0 ? now : ~std::uint64_t{0};
    return now != 0;
}

bool KnownDirectory::keep(std::span<const protocol::Entry> entries, std::span<const char> names) {
    if (!entries_.reserve(entries.size()) || !names_.reserve(names.size())) {
        return false;
    }
    std::memcpy(entries_.add(entries.size()), entries.data(), entries.size_bytes());
    std::memcpy(names_.add(names.size()), names.data(), names.size());
    return true;
}

void KnownDirectory::index_the_rest() {
    const std::span<const protocol::Entry> entries = entries_.all();
    if (2 * entries.size() > index_.size()) {
        const std::size_t cells = std::bit_ceil(std::max<std::size_t>(4 * entries.size(), 64));
        index_.clear();
        name_starts_.clear();
        if (!name_starts_.reserve(cells / 2) || !index_.reserve(cells)) {
            return;
        }
        std::memset(index_.add(cells), 0, cells * sizeof(std::uint32_t));
    }
    const std::span<std::uint32_t> cells = index_.all();
    std::size_t number = name_starts_.size();
    std::size_t start =
        number == 0 ? 0 : name_starts_.all().back() + entries[number - 1].name_length;
    for (; number != entries.size(); start += entries[number++].name_length) {
        *name_starts_.add(1) = start;
        if ((entries[number].attributes.flags & protocol::attribute_in_flux) == 0) {
            std::size_t at = hash_name(name_of(number)) & (cells.size() - 1);
            while (cells[at] != 0) {
                at = (at + 1) & (cells.size() - 1);
            }
            cells[at] = number + 1;
        }
    }
}

const Attributes* KnownDirectory::recall(std::string_view name) {
    if (name_starts_.size() != entries_.size()) {
        index_the_rest();
    }
    const std::uint32_t hash = hash_name(name);
    if (const std::span<std::uint32_t> cells = index_.all(); !cells.empty()) {
        const std::size_t mask = cells.size() - 1;
        for (std::size_t at = hash & mask; cells[at] != 0; at = (at + 1) & mask) {
            if (same_bytes(name_of(cells[at] - 1), name)) {
                ++hits_;
                return &entries_.all()[cells[at] - 1].attributes;
            }
        }
    }
    if (!proves_absent(filter_.all(), name, hash)) {
        return nullptr;
    }
    ++hits_;
    return &absent;
}

bool KnownDirectory::wants_listing() const {
    if (listed_all_ || misses_ < price_ || !may_list()) {
        return false;
    }
    return listed_.size() == 0 || hits_ >= calls_per_listing * misses_ ||
           (listed_.size() < max_listings_by_misses && misses_ >= 2 * calls_per_listing);
}

Result<Attributes> KnownDirectory::ask(std::string_view name) {
    const Way here = way(name);
    Result<Attributes> result = protocol::Directory::Client{here.server()}.status(here.id(), name);
    if (!result) {
        return result;
    }
    if ((result->flags & protocol::attribute_in_flux) != 0) {
        result->flags &= ~protocol::attribute_in_flux;
        return result;
    }
    const protocol::Entry entry{*result, name.size(), 0};
    keep({&entry, 1}, name);
    if (++lookups_ < 2 * refused_at_) {
        return result;
    }
    if (result->kind == protocol::kind_absent) {
        if (++absences_ == price_ && may_list()) {
            fetch_filter();
        }
    } else if (++misses_; wants_listing()) {
        read_ahead();
    }
    return result;
}

void KnownDirectory::read_ahead() {
    const std::unique_ptr<Listing, decltype(&std::free)> listing(
        static_cast<Listing*>(std::malloc(sizeof(Listing))), std::free);
    has_read_ahead_ = true;
    const Result<bool> listed = listing != nullptr
                                    ? list(next_position_, *new (listing.get()) Listing, lookups_)
                                    : fail(Error::no_memory);
    if (listed == fail(Error::busy)) {
        refused_at_ = lookups_;
    } else if (!listed) {
        listed_all_ = true;
    }
}

void KnownDirectory::fetch_filter() {
    has_read_ahead_ = true;
    Pile<std::uint64_t> room;
    if (!room.reserve(protocol::max_filter_words)) {
        return;
    }
    const auto words = protocol::Subtree::Client{way({}).server()}.filter_names(
        way({}).id(), lookups_, {room.add(protocol::max_filter_words), protocol::max_filter_words});
    if (!words && words.error() == Error::busy) {
        refused_at_ = lookups_;
        absences_ = 0;
    }
    filter_.clear();
    if (words && std::has_single_bit(words->size()) && filter_.reserve(words->size())) {
        std::memcpy(filter_.add(words->size()), words->data(), words->size_bytes());
    }
}

Result<bool> KnownDirectory::list(std::uint64_t position, Listing& listing, std::size_t lookups) {
    listing.clear();
    const auto batches = listed_.all();
    if (const auto kept = std::ranges::find(batches, position, &Batch::position);
        kept != batches.end()) {
        std::memcpy(listing.room_for_entries().data(), &entries_.all()[kept->first_entry],
                    kept->entries * sizeof(protocol::Entry));
        std::memcpy(listing.room_for_names().data(), &names_.all()[kept->first_byte], kept->bytes);
        TRY(listing.take(kept->entries, kept->bytes));
        listed_all_ |= position == next_position_;
        return kept->ends;
    }
    const auto reply = TRY(protocol::Subtree::Client{way({}).server()}.list_beneath(
        way({}).id(), position, lookups, listing.room_for_entries(), listing.room_for_names()));
    TRY(listing.take(reply.entries.size(), reply.names.size()));
    const Batch batch{position,
                      static_cast<std::uint32_t>(entries_.size()),
                      static_cast<std::uint32_t>(listing.size()),
                      static_cast<std::uint32_t>(names_.size()),
                      static_cast<std::uint32_t>(listing.names().size()),
                      reply.ends != 0};
    if (!listing.empty() && listed_.reserve(1) && keep(listing.entries(), listing.names())) {
        *listed_.add(1) = batch;
        next_position_ = listing.entries().back().next;
        hits_ = misses_ = 0;
    }
    is_large_ |= !batch.ends;
    listed_all_ |= batch.ends;
    return batch.ends;
}

} // namespace fs
