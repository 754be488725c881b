// Reading directories. The kernel's offsets count entries, of which the first two are "." and "..".
#include "host/proxy/fuse/face.h"

namespace proxy {
namespace {

constexpr off_t dot_entries = 2;

// One reply to the kernel.
class Page {
public:
    Page(fuse_req_t request, std::size_t size, off_t offset)
        : request_(request), size_(size), offset_(offset) {}

    [[nodiscard]] std::size_t index() const { return std::max(offset_, dot_entries) - dot_entries; }

    // Gives as many of the directory's unread entries as fit.
    void reply(Face& face, OpenFile& directory) {
        add_dots(face, *directory.node);
        while (!directory.unread.empty() && fits(directory.unread.front().name)) {
            const Entry listed = face.tree.take_entry(directory);
            fuse_entry_param entry = give_entry(face, listed, listed.name);
            entry.attr_timeout = listed.node->is_current() ? entry.attr_timeout : 0;
            add(listed.name, entry);
        }
        fuse_reply_buf(request_, bytes_.data(), bytes_.size());
    }

private:
    void add_dots(const Face& face, const Node& node) {
        while (offset_ < dot_entries) {
            fuse_entry_param entry{};
            entry.attr.st_mode = S_IFDIR;
            entry.attr.st_ino = inode_number(
                face, offset_ == 0 || node.parent() == nullptr ? node : *node.parent());
            add(offset_ == 0 ? "." : "..", entry);
        }
    }

    [[nodiscard]] std::size_t size_of(const std::string& name) const {
        return fuse_add_direntry_plus(request_, nullptr, 0, name.c_str(), nullptr, 0);
    }

    [[nodiscard]] bool fits(const std::string& name) const {
        return bytes_.size() + size_of(name) <= size_;
    }

    void add(const std::string& name, const fuse_entry_param& entry) {
        const std::size_t start = bytes_.size();
        bytes_.resize(start + size_of(name));
        fuse_add_direntry_plus(request_, &bytes_[start], bytes_.size() - start, name.c_str(),
                               &entry, ++offset_);
    }

    fuse_req_t request_;
    std::size_t size_;
    off_t offset_;
    std::vector<char> bytes_;
};

void on_list(fuse_req_t request, fuse_ino_t /*id*/, std::size_t size, off_t offset,
             fuse_file_info* info) {
    if (offset < 0) {
        return refuse(request, EINVAL);
    }
    Face& face = Face::of(request);
    const FilePointer directory = face.file(info);
    Page page(request, size, offset);
    face.tree.list(directory, page.index(), [=, &face](const Result<>& listed) mutable {
        listed ? page.reply(face, *directory) : refuse(request, listed.error());
    });
}

} // namespace

void add_listing_operations(fuse_lowlevel_ops& operations) {
    operations.readdirplus = on_list;
}

} // namespace proxy
