#include "servers/fat/layout/names.h"

#include <algorithm>
#include <cstring>

#include "libfs/common/letter_case.h"
#include "libfs/common/utf8.h"

namespace fat {
namespace {

constexpr std::size_t base_size = 8;
constexpr std::uint32_t numbered_aliases = 4;
constexpr std::string_view hex_digits = "0123456789ABCDEF";

enum class Use : std::uint8_t { anywhere, long_names, nowhere };

constexpr auto ascii_uses = [] {
    std::array<Use, 128> uses{};
    for (char32_t each = 0; each < uses.size(); ++each) {
        uses[each] = is_refused(each) ? Use::nowhere : Use::anywhere;
    }
    for (const char each : std::string_view("+,;=[] .\x7f")) {
        uses[each] = Use::long_names;
    }
    return uses;
}();

constexpr Use use_of(char32_t character) {
    return character < ascii_uses.size() ? ascii_uses[character] : Use::long_names;
}

constexpr bool is_lower(char32_t character) {
    return character >= 'a' && character <= 'z';
}
constexpr bool is_upper(char32_t character) {
    return character >= 'A' && character <= 'Z';
}

// What a byte of a name becomes in an alias.
struct InAlias {
    enum : std::uint8_t { lower = 1, upper = 2, unfit = 4 };

    std::uint8_t byte; // 0 for none
    std::uint8_t traits;
};

constexpr auto in_alias = [] {
    std::array<InAlias, 256> all{};
    for (unsigned byte = 0; byte < all.size(); ++byte) {
        const auto same = static_cast<std::uint8_t>(byte);
        if (is_lower(byte)) {
            all[byte] = {static_cast<std::uint8_t>(byte - 'a' + 'A'), InAlias::lower};
        } else if (use_of(byte) == Use::anywhere) {
            all[byte] = {same, is_upper(byte) ? std::uint8_t{InAlias::upper} : std::uint8_t{}};
        } else if (byte == ' ' || byte == '.' || (byte & 0xc0) == 0x80) {
            all[byte] = {0, InAlias::unfit};
        } else {
            all[byte] = {'_', InAlias::unfit};
        }
    }
    return all;
}();

// A byte that is not UTF-8 gives a value that no character has.
char32_t take_folded(std::string_view& text) {
    const char32_t lead = static_cast<unsigned char>(text.front());
    if (lead < 0x80) [[likely]] {
        text.remove_prefix(1);
        return is_lower(lead) ? lead - 'a' + 'A' : lead;
    }
    const std::optional<char32_t> character = fs::take_utf8(text);
    return character ? fs::fold_case(*character) : ~lead;
}

std::span<const std::uint8_t> without_padding(std::span<const std::uint8_t> field) {
    while (!field.empty() && (field.back() == ' ' || field.back() == 0)) {
        field = field.first(field.size() - 1);
    }
    return field;
}

// Calls `append(text, bytes, lower_flag)` until it has taken all bytes of the base and the
// extension.
template <typename Append>
std::string join_fields(ShortName bytes, Append append) {
    if (bytes[0] == mark_literal_e5) {
        bytes[0] = mark_erased;
    }
    std::string text;
    for (auto base = without_padding(std::span(bytes).first(base_size)); !base.empty();) {
        append(text, base, case_lower_base);
    }
    text += '.';
    for (auto extension = without_padding(std::span(bytes).subspan(base_size));
         !extension.empty();) {
        append(text, extension, case_lower_extension);
    }
    text.resize(trim_name(text).size());
    return text.empty() ? "_" : text;
}

// Room for a word behind the dot.
constexpr std::size_t plain_size = base_size + 1 + sizeof(fs::TextWord);

// The text of a short name that is all printable ASCII, as nearly all are. Empty for any other.
[[gnu::always_inline]] inline std::string_view
plain_text(const ShortName& name, std::uint8_t case_flags, std::span<char, plain_size> text) {
    using fs::each_byte;
    constexpr fs::TextWord spaces = each_byte(' ');
    const auto* bytes = reinterpret_cast<const char*>(name.data());
    fs::TextWord base = fs::load_text(bytes);
    fs::TextWord extension = fs::load_text(bytes + 3) >> 40 | spaces << 24;
    const auto odd = [](fs::TextWord word) {
        return word | (word - spaces) | fs::zero_bytes((word | each_byte(1)) ^ each_byte('/'));
    };
    if (((odd(base) | odd(extension)) & each_byte(0x80)) != 0 || base == spaces) {
        return {};
    }
    const auto length_of = [](fs::TextWord word) {
        return (std::bit_width(word ^ spaces) + 7) / 8;
    };
    const auto lower = [](fs::TextWord word) {
        const fs::TextWord capitals =
            (word + each_byte(0x80 - 'A')) & ~(word + each_byte(0x7f - 'Z'));
        return word | (capitals & each_byte(0x80)) >> 2;
    };
    const std::size_t dot = length_of(base);
    const std::size_t size = extension == spaces ? dot : dot + 1 + length_of(extension);
    base = (case_flags & case_lower_base) != 0 ? lower(base) : base;
    extension = (case_flags & case_lower_extension) != 0 ? lower(extension) : extension;
    std::memcpy(text.data(), &base, sizeof base);
    text[dot] = '.';
    std::memcpy(&text[dot + 1], &extension, sizeof extension);
    return {text.data(), size};
}

std::uint8_t checksum_of(const ShortName& name) {
    std::uint8_t sum = 0;
#pragma GCC unroll 11
    for (const std::uint8_t byte : name) {
        sum = static_cast<std::uint8_t>(std::rotr(sum, 1) + byte);
    }
    return sum;
}

} // namespace

bool same_name(std::string_view one, std::string_view other) {
    one = trim_name(one);
    other = trim_name(other);
    while (!one.empty() && !other.empty()) {
        if (take_folded(one) != take_folded(other)) {
            return false;
        }
    }
    return one.empty() && other.empty();
}

std::string short_name_text(const ShortName& name, std::uint8_t case_flags,
                            const CodePage& code_page) {
    return join_fields(name, [&](std::string& text, auto& bytes, std::uint8_t lower_flag) {
        char32_t character = code_page.take(bytes);
        character = (case_flags & lower_flag) != 0 ? code_page.to_lower(character) : character;
        if (character >= 0x80) {
            fs::append_utf8(text, character);
        } else {
            text += character < ' ' || character == '/' ? '_' : static_cast<char>(character);
        }
    });
}

std::uint32_t hash_alias(const ShortName& name, const CodePage& code_page) {
    std::array<char, plain_size> buffer{};
    const std::string_view plain = plain_text(name, 0, buffer);
    return !plain.empty() ? fs::hash_name(plain) : hash_name(short_name_text(name, 0, code_page));
}

std::string escaped_name_text(const ShortName& name) {
    return join_fields(name, [](std::string& text, auto& bytes, std::uint8_t /*lower_flag*/) {
        const std::uint8_t byte = std::exchange(bytes, bytes.subspan(1))[0];
        if (use_of(byte) == Use::anywhere && !is_lower(byte)) {
            text += static_cast<char>(byte);
        } else {
            text += {'%', hex_digits[byte >> 4], hex_digits[byte & 15]};
        }
    });
}

int dots_in(const ShortName& name) {
    if (name[0] != '.') {
        return 0;
    }
    const std::size_t length = without_padding(name).size();
    return length == 1 || (length == 2 && name[1] == '.') ? static_cast<int>(length) : 0;
}

Result<NewName> NewName::parse(std::string_view text) {
    NewName name;
    name.text_ = trim_name(text);
    if (name.text_.empty()) {
        return fail(Error::invalid_argument);
    }
    name.length_ =
        fs::is_portable_name(name.text_) ? name.text_.size() : TRY(count_units(name.text_));

    // A dot with only dots and spaces before it starts no extension.
    std::size_t dot = name.text_.rfind('.');
    if (dot == std::string_view::npos || trim_name(name.text_.substr(0, dot)).empty()) {
        dot = name.text_.size();
    }
    name.basis_.fill(' ');
    const std::span<std::uint8_t> basis = name.basis_;
    name.base_length_ =
        name.derive_part(name.text_.substr(0, dot), basis.first(base_size), case_lower_base);
    if (dot < name.text_.size()) {
        name.derive_part(name.text_.substr(dot + 1), basis.subspan(base_size),
                         case_lower_extension);
    }
    name.needs_long_name_ = name.needs_long_name_ || !name.fits_;
    return name;
}

// Fills one field of the basis for aliases, notes what was lost, and gives the length.
std::size_t NewName::derive_part(std::string_view part, std::span<std::uint8_t> field,
                                 std::uint8_t lower_flag) {
    std::size_t length = 0;
    std::size_t taken = 0;
    unsigned traits = 0;
    while (taken < part.size() && length < field.size()) {
        const InAlias each = in_alias[static_cast<unsigned char>(part[taken++])];
        traits |= each.traits;
        if (each.byte != 0) {
            field[length++] = each.byte;
        }
    }
    constexpr unsigned mixed = InAlias::lower | InAlias::upper;
    fits_ = fits_ && taken == part.size() && (traits & InAlias::unfit) == 0;
    needs_long_name_ = needs_long_name_ || (traits & mixed) == mixed;
    case_flags_ |= (traits & InAlias::lower) != 0 ? lower_flag : 0;
    return length;
}

ShortName NewName::alias(std::uint32_t attempt) const {
    ShortName alias = basis_;
    if (fits_) {
        return alias;
    }
    std::size_t end = std::min<std::size_t>(base_length_, 6);
    std::uint32_t number = attempt;
    if (attempt >= numbered_aliases) {
        // The stride is odd, so all 2^19 tails come up: more than a directory has names.
        const std::uint32_t hash = hash_name(text_);
        const std::uint32_t tail = hash + (attempt - numbered_aliases) * (hash >> 13 | 1);
        end = std::min<std::size_t>(base_length_, 2);
        for (const int shift : {12, 8, 4, 0}) {
            alias[end++] = hex_digits[tail >> shift & 15];
        }
        number = tail >> 16 & 7;
    }
    alias[end++] = '~';
    alias[end] = static_cast<std::uint8_t>('1' + number);
    return alias;
}

void NewName::spell(const ShortName& alias, std::span<LongSlot> slots) const {
    if (slots.empty()) {
        return;
    }
    std::array<char16_t, (max_long_slots + 1) * LongSlot::units> all; // NOLINT(*-member-init)
    char16_t* end = all.data();
    if (length_ == text_.size()) {
        end = std::ranges::copy(text_, end).out; // It is ASCII.
    } else {
        end = to_utf16(text_, end);
    }
    // One zero ends the name if there is room for it, and 0xffff fills the rest.
    *end++ = 0;
    std::memset(end, 0xff, (LongSlot::units - 1) * sizeof *end);

    const std::uint8_t checksum = checksum_of(alias);
    std::size_t order = slots.size();
    for (LongSlot& slot : slots) {
        const char16_t* units = &all[(order - 1) * LongSlot::units];
        slot = {};
        slot.order =
            static_cast<std::uint8_t>(order == slots.size() ? order | LongSlot::order_last : order);
        slot.attributes = attribute_long_name;
        slot.checksum = checksum;
        std::memcpy(&slot.first_units, units, sizeof slot.first_units);
        std::memcpy(&slot.middle_units, &units[5], sizeof slot.middle_units);
        std::memcpy(&slot.last_units, &units[11], sizeof slot.last_units);
        --order;
    }
}

void NameReader::add(const LongSlot& slot) {
    const std::uint32_t order = slot.order & ~LongSlot::order_last;
    if ((slot.order & LongSlot::order_last) != 0) {
        slots_ = missing_ = order;
        checksum_ = slot.checksum;
    }
    if (order == 0 || order > max_long_slots || order != missing_ || slot.checksum != checksum_) {
        reset();
        return;
    }
    char16_t* units = &units_[--missing_ * LongSlot::units];
    std::memcpy(units, &slot.first_units, sizeof slot.first_units);
    std::memcpy(units + 5, &slot.middle_units, sizeof slot.middle_units);
    std::memcpy(units + 11, &slot.last_units, sizeof slot.last_units);
}

std::uint32_t NameReader::slots_of(const ShortName& name) const {
    return slots_ != 0 && missing_ == 0 && checksum_ == checksum_of(name) ? slots_ : 0;
}

int NameReader::dots() const {
    if (units_[0] != u'.') {
        return 0;
    }
    return units_[1] == 0 ? 1 : (units_[1] == u'.' && units_[2] == 0 ? 2 : 0);
}

std::string_view NameReader::name_of(const ShortSlot& entry, std::uint32_t long_slots,
                                     const CodePage& code_page) {
    std::string_view name;
    if (long_slots != 0) {
        units_[slots_ * LongSlot::units] = 0;
        name = from_utf16(units_.data(), text_.data());
    }
    if (name.empty()) {
        name = plain_text(entry.name, entry.case_flags, std::span(text_).first<plain_size>());
    }
    if (name.empty()) {
        const std::string text = short_name_text(entry.name, entry.case_flags, code_page);
        name = {text_.data(), text.copy(text_.data(), text_.size())};
    }
    return name;
}

} // namespace fat
