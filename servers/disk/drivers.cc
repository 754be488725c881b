#include "servers/disk/drivers.h"

#include <task/restart.h>

#include <array>

#include "servers/disk/store.h"

namespace disk {
namespace {

constexpr std::array drivers{&virtio_driver, &ahci_driver, &nvme_driver, &sd_driver};

// Where the disk was found. A successor must not count again: a port that is being reset, its own
// or another server's, looks empty.
struct KeptPlace {
    bool known;
    std::uint16_t address;
    Unit unit;
    Geometry geometry;
};

KeptPlace& kept_place() {
    return *reinterpret_cast<KeptPlace*>(task::keepsake().data());
}

// The disks of one kind, in the order of their indexes.
class Disks {
public:
    explicit Disks(const Driver& driver) : driver_(driver) {}

    Disks(const Driver& driver, const KeptPlace& kept)
        : driver_(driver), controller_(pci::Function{kept.address}), unit_(kept.unit) {}

    // A controller that can't be asked is an error, since skipping it would renumber the rest.
    [[nodiscard]] Attempt<bool> advance() {
        for (Unit from = unit_ + 1;; from = 0) {
            if (controller_) {
                const auto unit = next_disk(from);
                if (!unit) {
                    return problem(format("%s: ", controller_->name().c_str()) + unit.error());
                }
                if (*unit) {
                    unit_ = **unit;
                    return true;
                }
                first_ +=
                    driver_.count_units != nullptr ? TRY(driver_.count_units(*controller_)) : 1;
            }
            do {
                controller_ = scan_.next();
            } while (controller_ && !driver_.drives(*controller_));
            if (!controller_) {
                return false;
            }
        }
    }

    [[nodiscard]] std::uint64_t number() const { return first_ + unit_; }

    [[nodiscard]] std::string place() const {
        return controller_->name() +
               (driver_.next_disk != nullptr ? format(" port %u", unit_) : "");
    }

    [[nodiscard]] Attempt<Found> open(const std::string& name, Waiter& waiter) const {
        auto found = try_open(waiter);
        if (!found) {
            return problem("cannot use " + name + " (" + place() + "): " + found.error());
        }
        kept_place() = {true, controller_->address(), unit_, found->geometry};
        return found;
    }

private:
    [[nodiscard]] Attempt<Found> try_open(Waiter& waiter) const {
        if (!controller_->claim(unit_)) {
            return problem("another server has it");
        }
        waiter.listen_to(controller_->address());
        auto device = TRY(driver_.open(*controller_, unit_, waiter));
        const Geometry geometry = TRY(device->reset());
        TRY(check(geometry));
        if (kept_place().known && geometry != kept_place().geometry) {
            return problem("the disk has changed");
        }
        return Found{place(), std::move(device), geometry, number()};
    }

    [[nodiscard]] Attempt<std::optional<Unit>> next_disk(Unit from) const {
        if (driver_.next_disk != nullptr) {
            return driver_.next_disk(*controller_, from);
        }
        return from == 0 ? std::optional<Unit>{0} : std::nullopt;
    }

    const Driver& driver_;
    pci::Scan scan_;
    std::optional<pci::Function> controller_;
    std::uint64_t first_ = 0; // the number of its unit 0
    Unit unit_ = 0;
};

// The ports of another bus's controllers are closed to this server.
std::string inventory(std::string_view own_bus) {
    std::string list;
    const auto add = [&list](const std::string& item) {
        list += (list.empty() ? "" : ", ") + item;
    };
    for (const Driver* driver : drivers) {
        const std::string bus{driver->bus};
        if (bus == own_bus || driver->next_disk == nullptr) {
            Disks disks{*driver};
            for (unsigned index = 0; disks.advance().value_or(false); ++index) {
                add(format("%s %u (%s)", bus.c_str(), index, disks.place().c_str()));
            }
            continue;
        }
        for (pci::Scan scan; const auto function = scan.next();) {
            if (driver->drives(*function)) {
                add(format("an %s controller (%s)", bus.c_str(), function->name().c_str()));
            }
        }
    }
    return list.empty() ? "no other disk" : list;
}

} // namespace

fs::Bytes kept_by_device() {
    static_assert(sizeof(KeptPlace) <= kept_by_device_size);
    return task::keepsake().subspan(kept_by_device_size, kept_by_device_size);
}

Attempt<std::vector<std::uint64_t>> list_disks(std::string_view bus) {
    std::vector<std::uint64_t> numbers;
    for (const Driver* driver : drivers) {
        for (Disks disks{*driver}; driver->bus == bus && TRY(disks.advance());) {
            numbers.push_back(disks.number());
        }
    }
    return numbers;
}

Attempt<Found> find_disk(std::string_view bus, Wanted wanted, Waiter& waiter) {
    const std::string name = std::string{bus} + (wanted.number ? std::to_string(*wanted.number)
                                                               : format(" disk %lu", wanted.index));
    for (const Driver* driver : drivers) {
        if (driver->bus == bus && kept_place().known) {
            return Disks{*driver, kept_place()}.open(name, waiter);
        }
        Disks disks{*driver};
        for (std::uint64_t seen = 0; driver->bus == bus && TRY(disks.advance()); ++seen) {
            if (wanted.number ? disks.number() == wanted.number : seen == wanted.index) {
                return disks.open(name, waiter);
            }
        }
    }
    return problem("there is no " + name + "; this machine has " + inventory(bus));
}

} // namespace disk
