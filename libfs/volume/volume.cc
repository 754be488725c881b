// The volume as a whole, and the end of its nodes.
#include "libfs/volume/volume.h"

namespace volume {

Volume::Volume(block::Device& device, Environment& environment, Settings settings)
    : mount_{std::move(settings), device, environment, block::Health(environment), {}} {
    mount_.format = mount_.format && !mount_.read_only && !mount_.restarted;
}

std::expected<std::unique_ptr<Volume>, std::string>
Volume::mount(block::Device& device, Environment& environment, Settings settings, Mounter mounter) {
    std::unique_ptr<Volume> volume(new Volume(device, environment, std::move(settings)));
    volume->format_ = TRY(mounter(volume->mount_));
    volume->flags_ =
        volume->format_->traits.flags | (volume->mount_.read_only ? protocol::volume_read_only : 0);
    volume->known_ = volume->describe(volume->root()).known;
    return volume;
}

Result<fs::VolumeStatus> Volume::status() {
    end_reserves();
    const Space space = TRY(format_->space());
    return fs::VolumeStatus{.flags = features(),
                            .block_size = format_->traits.block_size,
                            .blocks = space.blocks,
                            .free_blocks = space.free_blocks,
                            .max_name = format_->traits.max_name,
                            .files = space.files,
                            .free_files = space.free_files};
}

Result<void> Volume::evict() {
    // What is dropped must be readable from the device. If that has failed, nothing is dropped.
    if (!mount_.health.failed()) {
        TRY(format_->begin_eviction());
        trail_.base = nullptr;
        mount_.cache.trim(*format_);
    }
    return {};
}

// The node has lost its last name.
void Volume::bury(Node& node) {
    node.removed = true;
    node.set_parent(nullptr);
    mount_.cache.dismiss(node);
    if (node.is_held()) {
        ++orphans_;
        mount_.environment.note_unsynced();
        if (node.presenter != nullptr) {
            node.presenter->attributes_changed();
        }
    } else {
        format_->destroy(node);
    }
}

} // namespace volume
