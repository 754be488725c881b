// Round trips, through generated stubs, to a server in another address space.
#include <idl/serve.h>
#include <l4/syscalls.h>
#include <protocol/echo.h>
#include <task/memory.h>
#include <task/stack.h>

#include <algorithm>
#include <bit>

#include "apps/bench/bench.h"

namespace bench {
namespace {

using protocol::Result;

std::uint64_t checksum_of(std::span<const std::byte> bytes) {
    std::uint64_t sum = bytes.size();
    for (const std::byte byte : bytes) {
        sum = sum * 31 + std::to_integer<unsigned>(byte);
    }
    return sum;
}

l4::Fpage fpage_of(std::span<const std::byte> memory) {
    return l4::Fpage::make(reinterpret_cast<l4::Word>(memory.data()),
                           std::countr_zero(memory.size()), l4::rights::read_write);
}

struct EchoServer {
    std::span<const std::byte> window;
    std::span<const std::byte> received;

    static Result<void> ping(l4::ThreadId /*caller*/) { return {}; }

    Result<void> take_string(l4::ThreadId /*caller*/, std::span<const std::byte> data) {
        received = data;
        return {};
    }

    Result<void> take_pages(l4::ThreadId /*caller*/, l4::MapItem pages) {
        received = window.first(std::min(pages.fpage.size(), window.size()));
        return {};
    }

    [[nodiscard]] Result<std::uint64_t> checksum(l4::ThreadId /*caller*/) const {
        return checksum_of(received);
    }
};

void call(const Echo::Client& echo, Samples& samples) {
    while (samples.wanted()) {
        require(samples.time([&] { return echo.ping(); }).has_value(), "a call failed");
    }
}

void send_strings(const Echo::Client& echo, Samples& samples, std::span<std::byte> data) {
    while (samples.wanted()) {
        fill_randomly(data);
        require(samples.time([&] { return echo.take_string(data); }).has_value(), "a call failed");
        require(echo.checksum() == checksum_of(data), "a string arrived with wrong bytes");
    }
}

void map_and_unmap(const Echo::Client& echo, Samples& samples, std::span<std::byte> data) {
    require(std::has_single_bit(data.size()) && data.size() >= task::page_size &&
                data.size() <= task::max_fpage_size,
            "no fpage has that size");
    const l4::Fpage pages = fpage_of(data);
    fill_randomly(data);
    require(echo.take_pages(l4::MapItem::map(pages)) && echo.checksum() == checksum_of(data),
            "a mapping showed wrong bytes");
    l4::unmap(pages);
    while (samples.wanted()) {
        const bool mapped = samples.time([&] {
            const bool taken = echo.take_pages(l4::MapItem::map(pages)).has_value();
            l4::unmap(pages);
            return taken;
        });
        require(mapped, "a call failed");
    }
}

} // namespace

void serve_echo() {
    EchoServer server{.window = task::reserve(task::max_fpage_size)};
    idl::serve<Echo>(server, {fpage_of(server.window), allocate(idl::buffer_bytes<Echo>)});
}

Figure measure_ipc(const Case& wanted) {
    static const std::span<std::byte> memory = allocate(max_echo_bytes);
    const auto server = task::find("echo");
    require(server.has_value(), "the stack has no app named echo");
    require(wanted.bytes <= memory.size(), "the size is too large");

    const Echo::Client echo{*server};
    Samples samples(wanted.samples);
    if (wanted.operation == "call") {
        call(echo, samples);
    } else if (wanted.operation == "string") {
        send_strings(echo, samples, memory.first(wanted.bytes));
    } else {
        require(wanted.operation == "map_unmap", "no such operation");
        map_and_unmap(echo, samples, memory.first(wanted.bytes));
    }
    return samples.figure();
}

} // namespace bench
