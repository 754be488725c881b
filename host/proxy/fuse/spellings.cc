#include "host/proxy/fuse/spellings.h"

#include <fcntl.h>
#include <sys/syscall.h>

#include <algorithm>
#include <thread>

#include "host/proxy/system/process.h"

namespace proxy {
namespace {

constexpr std::chrono::minutes trail_life{1};

// Linux gives up on these at an ESTALE from the new name's lookup, and has no second walk.
constexpr auto naming_calls = std::to_array<long>({
#ifdef SYS_mkdir
    SYS_mkdir, SYS_mknod, SYS_link, SYS_symlink,
#endif
    SYS_mkdirat, SYS_mknodat, SYS_linkat, SYS_symlinkat, SYS_bind});

// False too if Linux won't say. It says "running" until the thread has begun to wait for the reply.
bool is_making_name(pid_t thread) {
    const std::string path = "/proc/" + std::to_string(thread) + "/syscall";
    for (int tries = 0; tries < 100; ++tries) {
        Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
        const std::string call = read_available(file);
        if (!call.starts_with("running")) {
            return std::ranges::any_of(naming_calls, [&](long each) {
                return call.starts_with(std::to_string(each) + " ");
            });
        }
        std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
    return false;
}

} // namespace

// A thread's end isn't told.
Spellings::Trail& Spellings::trail_of(pid_t thread) {
    const Clock::time_point now = Clock::now();
    if (trails_.size() > sweep_at_) {
        std::erase_if(trails_,
                      [now](const auto& each) { return now - each.second.time > trail_life; });
        sweep_at_ = 2 * trails_.size() + 64;
    }
    Trail& trail = trails_[thread];
    trail.time = now;
    return trail;
}

Spellings::Reply Spellings::choose(const Trail& trail, const Lookup& lookup, const Name& name) {
    const auto stand_in_if = [](bool condition) {
        return condition ? Reply::stand_in : Reply::real;
    };
    const bool is_respelled = trail.last.directory == name.directory &&
                              trail.last.canonical == name.canonical &&
                              trail.last.asked != name.asked;
    const bool is_suspect = is_respelled || (trail.was_hidden && trail.last == name);
    if (lookup.kind == protocol::kind_absent || trail.walk == Walk::finished) {
        return Reply::real;
    }
    if (lookup.kind == protocol::kind_directory) {
        if (trail.walk == Walk::after_refusal) {
            return stand_in_if(is_suspect && name == trail.target);
        }
        return stand_in_if(
            lookup.is_in_stand_in ||
            is_other_spelling(lookup.directory.child(name.canonical).get(), name.asked));
    }
    if (trail.walk == Walk::after_probe && is_respelled && name == trail.target) {
        return Reply::absent;
    }
    if (trail.walk != Walk::first) { // there is no third
        return stand_in_if(is_suspect);
    }
    if (lookup.is_in_stand_in || !is_suspect) {
        return stand_in_if(lookup.is_in_stand_in);
    }
    const bool may_be_kept = is_respelled && notes_on(lookup.directory).inside.contains(name.asked);
    return may_be_kept ? Reply::stand_in : Reply::stale;
}

Spellings::Reply Spellings::judge(pid_t thread, const Lookup& lookup) {
    Trail& trail = trail_of(thread);
    Name name{lookup.directory.id, lookup.asked, lookup.canonical};
    if (trail.walk == Walk::finished && name != trail.target) {
        trail.walk = Walk::first;
        trail.target = {};
    }
    Reply reply = choose(trail, lookup, name);
    if (reply == Reply::stale && thread == unseen_threads) {
        reply = Reply::stand_in;
    } else if (reply == Reply::stale && is_making_name(thread)) {
        reply = Reply::real;
    }
    const bool is_file =
        lookup.kind != protocol::kind_absent && lookup.kind != protocol::kind_directory;
    if (reply == Reply::stale) {
        trail = {.walk = Walk::after_probe, .target = std::move(name), .time = trail.time};
        return reply;
    }
    if (trail.walk == Walk::after_probe && trail.target == name) {
        trail.target = {};
    } else if (trail.target == name && reply == Reply::real) {
        trail.walk = Walk::finished; // the kernel may yet end the rename by itself
    }
    if (reply == Reply::stand_in && is_file) {
        notes_to_change(lookup.directory).inside.insert({lookup.asked, lookup.canonical});
    } else if (!lookup.is_in_stand_in &&
               (reply == Reply::absent || lookup.kind == protocol::kind_absent)) {
        drop_spelling(lookup.directory, lookup.asked);
    }
    trail.was_hidden = reply != Reply::real;
    trail.was_file = is_file;
    trail.last = lookup.kind != protocol::kind_absent ? std::move(name) : Name{};
    return reply;
}

bool Spellings::walks_again(pid_t thread) const {
    const auto found = trails_.find(thread);
    return found != trails_.end() && found->second.walk != Walk::first;
}

// A stand-in that is still there in the second walk has to serve, as there is no third. But a
// file's that was just looked up is not from that walk, since no path names one file twice.
bool Spellings::admit(pid_t thread, bool uses_stand_in, Name target) {
    const auto ended = trails_.extract(thread);
    const auto must_serve = [](const Trail& trail) {
        return trail.walk != Walk::first && !(trail.was_hidden && trail.was_file);
    };
    if (!uses_stand_in || (thread != unseen_threads && ended && must_serve(ended.mapped()))) {
        return true;
    }
    Trail& trail = trail_of(thread);
    trail.walk = Walk::after_refusal;
    trail.target = std::move(target);
    return false;
}

// Removing a file by one spelling leaves the kernel with all the others.
void note_spelling(Node& node, std::string_view asked) {
    const bool is_other = asked != node.name();
    if (node.is_directory() && (is_other || node.notes != nullptr)) {
        notes_to_change(node).own_spelling = is_other ? asked : "";
    } else if (is_other) {
        notes_to_change(*node.parent()).inside.insert({std::string(asked), node.name()});
    }
}

void drop_spelling(Node& directory, const std::string& asked) {
    if (directory.notes != nullptr) {
        notes_to_change(directory).inside.erase(asked);
    }
}

bool is_other_spelling(const Node* node, std::string_view asked) {
    if (node == nullptr || !node->is_directory() || node->lookups == 0) {
        return false;
    }
    const std::string& own = notes_on(*node).own_spelling;
    return asked != (own.empty() ? node->name() : own);
}

} // namespace proxy
