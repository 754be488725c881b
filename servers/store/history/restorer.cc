#include "servers/store/history/restorer.h"

#include <ranges>
#include <set>

#include "libfs/common/path.h"
#include "libfs/volume/volume.h"
#include "servers/store/history/ancestry.h"
#include "servers/store/history/comparer.h"

namespace store {
namespace {

struct Step {
    std::string path; // plain
    std::optional<Inode> present;
    std::optional<Inode> wanted;
};

// For a file of the old version that has several names, a plain path that is already as it was.
using FirstNames = std::map<Object, std::string>;

class Restorer {
public:
    Restorer(volume::Volume& volume, Tree& tree, OpenVersion& home, Branch& old, FirstNames kept)
        : volume_(volume), tree_(tree), home_(home), top_(*home.root), old_(old),
          first_names_(std::move(kept)) {}

    // A directory stays if there are unversioned files in it.
    Result<void> remove(const Step& step) {
        const bool is_directory = step.present->kind == protocol::kind_directory;
        const Result<void> removed = volume_.remove(
            top_, step.path, is_directory ? protocol::kind_directory : protocol::kind_file);
        return removed == fail(Error::not_empty) ? Result<void>() : removed;
    }

    Result<void> bring_back(const Step& step) {
        const File wanted{old_, *step.wanted};
        const auto* const node = static_cast<Node*>(TRY(volume_.place_of(top_, step.path)).node);
        if (wanted.is_directory()) { // Nobody gets in before it has its own mode.
            return node != nullptr && node->is_directory()
                       ? Result<void>()
                       : volume_.make_directory(top_, step.path, private_mode);
        }
        if (node != nullptr && node->is_unversioned) {
            return {};
        }
        if (node != nullptr && node->is_file() && wanted.inode.kind == protocol::kind_file &&
            !node->is_open() && node->inode.links == 1 && wanted.inode.links == 1 &&
            node->object() == wanted.inode.object) {
            const File present{home_.branch, node->inode};
            return fill(step.path, &present, wanted);
        }
        const std::string draft = TRY(free_name_beside(step.path));
        const auto make = [&]() -> Result<void> {
            TRY(make_file(draft, wanted));
            return volume_.rename(top_, draft, top_, step.path);
        };
        const Result<void> made = make();
        if (!made) {
            static_cast<void>(volume_.remove(top_, draft, protocol::kind_file));
        } else if (wanted.inode.links > 1) {
            first_names_.try_emplace(wanted.inode.object, step.path);
        }
        return made;
    }

    Result<void> finish_directory(const Step& step) {
        return fill(step.path, nullptr, {old_, *step.wanted});
    }

private:
    static constexpr protocol::Creation private_mode{.given = protocol::field_mode, .mode = 0700};

    Result<std::string> free_name_beside(std::string_view path) {
        for (unsigned number = 0;; ++number) {
            std::string draft =
                fs::join_paths(fs::parent_path(path), ".restoring-" + std::to_string(number));
            if (TRY(volume_.place_of(top_, draft)).node == nullptr && draft != path) {
                return draft;
            }
        }
    }

    Result<void> make_file(const std::string& path, const File& wanted) {
        if (const auto first = first_names_.find(wanted.inode.object);
            first != first_names_.end()) {
            return volume_.link(top_, first->second, top_, path);
        }
        if (wanted.inode.kind == protocol::kind_file) {
            volume_.close(*TRY(volume_.open(top_, path, 0, protocol::open_create, private_mode)));
        } else {
            TRY(volume_.make_node(top_, path, wanted.inode.kind, wanted.inode.device,
                                  TRY(wanted.target()), private_mode));
        }
        return fill(path, nullptr, wanted);
    }

    Result<void> fill(std::string_view path, const File* present, const File& wanted) {
        const bool is_file = wanted.inode.kind == protocol::kind_file;
        volume::Node& node =
            *TRY(volume_.open(top_, path, is_file ? fs::write_rights : 0, protocol::open_itself));
        const auto change = [&]() -> Result<void> {
            TRY(is_file ? copy_bytes(node, present, wanted) : Result<void>());
            return copy_attributes(node, wanted);
        };
        const Result<void> changed = change();
        volume_.close(node);
        return changed;
    }

    Result<void> copy_bytes(volume::Node& node, const File* present, const File& wanted) {
        TRY(volume_.resize(node, wanted.inode.size));
        if (present != nullptr) { // It may get back a size and a time that a cache has seen.
            tree_.renew(own(node));
        }
        return visit_patches(
            present, wanted, [&](fs::Extent range, std::string_view bytes) -> Result<bool> {
                if (bytes.empty()) {
                    TRY(volume_.punch(node, range));
                } else if (TRY(volume_.write(node, range.offset, std::as_bytes(std::span(bytes)),
                                             tree_.store().device())) != bytes.size()) {
                    return fail(Error::no_space);
                }
                return true;
            });
    }

    // A new owner clears the set-ID bits, and an ACL sets the mode, so the mode comes after both.
    Result<void> copy_attributes(volume::Node& node, const File& wanted) {
        const Inode& inode = wanted.inode;
        const fs::Attributes values{.mode = inode.mode, .owner = inode.owner, .group = inode.group};
        TRY(volume_.set_attributes(node, protocol::field_owner | protocol::field_group, values));
        const File::Extended extended = TRY(wanted.extended());
        for (const auto& [name, value] : TRY(File{home_.branch, own(node).inode}.extended())) {
            TRY(extended.contains(name) ? Result<void>() : volume_.remove_extended(node, name));
        }
        for (const auto& [name, value] : extended) {
            TRY(volume_.set_extended(node, name, value, 0));
        }
        TRY(node.is_link() ? Result<void>()
                           : volume_.set_attributes(node, protocol::field_mode, values));
        return volume_.set_times(node, inode.accessed, inode.modified);
    }

    volume::Volume& volume_;
    Tree& tree_;
    OpenVersion& home_;
    Node& top_;
    Branch& old_;
    FirstNames first_names_;
};

Result<std::optional<Inode>> inode_at(Branch& branch, std::string_view path) {
    std::optional<Inode> found = TRY(branch.lone_inode(root_directory));
    while (found && !path.empty()) {
        const File directory{branch, *found};
        found = directory.is_directory() ? TRY(directory.find(fs::take_name(path))) : std::nullopt;
    }
    return found;
}

Result<FirstNames> kept_names(Branch& branch, Branch& old, std::span<const Step> steps) {
    FirstNames kept;
    std::set<Object> seen;
    for (const Step& step : steps) {
        if (!step.wanted || !step.wanted->has(Inode::stands_alone) ||
            !seen.insert(step.wanted->object).second) {
            continue;
        }
        const File wanted{old, *step.wanted};
        const Object file = wanted.inode.object;
        for (const Slot place :
             TRY(old.slots({file, field::places_base}, {file, field::chunks_base - 1}, SIZE_MAX))) {
            old.store().environment().note_progress();
            const auto entry = Unpacker(TRY(old.find(place)).value_or(Record{}).value).take<Slot>();
            const std::string path = path_of(TRY(ancestry_of(old, entry, old))).substr(1);
            if (const std::optional<Inode> present = TRY(inode_at(branch, path));
                present && !TRY(differ({branch, *present}, wanted))) {
                kept.emplace(file, path);
                break;
            }
        }
    }
    return kept;
}

Told<std::vector<Step>> plan(Branch& branch, Branch& old, std::string_view path) {
    if (!TRY(inode_at(old, path))) {
        return refuse(Error::not_found,
                      "that version has no " + in_quotes('/' + std::string(path)));
    }
    std::vector<Step> steps;
    Allowance allowance(old.store());
    TRY(compare(branch, old, path, allowance, [&](const Difference& difference) {
        steps.push_back(
            {std::string(difference.path.substr(1)), difference.before, difference.after});
        return allowance.take(sizeof(Step) + difference.path.size());
    }));
    if (!steps.empty() && steps.front().path.size() < path.size() && steps.front().present) {
        return refuse(Error::not_directory,
                      in_quotes('/' + steps.front().path) + " is no longer a directory");
    }
    return steps;
}

} // namespace

Told<> restore(volume::Volume& volume, Tree& tree, OpenVersion& branch, const Version& old,
               std::string_view path) {
    Branch source(tree.store(), old);
    const std::vector<Step> steps = TRY(plan(branch.branch, source, path));
    branch.vacated.clear(); // What comes back is versioned.
    Restorer restorer(volume, tree, branch, source, TRY(kept_names(branch.branch, source, steps)));
    const auto at = [&](const Step& step, const Result<void>& result) -> Told<> {
        tree.store().environment().note_progress();
        if (!result) {
            return refuse(result.error(), "stopped at " + in_quotes('/' + step.path) + ": " +
                                              Refusal(result.error()).why);
        }
        return {};
    };
    for (const Step& step : std::views::reverse(steps)) {
        TRY(step.wanted ? Told<>() : at(step, restorer.remove(step)));
    }
    for (const Step& step : steps) {
        TRY(step.wanted ? at(step, restorer.bring_back(step)) : Told<>());
    }
    for (const Step& step : std::views::reverse(steps)) {
        if (step.wanted && step.wanted->kind == protocol::kind_directory) {
            TRY(at(step, restorer.finish_directory(step)));
        }
    }
    return volume.sync();
}

} // namespace store
