#include "tests/volume/harness/mounted.h"

namespace volume::test {
namespace {

Settings settings_of(const Options& options) {
    std::vector<const char*> arguments{"name"};
    for (const std::string& key : options.keys) {
        arguments.push_back(key.c_str());
    }
    return {.keys = fs::Options(static_cast<int>(arguments.size()), arguments.data()),
            .read_only = options.read_only || options.salvage,
            .format = options.format,
            .restarted = options.restarted,
            .salvage = options.salvage,
            .blank = options.blank};
}

} // namespace

std::string pattern(std::size_t length, unsigned seed) {
    std::string text(length, '\0');
    for (std::size_t index = 0; index < length; ++index) {
        text[index] = static_cast<char>(1 + (index + index / 251 + seed) % 255);
    }
    return text;
}

std::string refusal(Mounter mounter, Disk& disk, const Options& options) {
    FakeEnvironment environment;
    const auto volume = Volume::mount(disk, environment, settings_of(options), mounter);
    return volume ? "" : volume.error();
}

Mounted::Mounted(Mounter mounter, Disk image, const Options& options)
    : disk(std::move(image)), options(options), mounter_(mounter) {
    mount();
}

void Mounted::mount() {
    auto volume = Volume::mount(disk, environment, settings_of(options), mounter_);
    if (!volume) {
        FAIL(volume.error());
    }
    volume_ = *std::move(volume);
}

Result<Node*> Mounted::try_open(std::string_view path, std::uint64_t flags) {
    return volume_->open(root(), path, fs::read_rights, flags);
}

Result<std::string> Mounted::try_read(Node& node, Offset offset, std::size_t length) {
    std::string text(length, '?');
    text.resize(TRY(volume_->read(node, offset, std::as_writable_bytes(std::span(text)), disk)));
    return text;
}

Result<std::string> Mounted::try_get(std::string_view path) {
    Node& node = *TRY(try_open(path));
    const Offset size = volume_->describe(node).size;
    Result<std::string> text = try_read(node, 0, std::min(size, 64 * mib) + 1);
    volume_->close(node);
    return text;
}

void Mounted::put(std::string_view path, std::string_view contents) {
    Node& node = open(path, protocol::open_create | protocol::open_truncate);
    REQUIRE(must(write(node, 0, contents)) == contents.size());
    volume_->close(node);
}

fs::Attributes Mounted::stat(std::string_view path) {
    std::string canonical;
    return must(volume_->lookup(root(), path, canonical));
}

std::string Mounted::canonical(std::string_view path) {
    std::string canonical;
    must(volume_->lookup(root(), path, canonical));
    return canonical;
}

Names Mounted::list(std::string_view path) {
    Node& directory = open(path);
    Names names;
    must(volume_->list(directory, 0, [&names](std::string_view name, const auto&...) {
        names.emplace_back(name);
        return true;
    }));
    volume_->close(directory);
    std::ranges::sort(names);
    return names;
}

} // namespace volume::test
