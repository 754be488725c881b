// Joins the handlers of all the file interfaces to the generated dispatcher.
#include <idl/serve.h>
#include <task/memory.h>

#include "libfs/server/dispatch/call_handler.h"
#include "libfs/server/dispatch/capability_handler.h"
#include "libfs/server/dispatch/desk_handler.h"
#include "libfs/server/dispatch/directory_handler.h"
#include "libfs/server/dispatch/file_handler.h"
#include "libfs/server/dispatch/loan_handler.h"
#include "libfs/server/dispatch/mapping_handler.h"
#include "libfs/server/dispatch/pages_handler.h"
#include "libfs/server/dispatch/ring_handler.h"
#include "libfs/server/dispatch/server_handler.h"
#include "libfs/server/dispatch/subtree_handler.h"
#include "libfs/server/dispatch/transfer_handler.h"

namespace fs {
namespace {

struct Handler : TransferHandler,
                 FileHandler,
                 DirectoryHandler,
                 SubtreeHandler,
                 DeskHandler,
                 CallHandler,
                 CapabilityHandler,
                 MappingHandler,
                 PagesHandler,
                 RingHandler,
                 LoanHandler,
                 ServerHandler {
    Handler(Service& service, Exports& exports)
        : TransferHandler(exports), FileHandler(exports), DirectoryHandler(exports),
          SubtreeHandler(exports, *this), DeskHandler(exports), CallHandler(exports),
          CapabilityHandler(exports), MappingHandler(exports), PagesHandler(exports, *this),
          RingHandler(exports, *this), LoanHandler(exports),
          ServerHandler(service, exports, *this, *this) {}
};

template <typename... Interfaces>
[[noreturn]] void dispatch(Handler& handler) {
    const Bytes buffers = task::allocate(idl::buffer_bytes<Interfaces...>).value();
    handler.start();
    idl::serve<Interfaces...>(handler, {.window = handler.borrow_window(), .buffers = buffers});
}

} // namespace

void serve(Service& service) {
    // A server's stray pointer must not reach the disk below.
    Handle::maps_for = service.maps_to_read() ? protocol::right_read : 0;
    Exports exports;
    Handler handler(service, exports);
    dispatch<protocol::Transfer, protocol::File, protocol::Directory, protocol::Subtree,
             protocol::Capability, protocol::Desk, protocol::Ring, protocol::Loans, protocol::Board,
             protocol::Mapping, protocol::Pages, protocol::Lease, protocol::Calls, protocol::Server,
             protocol::Inspect>(handler);
}

} // namespace fs
