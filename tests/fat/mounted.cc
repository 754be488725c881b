#include "tests/fat/mounted.h"

namespace fat::test {

std::string pattern(std::size_t length, unsigned seed) {
    std::string text(length, '\0');
    for (std::size_t index = 0; index < length; ++index) {
        text[index] = static_cast<char>(1 + (index + index / 251 + seed) % 255);
    }
    return text;
}

std::string refusal(Disk& disk, const Options& options) {
    FakeEnvironment environment;
    const auto volume = Volume::mount(disk, environment, options);
    return volume ? "" : volume.error();
}

Mounted::Mounted(Disk image, const Options& options) : disk(std::move(image)), options(options) {
    mount();
}

void Mounted::mount() {
    auto volume = Volume::mount(disk, environment, options);
    if (!volume) {
        FAIL(volume.error());
    }
    volume_ = *std::move(volume);
    geometry = *read_geometry(disk);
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
    Result<std::string> text = try_read(node, 0, std::min<Offset>(node.entry.size, 64 * mib) + 1);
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

Offset Mounted::root_slot(std::uint32_t slot) const {
    const bool fixed = geometry.type != Type::fat32;
    return (fixed ? geometry.root_offset : geometry.offset_of(geometry.root_cluster)) +
           Offset{slot} * slot_size;
}

Cluster Mounted::first_cluster(std::string_view path) {
    Node& node = open(path);
    const Cluster cluster = geometry.cluster_of(node.entry);
    volume_->close(node);
    return cluster;
}

void Mounted::set_table(Cluster cluster, std::uint32_t value) {
    const Offset width = std::to_underlying(geometry.type) / 8;
    for (Offset copy = 0; copy < geometry.table_copies; ++copy) {
        const Offset table = geometry.table_offset + copy * geometry.table_size;
        disk.poke(table + std::to_underlying(cluster) * width,
                  {reinterpret_cast<const char*>(&value), width});
    }
}

} // namespace fat::test
