#include <idl/serve.h>
#include <protocol/puppet.h>
#include <task/stack.h>
#include <task/task.h>

#include <cstdlib>

#include "libfs/client/handle.h"

namespace {

using fs::FileId;
using fs::Result;

// A handle that leaves the capability open.
struct Borrowed : fs::Handle {
    explicit Borrowed(const FileId& id) : Handle(id.server != 0 ? id : task::root_directory()) {}
    ~Borrowed() { static_cast<void>(release()); }
};

struct Puppet {
    static Result<FileId> open(l4::ThreadId /*caller*/, const FileId& directory, fs::Rights rights,
                               std::string_view path) {
        return TRY(Borrowed(directory).open(path, rights)).handle.release();
    }
    static Result<FileId> route(l4::ThreadId /*caller*/, const FileId& file) {
        return TRY(Borrowed(file).route(protocol::right_read, 0)).target;
    }
    static Result<l4::Word> read_byte(l4::ThreadId /*caller*/, const FileId& file,
                                      fs::Offset offset) {
        std::byte value{};
        TRY(fs::read_from(file, offset, {&value, 1}, fs::Mode::string));
        return std::to_integer<l4::Word>(value);
    }
    static Result<void> close(l4::ThreadId /*caller*/, const FileId& file) {
        return fs::Handle(file).close();
    }
    static Result<void> rename(l4::ThreadId /*caller*/, std::string_view path,
                               std::string_view new_path) {
        return fs::root().rename(path, fs::root(), new_path);
    }
    static Result<void> remove(l4::ThreadId /*caller*/, std::string_view path) {
        return fs::root().remove(path, protocol::kind_file);
    }
    static Result<void> quit(l4::ThreadId /*caller*/) { std::exit(0); }
    static Result<void> kill(l4::ThreadId /*caller*/, std::string_view server) {
        return task::kill(task::id_of(TRY(task::find(server)).raw));
    }
};

} // namespace

int main() {
    static std::array<std::byte, idl::buffer_bytes<protocol::Puppet>> buffers;
    Puppet puppet;
    idl::serve<protocol::Puppet>(puppet, {.buffers = buffers});
}
