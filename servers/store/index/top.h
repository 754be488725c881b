// The newest records of an index, in memory. Nothing leaves until all do, so they lie in a few
// large blocks, and a change costs no call of malloc.
#pragma once

#include <bitset>
#include <map>

#include "servers/store/index/record.h"
#include "servers/store/index/run.h"

namespace store {

class Top {
    class Arena {
    public:
        [[nodiscard]] char* take(std::size_t bytes);
        [[nodiscard]] std::size_t size() const { return blocks_.size() * block_bytes; }
        void clear();

    private:
        static constexpr std::size_t block_bytes = 32 << 10;

        std::vector<std::unique_ptr<char[]>> blocks_;
        std::span<char> unused_;
    };

    template <typename T>
    struct Allocator {
        using value_type = T; // NOLINT(readability-identifier-naming): the standard's name

        explicit Allocator(Arena& arena) : arena(&arena) {}
        template <typename Other>
        explicit(false) Allocator(const Allocator<Other>& other) : arena(other.arena) {}

        T* allocate(std::size_t count) {
            return reinterpret_cast<T*>(arena->take(count * sizeof(T)));
        }
        void deallocate(T* /*memory*/, std::size_t /*count*/) {}
        bool operator==(const Allocator&) const = default;

        Arena* arena;
    };

    struct Change {
        char* value = nullptr;
        std::uint16_t size = 0;
        std::uint16_t room = 0;
        bool cancels = false;
        bool is_listed = false; // in changed_
    };
    using Pair = std::pair<const Key, Change>;
    using Changes = std::map<Key, Change, std::less<>, Allocator<Pair>>;

public:
    // It stays good until clear().
    using Place = Changes::const_iterator;

    Top() = default;
    Top(const Top&) = delete;
    Top& operator=(const Top&) = delete;

    [[nodiscard]] Place from(const Key& key) const { return changes_.lower_bound(key); }
    // The same, but it may be end() if the slot has no record. `hash` is Filter's.
    [[nodiscard]] Place within_slot(const Key& key, std::uint64_t hash) const {
        return slots_[hash % slots_.size()] ? from(key) : end();
    }
    [[nodiscard]] Place end() const { return changes_.end(); }
    [[nodiscard]] static Record at(Place place) {
        return {place->first, {place->second.value, place->second.size}, place->second.cancels};
    }

    // Gives whether the key is new.
    bool put(const Record& record);
    void clear();

    [[nodiscard]] std::size_t records() const { return changes_.size(); }
    [[nodiscard]] std::size_t cancelling() const { return cancelling_; }
    [[nodiscard]] std::size_t bytes() const { return bytes_; }
    [[nodiscard]] std::size_t memory() const { return arena_.size(); }

    [[nodiscard]] std::size_t changed_bytes() const { return changed_bytes_; }
    // Appends the records that have changed since the last call, or the last clear().
    void take_changes(std::string& bytes);

private:
    Arena arena_;
    Changes changes_{Allocator<Pair>(arena_)};
    std::bitset<1 << 18> slots_; // by their hashes, so that most searches for a new name end here
    std::vector<Changes::iterator> changed_;
    std::size_t cancelling_ = 0;
    std::size_t bytes_ = 0;
    std::size_t changed_bytes_ = 0;
};

} // namespace store
