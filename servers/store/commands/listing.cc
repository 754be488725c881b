// `branch list`
#include <ctime>

#include "servers/store/commands/order.h"

namespace store {
namespace {

std::string date_of(std::int64_t nanoseconds) {
    const std::time_t seconds = nanoseconds / 1'000'000'000;
    std::tm parts{};
    std::array<char, 32> text{};
    return {text.data(), std::strftime(text.data(), text.size(), "%Y-%m-%d %H:%M:%S",
                                       gmtime_r(&seconds, &parts))};
}

std::string kind_of(const Version& version) {
    const Traits& traits = version.traits;
    if (traits.has(Traits::is_reset)) {
        return traits.has(Traits::is_local) ? "volatile branch" : "non-persistent branch";
    }
    const std::string kind = version.is_branch() ? "branch" : "snapshot";
    return kind + (traits.branch.empty() ? "" : " of " + traits.branch) +
           (traits.has(Traits::is_local) ? ", which never travels" : "");
}

std::size_t count_characters(std::string_view text) {
    return std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; });
}

} // namespace

Told<> list_versions(Order& order) {
    const bool is_long = !order.operands.empty();
    if (is_long && order.operands[0] != "-l") {
        return misuse("usage: list [-l]");
    }
    std::vector<std::pair<std::string, std::string>> rows;
    for (const auto& [name, version] : order.lineage().versions()) {
        if (order.rights_to(name) != 0) {
            rows.emplace_back(name, date_of(version.traits.created) + "  " + kind_of(version));
        } else if (is_long && name.ends_with(role::receiving) &&
                   !order.warden.is_restricted(order.label)) {
            rows.emplace_back(name.substr(0, name.size() - role::receiving.size()),
                              date_of(version.traits.created) + "  unfinished pull");
        }
    }
    std::size_t width = 0;
    for (const auto& [name, details] : rows) {
        width = std::max(width, count_characters(name));
    }
    for (const auto& [name, details] : rows) {
        const std::string gap(width + 2 - count_characters(name), ' ');
        order.output.append(name).append(is_long ? gap + details : "") += '\n';
    }
    return {};
}

} // namespace store
