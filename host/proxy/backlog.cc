#include "host/proxy/backlog.h"

#include <algorithm>

namespace proxy {
namespace {

enum class Effect : std::uint8_t { none, bookkeeping, on_open_file, by_name };

Effect effect_of(const protocol::GatewayRequest& request, bool is_alone) {
    const auto only_if = [](bool condition, Effect effect) {
        return condition ? effect : Effect::none;
    };
    switch (request.operation) {
    case protocol::gateway_make_directory:
    case protocol::gateway_remove:
    case protocol::gateway_rename:
        return Effect::by_name;
    case protocol::gateway_change:
        return request.file != 0 ? Effect::on_open_file : Effect::by_name;
    case protocol::gateway_write:
        return Effect::on_open_file;
    case protocol::gateway_open:
        return only_if((request.flags & (protocol::open_create | protocol::open_truncate)) != 0,
                       Effect::on_open_file);
    case protocol::gateway_lease: // the volume is marked dirty
        return only_if(request.rights == protocol::right_write, Effect::bookkeeping);
    case protocol::gateway_close: // a removed file's space is freed
        return only_if(is_alone, Effect::bookkeeping);
    default:
        return Effect::none;
    }
}

} // namespace

Backlog::Claim Backlog::begin(protocol::GatewayRequest& request, bool is_alone) {
    Claim claim;
    if (const Effect effect = effect_of(request, is_alone); effect != Effect::none) {
        ++last_;
        claim.accepted = effect != Effect::bookkeeping ? last_ : 0;
        request.settle = (is_alone || effect == Effect::by_name) && !openers_.are_held() ? 1 : 0;
    }
    if (request.settle != 0) {
        claim.synced = claim.whole = last_;
    } else if (request.operation == protocol::gateway_flush && is_one_volume_) {
        claim.synced = last_;
    }
    return claim;
}

void Backlog::succeed(const Claim& claim) {
    done_ = {std::max(done_.accepted, claim.accepted), std::max(done_.synced, claim.synced),
             std::max(done_.whole, claim.whole)};
}

} // namespace proxy
