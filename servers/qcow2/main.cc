// The `qcow2` server: consumes an image and its backing image, and exports the disk that they stand
// for. image.h has the logic. Routes lead to either file, and stay here for what is compressed, and
// for writing what the image doesn't own yet.
//
// It is `unsynced` while tables wait for a commit, and while the host fills a reserve.
#include <task/restart.h>
#include <task/task.h>

#include "libfs/block/handle_device.h"
#include "libfs/server/object.h"
#include "libfs/server/options.h"
#include "libfs/server/report.h"
#include "libfs/server/writability.h"
#include "servers/qcow2/leases.h"

namespace qcow2 {
namespace {

constexpr std::int64_t commit_delay = 5'000'000'000;

// One of the files that `on` names.
class Below final : public File {
public:
    Below(fs::Handle file, const fs::Attributes& attributes)
        : handle(std::move(file)), attributes(attributes), device_(handle, attributes.size) {
        device_.skip_idle_flushes();
    }

    [[nodiscard]] Offset size() const override { return attributes.size; }
    Result<void> read(Offset offset, Bytes bytes) override { return device_.read(offset, bytes); }
    Result<void> write(Offset offset, ConstBytes bytes) override {
        return device_.write(offset, bytes);
    }
    Result<void> flush() override { return device_.flush(); }

    Result<void> resize(Offset size) override {
        const Result<void> resized = handle.resize(size);
        // A format that runs out of space may have got part of the way.
        attributes.size = resized ? size : handle.attributes().value_or(attributes).size;
        return resized;
    }

    // A mount's host takes the first claim as the bound of the file's growth.
    Explained<void> claim(bool writes, Offset growth) const {
        fs::Claim claim{task::slot_of(task::self().raw),
                        {0, std::min(size() + growth, fs::max_offset - 1)},
                        writes};
        Result<void> claimed = fs::claim(handle.base(), claim);
        if (claimed == fail(Error::out_of_range)) {
            claim.range.length = size();
            claimed = fs::claim(handle.base(), claim);
        }
        if (claimed == fail(Error::busy)) {
            return Refusal("another server uses this image; they can share it only if both are "
                           "`read_only`");
        }
        return {};
    }

    fs::Handle handle;
    fs::Attributes attributes;

private:
    block::HandleDevice device_;
};

Explained<std::unique_ptr<Below>> examine(fs::Handle file) {
    Result<fs::Attributes> attributes = file.attributes();
    const Result<fs::VolumeStatus> status = file.volume();
    if (!attributes || !status) {
        return Refusal("a file that `on` names can't be examined");
    }
    if (attributes->kind != protocol::kind_file) {
        return Refusal("`on` names a directory, but an image is a file");
    }
    if ((status->flags & protocol::volume_read_only) != 0 || !fs::may_write(file)) {
        attributes->flags |= protocol::attribute_read_only;
    }
    return std::make_unique<Below>(std::move(file), *attributes);
}

class Disk final : public fs::Object, private Environment {
public:
    Disk(fs::Service& service, bool bypass) : service_(service), bypass_(bypass) {}

    Explained<void> mount(std::unique_ptr<Below> file, std::unique_ptr<Below> backing,
                          const Header& header, bool read_only) {
        file_ = std::move(file);
        backing_ = std::move(backing);
        image_ = TRY(Image::open(*file_, header, backing_.get(), *this, read_only));
        leases_.emplace(*image_, file_->handle, static_cast<Environment&>(*this));
        // A predecessor's leaks would otherwise outlast a clean stop.
        if (task::is_restart() && image_->needs_repair()) {
            static_cast<void>(image_->begin_changes());
        }
        return {};
    }

    Result<fs::Attributes> attributes() override {
        fs::Attributes attributes{};
        attributes.kind = protocol::kind_file;
        attributes.flags = image_->is_read_only() ? protocol::attribute_read_only : 0;
        attributes.size = attributes.allocated = image_->size();
        attributes.block_size = block::atom_size;
        attributes.identity = 1;
        return attributes;
    }

    Result<fs::VolumeStatus> volume() override {
        fs::VolumeStatus status{};
        status.flags = image_->is_read_only() ? protocol::volume_read_only : 0;
        status.block_size = block::atom_size;
        status.blocks = image_->size() / block::atom_size;
        return status;
    }

    Result<Offset> size() override { return image_->size(); }

    Result<std::size_t> read(Offset offset, Bytes buffer, fs::Mode /*mode*/) override {
        return image_->read(offset, buffer);
    }

    Result<std::size_t> write(Offset offset, ConstBytes data, fs::Mode /*mode*/) override {
        leases_->end_reserves_in({offset, data.size()});
        return image_->write(offset, data);
    }

    Result<void> flush() override {
        const Result<void> flushed = image_->flush();
        task::set_unsynced(!is_settled());
        return flushed;
    }

    Result<fs::Shortcut> shortcut(fs::Rights right, Offset offset) override {
        if (!bypass_ || right == protocol::right_attributes) {
            return fs::Shortcut::none();
        }
        if (offset >= image_->size()) {
            return fs::Shortcut::through(file_->handle, 0, {});
        }
        Placement found = TRY(right == protocol::right_write ? image_->place_for_writing(offset)
                                                             : image_->place_for_reading(offset));
        if (found.source == Source::zeros) {
            return fs::Shortcut::hole(found.start, found.end);
        }
        if (found.source == Source::image_only) {
            return fs::Shortcut::base(found.start, found.end);
        }
        Below& below = found.source == Source::file ? *file_ : *backing_;
        return fs::Shortcut::through(below.handle, found.start, std::move(found.extents));
    }

    fs::Lessor* lessor() override { return bypass_ ? &*leases_ : nullptr; }

    // A failure is not forgotten: the next flush meets it again.
    void come_to_rest() {
        if (image_->is_settled()) {
            task::set_unsynced(!is_settled());
        } else {
            static_cast<void>(flush());
        }
    }

    Result<void> stop() { return image_->stop(); }

private:
    [[nodiscard]] bool is_settled() const {
        return image_->is_settled() && !leases_->has_reserves();
    }

    // After damage or a failure, the routes for writing must not go on either.
    void warn(std::string_view message) override {
        task::report(message);
        revoke_routes();
    }

    void note_unsynced() override {
        task::set_unsynced(true);
        static_cast<void>(service_.wake_after(commit_delay)); // else it waits for a flush
    }

    void take_routes_back(Extent range) override { revoke_routes(range); }

    fs::Service& service_;
    const bool bypass_;
    std::unique_ptr<Below> file_;
    std::unique_ptr<Below> backing_;
    std::unique_ptr<Image> image_;
    std::optional<Leases> leases_;
};

class Server final : public fs::Service {
public:
    explicit Server(fs::Options keys) : keys_(std::move(keys)) {}

    Result<void> start(std::vector<fs::Handle> below) override {
        if (const Explained<void> opened = open(std::move(below)); !opened) {
            if (!opened.error().empty()) {
                task::report(opened.error());
            }
            return fail(Error::input_output);
        }
        return {};
    }

    Result<std::shared_ptr<fs::Object>> connect(std::string_view /*label*/,
                                                std::vector<fs::Handle> /*below*/) override {
        if (!disk_) {
            return fail(Error::input_output);
        }
        return disk_;
    }

    void wake() override { disk_->come_to_rest(); }

    Result<void> stop() override {
        if (disk_ && !disk_->stop()) {
            task::report("some changes may not have reached the image");
            return fail(Error::input_output);
        }
        return {};
    }

private:
    Explained<void> format(Below& file, const Below* backing) const {
        if (!is_blank(file).value_or(false)) {
            return {};
        }
        if ((backing != nullptr) == keys_.text("size").has_value()) {
            return Refusal(
                "`format` needs either `size`, or a backing image as the second of `on`");
        }
        const Offset size = backing != nullptr ? backing->size() : keys_.number("size", 0);
        const auto name = backing != nullptr ? keys_.text("backing_name") : std::nullopt;
        TRY(file.claim(true, most_growth(size)));
        return make_empty_image(file, size, name, keys_.text("backing_format").value_or("raw"));
    }

    // The refusal is empty if the host is to try another stack.
    Explained<void> check_backing(const Header& header, bool has_one) const {
        const bool is_asked = keys_.flag("may_ask_backing", false);
        const bool lacks_one = !header.backing_name.empty() && !has_one;
        const bool names_another = has_one && !header.backing_name.empty() &&
                                   (keys_.text("backing_name") != header.backing_name ||
                                    keys_.text("backing_format") != header.backing_format);
        if (is_asked && (lacks_one || names_another)) {
            fs::Fact("backing")
                .text("name", header.backing_name)
                .text("format", header.backing_format)
                .report();
            fs::report_misfit();
            return Refusal("");
        }
        if (lacks_one) {
            return Refusal("the image needs its backing file '" + header.backing_name +
                           "'; allow that with --backing, or name it as the second of `on`");
        }
        if (is_asked) {
            fs::report_fit();
        }
        if (header.backing_name.empty() && has_one) {
            return Refusal("the image has no backing file, so it is no overlay on another");
        }
        return {};
    }

    Explained<void> open(std::vector<fs::Handle> below) {
        if (below.empty() || below.size() > 2) {
            return Refusal("`on` must name an image, and at most a backing image too");
        }
        std::unique_ptr<Below> file = TRY(examine(std::move(below[0])));
        std::unique_ptr<Below> backing;
        if (below.size() == 2) {
            backing = TRY(examine(std::move(below[1])));
            TRY(backing->claim(false, 0));
        }
        const bool read_only = keys_.flag("read_only", false) || fs::is_read_only(file->attributes);
        if (keys_.flag("format", false) && !read_only) {
            TRY(format(*file, backing.get()));
        }
        const Header header = TRY(read_header(*file));
        TRY(check_backing(header, backing != nullptr));
        TRY(file->claim(!read_only, read_only ? 0 : most_growth(header.size)));
        auto disk = std::make_shared<Disk>(*this, keys_.flag("bypass", true));
        TRY(disk->mount(std::move(file), std::move(backing), header, read_only));
        disk_ = std::move(disk);
        return {};
    }

    fs::Options keys_;
    std::shared_ptr<Disk> disk_;
};

} // namespace
} // namespace qcow2

int main(int argc, char** argv) {
    qcow2::Server server(fs::Options(argc, argv));
    fs::serve(server);
}
