// Pipes and shared positions, and who holds them: see idl/shared_open.idl.
//
// Each takes memory from its maker's app, a position a whole page, so the quota on memory bounds
// these records too. An open's number is that memory's address, plus 1 for a pipe's writing end.
// No number comes twice.
#pragma once

#include <protocol/shared_open.h>

#include <array>
#include <bitset>
#include <map>
#include <optional>

#include "servers/root/family/pipe.h"
#include "servers/root/tasks/quotas.h"

namespace root {

class SharedOpens {
public:
    template <typename T>
    using Result = protocol::Result<T>;
    using Calls = protocol::SharedOpen;

    SharedOpens(TaskTable& tasks, const Quotas& quotas) : tasks_(tasks), quotas_(quotas) {}

    [[nodiscard]] Result<Calls::MakePipeReply> make_pipe(const Task& task);
    [[nodiscard]] Result<l4::Word> make_position(const Task& task, l4::Word flags,
                                                 l4::Word position);

    [[nodiscard]] Result<void> give(const Task& task, l4::Word open, const Task& child);
    [[nodiscard]] Result<void> drop(const Task& task, l4::Word open);
    void drop_all(const Task& task);

    [[nodiscard]] Result<protocol::OpenState> look(const Task& task, l4::Word open, bool watches);
    [[nodiscard]] Result<void> set_flags(const Task& task, l4::Word open, l4::Word flags);

    [[nodiscard]] Result<Calls::ReadPipeReply> read(const Task& task, l4::Word open,
                                                    l4::Word length);
    [[nodiscard]] Result<Calls::WritePipeReply> write(const Task& task, l4::Word open,
                                                      std::span<const std::byte> data);

    [[nodiscard]] Result<protocol::TakenPosition> take_position(const Task& task, l4::Word open,
                                                                l4::Word to_write);
    [[nodiscard]] Result<void> put_position(const Task& task, l4::Word open, l4::Word position);

private:
    using TaskSet = std::bitset<TaskTable::capacity>; // by slot

    struct End {
        TaskSet holders;
        TaskSet watchers;
        l4::Word flags = 0;
    };

    struct Record {
        AddressSpace& memory;
        std::array<End, 2> ends{}; // a position has only the first
        std::optional<Pipe> pipe{};
        l4::Word position = 0;
        l4::Word unsure = 0;
        task::Id taker{};
    };

    struct Held {
        Record& record;
        End& end;
        End& peer;

        [[nodiscard]] protocol::OpenState state() const;
    };

    [[nodiscard]] Result<l4::Word> make(const Task& task, l4::Word size);
    [[nodiscard]] Result<Held> find(const Task& task, l4::Word open);
    [[nodiscard]] std::size_t slot(const Task& task) const { return tasks_.slot_of(task.id); }
    void wake(End& end);

    TaskTable& tasks_;
    const Quotas& quotas_;
    std::map<l4::Word, Record> records_;
    l4::Word last_ = 0;
};

} // namespace root
