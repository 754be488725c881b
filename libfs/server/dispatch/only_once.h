// What lets a client repeat an append or a change of names whose answer died with a server.
//
// For each task, the server keeps what it did under that task's latest token (idl/file_types.idl),
// in memory that outlives the server. A task makes one call at a time, so no older one can return.
#pragma once

#include <l4/types.h>
#include <protocol/transfer.h>

#include <optional>
#include <string_view>

#include "libfs/client/token.h"

namespace fs {

enum class Deed : std::uint8_t { append = 1, open, make_directory, remove, rename, call, lookup };

// The same for spellings that differ in the case of ASCII letters: a layer may pass a name on as
// it is stored, which it can no longer know once the name is gone.
[[nodiscard]] std::uint64_t digest_of(std::string_view path, std::uint64_t before = 0);

// One request, from its arrival to its answer. Calls below carry its token meanwhile.
class OnlyOnce {
public:
    // A layer may make several requests under one token, and `digest` tells them apart.
    OnlyOnce(Token token, Deed deed, std::uint64_t digest);
    OnlyOnce(const OnlyOnce&) = delete;
    OnlyOnce& operator=(const OnlyOnce&) = delete;
    ~OnlyOnce() { Token::serve({}); }

    // Comes first: only a server may speak for another task.
    [[nodiscard]] Result<void> check(l4::ThreadId caller) const;

    // The outcome, if this is the repetition of a request that succeeded.
    [[nodiscard]] std::optional<protocol::Written> recall() const;
    void record(protocol::Written outcome = {}) const;

private:
    Token token_;
    std::uint32_t key_;
};

template <typename Change>
Result<void> change_once(l4::ThreadId caller, std::uint64_t token, Deed deed, std::uint64_t digest,
                         Change change) {
    const OnlyOnce request(Token::in(token), deed, digest);
    TRY(request.check(caller));
    if (!request.recall()) {
        TRY(change());
        request.record();
    }
    return {};
}

} // namespace fs
