// The pages that this server holds for shared mappings (idl/pages.idl). They agree with the file
// because of three rules:
//
//   1. No route and no tray reaches a page that is held.
//   2. A page's changes are written before the file is read there, and the page is given up before
//      the file is changed there.
//   3. A page is read and written by one Object, and mapped only to that one's capabilities. While
//      it is writable, no other Object holds the same page of the file.
//
// A format has one Object for a file, so its mappers share their pages. A layer has one for each
// open, so a page moves between them, and passes its handlers in the name of each app.
#pragma once

#include <array>
#include <list>
#include <map>
#include <memory>
#include <optional>

#include "libfs/server/exports/capability_table.h"
#include "libfs/server/shortcut.h"

namespace fs {

class HeldPages {
public:
    HeldPages(Accounts& accounts, const CapabilityTable& table)
        : accounts_(accounts), table_(table) {}

    // Makes a new capability a mapper. `reads_pass` if the file's read routes are those below.
    [[nodiscard]] Result<void> enlist(const Capability& mapper, bool reads_pass);
    [[nodiscard]] Result<Bytes> hold(const Capability& mapper, Offset offset, bool writable);
    [[nodiscard]] Result<void> put_away(const Capability& mapper, Extent range);

    // What keeps the rules. Each costs one comparison while no page is held.
    void before_read(Object& file, Extent range) {
        if (!pages_.empty()) [[unlikely]] {
            write_changes_in(file, range);
        }
    }
    // A range behind the file's end stands for its growth.
    void before_change(Object& file, Extent range) {
        if (!pages_.empty()) [[unlikely]] {
            give_up_around(file, range);
        }
    }
    void after_truncation(const Attributes& file) {
        if (!pages_.empty() && file.size == 0) [[unlikely]] {
            give_up(file.identity, everything, [](const Page&) { return true; });
        }
    }
    void keep_clear(Object& file, Offset offset, Shortcut& shortcut) {
        if (!pages_.empty()) [[unlikely]] {
            clip(file, offset, shortcut);
        }
    }
    [[nodiscard]] bool holds_any_of(Object& file) { return !pages_.empty() && has_pages(file); }

    // Comes before the flush of a file, or of a directory for all files.
    [[nodiscard]] Result<void> flush(const Capability& capability) {
        return mappers_.empty() ? Result<void>() : write_all_for(capability);
    }

    void note_end(const Capability& capability, bool is_last_of_object) {
        if (!mappers_.empty()) [[unlikely]] {
            dismiss(capability, is_last_of_object);
        }
    }

    // Whether changes could not be written, and a mapper has not been told.
    [[nodiscard]] bool has_untold_loss() const { return untold_ != 0; }

    static constexpr Extent everything{0, max_offset};

private:
    using Identity = std::uint64_t;
    using PageBytes = std::array<std::byte, l4::page_size>;

    struct Place {
        Identity file;
        Offset offset;
        Object* object;
        friend auto operator<=>(const Place&, const Place&) = default;
    };
    struct Memory {
        PageBytes shown;
        PageBytes stored; // as last read or written, so that only what differs is written
    };
    struct Free {
        void operator()(Memory* memory) const;
    };
    struct Page {
        std::unique_ptr<Memory, Free> memory;
        Charge charge;
        Account payer;
        Object* object;
        std::list<Place>::iterator in_queue;
        std::size_t length; // of the file's bytes in it
        bool writable = false;
    };
    using Pages = std::map<Place, Page>;

    struct Mapper {
        Identity file;
        std::optional<Error> loss;
    };
    struct MappedFile {
        std::size_t mappers = 0;
        std::size_t writers = 0;
        bool reads_pass = false;
    };

    [[nodiscard]] Result<Identity> identity_of(Object& file);
    [[nodiscard]] Result<void> claim(Object& object, const MappedFile& file);
    [[nodiscard]] std::pair<Pages::iterator, Pages::iterator> pages_in(Identity file, Extent range);
    [[nodiscard]] bool has_pages(Object& file);

    [[nodiscard]] Result<Pages::iterator> load(const Place& place, Account payer);
    void revoke_routes_to(const Place& place);
    [[nodiscard]] Result<Charge> make_room(Account payer);
    void write_changes(const Place& place, Page& page);
    void give_up(Pages::iterator page);
    void give_up(Identity file, Extent range, const std::function<bool(const Page&)>& chosen);
    [[nodiscard]] Result<void> take_loss(Mapper& mapper);
    void renew_stake() const;

    void write_changes_in(Object& file, Extent range);
    void give_up_around(Object& file, Extent range);
    void clip(Object& file, Offset offset, Shortcut& shortcut);
    [[nodiscard]] Result<void> write_all_for(const Capability& capability);
    void dismiss(const Capability& capability, bool is_last_of_object);

    Accounts& accounts_;
    const CapabilityTable& table_;
    Pages pages_;
    std::map<Account, std::list<Place>> queues_; // what each has paid for, the oldest first
    std::map<const Capability*, Mapper> mappers_;
    std::map<Identity, MappedFile> files_;
    std::map<const Object*, Identity> identities_; // asking can take a call
    std::size_t writable_ = 0;
    std::size_t untold_ = 0;
    std::optional<Error> latest_failure_;
};

} // namespace fs
