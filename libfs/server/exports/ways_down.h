// How a layer passes enlist() of idl/pages.idl on. It asks through a copy of its capability below,
// and revokes that when its client's capability ends, which ends the mapper however deep that lies.
#pragma once

#include <protocol/pages.h>
#include <task/task.h>

#include <map>

#include "libfs/client/handle.h"
#include "libfs/server/exports/capability_table.h"

namespace fs {

class WaysDown {
public:
    [[nodiscard]] Result<FileId> enlist(const Capability& capability, const Handle& below,
                                        task::Id holder, Rights rights) {
        const auto ask = [&]() -> Result<FileId> {
            close(capability);
            const FileId copy =
                TRY(delegate(below.base(), task::self(), rights, capability.account));
            ways_.emplace(&capability, std::pair(below.base(), copy));
            return protocol::Pages::Client{server_of(copy)}.enlist(
                copy.local_id, holder.raw, includes(rights, protocol::right_write) ? 1 : 0);
        };
        Result<FileId> mapper = ask();
        while (!mapper && is_end(mapper.error())) {
            const FileId dead = below.base();
            TRY(below.status("")); // which finds the successor of a server that has died
            mapper = below.base() != dead ? ask() : fail(Error::input_output);
        }
        return mapper;
    }

    void close(const Capability& capability) {
        if (ways_.empty()) [[likely]] {
            return;
        }
        if (const auto way = ways_.extract(&capability)) {
            static_cast<void>(revoke(way.mapped().first, way.mapped().second));
        }
    }

private:
    std::map<const Capability*, std::pair<FileId, FileId>> ways_; // the parent, and the copy
};

} // namespace fs
