#include "libfs/client/names/marked_open.h"

#include <bit>

#include "libfs/common/path.h"

namespace fs {

bool MarkedOpen::begin(std::string_view path, Listing& listing) {
    Names& names = Names::own();
    const std::size_t number = std::countr_one(marks_in_use_);
    if (has_no_desk_ || number >= protocol::max_open_marks ||
        path.size() > protocol::max_marked_path) {
        return false;
    }
    KnownDirectory* known = names.known(path, Names::Urge::now);
    const FileId top = names.root_.base();
    // A route that opens and lists shows that the open would be granted, and that nobody watches
    // it.
    if (known == nullptr || !known->may_list() || !known->way({}).allows(0, protocol::use_open) ||
        known->way({}).server() == server_of(top)) {
        return false;
    }
    const Result<Desk*> desk = Desk::at(top);
    has_no_desk_ = desk == fail(Error::not_supported);
    names.stay_in_bounds();
    if (!desk || (*desk)->page().server != top.server || known->is_large() ||
        known->list(0, listing) != true) {
        return false;
    }
    desk_ = *desk;
    edition_ = known->edition();
    parent_ = known->parent();
    bit_ = 1U << number;
    marks_in_use_ |= bit_;
    provenance_ = &Provenance::make(names.root_.anchor_.provenance(), path);
    provenance_->rights = read_rights;
    provenance_->flags = protocol::open_directory;
    provenance_->identity = known->identity();
    provenance_->generation = known->generation();

    const unsigned holes = task::shared_holes;
    mark_ = &desk_->page().opens[number];
    mark_->capability = top.local_id;
    mark_->length = path.size();
    path.copy(const_cast<char*>(mark_->path), path.size());
    keep_order();
    mark_->state = protocol::mark_waiting;
    // A request that is under way has not seen the mark, and may be about to move the directory.
    const bool holds = desk_->was_reached(holes) && desk_->page().answering == 0 &&
                       known->refresh() && known->edition() == edition_;
    if (!holds) {
        cancel();
    }
    return holds;
}

std::uint64_t MarkedOpen::parent() const {
    if (parent_ != 0) {
        return parent_;
    }
    const std::string above(parent_path(provenance_->path()));
    return Names::status(root(), above).value_or(Attributes{}).identity;
}

bool MarkedOpen::is_unchanged() const {
    const KnownDirectory* known = Names::own().known(provenance_->path(), Names::Urge::if_often);
    return known != nullptr && known->edition() == edition_;
}

FileId MarkedOpen::take_back() {
    marks_in_use_ &= ~bit_;
    const unsigned holes = task::shared_holes;
    l4::Word state = mark_->state;
    if (state == protocol::mark_waiting &&
        __atomic_compare_exchange_n(&mark_->state, &state, 0, false, __ATOMIC_ACQ_REL,
                                    __ATOMIC_ACQUIRE)) {
        state = 0;
    }
    if (!desk_->was_reached(holes) || state == 0) {
        return {};
    }
    if (state == protocol::mark_taken) {
        static_cast<void>(root().status("")); // which is answered after the open
    }
    const FileId opened{desk_->page().server, mark_->capability};
    const bool is_same =
        mark_->identity == provenance_->identity && mark_->generation == provenance_->generation;
    if (mark_->state != protocol::mark_opened) {
        return {};
    }
    if (!is_same) {
        static_cast<void>(Handle(opened).close());
        return {};
    }
    return opened;
}

void MarkedOpen::cancel() {
    if (is_pending()) {
        if (const FileId opened = take_back(); opened.server != 0) {
            static_cast<void>(Handle(opened).close());
        }
        std::exchange(provenance_, nullptr)->release();
    }
}

Result<void> MarkedOpen::finish(Handle& directory) {
    if (const FileId opened = take_back(); opened.server != 0) {
        directory.anchor_.hold(opened, *std::exchange(provenance_, nullptr));
        return {};
    }
    const std::string path(provenance_->path());
    const std::uint64_t identity = provenance_->identity;
    const std::uint64_t generation = provenance_->generation;
    std::exchange(provenance_, nullptr)->release();
    const Attributes found =
        TRY(directory.open_in(root(), path, read_rights, protocol::open_directory));
    if (found.identity != identity || found.generation != generation) {
        static_cast<void>(directory.close());
        return fail(Error::stale);
    }
    return {};
}

} // namespace fs
