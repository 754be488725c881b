#include "servers/fat/open_node.h"

#include <protocol/capability.h>
#include <task/restart.h>

namespace fat {

std::shared_ptr<OpenNode> OpenNode::adopt(Mount& mount, Node& node) {
    if (node.giver == nullptr) {
        return std::make_shared<OpenNode>(mount, node);
    }
    mount.volume.close(node);
    return static_cast<OpenNode*>(node.giver)->shared_from_this();
}

OpenNode::OpenNode(Mount& mount, Node& node) : mount_(mount), node_(node) {
    node.giver = this;
}

// The routes ended with the capabilities, so a removed file's clusters can go.
OpenNode::~OpenNode() {
    if (listed_) {
        mount_.with_write_routes.erase(*listed_);
    }
    node_.giver = nullptr;
    mount_.volume.close(node_);
}

Result<fs::Attributes> OpenNode::attributes() {
    return mount_.volume.attributes(node_);
}

void OpenNode::attributes_changed() {
    if (is_watched()) {
        publish(mount_.volume.describe(node_));
    }
}

Result<fs::VolumeStatus> OpenNode::volume() {
    return mount_.volume.status();
}

Result<void> OpenNode::flush() {
    if (node_.is_directory()) {
        for (OpenNode* each : mount_.with_write_routes) {
            each->collect_written();
        }
    } else {
        collect_written();
    }
    const bool cleans = mount_.clean_at_sync && node_.is_directory();
    const Result<void> synced = cleans ? mount_.volume.make_clean() : mount_.volume.sync();
    task::set_unsynced(!mount_.volume.settled());
    return synced;
}

Result<void> OpenNode::set_times(Time accessed, Time modified) {
    return mount_.volume.set_times(node_, accessed, modified);
}

Result<void> OpenNode::perform(fs::Call& call, fs::Object& new_directory) {
    if (const auto* set = call.as<fs::call::SetAttributes>()) {
        return set->mask == protocol::field_mode
                   ? mount_.volume.set_read_only(node_, (set->values.mode & 0200) == 0)
                   : fail(Error::not_permitted);
    }
    std::string trimmed;
    for (std::string_view rest = call.path; !rest.empty();) {
        const std::string_view name = fs::take_name(rest);
        trimmed = fs::join_paths(trimmed, trim_name(name).empty() ? name : trim_name(name));
    }
    fs::Call spelled = call.at(trimmed);
    return Object::perform(spelled, new_directory);
}

Result<std::size_t> OpenNode::read(Offset offset, Bytes buffer, fs::Mode mode) {
    HandleDevice through = mount_.device.in_mode(mode);
    return mount_.volume.read(node_, offset, buffer, through);
}

Result<std::size_t> OpenNode::write(Offset offset, ConstBytes data, fs::Mode mode) {
    HandleDevice through = mount_.device.in_mode(mode);
    return mount_.volume.write(node_, offset, data, through);
}

Result<void> OpenNode::resize(Offset size) {
    return mount_.volume.resize(node_, size);
}

Result<Offset> OpenNode::size() {
    return node_.entry.size;
}

Result<fs::Shortcut> OpenNode::shortcut(fs::Rights right, Offset offset) {
    if (!mount_.bypass || right == protocol::right_attributes) {
        return fs::Shortcut::none();
    }
    const bool for_writing = right == protocol::right_write;
    Placement placement =
        TRY(mount_.volume.place(node_, offset, for_writing, protocol::max_extents));
    if (for_writing && !listed_) {
        listed_ = mount_.with_write_routes.insert(mount_.with_write_routes.end(), this);
    }
    return fs::Shortcut::through(mount_.device.handle(), placement.start,
                                 std::move(placement.extents));
}

// A failure here stays with the volume, and the next change or flush reports it.
void OpenNode::note_written() {
    static_cast<void>(mount_.volume.note_written(node_));
}

Result<fs::Opened> OpenNode::open(std::string_view path, fs::Rights rights, std::uint64_t flags) {
    Node& node = *TRY(mount_.volume.open(node_, path, rights, flags));
    return fs::Opened{adopt(mount_, node), mount_.volume.attributes(node)};
}

Result<fs::Found> OpenNode::lookup(std::string_view path) {
    fs::Found found;
    found.attributes = TRY(mount_.volume.lookup(node_, path, found.canonical));
    return found;
}

Result<fs::Attributes> OpenNode::status(std::string_view path) {
    return mount_.volume.status(node_, path);
}

Result<void> OpenNode::list(std::uint64_t position, fs::Listing& listing) {
    return mount_.volume.list(
        node_, position,
        [&listing](std::string_view name, const fs::Attributes& attributes, std::uint64_t next) {
            return listing.add(name, attributes, next);
        });
}

Result<void> OpenNode::make_directory(std::string_view path) {
    return mount_.volume.make_directory(node_, path);
}

Result<void> OpenNode::remove(std::string_view path, std::uint64_t kind) {
    return mount_.volume.remove(node_, path, kind);
}

Result<void> OpenNode::rename(std::string_view path, fs::Object& new_directory,
                              std::string_view new_path) {
    return mount_.volume.rename(node_, path, static_cast<OpenNode&>(new_directory).node_, new_path);
}

} // namespace fat
