#include "servers/ext/store.h"

namespace ext {
namespace {

constexpr const char* inline_name = "system.data";
constexpr const char* subject = "the extended attributes of inode";

bool is_acl(std::string_view name) {
    return name == "system.posix_acl_access" || name == "system.posix_acl_default";
}

// On the device, only the entries for a named user or group have an ID. The library's conversion
// overruns its buffer if the last of those is cut short.
std::optional<std::string> widen_acl(std::string_view stored) {
    constexpr char named_user = 2, named_group = 8;
    if (!stored.starts_with(std::string_view("\1\0\0\0", 4))) {
        return std::nullopt;
    }
    std::string acl("\2\0\0\0", 4);
    for (stored.remove_prefix(4); !stored.empty();) {
        const std::size_t size = stored[0] == named_user || stored[0] == named_group ? 8 : 4;
        if (stored.size() < size) {
            return std::nullopt;
        }
        acl.append(stored.substr(0, size)).append(8 - size, '\xff');
        stored.remove_prefix(size);
    }
    return acl;
}

// Calls `visit(name, value)` for each attribute.
template <typename Visit>
errcode_t each(ext2_xattr_handle* handle, Visit visit) {
    const auto pass = [](char* name, char* value, std::size_t size, void* context) {
        (*static_cast<Visit*>(context))(std::string_view(name), std::string_view(value, size));
        return 0;
    };
    return ext2fs_xattrs_iterate(handle, pass, &visit);
}

bool may_have_any(const Node& node) {
    return node.has_inner_attributes || node.inode.i_file_acl != 0 ||
           node.inode.osd2.linux2.l_i_file_acl_high != 0;
}

} // namespace

Result<Block> Extended::block_of(Node& node) {
    const Block block = ext2fs_file_acl_block(store_.library.get(), node.small());
    if (block != 0 && (!store_.may_be_owned({block, 1}) ||
                       TRY(store_.blocks.get(block))->role != Role::unchecked)) {
        return store_.damage(subject, node.id(), "are in a block that has another use");
    }
    return block;
}

template <typename Use>
Result<void> Extended::with_handle(Node& node, Use use) {
    TRY(block_of(node));
    TRY(store_.inodes.store(node));
    ext2_filsys library = store_.library.get();
    ext2fs_flush_icache(library);
    const auto read_inode = std::exchange(library->read_inode, nullptr);
    const auto write_inode = std::exchange(library->write_inode, nullptr);
    ext2_xattr_handle* handle = nullptr;
    errcode_t code = ext2fs_xattrs_open(library, node.id(), &handle);
    if (code == EXT2_ET_MISSING_EA_FEATURE) {
        code = 0; // then it has none
    } else if (code == 0) {
        code = ext2fs_xattrs_read(handle);
        code = code != 0 ? code : use(handle);
        ext2fs_xattrs_close(&handle);
    }
    library->read_inode = read_inode;
    library->write_inode = write_inode;
    return store_.check(code, subject, node.id());
}

Result<std::optional<std::string>> Extended::get(Node& node, std::string_view name) {
    std::optional<std::string> found;
    if (may_have_any(node)) {
        TRY(with_handle(node, [&](ext2_xattr_handle* handle) {
            return each(handle, [&](std::string_view each_name, std::string_view value) {
                if (each_name == name && !found) {
                    found = value;
                }
            });
        }));
    }
    if (!found || !is_acl(name)) {
        return found;
    }
    found = widen_acl(*found);
    if (!found) {
        return store_.damage("an ACL of inode", node.id(), "is corrupt");
    }
    return found;
}

Result<std::string> Extended::list(Node& node) {
    std::string names;
    if (may_have_any(node)) {
        TRY(with_handle(node, [&](ext2_xattr_handle* handle) {
            return each(handle, [&](std::string_view name, std::string_view /*value*/) {
                if (name.starts_with("user.") || name.starts_with("trusted.") ||
                    name.starts_with("security.") || is_acl(name)) {
                    (names += name) += '\0';
                }
            });
        }));
    }
    return names;
}

// The library lets go of a shared block before it asks for a new one, so that must not be refused.
// It also keeps a block that has become empty.
template <typename Change>
Result<void> Extended::change(Node& node, Change change) {
    const Block old = TRY(block_of(node));
    if (old != 0 && store_.groups.available() == 0) {
        return fail(Error::no_space);
    }
    store_.lending = {.is_refused = old == 0 && store_.groups.usable() == 0};
    const Result<void> changed = with_handle(node, change);
    store_.lending = {};
    TRY(changed);
    TRY(store_.health.vital(store_.inodes.reload(node)));
    const Block block = TRY(block_of(node));
    constexpr std::size_t first_entry = sizeof(ext2_ext_attr_header);
    const bool is_empty = block != 0 && *TRY(store_.blocks.get(block))->as<__u32>(first_entry) == 0;
    return is_empty ? release(node) : Result<void>();
}

Result<void> Extended::set(Node& node, std::string_view name, std::string_view value) {
    if (name.contains('\0')) {
        return fail(Error::invalid_argument);
    }
    if (ext2fs_has_feature_xattr(&store_.super) == 0) {
        ext2fs_update_dynamic_rev(store_.library.get());
        ext2fs_set_feature_xattr(&store_.super);
    }
    return change(node, [&](ext2_xattr_handle* handle) {
        return ext2fs_xattr_set(handle, std::string(name).c_str(), std::string(value).data(),
                                value.size());
    });
}

Result<void> Extended::remove(Node& node, std::string_view name) {
    return change(node, [&](ext2_xattr_handle* handle) {
        return ext2fs_xattr_remove(handle, std::string(name).c_str());
    });
}

Result<void> Extended::release(Node& node) {
    if (TRY(block_of(node)) == 0) {
        return {};
    }
    store_.inodes.change(node);
    return store_.check(ext2fs_free_ext_attr(store_.library.get(), node.id(), &node.inode), subject,
                        node.id());
}

Result<std::string> Extended::inline_bytes(Node& node) {
    const std::string rest = TRY(get(node, inline_name)).value_or("");
    if (rest.size() + EXT2_GOOD_OLD_INODE_SIZE > EXT2_INODE_SIZE(&store_.super)) {
        return store_.damage("inode", node.id(), "has more inline data than fits in it");
    }
    return std::string(reinterpret_cast<char*>(node.inode.i_block), sizeof node.inode.i_block) +
           rest;
}

Result<void> Extended::set_inline_rest(Node& node, ConstBytes rest) {
    return set(node, inline_name, {reinterpret_cast<const char*>(rest.data()), rest.size()});
}

Result<void> Extended::end_inline(Node& node) {
    TRY(remove(node, inline_name));
    store_.inodes.change(node);
    node.inode.i_flags &= ~(EXT4_INLINE_DATA_FL | EXT4_EXTENTS_FL);
    std::ranges::fill(node.inode.i_block, 0);
    store_.map.start(node);
    return {};
}

} // namespace ext
