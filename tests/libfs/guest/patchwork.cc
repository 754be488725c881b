// A server of one file whose blocks take turns: in the first file below, in the second, a hole, and
// in this server's memory. On one file instead, it shows that file from an odd offset on.
#include "tests/libfs/guest/patchwork.h"

#include <algorithm>
#include <cstring>

#include "libfs/server/forwarder.h"

namespace {

using namespace patchwork;
using fs::Offset;
using fs::Result;
using fs::Shortcut;

class Patchwork final : public fs::Forwarder {
public:
    explicit Patchwork(std::vector<fs::Handle> below)
        : Forwarder(std::move(below[0]), true), second_(std::move(below[1])) {
        for (std::size_t index = 0; index < blocks; ++index) {
            places_[index] = place_of(index);
        }
    }

    Result<fs::Attributes> attributes() override {
        return fs::Attributes{.kind = protocol::kind_file, .size = file_size, .identity = 1};
    }

    Result<std::size_t> read(Offset offset, fs::Bytes buffer, fs::Mode /*mode*/) override {
        if (offset >= file_size) {
            return 0;
        }
        buffer = buffer.first(std::min(buffer.size(), block - offset % block));
        if (fs::Handle* file = file_at(offset)) {
            return file->read(offset, buffer);
        }
        std::memcpy(buffer.data(), &own_[offset], buffer.size());
        return buffer.size();
    }

    Result<std::size_t> write(Offset offset, fs::ConstBytes data, fs::Mode /*mode*/) override {
        data = data.first(std::min(data.size(), block - offset % block));
        if (fs::Handle* file = file_at(offset)) {
            return file->write(offset, data);
        }
        places_.at(offset / block) = Place::base;
        std::memcpy(&own_[offset], data.data(), data.size());
        return data.size();
    }

    Result<Shortcut> shortcut(fs::Rights right, Offset offset) override {
        const Offset start = offset / block * block;
        if (right == protocol::right_attributes) {
            return Shortcut::none();
        }
        if (offset >= file_size) {
            return Shortcut::through(below(), 0, {});
        }
        if (fs::Handle* file = file_at(offset)) {
            return Shortcut::through(*file, start, {{start, block}});
        }
        return places_[offset / block] == Place::hole ? Shortcut::hole(start, start + block)
                                                      : Shortcut::base(start, start + block);
    }

    // Of one whole block.
    Result<void> perform(fs::Call& call, Object& /*new_directory*/) override {
        const auto* punch = call.as<fs::call::Punch>();
        if (punch == nullptr) {
            return call.refusal();
        }
        revoke_routes({punch->offset, block});
        places_.at(punch->offset / block) = Place::hole;
        std::memset(&own_[punch->offset], 0, block);
        return {};
    }

    Result<void> close() override { return {}; }

private:
    fs::Handle* file_at(Offset offset) {
        const Place place = places_.at(offset / block);
        return place == Place::first ? &below() : place == Place::second ? &second_ : nullptr;
    }

    fs::Handle second_;
    std::array<Place, blocks> places_{};
    std::vector<std::byte> own_ = std::vector<std::byte>(file_size);
};

class Shifted final : public fs::Forwarder {
public:
    explicit Shifted(fs::Handle below) : Forwarder(std::move(below), true) {}

    Result<fs::Attributes> attributes() override {
        return fs::Attributes{.kind = protocol::kind_file, .size = file_size - shift};
    }
    Result<std::size_t> read(Offset offset, fs::Bytes buffer, fs::Mode mode) override {
        return below().read(offset + shift, buffer, mode);
    }
    Result<std::size_t> write(Offset offset, fs::ConstBytes data, fs::Mode mode) override {
        return below().write(offset + shift, data, mode);
    }
    Result<Shortcut> shortcut(fs::Rights right, Offset /*offset*/) override {
        return right == protocol::right_attributes
                   ? Shortcut::none()
                   : Shortcut::through(below(), 0, {{shift, file_size - shift}});
    }
    Result<void> perform(fs::Call& call, Object& /*new_directory*/) override {
        if (auto* punch = call.as<fs::call::Punch>()) {
            punch->offset += shift;
        }
        return below().perform(call, below());
    }
    Result<void> close() override { return {}; }
};

class Service final : public fs::Service {
public:
    Result<void> start(std::vector<fs::Handle> below) override {
        if (below.size() == 1) {
            file_ = std::make_shared<Shifted>(std::move(below[0]));
        } else {
            file_ = std::make_shared<Patchwork>(std::move(below));
        }
        return {};
    }
    Result<std::shared_ptr<fs::Object>> connect(std::string_view /*label*/,
                                                std::vector<fs::Handle> /*below*/) override {
        return file_;
    }

private:
    std::shared_ptr<fs::Object> file_;
};

} // namespace

int main() {
    Service service;
    fs::serve(service);
}
