// The `cache` server: consumes one file, and exports it through a page cache. Routes end here.
//
// It is `unsynced` from before a change until a flush below has succeeded, and while it has pins.
// So a successor that was not told of a loss has nothing to finish.
#include <l4/syscalls.h>
#include <task/memory.h>
#include <task/restart.h>
#include <task/task.h>

#include <bit>

#include "libfs/block/handle_device.h"
#include "libfs/common/pages.h"
#include "libfs/server/object.h"
#include "libfs/server/options.h"
#include "libfs/server/writability.h"
#include "servers/cache/ring_queue.h"

namespace cache {
namespace {

using fs::Error;
using fs::fail;

static_assert(page_size == task::page_size);

constexpr std::int64_t default_size = 16 << 20;

// Asks for write-back once a whole period has passed without a change, and in any case every few
// periods, so that a steady trickle can't put it off for ever.
class IdleTimer {
public:
    explicit IdleTimer(fs::Service& service) : service_(service) {}

    void note_change() {
        changed_ = true;
        // Without a thread there is still flush, and the next change tries again.
        static_cast<void>(service_.wake_after(period));
    }

    // To be asked at each wake().
    [[nodiscard]] bool is_due() {
        if (std::exchange(changed_, false) && ++periods_ < max_periods) {
            static_cast<void>(service_.wake_after(period));
            return false;
        }
        periods_ = 0;
        return true;
    }

private:
    static constexpr std::int64_t period = 500'000'000;
    static constexpr unsigned max_periods = 10;

    fs::Service& service_;
    bool changed_ = false;
    unsigned periods_ = 0;
};

void recall(Bytes frames, bool only_writing) {
    l4::unmap(l4::Fpage::make(fs::address_of(frames), std::countr_zero(frames.size()),
                              only_writing ? l4::rights::write : l4::rights::all));
}

class CachedFile final : public fs::Object {
public:
    CachedFile(fs::Handle below, const fs::Attributes& attributes, Cache::Memory memory,
               IdleTimer& timer)
        : below_(std::move(below)), attributes_(attributes), device_(below_, attributes.size),
          queue_(below_, attributes.size), cache_(device_, attributes_.block_size, memory, &queue_),
          timer_(timer) {}

    Result<fs::Attributes> attributes() override { return attributes_; }
    [[nodiscard]] bool publishes() const override { return true; }
    Result<fs::VolumeStatus> volume() override { return below_.volume(); }
    Result<Offset> size() override { return cache_.size(); }

    Result<void> flush() override {
        const Result<void> flushed = cache_.flush();
        update_unsynced();
        return flushed;
    }

    Result<ConstBytes> view(Offset offset, Bytes buffer, fs::Mode /*mode*/) override {
        return cache_.read(offset, buffer);
    }

    Result<std::size_t> write(Offset offset, ConstBytes data, fs::Mode /*mode*/) override {
        if (read_only()) {
            return fail(Error::read_only);
        }
        begin_change();
        return cache_.write(offset, data);
    }

    [[nodiscard]] unsigned block_bits() const override {
        return std::countr_zero(cache_.max_block());
    }

    Result<Bytes> map(Extent block, bool writable) override {
        if (block.length > page_size) {
            return cache_.map_block(block); // never asked for writing
        }
        if (writable) {
            if (read_only()) {
                return fail(Error::read_only);
            }
            begin_change();
        }
        return cache_.map(block.offset, writable);
    }

    Result<void> claim(const fs::Claim& claim) override { return fs::claim(below_.base(), claim); }

    Result<void> pin(Extent range) override {
        if (read_only()) {
            return fail(Error::read_only);
        }
        TRY(cache_.pin(range));
        update_unsynced();
        return {};
    }

    Result<void> unpin(Extent range) override {
        timer_.note_change();
        TRY(cache_.unpin(range));
        update_unsynced();
        return {};
    }

    // Leaves a file that was only read alone.
    Result<void> settle() {
        update_unsynced(); // a write that failed may have changed nothing
        return cache_.settled() ? Result<void>() : flush();
    }

private:
    void begin_change() {
        task::set_unsynced(true);
        timer_.note_change();
    }

    void update_unsynced() { task::set_unsynced(!cache_.settled() || cache_.has_pins()); }

    [[nodiscard]] bool read_only() const {
        return (attributes_.flags & protocol::attribute_read_only) != 0;
    }

    fs::Handle below_;
    fs::Attributes attributes_;
    block::HandleDevice device_;
    RingQueue queue_;
    Cache cache_;
    IdleTimer& timer_;
};

class CacheService final : public fs::Service {
public:
    explicit CacheService(const fs::Options& keys) : size_(keys.number("size", default_size)) {}

    Result<void> start(std::vector<fs::Handle> below) override {
        if (below.size() != 1) {
            return refuse("`on` must name one file");
        }
        fs::Handle& file = below.front();
        Result<fs::Attributes> attributes = file.attributes();
        const Result<fs::VolumeStatus> status = file.volume();
        if (!attributes || !status) {
            return refuse("the file that `on` names can't be examined");
        }
        if (attributes->kind != protocol::kind_file) {
            return refuse("`on` names a directory, but only a file can be cached");
        }
        // A write that was taken can't be refused later, so every sign counts.
        if ((status->flags & protocol::volume_read_only) != 0 || !fs::may_write(file)) {
            attributes->flags |= protocol::attribute_read_only;
        }
        const auto frames =
            task::allocate(std::max(size_ / page_size, Cache::min_pages) * page_size);
        const auto staging = task::allocate(Cache::max_request);
        if (!frames || !staging) {
            return refuse("there is not enough memory for its `size` of " + std::to_string(size_) +
                          " bytes");
        }
        file_ = std::make_shared<CachedFile>(std::move(file), *attributes,
                                             Cache::Memory{*frames, *staging, recall}, timer_);
        return {};
    }

    Result<std::shared_ptr<fs::Object>> connect(std::string_view /*label*/,
                                                std::vector<fs::Handle> /*below*/) override {
        if (!file_) {
            return fail(Error::input_output);
        }
        return file_;
    }

    // A failure is not forgotten: the next flush meets it again.
    void wake() override {
        if (timer_.is_due()) {
            static_cast<void>(file_->settle());
        }
    }

    Result<void> stop() override {
        if (file_ && !file_->settle()) {
            return refuse("some changes may not have reached the disk: Input/output error");
        }
        return {};
    }

private:
    static Result<void> refuse(std::string_view reason) {
        task::report(reason);
        return fail(Error::input_output);
    }

    std::size_t size_;
    IdleTimer timer_{*this};
    std::shared_ptr<CachedFile> file_;
};

} // namespace
} // namespace cache

int main(int argc, char** argv) {
    cache::CacheService service(fs::Options(argc, argv));
    fs::serve(service);
}
