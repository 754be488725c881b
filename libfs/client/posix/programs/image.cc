#include "libfs/client/posix/programs/image.h"

#include <protocol/spawn.h>
#include <task/task.h>

#include <cstdlib>
#include <memory>

#include "libfs/client/posix/inheritance.h"
#include "libfs/client/posix/paths.h"
#include "libfs/common/path.h"

namespace posix {
namespace {

// Both are Linux's.
constexpr int max_scripts = 5; // each the interpreter of the last
constexpr std::size_t max_first_line = 256;

std::string_view trimmed(std::string_view text) {
    constexpr std::string_view blanks = " \t\r";
    text = text.substr(0, text.find_last_not_of(blanks) + 1);
    return text.substr(std::min(text.find_first_not_of(blanks), text.size()));
}

} // namespace

Result<Image> Image::open(std::string path, std::vector<std::string>& arguments, int scripts) {
    Image image;
    if (path == "/proc/self/exe" && !own_program.empty()) {
        path = own_program;
    } else if (path == "/proc/self/exe" || path == "/bin/sh") {
        image.built_in_ = path == "/bin/sh" ? protocol::built_in_shell : protocol::built_in_self;
        return image;
    }
    Location location;
    TRY(location.resolve(AT_FDCWD, path.c_str()));
    auto opened = TRY(location.open(fs::read_rights, 0, LastLink::follow));
    if (opened.attributes.kind != protocol::kind_file) {
        return fail(EACCES);
    }
    image.file_ = std::move(opened.handle);
    image.path_ = path.starts_with('/') ? path : "/" + fs::join_paths(working_directory, path);

    std::array<char, max_first_line> start;
    std::string_view line{start.data(),
                          TRY(image.file_.read(0, std::as_writable_bytes(std::span(start))))};
    if (line.starts_with("\177ELF")) {
        return image;
    }
    line = line.substr(line.starts_with("\xef\xbb\xbf") ? 3 : 0); // a byte order mark
    line = line.starts_with("#!") ? trimmed(line.substr(2, line.find('\n') - 2)) : "";
    if (line.empty() || scripts == max_scripts) {
        return fail(line.empty() ? ENOEXEC : ELOOP);
    }
    const std::string interpreter(line.substr(0, line.find_first_of(" \t")));
    arguments.front() = path;
    if (const std::string_view option = trimmed(line.substr(interpreter.size())); !option.empty()) {
        arguments.emplace(arguments.begin(), option);
    }
    arguments.insert(arguments.begin(), interpreter);
    return open(interpreter, arguments, scripts + 1);
}

Result<Image> Image::find(const char* path, bool searches, std::vector<std::string>& arguments) {
    const std::string_view name = path;
    if (!searches || name.empty() || name.contains('/')) {
        return open(path, arguments, 0);
    }
    const char* listed = std::getenv("PATH");
    int error = ENOENT;
    const std::string folders = std::string(listed != nullptr ? listed : "/bin:/usr/bin") + ':';
    for (std::size_t at = 0; at < folders.size(); at = folders.find(':', at) + 1) {
        const std::string folder = folders.substr(at, folders.find(':', at) - at);
        std::vector<std::string> changed = arguments;
        auto image = open(folder.empty() ? path : folder + '/' + path, changed, 0);
        const long refusal = image ? 0 : image.error().value;
        if (refusal != ENOENT && refusal != ENOTDIR && refusal != EACCES) {
            arguments = std::move(changed);
            return image;
        }
        error = refusal == EACCES ? EACCES : error;
    }
    return fail(error);
}

Result<void> Image::load(const task::Child& child) {
    if (!file_.is_open()) {
        const protocol::Spawn::Client spawner{{task::own_startup().root_thread}};
        return spawner.load_built_in(child.id().raw, built_in_);
    }
    const std::unique_ptr<std::byte[]> memory(new (std::nothrow)
                                                  std::byte[protocol::max_program_piece]);
    if (memory == nullptr) {
        return fail(ENOMEM);
    }
    const fs::Bytes buffer{memory.get(), protocol::max_program_piece};
    for (fs::Offset offset = 0;;) {
        const std::size_t count = TRY(file_.read(offset, buffer, transfer_mode));
        if (count == 0) {
            return {};
        }
        TRY(child.load(buffer.first(count)));
        offset += count;
    }
}

std::string_view Image::name() const {
    if (path_.empty()) {
        return built_in_ == protocol::built_in_shell ? "sh" : task::name();
    }
    return std::string_view(path_).substr(path_.rfind('/') + 1);
}

} // namespace posix
