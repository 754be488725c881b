// A hash table that owns its items. An item has a `number`, and a `chain` for the table's use.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

namespace ext {

template <typename Item>
class Table {
public:
    Table() = default;
    Table(const Table&) = delete;
    Table& operator=(const Table&) = delete;
    ~Table() {
        drain(buckets_, [](Item* item) { delete item; });
    }

    [[nodiscard]] Item* find(std::uint64_t number) {
        Item* item = bucket(number);
        while (item != nullptr && item->number != number) {
            item = item->chain;
        }
        return item;
    }

    Item& adopt(Item* item) {
        if (++size_ > buckets_.size()) {
            --shift_;
            drain(std::exchange(buckets_, std::vector<Item*>(buckets_.size() * 2)),
                  [this](Item* each) { link(each); });
        }
        link(item);
        return *item;
    }

    void erase(Item& item) {
        Item** link = &bucket(item.number);
        while (*link != &item) {
            link = &(*link)->chain;
        }
        *link = item.chain;
        --size_;
        delete &item;
    }

    [[nodiscard]] std::size_t size() const { return size_; }

private:
    template <typename Take>
    static void drain(const std::vector<Item*>& buckets, Take take) {
        for (Item* item : buckets) {
            while (item != nullptr) {
                take(std::exchange(item, item->chain));
            }
        }
    }

    Item*& bucket(std::uint64_t number) { return buckets_[number * 0x9e3779b97f4a7c15 >> shift_]; }
    void link(Item* item) { item->chain = std::exchange(bucket(item->number), item); }

    std::vector<Item*> buckets_ = std::vector<Item*>(64);
    unsigned shift_ = 64 - 6;
    std::size_t size_ = 0;
};

} // namespace ext
