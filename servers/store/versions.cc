// Adding and removing versions.
#include "servers/store/layout/inode.h"
#include "servers/store/store.h"

namespace store {

Result<void> Store::plant_root(const Version& branch) {
    const volume::Time now = mount_.environment.now();
    const Inode inode{.object = root_directory,
                      .kind = protocol::kind_directory,
                      .flags = Inode::stands_alone,
                      .mode = 0755,
                      .modified = now,
                      .accessed = now,
                      .created = now,
                      .changed = now,
                      .links = 2};
    note_manifest_changed();
    return records_.put({{root_directory, field::inode}, branch.stamp}, bytes_of(inode), no_stamp);
}

Result<void> Store::begin_changing_versions() {
    TRY(begin_change(true));
    return health().vital(write_back());
}

void Store::remove_version(std::string_view name) {
    if (lineage_.find(name) != nullptr) {
        records_.add_sweeps(lineage_.remove(name));
        mount_.environment.commit_soon();
    }
}

} // namespace store
