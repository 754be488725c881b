// A real disk, as one file. Its size is fixed, unless QEMU's host says that it `grows`.
//
//   main      the file interface
//   store     bytes to sectors; what errors and resets mean for a flush
//   queue     many commands in flight, on a device that can
//   drivers   finds the disk, through pci, and gives a Device: virtio, ahci or nvme
//
// A device reaches this server's own buffer, and pages that a client has lent it through the root
// task. No client names an address, so none can aim its DMA.
//
// The server holds no data, so its death loses none: a sound device keeps its write cache through a
// reset. It is `unsynced` only while it knows of a loss that it has yet to report.
#include <task/memory.h>
#include <task/restart.h>
#include <task/task.h>

#include "libfs/server/object.h"
#include "libfs/server/options.h"
#include "servers/disk/drivers.h"
#include "servers/disk/facts.h"
#include "servers/disk/queue.h"
#include "servers/disk/store.h"
#include "servers/disk/usb.h"

namespace disk {
namespace {

constexpr std::int64_t default_timeout_seconds = 30;

class File final : public fs::Object, private fs::TransferQueue {
public:
    File(Found found, bool read_only, fs::Offset image_bytes, bool grows)
        : device_(std::move(found.device)),
          store_(*device_, found.geometry, read_only, task::report) {
        if (grows) {
            // The keepsake's start is drivers.cc's.
            auto& growth = *reinterpret_cast<Growth*>(task::keepsake().last(sizeof(Growth)).data());
            growth = task::is_restart() ? growth : Growth{image_bytes, image_bytes, image_bytes};
            store_.grow_with(growth);
        } else {
            store_.end_with_image(image_bytes);
        }
        if (task::is_restart()) {
            store_.inherit_unflushed();
        }
    }

    // Tells this disk from one that an operator has opened under the same name before.
    std::uint64_t generation = 0;

    fs::Result<fs::Attributes> attributes() override {
        fs::Attributes attributes{};
        attributes.kind = protocol::kind_file;
        attributes.flags = store_.read_only() ? protocol::attribute_read_only : 0;
        attributes.size = attributes.allocated = store_.size();
        attributes.block_size = store_.sector_size();
        attributes.identity = 1;
        attributes.generation = generation;
        return attributes;
    }

    fs::Result<fs::VolumeStatus> volume() override {
        if (device_->is_gone()) { // which is how a client tells that from a bad sector
            return fs::fail(fs::Error::input_output);
        }
        fs::VolumeStatus status{};
        status.flags = store_.read_only() ? protocol::volume_read_only : 0;
        status.block_size = store_.sector_size();
        status.blocks = store_.size() / store_.sector_size();
        return status;
    }

    fs::Result<fs::ConstBytes> view(fs::Offset offset, fs::Bytes buffer,
                                    fs::Mode /*mode*/) override {
        return noting_doubt(store_.read(offset, buffer.size()));
    }

    fs::Result<std::size_t> write(fs::Offset offset, fs::ConstBytes data,
                                  fs::Mode /*mode*/) override {
        return noting_doubt(store_.write(offset, data));
    }

    fs::TransferQueue* transfer_queue() override {
        return device_->queued() != nullptr ? this : nullptr;
    }

    fs::Result<void> resize(fs::Offset size) override { return store_.resize(size); }
    fs::Result<void> flush() override { return noting_doubt(store_.flush()); }

    fs::Result<void> stop(bool is_pause) {
        if (const QueuedDevice* queue = device_->queued()) {
            task::log(format("%u in flight at most, %lu bytes in place", queue->most_in_flight(),
                             store_.bytes_in_place()));
        }
        return store_.stop(is_pause);
    }

private:
    void run(std::span<fs::Transfer> transfers) override {
        store_.run(transfers, task::shared_holes);
        task::set_unsynced(store_.in_doubt());
    }
    [[nodiscard]] bool takes_loans() const override { return store_.takes_loans(); }

    template <typename T>
    fs::Result<T> noting_doubt(fs::Result<T> result) const {
        task::set_unsynced(store_.in_doubt());
        return result;
    }

    std::unique_ptr<Device> device_;
    Store store_;
};

class Server final : public fs::Service {
public:
    explicit Server(const fs::Options& options)
        : options_(options),
          limit_(Microseconds(options.number("timeout", default_timeout_seconds)) * second) {}

    fs::Result<void> start(std::vector<fs::Handle> /*below*/) override {
        if (options_.flag("list", false)) {
            return tell_present(options_);
        }
        const std::string_view bus = options_.text("bus").value_or("virtio");
        Wanted wanted{std::uint64_t(options_.number("index", 0)), {}};
        if (options_.text("number")) {
            wanted.number = options_.number("number", 0);
        }
        auto found = bus == "usb" ? find_usb_disk(wanted.number.value_or(0), wanted.index, limit_)
                                  : find_disk(bus, wanted, waiter_);
        if (!found) {
            task::report(found.error());
            return fs::fail(fs::Error::not_found);
        }
        task::log(format("%lu sectors of %lu bytes at %s", found->geometry.sectors,
                         found->geometry.sector_size, found->place.c_str()));
        const fs::Offset image_bytes = options_.number(
            wanted.number ? format("image_bytes_%lu", *wanted.number) : "image_bytes", 0);
        tell_found(options_, *found, image_bytes);
        file_ = std::make_shared<File>(*std::move(found), options_.flag("read_only", false),
                                       image_bytes, options_.flag("grows", false));
        file_->generation = options_.number("serial", 0);
        return {};
    }

    fs::Result<std::shared_ptr<fs::Object>> connect(std::string_view /*label*/,
                                                    std::vector<fs::Handle> /*below*/) override {
        return file_ ? fs::Result<std::shared_ptr<fs::Object>>(file_)
                     : fs::fail(fs::Error::input_output);
    }

    fs::Result<void> stop() override {
        task::log(waiter_.summary());
        return file_ ? file_->stop(options_.flag("brief", false)) : fs::Result<void>();
    }

private:
    fs::Options options_;
    Microseconds limit_;
    Waiter waiter_{limit_};
    std::shared_ptr<File> file_;
};

} // namespace
} // namespace disk

int main(int argc, char** argv) {
    disk::Server server{fs::Options{argc, argv}};
    fs::serve(server);
}
