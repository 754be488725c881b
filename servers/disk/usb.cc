#include "servers/disk/usb.h"

#include <task/memory.h>

#include <algorithm>
#include <cstring>

#include "libfs/driver/link.h"
#include "servers/disk/store.h"

namespace disk {
namespace {

using fs::Error;
using protocol::UsbMedium;

// How long a device may take to show itself after the machine was switched on.
constexpr Microseconds arrival_limit = 3 * second;

Link<protocol::UsbMedia> storage{0};

std::string text_of(std::span<const char> field) {
    return {field.data(), strnlen(field.data(), field.size())};
}

class UsbDisk final : public Device {
public:
    UsbDisk(std::uint64_t serial, Microseconds limit, fs::Bytes buffer)
        : serial_(serial), limit_(limit), buffer_(buffer) {}

    // `usb-storage` resets a device by itself, before it tells of a lost command.
    Attempt<Geometry> reset() override {
        const auto opened =
            storage.call([this](auto media) { return media.open(serial_, limit_ / second); });
        if (!opened) {
            return problem(opened.error() == Error::busy ? "another server has it"
                                                         : "it has been pulled out");
        }
        medium_ = *opened;
        return Geometry{medium_.sectors, medium_.sector_size,
                        std::min(medium_.largest_transfer, buffer_size), medium_.read_only != 0};
    }

    fs::Bytes buffer() override { return buffer_; }

    Outcome execute(const Command& command) override {
        const bool is_flush = command.operation == Operation::flush;
        const fs::Result<void> done = is_gone_ ? fs::fail(Error::stale) : send(command);
        if (done) {
            is_unflushed_ = command.operation == Operation::write || (is_unflushed_ && !is_flush);
            return Outcome::done;
        }
        if (done.error() == Error::busy && reset()) {
            return Outcome::lost;
        }
        if (done.error() != Error::input_output && !std::exchange(is_gone_, true)) {
            task::report("the medium at " + place() + " has been pulled out or changed");
        }
        return is_gone_ && is_flush && !is_unflushed_ ? Outcome::done : Outcome::failed;
    }

    // All is flushed by now, so a disk that won't spin down loses nothing.
    Attempt<> shut_down() override {
        static_cast<void>(storage.call([this](auto media) { return media.spin_down(serial_); }));
        return {};
    }

    Attempt<> pause() override { return {}; }
    [[nodiscard]] bool is_gone() const override { return is_gone_; }

    [[nodiscard]] std::string model() const override { return text_of(medium_.model); }
    [[nodiscard]] std::string place() const { return text_of(medium_.place); }

private:
    fs::Result<void> send(const Command& command) {
        const fs::Bytes bytes = buffer_.first(command.count * medium_.sector_size);
        return storage.call([&](auto media) -> fs::Result<void> {
            if (command.operation == Operation::flush) {
                return media.flush(serial_);
            }
            if (command.operation == Operation::write) {
                return media.write(serial_, command.sector, bytes);
            }
            const auto read = TRY(media.read(serial_, command.sector, command.count, bytes));
            return read.size() == bytes.size() ? fs::Result<void>() : fs::fail(Error::input_output);
        });
    }

    std::uint64_t serial_;
    Microseconds limit_;
    fs::Bytes buffer_;
    UsbMedium medium_{};
    bool is_gone_ = false;
    bool is_unflushed_ = task::is_restart();
};

Attempt<std::uint64_t> serial_at(std::uint64_t index, Microseconds limit) {
    Attempt<std::vector<UsbMedium>> media;
    const auto is_known = [&] { return !(media = list_usb_media(limit)) || index < media->size(); };
    if (!poll(std::min(limit, arrival_limit), is_known, [](auto) { sleep(200 * millisecond); })) {
        std::string others;
        for (std::size_t i = 0; i < media->size(); ++i) {
            others += format("%susb %lu (%s)", i == 0 ? "" : ", ", i, (*media)[i].place);
        }
        return problem(format("there is no usb disk %lu; this machine has ", index) +
                       (others.empty() ? "none" : others));
    }
    const UsbMedium medium = TRY(std::move(media))[index];
    if (medium.serial == 0) {
        return problem(still_starting(medium));
    }
    return medium.serial;
}

} // namespace

std::string still_starting(const UsbMedium& medium) {
    return format("the usb disk at %s is still spinning up", medium.place);
}

Attempt<std::vector<UsbMedium>> list_usb_media(Microseconds limit) {
    std::vector<UsbMedium> buffer(protocol::max_usb_media);
    fs::Result<protocol::UsbMedia::ListReply> listed;
    const auto is_settled = [&] {
        listed = storage.call([&](auto media) { return media.list(buffer); });
        return !listed || listed->is_settled != 0;
    };
    static_cast<void>(
        poll(std::max(limit, 2 * second), is_settled, [](auto) { sleep(100 * millisecond); }));
    if (!listed) {
        return problem("the USB disks cannot be listed");
    }
    buffer.resize(listed->media.size());
    for (UsbMedium& medium : buffer) {
        std::span(medium.place).back() = std::span(medium.model).back() = 0;
    }
    return buffer;
}

Attempt<Found> find_usb_disk(std::uint64_t serial, std::uint64_t index, Microseconds limit) {
    auto& kept = kept_by_device<std::uint64_t>();
    if (kept == 0) {
        kept = serial != 0 ? serial : TRY(serial_at(index, limit));
    }
    const auto buffer = task::allocate(buffer_size);
    if (!buffer) {
        return problem("there is no memory left for a buffer");
    }
    auto device = std::make_unique<UsbDisk>(kept, limit, *buffer);
    const auto geometry = device->reset();
    const auto is_sound = geometry ? check(*geometry) : problem(geometry.error());
    if (!is_sound) {
        return problem("cannot use the usb disk: " + is_sound.error());
    }
    std::string place = device->place();
    return Found{std::move(place), std::move(device), *geometry, kept};
}

} // namespace disk
