#include "servers/usb/xhci/slot.h"

#include <cstring>

#include "libfs/driver/waiter.h"

namespace usb::xhci {
namespace {

constexpr unsigned control_index = 1;
constexpr Microseconds control_limit = 5 * second; // USB 2.0, 9.2.6.4

} // namespace

Attempt<> check(const Trb& answer) {
    switch (answer.code()) {
    case code::success:
        return {};
    case code::transaction_error:
        return problem("it does not answer");
    case code::no_slots:
        return problem("the controller has no room for another device");
    default:
        return problem(format("the controller refuses it with code %u", answer.code()));
    }
}

DeviceSlot::DeviceSlot(Xhci& host, std::uint8_t number, const Route& route)
    : host_(host), number_(number), route_(route) {
    host_.slots_[number_] = this;
}

// The memory goes back to the pool. A controller that may still use it is reset before anyone does.
DeviceSlot::~DeviceSlot() {
    for (const auto& [index, pipe] : pipes_) {
        if (pipe.is_busy) {
            order(Trb::stop_endpoint, index);
        }
    }
    if (order(Trb::disable_slot).code() != code::success) {
        host_.fail("it does not let go of a device");
    }
    host_.contexts_[number_] = 0;
    host_.slots_[number_] = nullptr;
}

Trb DeviceSlot::order(Trb::Type type, unsigned index, std::uint64_t parameter) {
    return host_.command(Trb::make(type, parameter, 0, std::uint32_t{number_} << 24 | index << 16));
}

Attempt<> DeviceSlot::describe(Trb::Type type, std::uint32_t added, const HubDescriptor* hub) {
    const auto put = [this](unsigned place, const Context& context) {
        std::memcpy(&host_.input_.bytes[place * host_.context_size_], &context, sizeof context);
    };
    std::ranges::fill(host_.input_.bytes, std::byte{});
    put(0, {0, added});
    put(1, slot_context(route_, pipes_.rbegin()->first, hub));
    for (const auto& [index, pipe] : pipes_) {
        put(1 + index, endpoint_context(pipe.endpoint, pipe.ring.next()));
    }
    return check(order(type, 0, host_.input_.physical));
}

Attempt<> DeviceSlot::add_pipe(const Endpoint& endpoint) {
    auto ring_page = TRY(host_.pool_.take(page));
    Pipe pipe{endpoint, std::move(ring_page)};
    if (endpoint.kind == Endpoint::Kind::bulk) {
        pipe.bulk_buffer = TRY(host_.pool_.take(largest_transfer));
        pipe.buffer = *pipe.bulk_buffer;
    } else if (endpoint.kind == Endpoint::Kind::control) {
        pipe.buffer = host_.control_buffer_;
    } else {
        pipe.buffer = {pipe.ring_page->bytes.last(page / 2), pipe.ring_page->physical + page / 2};
    }
    pipes_.emplace(index_of(endpoint), std::move(pipe));
    return {};
}

Attempt<> DeviceSlot::set_address() {
    output_ = TRY(host_.pool_.take(page));
    host_.contexts_[number_] = output_->physical;
    TRY(add_pipe({.packet_size = usual_packet_size(route_.speed)}));
    return describe(Trb::address_device, 1 | 1U << control_index);
}

std::uint8_t DeviceSlot::address() const {
    return laid_out_as<Context>(*output_)[3] & 0x7F;
}

Attempt<> DeviceSlot::set_packet_size(std::uint16_t size) {
    pipes_.at(control_index).endpoint.packet_size = size;
    return describe(Trb::evaluate_context, 1U << control_index);
}

Attempt<> DeviceSlot::add(std::span<const Endpoint> endpoints) {
    std::uint32_t added = 1;
    for (const Endpoint& endpoint : endpoints) {
        TRY(add_pipe(endpoint));
        added |= 1U << index_of(endpoint);
    }
    return describe(Trb::configure_endpoint, added);
}

Attempt<> DeviceSlot::make_hub(const HubDescriptor& hub) {
    return describe(Trb::configure_endpoint, 1, &hub);
}

void DeviceSlot::submit(Pipe& pipe, std::span<const Trb> trbs, std::size_t length,
                        fs::ConstBytes data) {
    std::ranges::copy(data, pipe.buffer.bytes.begin());
    pipe.length = pipe.bytes_in = data.empty() ? length : 0;
    pipe.trb_count = trbs.size();
    pipe.is_busy = true;
    pipe.ring.push(trbs, pipe.trbs);
    host_.ring(number_, index_of(pipe.endpoint));
}

Completion DeviceSlot::control(Request request, std::size_t length, fs::ConstBytes data) {
    Pipe& pipe = pipes_.at(control_index);
    const bool is_in = data.empty() && length != 0;
    const std::size_t size = is_in ? length : data.size();
    const std::uint64_t packet = request.type | request.number << 8 |
                                 std::uint64_t{request.value} << 16 |
                                 std::uint64_t{request.index} << 32 | std::uint64_t{size} << 48;
    const std::uint32_t stages = size == 0 ? 0 : is_in ? 3 : 2;
    const Trb setup = Trb::make(Trb::setup_stage, packet, 8, Trb::holds_data | stages << 16);
    const Trb status =
        Trb::make(Trb::status_stage, 0, 0, Trb::event_when_done | (is_in ? 0 : Trb::goes_in));
    const Trb middle = Trb::make(Trb::data_stage, pipe.buffer.physical, size,
                                 is_in ? Trb::goes_in | Trb::event_if_short : 0);
    const std::array trbs{setup, size == 0 ? status : middle, status};
    submit(pipe, std::span(trbs).first(size == 0 ? 2 : 3), length, data);
    static_cast<void>(poll(control_limit, [&] {
        return !host_.poll() || !pipe.is_busy ||
               !host_.status(route_.root_port).value_or(PortStatus{}).is_connected;
    }));
    return conclude(pipe);
}

void DeviceSlot::start(const Endpoint& endpoint, std::size_t length, fs::ConstBytes data) {
    Pipe& pipe = pipes_.at(index_of(endpoint));
    const Trb trb =
        Trb::make(Trb::normal, pipe.buffer.physical, data.empty() ? length : data.size(),
                  Trb::event_when_done | Trb::event_if_short);
    submit(pipe, {&trb, 1}, length, data);
}

std::optional<Completion> DeviceSlot::finish(const Endpoint& endpoint) {
    Pipe& pipe = pipes_.at(index_of(endpoint));
    return pipe.is_busy ? std::nullopt : std::optional(conclude(pipe));
}

// Some controllers follow the event for a short packet with another for the same TRB, and an error
// need not name a TRB at all.
void DeviceSlot::take(const Trb& event) {
    const auto found = pipes_.find(event.endpoint());
    if (found == pipes_.end() || !found->second.is_busy ||
        (event.code() >= code::first_stopped && event.code() <= code::last_stopped)) {
        return;
    }
    Pipe& pipe = found->second;
    if (event.code() != code::success && event.code() != code::short_packet) {
        pipe.code = event.code();
        pipe.is_busy = false;
        return;
    }
    if (event.parameter == pipe.trbs[pipe.trb_count / 2]) { // the one with the data
        pipe.bytes_in =
            std::min(pipe.bytes_in, pipe.length - std::min(pipe.length, event.bytes_left()));
    }
    if (event.parameter == pipe.trbs[pipe.trb_count - 1]) {
        pipe.code = code::success;
        pipe.is_busy = false;
    }
}

// An error halts the endpoint, and it may do so just as it is told to stop (4.6.8 to 4.6.10).
Completion DeviceSlot::conclude(Pipe& pipe) {
    if (!pipe.is_busy && pipe.code == code::success) [[likely]] {
        return {Ending::done, pipe.buffer.bytes.first(pipe.bytes_in)};
    }
    const unsigned index = index_of(pipe.endpoint);
    const bool has_ended = !std::exchange(pipe.is_busy, false);
    const bool is_reset =
        has_ended && order(Trb::reset_endpoint, index).code() != code::wrong_state;
    if (!is_reset && order(Trb::stop_endpoint, index).code() == code::wrong_state) {
        order(Trb::reset_endpoint, index);
    }
    const bool is_usable =
        check(order(Trb::set_dequeue_pointer, index, pipe.ring.next())).has_value();
    return {is_usable && has_ended && pipe.code == code::stall ? Ending::stalled : Ending::failed};
}

} // namespace usb::xhci
