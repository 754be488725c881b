// idl/server.idl
#pragma once

#include <protocol/server.h>
#include <task/restart.h>

#include "libfs/server/dispatch/ring_handler.h"
#include "libfs/server/dispatch/transfer_handler.h"
#include "libfs/server/exports/exports.h"

namespace fs {

class ServerHandler {
public:
    using Word = l4::Word;

    ServerHandler(Service& service, Exports& exports, TransferHandler& transfers,
                  RingHandler& rings)
        : service_(service), exports_(exports), transfers_(transfers), rings_(rings) {}

    // Connects below and mounts, or ends the task.
    void start();

    void before_wait() {
        task::note_progress();
        exports_.await_request();
    }

    Result<FileId> connect(l4::ThreadId caller, Word holder, Word on, Word principal);
    void task_ended(l4::ThreadId caller, Word task);
    Result<void> stop(l4::ThreadId caller);
    void wake(l4::ThreadId caller);

    Result<protocol::Statistics> statistics(l4::ThreadId caller);
    Result<protocol::Inspect::CapabilitiesReply> capabilities(l4::ThreadId caller, Word position);
    Result<std::string_view> path_of(l4::ThreadId caller, CapabilityId id);
    Result<void> reset_statistics(l4::ThreadId caller);

private:
    Service& service_;
    Exports& exports_;
    TransferHandler& transfers_;
    RingHandler& rings_;
    bool stopped_ = false;
    // A reply points into these until it is sent.
    std::vector<protocol::CapabilityRecord> records_;
    std::string path_;
};

} // namespace fs
