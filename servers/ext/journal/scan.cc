// Finding what a log holds. Nothing in it is trusted, and each of its blocks is passed once.
#include <optional>

#include "servers/ext/journal/journal.h"

namespace ext {

using namespace jbd2;

class Journal::Scan {
public:
    Scan(Journal& journal, std::size_t memory)
        : journal_(journal), dialect_(journal.dialect_), most_copies_(memory / sizeof(Copy) / 2),
          has_sums_v1_((super::compatible.of(journal.super_) & has_checksum_v1) != 0 &&
                       !dialect_.has_checksums()),
          next_(super::start.of(journal.super_)), left_(journal.capacity()),
          block_(journal.block_size_), copy_(journal.block_size_) {
        replay_.block_size = journal.block_size_;
        for (const Run& run : journal.runs_) {
            own_blocks_.add({run.at, run.count});
        }
        own_blocks_.settle();
    }

    Explained<Replay> run() {
        if (next_ != 0 && (next_ < journal_.first_ || next_ >= journal_.end_)) {
            return std::unexpected("its journal's superblock is damaged");
        }
        const Result<void> scanned = next_ != 0 ? read_log() : Result<void>();
        if (!scanned) {
            return std::unexpected(scanned.error() == Error::no_memory
                                       ? "its journal holds more than fits in memory"
                                       : "its journal can't be read");
        }
        if (next_ != 0 && has_fast_commits()) {
            return std::unexpected("its journal holds fast commits, which only Linux and e2fsck "
                                   "can replay");
        }
        // No block of an unfinished transaction may pass for one of ours.
        journal_.sequence_ = sequence() + 1;
        return std::move(replay_);
    }

private:
    struct Revocation {
        Block index;
        std::uint32_t age;
    };

    [[nodiscard]] std::uint32_t sequence() const { return journal_.sequence_ + age_; }

    std::optional<Block> step() {
        if (left_ == 0) {
            return std::nullopt;
        }
        --left_;
        return std::exchange(next_, next_ + 1 < journal_.end_ ? next_ + 1 : journal_.first_);
    }

    Result<void> read_log() {
        while (const std::optional<Block> index = step()) {
            TRY(journal_.read(*index, block_));
            const std::uint32_t kind = header::kind.of(block_);
            if (header::magic.of(block_) != magic || header::sequence.of(block_) != sequence()) {
                break;
            }
            if (kind == descriptor) {
                TRY(read_descriptor());
            } else if (kind == revocation) {
                const std::size_t used = revoked::used_bytes.of(block_);
                is_broken_ |= !is_sealed() || used > block_.size() - dialect_.tail_size();
                revocations_.push_back({*index, age_});
            } else if (kind != jbd2::commit || !read_commit()) {
                break;
            }
        }
        std::erase_if(replay_.copies, [&](const Copy& copy) { return copy.age >= whole_; });
        std::erase_if(revocations_, [&](const Revocation& each) { return each.age >= whole_; });
        keep_latest();
        TRY(revoke());
        return check_copies();
    }

    bool is_sealed() {
        return !dialect_.has_checksums() ||
               has_own_checksum(dialect_.seed, block_, Word{block_.size() - 4});
    }

    void add_to_sum(ConstBytes bytes) {
        sum_ = ext2fs_crc32_be(sum_, reinterpret_cast<const unsigned char*>(bytes.data()),
                               bytes.size());
    }

    Result<bool> fits_checksum(const Copy& copy) {
        TRY(journal_.device_.read(copy.at * copy_.size(), copy_));
        return dialect_.copy_checksum(journal_.sequence_ + copy.age, header::magic.of(copy_),
                                      ConstBytes(copy_).subspan(4)) == copy.checksum;
    }

    Result<void> read_descriptor() {
        if (has_sums_v1_) {
            add_to_sum(block_);
        }
        is_broken_ |= !is_sealed();
        const std::size_t end = block_.size() - dialect_.tail_size();
        for (std::size_t at = header::size; at + dialect_.tag_size() <= end;) {
            const ConstBytes tag = ConstBytes(block_).subspan(at, dialect_.tag_size());
            const std::uint16_t flags = tag::flags.of(tag);
            const std::optional<Block> index = step();
            if (!index) {
                break;
            }
            TRY(note_copy(tag, *index));
            if ((flags & tag::last) != 0) {
                break;
            }
            at += tag.size() + ((flags & tag::same_uuid) != 0 ? 0 : uuid_size);
        }
        return {};
    }

    Result<void> note_copy(ConstBytes tag, Block index) {
        const Block high = dialect_.has(has_64_bits) ? tag::block_high.of(tag) : 0;
        const Copy copy{.target = high << 32 | tag::block.of(tag),
                        .at = journal_.place_of(index),
                        .order = static_cast<std::uint32_t>(replay_.copies.size()),
                        .age = age_,
                        .checksum = dialect_.has(has_checksum_v3) ? tag::checksum_v3.of(tag)
                                                                  : tag::checksum_v2.of(tag),
                        .is_escaped = (tag::flags.of(tag) & tag::escaped) != 0,
                        .is_spoilt = false};
        if (copy.at >= journal_.device_.size() / copy_.size()) {
            return fail(Error::input_output);
        }
        if (copy.target >= fs::max_offset / copy_.size() || own_blocks_.meet({copy.target, 1})) {
            is_broken_ = true;
            return {};
        }
        if (has_sums_v1_) {
            TRY(journal_.read(index, copy_));
            add_to_sum(copy_);
        } else if (dialect_.has_checksums() && dialect_.has(has_async_commit)) {
            is_broken_ |= !TRY(fits_checksum(copy));
        }
        if (replay_.copies.size() == most_copies_) {
            return fail(Error::no_memory);
        }
        replay_.copies.push_back(copy);
        return {};
    }

    // A power cut can tear the last commit block, and with async_commit it can leave that block
    // without the copies before it. So a bad transaction is damage only if the device was flushed
    // after it. One that is older than its predecessor is from an earlier volume.
    bool read_commit() {
        const std::uint64_t time = committed::seconds.of(block_);
        const std::uint32_t stated = committed::checksum.of(block_);
        const bool is_torn = dialect_.has_checksums() &&
                             !has_own_checksum(dialect_.seed, block_, committed::checksum);
        if (has_sums_v1_ && (committed::checksum_kind.of(block_) != 0 || stated != 0)) {
            is_broken_ |= committed::checksum_kind.of(block_) != kind_crc32 || stated != sum_;
        }
        const bool follows_bad = whole_ != age_;
        if (is_torn || is_broken_ || follows_bad) {
            const bool was_flushed = follows_bad || (!is_torn && !dialect_.has(has_async_commit));
            if (was_flushed && time >= latest_) {
                replay_.damage = "a committed transaction in its journal is corrupt";
            }
            if (was_flushed) {
                return false;
            }
        } else {
            ++whole_;
            latest_ = time;
        }
        ++age_;
        sum_ = ~0U;
        is_broken_ = false;
        return true;
    }

    void keep_latest() {
        std::vector<Copy>& copies = replay_.copies;
        std::ranges::sort(copies, {},
                          [](const Copy& copy) { return std::pair(copy.target, ~copy.order); });
        copies.erase(std::ranges::unique(copies, {}, &Copy::target).begin(), copies.end());
    }

    // A revocation voids the copies of its own transaction, and of earlier ones.
    Result<void> revoke() {
        std::vector<Copy>& copies = replay_.copies;
        const std::size_t size = dialect_.address_size();
        for (const Revocation& each : revocations_) {
            TRY(journal_.read(each.index, block_));
            const std::size_t used =
                std::min<std::size_t>(revoked::used_bytes.of(block_), block_.size());
            for (std::size_t at = revoked::start; at + size <= used; at += size) {
                const Block target = size == 8 ? Field<Block>{at}.of(block_) : Word{at}.of(block_);
                const auto copy = std::ranges::lower_bound(copies, target, {}, &Copy::target);
                if (copy != copies.end() && copy->target == target && copy->age <= each.age) {
                    copy->at = 0;
                }
            }
        }
        std::erase_if(copies, [](const Copy& copy) { return copy.at == 0; });
        return {};
    }

    Result<void> check_copies() {
        for (Copy& copy : replay_.copies) {
            copy.is_spoilt = dialect_.has_checksums() && !TRY(fits_checksum(copy));
            if (copy.is_spoilt || copy.target >= journal_.device_.size() / copy_.size()) {
                replay_.damage = "a block in its journal is corrupt, or lies beyond the image";
            }
        }
        return {};
    }

    // Their area starts with a little-endian tag that names the transaction which they stand for.
    bool has_fast_commits() {
        constexpr std::uint16_t head_tag = 9;
        struct {
            std::uint16_t tag, length;
            std::uint32_t features, sequence;
        } head{};
        const Block end = std::min<Block>(journal_.end_ + 2, super::blocks.of(journal_.super_));
        for (Block index = journal_.end_; index < end; ++index) {
            if (!journal_.read(index, bytes_of(head)) ||
                (head.tag == head_tag && head.sequence == journal_.sequence_ + whole_)) {
                return true;
            }
        }
        return false;
    }

    Journal& journal_;
    const Dialect dialect_;
    const std::size_t most_copies_;
    const bool has_sums_v1_;
    Zones own_blocks_;
    Block next_;
    Block left_;
    std::vector<std::byte> block_;
    std::vector<std::byte> copy_;
    Replay replay_;
    std::vector<Revocation> revocations_;
    std::uint32_t age_ = 0;    // of the transaction that is being read
    std::uint32_t whole_ = 0;  // so many at the start are sound and committed
    std::uint64_t latest_ = 0; // the time of the last of those
    std::uint32_t sum_ = ~0U;  // checksum v1 of this transaction so far
    bool is_broken_ = false;
};

Explained<Replay> Journal::scan(std::size_t memory) {
    return Scan(*this, memory).run();
}

} // namespace ext
