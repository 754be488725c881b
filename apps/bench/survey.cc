// Finds what the benchmarks can do on a user's stack. Its changes end with the machine.
//
// Each line of the output is a key and a value:
//
//     refusal TEXT   why no file can be written, if none can
//     path PATH      a free name where one can; or else the largest file that can be read
//     size BYTES     how much of that file to use
//     data WORD      what it is to hold: bytes, digits, or its-own
#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <bit>
#include <cstdio>

#include "apps/bench/portable/parents.h"
#include "apps/bench/test_file.h"
#include "libfs/common/result.h"

namespace bench {
namespace {

// The search is breadth first, and these keep it short on a large volume.
constexpr std::size_t max_folders = 64;
constexpr std::size_t max_names_each = 256;

constexpr std::size_t least_size = 4096;

void print(const std::string& path, std::size_t size, const char* data) {
    std::printf("path %s\nsize %lu\ndata %s\n", path.c_str(), size, data);
}

std::string join(const std::string& folder, const std::string& name) {
    return folder.ends_with('/') ? folder + name : folder + "/" + name;
}

std::string free_name(const std::string& folder) {
    std::string path = join(folder, "bench");
    struct stat status{};
    for (int number = 2; number < 100 && lstat(path.c_str(), &status) == 0; ++number) {
        path = join(folder, "bench" + std::to_string(number));
    }
    return path;
}

Outcome<> try_writing(std::string path, std::size_t wanted_size) {
    make_parents(path.data());
    // A small file first, since a TestFile's memory is never given back.
    TRY(TestFile(least_size, TestFile::Data::any_bytes).open(path.c_str(), any_stack_step));
    TestFile file(wanted_size, TestFile::Data::any_bytes);
    // Half of a volume that is too small, as a layer may need room for what is overwritten.
    const std::size_t size = file.open(path.c_str(), any_stack_step)
                                 ? wanted_size
                                 : std::max(std::bit_floor(file.filled() / 2), least_size);
    bool needs_digits = false;
    if (!file.reads_as_written()) {
        TestFile digits(size, TestFile::Data::digits);
        needs_digits = digits.open(path.c_str(), any_stack_step) && digits.reads_as_written();
    }
    print(path, size, needs_digits ? "digits" : "bytes");
    return {};
}

struct Search {
    std::vector<std::string> folders;
    std::string largest;
    std::size_t size = 0;

    void consider(const std::string& path, std::size_t wanted_size) {
        struct stat status{};
        if (path.contains('\n') || lstat(path.c_str(), &status) != 0) {
            return;
        }
        const std::size_t usable = std::min<std::size_t>(status.st_size, wanted_size);
        if (S_ISDIR(status.st_mode)) {
            folders.push_back(path);
        } else if (S_ISREG(status.st_mode) && usable > size) {
            if (const int file = open(path.c_str(), O_RDONLY); file >= 0) {
                close(file);
                largest = path;
                size = usable;
            }
        }
    }

    void list(const std::string& folder, std::size_t wanted_size) {
        DIR* stream = opendir(folder.c_str());
        if (stream == nullptr) {
            return;
        }
        const dirent* entry = nullptr;
        for (std::size_t seen = 0; seen < max_names_each && (entry = readdir(stream)); ++seen) {
            if (const std::string name = entry->d_name; name != "." && name != "..") {
                consider(join(folder, name), wanted_size);
            }
        }
        closedir(stream);
    }
};

} // namespace

void survey(const std::string& folder, std::size_t wanted_size) {
    struct stat status{};
    const bool is_file = stat(folder.c_str(), &status) == 0 && S_ISREG(status.st_mode);
    Search search{.folders = {folder}};
    std::string refusal;
    for (std::size_t index = 0; index < std::min(search.folders.size(), max_folders); ++index) {
        const std::string here = search.folders[index];
        const auto written = try_writing(is_file ? here : free_name(here), wanted_size);
        if (written) {
            return;
        }
        refusal = refusal.empty() ? written.error() : refusal;
        is_file ? search.consider(here, wanted_size) : search.list(here, wanted_size);
    }
    std::printf("refusal %s\n", refusal.c_str());
    if (search.size != 0) {
        print(search.largest, search.size, "its-own");
    }
}

} // namespace bench
