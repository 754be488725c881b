// The proxy's calls on the gateway (idl/gateway.idl), of which many are in flight at once.
//
// Calls start in order. A path is spelled out only then, and nothing starts while a rename or a
// removal is in flight. So no call names a file by a path that has come to mean another.
#pragma once

#include <array>
#include <deque>
#include <functional>
#include <optional>

#include "host/proxy/backlog.h"
#include "host/proxy/host_end.h"
#include "host/proxy/nodes.h"

namespace proxy {

// A node, or a name in it.
struct Place {
    std::shared_ptr<Node> node;
    std::string name;
};

struct Call {
    protocol::GatewayRequest request; // without its tag and lengths
    Place place;
    Place new_place;
    std::vector<std::byte> data;
    bool is_alone = false; // see Backlog::begin
};

struct Answer {
    std::uint64_t value;
    fs::Attributes attributes; // they have passed is_plausible()
    fs::ConstBytes bytes;      // the guest can still change these, so copy before checking
};

[[nodiscard]] bool is_plausible(const fs::Attributes& attributes);

class Gateway {
public:
    using Done = std::function<void(const Result<Answer>&)>;

    Gateway(channel::GatewayMemory& memory, Descriptor doorbell, Backlog& backlog);

    // `done` runs exactly once, in serve().
    void call(Call call, Done done);

    // Takes answers and starts calls. Says whether it did either. Throws a Breach.
    bool serve();

    // What the gateway last gave for the node, without a round trip.
    [[nodiscard]] std::optional<fs::Attributes> shown(const Node& node) const;

    [[nodiscard]] bool idle() const { return queue_.empty() && guest.unanswered() == 0; }

    // Counts the answers to whichever call had waited longest. No other answer can hide a lost one.
    [[nodiscard]] std::uint64_t progress() const { return progress_; }

    // From now on new calls give EIO. After abandon() the unanswered ones do too.
    void close() { closed_ = true; }
    void abandon();

    HostEnd<channel::GatewayMemory> guest;

private:
    struct Queued {
        Call call;
        Done done;
        bool refused;
    };

    void take(const protocol::GatewayReply& reply);
    bool start_next();
    Result<> post(Call& call, std::size_t tag);

    const channel::AttributeSlots& slots_;
    Backlog& backlog_;
    std::deque<Queued> queue_;
    std::array<Done, protocol::gateway_depth> in_flight_;
    std::array<Backlog::Claim, protocol::gateway_depth> claims_;
    std::vector<std::size_t> free_tags_; // the latest is used first, so few buffers are touched
    std::vector<std::size_t> busy_tags_; // the oldest first
    std::optional<std::size_t> barrier_; // the tag of the call that changes paths
    std::uint64_t progress_ = 0;
    bool closed_ = false;
    bool abandoned_ = false;
};

} // namespace proxy
