// One command of a client, and the table in which each is found.
#pragma once

#include "servers/store/history/keeper.h"
#include "servers/store/history/warden.h"
#include "servers/store/transfer/transfer.h"

namespace store {

using Words = std::vector<std::string_view>;

struct Order {
    volume::Volume& volume;
    Tree& tree;
    Warden& warden;
    std::unique_ptr<Transfer>& transfer;
    std::string_view label;
    std::string_view here;           // the version that it came through; empty for the lobby
    std::string_view branch;         // that paths are in
    bool is_branch_in_doubt = false; // the user named none, and another than the usual is mounted
    std::string_view data{};
    Words operands{};
    std::string output{};

    [[nodiscard]] Store& store() const { return tree.store(); }
    [[nodiscard]] Lineage& lineage() const { return tree.store().lineage(); }
    [[nodiscard]] Keeper keeper() const { return Keeper(tree); }
    [[nodiscard]] std::uint8_t rights_to(std::string_view name) const {
        return warden.rights_from(here, label, name);
    }
    // A version to which the client has one of those rights.
    [[nodiscard]] Told<Version*> version(std::string_view name, std::uint8_t any_of) const;
};

struct Command {
    static constexpr std::size_t never = SIZE_MAX;

    std::string_view name;
    std::string_view usage; // of its operands
    std::size_t least_operands;
    std::size_t most_operands;
    Told<> (*run)(Order& order);
    std::size_t changes_from = never; // so many operands on
    bool changes_files = false;
    std::string_view summary{};
};

[[nodiscard]] std::span<const Command> branch_commands();
[[nodiscard]] std::span<const Command> transfer_commands();

// The branch commands that have files of their own.
[[nodiscard]] Told<> list_versions(Order& order);
[[nodiscard]] Told<> show_or_set_rights(Order& order);

} // namespace store
