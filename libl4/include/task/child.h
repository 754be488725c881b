// Running a program as a new task: create, load, delegate its files to id(), start, wait.
#pragma once

#include <protocol/errors.h>
#include <protocol/file_types.h>
#include <task/id.h>

#include <array>
#include <cstddef>
#include <span>
#include <string_view>
#include <utility>

namespace task {

struct Launch {
    std::span<const std::string_view> arguments;      // from argv[0] on
    std::span<const std::string_view> environment;    // NAME=value
    protocol::FileId root_directory{};                // held by the child
    std::array<protocol::FileId, 3> standard_files{}; // held by the child; {} is the console
    bool may_connect = false; // to the parent's stack as the parent may, after a restart
};

struct Ending {
    bool crashed; // the root task has then said where, on stderr
    int status;   // 0 to 255; 128 + signal if it was killed
    int signal = 0;
};

// Destroying a Child ends its task, if that is still there.
class Child {
public:
    // `name` is for messages, and is cut to 255 bytes. Only an operator may name an `app`, whose
    // quotas the child then counts against, and as which it may connect.
    [[nodiscard]] static protocol::Result<Child> create(std::string_view name,
                                                        std::string_view app = {});

    Child(Child&& other) noexcept : id_(std::exchange(other.id_, Id{})) {}
    Child(const Child&) = delete;
    Child& operator=(const Child&) = delete;
    Child& operator=(Child&&) = delete;
    ~Child();

    [[nodiscard]] Id id() const { return id_; }

    // Lets the task run on, for waitpid to collect.
    void detach() { id_ = {}; }

    // Appends a piece, of any size, to the ELF file.
    [[nodiscard]] protocol::Result<void> load(std::span<const std::byte> piece) const;

    // NotExecutable unless the file is a static amd64 program; InvalidArgument if the arguments and
    // environment together exceed 128 KiB.
    [[nodiscard]] protocol::Result<void> start(const Launch& launch) const;

    [[nodiscard]] protocol::Result<Ending> wait();

private:
    explicit Child(Id id) : id_(id) {}

    Id id_;
};

} // namespace task
