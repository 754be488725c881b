// How versions begin and end. Each of these is one commit.
#pragma once

#include "servers/store/history/refusal.h"
#include "servers/store/tree/tree.h"

namespace store {

class Keeper {
public:
    explicit Keeper(Tree& tree) : tree_(tree), store_(tree.store()), lineage_(store_.lineage()) {}

    // Before any version is shown: resets the branches that don't persist.
    [[nodiscard]] Told<> reset_all();
    // The hidden versions that a command leaves if it is interrupted. No transfer may be under way.
    [[nodiscard]] Told<> drop_leftovers();
    [[nodiscard]] Told<> drop(const std::string& hidden);

    // Afterwards the index has all that was written, and nobody writes but through the tree.
    [[nodiscard]] Result<void> settle(volume::Volume& volume);

    struct Birth {
        std::string_view name;
        Version::Kind kind;
        std::string_view from; // or else it is empty
        std::uint8_t flags;
        std::string_view creator; // if that is an app
    };
    [[nodiscard]] Told<> add(volume::Volume& volume, const Birth& birth);
    [[nodiscard]] Told<> remove(volume::Volume& volume, std::string_view name);
    [[nodiscard]] Told<> set_list(std::string_view name, Traits::List list);

    // ---- travelling.cc

    [[nodiscard]] Told<> set_mark(std::string_view name, std::string_view mark);
    // Gives a hidden snapshot of what is to be sent, which note_sent() makes the base. A damaged
    // store can't change, so there it gives the version as it is, with its orphans.
    [[nodiscard]] Told<Version> freeze(volume::Volume& volume, std::string_view name);
    [[nodiscard]] Told<> note_sent(std::string_view name, std::string_view mark);
    // Gives a hidden branch that has the records of `base`'s base, or none without that name.
    [[nodiscard]] Told<Version*> prepare_receiving(volume::Volume& volume, std::string_view name,
                                                   std::string_view base, const Seed& seed);
    // That takes the name. The version that has it, if any, goes, or is renamed `aside`.
    [[nodiscard]] Told<> accept(volume::Volume& volume, std::string_view name, Version::Kind kind,
                                const Traits& traits, std::string_view mark,
                                std::string_view aside);
    // Removes and forgets a version, unless something would be lost that has not travelled.
    [[nodiscard]] Told<> withdraw(volume::Volume& volume, std::string_view name);

private:
    // Comes before versions are added, or the manifest grows by that much. A little is
    // allowed on a full volume, since only a push frees what the last push had.
    [[nodiscard]] Told<> begin_adding(std::size_t bytes = 0);
    [[nodiscard]] Told<> check_room_for_name();
    [[nodiscard]] Told<> check_new_name(std::string_view name);
    [[nodiscard]] Told<> check_replaceable(volume::Volume& volume, std::string_view name);
    [[nodiscard]] Told<> check_renamable(volume::Volume& volume, std::string_view name,
                                         std::string_view new_name);
    // A name that was deleted after it had travelled passes its mark on to the next that has it.
    [[nodiscard]] std::string take_departed_mark(std::string_view name);
    [[nodiscard]] Told<> reset(const std::string& name);
    [[nodiscard]] Told<> check_idle(std::string_view name);
    void take_over(const std::string& name, std::string_view role);
    void set_snapshots_free(std::string_view branch);
    [[nodiscard]] Told<> commit();
    [[nodiscard]] std::int64_t now() const { return store_.environment().now(); }

    Tree& tree_;
    Store& store_;
    Lineage& lineage_;
};

[[nodiscard]] Told<> check_version_name(std::string_view name);

} // namespace store
