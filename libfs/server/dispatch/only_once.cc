#include "libfs/server/dispatch/only_once.h"

#include <task/restart.h>

#include <array>
#include <utility>

#include "libfs/common/pages.h"
#include "libfs/common/text_words.h"
#include "libfs/server/exports/failed_flushes.h"

namespace fs {
namespace {

constexpr std::uint64_t golden_ratio = 0x9e37'79b9'7f4a'7c15;

// The server may die between any two stores, so `count` rises last and falls first.
struct TaskRecord {
    struct Outcome {
        std::uint32_t key;
        std::uint32_t length;
        Offset offset;
    };

    std::uint64_t request;
    std::uint64_t count;
    std::array<Outcome, 6> outcomes; // the latest
};

// Null in a server that the root task doesn't restart.
TaskRecord* record_for(Token token) {
    const Bytes memory = task::library_keepsake();
    const std::size_t end = (token.slot() + 1) * sizeof(TaskRecord);
    return !token.empty() && end + failed_flushes::kept_size <= memory.size()
               ? reinterpret_cast<TaskRecord*>(memory.data()) + token.slot()
               : nullptr;
}

} // namespace

std::uint64_t digest_of(std::string_view path, std::uint64_t before) {
    std::uint64_t digest = before + path.size();
    all_words(path, [&](std::size_t /*at*/, TextWord word) {
        digest = (digest ^ digest >> 32 ^ (word | each_byte('a' - 'A'))) * golden_ratio;
        return true;
    });
    return digest;
}

OnlyOnce::OnlyOnce(Token token, Deed deed, std::uint64_t digest)
    : token_(token), key_(static_cast<std::uint32_t>(((digest + token.step()) ^ digest >> 32) << 3 |
                                                     std::to_underlying(deed))) {
    Token::serve(token);
}

Result<void> OnlyOnce::check(l4::ThreadId caller) const {
    const bool may = token_.slot() == task::slot_of(caller.raw) || token_.empty() ||
                     task::is_server(task::id_of(caller.raw));
    return may ? Result<void>() : fail(Error::invalid_argument);
}

std::optional<protocol::Written> OnlyOnce::recall() const {
    const TaskRecord* record = token_.is_retry() ? record_for(token_) : nullptr;
    if (record == nullptr || record->request != token_.request()) {
        return std::nullopt;
    }
    for (std::size_t index = 0; index < record->count && index < record->outcomes.size(); ++index) {
        if (const auto& outcome = record->outcomes[index]; outcome.key == key_) {
            return protocol::Written{outcome.offset, outcome.length};
        }
    }
    return std::nullopt;
}

void OnlyOnce::record(protocol::Written outcome) const {
    TaskRecord* record = record_for(token_);
    if (record == nullptr) {
        return;
    }
    if (record->request != token_.request()) {
        record->count = 0;
        keep_order();
        record->request = token_.request();
    }
    record->outcomes[record->count % record->outcomes.size()] = {
        key_, static_cast<std::uint32_t>(outcome.length), outcome.offset};
    keep_order();
    ++record->count;
}

} // namespace fs
