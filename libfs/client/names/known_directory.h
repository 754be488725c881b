// What this task has been told of one directory: its listing, attributes by name, and which names
// are absent.
//
// It holds while the directory's change counter (idl/subtree.idl) has the value that it had before
// the task asked. Names are kept as they were spelled, so nothing here guesses at a volume's rules.
#pragma once

#include <cstdlib>

#include "libfs/client/names/subtrees.h"
#include "libfs/common/name_filter.h"

namespace fs {

class KnownDirectory {
public:
    // `way` leads to the directory at `path`. No other of this task's may have that counter.
    [[nodiscard]] static Result<std::unique_ptr<KnownDirectory>>
    watch(const Way& way, std::string_view path, std::size_t counter);
    KnownDirectory() = default;
    KnownDirectory(const KnownDirectory&) = delete;
    KnownDirectory& operator=(const KnownDirectory&) = delete;
    ~KnownDirectory();

    [[nodiscard]] std::string_view path() const { return path_; }
    [[nodiscard]] std::uint64_t identity() const { return identity_; }
    [[nodiscard]] std::uint64_t generation() const { return generation_; }
    [[nodiscard]] std::uint64_t parent() const { return parent_; } // 0 if it is unknown
    [[nodiscard]] Way way(std::string_view path) const { return {entrance_, path}; }
    [[nodiscard]] bool may_list() const {
        return way({}).allows(protocol::right_read, protocol::use_list_itself);
    }

    // Comes before each use. False once path() may lead elsewhere, or the route has ended.
    [[nodiscard]] bool refresh() { return *counter_ == seen_ || start_afresh(); }

    // It differs for each directory, and after each refresh() that has found a change.
    [[nodiscard]] std::uint64_t edition() const { return edition_; }
    // Whether it has ever taken more than one listing.
    [[nodiscard]] bool is_large() const { return is_large_; }

    // Null if the server must be asked.
    [[nodiscard]] const Attributes* recall(std::string_view name);
    // Asks, and keeps the answer. It may ask for much more, where that seems to pay.
    [[nodiscard]] Result<Attributes> ask(std::string_view name);
    // Says whether the directory ends with these entries. It asks only for a listing that is new.
    // `lookups` is as in list_beneath.
    [[nodiscard]] Result<bool> list(std::uint64_t position, Listing& listing,
                                    std::size_t lookups = 0);

    // Of all directories together.
    [[nodiscard]] static bool keeps_too_much() { return bytes_kept_ > max_bytes_kept; }
    void forget();

private:
    static constexpr std::size_t max_bytes_kept = 2 << 20;

    // Unlike a vector it can fail to grow, and an app that is out of memory then only asks more.
    template <typename Item>
    class Pile {
    public:
        Pile() = default;
        Pile(const Pile&) = delete;
        Pile& operator=(const Pile&) = delete;
        ~Pile() { clear(); }

        [[nodiscard]] std::span<Item> all() const { return {items_, size_}; }
        [[nodiscard]] std::size_t size() const { return size_; }
        [[nodiscard]] bool reserve(std::size_t more);
        // Gives where `count` more go, for which there is room.
        Item* add(std::size_t count) { return items_ + std::exchange(size_, size_ + count); }
        void clear();

    private:
        Item* items_ = nullptr;
        std::size_t size_ = 0;
        std::size_t room_ = 0;
    };

    // A listing, and where it is kept.
    struct Batch {
        std::uint64_t position;
        std::uint32_t first_entry;
        std::uint32_t entries;
        std::uint32_t first_byte;
        std::uint32_t bytes;
        bool ends;
    };

    [[nodiscard]] bool start_afresh();
    bool keep(std::span<const protocol::Entry> entries, std::span<const char> names);
    void index_the_rest();
    [[nodiscard]] std::string_view name_of(std::size_t number) const {
        return {names_.all().data() + name_starts_.all()[number],
                entries_.all()[number].name_length};
    }
    [[nodiscard]] bool wants_listing() const;
    void read_ahead();
    void fetch_filter();

    static inline std::size_t bytes_kept_ = 0;
    static inline std::uint64_t editions_ = 0;

    std::string path_;
    protocol::Entrance entrance_{};
    std::uint64_t identity_ = 0;
    std::uint64_t generation_ = 0;
    std::uint64_t parent_ = 0;
    const volatile std::uint64_t* counter_ = nullptr;
    std::uint64_t seen_ = 0;
    std::uint64_t edition_ = 0;
    bool is_large_ = false;

    // A listing is only copied, and its entries are indexed if a name is ever looked for.
    Pile<protocol::Entry> entries_;
    Pile<char> names_;
    Pile<std::uint32_t> name_starts_; // of the entries that are indexed
    Pile<std::uint32_t> index_;       // open addressing; an entry's number plus 1
    Pile<std::uint64_t> filter_;
    Pile<Batch> listed_;
    std::uint64_t next_position_ = 0;
    bool listed_all_ = false;

    // Since the last listing or change.
    std::size_t hits_ = 0;
    std::size_t misses_ = 0;
    std::size_t absences_ = 0;
    bool has_read_ahead_ = false;
    std::size_t price_ = 1;      // the misses that asking for more takes
    std::size_t lookups_ = 0;    // ever
    std::size_t refused_at_ = 0; // the lookups that the server last found too few
};

} // namespace fs
