#pragma once

namespace kernel {

template <typename T>
struct ListLinks {
    T* previous = nullptr;
    T* next = nullptr;
};

/// A circular list that runs through `Links::of(item)`. It is one word: its first item.
template <typename T, typename Links>
class List {
public:
    [[nodiscard]] bool empty() const { return first_ == nullptr; }
    [[nodiscard]] T* first() const { return first_; }
    /// Null after the last.
    [[nodiscard]] T* after(T& item) const {
        T* next = Links::of(item).next;
        return next == first_ ? nullptr : next;
    }

    /// At the end if `position` is null.
    void insert_before(T* position, T& item) {
        if (empty()) {
            Links::of(item) = {&item, &item};
            first_ = &item;
            return;
        }
        T* next = position != nullptr ? position : first_;
        T* previous = Links::of(*next).previous;
        Links::of(item) = {previous, next};
        Links::of(*previous).next = &item;
        Links::of(*next).previous = &item;
        if (position == first_) {
            first_ = &item;
        }
    }
    void push_back(T& item) { insert_before(nullptr, item); }
    void push_front(T& item) { insert_before(first_, item); }

    void remove(T& item) {
        const auto [previous, next] = Links::of(item);
        Links::of(*previous).next = next;
        Links::of(*next).previous = previous;
        if (first_ == &item) {
            first_ = next == &item ? nullptr : next;
        }
        Links::of(item) = {};
    }

private:
    T* first_ = nullptr;
};

} // namespace kernel
