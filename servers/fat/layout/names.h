// When two names are the same, and how a name is spelled in a directory's slots.
#pragma once

#include <optional>
#include <string>

#include "libfs/common/name_hash.h"
#include "libfs/volume/dos/names.h"
#include "servers/fat/layout/code_page.h"
#include "servers/fat/layout/on_disk.h"

namespace fat {

// Both ignore letter case, and trailing dots and spaces.
[[nodiscard, gnu::always_inline]] inline std::uint32_t hash_name(std::string_view name) {
    return fs::hash_name(trim_name(name));
}
[[nodiscard]] bool same_name(std::string_view one, std::string_view other);

[[nodiscard]] std::string short_name_text(const ShortName& name, std::uint8_t case_flags,
                                          const CodePage& code_page);
// The hash_name of that text.
[[nodiscard]] std::uint32_t hash_alias(const ShortName& name, const CodePage& code_page);
// For a name that reads the same as another: each byte that is not plain ASCII is written as %XX.
[[nodiscard]] std::string escaped_name_text(const ShortName& name);

// 1 for ".", 2 for "..", and 0 for any other name. Some devices pad with zeros.
[[nodiscard]] int dots_in(const ShortName& name);

// A name that is fit to be stored. Its aliases are ASCII, so they read alike in every code page.
class NewName {
public:
    // `text` must outlive the result.
    [[nodiscard]] static Result<NewName> parse(std::string_view text);

    [[nodiscard]] std::string_view text() const { return text_; }
    [[nodiscard]] std::uint8_t case_flags() const { return needs_long_name_ ? 0 : case_flags_; }
    [[nodiscard]] std::uint32_t long_slots() const {
        return needs_long_name_ ? (length_ + LongSlot::units - 1) / LongSlot::units : 0;
    }

    // If so, alias(0) is the name itself in capitals.
    [[nodiscard]] bool is_own_alias() const { return fits_; }

    // NAME~1 to NAME~4 as on Windows, and then ones that are scattered by a hash of the name, so
    // that finding a free one takes no longer in a directory full of similar names.
    [[nodiscard]] ShortName alias(std::uint32_t attempt) const;

    // Fills long_slots() slots, in the order that they have in the directory.
    void spell(const ShortName& alias, std::span<LongSlot> slots) const;

private:
    NewName() = default;
    std::size_t derive_part(std::string_view part, std::span<std::uint8_t> field,
                            std::uint8_t lower_flag);

    std::string_view text_;
    std::uint32_t length_ = 0; // in UTF-16 units
    ShortName basis_{};
    std::size_t base_length_ = 0;
    std::uint8_t case_flags_ = 0;
    bool fits_ = true;
    bool needs_long_name_ = false;
};

// Gathers the long slots that come before a short one, and gives the entry's name.
class NameReader { // NOLINT(*-member-init): only what was written to the buffers is read
public:
    void add(const LongSlot& slot);
    void reset() { slots_ = 0; }

    // How many of the slots just before it belong to the entry `name`.
    [[nodiscard]] std::uint32_t slots_of(const ShortName& name) const;
    // The short name, if `long_slots` is 0 or they spell something that no path can hold. It is
    // good until the next call.
    [[nodiscard]] std::string_view name_of(const ShortSlot& entry, std::uint32_t long_slots,
                                           const CodePage& code_page);
    [[nodiscard]] int dots() const;

private:
    std::array<char16_t, max_long_slots * LongSlot::units + 1> units_;
    std::array<char, 3 * max_long_slots * LongSlot::units> text_;
    std::uint32_t slots_ = 0;
    std::uint32_t missing_ = 0;
    std::uint8_t checksum_ = 0;
};

} // namespace fat
