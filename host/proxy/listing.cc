// Reading directories. Every entry comes with its attributes, so `ls -l` asks nothing more.
#include "host/proxy/file_system.h"

namespace proxy {
namespace {

constexpr off_t dot_entries = 2;

Result<std::deque<Listed>> parse_listing(const Answer& answer) {
    if (answer.value > answer.bytes.size() / sizeof(protocol::Entry)) {
        return fail(EIO);
    }
    const std::span entries(reinterpret_cast<const protocol::Entry*>(answer.bytes.data()),
                            answer.value);
    fs::ConstBytes names = answer.bytes.subspan(entries.size_bytes());
    std::deque<Listed> listing;
    for (const protocol::Entry& shared : entries) {
        const protocol::Entry entry = channel::snapshot(shared);
        if (entry.name_length > names.size()) {
            return fail(EIO);
        }
        std::string name(reinterpret_cast<const char*>(names.data()), entry.name_length);
        names = names.subspan(entry.name_length);
        if (!is_valid_name(name) || !is_plausible(entry.attributes) ||
            entry.attributes.kind == protocol::kind_absent) {
            return fail(EIO);
        }
        listing.push_back({std::move(name), entry.attributes, entry.next});
    }
    return listing;
}

// One reply to the kernel.
class Page {
public:
    Page(fuse_req_t request, std::size_t size, off_t offset)
        : request_(request), size_(size), offset_(offset) {}

    [[nodiscard]] std::size_t index() const { return std::max(offset_, dot_entries) - dot_entries; }

    // Gives as many of the directory's unread entries as fit.
    void reply(FileSystem& system, OpenFile& directory) {
        add_dots(*directory.node);
        while (!directory.unread.empty() && fits(directory.unread.front().name)) {
            const Listed& listed = directory.unread.front();
            const Place place{directory.node, listed.name};
            fuse_entry_param entry = enter(system, place, listed.name, listed.attributes).value();
            entry.attr_timeout = system.node(entry.ino)->outdated ? 0 : entry.attr_timeout;
            add(listed.name, entry);
            directory.positions.resize(std::max(directory.positions.size(), index() + 1));
            directory.positions[index()] = listed.next;
            directory.unread.pop_front();
        }
        directory.unread_index = index();
        fuse_reply_buf(request_, bytes_.data(), bytes_.size());
    }

private:
    void add_dots(const Node& node) {
        while (offset_ < dot_entries) {
            fuse_entry_param entry{};
            entry.attr.st_mode = S_IFDIR;
            entry.attr.st_ino = offset_ == 0 || node.parent == nullptr ? node.id : node.parent->id;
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
    FileSystem& system = FileSystem::of(request);
    const auto directory = system.file(*info);
    Page page(request, size, offset);
    if (offset < 0 || page.index() >= directory->positions.size()) {
        return void(fuse_reply_err(request, EINVAL));
    }
    // After any change, what was kept could give the kernel a size or a name that is no more.
    if (!directory->unread.empty() && directory->unread_index == page.index() &&
        directory->unread_as_of == system.changes) {
        return page.reply(system, *directory);
    }
    const Call call{{.operation = protocol::gateway_list,
                     .file = directory->number,
                     .offset = directory->positions[page.index()]}};
    system.ask(request, call, [=, &system](const Answer& answer) mutable -> Result<> {
        auto listing = parse_listing(answer);
        if (!listing) {
            system.journal.report("the guest gave an impossible directory listing");
            return fail(listing.error());
        }
        directory->unread = *std::move(listing);
        directory->unread_as_of = system.changes;
        page.reply(system, *directory);
        return {};
    });
}

} // namespace

void add_listing_operations(fuse_lowlevel_ops& operations) {
    operations.readdirplus = on_list;
}

} // namespace proxy
