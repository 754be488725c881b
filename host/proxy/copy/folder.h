// The host's folder that `get` fills. All that it is given comes from the guest, and may be a lie.
//
// Every call names one name in a directory that is open, and follows no link. Nothing that exists
// is written to: a copy is made under a name of its own, and is renamed when it is whole. So
// neither a symbolic nor a hard link leads a change elsewhere, and a failure spares the old file.
#pragma once

#include "host/proxy/copy/loss.h"

namespace proxy::copy {

struct Metadata {
    fs::Attributes attributes;
    std::vector<Extended> extended;
};

[[nodiscard]] inline bool has_mode(const fs::Attributes& attributes) {
    return (attributes.known & protocol::field_mode) != 0;
}

// Anything but a directory, until it is whole. Unless it is placed, it is removed.
class Draft {
public:
    explicit Draft(const Descriptor& directory) : directory_(directory.get()) {}
    Draft(const Draft&) = delete;
    Draft& operator=(const Draft&) = delete;
    ~Draft();

    // One of these comes first. `target` is for a symbolic link.
    [[nodiscard]] Tried<> make(const fs::Attributes& attributes, const std::string& target = {});
    // Of what `path` leads to from `top`, if that is still `inode`.
    [[nodiscard]] bool make_link(const Descriptor& top, const std::string& path, Inode inode);

    [[nodiscard]] Tried<> write(fs::Offset offset, fs::ConstBytes data) const;
    [[nodiscard]] Tried<> resize(fs::Offset size) const;
    [[nodiscard]] const Descriptor& file() const { return file_; }

private:
    friend class Folder;

    int directory_;
    std::string name_ = draft_name();
    bool exists_ = false;
    bool is_written_ = false; // else `file_` can't be used for I/O
    Descriptor file_;
};

class Folder {
public:
    explicit Folder(const std::set<Inode>& images) : images_(images) {}

    // The user has named it, so it may be a link. Making it gives false if it was there.
    [[nodiscard]] static Tried<bool> make(const std::string& path,
                                          const fs::Attributes& attributes);
    [[nodiscard]] static Tried<Descriptor> open(const std::string& path);

    // Makes it if it is missing. One with a mode of its own is private until it is described.
    [[nodiscard]] static Tried<Descriptor> enter(const Descriptor& parent, const std::string& name,
                                                 const fs::Attributes& attributes);

    // Gives it all that the user may. After a failure it still gets the rest.
    [[nodiscard]] static Tried<> describe(const Descriptor& file, const Metadata& metadata);

    // It replaces no directory, no image, and nothing that was placed before.
    [[nodiscard]] Tried<Inode> place(Draft& draft, const std::string& name);

private:
    const std::set<Inode>& images_;
    std::set<Inode> placed_;
};

} // namespace proxy::copy
