// The servers that operators add while the system runs: see docs/internals/media.md.
//
// An added server takes one of the manifest's vacancies, and from then on lives like any other
// (servers.h). The vacancies lie between the servers that recipes are on and the views that show
// media, so each server still comes after all that are below it.
//
// One operator at a time has the turn. What it leaves unshown goes when the turn ends, however that
// happens, so no half-built stack stays behind.
#pragma once

#include <map>
#include <optional>
#include <ranges>
#include <span>
#include <string>
#include <utility>

#include "servers/root/supervision/servers.h"

namespace root {

class Additions {
public:
    struct Addition {
        l4::Word serial;
        const TaskRecord* vacancy;
        std::string name;
        std::string arguments;
        TaskRecord record{}; // its views point into the two above, and into the manifest
        std::string point{}; // empty unless it is shown
        bool read_only = false;
        bool is_leaving = false;
        bool has_stopped_cleanly = false;

        [[nodiscard]] l4::Word on() const { return protocol::no_dependency + serial; }
    };

    Additions(TaskTable& tasks, Servers& servers, std::span<const TaskRecord> recipes)
        : recipes(recipes), tasks_(tasks), servers_(servers) {}

    // The calls of idl/media.idl.
    protocol::Result<void> begin(task::Id caller);
    protocol::Result<void> end();
    void leave();
    protocol::Result<void> add(std::string_view recipe, std::string_view name, std::string_view on,
                               std::string_view arguments);
    protocol::Result<void> show(std::string_view name, std::string_view point, bool read_only);
    protocol::Result<void> remove(std::string_view name);

    [[nodiscard]] bool has_turn(task::Id task) const { return task == operator_; }
    [[nodiscard]] l4::Word edition() const { return edition_; }
    [[nodiscard]] auto shown() const {
        return additions_ | std::views::values |
               std::views::filter([](const Addition& each) { return !each.point.empty(); });
    }

    // What an `on` of that task names, which for a view may be a shown server.
    [[nodiscard]] std::optional<Dependency> dependency(const TaskRecord& record, l4::Word on) const;

    void task_ended(task::Id task);
    void stopped_cleanly(const WiredServer& server);

    // Frees the places of those that have left, and gives the next one to stop, if any.
    [[nodiscard]] WiredServer* advance();
    [[nodiscard]] bool has_work() const;

    // Whether a call has left something for advance() to do, since this was last asked.
    [[nodiscard]] bool take_news() { return std::exchange(has_news_, false); }

    const std::span<const TaskRecord> recipes;

private:
    [[nodiscard]] WiredServer* added(std::string_view name) const;
    [[nodiscard]] WiredServer& server_at(std::size_t index) const { return servers_.all()[index]; }
    void dismiss(Addition& addition);
    void dismiss_unshown();
    void ring_operators();

    TaskTable& tasks_;
    Servers& servers_;
    std::map<std::size_t, Addition> additions_; // by their servers' indexes
    task::Id operator_{};
    std::vector<task::Id> waiting_; // for the turn
    bool has_failed_ = false;       // in this turn
    bool has_news_ = false;
    l4::Word serial_ = 0;
    l4::Word edition_ = 0;
};

} // namespace root
