// Reading and writing: in the image itself if one lease covers the request, else through the
// gateway's buffers. A lease is asked for at most once a request, so every request ends.
#include "host/proxy/file_system.h"

namespace proxy {
namespace {

struct Transfer {
    fuse_req_t request;
    FileSystem& system;
    std::shared_ptr<OpenFile> file;
    fs::Offset offset;
    std::size_t length;
    bool is_from_mapping = false;

    [[nodiscard]] std::weak_ptr<Lease>& held(fs::Rights right) const {
        return right == protocol::right_read ? file->reading : file->writing;
    }

    // Null unless it covers all the bytes.
    [[nodiscard]] std::shared_ptr<Lease> lease(fs::Rights right) const {
        auto lease = held(right).lock();
        return lease && lease->allows(right, offset, offset + length) ? lease : nullptr;
    }

    void end_at(fs::Offset size) { length = std::min(length, size - std::min(size, offset)); }

    void fail_with(const char* verb, int error) const {
        system.journal.report(describe_failure(verb, error));
        reply_error(is_lack_of_space(error) ? ENOSPC : EIO);
    }

    void reply_error(int error) const {
        system.backlog.has_lost_pages = system.backlog.has_lost_pages || is_from_mapping;
        fuse_reply_err(request, error);
    }
};

// Calls `then` with the file's size, if the gateway gave it.
void ask_for_lease(const Transfer& transfer, fs::Rights right,
                   std::function<void(std::optional<fs::Offset>)> then) {
    const Call call{{.operation = protocol::gateway_lease,
                     .file = transfer.file->number,
                     .rights = right,
                     .offset = transfer.offset}};
    transfer.system.gateway.call(call, [=](const Result<Answer>& answer) {
        if (!answer || !learn(*transfer.file->node, answer->attributes)) {
            transfer.file->leasable = answer || answer.error() != ENOTSUP;
            return then(std::nullopt); // the read or write itself will meet any other error
        }
        transfer.held(right) = transfer.system.leases.find(answer->value);
        then(answer->attributes.size);
    });
}

void reply_bytes(fuse_req_t request, fs::ConstBytes bytes) {
    fuse_reply_buf(request, reinterpret_cast<const char*>(bytes.data()), bytes.size());
}

// What the host has cached is read at once. A worker waits for the rest.
void read_image(const Transfer& transfer, const std::shared_ptr<Lease>& lease) {
    const Image& image = transfer.system.image;
    const fs::Bytes buffer = fs::Bytes(transfer.system.read_buffer).first(transfer.length);
    if (lease->for_each_piece(transfer.offset, buffer,
                              std::bind_front(&Image::read_cached, &image))) {
        return reply_bytes(transfer.request, buffer);
    }
    const auto own_buffer = std::make_shared_for_overwrite<ReadBuffer>();
    const fs::Bytes bytes = fs::Bytes(*own_buffer).first(transfer.length);
    ++lease->reads_in_flight;
    transfer.system.readers.start(
        [&image, lease, bytes, offset = transfer.offset] {
            return lease->for_each_piece(offset, bytes, std::bind_front(&Image::read, &image));
        },
        [transfer, lease, bytes, own_buffer](Result<> result) {
            --lease->reads_in_flight;
            result ? reply_bytes(transfer.request, bytes)
                   : transfer.fail_with("read", result.error());
        });
}

// False if the guest is needed.
bool read_here(Transfer transfer, std::optional<fs::Offset> size) {
    if (size) {
        transfer.end_at(*size);
    }
    if (transfer.length == 0) {
        reply_bytes(transfer.request, {});
        return true;
    }
    const auto lease = transfer.lease(protocol::right_read);
    if (lease != nullptr) {
        read_image(transfer, lease);
    }
    return lease != nullptr;
}

void read_through_guest(const Transfer& transfer) {
    const Call call{{.operation = protocol::gateway_read,
                     .file = transfer.file->number,
                     .offset = transfer.offset,
                     .size = transfer.length}};
    transfer.system.ask(transfer.request, call, [transfer](const Answer& answer) -> Result<> {
        if (answer.bytes.size() > transfer.length) {
            return fail(EIO);
        }
        reply_bytes(transfer.request, answer.bytes);
        return {};
    });
}

std::optional<fs::Offset> shown_size(const Transfer& transfer) {
    const auto attributes = transfer.system.gateway.shown(*transfer.file->node);
    return attributes ? std::optional(attributes->size) : std::nullopt;
}

void on_read(fuse_req_t request, fuse_ino_t /*id*/, std::size_t length, off_t offset,
             fuse_file_info* info) {
    FileSystem& system = FileSystem::of(request);
    if (length > system.read_buffer.size()) { // more than the session allows
        return void(fuse_reply_err(request, EINVAL));
    }
    const Transfer transfer{request, system, system.file(*info), fs::Offset(offset), length};
    if (!transfer.file->leasable) {
        return read_through_guest(transfer);
    }
    if (!read_here(transfer, shown_size(transfer))) {
        ask_for_lease(transfer, protocol::right_read, [transfer](std::optional<fs::Offset> size) {
            if (!read_here(transfer, size)) {
                read_through_guest(transfer);
            }
        });
    }
}

// False if the guest is needed.
bool write_here(const Transfer& transfer, fs::ConstBytes data) {
    const auto lease = transfer.lease(protocol::right_write);
    if (lease == nullptr) {
        return false;
    }
    lease->written = transfer.file->node->outdated = true;
    ++transfer.system.changes;
    transfer.system.backlog.note_overwrite();
    const Result<> result = lease->for_each_piece(
        transfer.offset, data, std::bind_front(&Image::write, &transfer.system.image));
    result ? void(fuse_reply_write(transfer.request, data.size()))
           : transfer.fail_with("write", result.error());
    return true;
}

void write_through_guest(const Transfer& transfer, std::vector<std::byte> data) {
    Call call{.request = {.operation = protocol::gateway_write,
                          .file = transfer.file->number,
                          .offset = transfer.offset},
              .data = std::move(data),
              .is_alone = transfer.is_from_mapping};
    transfer.system.gateway.call(std::move(call), [transfer](const Result<Answer>& answer) {
        if (!answer) {
            return transfer.reply_error(answer.error());
        }
        ++transfer.system.changes;
        // The kernel would take a part of a mapping's pages for all of them.
        const bool is_short = transfer.is_from_mapping && answer->value < transfer.length;
        if (is_short || answer->value > transfer.length ||
            !learn(*transfer.file->node, answer->attributes)) {
            return transfer.reply_error(EIO);
        }
        fuse_reply_write(transfer.request, answer->value);
    });
}

void on_write(fuse_req_t request, fuse_ino_t /*id*/, const char* text, std::size_t length,
              off_t offset, fuse_file_info* info) {
    FileSystem& system = FileSystem::of(request);
    const Transfer transfer{
        request, system, system.file(*info), fs::Offset(offset), length, info->writepage != 0};
    const fs::ConstBytes data = std::as_bytes(std::span(text, length));
    const bool must_settle = transfer.is_from_mapping && !system.openers.are_held();
    if (!must_settle && write_here(transfer, data)) {
        return;
    }
    std::vector<std::byte> kept(data.begin(), data.end());
    const bool grows = transfer.offset + length > shown_size(transfer).value_or(fs::max_offset);
    if (must_settle || grows || !transfer.file->leasable) {
        return write_through_guest(transfer, std::move(kept));
    }
    ask_for_lease(transfer, protocol::right_write, [transfer, kept](auto /*size*/) {
        if (!write_here(transfer, kept)) {
            write_through_guest(transfer, kept);
        }
    });
}

} // namespace

void add_byte_operations(fuse_lowlevel_ops& operations) {
    operations.read = on_read;
    operations.write = on_write;
}

} // namespace proxy
