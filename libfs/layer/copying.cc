// What a Place makes in the likeness of another.
#include <task/task.h>

#include "libfs/layer/place.h"

namespace layer {

using fs::Error;
using fs::fail;
using fs::Result;

namespace {

constexpr std::size_t bytes_at_once = 64 * 1024;

// Each copy uses the same partial name, so under an app's token a repeated request could be told
// that a step was done, which was another copy's.
class OwnTokens {
public:
    OwnTokens() { fs::Token::serve({}); }
    OwnTokens(const OwnTokens&) = delete;
    OwnTokens& operator=(const OwnTokens&) = delete;
    ~OwnTokens() {
        const bool was_served = before_.slot() != task::slot_of(task::self().raw);
        fs::Token::serve(was_served ? before_ : fs::Token());
    }

private:
    fs::Token before_ = fs::Token::next();
};

protocol::Creation creation_like(const fs::Attributes& model) {
    constexpr std::uint32_t only_readable = 0444;
    if ((model.known & protocol::field_mode) == 0 && fs::is_read_only(model)) {
        return {.given = protocol::field_mode, .mode = only_readable};
    }
    return {std::uint32_t(model.known & protocol::settable_fields), model.mode, model.owner,
            model.group};
}

Result<void> copy_bytes(fs::Handle& from, fs::Handle& to, fs::Offset size) {
    std::vector<std::byte> buffer(std::min<fs::Offset>(size, bytes_at_once));
    for (fs::Offset offset = 0; offset < size;) {
        const auto data = from.ask(fs::call::Seek{.offset = offset, .wanted = protocol::seek_data});
        if (!data && data.error() == Error::nothing_there) {
            break;
        }
        offset = data ? data->found : offset;
        const std::size_t count = TRY(from.read(offset, buffer));
        if (count == 0) {
            return fail(Error::input_output);
        }
        TRY(to.write_all(offset, std::span(buffer).first(count)));
        offset += count;
        task::note_progress();
    }
    return to.resize(size);
}

Result<void> copy_details(const fs::Handle& from, const fs::Handle& to,
                          const fs::Attributes& attributes) {
    auto listed = from.ask(fs::call::ListExtended{});
    const std::vector<char> names =
        listed == fail(Error::not_supported) ? std::vector<char>() : TRY(std::move(listed)).names;
    for (std::string_view rest(names.data(), names.size()); rest.contains('\0');) {
        const std::string_view name = rest.substr(0, rest.find('\0'));
        const auto value = TRY(from.ask(fs::call::GetExtended{.name = name})).value;
        TRY(to.ask(fs::call::SetExtended{.value = value, .name = name}));
        rest.remove_prefix(name.size() + 1);
    }
    return to.set_times(attributes.accessed, attributes.modified);
}

Result<void> copy_file(fs::Handle& from, const fs::Attributes& attributes, const Place& partial,
                       const Place& target) {
    constexpr std::uint64_t only_new = protocol::open_create | protocol::open_exclusive;
    fs::Handle to = TRY(partial.open(fs::write_rights, only_new));
    TRY(copy_bytes(from, to, attributes.size));
    TRY(copy_details(from, to, attributes));
    TRY(to.flush());
    TRY(to.close());
    TRY(partial.move_to(target));
    return TRY(target.open(protocol::right_attributes)).flush();
}

} // namespace

Result<void> Place::make_parents(const Place& model) const {
    const Place directory = parent();
    const std::uint32_t kind = TRY(directory.find()).attributes.kind;
    if (kind != protocol::kind_absent) {
        return kind == protocol::kind_directory ? Result<void>() : fail(Error::not_directory);
    }
    const Place like = model.parent();
    if (like.path_ != "/" && TRY(like.find()).attributes.kind == protocol::kind_directory) {
        return like.copy_to(directory);
    }
    TRY(check_changeable());
    TRY(directory.make_parents());
    const OwnTokens tokens;
    const fs::Creating creating({.given = protocol::field_mode, .mode = 0700});
    return layer::server(server_).make_directory(directory.path_);
}

Result<void> Place::copy_to(const Place& target) const {
    TRY(target.check_changeable());
    const fs::Attributes attributes = TRY(find()).attributes;
    if (attributes.kind == protocol::kind_absent || TRY(target.exists())) {
        return fail(attributes.kind == protocol::kind_absent ? Error::not_found
                                                             : Error::already_exists);
    }
    TRY(target.make_parents(*this));
    const OwnTokens tokens;
    const fs::Creating creating(creation_like(attributes));
    const fs::Handle& root = layer::server(target.server_);
    if (attributes.kind == protocol::kind_directory) {
        // A directory that the app may pass through, but not read, has details that it can't see.
        const auto from = open(fs::read_rights);
        TRY(root.make_directory(target.path_));
        return from ? copy_details(*from, TRY(target.open(protocol::right_attributes)), attributes)
                    : Result<void>();
    }
    if (attributes.kind != protocol::kind_file) {
        const std::string text =
            attributes.kind == protocol::kind_symbolic_link
                ? TRY(layer::server(server_).ask(path_, fs::call::ReadLink{})).target
                : std::string();
        TRY(root.ask(target.path_, fs::call::MakeNode{attributes.kind, attributes.device,
                                                      fs::Creating::wanted(), text}));
        return {};
    }
    fs::Handle from = TRY(open(fs::read_rights));
    const Place partial = target.parent() / detail::partial_name();
    static_cast<void>(partial.remove()); // of a copy that was cut short
    const auto copied = copy_file(from, attributes, partial, target);
    if (!copied) {
        static_cast<void>(partial.remove());
    }
    return copied;
}

} // namespace layer
