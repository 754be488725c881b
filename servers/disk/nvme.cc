// The first active namespace of an NVMe controller, by NVM Express 1.4: sections 3.1 (registers),
// 4 (queues and page lists) and 7.6 (start and shutdown).
#include "servers/disk/drivers.h"
#include "servers/disk/nvme_formats.h"
#include "servers/disk/queue.h"

namespace disk::nvme {
namespace {

constexpr std::size_t capabilities = 0x00;
constexpr std::size_t interrupt_unmask = 0x10;

constexpr std::size_t configuration = 0x14;
constexpr std::uint32_t enable = 1U << 0;
constexpr unsigned page_order_shift = 7;
constexpr std::uint32_t shut_down_normally = 1U << 14;
constexpr std::uint32_t entry_sizes = 6U << 16 | 4U << 20; // as powers of two

constexpr std::size_t status = 0x1C;
constexpr std::uint32_t ready = 1U << 0;
constexpr std::uint32_t fatal = 1U << 1;
constexpr std::uint32_t shutdown_state = 3U << 2;
constexpr std::uint32_t shutdown_complete = 2U << 2;

constexpr std::size_t admin_queue_sizes = 0x24;
constexpr std::size_t admin_submissions = 0x28;
constexpr std::size_t admin_completions = 0x30;
constexpr std::size_t first_doorbell = 0x1000;

namespace opcode {
constexpr std::uint8_t delete_submission_queue = 0x00;
constexpr std::uint8_t create_submission_queue = 0x01;
constexpr std::uint8_t delete_completion_queue = 0x04;
constexpr std::uint8_t create_completion_queue = 0x05;
constexpr std::uint8_t identify = 0x06;
constexpr std::uint8_t set_features = 0x09;

constexpr std::uint8_t flush = 0x00;
constexpr std::uint8_t write = 0x01;
constexpr std::uint8_t read = 0x02;
} // namespace opcode

enum class Subject : std::uint8_t { name_space = 0, controller = 1 };

constexpr std::uint32_t admin_queue = 0;
constexpr std::uint32_t data_queue = 1;
constexpr std::size_t longest_queue = 64; // fills the smallest page
constexpr std::uint32_t most_namespaces = 1024;
constexpr Microseconds shutdown_limit = 60 * second;
static_assert(4096 % sizeof(PageList) == 0);

// With fewer commands in flight than it has entries, neither queue of a pair can be full.
struct QueuePair {
    DmaMemory submissions{};
    DmaMemory completions{};
    Registers submission_doorbell;
    Registers completion_doorbell;
    std::uint32_t tail = 0; // of the submissions
    std::uint32_t head = 0; // of the completions
    bool phase = true;
};

struct Identity {
    decltype(ControllerIdentity::serial) serial;
    NamespaceName name;
    std::uint32_t name_space;
};

class Nvme final : public QueuedDevice {
public:
    Nvme(const pci::Function& function, Waiter& waiter) : function_(function), waiter_(waiter) {}

    Attempt<> map() {
        registers_ = TRY(function_.map(0, 0, first_doorbell));
        capabilities_ = {registers_.read_pair(capabilities)};
        const std::size_t page = capabilities_.page_size();
        if (!capabilities_.has_block_commands() || page > buffer_size ||
            capabilities_.longest_queue() < 2) {
            return problem(format("its capabilities, %#lx, don't fit a disk", capabilities_.raw));
        }
        queue_size_ = std::uint32_t(std::min(capabilities_.longest_queue(), longest_queue));
        const std::size_t stride = capabilities_.doorbell_stride();
        const Registers doorbells = TRY(function_.map(0, first_doorbell, 4 * stride));
        for (const std::uint32_t id : {admin_queue, data_queue}) {
            queues_[id].submissions = TRY(allocate_dma(page));
            queues_[id].completions = TRY(allocate_dma(page));
            queues_[id].submission_doorbell = doorbells.from(2 * id * stride);
            queues_[id].completion_doorbell = doorbells.from((2 * id + 1) * stride);
        }
        identify_data_ = TRY(allocate_dma(page));
        page_lists_ = TRY(allocate_dma(queue_size_ * sizeof(PageList)));
        data_ = TRY(allocate_dma(buffer_size));
        return {};
    }

    Attempt<Geometry> reset() override {
        TRY(disable());
        TRY(start());
        const auto controller =
            parse_controller(*TRY(identify(Subject::controller, 0)), capabilities_.page_size());
        Geometry geometry = TRY(find_namespace(controller.last_namespace));
        const NamespaceName name = name_of_namespace(laid_out_as<IdentifyData>(identify_data_));
        TRY(binding_.confirm(Identity{controller.serial, name, namespace_}));
        geometry.largest_transfer = controller.largest_transfer;
        model_ = controller.model;
        sector_size_ = geometry.sector_size;
        set_limits(geometry, queue_size_ - 1, true);
        TRY(create_data_queues());
        return geometry;
    }

    [[nodiscard]] std::string model() const override { return model_; }
    [[nodiscard]] bool is_gone() const override { return binding_.has_ended(); }
    fs::Bytes buffer() override { return data_.bytes; }
    [[nodiscard]] std::uint64_t buffer_address() const override { return data_.physical; }
    [[nodiscard]] bool reaches_loans() const override { return true; }

    Attempt<> shut_down() override {
        // The notice is what matters, so it is given even if the queues won't go.
        for (const auto code : {opcode::delete_submission_queue, opcode::delete_completion_queue}) {
            if (!administer({.opcode = code, .arguments = {data_queue}})) {
                break;
            }
        }
        registers_.set(configuration, shut_down_normally);
        if (!poll(shutdown_limit, [this] {
                return (registers_.read(status) & shutdown_state) == shutdown_complete;
            })) {
            return problem("the controller does not shut down");
        }
        return {};
    }

private:
    void prepare(unsigned slot, const Command& command, std::uint64_t address) override {
        Submission& entry = next_entry(queues_[data_queue]);
        entry = {.opcode = opcode::flush, .id = std::uint16_t(slot), .name_space = namespace_};
        if (command.operation != Operation::flush) {
            entry.opcode = command.operation == Operation::read ? opcode::read : opcode::write;
            entry.pages =
                page_pointers(address, command.count * sector_size_, capabilities_.page_size(),
                              (&laid_out_as<PageList>(page_lists_))[slot],
                              page_lists_.physical + slot * sizeof(PageList));
            entry.arguments = {std::uint32_t(command.sector), std::uint32_t(command.sector >> 32),
                               std::uint32_t(command.count - 1)};
        }
    }

    Ended advance(Slots fresh, Slots busy) override {
        return advance(queues_[data_queue], fresh, busy);
    }

    [[nodiscard]] bool await_status(std::uint32_t bits, bool wanted) const {
        return poll(capabilities_.ready_limit(),
                    [&] { return registers_.any(status, bits) == wanted; });
    }

    Attempt<> disable() const {
        if (registers_.any(configuration, enable)) {
            // Disabling a controller that is still starting has no defined result.
            static_cast<void>(await_status(ready | fatal, true));
            registers_.clear(configuration, enable);
        }
        if (!await_status(ready, false)) {
            return problem("the controller does not reset");
        }
        return {};
    }

    Attempt<> start() {
        for (QueuePair& queue : queues_) {
            std::ranges::fill(queue.completions.bytes, std::byte{0});
            queue.tail = queue.head = 0;
            queue.phase = true;
        }
        function_.enable();
        registers_.write(admin_queue_sizes, (queue_size_ - 1) << 16 | (queue_size_ - 1));
        registers_.write_pair(admin_submissions, queues_[admin_queue].submissions.physical);
        registers_.write_pair(admin_completions, queues_[admin_queue].completions.physical);
        registers_.write(configuration, entry_sizes | capabilities_.page_order()
                                                          << page_order_shift);
        registers_.set(configuration, enable);
        if (!await_status(ready, true) || registers_.any(status, fatal)) {
            return problem("the controller does not start");
        }
        if (waiter_.interrupt().kind() != Interrupt::Kind::msi_x) { // which forbids this register
            registers_.write(interrupt_unmask, 1);
        }
        return {};
    }

    Attempt<const IdentifyData*> identify(Subject subject, std::uint32_t name_space) {
        TRY(administer({.opcode = opcode::identify,
                        .name_space = name_space,
                        .pages = {identify_data_.physical},
                        .arguments = {std::uint32_t(subject)}}));
        return &laid_out_as<IdentifyData>(identify_data_);
    }

    // After a reset, only the same namespace will do. Its data stays in identify_data_.
    Attempt<Geometry> find_namespace(std::uint32_t highest) {
        const std::uint32_t last =
            namespace_ != 0 ? namespace_ : std::min(highest, most_namespaces);
        for (std::uint32_t id = std::max(namespace_, 1U); id <= last; ++id) {
            const IdentifyData* data = TRY(identify(Subject::name_space, id));
            if (const auto geometry = TRY(parse_namespace(*data))) {
                namespace_ = id;
                return *geometry;
            }
        }
        return problem("it has no active namespace");
    }

    Attempt<> create_data_queues() {
        constexpr std::uint32_t number_of_queues = 7, one_of_each = 0;
        constexpr std::uint32_t contiguous = 1, interrupts = 2;
        const QueuePair& queue = queues_[data_queue];
        const std::uint32_t size_and_id = (queue_size_ - 1) << 16 | data_queue;
        TRY(administer(
            {.opcode = opcode::set_features, .arguments = {number_of_queues, one_of_each}}));
        TRY(administer({.opcode = opcode::create_completion_queue,
                        .pages = {queue.completions.physical},
                        .arguments = {size_and_id, contiguous | interrupts}}));
        return administer({.opcode = opcode::create_submission_queue,
                           .pages = {queue.submissions.physical},
                           .arguments = {size_and_id, data_queue << 16 | contiguous}});
    }

    Attempt<> administer(const Submission& entry) {
        next_entry(queues_[admin_queue]) = entry; // whose ID is slot 0
        const Ended ended = advance(queues_[admin_queue], 1, 1);
        if (ended.done == 0) {
            return problem(format("admin command %#x %s", entry.opcode,
                                  ended.failed != 0 ? "failed" : "was not completed"));
        }
        return {};
    }

    Submission& next_entry(QueuePair& queue) const {
        Submission& entry = (&laid_out_as<Submission>(queue.submissions))[queue.tail];
        queue.tail = queue.tail + 1 == queue_size_ ? 0 : queue.tail + 1;
        return entry;
    }

    Ended advance(QueuePair& queue, Slots fresh, Slots busy) {
        if (fresh != 0) {
            queue.submission_doorbell.write(0, queue.tail);
        }
        const volatile Completion* completions = &laid_out_as<Completion>(queue.completions);
        const auto answered = [&] {
            return ((completions[queue.head].status & 1) != 0) == queue.phase;
        };
        static_cast<void>(
            waiter_.until([&] { return answered() || registers_.any(status, fatal); }));
        Ended ended{.rest_lost = !answered()};
        while (answered()) {
            const volatile Completion& completion = completions[queue.head];
            const unsigned id = completion.id;
            const Slots slot = id < max_depth ? busy & Slots{1} << id : 0;
            if (slot == 0) { // nothing that it has said can be believed
                return {.rest_lost = true};
            }
            busy &= ~slot;
            (completion.status >> 1 != 0 ? ended.failed : ended.done) |= slot;
            if (++queue.head == queue_size_) {
                queue.head = 0;
                queue.phase = !queue.phase;
            }
        }
        if (!ended.rest_lost) {
            queue.completion_doorbell.write(0, queue.head); // which also drops the interrupt
        }
        return ended;
    }

    pci::Function function_;
    Waiter& waiter_;
    Binding& binding_ = kept_by_device<Binding>();
    Registers registers_;
    Capabilities capabilities_{};
    std::array<QueuePair, 2> queues_;
    std::string model_;
    DmaMemory identify_data_{}, page_lists_{}, data_{};
    std::uint32_t queue_size_ = 0;
    std::uint32_t namespace_ = 0;
    std::size_t sector_size_ = 0;
};

bool drives(const pci::Function& function) {
    return function.class_code() == 0x01'08'02;
}

Attempt<std::unique_ptr<Device>> open(const pci::Function& function, Unit /*unit*/,
                                      Waiter& waiter) {
    auto device = std::make_unique<Nvme>(function, waiter);
    TRY(device->map());
    return device;
}

} // namespace
} // namespace disk::nvme

const disk::Driver disk::nvme_driver{"nvme", nvme::drives, nullptr, nvme::open};
