// The SharedOpen interface.
#pragma once

#include <protocol/shared_open.h>

#include "libfs/common/result.h"
#include "servers/root/supervision/supervisor.h"

namespace root {

class SharedOpenCalls {
public:
    template <typename T>
    using Answer = protocol::Result<T>;

    explicit SharedOpenCalls(Supervisor& supervisor)
        : supervisor_(supervisor), opens_(supervisor.opens) {}

    Answer<protocol::SharedOpen::MakePipeReply> make_pipe(l4::ThreadId caller) {
        return opens_.make_pipe(*TRY(holder(caller)));
    }
    Answer<l4::Word> make_position(l4::ThreadId caller, l4::Word flags, l4::Word position) {
        return opens_.make_position(*TRY(holder(caller)), flags, position);
    }

    Answer<void> give(l4::ThreadId caller, l4::Word open, l4::Word id) {
        const Task* parent = TRY(holder(caller));
        const Task* child = supervisor_.tasks.find({id});
        if (child == nullptr || child->parent != parent->id || child->running() || child->ending) {
            return std::unexpected(protocol::Error::no_such_task);
        }
        return opens_.give(*parent, open, *child);
    }
    Answer<void> drop(l4::ThreadId caller, l4::Word open) {
        return opens_.drop(*TRY(holder(caller)), open);
    }

    Answer<protocol::OpenState> look(l4::ThreadId caller, l4::Word open, bool watches) {
        return opens_.look(*TRY(holder(caller)), open, watches);
    }
    Answer<void> set_flags(l4::ThreadId caller, l4::Word open, l4::Word flags) {
        return opens_.set_flags(*TRY(holder(caller)), open, flags);
    }

    Answer<protocol::SharedOpen::ReadPipeReply> read_pipe(l4::ThreadId caller, l4::Word open,
                                                          l4::Word length) {
        return opens_.read(*TRY(holder(caller)), open, length);
    }
    Answer<protocol::SharedOpen::WritePipeReply> write_pipe(l4::ThreadId caller, l4::Word open,
                                                            std::span<const std::byte> data) {
        return opens_.write(*TRY(holder(caller)), open, data);
    }

    Answer<protocol::TakenPosition> take_position(l4::ThreadId caller, l4::Word open,
                                                  l4::Word to_write) {
        return opens_.take_position(*TRY(holder(caller)), open, to_write);
    }
    Answer<void> put_position(l4::ThreadId caller, l4::Word open, l4::Word position) {
        return opens_.put_position(*TRY(holder(caller)), open, position);
    }

private:
    Answer<const Task*> holder(l4::ThreadId caller) {
        const Task* task = supervisor_.sender(caller);
        return task != nullptr ? Answer<const Task*>(task)
                               : std::unexpected(protocol::Error::access_denied);
    }

    Supervisor& supervisor_;
    SharedOpens& opens_;
};

} // namespace root
