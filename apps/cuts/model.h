// What the files should hold, and what else they may hold once unsynced changes were lost.
//
// The promises are those of a power cut: each byte is the synced one or was written there since,
// each size is one that the file has had since, and each name leads to a file that it has led to
// since. No file has two names, and a synced file that nobody removed has one.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cuts {

class File {
public:
    explicit File(std::string synced = {}) : bytes_(std::move(synced)) { note_synced(); }

    [[nodiscard]] const std::string& bytes() const { return bytes_; }
    [[nodiscard]] std::size_t least_size() const { return least_size_; }

    // `data` must outlive the file.
    void write(std::size_t offset, std::string_view data);
    void resize(std::size_t size);
    // The last change may have met a file that a loss had already made shorter.
    void allow_gap();
    // The same for an append, whose bytes then lie at one of the sizes that the file has had.
    void allow_earlier_append();
    void note_synced();
    void note_removed() {
        must_survive = false;
        moved = true;
    }

    // Why it can't hold those bytes, as in "has 3 bytes, ...". Empty if it can.
    [[nodiscard]] std::string objection_to(std::string_view found) const;

    bool must_survive = false; // its name was synced, and it was not removed or replaced since
    bool moved = true;         // created, renamed or removed since

private:
    struct Change {
        std::size_t offset;
        std::size_t length;
        const char* data; // null for zeros
    };

    struct Sizes {
        std::size_t least;
        std::size_t most;
    };

    std::string bytes_;
    std::string synced_;
    std::vector<Change> changes_;
    std::vector<Sizes> sizes_;
    std::size_t least_size_ = 0;
};

using FilePointer = std::shared_ptr<File>; // null for none

struct Name {
    void lead_to(FilePointer next);
    void note_synced(std::uint64_t step);

    std::string path;
    std::size_t volume = 0;
    bool for_directory = false; // which counts as an empty file
    FilePointer file;
    std::vector<FilePointer> history{nullptr}; // since it was synced
    std::uint64_t synced_at = 0;
};

using Contents = std::optional<std::string>;

// Says which promise is broken if each name has these contents. Empty if none is.
[[nodiscard]] std::string broken_promise(const std::vector<Name>& names,
                                         const std::vector<Contents>& found);

} // namespace cuts
