// What a format does about the operations that it leaves out.
#include "libfs/volume/format.h"

#include "libfs/common/letter_case.h"
#include "libfs/common/name_hash.h"

namespace volume {

std::uint64_t Blank::identifier(std::uint64_t index) const {
    std::uint64_t bits = index;
    for (const std::uint64_t word : seed) { // a round of SplitMix64 for each
        bits += word + 0x9e3779b97f4a7c15;
        bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
        bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
        bits ^= bits >> 31;
    }
    return bits;
}

void assign(Attributes& attributes, Fields fields, const Attributes& values) {
    const auto copy = [&](Fields field, auto member) {
        if ((fields & field) != 0) {
            attributes.*member = values.*member;
        }
    };
    copy(protocol::field_mode, &Attributes::mode);
    copy(protocol::field_owner, &Attributes::owner);
    copy(protocol::field_group, &Attributes::group);
    copy(protocol::field_links, &Attributes::links);
    copy(protocol::field_changed, &Attributes::changed);
    copy(field_accessed, &Attributes::accessed);
    copy(field_modified, &Attributes::modified);
    copy(field_flags, &Attributes::flags);
}

Result<Piece> Format::locate(Node& /*file*/, Offset /*offset*/, bool /*for_writing*/) {
    return Piece::kept(fs::max_offset);
}

Result<void> Format::read(Node& /*file*/, Offset /*offset*/, Bytes /*buffer*/) {
    return fail(Error::not_supported);
}

Result<std::string> Format::read_link(Node& /*link*/) {
    return fail(Error::not_supported);
}

Result<void> Format::update(Node& /*node*/, Fields /*fields*/, const Attributes& /*values*/) {
    return fail(Error::not_permitted);
}

Result<void> Format::touch(Node& node, Time now) {
    return update(node, field_modified | protocol::field_changed,
                  {.modified = now, .changed = now});
}

Result<Node*> Format::create(const Place& /*place*/, const Attributes& /*attributes*/,
                             std::string_view /*target*/) {
    return fail(Error::not_permitted);
}

Result<void> Format::link(const Place& /*place*/, Node& /*node*/) {
    return fail(Error::not_permitted);
}

Result<void> Format::remove(const Place& /*place*/) {
    return fail(Error::not_permitted);
}

Result<void> Format::rename(const Place& /*from*/, const Place& /*to*/) {
    return fail(Error::not_permitted);
}

Result<void> Format::exchange(const Place& /*one*/, const Place& /*other*/) {
    return fail(Error::invalid_argument);
}

Result<std::size_t> Format::write(Node& /*file*/, Offset /*offset*/, ConstBytes /*data*/,
                                  block::Device& /*through*/) {
    return fail(Error::invalid_argument);
}

Result<void> Format::resize(Node& /*file*/, Offset /*size*/) {
    return fail(Error::not_permitted);
}

Result<void> Format::punch(Node& /*file*/, Extent /*range*/) {
    return fail(Error::not_supported);
}

Result<void> Format::allocate(Node& /*file*/, Extent /*range*/) {
    return fail(Error::not_supported);
}

Result<std::unique_ptr<Reserve>> Format::reserve(Node& /*file*/, Offset /*end*/) {
    return fail(Error::not_supported);
}

Result<std::optional<std::string>> Format::get_extended(Node& /*node*/, std::string_view /*name*/) {
    return fail(Error::not_supported);
}

Result<std::string> Format::list_extended(Node& /*node*/) {
    return fail(Error::not_supported);
}

Result<void> Format::set_extended(Node& /*node*/, std::string_view /*name*/,
                                  std::string_view /*value*/) {
    return fail(Error::not_supported);
}

Result<void> Format::remove_extended(Node& /*node*/, std::string_view /*name*/) {
    return fail(Error::not_supported);
}

Result<void> Format::check_name(std::string_view name) const {
    return name.size() > traits.max_name ? fail(Error::name_too_long) : Result<void>();
}

std::string Format::spell(std::string_view name) const {
    return fs::fold_case(name);
}

Result<bool> Format::is_empty(Node& directory) {
    struct Peek final : Lister {
        bool add(std::string_view /*name*/, Node& /*node*/, std::uint64_t /*next*/) override {
            return empty = false;
        }
        bool empty = true;
    } peek;
    TRY(list(directory, 0, peek));
    return peek.empty;
}

Result<std::vector<std::uint32_t>> Format::name_hashes(Node& directory) {
    if ((traits.flags & (protocol::volume_ignores_case | protocol::volume_spells)) != 0 ||
        traits.max_name < fs::max_portable_name) {
        return fail(Error::not_supported);
    }
    struct Hasher final : Lister {
        bool add(std::string_view name, Node& /*node*/, std::uint64_t next) override {
            hashes.push_back(fs::hash_name(name));
            position = next;
            return true;
        }
        std::vector<std::uint32_t> hashes;
        std::uint64_t position = 0;
    } hasher;
    // A directory that has lost entries may say so only when it is asked for more.
    for (std::size_t before = SIZE_MAX; before != hasher.hashes.size();) {
        before = hasher.hashes.size();
        TRY(list(directory, hasher.position, hasher));
    }
    return std::move(hasher.hashes);
}

Result<void> Format::obey(Volume& /*volume*/, fs::Call& /*call*/, Node& /*directory*/) {
    return fail(Error::not_supported);
}

} // namespace volume
