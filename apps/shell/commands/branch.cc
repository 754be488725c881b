// branch and scrub, which are a format's own commands. Only it parses their words (idl/calls.idl).
//
// They go to the top of a tree, which is the nearest directory that takes them.
#include <algorithm>

#include "apps/shell/commands/commands.h"
#include "apps/shell/commands/stack.h"
#include "apps/shell/interruption.h"

namespace shell {
namespace {

using fs::Error;

// Of the commands that end in a path, which the format wants from the top.
bool ends_in_path(const Words& words) {
    const std::size_t verb = words.size() > 1 && words[1] == "--branch" ? 3 : 1;
    if (words.size() == verb + 2) {
        return words[verb] == "unversioned" || words[verb] == "versioned";
    }
    return words.size() == verb + 3 && words[verb] == "restore";
}

// As real_path, but its end needn't exist, and a link there stands for itself.
OrErrno<std::string> place_of(const std::string& path, bool is_whole = true) {
    const std::string name = last_name(path);
    const bool is_own_name = !path.empty() && name != "/" && name != "." && name != "..";
    if (!is_whole || !is_own_name) {
        if (auto real = real_path(path); real || !is_own_name) {
            return real;
        }
    }
    return join(TRY(place_of(parent_of(path), false)), name);
}

std::string packed(const Words& words) {
    std::string bytes;
    for (const std::string& word : words) {
        bytes += word + '\0';
    }
    return bytes;
}

// Gives the outcome. What was done is printed, and any other answer is added to `objection`.
fs::Result<std::uint64_t> inquire(Invocation& call, const fs::Handle& top, std::string_view words,
                                  std::string* objection) {
    fs::call::Inquire page{};
    do {
        page = TRY(top.ask(fs::call::Inquire{.position = page.next, .words = words}));
        const std::string_view text(reinterpret_cast<const char*>(page.answer.data()),
                                    page.answer.size());
        if (page.outcome == protocol::command_done && !words.empty()) {
            call.print(text);
        } else {
            objection->append(text);
        }
    } while (page.next != 0 && !call.output_failed() && !interruption::is_due());
    return page.outcome;
}

fs::Result<void> obey_at(Invocation& call, const std::string& directory, std::string_view words) {
    const fs::Handle top = TRY(fs::root().open(directory.substr(1), protocol::right_attributes,
                                               protocol::open_directory))
                               .handle;
    std::string objection;
    std::uint64_t outcome = TRY(inquire(call, top, words, &objection));
    if (outcome >= protocol::command_changes) {
        const auto done = top.ask(fs::call::CarryOut{.words = words});
        if (done) {
            return {};
        }
        const auto told = inquire(call, top, {}, &objection);
        if (!told || objection.empty()) { // a layer has refused it
            return fs::fail(done.error());
        }
        outcome = *told == protocol::command_misused ? *told : protocol::command_failed;
    }
    if (outcome != protocol::command_done) {
        objection.resize(objection.find_last_not_of('\n') + 1);
        call.fail(objection);
        call.set_status(int(outcome));
    }
    return {};
}

bool leads_further_up(Error error) {
    return error == Error::not_supported || error == Error::not_found ||
           error == Error::not_directory || error == Error::meets_link;
}

} // namespace

void commands::give_to_format(Invocation& call) {
    Words words = call.operands();
    words.insert(words.begin(), call.name());
    const bool has_path = ends_in_path(words);
    const std::string given = has_path ? words.back() : ".";
    const auto place = place_of(given);
    if (!call.check(place, given)) {
        return;
    }
    for (std::string directory = *place;; directory = parent_of(directory)) {
        if (has_path) {
            words.back() =
                "/" + std::string(fs::relative_path(place->substr(1), directory.substr(1)));
        }
        const fs::Result<void> obeyed = obey_at(call, directory, packed(words));
        if (obeyed) {
            return;
        }
        if (!leads_further_up(obeyed.error()) && obeyed.error() != Error::cross_device) {
            call.fail(quoted_if_needed(directory), posix::errno_of(obeyed.error()));
            return;
        }
        if (directory == "/" || obeyed.error() == Error::cross_device) {
            call.fail(quoted(*place) + " is not beneath the top of a volume that has branches");
            return;
        }
    }
}

} // namespace shell
