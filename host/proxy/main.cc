// The proxy of `baklava mount`: FUSE on one side, and on the other a virtual machine that it
// doesn't trust. It knows no on-disk format. docs/appliance.md has the design.
//
//   main, loop        a mount's life; the one thread that has any state
//   session           the kernel's requests, which file_system.h divides up
//   nodes             the names that the kernel knows
//   appliance         the machine: its process, its console, and how long it may take
//   gateway, disk     the two channels to it
//   leases, image     where bytes may be read and written
#include <filesystem>
#include <optional>
#include <set>

#include "host/proxy/background.h"
#include "host/proxy/loop.h"

namespace proxy {
namespace {

constexpr unsigned reader_count = 4;
constexpr int failure = 1;

class Mount {
public:
    Mount(Settings& settings, Journal& journal, Watchers& watchers, Descriptor signals)
        : settings_(settings), journal_(journal), image_(std::move(settings.image)),
          appliance_(settings, image_, readers_, journal),
          system_{image_,   appliance_.leases, appliance_.gateway,
                  readers_, journal,           settings.predictable},
          loop_(appliance_, system_, watchers, std::move(signals)) {}

    // Gives the exit status.
    int run(const std::function<void()>& on_ready) {
        const bool is_up = boot() && attach();
        if (is_up) {
            on_ready();
            loop_.run_until([this] { return loop_.was_signalled() || session_->descriptor() < 0; });
            collect_dirty_pages();
        }
        return std::max(finish(), is_up ? 0 : failure);
    }

private:
    bool boot() {
        const auto root = system_.node(Node::root_id);
        std::optional<Result<>> found;
        system_.gateway.call(
            {{.operation = protocol::gateway_status}, {root}}, [&](const Result<Answer>& answer) {
                found = answer ? learn(*root, answer->attributes) : fail(answer.error());
            });
        loop_.run_until([&] { return found || loop_.was_signalled(); });
        if (!found) {
            appliance_.kill("interrupted");
            loop_.run_until([&] { return found.has_value(); });
        } else if (!*found && appliance_.is_running()) {
            journal_.report("cannot read a directory at the top of the stack: " +
                            describe(found->error()));
        }
        appliance_.end_boot(settings_.memory);
        return found->has_value();
    }

    bool attach() {
        const std::filesystem::path directory(settings_.directory);
        parent_ = Descriptor(open(directory.parent_path().c_str(), O_PATH | O_CLOEXEC));
        try {
            loop_.session = &session_.emplace(system_, settings_);
        } catch (const std::runtime_error& error) {
            journal_.report(error.what());
        }
        return session_.has_value();
    }

    // The paths of the files that a program may have changed through a mapping.
    [[nodiscard]] std::set<std::string> mappable_files() const {
        std::error_code ignored;
        const auto top = std::filesystem::read_symlink(
                             "/proc/self/fd/" + std::to_string(parent_.get()), ignored) /
                         std::filesystem::path(settings_.directory).filename();
        std::set<std::string> paths;
        for (const auto& [number, file] : system_.files) {
            const auto path = file->node->path();
            if (path && fs::includes(file->rights, protocol::right_read | protocol::right_write)) {
                paths.insert(top / *path);
            }
        }
        return paths;
    }

    // An unmount has the kernel write what programs changed through mappings, but a signal doesn't.
    // It takes an fsync of each file, since on FUSE a syncfs doesn't wait for the writes. Another
    // process makes those calls, since one that waits on its own mount can't even be killed.
    void collect_dirty_pages() {
        const std::set<std::string> paths = mappable_files();
        if (paths.empty() || session_->descriptor() < 0 || !appliance_.is_running()) {
            return;
        }
        std::vector<std::string> command{"sync", "--"};
        command.insert(command.end(), paths.begin(), paths.end());
        Process sync(command);
        loop_.run_until(
            [&] {
                static_cast<void>(read_available(sync.errors));
                return !sync.errors.is_open();
            },
            true);
    }

    // The mount goes last, so whoever sees it vanish after a signal finds the volume clean.
    int finish() {
        appliance_.stop();
        loop_.run_until([this] { return !appliance_.is_running() && readers_.idle(); });
        appliance_.serve();
        int status = appliance_.status();
        if (const Result<> flushed = image_.flush(); !flushed) {
            journal_.report("cannot flush the image: " + describe(flushed.error()));
            status = std::max(status, failure);
        }
        image_.close();
        session_.reset();
        return status;
    }

    Settings& settings_;
    Journal& journal_;
    Image image_;
    Workers readers_{reader_count};
    Appliance appliance_;
    FileSystem system_;
    Loop loop_;
    Descriptor parent_; // of the mount point; it may get another path
    std::optional<Session> session_;
};

int serve(Settings settings, Journal& journal) {
    std::optional<Background> background;
    if (!settings.foreground) {
        background.emplace();
    }
    Descriptor signals = take_over_signals();
    must(chdir("/"), "/");
    Watchers watchers(std::move(settings.listener));
    const int status = Mount(settings, journal, watchers, std::move(signals)).run([&] {
        if (background) {
            journal.use_syslog(settings.directory);
            background->detach();
        }
    });
    watchers.tell_end(status, journal.recent());
    return status;
}

} // namespace
} // namespace proxy

int main(int argc, char** argv) {
    proxy::Journal journal;
    try {
        return proxy::serve(proxy::parse_settings(argc, argv), journal);
    } catch (const std::exception& error) {
        journal.report(error.what());
        return proxy::failure;
    }
}
