// The targets of symbolic links, and extended attributes. The text of an attribute is its name, a
// NUL and its value, and lies at the hash of the name.
#include <protocol/calls.h>

#include "servers/store/tree/tree.h"

namespace store {
namespace {

bool is_named(std::string_view text, std::string_view name) {
    return text.starts_with(name) && text.size() > name.size() && text[name.size()] == '\0';
}

Slot extended_slot(const volume::Node& node, std::string_view name) {
    return own(node).branch().extended_slot(own(node).object(), name);
}

} // namespace

Result<std::string> Tree::read_link(volume::Node& link) {
    std::optional<std::string> target =
        TRY(own(link).branch().find_text({own(link).object(), field::target_base}));
    if (!target || target->empty() || target->size() != own(link).inode.size ||
        target->contains('\0')) {
        return store_->health().damage("link " + std::to_string(own(link).object()) +
                                       " has no sound target");
    }
    return *std::move(target);
}

Result<std::optional<std::string>> Tree::get_extended(volume::Node& node, std::string_view name) {
    if (!own(node).inode.has(Inode::has_extended)) {
        return std::nullopt;
    }
    const std::optional<std::string> text =
        TRY(own(node).branch().find_text(extended_slot(node, name)));
    return text && is_named(*text, name) ? std::optional(text->substr(name.size() + 1))
                                         : std::nullopt;
}

Result<std::string> Tree::list_extended(volume::Node& node) {
    std::string names;
    const auto add = [&](const Record& record) -> Result<bool> {
        if (record.key.slot.field % Branch::most_text_parts == 0) {
            const std::string_view text =
                record.value.substr(std::min(record.value.size(), sizeof(std::uint32_t)));
            const std::size_t end = text.find('\0');
            if (end == 0 || end > protocol::max_extended_name ||
                names.size() + end >= protocol::max_extended_names + protocol::max_extended_name) {
                return store_->health().damage("file " + std::to_string(own(node).object()) +
                                               " has impossible extended attributes");
            }
            names += text.substr(0, end + 1);
        }
        return true;
    };
    if (own(node).inode.has(Inode::has_extended)) {
        TRY(own(node).branch().scan({own(node).object(), field::extended_base},
                                    {own(node).object(), field::places_base - 1}, add));
    }
    return names;
}

Result<void> Tree::set_extended(volume::Node& node, std::string_view name, std::string_view value) {
    const Slot slot = extended_slot(node, name);
    const std::optional<std::string> old = TRY(own(node).branch().find_text(slot));
    if (old && !is_named(*old, name)) {
        return fail(Error::no_space);
    }
    // A chmod rewrites an ACL, and must work on a full volume.
    const std::string text = std::string(name) + '\0' + std::string(value);
    if (!old || text.size() > old->size()) {
        TRY(store_->check_room(text.size()));
    }
    own(node).inode.flags |= Inode::has_extended;
    note_changed(own(node));
    return own(node).branch().put_text(slot, text);
}

Result<void> Tree::remove_extended(volume::Node& node, std::string_view name) {
    return own(node).branch().erase_text(extended_slot(node, name));
}

} // namespace store
