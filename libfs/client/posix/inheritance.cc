#include "libfs/client/posix/inheritance.h"

#include <task/family.h>
#include <task/task.h>
#include <unistd.h>

#include <cstdlib>

#include "libfs/client/posix/attributes.h"
#include "libfs/client/posix/console.h"
#include "libfs/client/posix/programs/legacy.h"
#include "libfs/client/posix/streams/sharing.h"

namespace posix {

constinit std::string_view own_program;

namespace {

constexpr int standard_count = 3;

std::optional<fs::Mode> named_mode; // by the environment, at the start

std::string_view variable(const char* name) {
    const char* value = std::getenv(name);
    return value == nullptr ? "" : value;
}

OpenFile* inherited_file(int descriptor) {
    if (const fs::FileId& given = task::standard_files()[descriptor]; given.server != 0) {
        const int flags = descriptor == STDIN_FILENO ? O_RDONLY : O_WRONLY | O_APPEND;
        return new OpenFile(Kind::file, flags, fs::Handle(given));
    }
    return new OpenFile(descriptor == STDERR_FILENO ? Kind::console_errors : Kind::console, O_RDWR);
}

std::string_view take_text(std::string_view& rest, std::size_t length) {
    const std::string_view text = rest.substr(0, length);
    rest.remove_prefix(text.size());
    return text;
}

template <typename Record>
Record take_record(std::string_view& rest) {
    Record record{};
    take_text(rest, sizeof record).copy(reinterpret_cast<char*>(&record), sizeof record);
    return record;
}

OpenFile* bequeathed_file(const Bequest& bequest, std::string_view path) {
    const auto kind = static_cast<Kind>(bequest.kind);
    if (bequest.same_as >= 0) {
        return descriptors[bequest.same_as];
    }
    if (kind == Kind::pipe) {
        return open_pipe(bequest.shared, bequest.flags);
    }
    auto* file = new OpenFile(kind, bequest.flags, fs::Handle());
    if (bequest.has_source != 0) {
        const fs::Handle::Source source{path, bequest.identity, bequest.generation};
        file->handle = fs::Handle(bequest.capability, root(), source, file->rights());
    } else if (bequest.capability.server != 0) {
        file->handle = fs::Handle(bequest.capability);
    }
    file->set_shared(bequest.shared);
    return file;
}

void take_legacy(std::string_view rest) {
    const auto legacy = take_record<Legacy>(rest);
    creation_mask = static_cast<mode_t>(legacy.creation_mask);
    transfer_mode = static_cast<fs::Mode>(legacy.transfer_mode);
    inherits_terminal = legacy.is_terminal != 0;
    set_working_directory(take_text(rest, legacy.directory_length));
    own_program = take_text(rest, legacy.program_length);
    while (!rest.empty()) {
        const auto bequest = take_record<Bequest>(rest);
        install(bequest.descriptor, bequeathed_file(bequest, take_text(rest, bequest.path_length)));
    }
}

} // namespace

fs::Mode transfer_mode_for(std::span<const std::string_view> environment) {
    constexpr std::string_view name = "BAKLAVA_TRANSFER=";
    for (const std::string_view entry : environment) {
        if (entry.starts_with(name)) {
            const auto mode = fs::parse_mode(entry.substr(name.size()));
            return mode && mode != named_mode ? *mode : transfer_mode;
        }
    }
    return transfer_mode;
}

void take_inheritance() {
    named_mode = fs::parse_mode(variable("BAKLAVA_TRANSFER"));
    if (const task::Range legacy = task::family::mailbox().legacy; legacy.size != 0) {
        take_legacy({reinterpret_cast<const char*>(legacy.start), legacy.size});
        return;
    }
    for (int descriptor = 0; descriptor < standard_count; ++descriptor) {
        install(descriptor, inherited_file(descriptor));
    }
    transfer_mode = named_mode.value_or(fs::Mode::automatic);
    if (const std::string_view path = variable("PWD"); path.starts_with('/')) {
        set_working_directory(path.substr(1));
    }
}

} // namespace posix
