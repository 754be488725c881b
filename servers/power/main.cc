// Lies on all of a stack's disks, and leaves them as a power cut could: see idl/power.idl. It gives
// no routes, so it sees every write.
#include <protocol/device.h>

#include <cstring>
#include <map>

#include "libfs/server/object.h"
#include "servers/power/disks.h"

namespace power {
namespace {

class Disk final : public fs::Object {
public:
    Disk(Disks& disks, std::size_t index) : disks_(disks), index_(index) {}

    Result<fs::Attributes> attributes() override {
        fs::Attributes attributes = TRY(disks_[index_].attributes());
        attributes.identity = index_ + 3;
        return attributes;
    }
    Result<fs::VolumeStatus> volume() override {
        fs::VolumeStatus status = TRY(disks_[index_].volume());
        status.flags &= ~protocol::volume_writes_through;
        return status;
    }
    Result<std::size_t> read(Offset offset, fs::Bytes buffer, fs::Mode /*mode*/) override {
        return disks_.read(index_, offset, buffer);
    }
    Result<std::size_t> write(Offset offset, fs::ConstBytes data, fs::Mode /*mode*/) override {
        return disks_.write(index_, offset, data);
    }
    Result<void> resize(Offset size) override { return disks_.resize(index_, size); }
    Result<void> flush() override { return disks_.flush(index_); }

private:
    Disks& disks_;
    std::size_t index_;
};

// What is no disk has nothing to store.
class Part : public fs::Object {
public:
    Part(std::uint64_t kind, std::uint64_t identity) {
        attributes_.kind = kind;
        attributes_.identity = identity;
    }

    Result<fs::Attributes> attributes() override { return attributes_; }
    Result<fs::VolumeStatus> volume() override { return fs::VolumeStatus{}; }
    Result<void> flush() override { return {}; }

protected:
    fs::Attributes attributes_{};
};

class Switch final : public Part {
public:
    explicit Switch(Disks& disks) : Part(protocol::kind_file, 2), disks_(disks) {
        attributes_.size = sizeof(protocol::PowerState);
    }

    Result<std::size_t> read(Offset offset, fs::Bytes buffer, fs::Mode /*mode*/) override {
        if (offset != 0 || buffer.size() != sizeof(protocol::PowerState)) {
            return fs::fail(fs::Error::invalid_argument);
        }
        std::memcpy(buffer.data(), &disks_.state(), buffer.size());
        return buffer.size();
    }

    Result<std::size_t> write(Offset offset, fs::ConstBytes data, fs::Mode /*mode*/) override {
        protocol::PowerCut order{};
        if (offset != 0 || data.size() != sizeof(order)) {
            return fs::fail(fs::Error::invalid_argument);
        }
        std::memcpy(&order, data.data(), sizeof(order));
        TRY(disks_.cut(order.requests, fs::Random{order.seed}));
        return sizeof(order);
    }

private:
    Disks& disks_;
};

class Root final : public Part {
public:
    explicit Root(std::vector<fs::Handle> below)
        : Part(protocol::kind_directory, 1), disks_(std::move(below)) {
        files_.emplace("switch", std::make_shared<Switch>(disks_));
        for (std::size_t index = 0; index < disks_.count(); ++index) {
            files_.emplace(std::to_string(index), std::make_shared<Disk>(disks_, index));
        }
    }

    Result<fs::Opened> open(std::string_view path, fs::Rights /*rights*/,
                            std::uint64_t /*flags*/) override {
        const auto file = files_.find(path);
        if (file == files_.end()) {
            return fs::fail(fs::Error::not_found);
        }
        return fs::Opened{file->second, TRY(file->second->attributes())};
    }

    Result<fs::Found> lookup(std::string_view path) override {
        return fs::Found{path.empty() ? attributes_ : TRY(open(path, 0, 0)).attributes,
                         std::string(path)};
    }

private:
    Disks disks_;
    std::map<std::string, std::shared_ptr<fs::Object>, std::less<>> files_;
};

class Power final : public fs::Service {
public:
    Result<void> start(std::vector<fs::Handle> below) override {
        root_ = std::make_shared<Root>(std::move(below));
        return {};
    }

    Result<std::shared_ptr<fs::Object>> connect(std::string_view /*label*/,
                                                std::vector<fs::Handle> /*below*/) override {
        return root_;
    }

private:
    std::shared_ptr<Root> root_;
};

} // namespace
} // namespace power

int main() {
    power::Power service;
    fs::serve(service);
}
