// The director is the root task's thread for calls that block: printing, connecting the apps and
// stopping the servers. It decides nothing. This is the service thread's end of it.
#pragma once

#include <protocol/director.h>

#include <string>
#include <vector>

#include "servers/root/supervision/output.h"

namespace root {

class Director {
public:
    [[nodiscard]] static bool start();

    void log(const Line& line) { queue(protocol::order_log, line); }
    void report(const Line& line) { queue(protocol::order_report, line); }

    // Its thread asks for an order.
    void waits();

    // Whether it has printed everything and would take an order.
    [[nodiscard]] bool idle() const { return waiting_; }
    [[nodiscard]] std::size_t backlog() const { return texts_.size(); }
    void order(const protocol::DirectorOrder& order, std::string_view text = {});

    // At the end of the run, prints what is left without it.
    void print_rest() const;

private:
    struct Text {
        l4::Word kind;
        std::string line;
    };

    void queue(l4::Word kind, const Line& line);
    void feed();

    std::vector<Text> texts_;
    bool waiting_ = false;
};

} // namespace root
