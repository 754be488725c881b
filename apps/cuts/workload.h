// Random file operations through the POSIX calls, each checked against the model.
//
// While the root task has counted no loss, every call must succeed and agree with the model. After
// one, the workload finds out what is left. That must be a state that the promises allow, and
// whatever is missing must have been reported with EIO, unless the power failed.
#pragma once

#include <array>
#include <functional>

#include "apps/cuts/common.h"
#include "apps/cuts/model.h"

struct baklava_ring;

namespace cuts {

class Workload {
public:
    // With `has_power`, it is for power cuts: a sync counts only if that is true at its end.
    Workload(Random random, Directories directories, std::function<bool()> has_power = {});

    void step();
    void close_all();
    // Judges what a loss has left, and goes on from that.
    void recover();
    // The same for the last time. It prints each file's checksum, and its counts.
    void finish();

    // Such as "step 12 (fsync of /a)".
    [[nodiscard]] std::string last_step() const;

private:
    static constexpr std::size_t max_file_size = 160 << 10;
    static constexpr std::size_t max_transfer = 64 << 10;

    struct Descriptor {
        int number = -1;
        FilePointer file;
        bool appends = false;
        bool changed = false;     // since its last sync
        bool was_changed = false; // before the latest step, which may have followed a loss
        bool told = false;        // it has given an error
    };

    // operations.cc: each makes at most one change.
    void take_step();
    void open_file(Descriptor& descriptor);
    void close_file(Descriptor& descriptor);
    void write(Descriptor& descriptor);
    void read(Descriptor& descriptor);
    void truncate(Descriptor& descriptor);
    void use_mapping(Descriptor& descriptor);
    void use_ring(Descriptor& descriptor);
    void sync_file(Descriptor& descriptor);
    void sync_all();
    void rename();
    void remove_or_make_directory();
    std::string_view some_data(std::size_t most);
    void compare(const Descriptor& descriptor, std::size_t offset, std::size_t wanted,
                 std::string_view found);

    // workload.cc
    // Says whether a call gave `expected`. If not, only a loss excuses it.
    bool check(const char* call, long result, long expected, Descriptor* through = nullptr);
    [[nodiscard]] bool is_stale_orphan() const;
    void note_surprise(const std::string& what);
    [[nodiscard]] std::string path_in_use() const;
    void probe(Descriptor& descriptor);
    std::vector<Contents> read_everything();
    void check_listings(const std::vector<Contents>& found) const;
    [[nodiscard]] std::string differences(const std::vector<Contents>& found) const;

    Random random_;
    Directories directories_;
    std::function<bool()> has_power_;
    std::vector<Name> names_;
    std::array<Descriptor, 4> descriptors_;
    std::span<char> noise_; // never zero, so that a hole or a filler page stands out
    std::span<char> buffer_;
    baklava_ring* ring_;

    Descriptor* in_use_ = nullptr; // by the step in hand
    std::string doing_;            // in the latest step
    FilePointer abandoned_;        // the latest removed file that went stale
    FilePointer lengthened_;       // by the latest step, perhaps
    FilePointer appended_to_;      // by the latest step
    std::string surprise_;         // the first since the last recovery
    bool told_ = false;            // whether any call has given EIO since then
    std::uint64_t losses_ = 0;     // the count as of then

    std::uint64_t steps_ = 0;
    std::uint64_t recoveries_ = 0;
    std::uint64_t real_losses_ = 0;
};

} // namespace cuts
