// The disk that a qcow2 image stands for. This is all of the server's logic; its parts are
//
//   header, entry   the format
//   inventory       where the image's own structures lie
//   census          whether its refcounts can be believed, and so whether it may be written
//   tables, space   the cache of tables; free clusters, and the order that survives a power cut
//   compressed      zlib and zstd
//
// image.cc opens and reads, and image_changes.cc writes.
//
// A cluster of the disk is *owned* if all of it is in the file, uncompressed, and no snapshot
// shares it. An owned cluster never moves, and is written in place. Any other becomes owned at its
// first write, and routes to its old place are taken back before that.
#pragma once

#include <deque>
#include <memory>

#include "servers/qcow2/compressed.h"
#include "servers/qcow2/entry.h"
#include "servers/qcow2/space.h"

namespace qcow2 {

enum class Source : std::uint8_t { file, backing, zeros, image_only };

// Where the bytes [start, end) of the disk can be reached.
struct Placement {
    Source source;
    Offset start;
    Offset end;
    std::vector<Extent> extents{}; // in the file, or in the backing image
};

// A range of the disk that somebody else fills from its start, in the file itself.
struct Reserve {
    static constexpr std::size_t max_extents = 1024;

    struct Waiting {
        Offset offset; // on the disk
        Extent run;
    };

    Extent range{};
    std::vector<Extent> extents;
    std::deque<Waiting> waiting; // the clusters that are not the disk's yet
};

class Image {
public:
    // `backing` is null if the header names no backing file. All must outlive the image. It changes
    // no byte of the file.
    [[nodiscard]] static Explained<std::unique_ptr<Image>> open(File& file, const Header& header,
                                                                block::Device* backing,
                                                                Environment& environment,
                                                                bool read_only);

    [[nodiscard]] Offset size() const { return header_.size; }
    [[nodiscard]] bool is_read_only() const { return read_only_ || health_.damaged(); }
    // Whether the server's death would lose nothing.
    [[nodiscard]] bool is_settled() const {
        return !health_.failed() && (!space_ || space_->is_settled());
    }

    // Both stop at the disk's end. A write that fails midway gives its count so far.
    [[nodiscard]] Result<std::size_t> read(Offset offset, Bytes buffer);
    [[nodiscard]] Result<std::size_t> write(Offset offset, ConstBytes data);
    [[nodiscard]] Result<void> flush();
    [[nodiscard]] Result<void> stop();

    // For an offset on the disk. Bytes of the file that are given for writing are owned.
    [[nodiscard]] Result<Placement> place_for_reading(Offset offset);
    [[nodiscard]] Result<Placement> place_for_writing(Offset offset);
    // NotSupported unless all of the range is owned.
    [[nodiscard]] Result<void> add_owned(Extent range, std::vector<Extent>& extents);

    // The reserve may be shorter than `range`. What it had held, it holds until take_in() is told
    // of the first byte of that cluster; the rest of the cluster may then turn to zeros. Meanwhile
    // the range must get no write, and no second reserve.
    [[nodiscard]] Result<Reserve> reserve(Extent range);
    [[nodiscard]] Result<void> take_in(Reserve& reserve, Result<Offset> filled_length);
    void end(Reserve& reserve);

    // Comes before the first change by itself. It repairs refcounts, and marks what the changes
    // will put out of date.
    [[nodiscard]] Result<void> begin_changes();
    [[nodiscard]] bool needs_repair() const { return census_.needs_repair; }

private:
    // Bytes that are all alike. `at` is the place of `start`, or that of the compressed bytes.
    struct Piece {
        Source source;
        Offset start;
        Offset end;
        Extent at{};
        bool is_owned = false;
    };

    Image(File& file, Header header, block::Device* backing, Environment& environment);
    [[nodiscard]] Explained<void> examine(bool read_only);
    void judge_refcounts();
    void distrust(std::string problem);

    [[nodiscard]] Offset l1_entry_of(Offset offset) const {
        return header_.l1_table.offset + 8 * (offset >> header_.span_bits());
    }
    [[nodiscard]] Offset l2_entry_of(Offset table, Offset offset) const {
        return table +
               ((offset & (header_.span() - 1)) >> header_.cluster_bits << header_.entry_bits());
    }
    [[nodiscard]] Result<Offset> table_of(Offset offset);
    [[nodiscard]] Result<Entry> entry_of(Offset table, Offset offset);
    [[nodiscard]] Piece absent(Offset offset, Offset start, Offset end) const;
    [[nodiscard]] Result<Piece> piece_at(Offset offset);
    [[nodiscard]] Result<Piece> stretch(Offset start, Offset end);
    [[nodiscard]] Result<Placement> around(const Piece& piece, bool only_owned);

    [[nodiscard]] Result<Piece> stretch_if_owned(Offset start, Offset end);
    [[nodiscard]] Result<std::size_t> write_some(Offset offset, ConstBytes data);
    [[nodiscard]] Result<Offset> own_table(Offset offset);
    [[nodiscard]] Result<Offset> homeless_length(Offset table, Offset start, Offset end);
    [[nodiscard]] Result<std::size_t> own(Offset offset, ConstBytes data);
    [[nodiscard]] Result<void> carry_over(Extent range, Offset to, bool is_zeroed);
    [[nodiscard]] Result<void> link(Offset offset, Extent run);
    [[nodiscard]] Result<void> lengthen(Reserve& reserve, Offset end);

    File& file_;
    Header header_;
    block::Device* backing_;
    Environment& environment_;
    block::Health health_{environment_};
    Tables tables_{file_, header_, environment_};
    Unpacker unpacker_{file_, header_, health_};
    bool read_only_ = true;
    bool has_census_ = false;
    // These two until the first change. By then the census has checked every entry.
    Inventory inventory_;
    Census census_;
    std::optional<Space> space_; // from then on
};

} // namespace qcow2
