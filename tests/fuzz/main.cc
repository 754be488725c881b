// libFuzzer's entry points. `--target=NAME` picks the parser; libFuzzer ignores that option.
#include <cstring>
#include <random>

#include "libfs/common/utf8.h"
#include "tests/fuzz/fuzz.h"

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t room);

namespace fuzz {
namespace {

struct Target {
    std::string_view option;
    void (*run)(std::string_view input);
    bool takes_lines;
};

constexpr std::array targets{
    Target{"--target=fat", try_fat, true},
    Target{"--target=exfat", try_exfat, true},
    Target{"--target=ext", try_ext, true},
    Target{"--target=store", try_store, true},
    Target{"--target=tar", try_tar, true},
    Target{"--target=partition", try_partition, true},
    Target{"--target=qcow2", try_qcow2, true},
    Target{"--target=acpi", try_acpi, false},
    Target{"--target=dmar", try_dmar, false},
    Target{"--target=luks", try_luks, false},
    Target{"--target=configuration", try_configuration, false},
    Target{"--target=usb", try_usb, false},
};

const Target* target = nullptr;

// libFuzzer's own insertions would shift all the later lines out of step.
std::size_t mutate_lines(Line* lines, std::size_t count, std::size_t room, unsigned seed) {
    std::minstd_rand random(seed);
    Line& line = lines[random() % count];
    switch (random() % 16) {
    case 0:
        line = lines[count - 1];
        return std::max<std::size_t>(count - 1, 1);
    case 1:
    case 2:
        if (count == room) {
            return count;
        }
        lines[count] = line;
        lines[count].number = lines[random() % count].number + random() % 3;
        return count + 1;
    case 3:
    case 4:
    case 5: // Clusters and sectors have small numbers.
        line.bytes[random() % line.bytes.size()] = random() % 32;
        return count;
    case 6:
        lines[0].bytes[random() % line.bytes.size()] = random();
        return count;
    default:
        LLVMFuzzerMutate(line.bytes.data(), line.bytes.size(), line.bytes.size());
        return count;
    }
}

} // namespace

Line SparseDisk::choices_of(std::string_view input) {
    Line line{};
    input.copy(reinterpret_cast<char*>(&line), sizeof line);
    return line;
}

void SparseDisk::fill(std::string_view input) {
    for (std::size_t at = sizeof(Line); at + sizeof(Line) <= input.size(); at += sizeof(Line)) {
        const Line line = choices_of(input.substr(at));
        if (const Offset offset = line.number * sizeof line.bytes;
            offset + sizeof line.bytes <= size_) {
            set(offset, line.bytes);
        }
    }
}

void SparseDisk::read(Offset offset, Bytes bytes) const {
    INVARIANT(offset <= size_ && bytes.size() <= size_ - offset);
    for (Offset count = 0; !bytes.empty(); offset += count, bytes = bytes.subspan(count)) {
        count = std::min(bytes.size(), page_size - offset % page_size);
        if (const auto page = pages_.find(offset / page_size); page != pages_.end()) {
            std::memcpy(bytes.data(), &page->second[offset % page_size], count);
        } else {
            std::memset(bytes.data(), 0, count);
        }
    }
}

void SparseDisk::write(Offset offset, ConstBytes bytes) {
    INVARIANT(offset <= size_ && bytes.size() <= size_ - offset);
    for (Offset count = 0; !bytes.empty(); offset += count, bytes = bytes.subspan(count)) {
        count = std::min(bytes.size(), page_size - offset % page_size);
        std::memcpy(&pages_[offset / page_size][offset % page_size], bytes.data(), count);
    }
}

bool is_printable(std::string_view text) {
    for (std::string_view rest = text; !rest.empty();) {
        const std::optional<char32_t> character = fs::take_utf8(rest);
        if (!character || (*character < ' ' && *character != '\n')) {
            return false;
        }
    }
    return !text.empty();
}

} // namespace fuzz

extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {
    for (const std::string_view argument : std::span(*argv, *argc)) {
        for (const fuzz::Target& each : fuzz::targets) {
            fuzz::target = each.option == argument ? &each : fuzz::target;
        }
    }
    if (fuzz::target == nullptr) {
        std::fputs("give --target=NAME, with a name from docs/testing/fuzzing.md\n", stderr);
        std::exit(2);
    }
    return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    fuzz::target->run({reinterpret_cast<const char*>(data), size});
    return 0;
}

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t room, unsigned seed) {
    constexpr std::size_t line = sizeof(fuzz::Line);
    if (!fuzz::target->takes_lines || size < line) {
        return LLVMFuzzerMutate(data, size, room);
    }
    return line *
           fuzz::mutate_lines(reinterpret_cast<fuzz::Line*>(data), size / line, room / line, seed);
}
