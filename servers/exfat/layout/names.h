// When two names are the same, which each volume says in a table of its own.
#pragma once

#include <string>

#include "libfs/common/name_hash.h"
#include "libfs/volume/dos/names.h"
#include "servers/exfat/layout/on_disk.h"

namespace exfat {

class UpCase {
public:
    static constexpr std::size_t characters = 0x10000;

    // The table as it is stored, where 0xffff and a count stand for characters that stay the same.
    explicit UpCase(std::u16string_view stored);
    // The one that the specification recommends, as it is stored.
    [[nodiscard]] static std::u16string recommended();

    // The text that all spellings of a name share.
    [[nodiscard]] std::string spell(std::string_view name) const;
    // Equal for all spellings, and the fs::hash_name of a portable name.
    [[nodiscard]] std::uint32_t hash(std::string_view name) const {
        name = trim_name(name);
        return fs::is_ascii(name) ? fs::hash_name(name) : fs::hash_name(spell(name));
    }
    // The hash that an entry stores.
    [[nodiscard]] std::uint16_t stored_hash(std::u16string_view units) const;

private:
    [[nodiscard]] char16_t capital_of(char16_t unit) const { return unit ^ (*differences_)[unit]; }

    using Differences = std::array<char16_t, characters>;
    std::unique_ptr<Differences> differences_ = std::make_unique<Differences>();
};

// A name or a label as it is shown. It ends at the first zero. If no path could hold it, its odd
// units are written as %XX or %XXXX.
[[nodiscard]] std::string shown_text(std::u16string_view units);

} // namespace exfat
