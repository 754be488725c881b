// Images in memory, which QEMU's tools make and judge.
#pragma once

#include <doctest/doctest.h>

#include <functional>

#include "servers/qcow2/image.h"

namespace qcow2::test {

[[nodiscard]] inline Bytes bytes_of(std::string& text) {
    return std::as_writable_bytes(std::span(text));
}
[[nodiscard]] inline ConstBytes bytes_of(const std::string& text) {
    return std::as_bytes(std::span(text));
}

class MemoryFile final : public File {
public:
    struct Event {
        enum : std::uint8_t { write, resize, flush } kind;
        Offset offset = 0; // or the new size
        std::string bytes{};
    };

    explicit MemoryFile(std::string contents = {}) : bytes(std::move(contents)) {}

    [[nodiscard]] Offset size() const override { return bytes.size(); }
    Result<void> read(Offset offset, Bytes buffer) override;
    Result<void> write(Offset offset, ConstBytes data) override;
    Result<void> flush() override;
    Result<void> resize(Offset size) override;

    [[nodiscard]] std::uint64_t word(Offset at) const {
        return load<std::uint64_t>(bytes_of(bytes), at);
    }
    void set_word(Offset at, std::uint64_t word) {
        store<std::uint64_t>(bytes_of(bytes), at, word);
    }
    [[nodiscard]] std::size_t count(int kind) const {
        return std::ranges::count(events, kind, &Event::kind);
    }

    std::string bytes;
    std::vector<Event> events;
    Offset most_size = fs::max_offset;
    bool is_fixed = false;
    std::function<bool()> refuses_write = [] { return false; };
    bool refuses_flush = false;
};

// A shell script's output, with its status if that is not 0. It runs in a folder of the test's own,
// in which `image` is the file `i`.
std::string run(const std::string& script);
std::string show(const MemoryFile& image, const std::string& script);
[[nodiscard]] std::string file_named(const std::string& name);

// `script` makes the image `i`, and perhaps a raw backing file `b`.
struct Rig final : Environment {
    explicit Rig(const std::string& script);
    Rig(std::string image, std::string backing)
        : file(std::move(image)), backing(std::move(backing)) {}

    [[nodiscard]] Explained<void> try_to_open(bool read_only = false);
    Image& open(bool read_only = false);
    [[nodiscard]] std::string read(Offset offset, Offset length) const;
    [[nodiscard]] std::string contents() const { return read(0, image->size()); }
    void write(Offset offset, const std::string& data) const;
    // Stops, and has qemu-img find the image wholly clean and holding `expected`.
    void finish(const std::string& expected) const;

    void warn(std::string_view message) override { warnings.append(message) += '\n'; }
    void take_routes_back(Extent range) override;

    MemoryFile file;
    MemoryFile backing;
    std::unique_ptr<Image> image;
    std::string warnings;
    std::vector<Placement> routes; // that have not been taken back
};

} // namespace qcow2::test
