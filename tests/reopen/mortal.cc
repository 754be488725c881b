// A layer that ends a server at the worst moment. What it does depends on the path:
//
//     /after.SERVER.*    kills SERVER once the change is made, before anybody has heard so
//     /before.SERVER.*   kills SERVER in place of making the change
//     /losing.*          dies with unsynced state once the change is made
//     /poison            crashes at every lookup
//     /secret            can't be opened while /forbidden exists
#include <protocol/puppet.h>
#include <task/restart.h>
#include <task/stack.h>

#include <cstdlib>

#include "libfs/layer/layer.h"

namespace {

void kill(std::string_view server) {
    if (!protocol::Puppet::Client{task::find("puppet").value()}.kill(server)) {
        std::abort();
    }
}

void kill_if(std::string_view path, std::string_view prefix) {
    if (path.starts_with(prefix) && !fs::Token::serving_retry()) {
        path.remove_prefix(prefix.size());
        kill(path.substr(0, path.find('.')));
    }
}

template <typename Call>
typename Call::Result perform(Call& call, std::string_view path) {
    kill_if(path, "/before.");
    auto result = call.pass();
    kill_if(path, "/after.");
    if (path.starts_with("/losing.")) {
        task::set_unsynced(true);
        kill(task::name());
    }
    return result;
}

} // namespace

int main() {
    const fs::Handle* root = nullptr;
    layer::serve(
        [&](layer::Start& start) {
            root = &start.below;
            return start.pass();
        },
        [&](layer::Open& open) -> layer::Open::Result {
            if (open.path == "/secret" && TRY(root->status("forbidden")).kind != 0) {
                return fs::fail(fs::Error::access_denied);
            }
            const bool exclusive = (open.flags & protocol::open_exclusive) != 0;
            return exclusive ? perform(open, open.path) : open.pass();
        },
        [](layer::Lookup& lookup) {
            if (lookup.path == "/poison") {
                std::abort();
            }
            return lookup.pass();
        },
        [](layer::Write& write) { return perform(write, write.path); },
        [](layer::MakeDirectory& make) { return perform(make, make.path); },
        [](layer::Remove& remove) { return perform(remove, remove.path); },
        [](layer::Rename& rename) { return perform(rename, rename.new_path); });
}
