// Reads an archive from front to back, one member at a time.
//
// A member is a header and its data, in whole blocks. Headers of special types may come before it,
// with what its own has no room for. Whichever dialect they are in, they become pax records here.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "libfs/block/device.h"
#include "pax.h"

namespace tar {

using fs::Offset;

// The file's bytes [start, end) are at `at` in the archive.
struct Run {
    Offset start;
    Offset end;
    Offset at;
};

// What all names of a file share.
struct Contents {
    fs::Attributes attributes{};
    std::string target;    // of a link
    std::vector<Run> runs; // in order; what they leave out is a hole
    Records extended;
};

struct Member {
    std::string path;
    bool is_hard_link = false;
    const char* flaw = nullptr; // why it can't be shown, though the archive is sound
    Contents contents;
};

class Reader {
public:
    explicit Reader(block::Device& archive) : archive_(archive) {}

    // Nothing at the archive's end. Nothing behind an error can be trusted.
    [[nodiscard]] Parsed<std::optional<Member>> next();
    // Where the latest header is, or should have been.
    [[nodiscard]] Offset place() const { return place_; }

private:
    Parsed<void> read(std::span<char> text);
    Parsed<void> read_header();
    Parsed<void> check_end();
    Parsed<std::string> read_extension(std::size_t& room);
    Parsed<void> read_global();
    Parsed<Member> read_member();

    // A record overrules the header's field.
    [[nodiscard]] std::string_view record(std::string_view key,
                                          std::string_view otherwise = {}) const;
    [[nodiscard]] Parsed<std::int64_t> number(std::string_view key, Field field) const;
    [[nodiscard]] Parsed<std::int64_t> time(std::string_view key) const;
    Parsed<void> describe(Member& member) const;

    // sparse.cc. A map has the offset and the length of each run in turn.
    using Map = std::vector<Offset>;
    Parsed<void> read_runs(Contents& file, Offset stored);
    Parsed<Map> read_map_in_headers();
    Parsed<Map> read_map_in_data();

    block::Device& archive_;
    std::string ahead_; // the archive's bytes from `ahead_start_` on
    Offset ahead_start_ = 0;
    Offset position_ = 0; // never goes back
    Offset place_ = 0;
    Header header_{};
    Records global_;
    Records records_; // the global ones, and those of this member
};

} // namespace tar
