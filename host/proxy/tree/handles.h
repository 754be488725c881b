// Turns calls about nodes into requests about the gateway's handles.
//
// A name is reached through a handle on its directory. Only the directories that were used last
// have one, so the guest's memory and quotas bound no tree. Entering one takes no round trip of its
// own, since the request that needs it follows at once.
//
// While a rename or a removal is in flight, it is unknown what its names mean. A call that needs
// one of those waits for the answer, and all others go ahead.
#pragma once

#include "host/proxy/machine/gateway.h"
#include "host/proxy/tree/open_file.h"

namespace proxy {

// A node, or a name in it.
struct Place {
    NodePointer node;
    std::string name;
};

struct Call {
    Request request; // with its address, if there is no place
    Place place;
    Place new_place;

    // If the place is a removed node, any open file of it that has these rights serves.
    std::optional<fs::Rights> through_open_file;

    std::array<NodePointer, 2> moved;
    NodePointer removed;

    std::function<void()> follow_up; // sends what is to come right behind the request
};

class Handles {
public:
    Handles(Gateway& gateway, Node& root) : gateway_(gateway) {
        root.handle = protocol::gateway_root;
    }

    // `done` runs exactly once, perhaps at once.
    void make(Call call, Gateway::Done done);

    [[nodiscard]] std::uint64_t new_handle() { return ++last_handle_; }

    // The directory is entered anew when it is next needed.
    void leave(Node& directory);
    void leave_all();

    // Meanwhile any file may be replaced, so the calls that may be meant for an open one wait.
    void begin_doubt() { is_in_doubt_ = true; }
    void end_doubt();

private:
    struct Waiting {
        Call call;
        Gateway::Done done;
    };

    Result<> address(Call& call);
    Result<Address> address_of(const Place& place);
    Result<std::uint64_t> reach(Node& directory);
    void enter(Node& directory);
    void trim();
    void resume();

    Gateway& gateway_;
    std::deque<NodePointer> entered_; // the one that was used last is first
    std::vector<Waiting> waiting_;
    std::uint64_t last_handle_ = protocol::gateway_root;
    bool is_in_doubt_ = false;
};

} // namespace proxy
