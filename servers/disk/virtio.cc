// virtio-blk over PCI, by version 1.2 of the OASIS specification: sections 2.7 (split queues),
// 3.1 (initialisation), 4.1 (PCI) and 5.2 (block devices).
#include <array>
#include <bit>
#include <cstddef>

#include "servers/disk/drivers.h"
#include "servers/disk/queue.h"

namespace disk {
namespace {

namespace common {
constexpr std::size_t device_feature_select = 0;
constexpr std::size_t device_feature = 4;
constexpr std::size_t driver_feature_select = 8;
constexpr std::size_t driver_feature = 12;
constexpr std::size_t device_status = 20;
constexpr std::size_t config_generation = 21;
constexpr std::size_t queue_select = 22;
constexpr std::size_t queue_size = 24;
constexpr std::size_t queue_vector = 26;
constexpr std::size_t queue_enable = 28;
constexpr std::size_t queue_notify_offset = 30;
constexpr std::size_t queue_descriptors = 32;
constexpr std::size_t queue_driver = 40;
constexpr std::size_t queue_device = 48;
} // namespace common

namespace config {
constexpr std::size_t capacity = 0;
constexpr std::size_t size_max = 8;
constexpr std::size_t block_size = 20;
} // namespace config

namespace status {
constexpr std::uint8_t acknowledge = 1;
constexpr std::uint8_t driver = 2;
constexpr std::uint8_t driver_ok = 4;
constexpr std::uint8_t features_ok = 8;
constexpr std::uint8_t needs_reset = 64;
constexpr std::uint8_t failed = 128;
} // namespace status

namespace feature {
constexpr std::uint64_t size_max = 1U << 1;
constexpr std::uint64_t read_only = 1U << 5;
constexpr std::uint64_t block_size = 1U << 6;
constexpr std::uint64_t flush = 1U << 9;
constexpr std::uint64_t version_1 = 1UL << 32;
constexpr std::uint64_t access_platform = 1UL << 33; // without it, a device ignores the IOMMU
constexpr std::uint64_t order_platform = 1UL << 36;
constexpr std::uint64_t understood =
    size_max | read_only | block_size | flush | version_1 | access_platform | order_platform;
} // namespace feature

enum class Structure : std::uint8_t { common = 1, notify = 2, interrupt = 3, config = 4 };
enum class Request : std::uint32_t { in = 0, out = 1, flush = 4 };

constexpr std::size_t addressing_unit = 512; // whatever the size of a sector
constexpr std::uint16_t longest_queue = 256;
constexpr unsigned slot_descriptors = 3; // a request's header, its bytes and its status
constexpr Microseconds reset_limit = 30 * second;

struct Descriptor {
    static constexpr std::uint16_t has_next = 1;
    static constexpr std::uint16_t device_writes = 2;

    std::uint64_t address;
    std::uint32_t length;
    std::uint16_t flags;
    std::uint16_t next;
};

template <typename Entry>
struct Ring {
    std::uint16_t flags;
    std::uint16_t index;
    std::array<Entry, longest_queue> entries;
    std::uint16_t event;
};

struct Header {
    Request type;
    std::uint32_t reserved;
    std::uint64_t position;
};

struct Used {
    std::uint32_t first_descriptor;
    std::uint32_t length;
};

struct Queue {
    std::array<Descriptor, longest_queue> descriptors;
    Ring<std::uint16_t> available;
    Ring<Used> used;
    std::array<Header, QueuedDevice::max_depth> headers;
    std::array<std::uint8_t, QueuedDevice::max_depth> statuses;
};

class Virtio final : public QueuedDevice {
public:
    Virtio(const pci::Function& function, Waiter& waiter) : function_(function), waiter_(waiter) {}

    Attempt<> map() {
        constexpr unsigned vendor_capability = 9;
        for (const unsigned capability : function_.capabilities(vendor_capability)) {
            const auto type = Structure(function_.read(capability + 3, 1));
            Registers* registers = registers_of(type);
            if (registers == nullptr || registers->present()) {
                continue;
            }
            // A structure may be offered several times, such as once in I/O space.
            *registers =
                function_
                    .map(function_.read(capability + 4, 1), function_.read(capability + 8, 4),
                         function_.read(capability + 12, 4))
                    .value_or(Registers{});
            if (type == Structure::notify) {
                notify_stride_ = function_.read(capability + 16, 4);
            }
        }
        if (!common_.present() || !notify_.present() || !interrupt_.present() ||
            !config_.present()) {
            return problem("it has no virtio 1.0 registers in memory; legacy devices don't work");
        }
        queue_ = TRY(allocate_dma(sizeof(Queue)));
        data_ = TRY(allocate_dma(buffer_size));
        return {};
    }

    Attempt<Geometry> reset() override {
        TRY(shut_down());
        auto geometry = initialize();
        add_status(geometry ? status::driver_ok : status::failed);
        return geometry;
    }

    fs::Bytes buffer() override { return data_.bytes; }
    [[nodiscard]] std::uint64_t buffer_address() const override { return data_.physical; }
    [[nodiscard]] bool reaches_loans() const override { return has(feature::access_platform); }

    Attempt<> shut_down() override {
        common_.write<std::uint8_t>(common::device_status, 0);
        if (!poll(reset_limit, [this] { return device_status() == 0; })) {
            return problem("the device does not reset");
        }
        return {};
    }

private:
    Registers* registers_of(Structure type) {
        switch (type) {
        case Structure::common:
            return &common_;
        case Structure::notify:
            return &notify_;
        case Structure::interrupt:
            return &interrupt_;
        case Structure::config:
            return &config_;
        }
        return nullptr;
    }

    [[nodiscard]] bool has(std::uint64_t feature) const { return (features_ & feature) != 0; }

    [[nodiscard]] std::uint8_t device_status() const {
        return common_.read<std::uint8_t>(common::device_status);
    }

    void add_status(std::uint8_t bit) const {
        common_.write<std::uint8_t>(common::device_status, device_status() | bit);
    }

    Attempt<Geometry> initialize() {
        function_.enable();
        add_status(status::acknowledge);
        add_status(status::driver);
        TRY(negotiate());
        TRY(create_queue());
        const auto generation = [this] {
            return common_.read<std::uint8_t>(common::config_generation);
        };
        Geometry geometry;
        const bool steady = poll(second, [&] {
            const std::uint8_t before = generation();
            geometry = read_configuration();
            return generation() == before;
        });
        if (!steady) {
            return problem("its configuration keeps changing");
        }
        set_limits(geometry, queue_size_ / slot_descriptors, has(feature::flush));
        return geometry;
    }

    Attempt<> negotiate() {
        features_ = 0;
        for (const unsigned half : {0U, 1U}) {
            common_.write(common::device_feature_select, half);
            const std::uint32_t accepted = common_.read(common::device_feature) &
                                           std::uint32_t(feature::understood >> 32 * half);
            common_.write(common::driver_feature_select, half);
            common_.write(common::driver_feature, accepted);
            features_ |= std::uint64_t{accepted} << 32 * half;
        }
        add_status(status::features_ok);
        if (!has(feature::version_1) || (device_status() & status::features_ok) == 0) {
            return problem("it does not agree to the features of virtio 1.0");
        }
        return {};
    }

    Attempt<> create_queue() {
        common_.write<std::uint16_t>(common::queue_select, 0);
        const auto offered = common_.read<std::uint16_t>(common::queue_size);
        queue_size_ = std::bit_floor(std::min(offered, longest_queue));
        if (queue_size_ < slot_descriptors) {
            return problem("its queue is too short for a request");
        }
        laid_out_as<Queue>(queue_) = {};
        offered_ = taken_ = 0;
        common_.write<std::uint16_t>(common::queue_size, queue_size_);
        common_.write_pair(common::queue_descriptors, queue_.physical);
        common_.write_pair(common::queue_driver, queue_.physical + offsetof(Queue, available));
        common_.write_pair(common::queue_device, queue_.physical + offsetof(Queue, used));
        doorbell_ =
            notify_.from(notify_stride_ * common_.read<std::uint16_t>(common::queue_notify_offset));
        if (waiter_.interrupt().kind() == Interrupt::Kind::msi_x) {
            common_.write<std::uint16_t>(common::queue_vector, 0);
            if (common_.read<std::uint16_t>(common::queue_vector) != 0) {
                return problem("it refuses an interrupt for its queue");
            }
        }
        common_.write<std::uint16_t>(common::queue_enable, 1);
        return {};
    }

    Geometry read_configuration() {
        const auto optional = [this](std::uint64_t feature, std::size_t field,
                                     std::size_t otherwise) {
            const std::size_t value = has(feature) ? config_.read(field) : 0;
            return value != 0 ? value : otherwise;
        };
        sector_size_ = optional(feature::block_size, config::block_size, addressing_unit);
        return {.sectors = config_.read_pair(config::capacity) * addressing_unit / sector_size_,
                .sector_size = sector_size_,
                .largest_transfer = optional(feature::size_max, config::size_max, buffer_size),
                .read_only = has(feature::read_only)};
    }

    void prepare(unsigned slot, const Command& command, std::uint64_t address) override {
        auto& queue = laid_out_as<Queue>(queue_);
        auto next = std::uint16_t(slot * slot_descriptors);
        queue.available.entries[offered_++ & (queue_size_ - 1)] = next;
        const auto add = [&](std::uint64_t place, std::size_t length, unsigned flags) {
            const std::uint16_t index = next++;
            queue.descriptors[index] = {place, std::uint32_t(length), std::uint16_t(flags), next};
        };
        const bool reads = command.operation == Operation::read;
        const Request type = command.operation == Operation::flush ? Request::flush
                             : reads                               ? Request::in
                                                                   : Request::out;
        queue.headers[slot] = {type, 0, command.sector * (sector_size_ / addressing_unit)};
        queue.statuses[slot] = 0xFF;
        add(queue_.physical + offsetof(Queue, headers) + slot * sizeof(Header), sizeof(Header),
            Descriptor::has_next);
        if (type != Request::flush) {
            add(address, command.count * sector_size_,
                Descriptor::has_next | (reads ? Descriptor::device_writes : 0));
        }
        add(queue_.physical + offsetof(Queue, statuses) + slot, 1, Descriptor::device_writes);
    }

    Ended advance(Slots fresh, Slots busy) override {
        auto& queue = laid_out_as<Queue>(queue_);
        if (fresh != 0) {
            barrier();
            queue.available.index = offered_;
            doorbell_.write<std::uint16_t>(0, 0);
        }
        const auto answered = [&] {
            barrier();
            const bool has_news = queue.used.index != taken_;
            barrier();
            return has_news;
        };
        const auto drop_interrupt = [this] {
            if (!waiter_.interrupt().is_message()) {
                static_cast<void>(interrupt_.read<std::uint8_t>(0));
            }
        };
        static_cast<void>(waiter_.until([&] {
            drop_interrupt();
            return answered() || (device_status() & status::needs_reset) != 0;
        }));
        drop_interrupt(); // it may have followed the answer
        Ended ended{.rest_lost = !answered()};
        while (answered()) {
            const Used used = queue.used.entries[taken_++ & (queue_size_ - 1)];
            const unsigned number = used.first_descriptor / slot_descriptors;
            const Slots slot = number < max_depth ? busy & Slots{1} << number : 0;
            if (slot == 0) { // nothing that it has said can be believed
                return {.rest_lost = true};
            }
            busy &= ~slot;
            (queue.statuses[number] != 0 ? ended.failed : ended.done) |= slot;
        }
        return ended;
    }

    pci::Function function_;
    Waiter& waiter_;
    Registers common_, notify_, interrupt_, config_, doorbell_;
    DmaMemory queue_{}, data_{};
    std::uint64_t features_ = 0;
    std::size_t notify_stride_ = 0;
    std::size_t sector_size_ = 0;
    std::uint16_t queue_size_ = 0;
    std::uint16_t offered_ = 0; // requests, ever
    std::uint16_t taken_ = 0;   // answers
};

bool drives(const pci::Function& function) {
    constexpr std::uint32_t vendor = 0x1AF4, transitional = 0x1001, modern = 0x1042;
    return function.vendor() == vendor &&
           (function.device() == transitional || function.device() == modern);
}

Attempt<std::unique_ptr<Device>> open(const pci::Function& function, Unit /*unit*/,
                                      Waiter& waiter) {
    auto device = std::make_unique<Virtio>(function, waiter);
    TRY(device->map());
    return device;
}

} // namespace

const Driver virtio_driver{"virtio", drives, nullptr, open};

} // namespace disk
