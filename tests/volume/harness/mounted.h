// A mounted Disk, with whole-file operations that fail the test on an error.
#pragma once

#include <doctest/doctest.h>

#include <optional>

#include "libfs/volume/volume.h"
#include "tests/volume/harness/disk.h"

namespace volume::test {

using Names = std::vector<std::string>;

constexpr Time second = 1'000'000'000;

struct FakeEnvironment final : Environment {
    Time now() override { return time; }
    void warn(std::string_view message) override { (warnings += message) += '\n'; }
    Bytes keepsake() override { return kept; }
    std::size_t free_memory() override { return memory; }
    Standing standing_of(std::string_view label) override {
        return label == "operator" ? Standing::operator_app : Standing::app;
    }

    Time time = 1'709'209'810 * second; // 2024-02-29 12:30:10 UTC
    std::size_t memory = Environment::free_memory();
    std::string warnings;
    std::vector<std::byte> kept = std::vector<std::byte>(keepsake_size);
};

struct Options {
    Names keys; // each as "key=value"
    bool read_only = false;
    bool format = false;
    bool restarted = false;
    bool salvage = false;
    Blank blank{};
};

template <typename T>
T must(Result<T> result) {
    if (!result) {
        FAIL("error " << static_cast<int>(result.error()));
    }
    if constexpr (!std::is_void_v<T>) {
        return *std::move(result);
    }
}

template <typename T>
std::optional<Error> error_of(const Result<T>& result) {
    return result ? std::nullopt : std::optional(result.error());
}

inline ConstBytes text_bytes(std::string_view text) {
    return std::as_bytes(std::span(text));
}

// Bytes that differ with their place and with `seed`, and are never zero.
std::string pattern(std::size_t length, unsigned seed = 0);

// Why the disk won't mount, or nothing if it does.
std::string refusal(Mounter mounter, Disk& disk, const Options& options = {});

class Mounted {
public:
    Mounted(Mounter mounter, Disk image, const Options& options = {});
    Mounted(const Mounted&) = delete;
    Mounted& operator=(const Mounted&) = delete;

    Volume* operator->() { return volume_.get(); }
    Volume& operator*() { return *volume_; }
    Node& root() { return volume_->root(); }

    // Stops, runs `edit` on the bare disk, and mounts again.
    template <typename Edit>
    void offline(Edit edit) {
        must(volume_->stop());
        edit();
        mount();
    }
    void remount() {
        offline([] {});
    }

    Result<Node*> try_open(std::string_view path, std::uint64_t flags = 0);
    Node& open(std::string_view path, std::uint64_t flags = 0) {
        return *must(try_open(path, flags));
    }
    Result<std::size_t> write(Node& node, Offset offset, std::string_view text) {
        return volume_->write(node, offset, text_bytes(text), disk);
    }
    Result<std::string> try_read(Node& node, Offset offset, std::size_t length);
    Result<std::string> try_get(std::string_view path);

    void put(std::string_view path, std::string_view contents = "");
    std::string get(std::string_view path) { return must(try_get(path)); }
    void make_directory(std::string_view path) { must(volume_->make_directory(root(), path)); }
    void remove(std::string_view path) { must(volume_->remove(root(), path, protocol::kind_file)); }
    Result<void> rename(std::string_view from, std::string_view to) {
        return volume_->rename(root(), from, root(), to);
    }
    fs::Attributes stat(std::string_view path);
    std::string canonical(std::string_view path);
    Names list(std::string_view path = ""); // sorted
    Offset free_blocks() { return must(volume_->status()).free_blocks; }

    Disk disk;
    Options options;
    FakeEnvironment environment;

private:
    void mount();

    Mounter mounter_;
    std::unique_ptr<Volume> volume_;
};

} // namespace volume::test

template <>
struct doctest::StringMaker<volume::test::Names> {
    static String convert(const volume::test::Names& names) {
        std::string text;
        for (const std::string& name : names) {
            text += "[" + name + "]";
        }
        return text.c_str();
    }
};
