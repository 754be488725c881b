// The open of a directory that is only being listed, left as a mark for the top server (desk.idl).
//
// A layer must know which directories are open when it moves one. It reads the mark before it
// answers anyone, so that is as good as a call. Mostly the directory is closed before then, and the
// layer never runs.
#pragma once

#include "libfs/client/names/names.h"

namespace fs {

class MarkedOpen {
public:
    MarkedOpen() = default;
    MarkedOpen(const MarkedOpen&) = delete;
    MarkedOpen& operator=(const MarkedOpen&) = delete;
    ~MarkedOpen() { cancel(); }

    // For `path` from the root. False if it takes a call. Otherwise `listing` has all its entries.
    [[nodiscard]] bool begin(std::string_view path, Listing& listing);
    [[nodiscard]] bool is_pending() const { return provenance_ != nullptr; }

    // These are for one that is pending.
    [[nodiscard]] std::uint64_t identity() const { return provenance_->identity; }
    [[nodiscard]] std::uint64_t parent() const;
    // Whether the directory is still as it was listed.
    [[nodiscard]] bool is_unchanged() const;
    // Makes `directory`, which was never open, the handle that the open gives.
    [[nodiscard]] Result<void> finish(Handle& directory);

private:
    // Gives the capability, if the server has carried the open out.
    FileId take_back();
    void cancel();

    static inline std::uint32_t marks_in_use_ = 0;
    static inline bool has_no_desk_ = false;

    Provenance* provenance_ = nullptr;
    Desk* desk_ = nullptr;
    volatile protocol::OpenMark* mark_ = nullptr;
    std::uint32_t bit_ = 0; // in marks_in_use_
    std::uint64_t edition_ = 0;
    std::uint64_t parent_ = 0;
};

} // namespace fs
