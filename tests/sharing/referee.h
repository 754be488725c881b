// Has an actor make a call, compares the outcome with the model, and brings the model up to date.
//
// A call that is wrong in several ways may give any of those errors, but a name that the rules hide
// gives only EACCES. The first difference ends the run, and prints the calls that led to it.
#pragma once

#include <fcntl.h>

#include <deque>

#include "tests/sharing/actor.h"
#include "tests/sharing/tree.h"

namespace sharing {

struct Task {
    std::string app;
    l4::ThreadId thread;
    const Task* parent = nullptr;
};

struct OpenFile {
    const Task* task;
    int number; // -1 once it is closed
    int flags;
    NodePointer node;
    std::size_t position = 0;

    [[nodiscard]] bool reads() const { return (flags & O_ACCMODE) != O_WRONLY; }
    [[nodiscard]] bool writes() const { return (flags & O_ACCMODE) != O_RDONLY; }
};
using FilePointer = std::shared_ptr<OpenFile>;

// A path as a task gives it.
struct Address {
    std::string path;
    FilePointer directory; // null if the path is absolute
};

class Referee {
public:
    // `log` is audit's, or -1.
    Referee(Tree tree, int log);

    [[nodiscard]] const Tree& tree() const { return tree_; }
    [[nodiscard]] const std::vector<FilePointer>& files() const { return files_; }

    void stat(const Task& task, const Address& address, bool follows);
    void read_link(const Task& task, const Address& address);
    // These give null if the call rightly fails.
    FilePointer open(const Task& task, const Address& address, int flags);
    FilePointer open_directory(const Task& task, const std::string& path);
    void truncate(const Task& task, const std::string& path, std::size_t size);
    void set_time(const Task& task, const Address& address, std::int64_t time);
    void set_writable(const Task& task, const Address& address, bool writable);
    void make_directory(const Task& task, const Address& address);
    void make_link(const Task& task, const Address& address, const std::string& target);
    void remove(const Task& task, const Address& address, bool as_directory);
    void rename(const Task& task, const Address& address, const Address& new_address);
    void link(const Task& task, const Address& address, const Address& new_address);
    std::int64_t free_bytes(const Task& task);

    // An `offset` of -1 is the descriptor's own.
    void stat(const OpenFile& file);
    void list(const OpenFile& directory);
    void read(OpenFile& file, std::int64_t offset, std::size_t length);
    // False for ENOSPC or a short count, which only `may_fill` allows.
    bool write(OpenFile& file, std::int64_t offset, std::string_view data, bool may_fill = false);
    void seek(OpenFile& file, int whence);
    void truncate(const OpenFile& file, std::size_t size);
    void close(FilePointer file);

    // Its files stay open until it ends.
    void start(Task& child, std::string_view program);
    void end(const Task& child, bool kills);

    void need(bool holds, const std::string& what) const;
    void empty_log();
    void print_counts() const;

private:
    // The errors that a call may give. If there is any, it must give one.
    struct Errors {
        void add(int error, bool applies = true) {
            if (applies && error != 0) {
                all.push_back(error);
            }
        }
        std::vector<int> all;
    };

    struct Step {
        const Task* task;
        Request request;
        std::string path;
        std::string second_path;
        std::int64_t result;
    };

    struct Counts {
        unsigned done = 0;
        unsigned refused = 0;
    };

    void perform(const Task& task, Call call, Request request, const std::string& path = {},
                 std::string_view given = {});
    void perform(const OpenFile& file, Call call, Request request, std::string_view given = {});
    void perform(const Task& task, Call call, const Address& address, Request request = {},
                 const std::string& second_path = {});
    [[nodiscard]] bool succeeded(const Errors& errors) const;
    [[nodiscard]] Place resolve(const Task& task, const Address& address, bool follows) const;
    [[nodiscard]] Errors errors_of_finding(const Place& place) const;
    [[nodiscard]] Errors errors_of_changing(const Task& task, const Place& place) const;
    [[nodiscard]] Errors errors_of_adding(const Task& task, const Place& place) const;
    [[nodiscard]] bool is_read_only(const Node& node) const;
    FilePointer judge_open(const Task& task, Place place, int flags);
    void compare_status(Node& node) const;
    void compare_log(const Task& task, const Place& place, int flags) const;
    void close_all(const Node& directory);
    void read_log();

    Tree tree_;
    std::vector<FilePointer> files_;
    std::int64_t started_;
    int log_;
    std::vector<std::string> logged_opens_; // during the latest call
    Answer told_{};
    std::string_view found_;
    std::deque<Step> steps_;
    std::array<Counts, call_names.size()> counts_{};
};

} // namespace sharing
