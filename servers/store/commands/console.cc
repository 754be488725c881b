#include "servers/store/commands/console.h"

#include "servers/store/scrub/audit.h"

namespace store {
namespace {

constexpr std::size_t most_unread_answers = 4; // of one app
constexpr unsigned offset_bits = 32;           // of a position; the rest is the answer's serial

Words split(std::span<const char> bytes) {
    Words words;
    for (std::string_view rest(bytes); !rest.empty();) {
        words.push_back(rest.substr(0, rest.find('\0')));
        rest.remove_prefix(std::min(rest.size(), words.back().size() + 1));
    }
    return words;
}

std::string_view take_word(Words& words) {
    if (words.empty()) {
        return {};
    }
    const std::string_view word = words.front();
    words.erase(words.begin());
    return word;
}

std::string usage_of(const Command& command) {
    return std::string(command.name).append(command.usage.empty() ? "" : " ").append(command.usage);
}

Told<> help(Order& order) {
    for (const Command& command : branch_commands()) {
        order.output += usage_of(command).append("\n    ").append(command.summary) + '\n';
    }
    return {};
}

Told<> scrub(Order& order) {
    TRY(order.keeper().settle(order.volume));
    TRY(order.store().sync());
    std::string faults;
    for (const std::string& fault : audit(order.store())) {
        faults += (faults.empty() ? "" : "\n") + fault;
    }
    if (!faults.empty() || order.store().health().damaged()) {
        return refuse(Error::input_output, faults.empty() ? "the store is damaged" : faults);
    }
    order.output = "no faults\n";
    return {};
}

// It leaves the operands.
Told<const Command*> find_command(Order& order) {
    static constexpr Command helping{"--help", "", 0, SIZE_MAX, help};
    static constexpr Command scrubbing{"scrub", "", 0, 0, scrub};
    Words& words = order.operands;
    const std::string_view family = take_word(words);
    if (family != "branch" && order.warden.is_restricted(order.label)) {
        return refuse(Error::access_denied, "only an operator may do that");
    }
    const Command* found = family == "scrub" ? &scrubbing : nullptr;
    if (family == "branch" || family == "transfer") {
        std::string_view verb = take_word(words);
        if (verb == "--branch" || verb == "--usual-branch") {
            const std::string_view name = take_word(words);
            order.is_branch_in_doubt =
                verb != "--branch" && !order.here.empty() && name != order.here;
            order.branch = name;
            verb = take_word(words);
        }
        const auto table = family == "branch" ? branch_commands() : transfer_commands();
        const auto row = std::ranges::find(table, verb, &Command::name);
        if (row == table.end() && verb != helping.name) {
            std::string names;
            for (const Command& command : table) {
                names.append(names.empty() ? "" : ", ").append(command.name);
            }
            return misuse(
                (verb.empty() ? "a command is missing" : in_quotes(verb) + " is no command") +
                "; there are " + names);
        }
        found = row != table.end() ? &*row : &helping;
    }
    if (found == nullptr) {
        return misuse("a store has no command " + in_quotes(family));
    }
    if (words.size() < found->least_operands || words.size() > found->most_operands) {
        return misuse("usage: " + usage_of(*found));
    }
    return found;
}

} // namespace

Told<Version*> Order::version(std::string_view name, std::uint8_t any_of) const {
    const std::uint8_t rights = rights_to(name);
    if (rights == 0) {
        return refuse(Error::not_found, "there is no branch or snapshot " + in_quotes(name));
    }
    if ((rights & any_of) == 0) {
        return refuse(Error::access_denied,
                      in_quotes(label) + " lacks the right to do that with " + in_quotes(name));
    }
    return lineage().find(name);
}

Console::Answer Console::answer_for(const Refusal& refusal) {
    return {refusal.is_misuse ? protocol::command_misused : protocol::command_failed, refusal.why};
}

Console::Answer Console::inquire(Order& order) {
    const Told<const Command*> command = find_command(order);
    if (!command) {
        return answer_for(command.error());
    }
    if (order.operands.size() >= (*command)->changes_from) {
        // In the lobby, versions are names too.
        const bool changes_files = (*command)->changes_files || order.tree.has_lobby();
        return {changes_files ? protocol::command_changes_files : protocol::command_changes};
    }
    const Told<> done = (*command)->run(order);
    return done ? Answer{.text = std::move(order.output)} : answer_for(done.error());
}

Told<> Console::carry_out(Order& order, const Node& directory) {
    const Command& command = *TRY(find_command(order));
    if (directory.is_frozen && !directory.joins_trees && order.warden.is_restricted(order.label)) {
        return refuse(Error::read_only, in_quotes(order.here) + " is read-only");
    }
    return command.run(order);
}

Result<void> Console::give_page(Client& client, std::uint64_t position, fs::call::Inquire& page) {
    const auto answer = std::ranges::find(client.unread, position >> offset_bits, &Answer::serial);
    const std::size_t offset = static_cast<std::uint32_t>(position);
    if (answer == client.unread.end() || offset > answer->text.size()) {
        return fail(Error::stale);
    }
    const auto part = std::as_bytes(
        std::span(std::string_view(answer->text).substr(offset, protocol::max_command_bytes)));
    page.outcome = answer->outcome;
    page.answer.assign(part.begin(), part.end());
    page.next = offset + part.size() < answer->text.size() ? position + part.size() : 0;
    if (page.next == 0) {
        client.unread.erase(answer);
    }
    return {};
}

Result<void> Console::obey(volume::Volume& volume, fs::Call& call, Node& directory) {
    if (!directory.joins_trees && directory.object() != root_directory) {
        return call.refusal();
    }
    const std::string here = directory.joins_trees ? "" : directory.home->name;
    Order order{volume,
                tree_,
                warden_,
                transfer_,
                call.label,
                here,
                here.empty() ? "main" : std::string_view(here)};
    Client& client = clients_[std::string(call.label)];
    if (const auto* const change = call.as<fs::call::CarryOut>()) {
        order.operands = split(change->words);
        order.data = {reinterpret_cast<const char*>(change->data.data()), change->data.size()};
        const Told<> done = carry_out(order, directory);
        client.last_failure = done ? Answer() : answer_for(done.error());
        return done ? Result<void>() : fail(done.error().error);
    }
    auto& page = *call.as<fs::call::Inquire>();
    if (page.position != 0) {
        return give_page(client, page.position, page);
    }
    if (client.unread.size() == most_unread_answers) {
        client.unread.pop_front();
    }
    order.operands = split(page.words);
    // A layer may refuse the next carry_out, and this must not pass for the reason.
    Answer failure = std::exchange(client.last_failure, {});
    client.unread.push_back(order.operands.empty() ? std::move(failure) : inquire(order));
    last_serial_ = last_serial_ % UINT32_MAX + 1;
    client.unread.back().serial = last_serial_;
    return give_page(client, std::uint64_t{last_serial_} << offset_bits, page);
}

} // namespace store
