#include "libfs/client/posix/streams/sharing.h"

#include <poll.h>
#include <protocol/shared_open.h>
#include <task/family.h>
#include <unistd.h>

#include <algorithm>

namespace posix {
namespace {

protocol::SharedOpen::Client keeper() {
    return {{task::own_startup().root_thread}};
}

class Pipe final : public Stream {
public:
    explicit Pipe(OpenFile& file) : file_(file) {}

    Result<std::size_t> read(fs::Bytes buffer) override {
        const auto [state, data] = TRY(keeper().read_pipe(file_.shared(), buffer.size(), buffer));
        file_.change_flags(static_cast<int>(state.flags));
        return data.empty() && state.has_peer != 0 ? fail(EAGAIN)
                                                   : Result<std::size_t>(data.size());
    }

    Result<std::size_t> write(fs::ConstBytes data) override {
        // The kernel would copy all that is offered, so a large write first asks what fits.
        if (data.size() > protocol::pipe_atom) {
            const std::size_t unread = TRY(keeper().look(file_.shared(), false)).unread;
            data = data.first(
                std::clamp(protocol::pipe_capacity - unread, std::size_t{1}, data.size()));
        }
        const auto [state, written] = TRY(keeper().write_pipe(file_.shared(), data));
        file_.change_flags(static_cast<int>(state.flags));
        return written != 0 ? Result<std::size_t>(written)
                            : fail(state.has_peer != 0 ? EAGAIN : EPIPE);
    }

    Result<Readiness> watch() override {
        const protocol::OpenState state = TRY(keeper().look(file_.shared(), true));
        const bool reads = file_.readable();
        const bool is_ready = reads ? state.unread != 0
                                    : protocol::pipe_capacity - state.unread >= protocol::pipe_atom;
        const int ready = reads ? POLLIN : POLLOUT;
        const int alone = reads ? POLLHUP : POLLERR;
        return Readiness{(is_ready ? ready : 0) | (state.has_peer != 0 ? 0 : alone), state.unread};
    }

    [[nodiscard]] fs::Attributes attributes() const override {
        constexpr std::uint64_t no_volume = ~std::uint64_t{1} << protocol::identity_bits;
        return {.kind = protocol::kind_fifo,
                .identity = no_volume | file_.shared() / protocol::pipe_capacity,
                .known = protocol::field_mode,
                .mode = 0600};
    }

private:
    OpenFile& file_;
};

Result<void> make_pipe(int* ends, int flags) {
    if ((flags & ~(O_CLOEXEC | O_NONBLOCK)) != 0) {
        return fail(EINVAL);
    }
    const int reader = TRY(free_descriptor());
    const int writer = TRY(free_descriptor(reader + 1));
    const auto made = keeper().make_pipe();
    if (!made) {
        return fail(ENFILE);
    }
    ends[0] = install(reader, open_pipe(made->read_end, O_RDONLY | flags));
    ends[1] = install(writer, open_pipe(made->write_end, O_WRONLY | flags));
    for (const int end : {reader, writer}) {
        close_on_exec[end] = (flags & O_CLOEXEC) != 0;
        TRY((flags & O_NONBLOCK) != 0 ? publish_flags(*descriptors[end]) : Result<void>());
    }
    return {};
}

} // namespace

OpenFile* open_pipe(std::uint64_t end, int flags) {
    auto* file = new OpenFile(Kind::pipe, flags);
    file->set_shared(end);
    file->stream = std::make_unique<Pipe>(*file);
    return file;
}

Result<void> share_with(OpenFile& file, task::Id child) {
    if (file.shared() == 0) {
        file.set_shared(TRY(keeper().make_position(file.flags(), file.position)));
    }
    return keeper().give(file.shared(), child.raw);
}

void end_sharing(OpenFile& file) {
    static_cast<void>(keeper().drop(file.shared()));
    file.set_shared(0);
    file.stream.reset();
}

Result<void> fetch_flags(OpenFile& file) {
    if (file.shared() != 0) {
        file.change_flags(static_cast<int>(TRY(keeper().look(file.shared(), false)).flags));
    }
    return {};
}

Result<void> publish_flags(const OpenFile& file) {
    return file.shared() != 0 ? keeper().set_flags(file.shared(), file.flags())
                              : fs::Result<void>();
}

// Another has it only for one call to a server, so the wait is not one that a signal cuts short.
Result<void> take_position(OpenFile& file, std::size_t to_write) {
    for (;;) {
        const std::uint64_t seen = task::family::bell();
        const auto answer = keeper().take_position(file.shared(), to_write);
        if (answer == fs::fail(fs::Error::locked)) {
            task::family::await_bell(seen);
            continue;
        }
        const protocol::TakenPosition taken = TRY(answer);
        file.change_flags(static_cast<int>(taken.flags));
        file.position = taken.position;
        // The file's size shows how far a writer got before it was killed.
        if (taken.unsure != 0) {
            const fs::Offset size = file.handle.attributes().value_or(fs::Attributes{}).size;
            file.position += std::min(taken.unsure, size - std::min(size, file.position));
        }
        if (taken.is_alone != 0) {
            end_sharing(file);
        }
        return {};
    }
}

void put_position(const OpenFile& file) {
    if (file.shared() != 0) {
        static_cast<void>(keeper().put_position(file.shared(), file.position));
    }
}

} // namespace posix

using namespace posix;

extern "C" {

int pipe2(int ends[2], int flags) {
    const task::Guard guard;
    return to_c(make_pipe(ends, flags));
}
int pipe(int ends[2]) {
    return pipe2(ends, 0);
}
}
