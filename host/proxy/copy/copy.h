// The face of the tree for `baklava get`, `put` and `create`.
//
//   copy      what both directions share: paths in the volume, losses and progress
//   get       walks the volume, and
//   folder    writes to the host what the guest has given, without trusting it
//   put       writes to the volume what
//   sources   has found on the host
//   strands   lets each do so for many files at once
#pragma once

#include "host/proxy/copy/loss.h"
#include "host/proxy/copy/strands.h"
#include "host/proxy/core.h"

namespace proxy::copy {

// Closes the file, if there is one.
struct Opened {
    ~Opened() {
        if (file != nullptr) {
            tree.close(*file);
        }
    }

    Tree& tree;
    FilePointer file;
};

class Copy : Core {
public:
    Copy(Settings& settings, Journal& journal, Watchers& watchers, Descriptor signals);

    // Gives the command's status.
    [[nodiscard]] int run();

    // The rest is for strands.

    // What a path leads to, with symbolic links resolved within the volume. A link at its end is
    // followed only if a slash comes after it.
    [[nodiscard]] Result<Entry> find(std::string_view path, bool makes_directories = false);
    [[nodiscard]] Result<Entry> look_up(const Place& place);

    template <typename Body>
    [[nodiscard]] Result<Body> ask(const NodePointer& node, const FilePointer& file, Body body) {
        return strands.await<Body>([&](auto then) { tree.ask(node, file, body, then); });
    }

    // Whether to start nothing more: after a signal, or the guest's end.
    [[nodiscard]] bool is_over() const { return loop_.was_signalled() || !appliance_.is_running(); }

    // Serves the guest and the user. Work that waits for nothing must call it often.
    void attend();
    // It may give other strands a turn.
    void count_bytes(std::uint64_t count);

    // Says whether it succeeded, and tells the user if not.
    bool check(const std::string& path, const Tried<>& outcome);
    // For what is no failure. The same words are said once.
    void remark(std::string_view words) { journal_.report(words); }

    const Order& order;
    Tree& tree = tree_;
    Strands strands;
    std::set<Inode> images;
    std::uint64_t files = 0;       // that are done, but for directories
    std::uint64_t total_bytes = 0; // if that is known

private:
    void show_progress();
    void start_writing_back();

    std::uint64_t bytes_ = 0;
    std::uint64_t bytes_at_attendance_ = 0;
    std::uint64_t bytes_at_write_back_ = 0;
    bool is_writing_back_ = false;
    bool has_lost_ = false;
    Clock::time_point began_ = Clock::now();
    Clock::time_point shown_ = began_;
};

// Each is a first strand.
void get(Copy& copy);
void put(Copy& copy);

} // namespace proxy::copy
