// The calls `inquire` and `carry_out`: finds the command that the words name, and pages its answer.
#pragma once

#include <deque>

#include "libfs/common/call.h"
#include "servers/store/commands/order.h"

namespace store {

class Console {
public:
    Console(Tree& tree, Warden& warden) : tree_(tree), warden_(warden) {}

    [[nodiscard]] Result<void> obey(volume::Volume& volume, fs::Call& call, Node& directory);

private:
    struct Answer {
        std::uint64_t outcome = protocol::command_done;
        std::string text{};
        std::uint32_t serial = 0;
    };
    struct Client {
        std::deque<Answer> unread;
        Answer last_failure;
    };

    [[nodiscard]] static Answer answer_for(const Refusal& refusal);
    [[nodiscard]] static Answer inquire(Order& order);
    [[nodiscard]] static Told<> carry_out(Order& order, const Node& directory);
    [[nodiscard]] static Result<void> give_page(Client& client, std::uint64_t position,
                                                fs::call::Inquire& page);

    Tree& tree_;
    Warden& warden_;
    std::unique_ptr<Transfer> transfer_;
    std::map<std::string, Client, std::less<>> clients_;
    std::uint32_t last_serial_ = 0;
};

} // namespace store
