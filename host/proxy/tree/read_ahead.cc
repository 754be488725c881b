// The bytes of a small file are asked for with its open. The guest then wakes once for both, and
// has no lease to grant and revoke.
#include "host/proxy/tree/tree.h"

namespace proxy {
namespace {

// Copying more through the guest costs more than a lease does.
constexpr fs::Offset small_file = 64 << 10;

constexpr std::size_t most_ahead = 16;

} // namespace

// Null unless it is worth it. Whoever read the file before probably still has its bytes.
std::function<void()> Tree::plan_read_ahead(const NodePointer& node, std::uint64_t handle) {
    if (!predictable || node->kind != protocol::kind_file || node->size == 0 ||
        node->size > small_file || std::exchange(node->was_read, true)) {
        return nullptr;
    }
    return [this, node, handle] {
        if (ahead_.size() == most_ahead) {
            ahead_.pop_front();
        }
        const auto ahead = ahead_.emplace_back(std::make_shared<ReadAhead>(handle, node->changes));
        const Ask::Read read{0, node->size};
        parts_.gateway.send(Request::of(read, Effect::none, {handle}),
                            [ahead, size = read.size](const Result<Answer>& answer) {
                                // A read that needs the bytes will meet an error by itself.
                                const auto got = answer ? answer->as<Ask::Read>() : fail(EIO);
                                if (got && got->data.size() == size) {
                                    ahead->bytes.assign(got->data.begin(), got->data.end());
                                }
                                ahead->is_answered = true;
                                for (const auto& resume : std::exchange(ahead->waiting, {})) {
                                    resume();
                                }
                            });
    };
}

// False if the bytes must come some other way.
bool Tree::read_from_ahead(const FilePointer& file, fs::Extent range,
                           const Then<fs::ConstBytes>& then) {
    const auto found = std::ranges::find(ahead_, file->handle, &ReadAhead::handle);
    if (found == ahead_.end()) {
        return false;
    }
    ReadAhead& ahead = **found;
    if (!ahead.is_answered) {
        ahead.waiting.emplace_back([this, file, range, then] { read(file, range, then); });
        return true;
    }
    if (ahead.as_of != file->node->changes || shown_size(*file->node) != ahead.bytes.size()) {
        return false;
    }
    const fs::ConstBytes rest =
        std::span(ahead.bytes).subspan(std::min(range.offset, ahead.bytes.size()));
    then(rest.first(std::min(range.length, rest.size())));
    return true;
}

} // namespace proxy
