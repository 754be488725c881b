// POSIX ACLs. Like modes, they are stored for others to heed, so they must stay what Linux would
// have made them: a chmod narrows the ACL too, and a new file inherits its directory's default.
#include <algorithm>
#include <cstring>
#include <vector>

#include "libfs/volume/volume.h"

namespace volume {
namespace {

constexpr std::string_view access_name = "system.posix_acl_access";
constexpr std::string_view default_name = "system.posix_acl_default";
constexpr std::uint32_t permission_bits = 0777;

// The value of either attribute: a version, and then entries in the order of their tags.
class Acl {
public:
    // Nothing unless it is valid. One with no entries stands for the lack of an ACL.
    static std::optional<Acl> parse(std::string_view value) {
        Acl acl;
        if (value.empty()) {
            return acl;
        }
        if (!value.starts_with(version) || (value.size() - version.size()) % sizeof(Entry) != 0) {
            return std::nullopt;
        }
        for (value.remove_prefix(version.size()); !value.empty();
             value.remove_prefix(sizeof(Entry))) {
            std::memcpy(&acl.entries_.emplace_back(), value.data(), sizeof(Entry));
        }
        return acl.empty() || acl.is_valid() ? std::optional(acl) : std::nullopt;
    }

    [[nodiscard]] std::string text() const {
        return std::string(version).append(reinterpret_cast<const char*>(entries_.data()),
                                           entries_.size() * sizeof(Entry));
    }

    [[nodiscard]] bool empty() const { return entries_.empty(); }
    [[nodiscard]] bool says_more_than_a_mode() const { return count(mask) != 0; }

    [[nodiscard]] std::uint32_t mode() {
        return find(owner) << 6 | find(group_class()) << 3 | find(others);
    }

    void set_mode(std::uint32_t mode) {
        find(owner) = mode >> 6 & all;
        find(group_class()) = mode >> 3 & all;
        find(others) = mode & all;
    }

private:
    static constexpr std::string_view version{"\2\0\0\0", 4};
    static constexpr std::uint16_t owner = 1, user = 2, own_group = 4, group = 8, mask = 16,
                                   others = 32;
    static constexpr std::uint16_t all = 7;

    struct Entry {
        std::uint16_t tag;
        std::uint16_t permissions;
        std::uint32_t id;
    };

    [[nodiscard]] std::size_t count(std::uint16_t tag) const {
        return std::ranges::count(entries_, tag, &Entry::tag);
    }

    [[nodiscard]] std::uint16_t& find(std::uint16_t tag) {
        return std::ranges::find(entries_, tag, &Entry::tag)->permissions;
    }

    [[nodiscard]] std::uint16_t group_class() const {
        return says_more_than_a_mode() ? mask : own_group;
    }

    [[nodiscard]] bool is_valid() const {
        const std::size_t named = count(user) + count(group);
        return std::ranges::is_sorted(entries_, {}, &Entry::tag) && count(owner) == 1 &&
               count(own_group) == 1 && count(others) == 1 &&
               (count(mask) == 1 || count(mask) + named == 0) &&
               entries_.size() == 3 + named + count(mask) &&
               std::ranges::all_of(entries_, [](Entry each) { return each.permissions <= all; });
    }

    std::vector<Entry> entries_;
};

Result<Acl> stored_acl(Format& format, Node& node, std::string_view name) {
    std::optional<Acl> acl = Acl::parse(TRY(format.get_extended(node, name)).value_or(""));
    return acl ? Result<Acl>(std::move(*acl)) : fail(Error::input_output);
}

} // namespace

bool Volume::is_acl(std::string_view name) const {
    return has(protocol::volume_has_posix_acls) && (name == access_name || name == default_name);
}

Result<void> Volume::set_acl(Node& node, std::string_view name, std::string_view value) {
    std::optional<Acl> acl = Acl::parse(value);
    if (!acl || node.is_link()) {
        return fail(acl ? Error::not_supported : Error::invalid_argument);
    }
    const bool is_default = name == default_name;
    if (is_default && !node.is_directory()) {
        return acl->empty() ? Result<void>() : fail(Error::access_denied);
    }
    TRY(begin_change(node));
    node.lacks_default_acl = false;
    if (is_default ? !acl->empty() : acl->says_more_than_a_mode()) {
        TRY(format_->set_extended(node, name, value));
    } else if (TRY(format_->get_extended(node, name))) {
        TRY(format_->remove_extended(node, name));
    }
    Attributes values = format_->describe(node);
    if (!is_default && !acl->empty()) {
        values.mode = (values.mode & ~permission_bits) | acl->mode();
    }
    return update(node, protocol::field_mode, values, mount_.environment.now());
}

Result<void> Volume::fit_acl_to_mode(Node& node, std::uint32_t mode) {
    if (!has(protocol::volume_has_posix_acls)) {
        return {};
    }
    Acl acl = TRY(stored_acl(*format_, node, access_name));
    if (acl.empty()) {
        return {};
    }
    acl.set_mode(mode);
    return format_->set_extended(node, access_name, acl.text());
}

Result<Volume::Inheritance> Volume::inherit(Node& directory, const protocol::Creation& made,
                                            Attributes& values) {
    Inheritance inheritance;
    if (!has(protocol::volume_has_posix_acls) || directory.lacks_default_acl ||
        values.kind == protocol::kind_symbolic_link) {
        return inheritance;
    }
    Acl acl = TRY(stored_acl(*format_, directory, default_name));
    directory.lacks_default_acl = acl.empty();
    if (acl.empty()) {
        return inheritance;
    }
    if (values.kind == protocol::kind_directory) {
        inheritance.defaults = acl.text();
    }
    const std::uint32_t wanted = values.mode | made.mode >> protocol::masked_mode_shift;
    values.mode = (values.mode & ~permission_bits) | (wanted & acl.mode());
    acl.set_mode(values.mode);
    if (acl.says_more_than_a_mode()) {
        inheritance.access = acl.text();
    }
    return inheritance;
}

Result<void> Volume::bequeath(Node& node, const Inheritance& inheritance) {
    if (!inheritance.access.empty()) {
        TRY(format_->set_extended(node, access_name, inheritance.access));
    }
    if (!inheritance.defaults.empty()) {
        TRY(format_->set_extended(node, default_name, inheritance.defaults));
    }
    return {};
}

} // namespace volume
