#include "libfs/client/posix/programs/estate.h"

#include <unistd.h>

#include "libfs/client/posix/paths.h"
#include "libfs/client/posix/programs/legacy.h"
#include "libfs/client/posix/streams/sharing.h"

namespace posix {
namespace {

KeptFile keep(OpenFile* file) {
    ++file->references;
    return KeptFile(file);
}

// Unlike close, this leaves the program's record locks alone.
KeptFile take_out(int descriptor) {
    close_on_exec[descriptor] = false;
    return KeptFile(std::exchange(descriptors[descriptor], nullptr));
}

Result<int> from_c(int result) {
    return result < 0 ? fail(errno) : Result<int>(result);
}

// Gives the path that goes with it.
Result<std::string_view> hand_down(OpenFile& file, task::Id child, bool is_stranger,
                                   Bequest& bequest) {
    if (is_stranger && file.kind() == Kind::directory) {
        return fail(EISDIR);
    }
    if (file.kind() == Kind::file || file.kind() == Kind::pipe) {
        TRY(share_with(file, child));
        bequest.shared = file.shared();
    }
    if (!file.handle.is_open()) {
        return {};
    }
    // A directory's rights bound what is opened through it, whatever its descriptor's mode.
    const fs::Rights rights = file.kind() == Kind::directory ? fs::all_rights : file.rights();
    bequest.capability = TRY(file.handle.delegate(child, rights));
    const auto source = is_stranger ? std::nullopt : file.handle.source();
    if (!source) {
        return {};
    }
    bequest.has_source = 1;
    bequest.identity = source->identity;
    bequest.generation = source->generation;
    return source->path;
}

} // namespace

Estate::Estate() : own_directory_(working_directory) {
    for (int descriptor = 0; descriptor < OPEN_MAX; ++descriptor) {
        if (OpenFile* file = descriptors[descriptor]) {
            entries_[descriptor] = {keep(file), close_on_exec[descriptor]};
        }
    }
}

Estate::~Estate() {
    set_working_directory(own_directory_);
}

Result<void> Estate::apply(const FileAction& action) {
    using Verb = FileAction::Verb;
    if (action.verb == Verb::open) {
        const int opened = TRY(from_c(open(action.path.c_str(), action.flags, action.mode)));
        entries_[action.descriptor] = {take_out(opened), (action.flags & O_CLOEXEC) != 0};
    } else if (action.verb == Verb::close) {
        entries_.erase(action.descriptor);
    } else if (action.verb == Verb::enter_path) {
        TRY(from_c(chdir(action.path.c_str())));
    } else if (const auto source = entries_.find(action.source); source == entries_.end()) {
        return fail(EBADF);
    } else if (action.verb == Verb::copy) {
        entries_[action.descriptor] = {keep(source->second.file.get()), false};
    } else {
        const int directory = install(TRY(free_descriptor()), source->second.file.get());
        const auto entered = from_c(fchdir(directory));
        take_out(directory);
        TRY(entered);
    }
    return {};
}

Result<std::vector<KeptFile>> Estate::bequeath(task::Id child, bool is_stranger,
                                               std::string& legacy) const {
    std::vector<KeptFile> kept;
    std::map<const OpenFile*, int> first_descriptors;
    for (const auto& [descriptor, entry] : entries_) {
        if (entry.closes || (is_stranger && descriptor > STDERR_FILENO)) {
            continue;
        }
        OpenFile& file = *entry.file;
        const auto [first, is_first] = first_descriptors.emplace(&file, descriptor);
        Bequest bequest{descriptor, is_first ? -1 : first->second, static_cast<int>(file.kind()),
                        file.flags()};
        const std::string_view path =
            is_first ? TRY(hand_down(file, child, is_stranger, bequest)) : "";
        bequest.path_length = path.size();
        legacy.append(reinterpret_cast<const char*>(&bequest), sizeof bequest).append(path);
        if (bequest.capability.server != 0) {
            kept.push_back(keep(&file));
        }
    }
    return kept;
}

} // namespace posix
