#include "host/proxy/machine/appliance.h"

#include "host/proxy/machine/guest_memory.h"

namespace proxy {
namespace {

// Checking a large volume is many disk requests and no answer. This bounds even that.
constexpr int patiences_without_answer = 40;

// The proxy looks more often than this while it waits, so more is time in which it was stopped too.
constexpr Clock::duration longest_step = std::chrono::seconds(1);

std::string in_seconds(Clock::duration time) {
    return std::to_string(std::chrono::floor<std::chrono::seconds>(time).count()) + " s";
}

} // namespace

Appliance::Appliance(Settings& settings, Image& image, Backlog& backlog, Workers& workers,
                     Journal& journal)
    : gateway(map_channel<channel::GatewayMemory>(settings.memory, settings.gateway.offset),
              std::move(settings.gateway.doorbell), backlog, journal),
      image_(image), journal_(journal), patience_(settings.patience),
      console_(journal, settings.verbose, settings.explainer), emulator_(settings.command) {
    const auto add_disk = [&](Image& its_image, std::uint64_t offset) -> Disk& {
        Descriptor doorbell(
            must(fcntl(settings.disk.doorbell.get(), F_DUPFD_CLOEXEC, 0), "a doorbell"));
        return disks_.emplace_back(map_channel<channel::DiskMemory>(settings.memory, offset),
                                   std::move(doorbell), its_image, leases, workers, journal);
    };
    if (settings.disk.doorbell.is_open()) {
        add_disk(image, settings.disk.offset).takes_bound = settings.grows;
    }
    for (LowerImage& lower : settings.lower_images) {
        add_disk(lower_images_.emplace_back(std::move(lower.file), ""), lower.offset);
    }
    settings.for_command.clear(); // one of them holds the passphrase
}

std::string Appliance::end_boot(const Descriptor& memory) {
    is_watched_ = true;
    for (Disk& disk : disks_) {
        disk.takes_bound = false;
    }
    hear_out();
    release_zeros(memory, emulator_);
    std::string log = std::exchange(console_.boot_log, {}).value_or("");
    return !is_running_ && status() == failed_status ? log : "";
}

// A pipe holds no more than this, so a guest that keeps talking doesn't keep the proxy here.
void Appliance::hear_out() {
    for (int reads = 0; reads < 16; ++reads) {
        console_.feed(read_available(emulator_.output));
    }
}

bool Appliance::serve() {
    if (is_running_ && image_.is_spoiled()) {
        kill("another program has written to the image, so nothing more is written to it");
    }
    if (!is_running_) {
        return gateway.serve();
    }
    try {
        const std::uint64_t progress = gateway.progress();
        bool has_used_disk = false;
        for (Disk& disk : disks_) {
            has_used_disk = disk.serve() || has_used_disk;
        }
        const bool has_used_gateway = gateway.serve();
        watch(gateway.progress() != progress, has_used_disk);
        return has_used_disk || has_used_gateway;
    } catch (const Breach& breach) {
        kill(std::string("the guest is not to be believed: ") + breach.what());
        return true;
    }
}

void Appliance::watch(bool has_answered, bool has_used_disk) {
    if (has_answered || !is_watched_ || !is_awaited()) {
        without_answer_ = without_progress_ = {};
        last_look_.reset();
        return;
    }
    const Clock::time_point now = Clock::now();
    const Clock::duration step = std::min(now - last_look_.value_or(now), longest_step);
    last_look_ = now;
    without_answer_ += step;
    without_progress_ += step;
    if (has_used_disk || std::ranges::any_of(disks_, &Disk::is_working)) {
        without_progress_ = {};
        without_answer_ = runs_command ? Clock::duration() : without_answer_;
    }
    if (without_progress_ > patience_ || without_answer_ > patiences_without_answer * patience_) {
        kill("the guest has not answered for " + in_seconds(without_answer_));
    }
}

std::array<int, Appliance::descriptor_count> Appliance::descriptors() const {
    if (!is_running_) {
        return {-1, -1, -1, -1};
    }
    return {gateway.guest.doorbell(), disks_.empty() ? -1 : disks_.front().guest.doorbell(),
            emulator_.errors.get(), emulator_.output.get()};
}

void Appliance::handle(std::span<const pollfd, descriptor_count> events) {
    if (events[0].revents != 0) {
        gateway.guest.silence_doorbell();
    }
    if (events[1].revents != 0) {
        disks_.front().guest.silence_doorbell();
    }
    if (events[2].revents != 0) {
        console_.feed_emulator_errors(read_available(emulator_.errors));
    }
    if (events[3].revents == 0) {
        return;
    }
    console_.feed(read_available(emulator_.output));
    if (console_.end && (is_stopping_ || !is_watched_)) {
        end();
    } else if (console_.end || !emulator_.output.is_open()) {
        kill("the guest has ended unexpectedly");
        console_.feed_emulator_errors(read_available(emulator_.errors));
        console_.report_last_words();
    }
}

void Appliance::set_poll_time(std::chrono::microseconds time) {
    gateway.guest.set_poll_time(time);
    for (Disk& disk : disks_) {
        disk.guest.set_poll_time(time);
    }
}

void Appliance::begin_nap() {
    gateway.guest.begin_nap();
    for (Disk& disk : disks_) {
        disk.guest.begin_nap();
    }
}

void Appliance::end_nap() {
    gateway.guest.end_nap();
    for (Disk& disk : disks_) {
        disk.guest.end_nap();
    }
}

// The gateway's exit status carries its answer.
void Appliance::stop() {
    is_stopping_ = true;
    gateway.send(Request::of(Ask::Stop{}));
    gateway.close();
}

void Appliance::kill(std::string_view reason) {
    journal_.report_end(reason);
    console_.end.reset();
    end();
}

void Appliance::end() {
    is_running_ = false;
    emulator_.kill();
    leases.revoke_all();
    gateway.abandon();
}

int Appliance::status() const {
    if (!console_.end || console_.end->status > failed_status) {
        return crashed_status;
    }
    return console_.end->clean && is_stopping_ ? console_.end->status : failed_status;
}

} // namespace proxy
