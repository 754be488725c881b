#include "servers/store/versions/version.h"

#include <algorithm>

namespace store {
namespace {

constexpr std::size_t most_app_name_bytes = 255;

bool has_control_character(std::string_view name) {
    return std::ranges::any_of(name, [](unsigned char each) { return each < ' ' || each == 0x7f; });
}

} // namespace

bool is_version_name(std::string_view name) {
    return !name.empty() && name.size() <= most_version_name_bytes && !is_hidden(name) &&
           !name.starts_with('-') && !name.starts_with('.') && name != "*" &&
           !has_control_character(name);
}

bool is_app_name(std::string_view name) {
    return !name.empty() && name.size() <= most_app_name_bytes && !has_control_character(name);
}

std::uint8_t Traits::listed_for(std::string_view app) const {
    const auto found = list.contains(app) ? list.find(app) : list.find(every_app);
    return found != list.end() ? found->second : 0;
}

void Traits::pack(Packer& packer) const {
    packer.put(created);
    packer.put(flags);
    packer.put_text(branch);
    packer.put_count(list.size());
    for (const auto& [app, rights] : list) {
        packer.put_text(app);
        packer.put(rights);
    }
}

Traits Traits::unpack(Unpacker& unpacker) {
    Traits traits{unpacker.take<std::int64_t>(), unpacker.take<std::uint8_t>(),
                  std::string(unpacker.take_text())};
    for (std::size_t left = unpacker.take_count(5); left != 0; --left) {
        const std::string_view app = unpacker.take_text();
        const auto rights = unpacker.take<std::uint8_t>();
        unpacker.require(is_app_name(app) && rights <= right::all);
        traits.list.emplace(app, rights);
    }
    unpacker.require(traits.flags <= (is_reset | is_local) &&
                     (traits.branch.empty() || is_version_name(traits.branch)));
    return traits;
}

} // namespace store
