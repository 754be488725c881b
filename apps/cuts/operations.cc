// The workload's steps. A change enters the model before it is tried, since one that fails with a
// loss may have happened all the same.
#include <baklava.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>

#include "apps/cuts/workload.h"

namespace cuts {
namespace {

constexpr std::array modes{"auto", "string", "registers", "fpage", "window", "mapped", "ring"};
constexpr std::size_t page = 4096;

} // namespace

// For a part of the time it only reads, so that many kills find nothing unsynced.
void Workload::take_step() {
    constexpr std::uint64_t period = 120, busy_steps = 50;
    baklava_set_transfer(random_.among(modes));
    Descriptor& descriptor = random_.among(descriptors_);
    const std::uint64_t phase = steps_ % (has_power_ ? busy_steps + 1 : period);
    const std::uint64_t choice = random_.below(100);
    const bool uses_descriptor = phase > busy_steps || (phase < busy_steps && choice < 74);
    in_use_ = uses_descriptor ? &descriptor : nullptr;
    if (phase == busy_steps) {
        sync_all();
    } else if (phase > busy_steps) {
        if (descriptor.file) {
            read(descriptor);
        }
    } else if (!descriptor.file) {
        open_file(descriptor);
    } else if (choice < 38) {
        write(descriptor);
    } else if (choice < 48) {
        read(descriptor);
    } else if (choice < 54) {
        truncate(descriptor);
    } else if (choice < 61) {
        use_mapping(descriptor);
    } else if (choice < 66) {
        use_ring(descriptor);
    } else if (choice < 74) {
        sync_file(descriptor);
    } else if (choice < 84) {
        close_file(descriptor);
    } else if (choice < 94) {
        rename();
    } else {
        remove_or_make_directory();
    }
}

std::string_view Workload::some_data(std::size_t most) {
    const std::size_t limit = random_.one_in(3) ? max_transfer : 2000;
    const bool aligned = limit == max_transfer && random_.one_in(2);
    const std::size_t start = random_.below(noise_.size() - max_transfer);
    return {&noise_[aligned ? start & -max_transfer : start],
            std::min(most, aligned ? limit : 1 + random_.below(limit))};
}

void Workload::open_file(Descriptor& descriptor) {
    Name& name = random_.among(names_);
    if (name.for_directory) {
        return;
    }
    descriptor.appends = random_.one_in(3);
    int flags = O_RDWR | (descriptor.appends ? O_APPEND : 0);
    if (!name.file) {
        flags |= O_CREAT | O_EXCL;
        name.lead_to(std::make_shared<File>());
    } else if (random_.one_in(8)) {
        flags |= O_TRUNC;
        name.file->resize(0);
    }
    descriptor.number = open(name.path.c_str(), flags, 0666);
    if (check("open", std::min(descriptor.number, 0), 0)) {
        descriptor.file = name.file;
    }
}

void Workload::close_file(Descriptor& descriptor) {
    if (descriptor.number >= 0) {
        check("close", close(descriptor.number), 0);
    }
    descriptor = {};
}

void Workload::write(Descriptor& descriptor) {
    File& file = *descriptor.file;
    const std::size_t size = file.bytes().size();
    const std::size_t offset = descriptor.appends ? size : random_.below(size + 1000);
    if (offset >= max_file_size) {
        return;
    }
    const std::string_view data = some_data(max_file_size - offset);
    file.write(offset, data);
    descriptor.changed = true;
    const long length = long(data.size());
    if (descriptor.appends) {
        appended_to_ = descriptor.file;
        check("append", ::write(descriptor.number, data.data(), length), length, &descriptor);
    } else {
        lengthened_ = descriptor.file;
        check("pwrite", pwrite(descriptor.number, data.data(), length, off_t(offset)), length,
              &descriptor);
    }
}

void Workload::compare(const Descriptor& descriptor, std::size_t offset, std::size_t wanted,
                       std::string_view found) {
    const std::string_view bytes = descriptor.file->bytes();
    if (found != bytes.substr(offset, wanted)) {
        note_surprise("a read" + path_in_use() + " at offset " + std::to_string(offset) +
                      " gave other bytes than were written");
    }
}

void Workload::read(Descriptor& descriptor) {
    const std::size_t size = descriptor.file->bytes().size();
    const std::size_t offset = random_.below(size + 1);
    const std::size_t wanted = some_data(max_transfer).size();
    const long count = pread(descriptor.number, buffer_.data(), wanted, off_t(offset));
    // A read's error is no report: the next write, fsync or close still owes one.
    if (check("pread", count, long(std::min(wanted, size - offset)))) {
        compare(descriptor, offset, wanted, {buffer_.data(), std::size_t(count)});
    }
    struct stat status{};
    if (check("fstat", fstat(descriptor.number, &status), 0)) {
        check("the size", status.st_size, long(size));
    }
}

void Workload::truncate(Descriptor& descriptor) {
    const std::size_t size =
        std::min(random_.below(descriptor.file->bytes().size() + 5000), max_file_size);
    descriptor.file->resize(size);
    descriptor.changed = true;
    lengthened_ = descriptor.file;
    check("ftruncate", ftruncate(descriptor.number, off_t(size)), 0, &descriptor);
}

// Only of bytes that no loss can take from the file, since touching any other would end the task.
void Workload::use_mapping(Descriptor& descriptor) {
    File& file = *descriptor.file;
    const std::size_t size = file.least_size();
    if (size == 0 || file.moved || !file.must_survive || descriptor.appends) {
        return;
    }
    void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor.number, 0);
    if (!check("mmap", start == MAP_FAILED ? -1 : 0, 0)) {
        return;
    }
    const std::span bytes(static_cast<char*>(start), size);
    const std::size_t offset = random_.below(size);
    const std::string_view data = some_data(size - offset);
    file.write(offset, data);
    data.copy(&bytes[offset], data.size());
    const std::size_t from = random_.below(size);
    const std::size_t length = std::min(size - from, 3 * page);
    compare(descriptor, from, length, {&bytes[from], length});
    if (random_.one_in(2)) {
        check("msync", msync(start, size, MS_SYNC), 0, &descriptor);
    }
    check("munmap", munmap(start, size), 0, &descriptor);
}

// Reads and overwrites of stretches that don't overlap, so their order doesn't matter.
void Workload::use_ring(Descriptor& descriptor) {
    constexpr std::size_t count = 8;
    File& file = *descriptor.file;
    const std::size_t stride = file.least_size() / count;
    if (stride == 0 || descriptor.appends) {
        return;
    }
    std::array<std::size_t, count> lengths{};
    for (std::size_t tag = 0; tag < count; ++tag) {
        const std::size_t at = tag * stride;
        const std::string_view data = some_data(stride);
        lengths[tag] = data.size();
        if (tag % 2 == 0) {
            check("ring_read",
                  baklava_ring_read(ring_, descriptor.number, &buffer_[at], data.size(), off_t(at),
                                    tag),
                  0);
        } else {
            file.write(at, data);
            check("ring_write",
                  baklava_ring_write(ring_, descriptor.number, data.data(), data.size(), off_t(at),
                                     tag),
                  0, &descriptor);
        }
    }
    descriptor.changed = true;
    std::array<baklava_completion, count> completions{};
    const int completed = baklava_ring_wait(ring_, completions.data(), count);
    check("ring_wait", completed, count);
    for (const auto& [tag, result] : std::span(completions).first(std::max(completed, 0))) {
        errno = int(-result);
        const bool reads = tag % 2 == 0;
        if (check("a ring", result, long(lengths[tag]), reads ? nullptr : &descriptor) && reads) {
            compare(descriptor, tag * stride, lengths[tag], {&buffer_[tag * stride], lengths[tag]});
        }
    }
}

void Workload::sync_file(Descriptor& descriptor) {
    if (!check("fsync", fsync(descriptor.number), 0, &descriptor) ||
        (has_power_ && !has_power_())) {
        return;
    }
    descriptor.changed = false;
    for (Name& name : names_) {
        if (name.file == descriptor.file) {
            name.note_synced(steps_);
        }
    }
}

void Workload::sync_all() {
    if (check("sync", baklava_sync(), 0) && (!has_power_ || has_power_())) {
        for (Name& name : names_) {
            name.note_synced(steps_);
        }
        for (Descriptor& descriptor : descriptors_) {
            descriptor.changed = false;
        }
    }
}

void Workload::rename() {
    Name& from = random_.among(names_);
    Name& to = random_.among(names_);
    if (!from.file || &from == &to || from.volume != to.volume || from.for_directory ||
        to.for_directory) {
        return;
    }
    if (to.file) {
        to.file->note_removed();
    }
    from.file->moved = true;
    to.lead_to(from.file);
    from.lead_to(nullptr);
    check("rename", std::rename(from.path.c_str(), to.path.c_str()), 0);
}

void Workload::remove_or_make_directory() {
    Name& name = random_.among(names_);
    const char* path = name.path.c_str();
    if (name.file) {
        name.file->note_removed();
        name.lead_to(nullptr);
        check("remove", name.for_directory ? rmdir(path) : unlink(path), 0);
    } else if (name.for_directory) {
        name.lead_to(std::make_shared<File>());
        check("mkdir", mkdir(path, 0777), 0);
    }
}

} // namespace cuts
