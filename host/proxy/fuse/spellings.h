// Lets a rename change only a name's spelling, although all spellings lead to one inode. Two names
// are spellings of one only if the volume's lookups say so, so on most volumes none of this acts.
//
// Linux looks both names up, and if they give one inode it reports success and tells no file
// system. So the new name must give something else, and a lookup doesn't say what it is for. Two
// things make up for that. A thread's lookups come in order, the old name's first. And a system
// call that meets ESTALE walks its paths again, once, with a lookup for every name.
//
// A *stand-in* is a second inode for a node. A rename onto one reaches the proxy, and a stat of it
// is true. Any other use is refused with ESTALE, and the second walk gets the real inode. So no
// file has two page caches, and no directory two locks.
//
// The kernel keeps one name for a directory, and may not look that up. Any other spelling gets a
// stand-in, as does all that lies beneath it.
//
// For a file, the suspect lookup is one that follows another spelling of it. A stand-in would not
// do for `mv`, which forbids replacing and then gives up if both names are one file. So that lookup
// gets ESTALE, as a *probe*. If the second walk asks for the first spelling again, the call has two
// names, and the new one is said to be absent. The kernel swallows ESTALE where it only checks a
// name that it has kept, though. Such a name gets a stand-in first, which makes it drop the name
// and ask again.
//
// Threads outside the proxy's PID namespace all have the number 0, so they share one trail. As
// their calls may interleave, they get a stand-in where others get a probe, and it never serves:
// a wrong guess must not hide a file from them, or give it a second page cache.
#pragma once

#include "host/proxy/fuse/inodes.h"

namespace proxy {

class Spellings {
public:
    static constexpr pid_t unseen_threads = 0;

    enum class Reply : std::uint8_t { real, stand_in, stale, absent };

    struct Lookup {
        Node& directory;
        bool is_in_stand_in;
        const std::string& asked;
        const std::string& canonical;
        std::uint64_t kind;
    };

    [[nodiscard]] Reply judge(pid_t thread, const Lookup& lookup);

    // The walk lasts until the thread's next request of another kind.
    [[nodiscard]] bool walks_again(pid_t thread) const;

    struct Name {
        std::uint64_t directory;
        std::string asked;
        std::string canonical;

        bool operator==(const Name&) const = default;
    };

    // For a request that is no lookup. False if it is to be refused with ESTALE. `target` is a
    // rename's new name.
    [[nodiscard]] bool admit(pid_t thread, bool uses_stand_in, Name target = {});

private:
    enum class Walk : std::uint8_t { first, after_probe, after_refusal, finished };

    struct Trail {
        Walk walk = Walk::first;
        Name target{}; // what the second walk may have to hide
        Name last{};
        bool was_hidden = false; // `last` didn't give its real inode
        bool was_file = false;
        Clock::time_point time;
    };

    Trail& trail_of(pid_t thread);
    static Reply choose(const Trail& trail, const Lookup& lookup, const Name& name);

    std::unordered_map<pid_t, Trail> trails_;
    std::size_t sweep_at_ = 0;
};

// The kernel now has the node under the name `asked`.
void note_spelling(Node& node, std::string_view asked);

// It no longer has that name in the directory.
void drop_spelling(Node& directory, const std::string& asked);

// Whether that name of a directory has given the kernel a stand-in.
[[nodiscard]] bool is_other_spelling(const Node* node, std::string_view asked);

} // namespace proxy
