// Whether the rules can allow anything at a place, for `baklava check`, which opens no volume.
//
// Only a volume knows all the spellings of a name. So a rule that allows is taken to match wherever
// it might, and one that denies only where it must, and a "no" holds whatever the volume is.
#pragma once

#include "servers/access/policy.h"

namespace acl {

struct Question {
    std::string_view app;
    std::string path;
    bool write = false;              // else it is about reading
    bool beneath = false;            // about what is beneath `path`, and not about that itself
    bool ignores_case = false;       // the volume is known to
    std::vector<std::string> hidden; // directories that don't count, with all that is in them
};

// `rules` are as the stack file writes them.
[[nodiscard]] bool may_allow(std::span<const Rule> rules, const Question& question);

} // namespace acl
