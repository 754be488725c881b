// Opening, flushing and closing files and directories. Each open is one of the gateway's.
#include "host/proxy/tree/tree.h"

namespace proxy {
namespace {

FilePointer adopt(const NodePointer& node, std::uint64_t handle, fs::Rights rights) {
    auto file = std::make_shared<OpenFile>(node, handle, rights);
    node->open_files.push_back(file.get());
    file->users = 1;
    return file;
}

// Null if there is no way.
FilePointer open_removed(const NodePointer& node, const Ask::Open& how) {
    if (node->is_directory()) {
        return adopt(node, 0, 0);
    }
    FilePointer file =
        (how.flags & protocol::open_truncate) == 0 ? node->open_file(how.rights) : nullptr;
    if (file != nullptr) {
        ++file->users;
    }
    return file;
}

Request request_to(const Ask::Open& how) {
    if ((how.flags & (protocol::open_create | protocol::open_truncate)) == 0) {
        return Request::of(how);
    }
    const bool writes = fs::includes(how.rights, protocol::right_write);
    return Request::of(how, writes ? Effect::change : Effect::last_change);
}

} // namespace

Result<FilePointer> Tree::take_opened(const NodePointer& node, const Ask::Open& how,
                                      const Result<Answer>& answer) {
    if (!answer) {
        close_after(how, answer.error());
        node->outdated = true; // it may be gone, so the next lookup has to ask
        const FilePointer file = node->is_removed() ? open_removed(node, how) : nullptr;
        return file != nullptr ? Result<FilePointer>(file) : fail(answer.error());
    }
    if (const Result<> learned = learn(*node, answer->attributes); !learned) {
        close_handle(how.handle);
        return fail(learned.error());
    }
    if ((how.flags & protocol::open_truncate) != 0) {
        count_change(*node);
    }
    return adopt(node, how.handle, how.rights);
}

// EIO can mean that the file was opened, and the settling failed.
void Tree::close_after(const Ask::Open& how, int error) {
    if (error == EIO) {
        close_handle(how.handle);
    }
}

void Tree::open(const NodePointer& node, fs::Rights rights, std::uint64_t flags,
                Then<FilePointer> then, bool reads_ahead) {
    const Ask::Open how{handles_.new_handle(), rights, flags};
    handles_.make({.request = request_to(how),
                   .place = {node},
                   .follow_up = reads_ahead ? plan_read_ahead(node, how.handle) : nullptr},
                  [this, node, how, then = std::move(then)](const Result<Answer>& answer) {
                      then(take_opened(node, how, answer));
                  });
}

void Tree::create(const Spelled& name, fs::Rights rights, std::uint64_t flags,
                  const protocol::Creation& made, Then<Created> then) {
    const Ask::Open how{handles_.new_handle(), rights, flags | protocol::open_create, made};
    handles_.make({request_to(how), name.place_to_fill()},
                  [this, name, how, then = std::move(then)](const Result<Answer>& answer) {
                      const Result<Entry> entry =
                          answer ? take_made(name, protocol::kind_file, *answer)
                                 : fail(answer.error());
                      if (!entry) {
                          close_after(how, entry.error());
                          return then(fail(entry.error()));
                      }
                      count_change(*entry->node); // it may have been there, and been cut
                      then(Created{*entry, adopt(entry->node, how.handle, how.rights)});
                  });
}

// The stack's flush ends in the disk's, which covers what was written under leases too.
void Tree::flush(const OpenFile& file, Then<> then) {
    if (file.handle == 0) {
        return then({});
    }
    call({Request::of(Ask::Flush{}, Effect::flush, {file.handle})}, std::move(then));
}

void Tree::finish_writing(const OpenFile& file, Then<> then) {
    if (!fs::includes(file.rights, protocol::right_write) || parts_.backlog.is_whole()) {
        return then({});
    }
    if (parts_.gateway.is_closed()) { // nobody is left to store the rest
        return then(parts_.backlog.is_synced() ? Result<>() : fail(EIO));
    }
    if (parts_.openers.are_held()) {
        return then({});
    }
    settle(std::move(then));
}

// The last close of a removed file frees its space.
void Tree::close(OpenFile& file) {
    if (--file.users == 0) {
        std::erase(file.node->open_files, &file);
        std::erase_if(ahead_, [&](const auto& ahead) { return ahead->handle == file.handle; });
        close_handle(file.handle,
                     file.node->is_removed() ? Effect::last_bookkeeping : Effect::none);
    }
}

// Nobody waits for this. The next flush, or the gateway's stop, reports a loss.
void Tree::close_handle(std::uint64_t handle, Effect effect) {
    if (handle != 0) {
        parts_.gateway.send(Request::of(Ask::Close{}, effect, {handle}));
    }
}

} // namespace proxy
