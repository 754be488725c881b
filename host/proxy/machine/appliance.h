// The virtual machine, as the rest of the proxy sees it: a gateway that answers every call.
//
// If the guest dies, breaks the rules of a channel or keeps a call waiting too long, it is killed,
// and the answer to every call is EIO from then on.
#pragma once

#include <poll.h>

#include <deque>

#include "host/proxy/machine/console.h"
#include "host/proxy/machine/disk.h"
#include "host/proxy/machine/gateway.h"

namespace proxy {

class Appliance {
public:
    // Starts it.
    Appliance(Settings& settings, Image& image, Backlog& backlog, Workers& workers,
              Journal& journal);

    // Does what the rings ask for, and says whether there was anything.
    bool serve();

    // What to poll, and what to do with the result.
    static constexpr std::size_t descriptor_count = 4;
    [[nodiscard]] std::array<int, descriptor_count> descriptors() const;
    void handle(std::span<const pollfd, descriptor_count> events);

    void set_poll_time(std::chrono::microseconds time);

    // While the proxy sleeps, the guest rings a doorbell with each message.
    void begin_nap();
    void end_nap();

    // From now on it may keep nobody waiting. A boot may take its time, to derive a key. All that
    // it has said so far is passed on. Gives the log if the guest has refused to boot.
    std::string end_boot(const Descriptor& memory);

    // Has it flush and shut down.
    void stop();
    void kill(std::string_view reason);

    [[nodiscard]] bool is_running() const { return is_running_; }
    [[nodiscard]] bool is_awaited() const {
        return is_running_ && (is_stopping_ || !gateway.idle());
    }

    // Once it has ended: as for `baklava run`.
    [[nodiscard]] int status() const;
    static constexpr int failed_status = 1;
    static constexpr int crashed_status = 3;

    Leases leases;
    Gateway gateway;
    bool runs_command = false; // one of a format's own, which may use the disk for any time

private:
    void watch(bool has_answered, bool has_used_disk);
    void hear_out();
    void end();

    const Image& image_;
    Journal& journal_;
    const Clock::duration patience_;
    std::deque<Image> lower_images_;
    std::deque<Disk> disks_; // the first is that of `image_`, and hears the doorbell for all
    Console console_;
    Process emulator_;
    bool is_running_ = true;
    bool is_watched_ = false;
    bool is_stopping_ = false;
    std::optional<Clock::time_point> last_look_; // while it keeps the proxy waiting
    Clock::duration without_progress_{};
    Clock::duration without_answer_{};
};

} // namespace proxy
