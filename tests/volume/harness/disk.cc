#include "tests/volume/harness/disk.h"

#include <doctest/doctest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>

namespace volume::test {
namespace {

// A sparse file with no name, which a child process inherits.
class ImageFile {
public:
    explicit ImageFile(Offset size) {
        REQUIRE(ftruncate(descriptor, static_cast<off_t>(size)) == 0);
    }
    ImageFile(const ImageFile&) = delete;
    ImageFile& operator=(const ImageFile&) = delete;
    ~ImageFile() { close(descriptor); }

    // Gives the tool's output, and its exit status if that is not 0.
    [[nodiscard]] std::string give_to(const std::string& tool) const {
        const std::string command = "PATH=$PATH:/usr/sbin:/sbin LC_ALL=C.UTF-8 " + tool +
                                    " /dev/fd/" + std::to_string(descriptor) + " 2>&1";
        FILE* pipe = popen(command.c_str(), "r");
        REQUIRE(pipe != nullptr);
        std::string output;
        std::array<char, 4096> line{};
        while (std::fgets(line.data(), line.size(), pipe) != nullptr) {
            output += line.data();
        }
        const int status = pclose(pipe);
        return status == 0 ? output : output + "failed: " + std::to_string(status) + "\n";
    }

    const int descriptor = memfd_create("disk", 0);
};

} // namespace

Disk Disk::made_by(const std::string& tool, Offset size) {
    Disk disk(size);
    const std::string output = disk.give_to(tool);
    REQUIRE_MESSAGE(!output.contains("failed: "), output);
    return disk;
}

void Disk::save(int file) const {
    for (const auto& [offset, page] : pages_) {
        const auto length = static_cast<ssize_t>(std::min(page_size, size_ - offset));
        if (pwrite(file, page->data(), length, static_cast<off_t>(offset)) != length) {
            FAIL("the image can't be saved");
        }
    }
}

void Disk::load(int file) {
    pages_.clear();
    std::string page(page_size, '\0');
    for (off_t at = 0; (at = lseek(file, at, SEEK_DATA)) >= 0; at += page_size) {
        const ssize_t length = pread(file, page.data(), page_size, at);
        poke(at, std::string_view(page).substr(0, length));
    }
}

std::string Disk::show_to(const std::string& tool) const {
    const ImageFile file(size_);
    save(file.descriptor);
    return file.give_to(tool);
}

std::string Disk::give_to(const std::string& tool) {
    const ImageFile file(size_);
    save(file.descriptor);
    std::string output = file.give_to(tool);
    load(file.descriptor);
    return output;
}

bool Disk::equals(const Disk& other) const {
    const auto agrees = [&](const auto& page) {
        return peek(page.first, page_size) == other.peek(page.first, page_size);
    };
    return std::ranges::all_of(pages_, agrees) && std::ranges::all_of(other.pages_, agrees);
}

void Disk::poke(Offset offset, std::string_view bytes) {
    static const std::string zeros(page_size, '\0');
    while (!bytes.empty()) {
        const Offset within = offset % page_size;
        const std::string_view piece = bytes.substr(0, page_size - within);
        if (pages_.contains(offset - within) || !zeros.starts_with(piece)) {
            std::shared_ptr<Page>& page = pages_[offset - within];
            if (page.use_count() != 1) {
                page = page ? std::make_shared<Page>(*page) : std::make_shared<Page>();
            }
            piece.copy(&(*page)[within], piece.size());
        }
        offset += piece.size();
        bytes.remove_prefix(piece.size());
    }
}

void Disk::copy_out(Offset offset, std::span<char> bytes) const {
    for (std::size_t done = 0; done < bytes.size();) {
        const Offset within = (offset + done) % page_size;
        const std::size_t count = std::min(bytes.size() - done, page_size - within);
        if (const auto page = pages_.find(offset + done - within); page != pages_.end()) {
            std::memcpy(&bytes[done], &(*page->second)[within], count);
        } else {
            std::memset(&bytes[done], 0, count);
        }
        done += count;
    }
}

std::string Disk::peek(Offset offset, std::size_t length) const {
    std::string bytes(length, '\0');
    copy_out(offset, bytes);
    return bytes;
}

Result<void> Disk::read(Offset offset, Bytes bytes) {
    if (offset + bytes.size() > size_) {
        FAIL("a read beyond the device");
    }
    for (const Extent& bad : unreadable) {
        if (offset < bad.offset + bad.length && bad.offset < offset + bytes.size()) {
            return fail(Error::input_output);
        }
    }
    bytes_read += bytes.size();
    copy_out(offset, {reinterpret_cast<char*>(bytes.data()), bytes.size()});
    return {};
}

Result<void> Disk::write(Offset offset, ConstBytes bytes) {
    if (offset + bytes.size() > size_) {
        FAIL("a write beyond the device");
    }
    if (failing_writes) {
        return fail(Error::input_output);
    }
    const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    ++writes;
    if (recording && !text.empty()) {
        events.push_back({offset, std::string(text)});
    }
    poke(offset, text);
    return {};
}

Result<void> Disk::flush() {
    if (failing_flushes) {
        return fail(Error::input_output);
    }
    ++flushes;
    if (recording) {
        events.push_back({});
    }
    return {};
}

} // namespace volume::test
