// A layer that passes the suite, and loses data in the way that its option `fault` names. With
// "none" it is a sound write-back buffer. All but "swallows_flush" need a single file below.
#include <task/restart.h>

#include <algorithm>

#include "libfs/layer/layer.h"

namespace {

struct Held {
    fs::Offset offset;
    std::vector<std::byte> bytes;
};

std::string_view fault;
std::vector<Held> held;

void lay_over(fs::Bytes bytes, fs::Offset offset, const Held& write) {
    const fs::Offset start = std::max(offset, write.offset);
    const fs::Offset end = std::min(offset + bytes.size(), write.offset + write.bytes.size());
    if (start < end) {
        std::copy_n(&write.bytes[start - write.offset], end - start, &bytes[start - offset]);
    }
}

fs::Result<void> store(fs::Handle& below, std::span<const Held> writes) {
    for (const Held& write : writes) {
        TRY(below.write_all(write.offset, write.bytes));
    }
    return {};
}

fs::Result<void> drain(fs::Handle& below) {
    // The flush overtakes the first write.
    const std::size_t late = fault == "reorders" && !held.empty() ? 1 : 0;
    TRY(store(below, std::span{held}.subspan(late)));
    TRY(below.flush());
    if (late != 0) {
        Held& first = held.front();
        for (const Held& later : std::span{held}.subspan(1)) {
            lay_over(first.bytes, first.offset, later);
        }
        TRY(store(below, {&first, 1}));
    }
    held.clear();
    task::set_unsynced(false);
    return {};
}

} // namespace

int main(int argc, char** argv) {
    fault = fs::Options(argc, argv).text("fault").value_or("");
    const bool holds = fault != "swallows_flush";
    layer::serve(
        [](layer::Read& read) {
            const auto count = read.pass();
            for (const Held& write : held) {
                lay_over(read.buffer, read.offset, write);
            }
            return count;
        },
        [&](layer::Write& write) -> layer::Write::Result {
            if (!holds) {
                return write.pass();
            }
            task::set_unsynced(fault != "keeps_quiet");
            held.push_back({write.offset, {write.data.begin(), write.data.end()}});
            return write.data.size();
        },
        [&](layer::Flush& flush) { return holds ? drain(flush.below) : fs::Result<void>(); });
}
