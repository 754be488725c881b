#include <unistd.h>

#include <algorithm>

#include "tests/sharing/play.h"

namespace sharing {
namespace {

// These stay. The rules of test_sharing.py give each a verdict of its own.
constexpr std::array top_directories{"/open", "/secret", "/mine", "/shelf", "/drop", "/mixed"};

constexpr std::size_t most_open_files = 24;
constexpr std::size_t block = 4096;
constexpr std::size_t most_bytes = 1 << 20; // so that only fill_the_volume meets ENOSPC

std::size_t room_of(const Node& node) {
    std::size_t room = block + node.bytes.size();
    for (const auto& [key, entry] : node.entries) {
        room += room_of(*entry.node);
    }
    return room;
}

} // namespace

Play::Play(Referee& referee, std::span<const Task, 3> apps, std::string program, std::uint64_t seed)
    : referee_(referee), tree_(referee.tree()), program_(std::move(program)), random_(seed),
      noise_(4 * max_data, '\0') {
    for (char& byte : noise_) {
        byte = char(1 + random_.below(255)); // never zero, so that a gap stands out
    }
    for (std::size_t app = 0; app < apps.size(); ++app) {
        tasks_[app] = apps[app];
        Task& child = tasks_[apps.size() + app] = {apps[app].app, {}, &tasks_[app]};
        referee_.start(child, program_);
    }
}

void Play::run(std::uint64_t scenes) {
    for (const Task& task : tasks_) {
        for (const char* path : top_directories) {
            referee_.make_directory(task, {path});
        }
    }
    constexpr std::array usual{&Play::watch_names,      &Play::watch_names,
                               &Play::watch_names,      &Play::watch_bytes,
                               &Play::append_in_bursts, &Play::move_a_watched_directory};
    constexpr std::array rare{&Play::free_a_removed_file, &Play::crowd_a_directory,
                              &Play::free_a_removed_file, &Play::fill_the_volume};
    constexpr std::uint64_t rarity = 18;
    for (std::uint64_t scene = 1; scene <= scenes; ++scene) {
        (this->*(scene % rarity == 0 ? rare[scene / rarity % rare.size()]
                                     : random_.among(usual)))();
        tidy();
    }
}

void Play::tidy() {
    referee_.empty_log();
    std::size_t room = room_of(*tree_.root());
    for (const FilePointer& file : referee_.files()) {
        room += file->node->links == 0 ? file->node->bytes.size() : 0;
    }
    while (referee_.files().size() > (room > most_bytes ? 0 : most_open_files)) {
        referee_.close(random_.among(referee_.files()));
    }
    if (room > most_bytes) {
        clear(*tree_.root());
    }
}

void Play::clear(const Node& directory) {
    for (const auto& [key, entry] : std::map(directory.entries)) {
        const std::string path = directory.path + "/" + entry.name;
        clear(*entry.node);
        if (std::ranges::count(top_directories, path) == 0) {
            referee_.remove(tasks_[path.starts_with("/secret/") ? 2 : 0], {path},
                            entry.node->is(S_IFDIR));
        }
    }
}

void Play::watch_names() {
    const Task& watcher = some_task();
    const Node& node = some_directory();
    const std::string directory = node.path;
    Paths paths(1 + random_.below(4));
    for (std::string& path : paths) {
        path = some_path_in(node);
    }
    const Paths changing = paths;
    if (random_.one_in(3)) {
        paths.push_back(paths[0] + some_path_in(*tree_.root())); // through a file, or a link
    }
    if (random_.one_in(3) && !directory.empty()) {
        paths.push_back(directory);
    }
    const FilePointer kept =
        random_.one_in(3) ? referee_.open_directory(watcher, directory.empty() ? "/" : directory)
                          : nullptr;
    const auto how = Look(random_.below(4));
    for (int round = 0; round < 5; ++round) {
        for (auto repeats = 1 + random_.below(random_.one_in(6) ? 20 : 3); repeats != 0;
             --repeats) {
            look(watcher, directory, paths, how);
        }
        do {
            const std::string& path = random_.among(changing);
            disturb(path, tree_.resolve("", tree_.root(), path, true).node);
        } while (random_.one_in(2));
        if (kept && kept->number >= 0 && random_.one_in(2)) {
            random_.one_in(3) ? referee_.stat(*kept) : referee_.list(*kept);
        }
    }
    look(watcher, directory, paths, how);
}

void Play::watch_bytes() {
    const std::string path = some_path_in(some_directory());
    const Task& writer = some_writer(path);
    put(writer, path, some_size());
    const Task& watcher = some_task();
    if (random_.one_in(2)) {
        read_all(watcher, path);
    }
    const FilePointer file =
        referee_.open(watcher, address(watcher, path), random_.one_in(4) ? O_RDWR : O_RDONLY);
    if (!file || !file->node->is(S_IFREG)) {
        return referee_.close(file);
    }
    referee_.open(writer, address(writer, path), random_.one_in(2) ? O_RDWR : O_WRONLY);
    for (int round = 0; round < 6; ++round) {
        for (auto repeats = random_.below(random_.one_in(4) ? 30 : 5); repeats != 0; --repeats) {
            look(*file);
        }
        disturb(path, file->node);
    }
    referee_.read(*file, 0, max_data);
}

void Play::append_in_bursts() {
    const Node& node = some_directory();
    const std::string directory = node.path;
    const std::string path = some_path_in(node);
    const Task& appender = some_writer(path);
    const Task& watcher = some_task();
    const int flags = O_CREAT | (random_.one_in(3) ? O_RDWR : O_WRONLY) |
                      (random_.one_in(2) ? O_APPEND : 0) | (random_.one_in(3) ? O_TRUNC : 0);
    const FilePointer file = referee_.open(appender, address(appender, path, true), flags);
    if (!file) {
        return;
    }
    const FilePointer reader =
        random_.one_in(2) ? referee_.open(watcher, address(watcher, path), O_RDONLY) : nullptr;
    if ((flags & O_APPEND) == 0) {
        referee_.seek(*file, SEEK_END);
    }
    const auto how = Look(random_.below(4));
    const auto burst = [&] {
        const std::size_t most = random_.one_in(4) ? 1000 : 100;
        for (auto count = 1 + random_.below(30); count != 0; --count) {
            referee_.write(*file, -1, some_data(1 + random_.below(most)));
        }
    };
    for (int round = 0; round < 5; ++round) {
        burst();
        const std::uint64_t choice = random_.below(6);
        if (choice == 0) {
            look(*file);
        } else if (choice < 3) {
            disturb(path, file->node);
        } else if (reader && choice == 3) {
            look(*reader);
        } else {
            look(watcher, directory, {path}, how);
        }
    }
    burst();
    if (appender.parent != nullptr) {
        restart(appender);
    } else if (random_.one_in(2)) {
        referee_.close(file);
    }
    look(watcher, directory, {path}, how);
    read_all(tasks_[path.starts_with("/secret/") ? 2 : 0], path);
}

// The watcher must lose the old path, and its descriptor must get the verdict of the new one.
void Play::move_a_watched_directory() {
    const std::string top = some_path_in(some_directory());
    const std::string directory = random_.one_in(2) ? top : top + "/sub";
    const Paths paths{directory + "/a", directory + "/b.txt", directory + "/C.DAT"};
    const Task& maker = some_writer(top);
    referee_.make_directory(maker, {top});
    referee_.make_directory(maker, {directory});
    put(maker, paths[0], some_size());
    put(maker, paths[1], 10);
    const Task& watcher = some_task();
    const FilePointer kept = referee_.open_directory(watcher, directory);
    const auto how = Look(random_.below(4));
    std::string place = top;
    for (int round = 0; round < 3; ++round) {
        for (auto repeats = 1 + random_.below(6); repeats != 0; --repeats) {
            look(watcher, directory, paths, how);
        }
        const std::string next = round == 1 ? top : some_path_in(some_directory());
        const Task& mover = some_writer(next);
        referee_.rename(mover, address(mover, place), address(mover, next, true));
        place = tree_.resolve("", tree_.root(), place, false).node ? place : next;
        if (kept && kept->number >= 0) {
            referee_.stat(watcher, {"a", kept}, true);
            referee_.stat(watcher, {"sub", kept}, true);
            referee_.close(referee_.open(watcher, {"b.txt", kept}, O_RDONLY));
            referee_.close(referee_.open(watcher, {"C.DAT", kept}, O_WRONLY | O_CREAT));
            referee_.remove(watcher, {"C.DAT", kept}, false);
            referee_.list(*kept);
        }
    }
    look(watcher, directory, paths, how);
}

// More names than one listing carries.
void Play::crowd_a_directory() {
    const std::string directory = "/open/crowd";
    referee_.make_directory(some_task(), {directory});
    const Task& maker = some_task();
    const Task& watcher = some_task();
    Paths paths;
    for (int number = 0; number < 200; ++number) {
        paths.push_back(directory + "/n" + std::to_string(number));
        if (number % 4 != 0) {
            put(maker, paths.back(), number % 8 == 1 ? number : 0);
        }
    }
    for (int round = 0; round < 3; ++round) {
        look(watcher, directory, paths, round == 1 ? Look::stat : Look::list);
        put(some_task(), paths[4 * random_.below(paths.size() / 4)], 7);
        referee_.remove(some_task(), {random_.among(paths)}, false);
    }
    clear(*tree_.resolve("", tree_.root(), directory, false).node);
    look(watcher, directory, {paths[1]}, Look::list);
    referee_.remove(maker, {directory}, true);
}

void Play::free_a_removed_file() {
    const std::string path = "/open/doomed";
    for (const std::size_t size : {block / 2, 16 * block}) {
        const Task& reader = some_task();
        const Task& other = some_task();
        referee_.close(referee_.open(other, {path}, O_WRONLY | O_CREAT));
        referee_.truncate(other, path, 0);
        const FilePointer writer = referee_.open(other, {path}, O_WRONLY);
        referee_.write(*writer, -1, some_data(size));
        referee_.close(writer);
        read_all(reader, path);
        const FilePointer file = referee_.open(reader, {path}, O_RDONLY);
        referee_.remove(other, {path}, false);
        const std::int64_t before = referee_.free_bytes(other);
        referee_.read(*file, -1, max_data);
        referee_.close(file);
        // On scratch, small things share pages.
        const std::size_t least = tree_.is_fat() ? size : size / block * block * 3 / 4;
        referee_.need(referee_.free_bytes(other) - before >= std::int64_t(least),
                      "the last close of a removed file has not freed its room");
    }
}

// Each write that has returned counts, and so does each close that has.
void Play::fill_the_volume() {
    const Paths paths{"/open/filler", "/open/last0", "/open/last1"};
    std::vector<FilePointer> files;
    for (const std::string& path : paths) {
        const int append = files.size() == 1 ? O_APPEND : 0;
        files.push_back(referee_.open(some_task(), {path}, O_WRONLY | O_CREAT | append));
        for (int count = 0; count < 20; ++count) {
            referee_.write(*files.back(), -1, some_data(50));
        }
    }
    while (referee_.write(*files[0], -1, some_data(max_data), true)) {
    }
    referee_.truncate(*files[0], files[0]->node->bytes.size() - 12 * block);
    for (int refusals = 0; refusals < 10;) {
        OpenFile& file = *files[1 + random_.below(2)];
        for (int count = 0; count < 15; ++count) {
            if (!referee_.write(file, -1, some_data(1 + random_.below(400)), true)) {
                ++refusals;
                break;
            }
        }
    }
    referee_.need(referee_.free_bytes(some_task()) < std::int64_t(8 * block),
                  "ENOSPC came with room to spare");
    for (std::size_t index = paths.size(); index-- != 0;) {
        referee_.close(files[index]);
        read_all(some_task(), paths[index]);
    }
    for (const std::string& path : paths) {
        referee_.remove(some_task(), {path}, false);
    }
}

} // namespace sharing
