// idl/capability.idl, and the rights that every operation needs.
#include <protocol/mapping.h>
#include <protocol/server.h>
#include <task/memory.h>
#include <task/task.h>

#include "apps/conform/case.h"
#include "libfs/client/transfers/mapping.h"

using namespace conform;
using fs::all_rights;
using fs::Extent;
using fs::read_rights;
using protocol::right_read;
using protocol::right_write;

namespace {

Result<FileId> route_of(Handle& file, fs::Rights right, Offset offset) {
    const fs::Route route = MUST("route", file.route(right, offset));
    if (!route.covers(offset)) {
        unmet("route at " + text(offset), "one that covers it", "an empty one");
        return fs::fail(Error::out_of_range);
    }
    return route.target;
}

Result<l4::Word> byte_at(const Handle& file, Offset offset) {
    auto bytes = TRY(contents(file, offset, 1));
    bytes.resize(1);
    return std::to_integer<l4::Word>(bytes.front());
}

void unreadable(const std::string& what, const FileId& id, Offset offset, Error error) {
    for (const Mode mode : call_modes) {
        refused("read " + what + " in " + std::string(fs::name(mode)) + " mode",
                peek(id, offset, mode), error);
    }
    refused("describe the pages " + what, fs::page_layout_of(id), error);
}

void unwritable(const std::string& what, const FileId& id, Offset offset, Error error) {
    for (const Mode mode : call_modes) {
        refused("write " + what + " in " + std::string(fs::name(mode)) + " mode",
                poke(id, offset, mode), error);
    }
}

} // namespace

CASE(only_the_root_task_directs_a_server, nothing) {
    const protocol::Server::Client server{fs::server_of(target.root.base())};
    refused("connect for another task", server.connect(server.thread.raw, 0, 0),
            Error::access_denied);
    refused("connect under another label", server.connect(task::self().raw, 0, 1),
            Error::access_denied);
    refused("stop", server.stop(), Error::access_denied);
    MUST("task_ended", server.task_ended(task::self().raw));
    refused("statistics", protocol::Inspect::Client{server.thread}.statistics(),
            Error::access_denied);
    return {};
}

CASE(an_id_is_of_no_use_without_its_capability, readable) {
    const Offset start = target.sample.start;
    Handle file = TRY(target.open_sample(read_rights));
    const FileId base = file.base();
    const FileId route = TRY(route_of(file, right_read, start));
    refused("read by another task", target.partner.read_byte(base, start), Error::bad_capability);
    refused("read by another task on the route", target.partner.read_byte(route, start),
            Error::bad_capability);
    refused("close by another task", target.partner.close(base), Error::bad_capability);
    refused("read by a made-up ID", peek({base.server, ~0UL}, start), Error::bad_capability);
    MUST("close", file.close());
    const Handle successor = TRY(target.open_sample(read_rights));
    refused("read after close", peek(base, start), Error::bad_capability);
    refused("read on the route after close", peek(route, start), Error::bad_capability);
    return {};
}

CASE(a_reader_cannot_write_or_gain_rights, readable) {
    const Offset start = target.sample.start;
    Handle file = TRY(target.open_sample(read_rights));
    for (const FileId& id : {file.base(), TRY(route_of(file, right_read, start))}) {
        during(id == file.base() ? "at the server" : "on the read route");
        unwritable("without right_write", id, start, Error::access_denied);
        refused("delegate right_write", fs::delegate(id, task::self(), right_write),
                Error::access_denied);
        refused("delegate_extents with right_write",
                fs::delegate(id, task::self(), right_write, 0, {{{start, 1}}}),
                Error::access_denied);
    }
    during("");
    refused("route for writing", file.route(right_write, start), Error::access_denied);
    refused("resize", file.resize(target.sample.end), Error::access_denied);
    refused("set_times", file.set_times(0, 0), Error::access_denied);
    refused("set_attributes", file.ask(call::SetAttributes{protocol::field_mode, {.mode = 0444}}),
            Error::access_denied);
    refused("set_extended", file.ask(call::SetExtended{.name = "user.a"}), Error::access_denied);
    refused("punch", file.ask(call::Punch{.offset = start, .length = 1}), Error::access_denied);
    refused("pin", file.pin({start, 1}), Error::access_denied);
    refused("reopen with more rights", file.open("", all_rights), Error::access_denied);
    return {};
}

CASE(a_writer_cannot_read_or_grow_the_file, writable) {
    const Offset last = target.sample.end - 1;
    Handle file = TRY(target.open_sample(right_write));
    for (const FileId& id : {file.base(), TRY(route_of(file, right_write, last))}) {
        during(id == file.base() ? "at the server" : "on the write route");
        refused("read without right_read", peek(id, last), Error::access_denied);
        refused("map without right_read", fs::page_layout_of(id), Error::access_denied);
        equal("bytes written across the end",
              MUST("write", fs::write_to(id, last, pattern(100), Mode::string)).length, 1);
        refused("write at the end", poke(id, last + 1), Error::out_of_range, Error::no_space);
        refused("append", poke(id, fs::offset_append), Error::access_denied);
    }
    during("");
    unreadable("without right_read", file.base(), last, Error::access_denied);
    refused("route for reading", file.route(right_read, last), Error::access_denied);
    refused("attributes", file.attributes(), Error::access_denied);
    refused("get_extended", file.ask(call::GetExtended{"user.a"}), Error::access_denied);
    refused("seek", file.ask(call::Seek{}), Error::access_denied);
    refused("resize", file.resize(last), Error::access_denied);
    return {};
}

CASE(the_rights_of_a_directory_bound_all_beneath_it, workspace) {
    MUST("make_directory", target.workspace.make_directory("bounded"));
    TRY(target.create("bounded/file", 1));
    const Handle top(
        MUST("delegate", fs::delegate(target.workspace.base(), task::self(), read_rights)));
    const Handle inner = MUST("open a directory", top.open("bounded", read_rights)).handle;
    MUST("open to read", inner.open("file", read_rights));
    refused("open to write", inner.open("file", all_rights), Error::access_denied);
    refused("truncate", inner.open("file", right_read, protocol::open_truncate),
            Error::access_denied);
    refused("create", inner.open("new", right_read, protocol::open_create), Error::access_denied);
    refused("make_directory", inner.make_directory("new"), Error::access_denied);
    refused("remove", inner.remove("file", protocol::kind_file), Error::access_denied);
    refused("rename out", inner.rename("file", target.workspace, "new"), Error::access_denied);
    refused("rename in", target.workspace.rename("sample", inner, "new"), Error::access_denied);
    refused("make_node", inner.ask("new", call::MakeNode{.kind = protocol::kind_fifo}),
            Error::access_denied);
    refused("link out", inner.ask("file", target.workspace, "new", call::Link{}),
            Error::access_denied);
    refused("exchange", target.workspace.ask("sample", inner, "file", call::Exchange{}),
            Error::access_denied);
    const Handle blind(MUST("delegate", fs::delegate(top.base(), task::self(), 0)));
    refused("list without right_read", list_all(blind), Error::access_denied);
    refused("lookup without right_attributes", blind.lookup("bounded"), Error::access_denied);
    return {};
}

CASE(a_route_never_reaches_behind_the_end, readable) {
    const Offset end = target.sample.end;
    Handle file = TRY(target.open_sample(read_rights));
    const FileId route = TRY(route_of(file, right_read, end - 1));
    std::array<std::byte, 100> buffer{};
    equal("bytes read from 1 before the end",
          MUST("read", fs::read_from(route, end - 1, buffer, Mode::string)), 1);
    for (const Offset offset : {end, end + 1, fs::max_offset - 1}) {
        if (const auto count = peek(route, offset); count != 0) {
            refused("read at " + text(offset), count, Error::out_of_range);
        }
    }
    for (const Extent extent : {Extent{end - 1, 2}, Extent{1, ~0UL}}) {
        refused("delegate_extents across the end",
                fs::delegate(route, task::self(), right_read, 0, {&extent, 1}),
                Error::out_of_range);
    }
    return {};
}

CASE(extents_compose_and_confine, readable) {
    const Offset start = target.sample.start;
    const auto& partner = target.partner;
    Handle file = TRY(target.open_sample(read_rights));
    for (const FileId& parent : {file.base(), TRY(route_of(file, right_read, start))}) {
        during(parent == file.base() ? "at the server" : "on the read route");
        const std::array<Extent, 2> two{{{start + 50, 10}, {start + 20, 10}}};
        const FileId outer =
            MUST("delegate_extents", fs::delegate(parent, task::self(), right_read, 0, two)).target;
        const FileId inner =
            MUST("delegate_extents again",
                 fs::delegate(outer, target.partner_task(), right_read, 100, {{{8, 4}}}))
                .target;
        equal("the first extent's last byte", MUST("read", partner.read_byte(inner, 101)),
              TRY(byte_at(file, start + 59)));
        equal("the second extent's first byte", MUST("read", partner.read_byte(inner, 102)),
              TRY(byte_at(file, start + 20)));
        refused("read before the extents", partner.read_byte(inner, 99), Error::out_of_range);
        refused("read behind the extents", partner.read_byte(inner, 104), Error::out_of_range);

        const FileId onward = MUST("route from extents", partner.read_route(inner, 102));
        equal("a byte on that route", MUST("read", partner.read_byte(onward, 102)),
              TRY(byte_at(file, start + 20)));
        refused("read behind that route", partner.read_byte(onward, 104), Error::out_of_range);
        MUST("revoke", fs::revoke(parent, outer));
        refused("read after revoke", partner.read_byte(inner, 101), Error::bad_capability);
    }
    return {};
}

CASE(revoke_ends_a_file_of_another_task_and_its_routes, readable) {
    const Offset start = target.sample.start;
    const auto& partner = target.partner;
    Handle file = TRY(target.open_sample(read_rights));
    const FileId own = TRY(route_of(file, right_read, start));
    const FileId child =
        MUST("delegate", fs::delegate(file.base(), target.partner_task(), read_rights));
    refused("read by the giver", peek(child, start), Error::bad_capability);
    const FileId route = MUST("route", partner.read_route(child, start));
    equal("a byte that the other task reads", MUST("read", partner.read_byte(route, start)),
          TRY(byte_at(file, start)));
    MUST("revoke", fs::revoke(file.base(), child));
    refused("read after revoke", partner.read_byte(child, start), Error::bad_capability);
    refused("read on its route", partner.read_byte(route, start), Error::bad_capability);
    refused("revoke again", fs::revoke(file.base(), child), Error::not_found);
    MUST("read on the giver's own route", peek(own, start));
    return {};
}

CASE(revoke_stops_every_mode_and_takes_mapped_pages_back, readable) {
    const Handle file = TRY(target.open_sample(read_rights));
    const Bytes buffer = MUST("allocate", task::allocate(std::min(20'000UL, target.sample.size())));
    for (const Mode mode : {Mode::string, Mode::registers, Mode::fpage, Mode::window, Mode::ring,
                            Mode::mapped, Mode::automatic}) {
        during(std::string(fs::name(mode)) + " mode");
        Handle child(MUST("delegate", fs::delegate(file.base(), task::self(), read_rights)));
        const std::size_t half = MUST("read", child.read(target.sample.start, buffer, mode)) / 2;
        MUST("revoke", fs::revoke(file.base(), child.base()));
        refused("read after revoke", child.read(target.sample.start + half, buffer.first(1), mode),
                Error::bad_capability);
    }
    task::release(buffer);
    return {};
}

CASE(revoke_of_a_directory_ends_what_was_opened_through_it, workspace) {
    const auto& partner = target.partner;
    const FileId directory =
        MUST("delegate", fs::delegate(target.workspace.base(), target.partner_task(), read_rights));
    const FileId file = MUST("open by the other task", partner.open_to_read(directory, "sample"));
    if (file.server != directory.server) {
        MUST("close by the other task", partner.close(file));
        MUST("revoke the directory", fs::revoke(target.workspace.base(), directory));
        return skip("the server hands opened files over, and so has no hold on them");
    }
    const FileId route = MUST("route", partner.read_route(file, 0));
    MUST("close the directory", partner.close(directory));
    MUST("read after the directory was closed", partner.read_byte(route, 0));
    MUST("revoke the directory", fs::revoke(target.workspace.base(), directory));
    refused("read the file", partner.read_byte(file, 0), Error::bad_capability);
    refused("read on its route", partner.read_byte(route, 0), Error::bad_capability);
    return {};
}

CASE(a_giver_learns_of_writes, writable) {
    const Handle file = TRY(target.open_sample(all_rights));
    const FileId child = MUST("delegate", fs::delegate(file.base(), task::self(), all_rights));
    const auto asked = [&] {
        return must("collect_written", fs::collect_written(file.base(), child));
    };
    equal("written, before any write", TRY(asked()) ? 1 : 0, 0);
    MUST("write", poke(child, target.sample.start));
    equal("written, after a write", TRY(asked()) ? 1 : 0, 1);
    equal("written, when asked again", TRY(asked()) ? 1 : 0, 0);
    MUST("write", poke(child, target.sample.start));
    equal("written, as revoke says", MUST("revoke", fs::revoke(file.base(), child)) ? 1 : 0, 1);
    return {};
}

CASE(a_route_does_not_keep_bytes_that_were_cut_off, workspace) {
    Handle file = TRY(target.create("cut", 10'000));
    Handle user = MUST("open", target.workspace.open("cut", right_read | right_write)).handle;
    const FileId reader = TRY(route_of(user, right_read, 6000));
    const FileId writer = TRY(route_of(user, right_write, 6000));
    MUST("resize", file.resize(5));
    if (const auto count = peek(reader, 6000); count != 0) {
        refused("read on the old route", count, Error::bad_capability);
    }
    refused("write on the old route", poke(writer, 6000), Error::bad_capability,
            Error::out_of_range);
    std::array<std::byte, 100> buffer{};
    equal("bytes that the handle still reads", MUST("read", user.read(0, buffer)), 5);
    return {};
}

CASE(close_ends_a_route_wherever_it_has_gone, readable) {
    const Offset start = target.sample.start;
    Handle file = TRY(target.open_sample(read_rights));
    const FileId route = TRY(route_of(file, right_read, start));
    std::vector<FileId> gone{
        MUST("delegate the route", fs::delegate(route, target.partner_task(), right_read))};
    if (route != file.base()) {
        const FileId second = MUST("delegate", fs::delegate(route, task::self(), right_read));
        gone.push_back(MUST("hand_over", Handle(second).hand_over(target.partner_task())));
    }
    for (const FileId& id : gone) {
        MUST("read by the other task", target.partner.read_byte(id, start));
    }
    MUST("close", file.close());
    for (const FileId& id : gone) {
        refused("read after close", target.partner.read_byte(id, start), Error::bad_capability);
    }
    return {};
}

CASE(hand_over_moves_a_file_and_ends_its_routes, readable) {
    const Offset start = target.sample.start;
    Handle file = TRY(target.open_sample(read_rights));
    const l4::Word byte = TRY(byte_at(file, start));
    const FileId kept = TRY(route_of(file, right_read, start));
    const FileId moved = MUST("hand_over", file.hand_over(target.partner_task()));
    refused("read by the giver", peek(moved, start), Error::bad_capability);
    refused("read on the giver's route", peek(kept, start), Error::bad_capability);
    const FileId route = MUST("route for the new holder", target.partner.read_route(moved, start));
    equal("a byte that it reads", MUST("read", target.partner.read_byte(route, start)), byte);
    return must("close by the new holder", target.partner.close(moved));
}

CASE(a_directory_is_never_handed_over, tree) {
    Handle directory(MUST("delegate", fs::delegate(target.root.base(), task::self(), read_rights)));
    refused("hand_over", directory.hand_over(target.partner_task()), Error::is_directory);
    return {};
}
