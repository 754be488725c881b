// A read-only view of all that can still be found on a damaged volume. A format only decodes its
// tables and slots, as Remains. What they amount to is judged here, once, at the mount:
//
//   search.cc   reads the directories, those without a name too, and fills /FOUND.000
//   claims.h    decides which clusters are surely which file's
//   salvage.cc  serves the tree that they leave in memory (finds.h)
//
// A file keeps the size that its entry gives, and a byte that isn't surely its own gives
// input_output. Whatever rests on a guess is under /FOUND.000. docs/using/salvage.md has the rules
// as users see them.
#pragma once

#include <functional>

#include "libfs/volume/dos/chain.h"
#include "libfs/volume/format.h"

namespace dos {

// Health::damage, for a mount without `salvage`.
[[nodiscard]] std::unexpected<Error> report_damage(Health& health, std::string_view what);

// Atoms that fail, and bytes beyond the end of the device, become zeros, and then this
// gives false.
bool read_or_zero(Device& device, Offset offset, Bytes bytes);

// A device whose reads all go through that.
class Forgiving final : public Device {
public:
    explicit Forgiving(Device& below) : below_(below) {}

    [[nodiscard]] Offset size() const override { return below_.size(); }
    Result<void> read(Offset offset, Bytes bytes) override {
        failures += read_or_zero(below_, offset, bytes) ? 0 : 1;
        return {};
    }
    Result<void> write(Offset /*offset*/, ConstBytes /*bytes*/) override {
        return fail(Error::read_only);
    }
    Result<void> flush() override { return {}; }

    std::size_t failures = 0;

private:
    Device& below_;
};

// What a directory says of a file or directory.
struct Record {
    enum class Standing : std::uint8_t {
        plain,
        hidden,   // behind the end mark, say: it may have survived a gap, or be old bytes
        leaving,  // marked as the old name of a rename, whose new one may be there too
        unlisted, // the volume's own, such as a bitmap: it has clusters, but is not shown
    };

    std::string name;              // one that a path can hold
    Offset size = 0;               // a chained directory of size 0 reaches as far as its chain does
    Offset valid = fs::max_offset; // the bytes from here on read as zeros
    Time modified = 0;
    Time accessed = 0;
    Time created = 0;
    Cluster first = Cluster::none;
    Standing standing = Standing::plain;
    bool is_directory = false;
    bool is_read_only = false;
    bool is_contiguous = false; // its clusters are neighbours, whatever the table says
    bool may_hold_more = false; // a cut may have kept `valid` from covering all that was written
    bool ends_in_doubt = false; // `valid` or `size` may be wrong, so no zeros lie between them
};

// Nothing here fails: what can't be read is unknown.
class Remains {
public:
    static constexpr Cluster end_mark{0xffffffff};

    // What a cluster seems to be, by its first atom.
    enum class Look : std::uint8_t {
        directory_start, // only if the format marks a directory's first cluster
        entries,
        blank, // or unreadable
        other,
    };

    struct Outline {
        Heap heap;
        Record root; // without a first cluster, scan() gets an empty chain for it
        Offset max_directory_size = 0;
        bool has_second_table = false; // a copy of the first: the `table` below is 0 or 1
        bool has_stale_links = false; // the table may say anything of a cluster that is in no chain
    };

    // A cluster of the heap, end_mark, or none for anything else.
    [[nodiscard]] virtual Cluster link(unsigned table, Cluster cluster) = 0;
    // The first cluster from `from` on that is neither free nor bad, or none. It is first asked
    // after the root was scanned.
    [[nodiscard]] virtual Cluster next_taken(unsigned table, Cluster from) = 0;
    [[nodiscard]] virtual Look look_at(Cluster cluster) = 0;
    // Gives all of a directory's records, behind its end mark too. The clusters may hold anything.
    // False if it can tell that records are lost.
    virtual bool scan(const Chain& chain, const std::function<void(Record)>& take) = 0;
    // Asked after all else.
    [[nodiscard]] virtual volume::Nameplate nameplate() = 0;

protected:
    ~Remains() = default;
};

// `remains` is not used after this returns. Time and memory grow as the volume does.
[[nodiscard]] volume::Mounted salvage(volume::Mount& mount, const Remains::Outline& outline,
                                      Remains& remains);

} // namespace dos
