// What a server exports: its capability table, joined to the objects' lives and to the routes that
// they gave out. Every handler starts by asking this whether the caller may.
#pragma once

#include <protocol/server.h>

#include <string>

#include "libfs/server/exports/capability_table.h"
#include "libfs/server/exports/held_pages.h"
#include "libfs/server/exports/leases.h"
#include "libfs/server/exports/mappings.h"
#include "libfs/server/exports/ways_down.h"
#include "libfs/server/object.h"

namespace fs {

class Exports {
public:
    static constexpr std::size_t shares_per_account = 32768;

    Exports();

    // The first of these comes between requests, and the second before a request looks at
    // anything. It does what clients have left on their desks, once, since that ends capabilities.
    void await_request() { is_behind_ = desks_.await_request(); }
    void catch_up() {
        if (is_behind_) {
            is_behind_ = false;
            desks_.do_work();
        }
    }

    // Counts the request, and gives the caller's capability if it has the `needed` rights.
    [[nodiscard]] Result<Capability*> authorize(l4::ThreadId caller, CapabilityId id,
                                                Rights needed) {
        ++statistics_.requests;
        catch_up();
        Capability* capability = table_.find(task::id_of(caller.raw), id);
        if (capability == nullptr || capability->object == nullptr) [[unlikely]] {
            return fail(Error::bad_capability);
        }
        if (!includes(capability->rights, needed)) [[unlikely]] {
            return fail(Error::access_denied);
        }
        return capability;
    }

    // The same, for what only a file or only a directory can do.
    [[nodiscard]] Result<Capability*> authorize_file(l4::ThreadId caller, CapabilityId id,
                                                     Rights needed) {
        Capability* capability = TRY(authorize(caller, id, needed));
        return capability->directory ? fail(Error::is_directory) : Result<Capability*>(capability);
    }
    [[nodiscard]] Result<Capability*> authorize_directory(l4::ThreadId caller, CapabilityId id,
                                                          Rights needed);

    [[nodiscard]] Result<CapabilityId> connect(std::string_view label, Grant grant);
    [[nodiscard]] Result<CapabilityId> derive(Capability& parent, Origin origin, Grant&& grant) {
        Capability& child = *TRY(table_.derive(parent, origin, std::move(grant)));
        if (judge_ != nullptr) [[unlikely]] {
            child.withheld = child.directory && origin == Origin::opened ? parent.withheld : 0;
            restrict(child);
        }
        return adopt(child);
    }

    // Service::rights_of and renew_rights. With no judge, all is allowed.
    [[nodiscard]] Rights allowed(const Capability& capability, std::string_view path) const {
        return judge_ == nullptr
                   ? all_rights
                   : judge_->rights_of(name(capability.label()), *capability.object, path);
    }
    [[nodiscard]] Result<void> check_path(const Capability& capability, std::string_view path,
                                          Rights needed) const {
        return judge_ == nullptr || includes(allowed(capability, path), needed)
                   ? Result<void>()
                   : fail(Error::access_denied);
    }
    void renew_rights(Service* judge);

    // Both give the first error from the objects that this closes.
    [[nodiscard]] Result<void> close(Capability& capability);
    [[nodiscard]] Result<void> revoke_all();

    void task_ended(task::Id task);

    [[nodiscard]] Result<void> flush(Capability& capability);
    [[nodiscard]] Result<void> hand_over(Capability& capability, task::Id holder);
    [[nodiscard]] static Result<void> resize(const Capability& capability, Offset size);
    [[nodiscard]] Result<Route> route(Capability& capability, Rights right, Offset offset);
    // Comes last in a write, since it may end the capability.
    void count_write(Capability& capability) {
        if (Capability* detour = capability.enclosing_detour();
            detour != nullptr && --detour->writes_left == 0) [[unlikely]] {
            table_.revoke(*detour);
        }
    }
    [[nodiscard]] static Result<protocol::Entrance>
    enter_below(Capability& capability, task::Id holder, const Entering& way, const Terms& terms);
    [[nodiscard]] static Result<void> pin(Capability& capability, Extent range);
    [[nodiscard]] static Result<void> unpin(Capability& capability, Extent range);
    [[nodiscard]] Result<std::size_t> watch(Capability& capability);

    [[nodiscard]] Accounts& accounts() { return accounts_; }
    [[nodiscard]] Boards& boards() { return boards_; }
    [[nodiscard]] Desks& desks() { return desks_; }
    [[nodiscard]] HeldPages& held_pages() { return held_pages_; }
    [[nodiscard]] WaysDown& ways_down() { return ways_down_; }
    [[nodiscard]] Leases& leases() { return leases_; }
    [[nodiscard]] Mappings& mappings() { return mappings_; }
    [[nodiscard]] CapabilityTable& table() { return table_; }
    [[nodiscard]] protocol::Statistics& statistics() { return statistics_; }
    [[nodiscard]] protocol::Statistics statistics_with_memory() const;
    [[nodiscard]] std::string_view name(Label label) const { return labels_[label]; }

private:
    static CapabilityId adopt(Capability& capability) {
        if (capability.object != nullptr) {
            ++capability.object->capabilities_;
            capability.object->mounts_ += capability.mounted ? 1 : 0;
            if ((capability.rights & growth_rights) != 0) {
                ++capability.object->writers_;
                capability.object->tell_trays();
            }
        }
        return capability.id();
    }
    void restrict(Capability& capability) const;
    [[nodiscard]] CapabilityId detour_of(Capability& capability);
    static void revoke_routes(Capability& capability, Rights rights);
    static void unpin_all(Capability& capability);
    void unwatch(Capability& capability);
    void clear_desk(Capability& capability);
    void on_end(Capability& capability);

    Accounts accounts_;
    CapabilityTable table_;
    Boards boards_;
    Mappings mappings_;
    HeldPages held_pages_{accounts_, table_};
    WaysDown ways_down_;
    Leases leases_{table_};
    protocol::Statistics statistics_{};
    Desks desks_{accounts_, table_, statistics_.modes[std::to_underlying(Mode::window)]};
    bool is_behind_ = false;
    Service* judge_ = nullptr;
    std::vector<std::string> labels_;
    std::vector<task::Id> living_; // tasks whose death notice is sure to be still to come
    Result<void> closing_;
};

// Whether a name may go from one directory to another. Else a file could be moved to where it is
// readable, or to under another app's rules. A directory route has an object of another kind.
inline bool may_move(const Capability& from, const Capability& to) {
    return from.label() == to.label() && includes(from.rights, to.rights) &&
           (from.object->subtree() == nullptr) == (to.object->subtree() == nullptr);
}

// How others name a capability of this server.
FileId exported(CapabilityId id);

} // namespace fs
