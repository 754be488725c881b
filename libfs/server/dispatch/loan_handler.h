// idl/loan.idl.
#pragma once

#include <protocol/loan.h>

#include "libfs/server/exports/exports.h"

namespace fs {

class LoanHandler {
public:
    using Word = l4::Word;

    explicit LoanHandler(Exports& exports) : exports_(exports) {}

    Result<Word> read_loan(l4::ThreadId caller, Word id, Offset offset, Word length, Word loan) {
        return move(caller, id, {offset, length}, loan, false);
    }
    Result<Word> write_loan(l4::ThreadId caller, Word id, Offset offset, Word length, Word loan) {
        return move(caller, id, {offset, length}, loan, true);
    }

private:
    Result<Word> move(l4::ThreadId caller, Word id, Extent range, Word loan, bool writes);

    Exports& exports_;
};

} // namespace fs
