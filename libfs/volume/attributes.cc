// Times, modes, owners and extended attributes.
#include <sys/stat.h>

#include "libfs/volume/volume.h"

namespace volume {
namespace {

constexpr Fields owner_fields = protocol::field_owner | protocol::field_group;

Result<void> announce(const Node& node, Result<void> stored) {
    if (node.presenter != nullptr) {
        node.presenter->attributes_changed();
    }
    return stored;
}

} // namespace

// Every change of a node ends in this or in update(), so that those who watch it hear of each.
Result<void> Volume::touch(Node& node, Time now) {
    return announce(node, format_->touch(node, now));
}

Result<void> Volume::update(Node& node, Fields fields, Attributes& values, Time now) {
    values.changed = now;
    return announce(node,
                    format_->update(node, fields | (known_ & protocol::field_changed), values));
}

Result<void> Volume::note_changed(Node& node, Time now) {
    Attributes values{};
    return (known_ & protocol::field_changed) != 0 ? update(node, 0, values, now) : Result<void>();
}

Result<void> Volume::set_times(Node& node, Time accessed, Time modified) {
    // Otherwise an earlier write would be noticed later, and undo this.
    report_writes(node);
    const Fields fields = (accessed != protocol::time_keep ? field_accessed : 0) |
                          (modified != protocol::time_keep ? field_modified : 0);
    if (fields == 0) {
        return check_writable(node);
    }
    TRY(begin_change(node));
    const Time now = mount_.environment.now();
    Attributes values{.modified = modified == protocol::time_now ? now : modified,
                      .accessed = accessed == protocol::time_now ? now : accessed};
    return update(node, fields, values, now);
}

Result<void> Volume::set_attributes(Node& node, std::uint64_t mask, Attributes values) {
    const bool sets_mode = (mask & protocol::field_mode) != 0;
    if (!fs::includes(protocol::settable_fields, mask) || (sets_mode && values.mode > 07777)) {
        return fail(Error::invalid_argument);
    }
    TRY(check_writable(node));
    if (!fs::includes(known_ | protocol::field_mode | owner_fields, mask)) {
        return fail(Error::not_supported);
    }
    if (!has(protocol::volume_has_owners)) {
        return set_read_only(node, mask, values);
    }
    if (sets_mode && node.is_link()) {
        return fail(Error::not_supported);
    }
    // A program must not keep running as an owner or a group that it was only just given.
    if (!sets_mode && (mask & owner_fields) != 0 && !node.is_directory()) {
        const std::uint32_t mode = format_->describe(node).mode;
        values.mode = mode & ~(S_ISUID | ((mode & S_IXGRP) != 0 ? S_ISGID : 0));
        mask |= protocol::field_mode;
    }
    TRY(begin_change(node));
    if (sets_mode) {
        TRY(fit_acl_to_mode(node, values.mode));
    }
    return update(node, mask, values, mount_.environment.now());
}

// On a volume without owners all belongs to 0, and a mode has one bit that counts.
Result<void> Volume::set_read_only(Node& node, std::uint64_t mask, Attributes& values) {
    const bool sets_mode = (mask & protocol::field_mode) != 0;
    if (((mask & protocol::field_owner) != 0 && values.owner != 0) ||
        ((mask & protocol::field_group) != 0 && values.group != 0) ||
        (sets_mode && values.mode > 0777)) {
        return fail(Error::not_permitted);
    }
    if (!sets_mode || !node.is_file()) {
        return {};
    }
    TRY(begin_change(node));
    values.flags = (values.mode & S_IWUSR) == 0 ? protocol::attribute_read_only : 0;
    return update(node, field_flags, values, mount_.environment.now());
}

Result<void> Volume::check_extended(const Node& node, std::string_view name,
                                    Error on_special) const {
    if (name.empty() || name.size() > protocol::max_extended_name) {
        return fail(Error::out_of_range);
    }
    const std::string_view space = name.substr(0, name.find('.') + 1);
    if (space == "user." && !node.is_file() && !node.is_directory()) {
        return fail(on_special);
    }
    if (!has(protocol::volume_has_extended_attributes) ||
        (space != "user." && space != "trusted." && space != "security." && !is_acl(name))) {
        return fail(Error::not_supported);
    }
    return name == space ? fail(Error::invalid_argument) : Result<void>();
}

Result<std::string> Volume::get_extended(Node& node, std::string_view name) {
    TRY(check_extended(node, name, Error::no_attribute));
    std::optional<std::string> value = TRY(format_->get_extended(node, name));
    if (!value) {
        return fail(Error::no_attribute);
    }
    if (value->size() > protocol::max_extended_value) {
        return fail(Error::out_of_range);
    }
    return *std::move(value);
}

Result<std::string> Volume::list_extended(Node& node) {
    if (!has(protocol::volume_has_extended_attributes)) {
        return fail(Error::not_supported);
    }
    Result<std::string> names = format_->list_extended(node);
    return names && names->size() > protocol::max_extended_names ? fail(Error::out_of_range)
                                                                 : std::move(names);
}

Result<void> Volume::set_extended(Node& node, std::string_view name, std::string_view value,
                                  std::uint64_t flags) {
    if (!fs::includes(protocol::extended_create | protocol::extended_replace, flags)) {
        return fail(Error::invalid_argument);
    }
    TRY(check_writable(node));
    TRY(check_extended(node, name, Error::not_permitted));
    if (value.size() > protocol::max_extended_value) {
        return fail(Error::out_of_range);
    }
    if (is_acl(name)) {
        return set_acl(node, name, value);
    }
    const bool exists = TRY(format_->get_extended(node, name)).has_value();
    if ((flags & (exists ? protocol::extended_create : protocol::extended_replace)) != 0) {
        return fail(exists ? Error::already_exists : Error::no_attribute);
    }
    // Linux lets the names outgrow what can be listed.
    if (!exists &&
        TRY(format_->list_extended(node)).size() + name.size() >= protocol::max_extended_names) {
        return fail(Error::no_space);
    }
    TRY(begin_change(node));
    TRY(format_->set_extended(node, name, value));
    return note_changed(node, mount_.environment.now());
}

Result<void> Volume::remove_extended(Node& node, std::string_view name) {
    TRY(check_writable(node));
    TRY(check_extended(node, name, Error::not_permitted));
    if (is_acl(name)) {
        return set_acl(node, name, {});
    }
    if (!TRY(format_->get_extended(node, name))) {
        return fail(Error::no_attribute);
    }
    TRY(begin_change(node));
    TRY(format_->remove_extended(node, name));
    return note_changed(node, mount_.environment.now());
}

} // namespace volume
