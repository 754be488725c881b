// idl/calls.idl. The generated Receiver has a method for each operation, and all come to relay().
#pragma once

#include "libfs/server/exports/exports.h"

namespace fs {

class CallHandler : public call::Receiver<CallHandler> {
public:
    explicit CallHandler(Exports& exports) : exports_(exports) {}

    Result<void> relay(l4::ThreadId caller, const idl::Envelope& to,
                       const idl::Operation& operation, void* body);

private:
    Result<Capability*> authorize_call(l4::ThreadId caller, CapabilityId id, const Call& call,
                                       std::string_view path);

    Exports& exports_;
};

} // namespace fs
