#include "libfs/client/ring.h"

#include <l4/syscalls.h>
#include <task/memory.h>
#include <task/pager.h>

#include <algorithm>
#include <bit>

namespace fs {

Ring::Ring() {
    for (Slot& slot : slots_) {
        free_[free_count_++] = &slot;
    }
}

// A server is not trusted to let go of the buffers by itself.
Ring::~Ring() {
    for (const Buffer& buffer : buffers_) {
        for (Bytes rest = buffer.pages; !rest.empty();) {
            const auto pages =
                l4::Fpage::largest(address_of(rest), rest.size(),
                                   std::countr_zero(task::max_fpage_size), l4::rights::all);
            l4::unmap(pages);
            rest = rest.subspan(pages.size());
        }
    }
}

Result<void> Ring::register_buffer(Bytes pages, Use use) {
    if (pages.empty() || (address_of(pages) | pages.size()) % l4::page_size != 0 ||
        task::PagedRegion::contains(pages.data())) {
        return fail(Error::invalid_argument);
    }
    // The first position after the last buffer at which large fpages stay aligned.
    const l4::Word used = buffers_.empty()
                              ? protocol::ring_part_bytes
                              : buffers_.back().position + buffers_.back().pages.size();
    const l4::Word position = used + (address_of(pages) - used) % task::max_fpage_size;
    if (position > protocol::ring_space_bytes ||
        pages.size() > protocol::ring_space_bytes - position) {
        return fail(Error::no_memory);
    }
    buffers_.push_back({pages, position, use});
    return {};
}

Ring::Link* Ring::link_to(const FileId& target) {
    auto found = std::ranges::find(links_, task::slot_of(target.server),
                                   [](const auto& link) { return task::slot_of(link->server); });
    if (found == links_.end()) {
        found = links_.insert(found, std::make_unique<Link>(Link{.server = target.server}));
    }
    Link& link = **found;
    if (link.server != target.server) { // one of the two has died
        drop(link);
        link.server = target.server;
    }
    if (link.channel == nullptr && !link.refused) {
        auto opened = RingChannel::open(target);
        link.refused = !opened && !is_end(opened.error());
        link.channel = opened ? std::move(*opened) : nullptr;
    }
    link.lent.resize(buffers_.size());
    return link.channel != nullptr ? &link : nullptr;
}

void Ring::place(Slot& slot) {
    const Request& request = slot.request;
    Handle& file = *request.file;
    const std::size_t size = request.bytes.size();
    if (size == 0 || request.offset >= max_offset || !file.is_open()) {
        by_calls_.push_back(&slot);
        return;
    }

    Route route;
    if (!request.writes) {
        route = file.route(protocol::right_read, request.offset).value_or(Route{});
    } else if (request.offset + size <= file.last_size_) {
        route = file.route(protocol::right_write, request.offset).value_or(Route{});
    }
    const bool is_routed =
        route.covers(request.offset) && (!request.writes || size <= route.end - request.offset);
    const FileId target = is_routed ? route.target : file.base();
    Link* link = link_to(target);
    if (link == nullptr) {
        by_calls_.push_back(&slot);
        return;
    }

    const auto buffer =
        std::ranges::find_if(buffers_, [&](const Buffer& each) { return each.serves(request); });
    if (buffer != buffers_.end()) {
        if (!link->lent[buffer - buffers_.begin()]) {
            const bool writable = buffer->use == Use::read_into;
            writable ? touch_for_writing(buffer->pages) : touch_for_reading(buffer->pages);
            if (!link->channel->lend(buffer->pages, buffer->position,
                                     writable ? l4::rights::read_write : l4::rights::read)) {
                drop(*link);
                by_calls_.push_back(&slot);
                return;
            }
            link->channel->lend_to_device(target, buffer->pages, buffer->position, writable);
            link->lent[buffer - buffers_.begin()] = true;
        }
        recent_buffer_ = *buffer;
        recent_link_ = link;
        send(slot, *link, target, request.writes ? protocol::ring_write : protocol::ring_read,
             buffer->position + (request.bytes.data() - buffer->pages.data()), size);
        return;
    }

    if (size > RingChannel::staging_bytes - link->staging_used) {
        by_calls_.push_back(&slot);
        return;
    }
    slot.request.staging = protocol::ring_header_bytes + link->staging_used;
    link->staging_used += size;
    ++link->staged;
    if (request.writes) {
        link->channel->stage(slot.request.staging, request.bytes);
    }
    send(slot, *link, target, request.writes ? protocol::ring_write : protocol::ring_read_staged,
         slot.request.staging, size);
}

// Once the channel is closed, its server touches no buffer, so its requests can be done anew.
void Ring::drop(Link& link) {
    link = Link{.server = link.server};
    recent_buffer_ = {};
    for (Slot& slot : slots_) {
        if (slot.link == &link) {
            slot.link = nullptr;
            slot.request.staging = 0;
            by_calls_.push_back(&slot);
        }
    }
}

void Ring::submit() {
    for (const auto& link : links_) {
        if (link->channel != nullptr && !link->channel->begin()) {
            drop(*link);
        }
    }
}

std::size_t Ring::ready_on(Link& link, Wait wait) {
    if (link.channel == nullptr) {
        return 0;
    }
    RingChannel& channel = *link.channel;
    const bool must_finish = wait == Wait::yes && channel.ready() != channel.outstanding();
    if ((must_finish && !channel.finish()) || channel.is_closed()) {
        drop(link);
        return 0;
    }
    return channel.ready();
}

// For a completion that is staged, short or an error.
Result<std::size_t> Ring::settle(Slot& slot, const protocol::RingCompletion& shared) {
    const protocol::RingCompletion completion = shared;
    const Request& request = slot.request;
    std::size_t done =
        completion.error == 0 ? std::min(completion.length, request.bytes.size()) : 0;
    if (const l4::Word position = std::exchange(slot.request.staging, 0); position != 0) {
        Link& link = *slot.link;
        if (!request.writes && !link.channel->unstage(position, request.bytes.first(done))) {
            done = 0;
        }
        if (--link.staged == 0) {
            link.staging_used = 0;
        }
    }
    if (completion.error != 0 && !is_dead_end(error_of(completion))) {
        return fail(error_of(completion));
    }
    return complete_by_calls(request, done);
}

Result<std::size_t> Ring::complete_by_calls(const Request& request, std::size_t done) {
    const Bytes rest = request.bytes.subspan(done);
    const Offset offset = request.offset + done;
    if (request.writes && done != 0) {
        request.file->anchor_.note_change();
    }
    const auto count = request.writes ? request.file->write(offset, rest, Mode::string)
                                      : request.file->read(offset, rest, Mode::string);
    // A loss is reported only once, so no count may hide it.
    const bool hides = done != 0 && (count || count.error() != Error::input_output);
    return hides ? done + count.value_or(0) : count;
}

} // namespace fs
