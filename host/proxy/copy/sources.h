// What `put` is to copy, as it was found on the host.
#pragma once

#include <functional>

#include "host/proxy/copy/loss.h"

namespace proxy::copy {

struct Source {
    std::string name;
    std::string path;
    struct stat status{}; // of the link itself; all zeros if there is none to be had
    int error = 0;        // why that is missing, or some of the children are
    std::vector<Source> children;

    // Those that have storage, as far as its status shows.
    [[nodiscard]] fs::Offset stored_bytes() const;
    // In the order of their names.
    [[nodiscard]] Tried<std::vector<Extended>> extended() const;
};

// Without its children.
[[nodiscard]] Source examine(std::string name, std::string path);

// Gives the children that the destination is to have, in an order that depends only on their names.
// Directories of the very same name are one. It gives up once `goes_on` is false.
[[nodiscard]] std::vector<Source> find_sources(const std::vector<std::string>& paths,
                                               const std::function<bool(const Source&)>& goes_on);

// A source that is a plain file.
class SourceFile {
public:
    // Which bytes are left out as holes.
    enum class Holes : std::uint8_t { none, as_on_host, zeros };

    [[nodiscard]] static Tried<SourceFile> open(const Source& source);

    // As it was opened, which may be long after it was found.
    [[nodiscard]] const struct stat& status() const { return status_; }
    [[nodiscard]] fs::Offset size() const { return size_; }

    // The first bytes from `offset` on that are no hole. They are none, at its end, if all are.
    [[nodiscard]] Tried<fs::Extent> next_data(fs::Offset offset, Holes holes) const;
    [[nodiscard]] Tried<> read(fs::Offset offset, fs::Bytes buffer) const;
    // For after the last read.
    [[nodiscard]] Tried<> check_end() const;

private:
    SourceFile(Descriptor file, const struct stat& status)
        : file_(std::move(file)), status_(status), size_(status.st_size) {}

    [[nodiscard]] fs::Offset seek(fs::Offset offset, int wanted) const;
    [[nodiscard]] Tried<bool> has_zeros_at(fs::Offset offset) const;

    Descriptor file_;
    struct stat status_;
    fs::Offset size_;
};

} // namespace proxy::copy
