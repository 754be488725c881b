// `branch rights`
#include "servers/store/commands/order.h"

namespace store {
namespace {

constexpr auto names =
    std::to_array<std::pair<std::string_view, std::uint8_t>>({{"all", right::all},
                                                              {"none", 0},
                                                              {"read", right::read},
                                                              {"write", right::write},
                                                              {"history", right::history},
                                                              {"manage", right::manage}});

std::string spell(std::uint8_t rights) {
    std::string text;
    for (const auto& [name, bits] : names) {
        if (bits == rights) {
            return std::string(name);
        }
        if (bits != 0 && (rights & bits) == bits) {
            text.append(text.empty() ? "" : ",").append(name);
        }
    }
    return text;
}

Told<std::uint8_t> parse(std::string_view text) {
    std::uint8_t rights = 0;
    for (std::size_t start = 0; start <= text.size();) {
        const std::string_view word = text.substr(start, text.find(',', start) - start);
        const auto* const found =
            std::ranges::find(names, word, [](const auto& each) { return each.first; });
        if (found == names.end()) {
            return misuse(in_quotes(word) +
                          " is no right; there are read, write, history, manage, all and none");
        }
        rights |= found->second;
        start += word.size() + 1;
    }
    if ((rights & (right::read | right::write)) == right::write) {
        return misuse("the right to write needs the right to read");
    }
    return rights;
}

} // namespace

Told<> show_or_set_rights(Order& order) {
    const std::string_view name = order.operands[0];
    const bool sets = order.operands.size() > 1;
    Traits::List list = TRY(order.version(name, sets ? right::manage : right::all))->traits.list;
    if (!sets) {
        for (const auto& [app, rights] : list) {
            order.output += app + '=' + spell(rights) + '\n';
        }
        return {};
    }
    // The first list would otherwise lock out the app that makes it.
    if (list.empty() && order.warden.is_restricted(order.label)) {
        list.emplace(order.label, order.rights_to(name));
    }
    for (const std::string_view word : std::span(order.operands).subspan(1)) {
        const std::size_t sign = word.rfind('=');
        const std::string app(word.substr(0, sign));
        if (sign == std::string_view::npos || !is_app_name(app)) {
            return misuse(in_quotes(word) + " is not APP=RIGHTS");
        }
        if (sign + 1 == word.size()) {
            list.erase(app);
        } else {
            list[app] = TRY(parse(word.substr(sign + 1)));
        }
    }
    TRY(order.keeper().settle(order.volume));
    return order.keeper().set_list(name, std::move(list));
}

} // namespace store
