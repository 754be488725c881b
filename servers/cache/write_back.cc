// Writing to the file below: in ascending order, and neighbouring dirty sectors in one request.
// A page that was part of a failed request is next tried a sector at a time, so that one bad sector
// holds no others back. Short runs wait for company, if the disk has a queue.
#include <algorithm>
#include <cstring>

#include "servers/cache/cache.h"

namespace cache {

Result<void> Cache::flush() {
    const Result<void> written = write_back();
    const Result<void> flushed = below_.flush();
    if (flushed) {
        unflushed_ = false;
    } else if (flushed.error() != fs::Error::busy) { // pins in a cache below lose nothing
        lost_ |= unflushed_;
    }
    if (lost_) {
        return fs::fail(fs::Error::input_output);
    }
    TRY(written);
    TRY(flushed);
    return dirty_.empty() ? Result<void>() : fs::fail(fs::Error::busy);
}

// For one more dirty page. What fails to go below stays dirty for flush() to report.
Result<void> Cache::make_room() {
    const auto full = [&] { return dirty_.size() >= pool_.size() / 4; };
    Result<void> written;
    // The second sweep goes round the bad sectors that failed the first.
    for (int sweeps = 0; sweeps < 2 && full(); ++sweeps) {
        written = write_back();
    }
    return full() ? written : Result<void>();
}

// Tries the dirty sectors that are not pinned, and gives the first error. A disk that fails request
// after request is left alone, and the next sweep starts where this one gave up.
Result<void> Cache::write_back() {
    constexpr unsigned max_failures_in_a_row = 8;
    Sweep sweep;
    if (!std::ranges::is_sorted(dirty_, {}, &Page::number)) {
        std::ranges::sort(dirty_, {}, &Page::number);
    }
    auto next = std::ranges::lower_bound(dirty_, std::exchange(resume_at_, 0), {}, &Page::number);
    for (std::size_t left = dirty_.size(); left != 0; --left, ++next) {
        next = next == dirty_.end() ? dirty_.begin() : next;
        if (sweep.failures_in_a_row >= max_failures_in_a_row) {
            resume_at_ = (*next)->number();
            break;
        }
        add_page(sweep, **next);
    }
    finish_run(sweep);
    write_waiting(sweep);
    std::erase_if(dirty_, [&](Page* page) {
        if (page->dirty == 0) {
            pool_.release(*page);
        }
        return page->dirty == 0;
    });
    return sweep.result;
}

void Cache::add_page(Sweep& sweep, Page& page) {
    const Sectors due = page.dirty & ~pinned(page);
    if (due != 0 && std::exchange(page.writable, false)) {
        recall_(page.bytes(), true);
    }
    const bool singly = due != 0 && std::exchange(page.refused, false);
    // A long run is cut where the next one can be lent below as one fpage.
    if (page.offset() % max_request == 0 && sweep.run.end - sweep.run.offset >= max_request / 4) {
        finish_run(sweep);
    }
    const std::size_t step = due == all_sectors && !singly ? page_size : sector_size_;
    for (Piece piece{0, step}; piece.end <= page_size; piece = {piece.end, piece.end + step}) {
        if ((due & touched(piece)) == 0) {
            continue;
        }
        const Run& run = sweep.run;
        if (singly || page.offset() + piece.start != run.end ||
            run.end - run.offset + step > max_request) {
            finish_run(sweep);
        }
        extend(sweep.run, page, piece);
        sweep.run.is_retry = singly;
    }
    if (singly) {
        finish_run(sweep);
    }
}

void Cache::extend(Run& run, const Page& page, Piece piece) {
    const Offset offset = page.offset() + piece.start;
    const Bytes bytes = inside(offset, page.bytes().subspan(piece.start, piece.end - piece.start));
    const std::size_t length = run.end - run.offset;
    if (length == 0) {
        run = {offset, offset, bytes.data()};
    } else if (run.frame != nullptr && run.frame + length != bytes.data()) {
        std::memcpy(staging_.data(), std::exchange(run.frame, nullptr), length);
    }
    if (run.frame == nullptr) {
        std::memcpy(&staging_[length], bytes.data(), bytes.size());
    }
    run.end += bytes.size();
}

void Cache::finish_run(Sweep& sweep) {
    const Run run = std::exchange(sweep.run, {});
    if (run.end == run.offset) {
        return;
    }
    constexpr std::size_t short_run = 32 << 10; // a longer one takes fewer copies by itself
    const ConstBytes bytes{run.frame != nullptr ? run.frame : staging_.data(),
                           run.end - run.offset};
    // A sector that has failed before goes alone, so that a sweep can give up on a failing disk.
    if (run.frame == nullptr || bytes.size() >= short_run || run.is_retry || queue_ == nullptr ||
        !queue_->is_worthwhile()) {
        note_result(sweep, {run.offset, bytes, below_.write(run.offset, bytes)});
        return;
    }
    if (sweep.waiting.size() == WriteQueue::max_writes ||
        sweep.waiting_bytes + bytes.size() > WriteQueue::max_bytes) {
        write_waiting(sweep);
    }
    sweep.waiting.push_back({run.offset, bytes, {}});
    sweep.waiting_bytes += bytes.size();
}

void Cache::write_waiting(Sweep& sweep) {
    if (sweep.waiting.size() == 1) {
        WriteQueue::Write& only = sweep.waiting.front();
        only.result = below_.write(only.offset, only.bytes);
    } else if (!sweep.waiting.empty()) {
        queue_->write_all(sweep.waiting);
    }
    for (const WriteQueue::Write& write : sweep.waiting) {
        note_result(sweep, write);
    }
    sweep.waiting.clear();
    sweep.waiting_bytes = 0;
}

void Cache::note_result(Sweep& sweep, const WriteQueue::Write& write) {
    const Result<void>& written = write.result;
    const Offset end = write.offset + write.bytes.size();
    unflushed_ |= written.has_value();
    for (Offset offset = write.offset; offset < end;) {
        Page& page = *pool_.find(offset / page_size);
        const Piece piece = piece_at(offset, end - offset);
        if (written) {
            page.dirty &= ~touched(piece);
        } else {
            page.refused = true;
        }
        offset += piece.end - piece.start;
    }
    sweep.result = sweep.result ? written : sweep.result;
    sweep.failures_in_a_row = written ? 0 : sweep.failures_in_a_row + 1;
}

} // namespace cache
