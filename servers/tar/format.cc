// An archive as a volume: the answers to libfs/volume's questions, from the tree.
#include "format.h"

#include "tree.h"

namespace tar {
namespace {

using fs::Error;
using fs::fail;
using fs::Result;
using volume::Piece;

constexpr volume::Traits tar_traits{
    .flags = protocol::volume_read_only | protocol::volume_has_owners |
             protocol::volume_has_symbolic_links | protocol::volume_has_hard_links |
             protocol::volume_has_special_files | protocol::volume_has_extended_attributes |
             protocol::volume_has_holes,
};

const Node& own(const volume::Node& node) {
    return static_cast<const Node&>(node);
}

class Archive final : public volume::Format {
public:
    explicit Archive(volume::Mount& mount) : Format(tar_traits), mount_(mount) {}

    std::expected<void, std::string> scan();

    volume::Node& root() override { return tree_.root(); }

    fs::Attributes describe(const volume::Node& node) const override {
        fs::Attributes attributes = own(node).attributes;
        attributes.links = own(node).links;
        attributes.known = protocol::field_mode | protocol::field_owner | protocol::field_group |
                           protocol::field_links | protocol::field_changed | protocol::field_device;
        return attributes;
    }

    // Any name may have been behind the damage.
    Result<volume::Node*> find(volume::Node& directory, std::string_view name) override {
        Node* found = own(directory).find(name);
        if (found == nullptr && mount_.health.damaged()) {
            return fail(Error::input_output);
        }
        return found;
    }

    // A listing that may lack a name gives what it has, and then an error in place of its end.
    Result<void> list(volume::Node& directory, std::uint64_t position,
                      volume::Lister& lister) override {
        for (const auto& listing = own(directory).listing; position < listing.size(); ++position) {
            const auto& [name, node] = *listing[position];
            if (!lister.add(name, *node, position + 1)) {
                return {};
            }
        }
        const bool is_whole = !own(directory).lacks_member && !mount_.health.damaged();
        return is_whole ? Result<void>() : fail(Error::input_output);
    }

    Result<Piece> locate(volume::Node& file, Offset offset, bool /*for_writing*/) override {
        const std::vector<Run>& runs = own(file).runs;
        const auto run = std::ranges::upper_bound(runs, offset, {}, &Run::end);
        if (run == runs.end() || offset < run->start) {
            return Piece::hole((run == runs.end() ? fs::max_offset : run->start) - offset);
        }
        return Piece::stored(run->at + (offset - run->start), run->end - offset);
    }

    Result<std::string> read_link(volume::Node& link) override { return own(link).target; }

    Result<volume::Space> space() override {
        return volume::Space{.blocks = (mount_.device.size() - 1) / traits.block_size + 1};
    }

    Result<std::optional<std::string>> get_extended(volume::Node& node,
                                                    std::string_view name) override {
        const auto found = own(node).extended.find(name);
        return found != own(node).extended.end() ? std::optional(found->second) : std::nullopt;
    }

    Result<std::string> list_extended(volume::Node& node) override {
        std::string names;
        for (const auto& [name, value] : own(node).extended) {
            (names += name) += '\0';
        }
        return names;
    }

private:
    volume::Mount& mount_;
    Tree tree_;
};

std::expected<void, std::string> Archive::scan() {
    constexpr unsigned max_warnings = 10;
    const std::size_t index_size = mount_.keys.number("index_size", INT64_MAX);
    Reader reader(mount_.device);
    for (unsigned warnings = 0;;) {
        Parsed<std::optional<Member>> next = reader.next();
        if (!next) {
            static_cast<void>(mount_.health.damage(std::string(next.error()) + ", at byte " +
                                                   std::to_string(reader.place())));
        }
        if (!next || !*next) {
            return {};
        }
        if (const Parsed<void> added = tree_.add(**next); !added && ++warnings <= max_warnings) {
            mount_.environment.warn("'" + (*next)->path.substr(0, 100) + "' is left out, as it " +
                                    added.error());
        }
        if (tree_.weight() > index_size) {
            return std::unexpected("the archive's names need more memory than `index_size`, " +
                                   std::to_string(index_size >> 20) + "MiB");
        }
    }
}

} // namespace

volume::Mounted mount(volume::Mount& mount) {
    Header first{};
    if (mount.device.size() < block_size ||
        !mount.device.read(0, std::as_writable_bytes(std::span(first.block))) ||
        !(first.is_sound() || first.is_blank())) {
        return std::unexpected("no tar header can be read at the start of this file");
    }
    auto archive = std::make_unique<Archive>(mount);
    TRY(archive->scan());
    return archive;
}

} // namespace tar
