// The conformance suite for the file interface. docs/testing/conform.md describes its use.
//
//     conform PARTNER SERVER...    tests each SERVER in turn, through the app named PARTNER
//     conform                      is such a partner
#include <idl/serve.h>
#include <protocol/capability.h>
#include <task/stack.h>
#include <task/task.h>

#include "apps/conform/suite.h"
#include "apps/conform/target.h"

namespace conform {
namespace {

struct Partner {
    static Result<FileId> share_root(l4::ThreadId caller) {
        return fs::delegate(task::root_directory(), task::id_of(caller.raw), fs::all_rights);
    }
    static Result<FileId> open_to_read(l4::ThreadId /*caller*/, const FileId& directory,
                                       std::string_view path) {
        const protocol::Directory::Client server{fs::server_of(directory)};
        return TRY(server.open(directory.local_id, fs::read_rights, 0, {}, path)).opened;
    }
    static Result<FileId> read_route(l4::ThreadId /*caller*/, const FileId& file, Offset offset) {
        const protocol::File::Client server{fs::server_of(file)};
        return TRY(server.route(file.local_id, protocol::right_read, offset)).target;
    }
    static Result<l4::Word> read_byte(l4::ThreadId /*caller*/, const FileId& file, Offset offset) {
        std::byte value{};
        TRY(fs::read_from(file, offset, {&value, 1}, Mode::string));
        return std::to_integer<l4::Word>(value);
    }
    static Result<void> close(l4::ThreadId /*caller*/, const FileId& file) {
        return Handle(file).close();
    }
};

} // namespace
} // namespace conform

int main(int argc, char** argv) {
    if (argc == 1) {
        static std::array<std::byte, idl::buffer_bytes<protocol::Partner>> buffers;
        conform::Partner partner;
        idl::serve<protocol::Partner>(partner, {.buffers = buffers});
    }
    bool passed = true;
    for (int index = 1; index < argc; index += 2) {
        const auto partner = task::find(argv[index]);
        if (!partner || index + 1 == argc) {
            task::report("run this program with `baklava conform STACK`");
            return 2;
        }
        passed &= conform::run_suite(argv[index + 1], *partner);
    }
    return passed ? 0 : 1;
}
