#include "host/proxy/gateway.h"

#include "host/proxy/open_file.h"
#include "libfs/common/error_number.h"

namespace proxy {
namespace {

bool changes_paths(std::uint64_t operation) {
    return operation == protocol::gateway_rename || operation == protocol::gateway_remove;
}

// A removed node has no path, but may still be open.
void aim_at_open_file(Call& call) {
    const bool is_change = call.request.operation == protocol::gateway_change;
    if ((!is_change && call.request.operation != protocol::gateway_status) ||
        call.place.node == nullptr || !call.place.node->is_removed()) {
        return;
    }
    if (const auto file = call.place.node->open_file(is_change ? protocol::right_change : 0)) {
        call.request.file = file->number;
        call.place = {};
        call.is_alone = true;
    }
}

Result<std::string> spell(const Place& place) {
    return place.node != nullptr ? place.node->path(place.name) : std::string();
}

} // namespace

bool is_plausible(const fs::Attributes& attributes) {
    return attributes.kind <= protocol::kind_directory && attributes.size < fs::max_offset &&
           attributes.allocated < fs::max_offset;
}

Gateway::Gateway(channel::GatewayMemory& memory, Descriptor doorbell, Backlog& backlog)
    : guest(memory, std::move(doorbell)), slots_(memory.slots), backlog_(backlog) {
    for (std::size_t tag = protocol::gateway_depth; tag-- > 0;) {
        free_tags_.push_back(tag);
    }
}

void Gateway::call(Call call, Done done) {
    queue_.push_back({std::move(call), std::move(done), closed_});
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
    if (reply.length > protocol::gateway_buffer_bytes) {
        throw Breach("an answer is longer than its buffer");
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
        done(Answer{reply.value, reply.attributes,
                    guest.other_buffer(reply.tag).first(reply.length)});
    }
    free_tags_.push_back(reply.tag);
    if (barrier_ == reply.tag) {
        barrier_.reset();
    }
}

bool Gateway::start_next() {
    if (queue_.empty() || (!abandoned_ && (free_tags_.empty() || barrier_))) {
        return false;
    }
    Queued next = std::move(queue_.front());
    queue_.pop_front();
    const auto posted = abandoned_ || next.refused ? fail(EIO) : post(next.call, free_tags_.back());
    if (!posted) {
        next.done(fail(posted.error()));
        return true;
    }
    in_flight_[free_tags_.back()] = std::move(next.done);
    busy_tags_.push_back(free_tags_.back());
    free_tags_.pop_back();
    return true;
}

Result<> Gateway::post(Call& call, std::size_t tag) {
    aim_at_open_file(call);
    const std::string path = TRY(spell(call.place));
    const std::string new_path = TRY(spell(call.new_place));
    const fs::Bytes buffer = guest.own_buffer(tag);
    if (path.size() + new_path.size() + call.data.size() > buffer.size()) {
        return fail(EINVAL);
    }
    auto next = std::ranges::copy(std::as_bytes(std::span(path)), buffer.begin()).out;
    next = std::ranges::copy(std::as_bytes(std::span(new_path)), next).out;
    std::ranges::copy(call.data, next);

    protocol::GatewayRequest& request = call.request;
    request.tag = tag;
    request.path_length = path.size();
    request.new_path_length = new_path.size();
    request.length = call.data.size();
    claims_[tag] = backlog_.begin(request, call.is_alone);
    guest.post(request);
    if (changes_paths(request.operation)) {
        barrier_ = tag;
    }
    return {};
}

std::optional<fs::Attributes> Gateway::shown(const Node& node) const {
    const auto copy = closed_ ? std::nullopt : slots_.read(node.identity);
    const bool fits = copy && is_plausible(*copy) && copy->kind == node.kind &&
                      copy->identity == node.identity && copy->generation == node.generation;
    return fits ? copy : std::nullopt;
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
