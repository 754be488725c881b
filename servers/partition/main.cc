// The `partition` server: consumes a disk, and exports one range of it as a file. Clients get a
// route to that range below, so their reads and writes never come here.
//
// In a stack that the host has guessed, it also reports what the disk holds, and checks the guess.
// docs/internals/recognition.md has its arguments for that.
#include <protocol/lifecycle.h>
#include <task/restart.h>
#include <task/task.h>

#include "libfs/block/handle_device.h"
#include "libfs/server/forwarder.h"
#include "libfs/server/options.h"
#include "libfs/server/report.h"
#include "servers/partition/choice.h"
#include "servers/partition/new_table.h"

namespace partition {
namespace {

using fs::Error;
using fs::fail;
using fs::Result;

// A successor serves the same bytes, even if the table has been rewritten since.
struct Kept {
    Extent bytes;
    bool has_failed; // a flush
};

Kept& kept() {
    return *reinterpret_cast<Kept*>(task::keepsake().data());
}

class Range final : public fs::Object {
public:
    Range(fs::Handle below, Extent bytes, bool read_only)
        : below_(std::move(below)), bytes_(bytes), read_only_(read_only) {}

    Result<fs::Attributes> attributes() override {
        fs::Attributes attributes = TRY(below_.attributes());
        attributes.identity = fs::first_identity() + 1;
        attributes.size = attributes.allocated = bytes_.length;
        attributes.flags |= read_only_ ? protocol::attribute_read_only : 0;
        return attributes;
    }

    Result<fs::VolumeStatus> volume() override {
        fs::VolumeStatus status = TRY(below_.volume());
        status.blocks = bytes_.length / std::max<Offset>(status.block_size, 1);
        status.free_blocks = 0;
        status.flags |= read_only_ ? protocol::volume_read_only : 0;
        return status;
    }

    // It is of the disk's one partition, which has just got its volume.
    Result<void> write_table(const fs::Options& keys) {
        block::HandleDevice disk(below_, TRY(below_.attributes()).size);
        return write_new_table(keys, disk, bytes_);
    }

    Result<Offset> size() override { return bytes_.length; }
    Result<void> flush() override {
        const Result<void> flushed = read_only_ ? Result<void>() : below_.flush();
        kept().has_failed |= flushed == fail(Error::input_output);
        return flushed;
    }

    // A good flush doesn't bring back what an earlier one has lost.
    Result<void> settle() {
        TRY(flush());
        return kept().has_failed ? fail(Error::input_output) : Result<void>();
    }

    Result<void> pin(Extent range) override { return below_.pin(TRY(translate(range))); }
    Result<void> unpin(Extent range) override { return below_.unpin(TRY(translate(range))); }
    Result<void> claim(const fs::Claim& claim) override {
        return fs::claim(below_.base(), {claim.owner, TRY(translate(claim.range)), claim.writes});
    }

    Result<std::size_t> read(Offset offset, fs::Bytes buffer, fs::Mode mode) override {
        if (offset >= bytes_.length) {
            return 0;
        }
        return below_.read(bytes_.offset + offset, within(offset, buffer), mode);
    }

    Result<std::size_t> write(Offset offset, fs::ConstBytes data, fs::Mode mode) override {
        if (read_only_) {
            return fail(Error::read_only);
        }
        if (offset >= bytes_.length) {
            return fail(Error::no_space);
        }
        return below_.write(bytes_.offset + offset, within(offset, data), mode);
    }

    Result<fs::Shortcut> shortcut(fs::Rights right, Offset /*offset*/) override {
        // The attributes below have the whole disk's size.
        const bool passes =
            right == protocol::right_read || (right == protocol::right_write && !read_only_);
        return passes ? fs::Shortcut::through(below_, 0, {bytes_}) : fs::Shortcut::none();
    }

private:
    template <typename Byte>
    [[nodiscard]] std::span<Byte> within(Offset offset, std::span<Byte> bytes) const {
        return bytes.first(std::min(bytes.size(), bytes_.length - offset));
    }

    [[nodiscard]] Result<Extent> translate(Extent range) const {
        if (end_of(range) > bytes_.length) {
            return fail(Error::out_of_range);
        }
        return Extent{bytes_.offset + range.offset, range.length};
    }

    fs::Handle below_;
    Extent bytes_;
    bool read_only_; // though another partition of the disk may be written
};

// Has the root task start the server of this type above, if the host has provided for that.
bool choose_server(std::string_view type) {
    return protocol::Lifecycle::Client{{task::own_startup().root_thread}}.choose(type).has_value();
}

std::vector<fs::Fact> facts_of(const Choice& choice) {
    std::vector<fs::Fact> facts;
    for (const Volume& volume : choice.volumes) {
        const block::Contents& contents = volume.contents;
        fs::Fact& fact = facts.emplace_back("volume");
        if (volume.number) {
            fact.number("partition", *volume.number);
        }
        fact.number("offset", volume.bytes.offset).number("size", volume.bytes.length);
        fact.text("type", contents.type).text("title", contents.title);
        fact.text("label", contents.label).text("flaw", volume.flaw);
        if (contents.foreign != nullptr) {
            fact.text("foreign", contents.foreign->words());
            fact.flag("is_packed", contents.foreign->is_packed);
        }
        fact.flag("chosen", volume.chosen);
    }
    return facts;
}

class PartitionService final : public fs::Service {
public:
    explicit PartitionService(fs::Options keys) : keys_(std::move(keys)) {}

    Result<void> start(std::vector<fs::Handle> below) override {
        if (kept().bytes.length == 0) {
            const Explained<Extent> bytes = find(below);
            if (!bytes) {
                if (!bytes.error().empty()) {
                    task::report(bytes.error());
                }
                return fail(Error::input_output);
            }
            // What the disk has lost until now was not this server's, though it may have been
            // that of an earlier one of its name.
            if (keys_.flag("flush_at_stop", false) && !keys_.flag("read_only", false)) {
                static_cast<void>(below.front().flush());
            }
            kept().bytes = *bytes;
        }
        // A file that has no table must not be held to its first size.
        if (kept().bytes.offset == 0 && keys_.flag("grows", false)) {
            range_ = std::make_shared<fs::Forwarder>(std::move(below.front()), true);
        } else {
            range_ = std::make_shared<Range>(std::move(below.front()), kept().bytes,
                                             keys_.flag("read_only", false));
        }
        return {};
    }

    Result<std::shared_ptr<fs::Object>> connect(std::string_view /*label*/,
                                                std::vector<fs::Handle> /*below*/) override {
        if (!range_) {
            return fail(Error::input_output);
        }
        return range_;
    }

    Result<void> stop() override {
        if (keys_.flag("flush_at_stop", false)) { // the disk's own server may go on
            return static_cast<Range&>(*range_).settle();
        }
        const bool is_new = range_ && keys_.text("new_table");
        return is_new ? static_cast<Range&>(*range_).write_table(keys_) : Result<void>();
    }

private:
    [[nodiscard]] std::vector<std::string_view> array(const std::string& key) const {
        std::vector<std::string_view> items;
        while (const auto item = keys_.text(key + "." + std::to_string(items.size()))) {
            items.push_back(*item);
        }
        return items;
    }

    [[nodiscard]] Wish wish() const {
        Wish wish{{}, array("wanted"), array("preferred")};
        if (keys_.text("number")) {
            wish.number = keys_.number("number", 0);
        }
        return wish;
    }

    // Whether the stack above, which the host has built for a volume of type `expected`, is wrong
    // for the disk. Contents that nothing recognises go to that server, unless the host insists.
    [[nodiscard]] bool is_misfit(const Choice& choice, std::string_view expected) const {
        const bool insists = keys_.flag("insist", false);
        const auto chosen = std::ranges::find(choice.volumes, true, &Volume::chosen);
        if (chosen == choice.volumes.end()) {
            // If there are such volumes, the refusal says why none was taken.
            return insists && std::ranges::none_of(choice.volumes, [&](const Volume& each) {
                       return each.contents.type == expected;
                   });
        }
        const block::Contents& contents = chosen->contents;
        if (contents.foreign != nullptr) {
            return insists || contents.foreign->is_packed || !keys_.flag("whole", false);
        }
        // With no table here, the number that was refused may be meant for one in a container.
        return contents.type.empty() ? insists : contents.type != expected || !choice.bytes;
    }

    // Gives the verdict. There is none on a disk that is refused in any stack.
    [[nodiscard]] bool stops_boot(const Choice& choice, std::string_view expected) const {
        if (!choice.has_read_table) {
            return false;
        }
        std::ranges::for_each(facts_of(choice), &fs::Fact::report);
        if (keys_.flag("survey", false) || is_misfit(choice, expected)) {
            fs::report_misfit();
            return true;
        }
        if (choice.bytes) {
            fs::report_fit();
        }
        return false;
    }

    // The refusal is empty if the host is to try another stack, or an operator only wants the
    // facts.
    Explained<Extent> find(std::vector<fs::Handle>& below) const {
        if (below.size() != 1) {
            return Refusal("`on` must name one file");
        }
        const Result<fs::Attributes> attributes = below.front().attributes();
        if (!attributes) {
            return Refusal("the file that `on` names can't be examined");
        }
        if (attributes->kind != protocol::kind_file) {
            return Refusal("`on` names a directory, but a disk is a file");
        }
        if (keys_.text("new_table")) {
            return plan_partition(keys_, attributes->size);
        }
        block::HandleDevice disk(below.front(), attributes->size);
        const block::Signatures signatures(keys_);
        const Choice choice = keys_.flag("whole", false)
                                  ? choose_whole(disk, signatures)
                                  : choose(disk, attributes->block_size, signatures, wish());
        if (!keys_.flag("quiet", false)) {
            std::ranges::for_each(choice.warnings, task::report);
            if (!choice.remark.empty() && !keys_.flag("survey", false)) {
                task::report(choice.remark);
            }
        }
        if (keys_.flag("tell", false) && choice.has_read_table) {
            std::ranges::for_each(facts_of(choice), &fs::Fact::tell);
            fs::Fact("table").tell(); // or the lack of one; either way, those were all
            if (keys_.flag("survey", false)) {
                return Refusal("");
            }
        }
        std::optional<std::string_view> expected = keys_.text("expect");
        const auto chosen = std::ranges::find(choice.volumes, true, &Volume::chosen);
        if (keys_.flag("may_choose", false) && chosen != choice.volumes.end() &&
            choose_server(chosen->contents.type) && expected) {
            expected = chosen->contents.type;
        }
        if (expected && stops_boot(choice, *expected)) {
            return Refusal("");
        }
        return choice.bytes;
    }

    fs::Options keys_;
    std::shared_ptr<fs::Object> range_;
};

} // namespace
} // namespace partition

int main(int argc, char** argv) {
    partition::PartitionService service(fs::Options(argc, argv));
    fs::serve(service);
}
