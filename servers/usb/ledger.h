// Which devices have stayed plugged in, through resets of their ports and restarts of this server.
//
// A reset makes a device look newly plugged in. It gets its old attachment number again only if no
// port was seen to lose it, and if what then turns up in its place has the same fingerprint.
//
// The ledger lies in the keepsake. The server may die between any two stores, so an entry is struck
// out before the port's change is acknowledged, and its number is written last.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <compare>
#include <cstdint>
#include <string>

namespace usb {

// Places sort as a tree is walked: a hub comes just before all that is behind it.
struct Place {
    std::uint16_t controller = 0;        // its PCI address
    std::array<std::uint8_t, 6> ports{}; // from the root's on, then zeros

    friend auto operator<=>(const Place&, const Place&) = default;

    [[nodiscard]] std::size_t depth() const { return ports.size() - std::ranges::count(ports, 0); }
    [[nodiscard]] Place behind(unsigned port) const {
        Place next = *this;
        next.ports[depth()] = std::uint8_t(port);
        return next;
    }
    // Itself too.
    [[nodiscard]] bool leads_to(const Place& other) const {
        return controller == other.controller &&
               std::equal(ports.begin(), ports.begin() + depth(), other.ports.begin());
    }
    [[nodiscard]] std::string name() const;
};

class Ledger {
public:
    struct Entry {
        std::uint64_t attachment; // 0 if the entry is free
        Place place;
        std::uint64_t fingerprint;
        std::uint64_t power_cuts;
        bool is_awaited; // it was reset, and is not back yet
    };

    // Never the same twice, and never 0.
    [[nodiscard]] std::uint64_t next_number() { return ++last_number_; }

    // Null if the ledger is full.
    [[nodiscard]] const Entry* admit(const Place& place, std::uint64_t fingerprint) {
        for (Entry& entry : entries_) {
            if (entry.attachment != 0 && entry.place == place) {
                if (entry.fingerprint == fingerprint) {
                    entry.is_awaited = false;
                    return &entry;
                }
                behind(place, [](Entry& other) { other.attachment = 0; });
            }
        }
        const auto free = std::ranges::find(entries_, 0U, &Entry::attachment);
        if (free == entries_.end()) {
            return nullptr;
        }
        *free = {0, place, fingerprint, 0, false};
        const std::uint64_t number = next_number();
        std::atomic_signal_fence(std::memory_order_seq_cst);
        free->attachment = number;
        return &*free;
    }

    // The port has shown a change, or is empty. A reset looks like that too, but a device that
    // vanishes for a while may have been without power.
    void note_change(const Place& place, bool is_empty) {
        behind(place, [is_empty](Entry& entry) {
            entry.power_cuts += is_empty ? 1 : 0;
            entry.attachment = entry.is_awaited ? entry.attachment : 0;
        });
    }

    // A hub switches its ports off when it is reset.
    void note_reset(const Place& place) {
        behind(place, [&place](Entry& entry) {
            entry.power_cuts += entry.place == place ? 0 : 1;
            entry.is_awaited = true;
        });
    }

    [[nodiscard]] bool awaits_any() const {
        return std::ranges::any_of(
            entries_, [](const Entry& entry) { return entry.attachment != 0 && entry.is_awaited; });
    }

    void give_up() {
        for (Entry& entry : entries_) {
            entry.attachment = entry.is_awaited ? 0 : entry.attachment;
        }
    }

private:
    void behind(const Place& place, auto change) {
        for (Entry& entry : entries_) {
            if (entry.attachment != 0 && place.leads_to(entry.place)) {
                change(entry);
            }
        }
    }

    std::uint64_t last_number_;
    std::array<Entry, 256> entries_;
};

} // namespace usb
