// Chooses the calls. A cache acts only on repeats, so most scenes have one shape: a task does the
// same thing in one place many times, another task changes that place, and the first goes on.
#pragma once

#include "tests/seeded_random.h"
#include "tests/sharing/referee.h"

namespace sharing {

class Play {
public:
    // The children of `apps` run `program`.
    Play(Referee& referee, std::span<const Task, 3> apps, std::string program, std::uint64_t seed);

    void run(std::uint64_t scenes);

private:
    using Paths = std::vector<std::string>;

    // scenes.cc
    void watch_names();
    void watch_bytes();
    void append_in_bursts();
    void move_a_watched_directory();
    void crowd_a_directory();
    void free_a_removed_file();
    void fill_the_volume();
    void tidy();
    void clear(const Node& directory);

    // moves.cc
    enum class Look : std::uint8_t { stat, list, read, anyhow };
    void look(const Task& task, const std::string& directory, const Paths& paths, Look how);
    void look(OpenFile& file);
    void read_all(const Task& task, const std::string& path);
    void change(const Task& task, const std::string& path);
    void change(OpenFile& file);
    void disturb(const std::string& path, const NodePointer& node);
    void put(const Task& task, const std::string& path, std::size_t size);
    void restart(const Task& child);

    const Task& some_task();
    const Task& some_writer(const std::string& path);
    const Node& some_directory();
    std::string some_path_in(const Node& directory);
    std::size_t some_size();
    std::string_view some_data(std::size_t size);
    std::string respelled(std::string_view path, bool is_new);
    Address address(const Task& task, const std::string& path, bool is_new = false);

    Referee& referee_;
    const Tree& tree_;
    std::array<Task, 6> tasks_; // the apps, and then a child of each
    std::string program_;
    tests::Random random_;
    std::string noise_;
};

} // namespace sharing
