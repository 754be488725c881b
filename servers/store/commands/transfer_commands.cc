// The guest's half of `push` and `pull`: docs/internals/store-transfer.md.
#include <charconv>
#include <ranges>

#include "servers/store/commands/order.h"
#include "servers/store/history/travels.h"
#include "servers/store/transfer/receiver.h"
#include "servers/store/transfer/sender.h"

namespace store {
namespace {

constexpr std::size_t most_mark_bytes = 4096;
constexpr std::size_t most_nearest = 8;

Told<Hash> hash_in(std::string_view word) {
    Hash hash{};
    for (std::size_t index = 0; index < hash.size(); ++index) {
        const char* const digits = word.data() + 2 * index;
        std::uint8_t byte = 0;
        if (word.size() != 2 * hash.size() ||
            std::from_chars(digits, digits + 2, byte, 16).ptr != digits + 2) {
            return misuse(in_quotes(word) + " is no ID");
        }
        hash[index] = static_cast<char>(byte);
    }
    return hash;
}

// It need not exist.
Told<std::string_view> name_in(const Order& order) {
    const std::string_view name = order.operands[0];
    TRY(check_version_name(name));
    if (const Version* const version = order.lineage().find(name);
        version != nullptr && version->traits.has(Traits::is_local)) {
        return refuse(Error::already_exists,
                      in_quotes(name) + " is volatile here, and never travels");
    }
    return name;
}

Told<std::string_view> mark_in(const Order& order) {
    return order.operands[1].size() <= most_mark_bytes ? Told<std::string_view>(order.operands[1])
                                                       : misuse("the mark is too long");
}

Told<std::optional<Receiver::Base>> base_in(const Order& order, std::size_t first) {
    const std::span words = std::span(order.operands).subspan(first);
    if (words.empty()) {
        return std::nullopt;
    }
    if (words.size() != 2 || order.lineage().find(serving(words[0], role::base)) == nullptr) {
        return refuse(Error::not_found, in_quotes(words[0]) + " has no base, or its ID is missing");
    }
    return Receiver::Base{std::string(words[0]), TRY(hash_in(words[1]))};
}

void add_words(Order& order, std::initializer_list<std::string_view> words) {
    for (const std::string_view word : words) {
        order.output.append(word) += '\0';
    }
}

// A version that can't be read counts as changed, and must not keep the others from travelling.
Told<> list(Order& order) {
    static constexpr std::array states{"same", "changed", "new", "blank"};
    TRY(order.keeper().settle(order.volume));
    for (const auto& [name, version] : order.lineage().versions()) {
        if (!is_hidden(name) && !version.traits.has(Traits::is_local)) {
            const bool has_base = order.lineage().find(serving(name, role::base)) != nullptr;
            const Travelled state = how_travelled(order.store(), name)
                                        .value_or(has_base ? Travelled::changed : Travelled::never);
            add_words(order, {name, version.is_branch() ? "branch" : "snapshot",
                              states.at(std::to_underlying(state)), version.mark});
        }
    }
    for (const auto& [name, mark] : order.lineage().departed) {
        add_words(order, {name, "branch", "departed", mark});
    }
    return {};
}

Told<> nearest(Order& order) {
    TRY(order.version(order.operands[0], right::all));
    for (const std::string& name :
         nearest_bases(order.lineage(), order.operands[0]) | std::views::take(most_nearest)) {
        add_words(order, {name});
    }
    return {};
}

Told<> size(Order& order) {
    order.output = std::to_string(order.store().root().blocks * block_size);
    return {};
}

Told<> send(Order& order) {
    const std::string_view name = TRY(name_in(order));
    const Version::Kind kind = TRY(order.version(name, right::all))->kind;
    const std::optional<Receiver::Base> base = TRY(base_in(order, 1));
    order.transfer.reset();
    Version frozen = TRY(order.keeper().freeze(order.volume, name));
    auto sender = std::make_unique<Sender>(order.store(), name, kind, std::move(frozen));
    if (base) {
        TRY(sender->build_on(*order.lineage().find(serving(base->name, role::base)), base->id));
    }
    order.transfer = std::move(sender);
    return {};
}

Told<> receive(Order& order) {
    const std::string_view name = TRY(name_in(order));
    const Hash id = TRY(hash_in(order.operands[1]));
    order.transfer =
        std::make_unique<Receiver>(order.volume, order.tree, name, id, TRY(base_in(order, 2)));
    return {};
}

std::unexpected<Refusal> no_transfer() {
    return refuse(Error::stale, "the transfer was ended, or the store's server has restarted");
}

Told<> next(Order& order) {
    if (!order.transfer) {
        return no_transfer();
    }
    std::unique_ptr<Transfer> transfer = std::move(order.transfer);
    order.output = TRY(transfer->next());
    order.transfer = std::move(transfer);
    return {};
}

// What can't be finished must not keep the store full.
Told<> give(Order& order) {
    if (!order.transfer) {
        return no_transfer();
    }
    const Told<> given = order.transfer->give(order.data);
    if (!given) {
        const std::string name = std::exchange(order.transfer, {})->name;
        static_cast<void>(order.keeper().drop(serving(name, role::receiving)));
    }
    return given;
}

Told<std::unique_ptr<Transfer>> take_finished(Order& order, bool is_incoming) {
    const Transfer* const transfer = order.transfer.get();
    if (transfer == nullptr || transfer->name != TRY(name_in(order)) || !transfer->is_done() ||
        (transfer->received() != nullptr) != is_incoming) {
        return no_transfer();
    }
    return std::move(order.transfer);
}

Told<> sent(Order& order) {
    const std::string_view mark = TRY(mark_in(order));
    TRY(take_finished(order, false));
    return order.keeper().note_sent(order.operands[0], mark);
}

Told<> accept(Order& order) {
    const std::string_view mark = TRY(mark_in(order));
    const Cover cover = *TRY(take_finished(order, true))->received();
    return order.keeper().accept(order.volume, order.operands[0], cover.kind, cover.traits, mark,
                                 order.operands.size() > 2 ? order.operands[2] : "");
}

Told<> note(Order& order) {
    return order.keeper().set_mark(TRY(name_in(order)), TRY(mark_in(order)));
}

Told<> withdraw(Order& order) {
    const std::string_view name = TRY(name_in(order));
    TRY(order.version(name, right::all));
    order.transfer.reset();
    return order.keeper().withdraw(order.volume, name);
}

constexpr auto commands = std::to_array<Command>({
    {"list", "", 0, 0, list},
    {"nearest", "NAME", 1, 1, nearest},
    {"size", "", 0, 0, size},
    {"send", "NAME [BASE ID]", 1, 3, send, 0},
    {"receive", "NAME ID [BASE ID]", 2, 4, receive, 0},
    {"next", "", 0, 0, next},
    {"give", "", 0, 0, give, 0},
    {"sent", "NAME MARK", 2, 2, sent, 0},
    {"accept", "NAME MARK [ASIDE]", 2, 3, accept, 0, true},
    {"note", "NAME MARK", 2, 2, note, 0},
    {"withdraw", "NAME", 1, 1, withdraw, 0, true},
});

} // namespace

std::span<const Command> transfer_commands() {
    return commands;
}

} // namespace store
