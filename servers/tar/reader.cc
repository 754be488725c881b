#include "reader.h"

#include <protocol/calls.h>

namespace tar {
namespace {

constexpr std::size_t max_extensions = 1 << 20; // bytes, before one member
constexpr std::size_t max_global = 16 << 10;    // bytes in force, since each member gets a copy
constexpr std::size_t read_ahead = 32 << 10;
constexpr Offset end_search = 1 << 20;

std::uint32_t kind_of(char type, std::string_view path) {
    switch (type) {
    case '2':
        return protocol::kind_symbolic_link;
    case '3':
        return protocol::kind_character_device;
    case '4':
        return protocol::kind_block_device;
    case '5':
    case 'D': // of an incremental backup, with a list of names as its data
        return protocol::kind_directory;
    case '6':
        return protocol::kind_fifo;
    default: // POSIX takes an unknown type for a file, and v7 has none for a directory.
        return path.ends_with('/') ? protocol::kind_directory : protocol::kind_file;
    }
}

} // namespace

Parsed<std::optional<Member>> Reader::next() {
    records_ = global_;
    for (std::size_t room = max_extensions;;) {
        TRY(read_header());
        if (header_.is_blank() && room == max_extensions) {
            TRY(check_end());
            return std::nullopt;
        }
        if (!header_.is_sound()) {
            return std::unexpected("a header has a wrong checksum");
        }
        switch (header_.type()) {
        case 'L':
        case 'K':
            records_[header_.type() == 'L' ? "path" : "linkpath"] =
                TRY(read_extension(room)).c_str();
            break;
        case 'x':
        case 'X': // Solaris
            TRY(parse_records(TRY(read_extension(room)), records_));
            break;
        case 'g':
            TRY(read_global());
            break;
        case 'V': // the archive's label
            break;
        default:
            return read_member();
        }
    }
}

Parsed<void> Reader::read(std::span<char> text) {
    if (position_ + text.size() > archive_.size()) {
        return std::unexpected("the archive ends early");
    }
    const auto fill = [this](std::size_t size) {
        ahead_.resize(std::min(size, archive_.size() - position_));
        ahead_start_ = position_;
        return archive_.read(position_, std::as_writable_bytes(std::span(ahead_))).has_value();
    };
    // A bad sector further on must not cost what lies before it.
    if (position_ + text.size() > ahead_start_ + ahead_.size() &&
        !fill(std::max(text.size(), read_ahead)) && !fill(text.size())) {
        return std::unexpected("the archive can't be read");
    }
    ahead_.copy(text.data(), text.size(), position_ - ahead_start_);
    position_ += whole_blocks(text.size());
    return {};
}

Parsed<void> Reader::read_header() {
    place_ = std::min(position_, archive_.size());
    return read(header_.block);
}

// Two blocks of zeros end an archive, but zeros are also what a lost sector reads as. A real end
// may be followed by junk, such as a signature, but not by a header, or by data and another end.
// The device may be far larger than the archive, so only the start and the end of the rest count.
Parsed<void> Reader::check_end() {
    constexpr auto false_end = std::unexpected("zeros stand in place of a header");
    const Offset second = position_;
    bool has_data = false;
    while (position_ + block_size <= archive_.size()) {
        const bool is_second = position_ == second;
        TRY(read(header_.block));
        if (!header_.is_blank()) {
            if (is_second || header_.is_sound()) {
                return false_end;
            }
            has_data = true;
        }
        if (position_ == second + end_search) {
            position_ = std::max(position_, whole_blocks(archive_.size() - end_search));
        }
    }
    return has_data && header_.is_blank() ? false_end : Parsed<void>();
}

Parsed<std::string> Reader::read_extension(std::size_t& room) {
    const std::size_t size = TRY(header_.number(field::size));
    if (size > room) {
        return std::unexpected("a member's extended headers are over 1 MiB");
    }
    room -= size;
    std::string text(size, '\0');
    TRY(read(text));
    return text;
}

Parsed<void> Reader::read_global() {
    std::size_t room = max_extensions;
    const std::string text = TRY(read_extension(room));
    TRY(parse_records(text, global_));
    if (weight_of(global_) > max_global) {
        return std::unexpected("the global pax records are over 16 KiB");
    }
    return parse_records(text, records_);
}

Parsed<Member> Reader::read_member() {
    Member member;
    const char type = header_.type();
    member.is_hard_link = type == '1';
    member.path = header_.text(field::name);
    if (header_.is_posix() && !header_.text(field::prefix).empty()) {
        member.path = std::string(header_.text(field::prefix)) + '/' + member.path;
    }
    member.path = record("GNU.sparse.name", record("path", member.path));
    member.contents.target = record("linkpath", header_.text(field::target));
    TRY(describe(member));

    // The types from 1 to 6 have no data, whatever their size, but for a hard link in pax.
    const bool has_data = type < '1' || type > '6' || (type == '1' && !records_.empty());
    const Offset stored = has_data ? TRY(number("size", field::size)) : 0;
    if (stored >= fs::max_offset) {
        return std::unexpected("a size is out of range");
    }
    if (member.contents.attributes.kind == protocol::kind_file) {
        TRY(read_runs(member.contents, stored));
    } else {
        position_ += stored;
    }
    position_ = whole_blocks(position_);
    return member;
}

// A record with no value counts as absent.
std::string_view Reader::record(std::string_view key, std::string_view otherwise) const {
    const auto found = records_.find(key);
    return found != records_.end() && !found->second.empty() ? found->second : otherwise;
}

Parsed<std::int64_t> Reader::number(std::string_view key, Field field) const {
    return record(key).empty() ? header_.number(field) : parse_decimal(record(key));
}

Parsed<std::int64_t> Reader::time(std::string_view key) const {
    const std::string_view text = record(key, record("mtime"));
    if (text.empty()) {
        return nanoseconds(TRY(header_.number(field::modified)));
    }
    return parse_time(text);
}

Parsed<void> Reader::describe(Member& member) const {
    const auto fit = [&member](std::uint64_t value, unsigned bits) {
        if (value >> bits != 0) {
            member.flaw = "has an owner, group or device number that is too large";
        }
        return static_cast<std::uint32_t>(value);
    };
    fs::Attributes& attributes = member.contents.attributes;
    attributes.kind = kind_of(header_.type(), member.path);
    attributes.mode = TRY(header_.number(field::mode)) & 07777;
    attributes.owner = fit(TRY(number("uid", field::owner)), 32);
    attributes.group = fit(TRY(number("gid", field::group)), 32);
    attributes.modified = attributes.created = TRY(time("mtime"));
    attributes.accessed = TRY(time("atime"));
    attributes.changed = TRY(time("ctime"));

    if (header_.type() == '3' || header_.type() == '4') {
        constexpr unsigned bits = protocol::device_minor_bits;
        attributes.device = fit(TRY(number("SCHILY.devmajor", field::device_major)), 32 - bits)
                            << bits;
        attributes.device |= fit(TRY(number("SCHILY.devminor", field::device_minor)), bits);
    }
    if (const std::string& target = member.contents.target; header_.type() == '2') {
        attributes.size = target.size();
        if (target.empty() || target.size() >= protocol::max_path || target.contains('\0')) {
            member.flaw = "is a symbolic link whose target can't be a path";
        }
    }
    if (header_.type() == 'M' || records_.contains("SUN.holesdata")) {
        member.flaw = "has only a part of a file";
    }
    member.contents.extended = extended_attributes(records_);
    for (const auto& [name, value] : member.contents.extended) {
        if (name.size() > protocol::max_extended_name || name.contains('\0') ||
            value.size() > protocol::max_extended_value) {
            member.flaw = "has an extended attribute that Linux could not hold";
        }
    }
    return {};
}

} // namespace tar
