#include <fcntl.h>
#include <sys/statvfs.h>
#include <sys/time.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "apps/shell/commands/commands.h"
#include "apps/shell/text.h"
#include "libfs/common/result.h"

namespace shell {
namespace {

struct Settings {
    std::optional<std::string> input;
    std::optional<std::string> output;
    std::int64_t block_size = 512;
    std::int64_t count = INT64_MAX;
    std::int64_t skip = 0;
    std::int64_t seek = 0;
    Words flags; // such as "conv=notrunc"

    [[nodiscard]] bool has(std::string_view flag) const {
        return std::find(flags.begin(), flags.end(), flag) != flags.end();
    }
};

constexpr auto known_flags = std::to_array<std::string_view>(
    {"conv=notrunc", "conv=fsync", "conv=fdatasync", "conv=nocreat", "conv=excl", "conv=sync",
     "conv=noerror", "iflag=fullblock", "iflag=skip_bytes", "iflag=count_bytes", "oflag=seek_bytes",
     "oflag=append", "oflag=sync", "status=none", "status=noxfer", "status=progress"});

// dd has three more units than other commands, and products: 2x4K.
std::optional<std::int64_t> parse_number(std::string_view text) {
    std::optional<std::int64_t> factor = 1;
    if (const std::size_t times = text.find('x'); times != std::string_view::npos) {
        factor = parse_number(text.substr(times + 1));
        text = text.substr(0, times);
    }
    const std::size_t unit = text.empty() ? text.npos : std::string_view("cwb").find(text.back());
    const bool plain = unit == std::string_view::npos;
    auto number = parse_size(text.substr(0, text.size() - (plain ? 0 : 1)));
    if (!number || !factor || __builtin_mul_overflow(*number, *factor, &*number) ||
        __builtin_mul_overflow(*number, plain ? 1 : std::array{1, 2, 512}[unit], &*number)) {
        return std::nullopt;
    }
    return number;
}

bool parse_flags(Invocation& call, const std::string& key, std::string_view list, Settings& into) {
    const char* noun = key == "conv" ? "conversion" : "status level";
    if (key.ends_with("flag")) {
        noun = key == "iflag" ? "input flag" : "output flag";
    }
    for (std::size_t start = 0; start <= list.size();) {
        const std::string_view item = list.substr(start, list.find(',', start) - start);
        const std::string flag = (key + "=").append(item);
        if (std::find(known_flags.begin(), known_flags.end(), flag) == known_flags.end()) {
            return call.misuse(std::string("invalid ") + noun + ": " + cited(item));
        }
        into.flags.push_back(flag);
        start += item.size() + 1;
    }
    return true;
}

bool parse_operand(Invocation& call, const std::string& operand, Settings& into) {
    const std::size_t equals = operand.find('=');
    const std::string key = equals == std::string::npos ? "" : operand.substr(0, equals);
    const std::string value = operand.substr(equals + 1);
    if (key == "if" || key == "of") {
        (key == "if" ? into.input : into.output) = value;
        return true;
    }
    if (key == "conv" || key == "iflag" || key == "oflag" || key == "status") {
        return parse_flags(call, key, value, into);
    }
    for (const auto& [name, field] :
         {std::pair{"bs", &into.block_size}, std::pair{"count", &into.count},
          std::pair{"skip", &into.skip}, std::pair{"seek", &into.seek}}) {
        if (key == name) {
            *field = parse_number(value).value_or(-1);
            return *field >= (key == "bs" ? 1 : 0) || call.fail("invalid number: " + cited(value));
        }
    }
    return call.misuse("unrecognized operand " + cited(operand));
}

std::uint64_t microseconds() {
    timeval now{};
    gettimeofday(&now, nullptr);
    return static_cast<std::uint64_t>(now.tv_sec * 1000000 + now.tv_usec);
}

// "1.5 MB", to the nearest.
std::string rounded_size(std::uint64_t bytes, std::uint64_t base) {
    std::size_t unit = 0;
    std::uint64_t scale = base;
    for (; (bytes + scale / 2) / scale >= base; scale *= base) {
        ++unit;
    }
    const std::uint64_t tenths = (bytes * 10 + scale / 2) / scale;
    const std::string number = tenths < 100
                                   ? std::to_string(tenths / 10) + "." + std::to_string(tenths % 10)
                                   : std::to_string((bytes + scale / 2) / scale);
    return number + " " + (base == 1000 ? "kMGTPE" : "KMGTPE")[unit] + (base == 1000 ? "B" : "iB");
}

struct Records {
    std::uint64_t whole = 0;
    std::uint64_t partial = 0;

    [[nodiscard]] std::string text() const {
        return std::to_string(whole) + "+" + std::to_string(partial) + " records";
    }
};

class BlockCopy {
public:
    BlockCopy(Invocation& call, const Settings& settings, std::span<char> block)
        : call_(call), settings_(settings), block_(block) {}

    void run() {
        if (!open_input() || !open_output()) {
            return;
        }
        const std::uint64_t start = microseconds();
        copy();
        if (settings_.has("conv=fsync") || settings_.has("conv=fdatasync")) {
            call_.check(checked(fsync(output_.number())), "fsync failed for", output_name_);
        }
        call_.check(output_.close(), "closing output file", output_name_);
        report(std::max<std::uint64_t>(1, microseconds() - start));
    }

private:
    [[nodiscard]] OrErrno<std::int64_t> in_bytes(std::int64_t amount, std::string_view flag) const {
        if (!settings_.has(flag) && __builtin_mul_overflow(amount, settings_.block_size, &amount)) {
            return std::unexpected(EOVERFLOW);
        }
        return amount;
    }

    [[nodiscard]] std::span<char> at_most(std::int64_t bytes) const {
        return block_.first(std::min(block_.size(), static_cast<std::size_t>(bytes)));
    }

    OrErrno<void> skip() {
        std::int64_t left = TRY(in_bytes(settings_.skip, "iflag=skip_bytes"));
        if (left > 0 && lseek(input_.number(), left, SEEK_CUR) >= 0) {
            return {};
        }
        while (left > 0) {
            const auto bytes = TRY(read_some(input_.number(), at_most(left)));
            left = bytes.empty() ? 0 : left - std::ssize(bytes);
        }
        return {};
    }

    OrErrno<void> seek() {
        const std::int64_t offset = TRY(in_bytes(settings_.seek, "oflag=seek_bytes"));
        if (offset == 0) {
            return {};
        }
        const FileStatus status = TRY(status_of(output_.number()));
        if (settings_.output && !settings_.has("conv=notrunc") && S_ISREG(status.st_mode)) {
            const auto cut = checked(ftruncate(output_.number(), offset));
            if (!cut &&
                (cut.error() != EINVAL || offset > status.st_size)) { // a disk keeps its size
                return cut;
            }
        }
        return checked(lseek(output_.number(), offset, SEEK_CUR));
    }

    bool open_input() {
        auto file = settings_.input ? Descriptor::open(input_name_, O_RDONLY)
                                    : Descriptor(dup(STDIN_FILENO));
        if (!call_.check(file, "failed to open", input_name_)) {
            return false;
        }
        input_ = *std::move(file);
        return call_.check(skip(), "cannot skip in", input_name_);
    }

    bool open_output() {
        int flags = O_WRONLY;
        flags |= settings_.has("conv=nocreat") ? 0 : O_CREAT;
        flags |= settings_.has("conv=excl") ? O_EXCL : 0;
        flags |= settings_.has("conv=notrunc") || settings_.seek > 0 ? 0 : O_TRUNC;
        flags |= settings_.has("oflag=append") ? O_APPEND : 0;
        flags |= settings_.has("oflag=sync") ? O_SYNC : 0;
        auto file = settings_.output ? Descriptor::open(output_name_, flags)
                                     : Descriptor(dup(STDOUT_FILENO));
        if (!call_.check(file, "failed to open", output_name_)) {
            return false;
        }
        output_ = *std::move(file);
        return call_.check(seek(), "cannot seek in", output_name_);
    }

    OrErrno<std::size_t> fill(std::span<char> buffer, bool wholly) {
        std::size_t filled = 0;
        for (bool more = true; more && filled < buffer.size();) {
            const auto bytes = read_some(input_.number(), buffer.subspan(filled));
            if (!bytes && bytes.error() == EIO && settings_.has("conv=noerror") &&
                !is_input_gone()) {
                return filled + TRY(pass_over(buffer.subspan(filled)));
            }
            filled += TRY(bytes).size();
            more = wholly && !bytes->empty();
        }
        return filled;
    }

    // A disk that was pulled has no status any more, as one with bad sectors has.
    [[nodiscard]] bool is_input_gone() const {
        struct statvfs volume{};
        return fstatvfs(input_.number(), &volume) != 0 && errno == EIO;
    }

    // With conv=noerror, all that has been copied is whole blocks.
    void tell_where_to_resume() const {
        const auto after = [&](std::int64_t start, std::string_view flag) {
            return std::to_string(start + (settings_.has(flag) ? bytes_ : written_.whole));
        };
        const std::int64_t skipped = in_bytes(settings_.skip, "iflag=skip_bytes").value_or(0);
        call_.fail("error reading " + quoted(input_name_) + " at byte " +
                   std::to_string(skipped + bytes_) + ": the disk is gone; resume with skip=" +
                   after(settings_.skip, "iflag=skip_bytes") +
                   " seek=" + after(settings_.seek, "oflag=seek_bytes"));
    }

    // Zeros stand for what can't be read, so that all that follows keeps its place.
    OrErrno<std::size_t> pass_over(std::span<char> rest) {
        const off_t start = lseek(input_.number(), 0, SEEK_CUR);
        const off_t size = TRY(status_of(input_.number())).st_size;
        const off_t length = std::min<off_t>(std::ssize(rest), size - start);
        if (start < 0 || length <= 0 || lseek(input_.number(), length, SEEK_CUR) < 0) {
            return std::unexpected(EIO);
        }
        call_.fail("error reading " + quoted(input_name_) + " at byte " + std::to_string(start) +
                   "; " + std::to_string(length) + " bytes are zeros in the copy");
        std::ranges::fill(rest, '\0');
        return length;
    }

    void copy() {
        const bool counts_bytes = settings_.has("iflag=count_bytes");
        const bool wholly = settings_.has("iflag=fullblock") || settings_.has("conv=noerror");
        const bool pads = settings_.has("conv=sync");
        for (std::int64_t left = settings_.count; left > 0;) {
            const auto filled = fill(counts_bytes ? at_most(left) : block_, wholly);
            if (!filled && settings_.has("conv=noerror") && is_input_gone()) {
                tell_where_to_resume();
                return;
            }
            if (!call_.check(filled, "error reading", input_name_) || *filled == 0) {
                return;
            }
            left -= counts_bytes ? static_cast<std::int64_t>(*filled) : 1;
            ++(*filled == block_.size() ? read_.whole : read_.partial);
            const std::size_t length = pads ? block_.size() : *filled;
            std::fill_n(block_.data() + *filled, length - *filled, '\0');
            if (!call_.check(write_all(output_.number(), {block_.data(), length}), "error writing",
                             output_name_)) {
                return;
            }
            ++(length == block_.size() ? written_.whole : written_.partial);
            bytes_ += length;
        }
    }

    void report(std::uint64_t elapsed) const {
        if (settings_.has("status=none")) {
            return;
        }
        complain(read_.text() + " in\n" + written_.text() + " out\n");
        if (settings_.has("status=noxfer")) {
            return;
        }
        std::string text = std::to_string(bytes_) + (bytes_ == 1 ? " byte" : " bytes");
        if (bytes_ >= 1000) {
            text += " (" + rounded_size(bytes_, 1000) +
                    (bytes_ >= 1024 ? ", " + rounded_size(bytes_, 1024) : "") + ")";
        }
        complain(text + " copied, " + std::to_string(elapsed / 1000000) + "." +
                 pad_left(std::to_string(elapsed % 1000000), 6, '0') + " s, " +
                 rounded_size(bytes_ * 1000000 / elapsed, 1000) + "/s\n");
    }

    Invocation& call_;
    const Settings& settings_;
    std::span<char> block_;
    std::string input_name_ = settings_.input.value_or("standard input");
    std::string output_name_ = settings_.output.value_or("standard output");
    Descriptor input_;
    Descriptor output_;
    Records read_;
    Records written_;
    std::uint64_t bytes_ = 0;
};

} // namespace

void commands::dd(Invocation& call) {
    Settings settings;
    for (const std::string& operand : call.operands()) {
        if (!parse_operand(call, operand, settings)) {
            return;
        }
    }
    const auto size = static_cast<std::size_t>(settings.block_size);
    void* block = nullptr;
    if (posix_memalign(&block, 4096, size) != 0) {
        call.fail("memory exhausted by input buffer of size " + std::to_string(size) + " bytes");
        return;
    }
    BlockCopy(call, settings, {static_cast<char*>(block), size}).run();
    std::free(block);
}

} // namespace shell
