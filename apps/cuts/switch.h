// The power switch of a stack's disks, for an operator whose second `on` is "power:/switch".
#pragma once

#include <protocol/power.h>
#include <protocol/stack.h>
#include <task/restart.h>
#include <task/stack.h>

#include <cstdio>

#include "apps/cuts/common.h"
#include "libfs/client/handle.h"

namespace cuts {

inline constexpr std::size_t switch_dependency = 1;

void expect(const auto& result) {
    if (!result) {
        fail("the disks' power switch gave " + std::string(protocol::name(result.error())));
    }
}

class Switch {
public:
    Switch() { connect(); }

    protocol::PowerState state() {
        protocol::PowerState state{};
        expect(handle_.read_all(0, std::as_writable_bytes(std::span{&state, 1}), fs::Mode::string));
        return state;
    }

    // Returns once the stack has started again.
    void cut(std::uint64_t requests, std::uint64_t seed, const std::string& when) {
        const protocol::PowerCut order{.requests = requests, .seed = seed};
        expect(handle_.write_all(0, std::as_bytes(std::span{&order, 1}), fs::Mode::string));
        expect(handle_.flush());
        const protocol::PowerState left = state();
        std::printf("cut %lu %lu %s\n", left.unflushed, left.lost, when.c_str());
        const task::Id server = task::id_of(handle_.base().server);
        expect(handle_.close());
        expect(protocol::Stack::Client{{task::own_startup().root_thread}}.cycle_power(server.raw));
        if (!task::locate(0)) {
            fail("the stack did not start again");
        }
        connect();
    }

private:
    void connect() {
        auto connected = fs::Handle::connect(switch_dependency);
        expect(connected);
        handle_ = *std::move(connected);
    }

    fs::Handle handle_;
};

} // namespace cuts
