#include "host/proxy/copy/copy.h"

#include <fcntl.h>
#include <sys/resource.h>

#include <random>

namespace proxy::copy {
namespace {

constexpr std::uint64_t bytes_between_attendances = 256 << 10;
constexpr std::uint64_t bytes_between_write_backs = 8 << 20;
constexpr std::chrono::milliseconds progress_delay{500};
constexpr std::chrono::milliseconds progress_period{200};
constexpr int signalled_status = 128;

std::string mebibytes(double bytes) {
    return std::to_string(std::uint64_t(bytes) >> 20) + " MiB";
}

// `get` holds a descriptor for each level of the tree.
void allow_all_descriptors() {
    if (rlimit limit{}; getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

} // namespace

std::string draft_name() {
    static std::uint32_t number = std::random_device()();
    return ".baklava-" + std::to_string(number++) + ".part";
}

Copy::Copy(Settings& settings, Journal& journal, Watchers& watchers, Descriptor signals)
    : Core(settings, journal, watchers, std::move(signals)), order(settings.copy),
      strands(
          [this](const Strands::Condition& is_answered) {
              appliance_.serve();
              loop_.run_until(is_answered);
          },
          order.epoch.has_value()) {
    openers_.note_that_umount_waits(); // the command returns only when the image is whole
}

int Copy::run() {
    if (!boot()) {
        return std::max(status(stop()), Appliance::failed_status);
    }
    settings_.again.give_up();
    allow_all_descriptors();
    must(fchdir(order.here.get()), "the working directory");
    for (const std::string& image : order.images) {
        if (struct stat status{}; stat(image.c_str(), &status) == 0) {
            images.insert(inode_of(status));
        }
    }
    shown_ = (began_ = Clock::now()) + progress_delay;
    strands.run([this] { order.verb == "get" ? get(*this) : put(*this); });
    const int signal = loop_.signal();
    if (Clock::now() > began_ + progress_delay && !image_.read_only()) {
        journal_.show_progress("flushing");
    }
    const int ending = status(stop());
    journal_.show_progress("");
    if (signal != 0) {
        journal_.report(order.verb == "create" ? "interrupted"
                                               : "interrupted; files that were copied whole: " +
                                                     std::to_string(files));
        return ending != 0 ? ending : signalled_status + signal;
    }
    return std::max(ending, has_lost_ ? Appliance::failed_status : 0);
}

Result<Entry> Copy::look_up(const Place& place) {
    return strands.await<Entry>([&](auto then) { tree.look_up(place, then); });
}

Result<Entry> Copy::find(std::string_view path, bool makes_directories) {
    const auto top =
        strands.await<fs::Attributes>([&](auto then) { tree.status(tree.root(), then); });
    std::vector<Entry> way(1, {tree.root(), "", top.value_or(fs::Attributes{})});
    std::vector<std::string> names = split(path, '/');
    std::ranges::reverse(names);
    for (unsigned links = 0; !names.empty();) {
        const std::string name = std::move(names.back());
        names.pop_back();
        const NodePointer directory = way.back().node;
        if (!top || !directory->is_directory()) {
            return fail(top ? ENOTDIR : top.error());
        }
        if (name.empty() || name == "." || name == "..") {
            way.resize(way.size() - (name == ".." && way.size() > 1 ? 1 : 0));
            continue;
        }
        Entry entry = TRY(look_up({directory, name}));
        if (entry.node == nullptr && makes_directories) {
            const Spelled spelled{directory, name, entry.name};
            entry = TRY(
                strands.await<Entry>([&](auto then) { tree.make_directory(spelled, {}, then); }));
        }
        if (entry.node == nullptr) {
            return fail(ENOENT);
        }
        if (entry.node->kind != protocol::kind_symbolic_link || names.empty()) {
            way.push_back(std::move(entry));
            continue;
        }
        if (++links > protocol::max_links_followed) {
            return fail(ELOOP);
        }
        const std::string target =
            TRY(strands.await<std::string>([&](auto then) { tree.read_link(entry.node, then); }));
        way.resize(target.starts_with('/') ? 1 : way.size());
        const std::vector<std::string> more = split(target, '/');
        names.insert(names.end(), more.rbegin(), more.rend());
    }
    return way.back();
}

void Copy::attend() {
    bytes_at_attendance_ = bytes_;
    loop_.run_once();
    show_progress();
}

void Copy::count_bytes(std::uint64_t count) {
    bytes_ += count;
    if (bytes_ - bytes_at_write_back_ >= bytes_between_write_backs && !image_.read_only()) {
        start_writing_back();
    }
    if (bytes_ - bytes_at_attendance_ >= bytes_between_attendances) {
        attend();
        strands.yield();
    }
}

// The disk then works beside the copy, and a flush finds little left to do. That reports errors.
void Copy::start_writing_back() {
    if (std::exchange(is_writing_back_, true)) {
        return;
    }
    bytes_at_write_back_ = bytes_;
    readers_.start(
        [file = image_.file().get()] {
            sync_file_range(file, 0, 0, SYNC_FILE_RANGE_WRITE);
            return Result<>();
        },
        [this](Result<> /*result*/) { is_writing_back_ = false; });
}

void Copy::show_progress() {
    const Clock::time_point now = Clock::now();
    if (now < shown_) {
        return;
    }
    shown_ = now + progress_period;
    const std::chrono::duration<double> time = now - began_;
    journal_.show_progress(std::to_string(files) + " files, " + mebibytes(bytes_) +
                           (total_bytes != 0 ? " of " + mebibytes(total_bytes) : "") + ", " +
                           mebibytes(double(bytes_) / time.count()) + "/s");
}

// What a signal has cut short is gone without a trace, and the end says how far the copy got.
bool Copy::check(const std::string& path, const Tried<>& outcome) {
    if (!outcome) {
        has_lost_ = true;
        if (outcome.error().number != EINTR) {
            journal_.name_loss(path + ": " + outcome.error().reason);
        }
    }
    show_progress();
    return outcome.has_value();
}

} // namespace proxy::copy
