// One request of the host's, and what each operation of idl/gateway.idl means on the stack.
#pragma once

#include "libfs/channel/layouts.h"
#include "servers/gateway/handles.h"

namespace gateway {

using protocol::Gateway;

class Job {
public:
    // `input` and `output` are the request's buffers.
    Job(Handles& handles, channel::AttributeSlots& slots, const protocol::GatewayRequest& request,
        fs::ConstBytes input, fs::Bytes output)
        : handles_(handles), slots_(slots), request_(request), input_(input), output_(output) {}

    [[nodiscard]] protocol::GatewayReply run();

private:
    Result<void> dispatch();
    Result<Place> take_place(const protocol::GatewayPlace& place);
    Result<void> find_places();

    // The file at `place_`. Unless the host has it open, it is opened for this job, with `rights`.
    Result<fs::Handle*> target(fs::Rights rights);
    Result<void> give_status(const Place& place);

    // These two have work to do even if their place was not `found`.
    Result<void> perform(const Gateway::Enter& enter, const Result<void>& found);
    Result<void> perform(const Gateway::Close& close, const Result<void>& found);

    Result<void> perform(const Gateway::Open& open);
    Result<void> perform(const Gateway::Access& access) const;
    Result<void> perform(Gateway::Lookup& lookup);
    Result<void> perform(const Gateway::Status& status);
    Result<void> perform(const Gateway::Change& change);
    Result<void> perform(Gateway::List& list);
    Result<void> perform(const Gateway::MakeDirectory& make);
    Result<void> perform(const Gateway::Remove& remove) const;
    Result<void> perform(Gateway::Rename& rename) const;
    Result<void> perform(Gateway::Read& read) const;
    Result<void> perform(Gateway::Write& write);
    Result<void> perform(Gateway::Lease& lease);
    Result<void> perform(Gateway::Reserve& reserve) const;
    Result<void> perform(Gateway::Filter& filter) const;
    Result<void> perform(const Gateway::Flush& flush) const;
    Result<void> perform(Gateway::Volume& volume);
    Result<void> perform(const Gateway::Idle& idle) const;
    Result<void> perform(const Gateway::Stop& stop);

    // Any operation of idl/calls.idl.
    Result<void> relay(const fs::Call& call);

    Handles& handles_;
    channel::AttributeSlots& slots_;
    const protocol::GatewayRequest& request_;
    fs::ConstBytes input_;
    const fs::Bytes output_;
    Place place_;
    Place new_place_;
    std::uint64_t place_server_ = 0; // before the job
    fs::Handle opened_;
    protocol::GatewayReply reply_{};
};

} // namespace gateway
