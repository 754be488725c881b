#include "libfs/layer/tree.h"

#include <algorithm>

#include "libfs/common/letter_case.h"
#include "libfs/common/path.h"
#include "libfs/server/object.h"

namespace layer {

using fs::Error;
using fs::fail;
using fs::Result;

namespace {

bool is_exact() {
    return (detail::features_of(0) & detail::spelling_features) == 0;
}

// A layer below may have sent the name to another directory, where it has another.
std::string_view stored_name(const fs::Found& found, const Place& directory,
                             std::string_view typed) {
    return fs::parent_path(found.canonical) == directory.path() ? fs::base_name(found.canonical)
                                                                : typed;
}

bool hides(Error error) {
    return error == Error::not_found || error == Error::access_denied;
}

} // namespace

bool detail::is_same_name(std::string_view one, std::string_view other) {
    return one == other || ((features_of(0) & protocol::volume_ignores_case) != 0 &&
                            fs::fold_case(one) == fs::fold_case(other));
}

Result<Place> Tree::ask(std::string_view path, const Place& usual, Use use) const {
    const auto pass = [&](Redirect&) { return usual; };
    return hooks_.run(Redirect{{app_, path, pass}, use});
}

// A merged directory has the identity of its last part, which stays when another is made above it.
Result<void> Tree::gather(Step& directory) const {
    std::vector<Place> merged;
    const auto pass = [](AddNames&) { return Result<void>(); };
    directory.added.clear();
    TRY(hooks_.run(AddNames{{app_, directory.path, pass}, directory.added, merged}));
    std::erase_if(directory.added, [](std::string_view name) {
        return name.empty() || name.contains('/') || !fs::is_plain_path(name);
    });
    directory.sources = {directory.place};
    for (const Place& each : merged) {
        const fs::Found found = each == directory.place ? fs::Found{} : TRY(each.find());
        if (found.attributes.kind == protocol::kind_directory && !each.is_made_up()) {
            directory.sources.emplace_back(each.server(), found.canonical);
            directory.attributes.identity = found.attributes.identity;
            directory.attributes.generation = found.attributes.generation;
        }
    }
    return {};
}

// `known` is what lies at the usual place, if that has just been asked.
Result<void> Tree::settle(Step& step, Use use, const fs::Found* known) const {
    step.place = TRY(ask(step.path, step.usual, use));
    const fs::Found found =
        known != nullptr && step.place == step.usual ? *known : TRY(step.place.find());
    step.attributes = found.attributes;
    if (!step.place.is_made_up()) {
        step.place = {step.place.server(), found.canonical};
    } else if (step.exists()) {
        step.attributes.identity =
            fs::first_identity() | fs::file_number(detail::hash_of(step.path)) | 1;
    }
    return step.is(protocol::kind_directory) ? gather(step) : Result<void>();
}

// If the layer also shows the place under its own path, that is the file's one spelling, by which
// this layer's handlers and the layers above judge it.
Step Tree::unalias(Step step) const {
    if (!sees_aliases_ || step.place.is_made_up() || step.place == step.usual ||
        step.place.path() == step.path) {
        return step;
    }
    Tree plain = *this;
    plain.sees_aliases_ = false;
    auto own = plain.walk(step.place.path());
    if (!own || own->place != step.place) {
        return step;
    }
    own->name = std::move(step.name);
    return *std::move(own);
}

Result<Step> Tree::child(const Step& directory, std::string_view typed) const {
    const auto spelled = [&](std::string_view name, const fs::Found* known) -> Result<Step> {
        if (detail::is_same_name(name, detail::partial_name())) {
            return fail(Error::access_denied);
        }
        Step step{fs::join_paths(directory.path, name), std::string(name), directory.place / name};
        TRY(settle(step, Use::look, known));
        return unalias(std::move(step));
    };
    const fs::Found own = TRY((directory.place / typed).find());
    std::string name(stored_name(own, directory.place, typed));
    bool is_stored = own.attributes.kind != protocol::kind_absent;
    const fs::Found* known = &own;
    for (std::size_t index = 1; index < directory.sources.size() && !is_stored && !is_exact();
         ++index) {
        const fs::Found found = TRY((directory.sources[index] / typed).find());
        if (found.attributes.kind != protocol::kind_absent) {
            name = stored_name(found, directory.sources[index], typed);
            is_stored = true;
            known = nullptr;
        }
    }
    for (const std::string& added : directory.added) {
        if (detail::is_same_name(added, name)) {
            return spelled(added, added == name ? known : nullptr);
        }
    }
    Step step = TRY(spelled(name, known));
    // A stored name that the layer doesn't show has no say in how a new one is spelled.
    if (is_stored && !step.exists() && name != typed) {
        if (auto fresh = spelled(typed, nullptr); fresh && !fresh->exists()) {
            return fresh;
        }
    }
    return step;
}

Result<Step> Tree::walk(Step from, std::string_view& path) const {
    while (!path.empty()) {
        if (!from.is(protocol::kind_directory)) {
            return fail(from.is(protocol::kind_symbolic_link) ? Error::meets_link
                        : from.exists()                       ? Error::not_directory
                                                              : Error::not_found);
        }
        from = TRY(child(from, fs::take_name(path)));
    }
    return from;
}

Result<Step> Tree::walk(std::string_view path) const {
    Step root{"/"};
    TRY(settle(root, Use::look, nullptr));
    path.remove_prefix(1);
    return walk(std::move(root), path);
}

Result<void> Tree::prepare(Step& step, Use use) const {
    TRY(settle(step, use, nullptr));
    if (step.place.is_made_up()) {
        return fail(Error::read_only);
    }
    const bool is_taken = !step.exists() && fs::is_read_only(step.attributes); // see Place::find()
    return is_taken ? fail(Error::already_exists) : Result<void>();
}

Result<void> Tree::for_each_candidate(const Step& directory, const Visitor& visit) {
    bool goes_on = true;
    for (auto name = directory.added.begin(); goes_on && name != directory.added.end(); ++name) {
        goes_on = TRY(visit(*name));
    }
    for (auto each = directory.sources.begin(); goes_on && each != directory.sources.end();
         ++each) {
        TRY(each->for_each_name([&](std::string_view name, const fs::Attributes&) -> Result<bool> {
            goes_on = TRY(visit(name));
            return goes_on;
        }));
    }
    return {};
}

Result<std::optional<Step>> Tree::entry(const Step& directory, std::string_view name) const {
    auto step = child(directory, name);
    if (!step && !hides(step.error())) {
        return fail(step.error());
    }
    return step && step->exists() && step->name == name ? std::optional(*std::move(step))
                                                        : std::nullopt;
}

// What a server below denies the app is there all the same.
Result<bool> Tree::is_empty(const Step& directory) const {
    bool empty = true;
    TRY(for_each_candidate(directory, [&](std::string_view name) -> Result<bool> {
        const auto step = child(directory, name);
        empty = step ? !step->exists()
                     : step.error() == Error::not_found || name == detail::partial_name();
        return empty;
    }));
    return empty;
}

Result<void> Tree::check_move_of_contents(const Step& from, const Step& to) const {
    std::vector<std::string> directories{""};
    while (!directories.empty()) {
        const std::string inner = std::move(directories.back());
        directories.pop_back();
        Step directory{.path = fs::join_paths(from.path, inner), .place = from.place / inner};
        TRY(gather(directory));
        if (directory.sources.size() != 1 || !directory.added.empty()) {
            return fail(Error::cross_device);
        }
        TRY(directory.place.for_each_name(
            [&](std::string_view name, const fs::Attributes& attributes) -> Result<bool> {
                std::string beneath = fs::join_paths(inner, name);
                for (const Step* top : {&from, &to}) {
                    const Place usual = top->place / beneath;
                    const auto place = ask(fs::join_paths(top->path, beneath), usual, Use::look);
                    if (place != usual) {
                        return fail(place ? Error::cross_device : Error::access_denied);
                    }
                }
                if (attributes.kind == protocol::kind_directory) {
                    directories.push_back(std::move(beneath));
                }
                return true;
            }));
    }
    return {};
}

} // namespace layer
