#include <algorithm>
#include <array>

#include "apps/shell/commands/commands.h"
#include "apps/shell/commands/text/input.h"
#include "apps/shell/text.h"

namespace shell {
namespace {

struct Side {
    std::string path;
    std::span<char> buffer;
    Descriptor file{-1};
    std::string_view bytes; // read, and yet to be compared
};

class Comparison {
public:
    Comparison(Invocation& call, std::int64_t limit) : call_(call), limit_(limit) {}

    void run(std::array<Side, 2>& sides) {
        std::int64_t longest = limit_;
        for (const Side& side : sides) {
            if (const auto status = status_of(side.file.number());
                status && S_ISREG(status->st_mode)) {
                longest = std::min<std::int64_t>(longest, status->st_size);
            }
        }
        width_ = std::to_string(longest).size();
        auto& [one, other] = sides;
        while (done_ < limit_ && !call_.output_failed() && refill(one) && refill(other)) {
            if (one.bytes.empty() != other.bytes.empty()) {
                report_end(one.bytes.empty() ? one : other);
            }
            if (one.bytes.empty() || other.bytes.empty() || !compare(one, other)) {
                return;
            }
        }
    }

private:
    bool refill(Side& side) {
        const auto bytes =
            side.bytes.empty() ? read_some(side.file.number(), side.buffer) : side.bytes;
        side.bytes = bytes.value_or("");
        return call_.check(bytes, side.path);
    }

    // Up to the next difference. False if that is all there is to tell.
    bool compare(Side& one, Side& other) {
        const std::string_view bytes = one.bytes.substr(
            0, std::min(other.bytes.size(), static_cast<std::size_t>(limit_ - done_)));
        const std::string_view same(bytes.begin(), std::ranges::mismatch(bytes, other.bytes).in1);
        const bool differs = same.size() < bytes.size();
        const std::size_t passed = same.size() + (differs ? 1 : 0);
        done_ += static_cast<std::int64_t>(passed);
        lines_ += std::ranges::count(same, '\n');
        ends_line_ = same.ends_with('\n');
        if (differs) {
            call_.set_status(1);
            const auto octal = [&](const Side& side) {
                return pad_left(in_base(static_cast<unsigned char>(side.bytes[same.size()]), 8), 4);
            };
            if (call_.has('l')) {
                call_.print(pad_left(std::to_string(done_), width_) + octal(one) + octal(other) +
                            "\n");
            } else if (!call_.has('s')) {
                call_.print(one.path + " " + other.path + " differ: byte " + std::to_string(done_) +
                            ", line " + std::to_string(lines_ + 1) + "\n");
            }
        }
        one.bytes.remove_prefix(passed);
        other.bytes.remove_prefix(passed);
        return !differs || call_.has('l');
    }

    void report_end(const Side& shorter) {
        std::string place = done_ == 0 ? "which is empty" : "after byte " + std::to_string(done_);
        if (done_ != 0 && !call_.has('l')) {
            place += ends_line_ ? ", line " + std::to_string(lines_)
                                : ", in line " + std::to_string(lines_ + 1);
        }
        if (!call_.has('s')) {
            call_.fail("EOF on " + shorter.path + " " + place);
        }
        call_.set_status(1);
    }

    Invocation& call_;
    std::int64_t limit_;
    std::size_t width_ = 0;
    std::int64_t done_ = 0;
    std::int64_t lines_ = 0;
    bool ends_line_ = false;
};

} // namespace

void commands::cmp(Invocation& call) {
    if (!call.parse_options("l=verbose s=silent s=quiet n:=bytes")) {
        return;
    }
    const Words& paths = call.operands();
    const auto limit = call.has('n') ? parse_size(*call.value('n')) : INT64_MAX;
    if (!limit) {
        call.misuse("invalid --bytes value " + quoted(*call.value('n')));
    } else if (call.has('l') && call.has('s')) {
        call.misuse("options -l and -s are incompatible");
    } else if (paths.empty() || paths.size() > 2) {
        call.misuse(paths.empty() ? "missing operand" : "extra operand " + quoted(paths[2]));
    }
    if (call.has_failed()) {
        return;
    }
    const std::size_t half = copy_buffer().size() / 2;
    std::array sides{Side{paths[0], copy_buffer().first(half)},
                     Side{paths.size() > 1 ? paths[1] : "-", copy_buffer().last(half)}};
    for (Side& side : sides) {
        auto file = open_input(side.path);
        if (!call.check(file, side.path)) {
            return;
        }
        side.file = *std::move(file);
    }
    if (sides[0].path != "-" || sides[1].path != "-") {
        Comparison(call, *limit).run(sides);
    }
}

} // namespace shell
