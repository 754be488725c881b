// Reading and writing: in the image itself if one lease covers the request, else through the
// gateway's buffers. A lease is asked for at most once a request, so every request ends.
#include "host/proxy/tree/tree.h"

namespace proxy {

class Tree::Transfer {
public:
    Transfer(Tree& tree, FilePointer file, fs::Rights right, fs::Extent range)
        : tree_(tree), file_(std::move(file)), right_(right), range_(range) {}

    void read(const Then<fs::ConstBytes>& then) const {
        if (is_unleased()) {
            return read_through_guest(then);
        }
        if (!read_here(tree_.shown_size(*file_->node), then)) {
            ask_for_lease([*this, then](std::optional<fs::Offset> size) {
                if (!read_here(size, then)) {
                    read_through_guest(then);
                }
            });
        }
    }

    void write(fs::ConstBytes data, Effect effect, const Then<std::size_t>& then) const {
        const bool must_settle = effect == Effect::last_change && !tree_.parts_.openers.are_held();
        if (!must_settle && write_here(data, then)) {
            return;
        }
        const bool grows = range_.offset + range_.length > file_->node->size;
        // Writes give a hole, or blocks that a snapshot shares, a place that can be leased.
        constexpr unsigned writes_per_asking = 32;
        if (must_settle || grows ||
            (is_unleased() && ++way().unleased_writes % writes_per_asking != 0)) {
            return tree_.write_through_guest(file_, range_.offset, data, effect, then);
        }
        ask_for_lease([*this, kept = std::vector(data.begin(), data.end()), effect, then](auto) {
            if (!write_here(kept, then)) {
                tree_.write_through_guest(file_, range_.offset, kept, effect, then);
            }
        });
    }

private:
    [[nodiscard]] Way& way() const {
        return right_ == protocol::right_read ? file_->reading : file_->writing;
    }

    [[nodiscard]] bool is_unleased() const {
        const fs::Extent& unleased = way().unleased;
        return range_.offset >= unleased.offset &&
               range_.offset - unleased.offset < unleased.length;
    }

    // Null unless it covers that many bytes.
    [[nodiscard]] std::shared_ptr<Lease> lease(std::size_t length) const {
        auto held = way().lease.lock();
        return held && held->allows(right_, range_.offset, range_.offset + length) ? held : nullptr;
    }

    // Calls `then` with the file's size, if the gateway gave it.
    void ask_for_lease(std::function<void(std::optional<fs::Offset>)> then) const {
        // A lease to write has the volume marked dirty.
        const Effect effect = right_ == protocol::right_write ? Effect::bookkeeping : Effect::none;
        tree_.handles_.make(
            {Request::of(Ask::Lease{right_, range_.offset}, effect, {file_->handle})},
            [*this, then = std::move(then)](const Result<Answer>& answer) {
                const auto told = answer ? answer->as<Ask::Lease>() : fail(answer.error());
                if (!told || !tree_.learn(*file_->node, answer->attributes)) {
                    way().unleased = {0, !told && told.error() == ENOTSUP ? fs::max_offset : 0};
                    return then(std::nullopt); // the read or write itself will meet any other error
                }
                way() = {tree_.parts_.leases.find(told->number), told->unleased};
                then(answer->attributes.size);
            });
    }

    // False if the guest is needed.
    [[nodiscard]] bool read_here(std::optional<fs::Offset> size,
                                 const Then<fs::ConstBytes>& then) const {
        const fs::Offset end = size.value_or(fs::max_offset);
        const std::size_t length = std::min(range_.length, end - std::min(end, range_.offset));
        const auto held = lease(length);
        if (length == 0) {
            then(fs::ConstBytes());
        } else if (held != nullptr) {
            read_image(held, length, then);
        }
        return length == 0 || held != nullptr;
    }

    // What the host has cached is read at once. A worker waits for the rest.
    void read_image(const std::shared_ptr<Lease>& held, std::size_t length,
                    const Then<fs::ConstBytes>& then) const {
        const Image& image = held->image;
        const fs::Offset offset = range_.offset;
        const fs::Bytes buffer = fs::Bytes(tree_.read_buffer_).first(length);
        if (held->for_each_piece(offset, buffer, std::bind_front(&Image::read_cached, &image))) {
            return then(buffer);
        }
        const auto own_buffer = std::make_shared_for_overwrite<ReadBuffer>();
        const fs::Bytes bytes = fs::Bytes(*own_buffer).first(length);
        ++held->reads_in_flight;
        tree_.parts_.readers.start(
            [&image, held, bytes, offset] {
                return held->for_each_piece(offset, bytes, std::bind_front(&Image::read, &image));
            },
            [*this, held, bytes, own_buffer, then](Result<> result) {
                --held->reads_in_flight;
                result ? then(bytes) : then(tree_.image_failure("read", result.error()));
            });
    }

    void read_through_guest(const Then<fs::ConstBytes>& then) const {
        const Ask::Read read{range_.offset, range_.length};
        tree_.call({Request::of(read, Effect::none, {file_->handle})}, then,
                   [size = read.size](const Answer& answer) -> Result<fs::ConstBytes> {
                       const fs::ConstBytes data = TRY(answer.as<Ask::Read>()).data;
                       return data.size() <= size ? Result<fs::ConstBytes>(data) : fail(EIO);
                   });
    }

    // False if the guest is needed.
    [[nodiscard]] bool write_here(fs::ConstBytes data, const Then<std::size_t>& then) const {
        const auto held = lease(data.size());
        if (held == nullptr) {
            return false;
        }
        then(tree_.write_image(*file_->node, *held, range_.offset, data));
        return true;
    }

    Tree& tree_;
    FilePointer file_;
    fs::Rights right_;
    fs::Extent range_;
};

std::unexpected<int> Tree::image_failure(const char* verb, int error) const {
    parts_.journal.report(describe_failure(verb, error));
    return fail(is_lack_of_space(error) ? ENOSPC : EIO);
}

Result<std::size_t> Tree::write_image(Node& node, Lease& lease, fs::Offset offset,
                                      fs::ConstBytes data) {
    lease.written = node.outdated = true;
    count_change(node);
    parts_.backlog.note_overwrite();
    const Result<> written =
        lease.for_each_piece(offset, data, std::bind_front(&Image::write, &lease.image));
    return written ? Result<std::size_t>(data.size()) : image_failure("write", written.error());
}

void Tree::write_through_guest(const FilePointer& file, fs::Offset offset, fs::ConstBytes data,
                               Effect effect, const Then<std::size_t>& then) {
    call({Request::of(Ask::Write{offset, data}, effect, {file->handle})}, then,
         [this, file, all = data.size()](const Answer& answer) -> Result<std::size_t> {
             count_change(*file->node);
             const std::uint64_t count = TRY(answer.as<Ask::Write>()).count;
             if (count > all || !learn(*file->node, answer.attributes)) {
                 return fail(EIO);
             }
             return count;
         });
}

void Tree::read(const FilePointer& file, fs::Extent range, Then<fs::ConstBytes> then) {
    if (range.length > read_buffer_.size()) {
        return then(fail(EINVAL));
    }
    if (!read_from_ahead(file, range, then)) {
        Transfer(*this, file, protocol::right_read, range).read(then);
    }
}

void Tree::send(const FilePointer& file, fs::Extent range, const Descriptor& to,
                Then<fs::Offset> then) {
    const auto held = file->reading.lease.lock();
    if (!held || !held->allows(protocol::right_read, range.offset, range.offset + 1)) {
        return then(0);
    }
    const fs::Offset end = std::min(range.offset + range.length, held->map.end());
    ++held->reads_in_flight;
    parts_.readers.start(
        [held, &to, start = range.offset, end]() -> Result<> {
            for (fs::Offset offset = start; offset < end;) {
                fs::Extent piece = held->map.locate(offset).value_or(fs::Extent{});
                piece.length = std::min(piece.length, end - offset);
                offset += TRY(held->image.send(piece, to, offset));
            }
            return {};
        },
        [held, count = end - range.offset, then = std::move(then)](Result<> result) {
            --held->reads_in_flight;
            then(result ? Result<fs::Offset>(count) : fail(result.error()));
        });
}

void Tree::write(const FilePointer& file, fs::Offset offset, fs::ConstBytes data,
                 bool is_from_mapping, Then<std::size_t> then) {
    const Transfer transfer(*this, file, protocol::right_write, {offset, data.size()});
    if (!is_from_mapping) {
        return offset >= file->node->size ? append(file, offset, data, then)
                                          : transfer.write(data, Effect::change, then);
    }
    // Linux would take a part of a mapping's pages for all of them.
    transfer.write(data, Effect::last_change,
                   [this, all = data.size(), then](const Result<std::size_t>& count) {
                       parts_.backlog.has_lost_pages |= count != all;
                       then(!count || *count == all ? count : fail(EIO));
                   });
}

} // namespace proxy
