// The server under test, and what the suite has found in it to work with.
#pragma once

#include <protocol/partner.h>

#include <optional>
#include <string>
#include <vector>

#include "libfs/client/handle.h"

namespace conform {

namespace call = fs::call;

using fs::Bytes;
using fs::ConstBytes;
using fs::Error;
using fs::FileId;
using fs::Handle;
using fs::Mode;
using fs::Offset;
using fs::Result;

enum class Need : std::uint8_t {
    nothing,
    tree,
    readable,       // a sample
    writable,       // a sample that can be overwritten
    single_file,    // a root that is a writable sample
    protected_file, // a file that can be read but not written
    frozen,         // a directory in which nothing can change
    workspace,      // a directory of the suite's own
};

// The stretch [start, end) with which a file ends. Of a disk, the end is the part that servers
// above it are least likely to write meanwhile.
struct Sample {
    static constexpr std::size_t least = 64;
    static constexpr std::size_t most = 300'000; // more than one crossing moves; no whole sectors

    std::string path; // from the root
    Offset start = 0;
    Offset end = 0;
    bool writable = false;

    [[nodiscard]] std::size_t size() const { return end - start; }
};

struct Listed {
    std::string name;
    protocol::Entry entry;
};

[[nodiscard]] Result<std::vector<Listed>> list_all(const Handle& directory);

class Target {
public:
    explicit Target(l4::ThreadId partner_thread) : partner{partner_thread} {}

    // Looks for a place to write and a file to read. A refusal is a finding, any other error a
    // failure.
    [[nodiscard]] Result<void> explore();

    // Leaves the server as it was found, as the next one may share its bytes.
    [[nodiscard]] Result<void> restore();

    // Why the server doesn't offer that; empty if it does.
    [[nodiscard]] std::string lack(Need need) const;

    [[nodiscard]] Result<Handle> open_sample(fs::Rights rights) const;

    // A file in the workspace that holds pattern(size), open with all rights.
    [[nodiscard]] Result<Handle> create(std::string_view path, std::size_t size) const;

    // A directory in the workspace.
    [[nodiscard]] Result<Handle> new_directory(std::string_view path) const;

    [[nodiscard]] task::Id partner_task() const { return task::id_of(partner.thread.raw); }

    protocol::Partner::Client partner;
    Handle root;
    bool is_tree = false;
    Handle workspace;
    Sample sample;
    std::optional<std::string> protected_file;
    std::optional<std::string> frozen_directory;
    std::vector<Listed> seen; // what the search came across, with paths from the root

private:
    Result<void> search();
    Result<void> try_workspace(const std::string& directory);
    void note_frozen(const std::string& path, const std::vector<Listed>& entries);
    Result<void> furnish(const std::string& path);
    Result<void> try_file(const std::string& path, const fs::Attributes& attributes);

    std::string workspace_path_;
    std::string why_no_workspace_;
    Error last_refusal_{};            // of a workspace
    std::vector<std::byte> original_; // of a sample that is not the suite's own
};

} // namespace conform
