// A device in memory, which a format's own tools can make and judge.
#pragma once

#include <array>
#include <cstring>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "libfs/block/device.h"
#include "libfs/volume/environment.h"

namespace volume::test {

constexpr Offset kib = 1024;
constexpr Offset mib = 1024 * kib;

// Sparse, so that it can be of any size.
class Disk final : public block::Device {
public:
    struct Event {
        Offset offset;
        std::string bytes; // none for a flush
    };

    explicit Disk(Offset size) : size_(size) {}
    // `tool` is a shell command, to which the name of an image file is added.
    [[nodiscard]] static Disk made_by(const std::string& tool, Offset size);

    [[nodiscard]] Offset size() const override { return size_; }
    Result<void> read(Offset offset, Bytes bytes) override;
    Result<void> write(Offset offset, ConstBytes bytes) override;
    Result<void> flush() override;

    // Whether both hold the same bytes.
    [[nodiscard]] bool equals(const Disk& other) const;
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

    // What the tool says of a copy, and its exit status if that is not 0.
    [[nodiscard]] std::string show_to(const std::string& tool) const;
    // The same, but the disk becomes what the tool made of it.
    std::string give_to(const std::string& tool);

    Offset bytes_read = 0;
    std::size_t writes = 0;
    std::size_t flushes = 0;
    bool recording = false;
    std::vector<Event> events;
    std::vector<Extent> unreadable;
    bool failing_writes = false;
    bool failing_flushes = false;

private:
    static constexpr Offset page_size = 4096;

    using Page = std::array<char, page_size>;

    void save(int file) const;
    void load(int file);
    void copy_out(Offset offset, std::span<char> bytes) const;

    Offset size_;
    std::map<Offset, std::shared_ptr<Page>>
        pages_; // copies of a disk share those that they don't change
};

} // namespace volume::test
