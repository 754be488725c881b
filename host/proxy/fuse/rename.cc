// Renaming and exchanging names. spellings.h says what a stand-in is.
#include "host/proxy/fuse/face.h"

namespace proxy {
namespace {

// False if the caller is to walk its paths again.
bool admit_move(fuse_req_t request, const Spelled& from, const Spelled& to, bool is_in_stand_in) {
    Spellings& spellings = Face::of(request).spellings;
    const bool uses_stand_in =
        is_in_stand_in || is_other_spelling(from.node().get(), from.asked) ||
        (to.node() != from.node() && is_other_spelling(to.node().get(), to.asked));
    const pid_t thread = thread_of(request);
    return spellings.admit(thread, uses_stand_in && !spellings.walks_again(thread),
                           {to.directory->id, to.asked, to.canonical});
}

void note_arrival(const NodePointer& node, const Spelled& name) {
    if (node != nullptr && !node->is_removed()) {
        note_spelling(*node, name.asked);
    }
}

void move_name(fuse_req_t request, const Spelled& from, const Spelled& to, bool is_in_stand_in) {
    Face& face = Face::of(request);
    const NodePointer moved = from.node();
    const NodePointer replaced = to.node() != moved ? to.node() : nullptr;
    if (replaced != nullptr && from.directory->is_within(*replaced)) { // a stand-in hides that
        return refuse(request, ENOTEMPTY);
    }
    if (!admit_move(request, from, to, is_in_stand_in)) {
        return refuse(request, ESTALE);
    }
    if (replaced != nullptr) {
        keep_for_late_readers(face, replaced);
    }
    face.tree.rename(from, to, [=, &face](const Result<>& renamed) {
        if (renamed && !is_in_stand_in) {
            drop_spelling(*from.directory, from.asked);
        }
        if (renamed && moved != nullptr) {
            note_arrival(moved, to);
            watch_for_git(face, moved, from.canonical, thread_of(request));
        }
        acknowledging(request)(renamed);
    });
}

void swap_names(fuse_req_t request, const Spelled& one, const Spelled& other, bool is_in_stand_in) {
    if (!admit_move(request, one, other, is_in_stand_in)) {
        return refuse(request, ESTALE);
    }
    Face::of(request).tree.exchange(
        one, other, [=, first = one.node(), second = other.node()](const Result<>& swapped) {
            if (swapped) {
                note_arrival(first, other);
                note_arrival(second, one);
            }
            acknowledging(request)(swapped);
        });
}

// For RENAME_NOREPLACE the kernel has made sure that the new name is free, and it holds the
// directory's lock. So a plain rename serves, on every volume.
void on_rename(fuse_req_t request, fuse_ino_t directory, const char* name, fuse_ino_t new_directory,
               const char* new_name, unsigned flags) {
    if ((flags & ~(RENAME_NOREPLACE | RENAME_EXCHANGE)) != 0) {
        return refuse(request, EINVAL);
    }
    const Face& face = Face::of(request);
    const Place new_place{face.node(new_directory), new_name};
    const bool is_in_stand_in =
        Inodes::is_stand_in(directory) || Inodes::is_stand_in(new_directory);
    const auto change = (flags & RENAME_EXCHANGE) != 0 ? swap_names : move_name;
    with_spelling(request, {face.node(directory), name}, [=](const Spelled& from) {
        with_spelling(request, new_place,
                      [=](const Spelled& to) { change(request, from, to, is_in_stand_in); });
    });
}

} // namespace

void add_rename_operations(fuse_lowlevel_ops& operations) {
    operations.rename = on_rename;
}

} // namespace proxy
