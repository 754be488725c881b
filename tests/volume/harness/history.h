// Runs operations on a volume, keeps what each left behind, and judges what a power cut left.
#pragma once

#include <random>

#include "tests/volume/harness/mounted.h"

namespace volume::test {

// Files and directories go by their time of birth, which is made to differ, or else by their
// identity and generation. The root's is 0. A lost+found is left out.
struct Item {
    Time parent = 0;
    std::string name; // none once it is removed
    bool is_directory = false;
    std::shared_ptr<const std::string> bytes = std::make_shared<std::string>();

    bool operator==(const Item& other) const {
        return parent == other.parent && name == other.name && *bytes == *other.bytes;
    }
};
using Items = std::map<Time, Item>;

// All that is on a volume, or why it can't be read.
std::expected<Items, std::string> read_items(Volume& volume, Disk& disk);

class History {
public:
    explicit History(Mounted& empty);

    // These may be refused, as POSIX would or for want of room.
    void create(const std::string& path, bool directory = false);
    void write(const std::string& path, Offset offset, std::size_t length);
    // Through a reserve, which lasts until something ends it.
    void append(const std::string& path, std::size_t length);
    void resize(const std::string& path, Offset size);
    void remove(const std::string& path);
    void remove_while_open(const std::string& path);
    void rename(const std::string& path, const std::string& new_path);
    void sync();
    void remount();
    void do_something(std::mt19937& random);

    // The first promise that `found` breaks, if the power failed after `events` of the disk's.
    [[nodiscard]] std::string judge(const Items& found, std::size_t events) const;
    [[nodiscard]] bool is_end_of_sync(std::size_t events) const;

    Mounted& volume;
    std::size_t times_full = 0;
    Offset cut_unit = 0; // if not 0, an unsynced append may end at any multiple of it

private:
    struct Moment {
        Items items;
        std::size_t events;
        bool synced;
    };

    class Filler;

    template <typename T>
    bool worked(const Result<T>& result);
    void record(bool synced = false);
    void write(Node& node, Offset offset, std::size_t length);
    void note_written(Node& node, Offset offset, std::string_view data);
    [[nodiscard]] std::string noise(std::size_t length) const;
    void close_removed();
    void close_appended();
    void name(Time item, const std::string& path);
    Time birth_of(const std::string& path);
    [[nodiscard]] std::string path_of(Time item) const;

    Items items_;
    std::vector<Moment> moments_;
    Node* removed_ = nullptr;
    Node* appended_ = nullptr;
    Filler* filler_ = nullptr; // of its reserve
};

} // namespace volume::test
