// An open file that no server stores. It keeps the bytes that it had when it was opened.
#pragma once

#include <algorithm>

#include "libfs/server/object.h"

namespace layer {

class MadeUpFile final : public fs::Object {
public:
    // `node` is what the handlers know this open as.
    MadeUpFile(std::shared_ptr<fs::Object> node, const fs::Attributes& attributes,
               std::string bytes)
        : node_(std::move(node)), attributes_(attributes), bytes_(std::move(bytes)) {}

    fs::Result<fs::Attributes> attributes() override { return attributes_; }
    fs::Result<fs::VolumeStatus> volume() override { return node_->volume(); }
    fs::Result<void> flush() override { return {}; }
    fs::Result<void> close() override { return node_->close(); }

    fs::Result<void> perform(fs::Call& call, fs::Object& /*new_directory*/) override {
        return call.operation.effect == protocol::tells_of_volume ? node_->perform(call, *node_)
                                                                  : call.refusal();
    }
    fs::Result<std::size_t> read(fs::Offset offset, fs::Bytes buffer, fs::Mode /*mode*/) override {
        return bytes_.copy(reinterpret_cast<char*>(buffer.data()), buffer.size(),
                           std::min(offset, bytes_.size()));
    }

private:
    std::shared_ptr<fs::Object> node_;
    fs::Attributes attributes_;
    std::string bytes_;
};

} // namespace layer
