// `unsynced` is cleared only by a flush or a wake, never within a request that changes something.
// So it can't be clear between a change and libfs's record that the change was made.
#include "libfs/volume/serve.h"

#include <protocol/lifecycle.h>
#include <task/memory.h>
#include <task/restart.h>
#include <task/task.h>

#include <algorithm>

#include "libfs/block/signatures.h"
#include "libfs/server/report.h"
#include "libfs/volume/serving/route_node.h"

namespace volume {
namespace {

constexpr Time commit_delay = 1'000'000'000;
constexpr std::size_t servers_memory = 4 << 20; // what borrowing leaves free

class VolumeService final : public fs::Service, private Environment {
public:
    VolumeService(fs::Options keys, Mounter mounter, On on)
        : keys_(std::move(keys)), mounter_(mounter), on_(on) {
        if (keys_.text("clock")) {
            fixed_time_ = keys_.number("clock", 0);
        }
    }

    Result<void> start(std::vector<fs::Handle> below) override {
        const auto mounted = mount(std::move(below));
        if (!mounted && !keys_.flag("quiet", false)) {
            warn(mounted.error());
        }
        if (mounted && keys_.flag("tell", false)) {
            nameplate().tell();
        }
        if (keys_.flag("tell_nameplate", false)) { // No app will come, so nothing has failed.
            if (mounted) {
                nameplate().report();
            }
            fs::report_fit();
            return {};
        }
        return mounted ? Result<void>() : fail(Error::input_output);
    }

    Result<std::shared_ptr<fs::Object>> connect(std::string_view /*label*/,
                                                std::vector<fs::Handle> /*below*/) override {
        if (!serving_) {
            return fail(Error::input_output);
        }
        Node& root = *TRY(volume_->open(volume_->root(), "", fs::read_rights, 0));
        return OpenNode::adopt(*serving_, root);
    }

    [[nodiscard]] bool maps_to_read() const override { return true; }

    Result<void> stop() override {
        if (!serving_) {
            return {};
        }
        TRY(volume_->stop());
        return serving_->has_lost_appends ? fail(Error::input_output) : Result<void>();
    }

    fs::Rights rights_of(std::string_view label, fs::Object& object,
                         std::string_view path) override {
        const OpenNode* const open = object.subtree() != nullptr
                                         ? static_cast<RouteNode&>(object).directory()
                                         : &static_cast<OpenNode&>(object);
        return open != nullptr ? volume_->format().rights_of(label, open->node(), path)
                               : fs::all_rights;
    }

    // A failure stays with the volume, and the next change or flush reports it.
    void wake() override {
        call_promises_in();
        static_cast<void>(volume_->come_to_rest());
        serving_->renew_unsynced();
    }

private:
    // Without an alarm, metadata waits for the next sync, which is as safe.
    void commit_soon() override {
        if (!fixed_time_) {
            static_cast<void>(wake_after(commit_delay));
        }
    }
    void call_promises_in() override { serving_->call_promises_in(); }
    void stop_writers() override { serving_->stop_writers(); }
    void note_leaving(const Node& directory) override {
        RouteNode::lapse_all_within(*serving_, directory);
    }
    void note_progress() override { task::note_progress(); }
    void renew_rights(bool restricts) override { Service::renew_rights(restricts); }
    Standing standing_of(std::string_view label) override {
        const auto told =
            protocol::Lifecycle::Client{{task::own_startup().root_thread}}.standing_of(label);
        return told && told->is_operator != 0 ? Standing::operator_app
               : told && told->is_app == 0    ? Standing::server
                                              : Standing::app;
    }
    Time now() override { return fixed_time_ ? *fixed_time_ : task::now(); }
    Bytes keepsake() override { return task::keepsake().first(keepsake_size); }

    // A name from the image must not steer the user's terminal.
    void warn(std::string_view message) override {
        std::string shown(message);
        std::ranges::replace_if(shown, [](unsigned char c) { return c < ' ' || c == 0x7f; }, '?');
        task::report(shown);
        if (serving_) {
            serving_->doubt_all_names();
        }
    }

    std::size_t free_memory() override {
        const Result<task::MemoryUsage> usage = task::memory_usage();
        return usage ? usage->free : 0;
    }
    Bytes borrow_memory(std::size_t size) override {
        task::note_progress(); // One request can borrow or return gigabytes.
        const bool has_room = free_memory() >= servers_memory + size;
        return has_room ? task::allocate(size).value_or(Bytes{}) : Bytes{};
    }
    void return_memory(Bytes memory) override {
        task::note_progress();
        task::release(memory);
    }

    // What a repair stages while mounting, the next one would stage again.
    void note_unsynced() override { task::set_unsynced(serving_.has_value()); }

    // After a restart a repair is routine, and the root task has said whether anything was lost.
    void note_leftovers(std::string_view message) override {
        (task::is_restart() ? task::log : task::report)(message);
    }

    // Makes the file the device, and says whether it can only be read.
    std::expected<bool, std::string> claim(fs::Handle file, bool read_only) {
        below_ = std::move(file);
        const Result<Attributes> attributes = below_.attributes();
        const Result<fs::VolumeStatus> status = below_.volume();
        if (!attributes || !status) {
            return std::unexpected("the file that `on` names can't be examined");
        }
        if (attributes->kind != protocol::kind_file) {
            return std::unexpected("`on` names a directory, but a volume is a file");
        }
        read_only = read_only || (status->flags & protocol::volume_read_only) != 0 ||
                    fs::is_read_only(*attributes);
        const fs::Claim claim{task::slot_of(task::self().raw), {0, attributes->size}, !read_only};
        if (fs::claim(below_.base(), claim) == fail(Error::busy)) {
            return std::unexpected("another server has mounted this volume; they can share it "
                                   "only if both are `read_only`");
        }
        device_.emplace(below_, attributes->size).skip_idle_flushes();
        return read_only;
    }

    // The host gives a seed where it makes the image.
    Blank blank() {
        return {.variant = keys_.text("variant").value_or(""),
                .label = keys_.text("label").value_or(""),
                .seed = {static_cast<std::uint64_t>(keys_.number("seed.0", now())),
                         static_cast<std::uint64_t>(keys_.number("seed.1", 0))},
                .is_zeroed = keys_.flag("is_zeroed", false)};
    }

    fs::Fact nameplate() {
        const Nameplate plate = volume_->format().nameplate().value_or(Nameplate{});
        return fs::Fact("nameplate").text("variant", plate.variant).text("label", plate.label);
    }

    // A format knows nothing of the others, but the host gives their signatures with a stack file.
    std::string explain(const std::string& refusal, block::Device& device) {
        const block::Signatures known(keys_);
        const auto found = known.recognise(device, {0, device.size()});
        const std::string_view own = keys_.text("own_type").value_or("");
        if (!found || found->type.empty() || found->type == own) {
            return refusal;
        }
        const std::string title(known.title_of(own));
        return (title.find_first_of("aeiou") == 0 ? "not an " : "not a ") + title +
               " volume: it is " + std::string(found->title) + ", which `type = \"" +
               std::string(found->type) + "\"` opens";
    }

    std::expected<void, std::string> mount(std::vector<fs::Handle> below) {
        const bool on_file = on_ != On::nothing;
        if (below.size() != (on_file ? 1 : 0)) {
            return std::unexpected(on_file ? "`on` must name one file" : "it takes no `on`");
        }
        const bool salvage = keys_.flag("salvage", false);
        bool read_only = on_ == On::read_only_file || salvage || keys_.flag("read_only", false);
        if (on_file) {
            read_only = TRY(claim(std::move(below.front()), read_only));
        } else {
            device_.emplace(below_, 0);
        }
        Settings settings{.keys = keys_,
                          .read_only = read_only,
                          .format = keys_.flag("format", false),
                          .restarted = task::is_restart(),
                          .salvage = salvage,
                          .first_identity = fs::first_identity(),
                          .blank = blank()};
        auto mounted = Volume::mount(*device_, *this, settings, mounter_);
        if (!mounted && read_only && !salvage && keys_.flag("may_salvage", false)) {
            settings.salvage = true;
            mounted = Volume::mount(*device_, *this, settings, mounter_);
        }
        if (!mounted) {
            return std::unexpected(explain(mounted.error(), *device_));
        }
        volume_ = *std::move(mounted);
        serving_.emplace(Serving{.volume = *volume_,
                                 .device = *device_,
                                 .bypass = on_file && keys_.flag("bypass", true),
                                 .shares = keys_.flag("bypass", true),
                                 .clean_at_sync = keys_.flag("clean_at_sync", false)});
        return {};
    }

    fs::Options keys_;
    Mounter mounter_;
    On on_;
    // Where the host wants the same bytes from the same calls, time stands still. So no alarm comes
    // either, whose commit would change what lies where.
    std::optional<Time> fixed_time_;
    fs::Handle below_;
    std::optional<block::HandleDevice> device_;
    std::unique_ptr<Volume> volume_;
    std::optional<Serving> serving_;
};

} // namespace

void serve(int argc, const char* const* argv, Mounter mounter, On on) {
    VolumeService service(fs::Options(argc, argv), mounter, on);
    fs::serve(service);
}

} // namespace volume
