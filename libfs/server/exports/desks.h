// The memory that a server shares with each task: idl/desk.idl.
//
// What matters is kept here, where no client can write. Of a desk, only an appending tray's length
// and the marks are ever read.
#pragma once

#include <l4/types.h>
#include <protocol/desk.h>
#include <protocol/directory.h>
#include <protocol/server.h>

#include <array>
#include <map>
#include <vector>

#include "libfs/server/exports/capability_table.h"

namespace fs {

class Desks;

class Tray {
public:
    // Each object has a list of the trays that hold its bytes. An appending one is alone in it.
    [[nodiscard]] Tray* next() const { return next_; }
    [[nodiscard]] const Capability* user() const { return user_; }
    [[nodiscard]] bool appends() const { return room_ != 0; }

    // Takes in what was appended, and frees the tray. Does nothing to one that is free.
    void end();
    void note_new_attributes() const { head_->intact = 0; }

private:
    friend class Desks;

    void begin(Capability& user, Offset start, Offset length, Offset limit);
    void take_in(std::uint64_t length);

    Desks* desks_ = nullptr;
    protocol::TrayHead* head_ = nullptr;
    Bytes bytes_;
    Capability* user_ = nullptr;
    Tray* next_ = nullptr;
    Tray** link_ = nullptr; // what points to this one
    Offset start_ = 0;
    Offset room_ = 0;
    Offset taken_ = 0;
};

class Desks {
public:
    // The bytes that pass through trays are added to `count`.
    Desks(Accounts& accounts, CapabilityTable& table, protocol::ModeCount& count)
        : accounts_(accounts), table_(table), count_(count) {}

    // Carries out an open that was left as a mark.
    std::function<Result<protocol::Directory::OpenReply>(task::Id holder, CapabilityId directory,
                                                         std::string_view path)>
        open_directory;

    // Comes between requests, and says whether any desk could have work before the next.
    [[nodiscard]] bool await_request() {
        if (open_work_ == 0) {
            return false;
        }
        for (const Desk* desk : opening_) {
            desk->page->answering = 0;
        }
        return true;
    }
    void do_work();

    [[nodiscard]] Result<l4::MapItem> page(const Capability& capability);
    [[nodiscard]] Result<l4::MapItem> tray_pages(const Capability& capability, std::size_t tray);
    [[nodiscard]] Result<std::uint64_t*> counter(task::Id holder, std::size_t number);

    // Ends the use that the tray has. The other two give it a new one.
    [[nodiscard]] Result<Tray*> free_tray(task::Id holder, std::size_t number);
    [[nodiscard]] Result<void> fill(Tray& tray, Capability& file, Offset size, Extent range);
    [[nodiscard]] Result<void> reserve(Tray& tray, Capability& file);

    // For a file of `size` bytes that was just opened: see open_beneath() of idl/subtree.idl. If
    // that was to read, its holder may close it by a mark, until forbid_mark().
    void welcome(Capability& file, std::size_t number, Offset size, Offset max_size, Offset length);
    void forbid_mark(Capability& file) {
        file.markable = false;
        --find(file.holder)->markable;
    }

    // Only after the last of the task's capabilities has ended.
    void close(task::Id holder);

private:
    friend class Tray;

    struct Desk {
        task::Id holder;
        protocol::DeskPage* page;
        std::vector<Charge> charges{};
        std::array<Tray, protocol::max_trays> trays{};
        std::uint64_t closes_taken = 0;
        std::size_t markable = 0; // capabilities
        bool is_marking = false;
    };

    [[nodiscard]] Desk* find(task::Id holder) {
        if (latest_ == nullptr || latest_->holder != holder) [[unlikely]] {
            const auto found = desks_.find(holder);
            latest_ = found != desks_.end() ? &found->second : nullptr;
        }
        return latest_;
    }
    [[nodiscard]] Result<Bytes> allocate(std::vector<Charge>& charges, Account account,
                                         std::size_t size);
    void note_moved(std::size_t bytes) const {
        count_.requests += bytes != 0 ? 1 : 0;
        count_.bytes += bytes;
    }
    void take_closes(Desk& desk);
    void take_opens(const Desk& desk) const;

    Accounts& accounts_;
    CapabilityTable& table_;
    protocol::ModeCount& count_;
    std::map<task::Id, Desk> desks_;
    Desk* latest_ = nullptr;
    std::vector<Desk*> marking_; // those that had `markable` capabilities at the last look
    std::vector<Desk*> opening_; // those that take open marks
    std::vector<Tray*> appending_;
    std::size_t open_work_ = 0; // the sizes of those three
    bool taking_in_ = false;
};

} // namespace fs
