// A device in memory, with dosfstools as its maker and its judge.
#pragma once

#include <array>
#include <cstring>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "servers/fat/device.h"

namespace fat::test {

constexpr Offset kib = 1024;
constexpr Offset mib = 1024 * kib;

// Sparse, so that it can be of any size.
class Disk final : public Device {
public:
    struct Event {
        Offset offset;
        std::string bytes; // none for a flush
    };

    explicit Disk(Offset size) : size_(size) {}
    [[nodiscard]] static Disk mkfs(Offset size, const std::string& options = "");

    [[nodiscard]] Offset size() const override { return size_; }
    Result<void> read(Offset offset, Bytes bytes) override;
    Result<void> write(Offset offset, ConstBytes bytes) override;
    Result<void> flush() override;

    void cut_to(Offset size) { size_ = size; }
    void poke(Offset offset, std::string_view bytes);
    [[nodiscard]] std::string peek(Offset offset, std::size_t length) const;

    template <typename T>
    void set(Offset offset, const T& value) {
        poke(offset, {reinterpret_cast<const char*>(&value), sizeof value});
    }
    template <typename T>
    [[nodiscard]] T get(Offset offset) const {
        T value;
        std::memcpy(&value, peek(offset, sizeof value).data(), sizeof value);
        return value;
    }

    // All that fsck.fat says beyond its banner and its summary; it exits 0 on some faults.
    [[nodiscard]] std::string fsck() const;

    Offset bytes_read = 0;
    std::size_t writes = 0;
    std::size_t flushes = 0;
    bool recording = false;
    std::vector<Event> events;
    bool failing_writes = false;
    bool failing_flushes = false;

private:
    static constexpr Offset page_size = 4096;

    using Page = std::array<char, page_size>;

    void copy_out(Offset offset, std::span<char> bytes) const;

    Offset size_;
    std::map<Offset, std::shared_ptr<Page>>
        pages_; // copies of a disk share those that they don't change
};

} // namespace fat::test
