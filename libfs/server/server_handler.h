// idl/server.idl
#pragma once

#include <protocol/server.h>

#include "libfs/server/exports.h"
#include "libfs/server/ring_handler.h"
#include "libfs/server/transfer_handler.h"

namespace fs {

class ServerHandler {
public:
    using Word = l4::Word;

    ServerHandler(Service& service, Exports& exports, TransferHandler& transfers,
                  RingHandler& rings)
        : service_(service), exports_(exports), transfers_(transfers), rings_(rings) {}

    Result<Word> start(l4::ThreadId caller, std::span<const FileId> below);
    Result<FileId> connect(l4::ThreadId caller, Word task, std::string_view label,
                           std::span<const FileId> below, std::string_view path);
    Result<CapabilityId> connect_inspector(l4::ThreadId caller, Word task);
    void task_ended(l4::ThreadId caller, Word task);
    Result<void> stop(l4::ThreadId caller);
    void wake(l4::ThreadId caller);

    Result<protocol::Statistics> statistics(l4::ThreadId caller, CapabilityId id);
    Result<protocol::Inspect::CapabilitiesReply> capabilities(l4::ThreadId caller, CapabilityId id,
                                                              Word position);

private:
    Result<void> authorize_inspector(l4::ThreadId caller, CapabilityId id);

    Service& service_;
    Exports& exports_;
    TransferHandler& transfers_;
    RingHandler& rings_;
    bool stopped_ = false;
    std::vector<protocol::CapabilityRecord> records_; // a reply points into it until it is sent
};

} // namespace fs
