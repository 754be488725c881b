#include "servers/root/family/shared_opens.h"

#include "libfs/common/result.h"
#include "servers/root/family/bell.h"

namespace root {

using protocol::Error;
using protocol::Result;

protocol::OpenState SharedOpens::Held::state() const {
    return {end.flags, record.pipe ? record.pipe->unread() : 0, peer.holders.any() ? 1U : 0U};
}

Result<l4::Word> SharedOpens::make(const Task& task, l4::Word size) {
    Task* app = tasks_.find(task.app);
    if (app == nullptr) {
        return std::unexpected(Error::access_denied);
    }
    if (size > quotas_.spare_bytes(task.app)) {
        return std::unexpected(Error::no_memory);
    }
    last_ += protocol::pipe_capacity;
    TRY(app->pipes.allocate({last_, size}, l4::rights::none));
    records_.emplace(last_, Record{app->pipes}).first->second.ends[0].holders[slot(task)] = true;
    return last_;
}

Result<SharedOpens::Calls::MakePipeReply> SharedOpens::make_pipe(const Task& task) {
    const l4::Word open = TRY(make(task, protocol::pipe_capacity));
    Record& record = records_.find(open)->second;
    record.pipe.emplace(record.memory, open);
    record.ends[1].holders[slot(task)] = true;
    return Calls::MakePipeReply{open, open + 1};
}

Result<l4::Word> SharedOpens::make_position(const Task& task, l4::Word flags, l4::Word position) {
    const l4::Word open = TRY(make(task, l4::page_size));
    Record& record = records_.find(open)->second;
    record.ends[0].flags = flags;
    record.position = position;
    return open;
}

Result<SharedOpens::Held> SharedOpens::find(const Task& task, l4::Word open) {
    const l4::Word side = open % 2;
    const auto found = records_.find(open - side);
    if (found == records_.end() || !found->second.ends[side].holders[slot(task)]) {
        return std::unexpected(Error::bad_capability);
    }
    Record& record = found->second;
    return Held{record, record.ends[side], record.ends[1 - side]};
}

void SharedOpens::wake(End& end) {
    while (end.watchers.any()) {
        const std::size_t watcher = end.watchers._Find_first();
        end.watchers[watcher] = false;
        ring(tasks_.in_slot(watcher));
    }
}

Result<void> SharedOpens::give(const Task& task, l4::Word open, const Task& child) {
    TRY(find(task, open)).end.holders[slot(child)] = true;
    return {};
}

Result<void> SharedOpens::drop(const Task& task, l4::Word open) {
    const auto [record, end, peer] = TRY(find(task, open));
    if (end.watchers[slot(task)]) { // another of its threads may be waiting
        ring(tasks_.in_slot(slot(task)));
    }
    end.holders[slot(task)] = end.watchers[slot(task)] = false;
    if (record.taker == task.id) {
        record.taker = {};
        wake(end);
    }
    if (end.holders.none()) {
        wake(peer);
    }
    if (end.holders.none() && peer.holders.none()) {
        const l4::Word address = open - open % 2;
        record.memory.release({address, protocol::pipe_capacity});
        records_.erase(address);
    }
    return {};
}

void SharedOpens::drop_all(const Task& task) {
    for (auto next = records_.begin(); next != records_.end();) {
        const l4::Word open = next++->first;
        static_cast<void>(drop(task, open));
        static_cast<void>(drop(task, open + 1));
    }
}

Result<protocol::OpenState> SharedOpens::look(const Task& task, l4::Word open, bool watches) {
    const Held held = TRY(find(task, open));
    if (watches) {
        held.end.watchers[slot(task)] = true;
    }
    return held.state();
}

Result<void> SharedOpens::set_flags(const Task& task, l4::Word open, l4::Word flags) {
    TRY(find(task, open)).end.flags = flags;
    return {};
}

Result<SharedOpens::Calls::ReadPipeReply> SharedOpens::read(const Task& task, l4::Word open,
                                                            l4::Word length) {
    const Held held = TRY(find(task, open));
    if (!held.record.pipe || open % 2 != 0) {
        return std::unexpected(Error::bad_capability);
    }
    const std::span<const std::byte> data = held.record.pipe->read(length);
    if (data.empty()) {
        held.end.watchers[slot(task)] = true;
    } else {
        wake(held.peer);
    }
    return Calls::ReadPipeReply{held.state(), data};
}

Result<SharedOpens::Calls::WritePipeReply> SharedOpens::write(const Task& task, l4::Word open,
                                                              std::span<const std::byte> data) {
    const Held held = TRY(find(task, open));
    if (!held.record.pipe || open % 2 == 0) {
        return std::unexpected(Error::bad_capability);
    }
    const l4::Word written = held.peer.holders.any() ? held.record.pipe->write(data) : 0;
    if (written < data.size()) {
        held.end.watchers[slot(task)] = true;
    }
    if (written != 0) {
        wake(held.peer);
    }
    return Calls::WritePipeReply{held.state(), written};
}

Result<protocol::TakenPosition> SharedOpens::take_position(const Task& task, l4::Word open,
                                                           l4::Word to_write) {
    const auto [record, end, peer] = TRY(find(task, open));
    if (record.pipe) {
        return std::unexpected(Error::bad_capability);
    }
    if (record.taker != task::Id{}) {
        end.watchers[slot(task)] = true;
        return std::unexpected(Error::locked);
    }
    record.taker = task.id;
    const protocol::TakenPosition taken{end.flags, record.position, record.unsure,
                                        end.holders.count() == 1 ? 1U : 0U};
    record.unsure += to_write;
    return taken;
}

Result<void> SharedOpens::put_position(const Task& task, l4::Word open, l4::Word position) {
    const auto [record, end, peer] = TRY(find(task, open));
    if (record.taker != task.id) {
        return std::unexpected(Error::invalid_argument);
    }
    record.taker = {};
    record.position = position;
    record.unsure = 0;
    wake(end);
    return {};
}

} // namespace root
