// All that a volume needs from the world around it, apart from its device.
#pragma once

#include <array>
#include <cstdlib>

#include "libfs/block/health.h"

namespace volume {

using fs::Attributes;
using fs::Bytes;
using fs::ConstBytes;
using fs::Error;
using fs::Extent;
using fs::fail;
using fs::Offset;
using fs::Result;

// Nanoseconds since 1970, UTC.
using Time = std::int64_t;

constexpr std::size_t keepsake_size = std::size_t{32} << 10;

class Node;

class Environment : public block::Observer {
public:
    [[nodiscard]] virtual Time now() = 0;
    // Asks for a call of Volume::come_to_rest before long.
    virtual void commit_soon() {}
    // Comes before a directory is moved or removed.
    virtual void note_leaving(const Node& /*directory*/) {}
    // Asks for all the appends that Volume::promise made room for, and an end of those promises.
    virtual void call_promises_in() {}
    // Takes in all that clients have written by themselves. Their next change comes to the format.
    virtual void stop_writers() {}
    // Tells the watchdog that a long operation is getting on.
    virtual void note_progress() {}

    // What a client's label stands for.
    enum class Standing : std::uint8_t { server, app, operator_app };
    [[nodiscard]] virtual Standing standing_of(std::string_view /*label*/) {
        return Standing::operator_app;
    }
    // The answers of Format::rights_of have changed. Unless it `restricts`, nobody will ask.
    virtual void renew_rights(bool /*restricts*/) {}

    // Tells of what a power cut or a restart left, and no more.
    virtual void note_leftovers(std::string_view message) { warn(message); }
    // Memory that a server leaves to its successor: `keepsake_size` bytes, all zeros at first. The
    // server may die between any two stores to it.
    [[nodiscard]] virtual Bytes keepsake() = 0;

    // The bytes that no task has.
    [[nodiscard]] virtual std::size_t free_memory() { return std::size_t{128} << 20; }
    // For what grows at a client's wish: where `new` would end the server, this gives nothing, and
    // does so while the servers still have enough for their own needs. `size` is a power of two
    // from 4 KiB to 1 MiB, and the memory is aligned to it.
    [[nodiscard]] virtual Bytes borrow_memory(std::size_t size) {
        auto* memory = static_cast<std::byte*>(std::aligned_alloc(size, size));
        return {memory, memory != nullptr ? size : 0};
    }
    virtual void return_memory(Bytes memory) { std::free(memory.data()); }
};

} // namespace volume
