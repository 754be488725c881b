// The access server: a layer that judges names by rules, and leaves the data path once a file is
// open. gate.h has the judging; this file ties it to libfs.
#include <task/task.h>

#include "libfs/common/path.h"
#include "libfs/server/forwarder.h"
#include "servers/access/gate.h"
#include "servers/access/questions.h"
#include "servers/access/rules.h"

namespace acl {
namespace {

using fs::Error;
using fs::fail;
using fs::Result;

// A file's rights were settled when it was opened, so it only forwards.
class File : public fs::Passage {
public:
    File(std::shared_ptr<const Gate> gate, Gate::Passed&& passed, bool bypass)
        : Passage(std::move(passed.opened.handle), bypass), gate_(std::move(gate)),
          ticket_(gate_->open_paths(), gate_->app(), std::move(passed.path),
                  passed.opened.attributes.kind == protocol::kind_file, passed.exclusive) {}

    Result<std::string> path_to_show() override { return path(); }

protected:
    [[nodiscard]] const std::shared_ptr<const Gate>& gate() const { return gate_; }
    [[nodiscard]] const std::string& path() const { return ticket_.path(); }

private:
    std::shared_ptr<const Gate> gate_;
    OpenPaths::Ticket ticket_;
};

// A directory's capability has all of its parent's rights, so each use is judged. Names are
// resolved from the root, which keeps the verdict true even if a client below moves the directory.
class Directory final : public File {
public:
    Directory(std::shared_ptr<const Gate> gate, Gate::Passed&& passed, bool bypass)
        : Directory(passed.opened.attributes, std::move(gate), std::move(passed), bypass) {}

    Result<fs::Opened> open(std::string_view name, fs::Rights rights,
                            std::uint64_t flags) override {
        return path().empty() ? open_from_root(name, rights, flags)
                              : open_from_root(TRY(full(name)), rights, flags);
    }

    Result<fs::Attributes> status(std::string_view name) override {
        if (path().empty()) {
            return gate()->status(name);
        }
        return name.empty() ? attributes() : gate()->status(TRY(full(name)));
    }

    Result<fs::Found> lookup(std::string_view name) override {
        fs::Found found = TRY(gate()->lookup(TRY(full(name))));
        if (!fs::is_within(found.canonical, path())) {
            return fail(Error::not_found);
        }
        found.canonical.erase(0, found.canonical.size() -
                                     fs::relative_path(found.canonical, path()).size());
        return found;
    }

    Result<void> list(std::uint64_t position, fs::Listing& listing) override {
        return gate()->judge(path()).read ? File::list(position, listing)
                                          : fail(Error::access_denied);
    }

    Result<void> set_times(std::int64_t accessed, std::int64_t modified) override {
        return gate()->judge(path()).write ? File::set_times(accessed, modified)
                                           : fail(Error::access_denied);
    }

    Result<void> make_directory(std::string_view name) override {
        return gate()->make_directory(TRY(full(name)));
    }

    Result<void> remove(std::string_view name, std::uint64_t kind) override {
        return gate()->remove(TRY(full(name)), kind);
    }

    Result<void> rename(std::string_view name, fs::Object& new_directory,
                        std::string_view new_name) override {
        return gate()->rename(TRY(full(name)),
                              TRY(static_cast<Directory&>(new_directory).full(new_name)));
    }

    [[nodiscard]] bool takes_open_marks() const override { return bypass(); }

    Result<fs::Entering> enter(std::string_view name, fs::Terms& terms) override {
        return bypass() ? gate()->enter(TRY(full(name)), terms) : fail(Error::not_supported);
    }

    Result<void> perform(fs::Call& call, fs::Object& new_directory) override {
        if (call.path.empty()) {
            const Verdict verdict =
                call.is_on_volume() ? gate()->judge_all() : gate()->judge(path());
            const fs::Rights rights =
                (verdict.read ? fs::read_rights : 0) | (verdict.write ? fs::write_rights : 0);
            return call.is_allowed_by(rights) ? File::perform(call, new_directory)
                                              : fail(Error::access_denied);
        }
        const std::string new_path =
            call.new_path.empty() ? ""
                                  : TRY(static_cast<Directory&>(new_directory).full(call.new_path));
        TRY(gate()->perform(call.at(TRY(full(call.path)), new_path)));
        if (auto* spell = call.as<fs::call::Spell>()) {
            spell->key = fs::beneath(spell->key, path());
        }
        return {};
    }

private:
    Directory(const fs::Attributes& own, std::shared_ptr<const Gate> gate, Gate::Passed&& passed,
              bool bypass)
        : File(std::move(gate), std::move(passed), bypass), identity_(own.identity),
          generation_(own.generation) {}

    Result<fs::Opened> open_from_root(std::string_view from_root, fs::Rights rights,
                                      std::uint64_t flags) {
        if (gate()->is_free(rights, flags) && (flags & protocol::open_directory) == 0) {
            auto file = std::make_shared<fs::Passage>(bypass());
            const auto attributes = file->below().open_in(
                gate()->root(), from_root, rights | protocol::right_attributes, flags);
            if (!attributes) {
                return fail(attributes.error());
            }
            // A directory needs its canonical path, and opening it has changed nothing.
            if (attributes->kind != protocol::kind_directory) {
                return Result<fs::Opened>(std::in_place, std::move(file), *attributes);
            }
        }
        return open_judged(from_root, rights, flags);
    }

    [[gnu::noinline]] Result<fs::Opened> open_judged(std::string_view from_root, fs::Rights rights,
                                                     std::uint64_t flags) {
        Gate::Passed passed = TRY(gate()->open(from_root, rights, flags));
        const fs::Attributes attributes = passed.opened.attributes;
        if (attributes.kind == protocol::kind_directory) {
            return fs::Opened{std::make_shared<Directory>(gate(), std::move(passed), bypass()),
                              attributes};
        }
        return fs::Opened{std::make_shared<File>(gate(), std::move(passed), bypass()), attributes};
    }

    // Once the directory has been removed, or moved behind this server, its path is another's.
    [[nodiscard]] Result<std::string> full(std::string_view name) const {
        if (!path().empty()) {
            const Result<fs::Attributes> there = gate()->root().status(path());
            if (!there && there.error() != Error::not_directory &&
                there.error() != Error::meets_link) {
                return fail(there.error());
            }
            if (!there || there->identity != identity_ || there->generation != generation_) {
                return fail(Error::not_found);
            }
        }
        return fs::join_paths(path(), name);
    }

    std::uint64_t identity_;
    std::uint64_t generation_;
};

class Access final : public fs::Service {
public:
    explicit Access(fs::Options options) : options_(std::move(options)) {}

    Result<void> start(std::vector<fs::Handle> below) override {
        if (below.size() != 1 || TRY(below[0].attributes()).kind != protocol::kind_directory) {
            task::report("must be on one directory tree");
            return fail(Error::not_directory);
        }
        spelling_ = TRY(fs::Spelling::of(below[0]));
        rules_ = TRY(read_rules(options_, Names(std::move(below[0]), spelling_)));
        return {};
    }

    [[nodiscard]] bool per_app() const override { return true; }

    Result<std::shared_ptr<fs::Object>> connect(std::string_view label,
                                                std::vector<fs::Handle> below) override {
        Gate::Passed root{TRY(below.at(0).open("", protocol::right_attributes)), "", false};
        auto gate = std::make_shared<const Gate>(
            label, rules_, Names(std::move(below[0]), spelling_), open_paths_);
        return std::make_shared<Directory>(std::move(gate), std::move(root),
                                           options_.flag("bypass", true));
    }

private:
    fs::Options options_;
    fs::Spelling spelling_;
    std::vector<Rule> rules_;
    OpenPaths open_paths_;
};

} // namespace
} // namespace acl

int main(int argc, char** argv) {
    fs::Options options(argc, argv);
    if (acl::answer_questions(options)) {
        return 0;
    }
    acl::Access access(std::move(options));
    fs::serve(access);
}
