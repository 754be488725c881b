#include "host/proxy/disk.h"

namespace proxy {

bool Disk::serve() {
    const bool has_request = guest.arrivals(working_ ? 0 : 1) != 0;
    if (has_request) {
        working_ = true;
        take(guest.receive());
    }
    if (answer_when_drained_ && leases_.have_drained()) {
        answer(*std::exchange(answer_when_drained_, {}));
        return true;
    }
    return has_request;
}

void Disk::take(const Request& request) {
    switch (request.operation) {
    case protocol::host_disk_attach:
        leases_.revoke_all();
        answer_when_drained_ = image_.size();
        return;
    case protocol::host_disk_read:
    case protocol::host_disk_write:
        return transfer(request);
    case protocol::host_disk_flush:
        return workers_.start([this] { return image_.flush(); },
                              [this](Result<> result) { answer_io("flush", result); });
    case protocol::host_disk_grant:
        return answer(grant(request));
    case protocol::host_disk_collect:
        return answer(collect(request.lease));
    case protocol::host_disk_revoke:
        answer_when_drained_ = collect(request.lease);
        return leases_.revoke(request.lease);
    default:
        return answer(fs::fail(fs::Error::bad_message));
    }
}

void Disk::transfer(const Request& request) {
    if (request.length > protocol::host_disk_buffer_bytes ||
        !image_.contains({request.offset, request.length})) {
        journal_.report("refused the guest bytes outside the image");
        return answer(fs::fail(fs::Error::out_of_range));
    }
    if (request.operation == protocol::host_disk_write) {
        return answer_io("write",
                         image_.write(request.offset, guest.other_buffer().first(request.length)));
    }
    const fs::Bytes buffer = guest.own_buffer().first(request.length);
    if (image_.read_cached(request.offset, buffer)) {
        return answer(0);
    }
    workers_.start([this, buffer, offset = request.offset] { return image_.read(offset, buffer); },
                   [this](Result<> result) { answer_io("read", result); });
}

fs::Result<std::uint64_t> Disk::grant(const Request& request) {
    if (request.length > protocol::host_disk_buffer_bytes / sizeof(fs::Extent)) {
        return fs::fail(fs::Error::bad_message);
    }
    std::vector<fs::Extent> extents(request.length);
    const fs::Bytes bytes = std::as_writable_bytes(std::span(extents));
    std::ranges::copy(guest.other_buffer().first(bytes.size()), bytes.begin());
    const auto number = leases_.grant(request.rights, request.offset, extents);
    if (number == fs::fail(fs::Error::out_of_range)) {
        journal_.report("refused the guest extents outside the image");
    }
    return number;
}

// Writes are made on this thread, so none is in flight now.
std::uint64_t Disk::collect(std::uint64_t number) {
    const auto lease = leases_.find(number);
    return lease != nullptr && std::exchange(lease->written, false) ? 1 : 0;
}

void Disk::answer(const fs::Result<std::uint64_t>& result) {
    working_ = false;
    guest.post({result ? 0 : std::to_underlying(result.error()), result.value_or(0)});
}

void Disk::answer_io(const char* what, Result<> result) {
    if (result) {
        return answer(0);
    }
    journal_.report(describe_failure(what, result.error()));
    answer(
        fs::fail(is_lack_of_space(result.error()) ? fs::Error::no_space : fs::Error::input_output));
}

} // namespace proxy
