#include "servers/store/mount.h"

#include "servers/store/commands/console.h"

namespace store {
namespace {

// The tree, with its commands and its rights.
class ManagedTree final : public Tree {
public:
    using Tree::Tree;

    Result<void> obey(volume::Volume& volume, fs::Call& call, volume::Node& directory) override {
        return console_.obey(volume, call, own(directory));
    }

    fs::Rights rights_of(std::string_view label, const volume::Node& node,
                         std::string_view path) override {
        const Version* const version = node.joins_trees
                                           ? store().lineage().find(fs::take_name(path))
                                           : &own(node).home->version;
        // Nothing can change a snapshot or the lobby, and the volume gives the better error.
        const std::uint8_t rights =
            version != nullptr ? warden_.rights_to(label, *version) : right::all;
        if ((rights & right::read) == 0) {
            return 0;
        }
        return (rights & right::write) != 0 || !version->is_branch() ? fs::all_rights
                                                                     : fs::read_rights;
    }

private:
    Warden warden_{store()};
    Console console_{*this, warden_};
};

bool clear_last_boot(Tree& tree, bool resets) {
    Keeper keeper(tree);
    Told<> cleared = keeper.drop_leftovers();
    if (cleared && resets) {
        cleared = keeper.reset_all();
    }
    if (!cleared) {
        tree.store().environment().warn("what the last boot left can't be cleared: " +
                                        cleared.error().why);
    }
    return cleared.has_value();
}

// A branch's origin can stand in for it, but may lack the directories of its unversioned files.
bool pretend_to_reset(Tree& tree) {
    Store& store = tree.store();
    const auto has_own = [&](const std::string& name) {
        return store.lineage().find(serving(name, role::own)) != nullptr;
    };
    if (std::ranges::none_of(store.lineage().masters_of(role::origin), has_own)) {
        return false;
    }
    store.set_pretending(true);
    const bool has_reset = clear_last_boot(tree, true);
    store.set_pretending(false);
    return has_reset;
}

// A server that takes over from a dead one is in the same boot, so it resets nothing again.
void begin_boot(Tree& tree, volume::Mount& mount) {
    std::byte& kept = mount.environment.keepsake().front();
    const bool is_new = kept == std::byte{0};
    if (!mount.read_only && !mount.health.damaged() && clear_last_boot(tree, is_new)) {
        kept = std::byte{1};
    }
    if (kept != std::byte{0} ||
        ((mount.read_only || mount.health.damaged()) && pretend_to_reset(tree))) {
        tree.note_resets_done();
    }
}

} // namespace

volume::Mounted mount(volume::Mount& mount) {
    if (mount.format) {
        TRY(Store::format_if_blank(mount));
    }
    auto tree = std::make_unique<ManagedTree>(TRY(Store::open(mount)), mount);
    const std::string_view name = mount.keys.text("branch").value_or("main");
    if (name != "*" && tree->files_of(name) == nullptr) {
        return std::unexpected("this store has no branch or snapshot " + in_quotes(name));
    }
    begin_boot(*tree, mount);
    if (!tree->show(name)) {
        return std::unexpected("the top directory of " + in_quotes(name) + " can't be read");
    }
    mount.environment.renew_rights(has_lists(tree->store().lineage()));
    return tree;
}

} // namespace store
