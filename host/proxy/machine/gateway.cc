#include "host/proxy/machine/gateway.h"

#include "libfs/common/error_number.h"

namespace proxy {

bool is_plausible(const fs::Attributes& attributes) {
    return attributes.kind <= protocol::kind_block_device && attributes.size < fs::max_offset &&
           attributes.allocated < fs::max_offset && attributes.mode <= ALLPERMS;
}

Gateway::Gateway(channel::GatewayMemory& memory, Descriptor doorbell, Backlog& backlog,
                 Journal& journal)
    : guest(memory, std::move(doorbell)), slots_(memory.slots), backlog_(backlog),
      journal_(journal) {
    for (std::size_t tag = protocol::gateway_depth; tag-- > 0;) {
        free_tags_.push_back(tag);
    }
}

void Gateway::send(Request request, Done done) {
    if (done == nullptr) {
        done = [](const Result<Answer>& /*answer*/) {};
    }
    queue_.push_back({std::move(request), std::move(done), closed_});
}

bool Gateway::serve() {
    const std::uint64_t arrivals = abandoned_ ? 0 : guest.arrivals(guest.unanswered());
    for (std::uint64_t count = 0; count < arrivals; ++count) {
        take(guest.receive());
    }
    bool started = false;
    while (start_next()) {
        started = true;
    }
    return arrivals != 0 || started;
}

void Gateway::take(const protocol::GatewayReply& reply) {
    if (reply.tag >= in_flight_.size() || !in_flight_[reply.tag]) {
        throw Breach("it answered a request that was not made");
    }
    progress_ += reply.tag == busy_tags_.front() ? 1 : 0;
    std::erase(busy_tags_, reply.tag);
    const Done done = std::exchange(in_flight_[reply.tag], nullptr);
    if (reply.error != 0) {
        done(fail(fs::error_number(channel::error_from(reply.error))));
    } else if (!is_plausible(reply.attributes)) {
        done(fail(EIO));
    } else {
        backlog_.succeed(claims_[reply.tag]);
        done(Answer{reply.attributes, reply.outputs, guest.other_buffer(reply.tag), journal_});
    }
    free_tags_.push_back(reply.tag);
}

bool Gateway::start_next() {
    if (queue_.empty() || (!abandoned_ && free_tags_.empty())) {
        return false;
    }
    Queued next = std::move(queue_.front());
    queue_.pop_front();
    const auto posted =
        abandoned_ || next.refused ? fail(EIO) : post(next.request, free_tags_.back());
    if (!posted) {
        next.done(fail(posted.error()));
        return true;
    }
    in_flight_[free_tags_.back()] = std::move(next.done);
    busy_tags_.push_back(free_tags_.back());
    free_tags_.pop_back();
    return true;
}

Result<> Gateway::post(const Request& request, std::size_t tag) {
    const auto& [handle, name] = request.address;
    const auto& [new_handle, new_name] = request.new_address;
    const fs::Bytes buffer = guest.own_buffer(tag);
    if (!request.fits || name.size() + new_name.size() + request.bytes.size() > buffer.size()) {
        return fail(EINVAL);
    }
    auto next = std::ranges::copy(std::as_bytes(std::span(name)), buffer.begin()).out;
    next = std::ranges::copy(std::as_bytes(std::span(new_name)), next).out;
    std::ranges::copy(request.bytes, next);

    claims_[tag] = backlog_.begin(request.effect);
    guest.post({.tag = tag,
                .label = request.label,
                .settle = claims_[tag].settles ? 1U : 0U,
                .place = {handle, name.size()},
                .new_place = {new_handle, new_name.size()},
                .inputs = request.inputs});
    return {};
}

std::optional<fs::Attributes> Gateway::shown(std::uint64_t identity) const {
    const auto copy = closed_ ? std::nullopt : slots_.read(identity);
    return copy && is_plausible(*copy) && copy->identity == identity ? copy : std::nullopt;
}

void Gateway::abandon() {
    closed_ = abandoned_ = true;
    for (Done& done : in_flight_) {
        if (done) {
            std::exchange(done, nullptr)(fail(EIO));
        }
    }
}

} // namespace proxy
