// The `fat` server: consumes one file, and exports the tree of the FAT volume in it.
//
// `unsynced` is cleared only by a flush or a wake, never within a request that changes something.
// So it can't be clear between a change and libfs's record that the change was made.
#include <task/restart.h>
#include <task/task.h>

#include "libfs/server/options.h"
#include "servers/fat/open_node.h"

namespace fat {
namespace {

constexpr Time commit_delay = 1'000'000'000;

class FatService final : public fs::Service, private Environment {
public:
    explicit FatService(const fs::Options& keys) : keys_(keys) {}

    Result<void> start(std::vector<fs::Handle> below) override {
        if (const auto mounted = mount(std::move(below)); !mounted) {
            warn(mounted.error());
            return fail(Error::input_output);
        }
        return {};
    }

    Result<std::shared_ptr<fs::Object>> connect(std::string_view /*label*/,
                                                std::vector<fs::Handle> /*below*/) override {
        if (!mount_) {
            return fail(Error::input_output);
        }
        Node& root = *TRY(volume_->open(volume_->root(), "", fs::read_rights, 0));
        return OpenNode::adopt(*mount_, root);
    }

    Result<void> stop() override { return volume_ ? volume_->stop() : Result<void>(); }

    // A failure stays with the volume, and the next change or flush reports it.
    void wake() override {
        static_cast<void>(volume_->come_to_rest());
        task::set_unsynced(!volume_->settled());
    }

private:
    // Without an alarm, metadata waits for the next sync, which is as safe.
    void commit_soon() override { static_cast<void>(wake_after(commit_delay)); }
    Time now() override { return task::now(); }
    void warn(std::string_view message) override { task::report(message); }

    // What a repair stages while mounting, the next one would stage again.
    void note_unsynced() override { task::set_unsynced(mount_.has_value()); }

    // After a restart a repair is routine, and the root task has said whether anything was lost.
    void note_leftovers(std::string_view message) override {
        (task::is_restart() ? task::log : task::report)(message);
    }

    Keepsake& keepsake() override {
        static_assert(sizeof(Keepsake) <= 32 << 10);
        return *reinterpret_cast<Keepsake*>(task::keepsake().data());
    }

    std::expected<void, std::string> mount(std::vector<fs::Handle> below) {
        if (below.size() != 1) {
            return std::unexpected("`on` must name one file");
        }
        below_ = std::move(below.front());
        const Result<fs::Attributes> attributes = below_.attributes();
        const Result<fs::VolumeStatus> status = below_.volume();
        if (!attributes || !status) {
            return std::unexpected("the file that `on` names can't be examined");
        }
        if (attributes->kind != protocol::kind_file) {
            return std::unexpected("`on` names a directory, but a volume is a file");
        }
        const Options options{
            .code_page = keys_.text("characters").value_or(""),
            .zone = keys_.text("zone").value_or(""),
            .read_only = keys_.flag("read_only", false) ||
                         (status->flags & protocol::volume_read_only) != 0 ||
                         (attributes->flags & protocol::attribute_read_only) != 0,
            .format = keys_.flag("format", false),
            .restarted = task::is_restart(),
            .first_identity = fs::first_identity(),
        };
        const fs::Claim claim{
            task::slot_of(task::self().raw), {0, attributes->size}, !options.read_only};
        if (fs::claim(below_.base(), claim) == fail(Error::busy)) {
            return std::unexpected("another server has mounted this volume; they can share it "
                                   "only if both are `read_only`");
        }
        HandleDevice& device = device_.emplace(below_, attributes->size, fs::Mode::automatic);
        volume_ = TRY(Volume::mount(device, *this, options));
        mount_.emplace(Mount{*volume_, device, keys_.flag("bypass", true), {}});
        mount_->clean_at_sync = keys_.flag("clean_at_sync", false);
        return {};
    }

    fs::Options keys_;
    fs::Handle below_;
    std::optional<HandleDevice> device_;
    std::unique_ptr<Volume> volume_;
    std::optional<Mount> mount_;
};

} // namespace
} // namespace fat

int main(int argc, char** argv) {
    fat::FatService service(fs::Options(argc, argv));
    fs::serve(service);
}
