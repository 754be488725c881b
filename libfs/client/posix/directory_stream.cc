// opendir and its relatives. Servers list neither "." nor "..", so those two are made up here.
#include <dirent.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <memory>

#include "libfs/client/names/marked_open.h"
#include "libfs/client/posix/attributes.h"

struct DirectoryStream {
    int descriptor;
    long given = 0;             // entries since the start, which is what telldir reports
    std::uint64_t position = 0; // the server's, for the listing after this one
    std::size_t next = 0;       // in `listing`
    bool ends = false;          // with `listing`
    fs::MarkedOpen open;        // while that is pending, the descriptor has no handle
    fs::Listing listing;
    dirent entry;
};

namespace posix {
namespace {

Result<dirent*> give(DIR& stream, std::string_view name, ino_t identity, std::uint64_t kind) {
    ++stream.given;
    if (name.size() > NAME_MAX) {
        return fail(ENAMETOOLONG);
    }
    stream.entry.d_ino = fs::file_number(identity);
    stream.entry.d_type = IFTODT(type_of(kind));
    stream.entry.d_name[name.copy(stream.entry.d_name, NAME_MAX)] = '\0';
    return &stream.entry;
}

// The stream's directory, for whatever takes more than its first listing.
Result<fs::Handle*> handle_of(DIR& stream) {
    fs::Handle& directory = TRY(file_of(stream.descriptor))->handle;
    if (stream.open.is_pending()) {
        TRY(stream.open.finish(directory));
    }
    return directory.is_open() ? Result<fs::Handle*>(&directory) : fail(ESTALE);
}

// A parent that may not be looked at is listed all the same.
Result<dirent*> give_dots(DIR& stream) {
    const bool is_own = stream.given == 0;
    std::uint64_t identity = 0;
    if (stream.open.is_pending()) {
        identity = is_own ? stream.open.identity() : stream.open.parent();
    } else if (fs::Handle& directory = *TRY(handle_of(stream)); !is_own) {
        identity = fs::Names::parent_of(directory);
    } else {
        const auto source = directory.source();
        identity = source ? source->identity : TRY(directory.attributes()).identity;
    }
    return give(stream, is_own ? "." : "..", identity, protocol::kind_directory);
}

Result<dirent*> next_entry(DIR& stream) {
    if (stream.given < 2) {
        return give_dots(stream);
    }
    if (stream.given == 2 && stream.open.is_pending() && !stream.open.is_unchanged()) {
        stream.listing.clear();
        stream.ends = false;
    }
    if (stream.next == stream.listing.size()) {
        stream.next = 0;
        stream.listing.clear();
        if (!std::exchange(stream.ends, false)) {
            stream.ends =
                TRY(fs::Names::list(*TRY(handle_of(stream)), stream.position, stream.listing)) &&
                !stream.listing.empty();
        }
        if (stream.listing.empty()) {
            return nullptr;
        }
    }
    const std::size_t index = stream.next++;
    const protocol::Entry& entry = stream.listing.entry(index);
    stream.position = entry.next;
    return give(stream, stream.listing.name(index), entry.attributes.identity,
                entry.attributes.kind);
}

Result<DIR*> open_stream(int descriptor) {
    if (TRY(file_of(descriptor))->kind() != Kind::directory) {
        return fail(ENOTDIR);
    }
    auto* stream = new DIR;
    stream->descriptor = descriptor;
    return stream;
}

// Null if the directory must be opened by a call.
DIR* open_by_mark(const char* path) {
    const Result<int> descriptor = free_descriptor();
    Location location;
    if (!descriptor || !location.resolve(AT_FDCWD, path) || location.device()) {
        return nullptr;
    }
    std::unique_ptr<DIR> stream(new DIR);
    if (!stream->open.begin(location.path(), stream->listing)) {
        return nullptr;
    }
    OpenFile* file = OpenFile::take(O_RDONLY);
    file->become_directory();
    stream->descriptor = install(*descriptor, file);
    close_on_exec[*descriptor] = true;
    stream->ends = true;
    return stream.release();
}

// The caller frees the copies, whether or not this fails.
Result<void> collect(DIR& stream, int (*wanted)(const dirent*), std::vector<dirent*>& copies) {
    while (const dirent* entry = TRY(guarded<next_entry>(std::ref(stream)))) {
        if (wanted == nullptr || wanted(entry) != 0) {
            const std::size_t size = offsetof(dirent, d_name) + std::strlen(entry->d_name) + 1;
            void* copy = std::malloc(size);
            if (copy == nullptr) {
                return fail(ENOMEM);
            }
            copies.push_back(static_cast<dirent*>(std::memcpy(copy, entry, size)));
        }
    }
    return {};
}

} // namespace
} // namespace posix

using namespace posix;

extern "C" {

DIR* fdopendir(int descriptor) {
    const task::Guard guard;
    return to_c(open_stream(descriptor));
}

DIR* opendir(const char* path) {
    const task::Guard guard;
    if (DIR* stream = open_by_mark(path)) {
        return stream;
    }
    const int descriptor = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return descriptor < 0 ? nullptr : fdopendir(descriptor);
}

int closedir(DIR* stream) {
    const task::Guard guard;
    const int descriptor = stream->descriptor;
    delete stream;
    return close(descriptor);
}

int dirfd(DIR* stream) {
    const task::Guard guard;
    const Result<fs::Handle*> directory = handle_of(*stream);
    return directory ? stream->descriptor : set_errno(directory.error());
}
dirent* readdir(DIR* stream) {
    return to_c(guarded<next_entry>(std::ref(*stream)));
}
long telldir(DIR* stream) {
    return stream->given;
}

void rewinddir(DIR* stream) {
    stream->given = 0;
    stream->position = 0;
    stream->next = 0;
    stream->ends = false;
    stream->listing.clear();
}

void seekdir(DIR* stream, long place) {
    rewinddir(stream);
    while (stream->given < place && readdir(stream) != nullptr) {
    }
}

int alphasort(const dirent** one, const dirent** other) {
    return std::strcmp((*one)->d_name, (*other)->d_name);
}

int scandir(const char* path, dirent*** entries, int (*wanted)(const dirent*),
            int (*compare)(const dirent**, const dirent**)) {
    DIR* stream = opendir(path);
    if (stream == nullptr) {
        return -1;
    }
    std::vector<dirent*> copies;
    const auto collected = collect(*stream, wanted, copies);
    closedir(stream);
    void* array = collected ? std::calloc(copies.size() + 1, sizeof(void*)) : nullptr;
    if (array == nullptr) {
        std::for_each(copies.begin(), copies.end(), std::free);
        return set_errno(collected ? ENOMEM : collected.error());
    }
    if (compare != nullptr) {
        std::sort(copies.begin(), copies.end(), [&](const dirent* one, const dirent* other) {
            return compare(&one, &other) < 0;
        });
    }
    *entries = static_cast<dirent**>(array);
    std::copy(copies.begin(), copies.end(), *entries);
    return static_cast<int>(copies.size());
}
}
