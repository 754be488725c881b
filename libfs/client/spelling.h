// Whether two paths are spellings of one, by the rule that their volume declares.
#pragma once

#include "libfs/client/handle.h"
#include "libfs/common/letter_case.h"

namespace fs {

class Spelling {
public:
    Spelling() = default;
    explicit Spelling(std::uint64_t volume_flags) : flags_(volume_flags) {}

    [[nodiscard]] static Result<Spelling> of(const Handle& directory) {
        return Spelling(TRY(directory.ask(call::Features{})).flags);
    }

    // Whether a key takes a call.
    [[nodiscard]] bool asks() const { return (flags_ & protocol::volume_spells) != 0; }
    [[nodiscard]] bool is_exact() const {
        return (flags_ & (protocol::volume_spells | protocol::volume_ignores_case)) == 0;
    }

    // Canonical paths in `directory` have equal keys if they are one path, and only then.
    [[nodiscard]] Result<std::string> key(const Handle& directory, std::string_view path) const {
        if (asks()) {
            return TRY(directory.ask(path, call::Spell{})).key;
        }
        return is_exact() ? std::string(path) : fold_case(path);
    }

private:
    std::uint64_t flags_ = 0;
};

} // namespace fs
