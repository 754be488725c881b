// Making calls, and judging what all of them share.
#include "tests/sharing/referee.h"

#include <task/task.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstring>

namespace sharing {
namespace {

constexpr std::size_t steps_kept = 60;
constexpr std::int64_t clock_slack = 10; // FAT rounds down, and the clock may be set back

// These may open the file that they are about, and the manual doesn't say whether they do.
bool may_open(Call call) {
    return call == Call::truncate || call == Call::utimes || call == Call::chmod ||
           call == Call::statvfs;
}

} // namespace

Referee::Referee(Tree tree, int log)
    : tree_(std::move(tree)), started_(task::now() / 1'000'000'000 - clock_slack), log_(log) {}

void Referee::need(bool holds, const std::string& what) const {
    if (holds) {
        return;
    }
    for (const Step& step : steps_) {
        const Request& asked = step.request;
        std::fprintf(stderr, "%s%s: %s(%ld, \"%s\", \"%s\") flags %#lx, %ld at %ld = %ld\n",
                     step.task->app.c_str(), step.task->parent != nullptr ? "'s child" : "",
                     call_names[asked.what], asked.descriptor, step.path.c_str(),
                     step.second_path.c_str(), asked.flags, asked.amount, asked.offset,
                     step.result);
    }
    fail("after the calls above, " + what);
}

void Referee::perform(const Task& task, Call call, Request request, const std::string& path,
                      std::string_view given) {
    static std::array<char, max_data> buffer;
    request.what = std::to_underlying(call);
    if (steps_.size() == steps_kept) {
        steps_.pop_front();
    }
    steps_.push_back({&task, request, path, std::string(call == Call::write ? "" : given), -1});
    // A stub touches each page of its buffer, which is slow under emulation.
    const std::size_t room = call == Call::read ? request.amount : 4096;
    const auto reply =
        Actor::Client{task.thread}.perform(request, path, given, std::span(buffer).first(room));
    need(reply.has_value(), "the actor is gone");
    told_ = reply->told;
    found_ = {reply->found.data(), reply->found.size()};
    steps_.back().result = told_.result;
    ++(told_.result < 0 ? counts_[request.what].refused : counts_[request.what].done);
    read_log();
    if (!logged_opens_.empty() && call != Call::open && call != Call::opendir && !may_open(call)) {
        need(false, "audit saw an open that nobody made: " + logged_opens_[0]);
    }
}

void Referee::perform(const OpenFile& file, Call call, Request request, std::string_view given) {
    request.descriptor = file.number;
    perform(*file.task, call, request, {}, given);
}

void Referee::perform(const Task& task, Call call, const Address& address, Request request,
                      const std::string& second_path) {
    request.descriptor = address.directory ? address.directory->number : AT_FDCWD;
    perform(task, call, request, address.path, {second_path.c_str(), second_path.size() + 1});
}

bool Referee::succeeded(const Errors& errors) const {
    if (errors.all.empty() ? told_.result < 0 : !std::ranges::count(errors.all, -told_.result)) {
        need(false, std::string("the last should have given: ") +
                        (errors.all.empty() ? "success" : std::strerror(errors.all[0])));
    }
    return errors.all.empty();
}

void Referee::read_log() {
    logged_opens_.clear();
    if (log_ < 0) {
        return;
    }
    static std::array<char, 8192> buffer; // enough for a loop of links
    const ssize_t size = ::read(log_, buffer.data(), buffer.size());
    need(size >= 0, "the log can't be read");
    for (std::string_view text(buffer.data(), size); !text.empty();) {
        const std::string_view line = text.substr(0, text.find('\n'));
        text.remove_prefix(std::min(line.size() + 1, text.size()));
        if (line.contains(": read /") || line.contains(": write /")) {
            logged_opens_.emplace_back(line);
        }
    }
}

void Referee::empty_log() {
    need(log_ < 0 || (ftruncate(log_, 0) == 0 && lseek(log_, 0, SEEK_SET) == 0),
         "the log can't be emptied");
}

// An open that meets links is tried once for each, and all but the last try fail.
void Referee::compare_log(const Task& task, const Place& place, int flags) const {
    // Opening the root to change it fails before it reaches a layer.
    const bool writes = (flags & (O_ACCMODE | O_CREAT | O_TRUNC)) != O_RDONLY;
    if (log_ < 0 || (place.node == tree_.root() && writes)) {
        return;
    }
    const std::string start = task.app + (writes ? ": write " : ": read ");
    need(!logged_opens_.empty(), "audit missed the open");
    for (const std::string& line : logged_opens_) {
        const bool opened = told_.result >= 0 && &line == &logged_opens_.back();
        need(opened ? line == start + (place.path.empty() ? "/" : place.path) + ": ok"
                    : line.starts_with(start) && !line.ends_with(": ok"),
             "audit logged " + line);
    }
}

void Referee::compare_status(Node& node) const {
    const auto same = [&](const char* field, std::int64_t found, std::int64_t wanted) {
        if (found != wanted) {
            need(false, std::string(field) + " is " + std::to_string(found) + ", not " +
                            std::to_string(wanted));
        }
    };
    node.inode = node.inode < 0 ? told_.inode : node.inode;
    same("st_ino", told_.inode, node.inode);
    if (&node == tree_.root().get()) {
        return same("the type", told_.mode & S_IFMT, S_IFDIR);
    }
    same("st_mode", told_.mode, node.mode);
    same("st_mtime", told_.modified,
         node.given_time != 0 ? node.given_time : std::max(told_.modified, started_));
    if (!node.is(S_IFDIR)) {
        same("st_size", told_.size, std::int64_t(node.bytes.size()));
        same("st_nlink", told_.links, tree_.is_fat() ? 1 : node.links);
    }
}

void Referee::start(Task& child, std::string_view program) {
    const Actor::Client parent{child.parent->thread};
    for (std::size_t done = 0; done < program.size(); done += max_data) {
        const auto id = parent.load_child(program.substr(done, max_data));
        need(id.has_value(), "a child can't be loaded");
        child.thread = {*id};
    }
    need(parent.start_child().has_value(), "a child can't be started");
    read_log();
}

void Referee::end(const Task& child, bool kills) {
    steps_.back().path += kills ? "(then a child was killed)" : "(then a child left)";
    need(kills || Actor::Client{child.thread}.leave().has_value(), "a child is gone");
    need(Actor::Client{child.parent->thread}.end_child(!kills).has_value(), "a child can't end");
    for (const FilePointer& file : files_) {
        file->number = file->task == &child ? -1 : file->number;
    }
    std::erase_if(files_, [](const FilePointer& file) { return file->number < 0; });
}

void Referee::print_counts() const {
    for (std::size_t call = 0; call < counts_.size(); ++call) {
        std::printf("%s %u %u\n", call_names[call], counts_[call].done, counts_[call].refused);
    }
}

} // namespace sharing
