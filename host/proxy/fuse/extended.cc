// Extended attributes.
//
// Before each write, Linux asks whether the file has "security.capability", which the write would
// remove. On a stack that stores none these operations are missing, and then it asks only once.
// `ls -l` and `cp -a` ask for ACLs too. Most files have none at all, and a node remembers that.
#include <sys/xattr.h>

#include "host/proxy/fuse/face.h"

namespace proxy {
namespace {

constexpr std::string_view capability_name = "security.capability";

bool is_acl(const Face& face, std::string_view name) {
    return face.tree.has(protocol::volume_has_posix_acls) &&
           (name == "system.posix_acl_access" || name == "system.posix_acl_default");
}

// Linux has checked that only root uses the other two name spaces, and only an owner sets an ACL.
Result<> check_use(const Face& face, const Node& node, std::string_view name, int access) {
    if (name.starts_with("user.")) {
        return permits(face, node, access) ? Result<>() : fail(EACCES);
    }
    const bool is_stored = name.starts_with("trusted.") || name.starts_with("security.");
    return is_stored || is_acl(face, name) ? Result<>() : fail(ENOTSUP);
}

// With no `room`, the caller wants to know how much it takes.
void reply_sized(fuse_req_t request, std::size_t room, fs::ConstBytes bytes) {
    if (room == 0) {
        fuse_reply_xattr(request, bytes.size());
    } else if (room < bytes.size()) {
        refuse(request, ERANGE);
    } else {
        fuse_reply_buf(request, reinterpret_cast<const char*>(bytes.data()), bytes.size());
    }
}

bool is_known_to_lack(const Node& node, std::string_view name) {
    return node.extended == Node::Extended::none ||
           (node.extended == Node::Extended::no_capability && name == capability_name);
}

void list_names(Face& face, const NodePointer& node, Then<fs::call::ListExtended> then) {
    if (node->extended == Node::Extended::none) {
        return then(fs::call::ListExtended{});
    }
    face.tree.ask(node, nullptr, fs::call::ListExtended{}, [=, &face](const auto& list) {
        using enum Node::Extended;
        if (list && face.tree.predictable) {
            const std::string_view names(list->names.data(), list->names.size());
            node->extended = names.empty()                     ? none
                             : names.contains(capability_name) ? any
                                                               : no_capability;
        }
        then(list);
    });
}

void get_value(fuse_req_t request, const NodePointer& node, const std::string& name,
               std::size_t room) {
    Face& face = Face::of(request);
    if (is_known_to_lack(*node, name)) {
        return refuse(request, ENODATA);
    }
    // One volume of a tree may have no ACLs, and Linux would fail its check of a mode there.
    const int unsupported = is_acl(face, name) ? ENODATA : ENOTSUP;
    face.tree.ask(node, nullptr, fs::call::GetExtended{.name = name}, [=](const auto& got) {
        got ? reply_sized(request, room, got->value)
            : refuse(request, got.error() == ENOTSUP ? unsupported : got.error());
    });
}

void on_get_extended(fuse_req_t request, fuse_ino_t id, const char* name, std::size_t room) {
    Face& face = Face::of(request);
    const NodePointer node = face.node(id);
    if (const Result<> usable = check_use(face, *node, name, R_OK); !usable) {
        return refuse(request, usable.error());
    }
    if (!face.tree.predictable || node->extended != Node::Extended::unknown) {
        return get_value(request, node, name, room);
    }
    list_names(face, node, [=, wanted = std::string(name)](const auto& /*or an error*/) {
        get_value(request, node, wanted, room);
    });
}

void reply_names(fuse_req_t request, std::size_t room, std::string_view names) {
    std::string shown;
    while (!names.empty()) {
        const std::size_t length = names.find('\0');
        if (length == 0 || length > protocol::max_extended_name) {
            return refuse(request, EIO);
        }
        if (fuse_req_ctx(request)->uid == 0 || !names.starts_with("trusted.")) {
            shown += names.substr(0, length + 1);
        }
        names.remove_prefix(length + 1);
    }
    reply_sized(request, room, std::as_bytes(std::span(shown)));
}

void on_list_extended(fuse_req_t request, fuse_ino_t id, std::size_t room) {
    Face& face = Face::of(request);
    list_names(face, face.node(id), replying(request, [=](const fs::call::ListExtended& list) {
                   reply_names(request, room, {list.names.data(), list.names.size()});
               }));
}

void on_set_extended(fuse_req_t request, fuse_ino_t id, const char* name, const char* value,
                     std::size_t size, int flags) {
    Face& face = Face::of(request);
    const NodePointer node = face.node(id);
    if (const Result<> usable = check_use(face, *node, name, W_OK); !usable) {
        return refuse(request, usable.error());
    }
    const fs::call::SetExtended set{
        .flags = ((flags & XATTR_CREATE) != 0 ? protocol::extended_create : 0) |
                 ((flags & XATTR_REPLACE) != 0 ? protocol::extended_replace : 0),
        .value = std::as_bytes(std::span(value, size)),
        .name = name};
    face.tree.ask(node, nullptr, set, [request, node](const auto& result) {
        node->extended = Node::Extended::unknown;
        acknowledging(request)(result);
    });
}

void on_remove_extended(fuse_req_t request, fuse_ino_t id, const char* name) {
    Face& face = Face::of(request);
    const NodePointer node = face.node(id);
    if (const Result<> usable = check_use(face, *node, name, W_OK); !usable) {
        return refuse(request, usable.error());
    }
    face.tree.ask(node, nullptr, fs::call::RemoveExtended{.name = name}, acknowledging(request));
}

} // namespace

void add_extended_operations(fuse_lowlevel_ops& operations) {
    operations.getxattr = on_get_extended;
    operations.listxattr = on_list_extended;
    operations.setxattr = on_set_extended;
    operations.removexattr = on_remove_extended;
}

} // namespace proxy
