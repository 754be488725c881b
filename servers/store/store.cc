// Commits.
#include "servers/store/store.h"

namespace store {
namespace {

// The work of one wake: about as much as four steps of a merge.
constexpr int idle_steps = 4;
// Of changed records between two wakes, which are about a second apart.
constexpr std::size_t burst_bytes = 128 << 10;
constexpr int most_wakes_per_commit = 5;

} // namespace

Result<void> Store::check_writable() const {
    if (health().failed()) {
        return fail(Error::input_output);
    }
    return mount_.read_only || health().damaged() ? fail(Error::read_only) : Result<void>();
}

// A server that died may have left its last root record unflushed, or only one copy of it. Blocks
// that the older one names must not be reused until that is gone for good.
Result<void> Store::begin_writing() {
    if (!copies_agree_) {
        TRY(write_root(device(), root_));
    }
    TRY(device().flush());
    has_written_ = true;
    return {};
}

Result<void> Store::begin_change(bool frees) {
    if (is_pretending_) [[unlikely]] {
        return {};
    }
    TRY(check_writable());
    note_unsynced();
    if (!has_written_) [[unlikely]] {
        TRY(begin_writing());
    }
    // A listing can make the library report writes, which only touch a node.
    return index_.is_scanning() ? Result<void>() : prepare_room(frees);
}

Result<Object> Store::make_object() {
    return root_.next_object < lobby_object ? Result<Object>(root_.next_object++)
                                            : fail(Error::no_space);
}

Result<void> Store::write_back() {
    if (writer_ != nullptr) {
        TRY(writer_->write_back());
    }
    space_.write_back();
    return {};
}

// Each commit's changes start in a sector of their own, with their length.
Result<void> Store::write_journal() {
    Packer packer;
    packer.bytes.reserve(whole_atoms(sizeof(std::uint32_t) + index_.changed_bytes()));
    packer.put_count(index_.changed_bytes());
    index_.take_changes(packer.bytes);
    root_.journal_checksum = checksum(packer.bytes, root_.journal_checksum);
    packer.bytes.resize(whole_atoms(packer.bytes.size()));
    TRY(write_at(device(), journal_start * block_size + root_.journal_bytes, packer.bytes));
    root_.journal_bytes += packer.bytes.size();
    return {};
}

Result<void> Store::write_manifest() {
    Packer packer;
    lineage_.pack(packer);
    records_.pack(packer);
    index_.pack(packer);
    if (packer.bytes.size() > most_chain_bytes) {
        return fail(Error::no_space);
    }
    const std::uint64_t blocks = blocks_for_chain(packer.bytes.size());
    for (std::size_t copy = 0; copy < manifests_.size(); ++copy) {
        for (const Span& span : std::exchange(manifests_[copy], {})) {
            space_.release_from_index(span);
        }
        manifests_[copy] = TRY(space_.take_for_index(blocks));
        root_.manifests[copy] = TRY(write_chain(device(), manifests_[copy], packer.bytes));
    }
    renew_unit(packer.bytes.size());
    return {};
}

Result<void> Store::write_commit(Spill spill) {
    TRY(write_back());
    changed_at_wake_ = wakes_passed_ = 0;
    const Offset journal_end =
        root_.journal_bytes + whole_atoms(sizeof(std::uint32_t) + index_.changed_bytes());
    has_grown_ |= index_.changed_bytes() != 0;
    if (spill == Spill::always
            ? index_.top_bytes() != 0
            : is_top_full() || (index_.changed_bytes() != 0 &&
                                journal_end > root_.journal_blocks * block_size)) {
        TRY(index_.spill());
        root_.journal_bytes = root_.journal_checksum = 0;
        is_manifest_changed_ = true;
    } else if (index_.changed_bytes() != 0) {
        TRY(write_journal());
    } else if (!is_manifest_changed_) {
        return device().flush();
    }
    const bool with_manifest = std::exchange(is_manifest_changed_, false);
    if (with_manifest) {
        TRY(write_manifest());
    }
    TRY(device().flush());
    ++root_.sequence;
    TRY(write_root(device(), root_));
    TRY(device().flush());
    space_.note_committed(with_manifest);
    return {};
}

// Changes that were made before damage was found are still written.
Result<void> Store::commit(Spill spill) {
    if (has_pretended_) [[unlikely]] {
        return write_back();
    }
    return health().failed() ? fail(Error::input_output) : health().vital(write_commit(spill));
}

bool Store::settled() const {
    return has_pretended_ || (index_.changed_bytes() == 0 && space_.changed_bytes() == 0 &&
                              (writer_ == nullptr || !writer_->has_changes()));
}

Result<void> Store::sync() {
    return has_written_ ? commit() : Result<void>();
}

// In a burst each commit would make a run, and a few large runs take less merging than many small.
bool Store::puts_commit_off() {
    const std::size_t changed = index_.changed_bytes();
    return changed >= std::exchange(changed_at_wake_, changed) + burst_bytes &&
           ++wakes_passed_ < most_wakes_per_commit;
}

Result<void> Store::come_to_rest() {
    if (!has_written_ && !records_.has_sweeps()) {
        return {};
    }
    if (puts_commit_off()) {
        mount_.environment.commit_soon();
        return {};
    }
    if (!settled()) {
        TRY(commit());
    }
    bool has_more = check_writable().has_value();
    for (int step = 0; step < idle_steps && has_more; ++step) {
        has_more = TRY(tidy());
    }
    if (has_more) {
        mount_.environment.commit_soon();
    }
    is_manifest_changed_ |= space_.waits_for_manifest();
    return has_written_ && (is_manifest_changed_ || !settled()) ? commit() : Result<void>();
}

// The journal is left empty, so that all of a store at rest is in runs or has a second copy. A few
// steps of merging keep the runs few even if every mount is short.
Result<void> Store::stop() {
    if (!has_written_) {
        return {};
    }
    TRY(commit(Spill::always));
    for (int step = 0; step < idle_steps && has_grown_ && index_.is_merging() && check_writable();
         ++step) {
        TRY(merge_step());
    }
    return space_.waits_for_manifest() ? commit_with_manifest() : Result<void>();
}

} // namespace store
