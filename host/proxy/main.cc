// The proxy of `baklava mount`, `get`, `put` and the like: FUSE or a folder on one side, and on the
// other a virtual machine that it doesn't trust. It knows no on-disk format.
// docs/internals/appliance.md has the design.
//
//   main         a mount's life
//   core, loop   the machine's life; the one thread that has any state
//   fuse/        the kernel's requests, and
//   copy/        copies to and from a folder, which are the two faces of
//   tree/        the nodes, what is cached of them, and the operations on them
//   operators    a format's own commands, beside a mount or in place of any face
//   machine/     the guest: its process, its console, its two channels, and how long it may take
//   image/       where bytes may be read and written, what the image still lacks, and who must wait
//   system/      descriptors, processes, threads and messages
#include <filesystem>
#include <optional>
#include <set>

#include "host/proxy/background.h"
#include "host/proxy/copy/copy.h"

namespace proxy {
namespace {

constexpr int failure = Appliance::failed_status;

// How long an opener of the mounted image is held up for it to be made whole.
constexpr std::chrono::seconds longest_hold{3};

struct Ending {
    int status = 0;
    bool is_harmless = false; // the machine has failed, but is known to have stored every change
};

class Mount : Core {
public:
    Mount(Settings& settings, Journal& journal, Watchers& watchers, Descriptor signals)
        : Core(settings, journal, watchers, std::move(signals)) {}

    Ending run(const std::function<void()>& on_ready) {
        claim_device();
        if (!boot() || !attach()) {
            return {std::max(finish().status, failure)};
        }
        static_cast<void>(journal_.take_news()); // `mount` itself has said all that
        settings_.again.give_up();
        on_ready();
        operators_.session = loop_.session;
        loop_.operators = &operators_;
        while (!is_over()) {
            loop_.run_until([this] { return is_over() || openers_.is_one_waiting(); });
            let_opener_in();
        }
        loop_.operators = nullptr;
        collect_dirty_pages();
        return finish();
    }

private:
    [[nodiscard]] bool is_over() const {
        return loop_.was_signalled() || session_->descriptor() < 0;
    }

    // Keeps Linux from mounting it too.
    void claim_device() {
        if (settings_.is_device_ours) {
            claim_ =
                Descriptor(must(open(image_.file().path().c_str(), O_RDONLY | O_EXCL | O_CLOEXEC),
                                settings_.source.c_str()));
        }
    }

    // Without an image nothing outlasts the mount, and its top is the user's, as a tmpfs's is.
    void give_top_to_user() {
        const Node& top = *tree_.root();
        if (!image_.file().is_open() && top.stores(protocol::field_owner) && top.owner == 0 &&
            getuid() != 0) {
            const Ask::Change change{.mask = protocol::field_owner | protocol::field_group,
                                     .values = {.modified = protocol::time_keep,
                                                .accessed = protocol::time_keep,
                                                .owner = getuid(),
                                                .group = getgid()}};
            tree_.change(tree_.root(), nullptr, change, [](const auto& /*may be refused*/) {});
        }
    }

    bool attach() {
        give_top_to_user();
        loop_.session = &session_.emplace(tree_, settings_);
        if (!session_->check_options(journal_)) {
            return false;
        }
        const std::filesystem::path directory(settings_.directory);
        parent_ = Descriptor(open(directory.parent_path().c_str(), O_PATH | O_CLOEXEC));
        claim_.close();
        if (settings_.is_device_ours && session_->mount(&image_.file())) {
            openers_.note_that_umount_waits();
            return true;
        }
        claim_device();
        if (session_->mount(nullptr)) {
            return true;
        }
        journal_.report("cannot mount at " + settings_.directory + settings_.hint);
        return false;
    }

    // Once the mount is over, the opener waits until the image is closed.
    void let_opener_in() {
        const auto is_answered = std::make_shared<bool>(is_over() || backlog_.is_whole());
        if (!*is_answered) {
            tree_.settle([=](const Result<>&) { *is_answered = true; });
        }
        const Clock::time_point deadline = Clock::now() + longest_hold;
        loop_.run_until([&] { return *is_answered || is_over() || Clock::now() > deadline; }, true);
        if (!is_over()) {
            openers_.let_in();
        }
    }

    // The paths of the files that a program may have changed through a mapping.
    [[nodiscard]] std::set<std::string> mappable_files() {
        std::error_code ignored;
        const auto top = std::filesystem::read_symlink(parent_.path(), ignored) /
                         std::filesystem::path(settings_.directory).filename();
        std::set<std::string> paths;
        for (const NodePointer& node : session_->mappable()) {
            if (const auto path = node->path()) {
                paths.insert(top / *path);
            } else if (!node->is_removed() || node->links != 0) { // it has a name, but none to use
                backlog_.has_lost_pages = true;
            }
        }
        return paths;
    }

    // An unmount has the kernel write what programs changed through mappings, but a signal doesn't.
    // It takes an fsync of each file, since on FUSE a syncfs doesn't wait for the writes. Another
    // process makes those calls, since one that waits on its own mount can't even be killed.
    void collect_dirty_pages() {
        const auto paths = session_->descriptor() >= 0 ? mappable_files() : std::set<std::string>();
        if (paths.empty()) {
            return;
        }
        if (!appliance_.is_running()) {
            return find_dirty_pages();
        }
        std::vector<std::string> command{"sync", "--"};
        command.insert(command.end(), paths.begin(), paths.end());
        Process sync(command);
        loop_.run_until(
            [&] {
                const bool complains = !read_available(sync.errors).empty();
                backlog_.has_lost_pages = backlog_.has_lost_pages || complains;
                return !sync.errors.is_open();
            },
            true);
    }

    // With no machine, no path leads to a file. But each write fails at once, and that is noted.
    void find_dirty_pages() {
        for (const NodePointer& node : session_->mappable()) {
            readers_.start([this, id = node->id] { return session_->write_back(id); },
                           [](Result<> /*result*/) {});
        }
        loop_.run_until([this] { return readers_.idle(); });
    }

    // The mount goes last, so whoever sees it vanish after a signal finds the volume clean.
    Ending finish() {
        const bool is_stored = stop();
        const int status = Core::status(is_stored);
        // Whatever the stack has told of may be a loss that came before the last flush.
        const bool is_safe =
            backlog_.is_untouched() || (backlog_.is_synced() && !journal_.has_news_of_stack());
        image_.close();
        claim_.close();
        session_.reset();
        return {status, status == Appliance::crashed_status && is_stored && is_safe};
    }

    Descriptor claim_;
    Descriptor parent_; // of the mount point; it may get another path
    std::optional<Session> session_;
    Operators operators_{tree_, readers_, settings_};
};

// The machine runs for one operator, until that hangs up.
class Service : Core {
public:
    Service(Settings& settings, Journal& journal, Watchers& watchers, Descriptor signals)
        : Core(settings, journal, watchers, std::move(signals)) {
        openers_.note_that_umount_waits(); // the command returns only when the image is whole
    }

    int run() {
        if (!boot()) {
            return std::max(status(stop()), failure);
        }
        settings_.again.give_up();
        operators_.call(settings_.operators.address);
        loop_.operators = &operators_;
        loop_.run_until([this] { return loop_.was_signalled() || !operators_.is_serving(); });
        loop_.operators = nullptr;
        return status(stop());
    }

private:
    Operators operators_{tree_, readers_, settings_};
};

template <typename Job>
int run_once(Settings settings, Journal& journal) {
    Watchers nobody{Descriptor()};
    const int status = Job(settings, journal, nobody, take_over_signals()).run();
    settings.again.start_if_kept();
    return status;
}

int serve(Settings settings, Journal& journal) {
    std::optional<Background> background;
    if (!settings.foreground) {
        background.emplace([&] { settings.again.start_if_kept(); });
    }
    Descriptor signals = take_over_signals();
    must(chdir("/"), "/");
    Watchers watchers(std::move(settings.listener));
    const Ending ending = Mount(settings, journal, watchers, std::move(signals)).run([&] {
        if (background) {
            journal.use_syslog(settings.directory);
            background->detach();
        }
    });
    watchers.tell_end(ending.is_harmless ? 0 : ending.status,
                      ending.status == Appliance::crashed_status, journal.take_news());
    if (!background) {
        settings.again.start_if_kept();
    }
    return ending.status;
}

} // namespace
} // namespace proxy

int main(int argc, char** argv) {
    proxy::Journal journal;
    try {
        proxy::Settings settings = proxy::parse_settings(argc, argv);
        const auto face = !settings.copy.verb.empty()  ? proxy::run_once<proxy::copy::Copy>
                          : settings.directory.empty() ? proxy::run_once<proxy::Service>
                                                       : proxy::serve;
        return face(std::move(settings), journal);
    } catch (const std::exception& error) {
        journal.report(error.what());
        return proxy::failure;
    }
}
