// Reading directories. Every entry comes with its attributes, so `ls -l` asks nothing more.
#include "host/proxy/tree/tree.h"

namespace proxy {
namespace {

Result<std::deque<Listed>> parse_listing(const Ask::List& list) {
    std::string_view names(list.names.data(), list.names.size());
    std::deque<Listed> listing;
    for (const protocol::Entry& entry : list.found) {
        const std::string_view name = names.substr(0, entry.name_length);
        names.remove_prefix(name.size());
        if (name.size() != entry.name_length || !is_valid_name(name) ||
            !is_plausible(entry.attributes) || entry.attributes.kind == protocol::kind_absent) {
            return fail(EIO);
        }
        listing.push_back({std::string(name), entry.attributes, entry.next});
    }
    return listing;
}

} // namespace

void Tree::list(const FilePointer& directory, std::size_t index, Then<> then) {
    if (index >= directory->positions.size()) {
        return then(fail(EINVAL));
    }
    // After any change, what was kept could give a size or a name that is no more.
    const bool is_kept = directory->unread.empty() ? directory->ends_with_unread && index != 0
                                                   : directory->unread_as_of == changes_;
    if (directory->handle == 0 || (is_kept && directory->unread_index == index)) {
        return then({});
    }
    // The proxy's own writes can come after the guest has listed a file, and before its answer.
    const Ask::List list{directory->positions[index]};
    call({Request::of(list, Effect::none, {directory->handle})}, std::move(then),
         [this, directory, index, as_of = changes_](const Answer& answer) -> Result<> {
             const auto told = answer.as<Ask::List>();
             auto listing = told ? parse_listing(*told) : fail(told.error());
             if (!listing) {
                 parts_.journal.report("the guest gave an impossible directory listing");
                 return fail(listing.error());
             }
             directory->unread = *std::move(listing);
             directory->ends_with_unread = told->ends != 0;
             directory->unread_index = index;
             directory->unread_as_of = as_of;
             return {};
         });
}

Listed Tree::skip_entry(OpenFile& directory) {
    Listed listed = std::move(directory.unread.front());
    directory.unread.pop_front();
    const std::size_t next = ++directory.unread_index;
    directory.positions.resize(std::max(directory.positions.size(), next + 1));
    directory.positions[next] = listed.next;
    return listed;
}

Entry Tree::take_entry(OpenFile& directory) {
    const Listed listed = skip_entry(directory);
    return enter(directory.node, listed.name, listed.attributes);
}

} // namespace proxy
