#include "host/proxy/machine/disk.h"

namespace proxy {

void Disk::answer(auto body) {
    protocol::HostDiskReply reply{};
    HostDisk::outputs(body, channel::Packer(reply.outputs, guest.own_buffer())).value();
    working_ = false;
    guest.post(reply);
}

void Disk::answer_io(auto body, const char* what, Result<> result) {
    if (result) {
        return answer(body);
    }
    journal_.report(describe_failure(what, result.error()));
    refuse(is_lack_of_space(result.error()) ? fs::Error::no_space : fs::Error::input_output);
}

void Disk::refuse(fs::Error error) {
    working_ = false;
    guest.post({.error = std::to_underlying(error)});
}

bool Disk::serve() {
    const bool has_request = guest.arrivals(working_ ? 0 : 1) != 0;
    if (has_request) {
        working_ = true;
        const protocol::HostDiskRequest request = guest.receive();
        const auto taken = HostDisk::dispatch(request.label, [&](auto body) -> fs::Result<void> {
            TRY(HostDisk::inputs(body, channel::Unpacker(request.inputs, guest.other_buffer())));
            return take(std::move(body));
        });
        if (!taken) {
            refuse(taken.error());
        }
    }
    if (when_drained_ && leases_.have_drained()) {
        std::exchange(when_drained_, nullptr)();
        return true;
    }
    return has_request;
}

fs::Result<void> Disk::take(const HostDisk::Attach& /*attach*/) {
    leases_.revoke_all(&image_);
    when_drained_ = [this] { answer(HostDisk::Attach{.size = image_.size()}); };
    return {};
}

fs::Result<void> Disk::check_range(fs::Extent range) {
    if (range.length > protocol::host_disk_buffer_bytes || !image_.contains(range)) {
        journal_.report("refused the guest bytes outside the image");
        return fs::fail(fs::Error::out_of_range);
    }
    return {};
}

fs::Result<void> Disk::take(HostDisk::Read read) {
    TRY(check_range({read.offset, read.length}));
    const fs::Bytes buffer = guest.own_buffer().first(read.length);
    read.data = buffer;
    if (image_.read_cached(read.offset, buffer)) {
        answer(read);
    } else {
        workers_.start([this, read, buffer] { return image_.read(read.offset, buffer); },
                       [this, read](Result<> result) { answer_io(read, "read", result); });
    }
    return {};
}

fs::Result<void> Disk::take(const HostDisk::Write& write) {
    TRY(check_range({write.offset, write.data.size()}));
    answer_io(write, "write", image_.write(write.offset, write.data));
    return {};
}

fs::Result<void> Disk::take(const HostDisk::Flush& flush) {
    workers_.start([this] { return image_.flush(); },
                   [this, flush](Result<> result) { answer_io(flush, "flush", result); });
    return {};
}

fs::Result<void> Disk::take(HostDisk::Grant grant) {
    const auto number = leases_.grant(image_, grant.rights, grant.offset, grant.extents);
    if (number == fs::fail(fs::Error::out_of_range)) {
        journal_.report("refused the guest extents outside the image");
    }
    grant.lease = TRY(number);
    answer(std::move(grant));
    return {};
}

// Writes are made on this thread, so none is in flight now.
std::uint64_t Disk::was_written(std::uint64_t lease) {
    const auto found = leases_.find(lease);
    return found != nullptr && std::exchange(found->written, false) ? 1 : 0;
}

fs::Result<void> Disk::take(const HostDisk::Collect& collect) {
    answer(HostDisk::Collect{.written = was_written(collect.lease)});
    return {};
}

fs::Result<void> Disk::take(const HostDisk::Revoke& revoke) {
    when_drained_ = [this, written = was_written(revoke.lease)] {
        answer(HostDisk::Revoke{.written = written});
    };
    leases_.revoke(revoke.lease);
    return {};
}

fs::Result<void> Disk::take(const HostDisk::Measure& measure) {
    answer(HostDisk::Measure{.end = leases_.measure(measure.lease, measure.stops != 0)});
    return {};
}

fs::Result<void> Disk::take(const HostDisk::Bound& bound) {
    if (takes_bound) {
        image_.bound(bound.size);
    }
    answer(bound);
    return {};
}

// A guest that is refused tries again with less, so a lack of space is not yet worth a report.
fs::Result<void> Disk::take(const HostDisk::Resize& resize) {
    const Result<> resized = image_.resize(resize.size);
    if (!resized && (resized.error() == EPERM || is_lack_of_space(resized.error()))) {
        return fs::fail(fs::Error::no_space);
    }
    answer_io(resize, "resize", resized);
    return {};
}

} // namespace proxy
