// The proxy's end of the gateway's channel (idl/gateway.idl). Requests start in the order in which
// they are made, and many are in flight at once. It knows handles, and nothing of nodes.
#pragma once

#include <array>
#include <deque>
#include <functional>
#include <optional>

#include "host/proxy/image/backlog.h"
#include "host/proxy/machine/host_end.h"
#include "host/proxy/system/journal.h"

namespace proxy {

using Ask = protocol::Gateway; // its members are the operations

// A handle's own file, or a name in its directory.
struct Address {
    std::uint64_t handle = 0;
    std::string name;
};

// It has its own copy of the operation's inputs.
struct Request {
    template <typename Body>
    [[nodiscard]] static Request of(Body body, Effect effect = Effect::none, Address address = {}) {
        channel::Measurer measurer;
        static_cast<void>(Ask::inputs(body, measurer));
        Request request{Ask::label_of(body), effect, std::move(address)};
        request.bytes.resize(measurer.bytes);
        request.fits =
            Ask::inputs(body, channel::Packer(request.inputs, request.bytes)).has_value();
        return request;
    }

    std::uint64_t label;
    Effect effect;
    Address address;
    Address new_address;
    protocol::ChannelWords inputs{};
    std::vector<std::byte> bytes;
    bool fits = true; // within the operation's bounds
};

// It lasts only while its Done runs.
struct Answer {
    // The operation's struct, with only the outputs. EIO if they break its bounds.
    template <typename Body>
    [[nodiscard]] Result<Body> as() const {
        Body body{};
        if (!Ask::outputs(body, channel::Unpacker(words, buffer))) {
            journal.report("the guest gave an impossible answer");
            return fail(EIO);
        }
        return body;
    }

    const fs::Attributes& attributes; // they have passed is_plausible()
    const protocol::ChannelWords& words;
    fs::ConstBytes buffer;
    Journal& journal;
};

[[nodiscard]] bool is_plausible(const fs::Attributes& attributes);

class Gateway {
public:
    using Done = std::function<void(const Result<Answer>&)>;

    Gateway(channel::GatewayMemory& memory, Descriptor doorbell, Backlog& backlog,
            Journal& journal);

    // `done` runs exactly once, in serve().
    void send(Request request, Done done = nullptr);

    // Takes answers and starts requests. Says whether it did either. Throws a Breach.
    bool serve();

    // What the gateway last gave for a file of that identity, without a round trip.
    [[nodiscard]] std::optional<fs::Attributes> shown(std::uint64_t identity) const;

    [[nodiscard]] bool idle() const { return queue_.empty() && guest.unanswered() == 0; }

    // Counts the answers to whichever call had waited longest. No other answer can hide a lost one.
    [[nodiscard]] std::uint64_t progress() const { return progress_; }

    // From now on new requests give EIO. After abandon() the unanswered ones do too.
    void close() { closed_ = true; }
    void abandon();
    [[nodiscard]] bool is_closed() const { return closed_; }

    HostEnd<channel::GatewayMemory> guest;

private:
    struct Queued {
        Request request;
        Done done;
        bool refused;
    };

    void take(const protocol::GatewayReply& reply);
    bool start_next();
    Result<> post(const Request& request, std::size_t tag);

    const channel::AttributeSlots& slots_;
    Backlog& backlog_;
    Journal& journal_;
    std::deque<Queued> queue_;
    std::array<Done, protocol::gateway_depth> in_flight_;
    std::array<Backlog::Claim, protocol::gateway_depth> claims_;
    std::vector<std::size_t> free_tags_; // the latest is used first, so few buffers are touched
    std::vector<std::size_t> busy_tags_; // the oldest first
    std::uint64_t progress_ = 0;
    bool closed_ = false;
    bool abandoned_ = false;
};

} // namespace proxy
