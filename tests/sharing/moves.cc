// The steps that scenes are made of, and their random ingredients.
#include <unistd.h>

#include <algorithm>

#include "tests/sharing/play.h"

namespace sharing {
namespace {

// Few, so that calls meet. The rules of test_sharing.py speak of some.
constexpr std::array names{"a",         "b.txt",       "C.DAT",           "sub",
                           "first.key", "Long folder", "Second name.txt", "private notes.key"};
constexpr std::size_t largest_file = 100'000;
constexpr std::int64_t year_2001 = 978'307'200;

std::string parent_of(const std::string& path) {
    return path.substr(0, path.rfind('/'));
}

} // namespace

const Task& Play::some_task() {
    return tasks_[random_.below(random_.one_in(2) ? 3 : tasks_.size())];
}

// Mostly one that may.
const Task& Play::some_writer(const std::string& path) {
    for (;;) {
        const Task& task = some_task();
        if (tree_.rights(task.app, path).write || random_.one_in(5)) {
            return task;
        }
    }
}

const Node& Play::some_directory() {
    const Node* directory = tree_.root().get();
    while (!random_.one_in(directory->path.empty() ? 12 : 2)) {
        std::vector<const Node*> inner;
        for (const auto& [key, entry] : directory->entries) {
            if (entry.node->is(S_IFDIR)) {
                inner.push_back(entry.node.get());
            }
        }
        if (inner.empty()) {
            break;
        }
        directory = random_.among(inner);
    }
    return *directory;
}

std::string Play::some_path_in(const Node& directory) {
    if (directory.path.empty() || directory.entries.empty() || random_.one_in(2)) {
        return directory.path + "/" + random_.among(names);
    }
    const auto taken = std::ptrdiff_t(random_.below(directory.entries.size()));
    return directory.path + "/" + std::next(directory.entries.begin(), taken)->second.name;
}

std::size_t Play::some_size() {
    constexpr std::array<std::size_t, 8> limits{20, 200, 200, 1000, 4096, 5000, 20'000, 70'000};
    return random_.one_in(10) ? 4096 << random_.below(4) : 1 + random_.below(random_.among(limits));
}

std::string_view Play::some_data(std::size_t size) {
    return std::string_view(noise_).substr(random_.below(noise_.size() - size), size);
}

// A new name that looks like an alias would change the aliases that the model counts on.
std::string Play::respelled(std::string_view path, bool is_new) {
    if (!random_.one_in(tree_.is_fat() ? 4 : 30)) {
        return std::string(path);
    }
    std::string spelled;
    while (!path.empty()) {
        spelled += path.starts_with('/') ? "/" : "";
        const std::string_view name = take_name(path);
        const bool may_be_alias = !is_new || !path.empty();
        spelled += random_.one_in(3)                   ? std::string(name)
                   : may_be_alias && random_.one_in(2) ? alias_of(name)
                                                       : in_capitals(name);
    }
    return spelled;
}

Address Play::address(const Task& task, const std::string& path, bool is_new) {
    for (const FilePointer& file : referee_.files()) {
        if (file->task == &task && file->node->is(S_IFDIR) &&
            path.starts_with(file->node->path + "/") && random_.one_in(2)) {
            return {respelled(path.substr(file->node->path.size() + 1), is_new), file};
        }
    }
    return {respelled(path, is_new)};
}

void Play::look(const Task& task, const std::string& directory, const Paths& paths, Look how) {
    how = how == Look::anyhow ? Look(random_.below(3)) : how;
    if (how == Look::list) {
        const std::string path = directory.empty() ? "/" : respelled(directory, false);
        if (const FilePointer stream = referee_.open_directory(task, path)) {
            referee_.list(*stream);
            referee_.close(stream);
        }
    }
    for (const std::string& path : paths) {
        if (how == Look::read) {
            read_all(task, path);
        } else if (!tree_.is_fat() && random_.one_in(10)) {
            referee_.read_link(task, address(task, path));
        } else {
            referee_.stat(task, address(task, path), !random_.one_in(3));
        }
    }
}

void Play::read_all(const Task& task, const std::string& path) {
    const FilePointer file = referee_.open(task, address(task, path), O_RDONLY);
    if (!file) {
        return;
    }
    if (random_.one_in(2)) {
        referee_.stat(*file);
    }
    if (file->node->is(S_IFREG)) {
        const std::size_t size = file->node->bytes.size();
        const std::size_t piece = std::min(max_data, std::max(some_size(), size / 4));
        while (file->position < size) {
            referee_.read(*file, -1, piece);
        }
        referee_.read(*file, -1, piece);
    }
    referee_.close(file);
}

void Play::look(OpenFile& file) {
    const std::size_t size = file.node->bytes.size();
    switch (random_.below(file.reads() || random_.one_in(10) ? 8 : 3)) {
    case 0:
    case 1:
        return referee_.stat(file);
    case 2:
        return referee_.seek(file, file.writes() ? SEEK_CUR : int(random_.below(3)));
    case 3:
        return referee_.read(file, 0, std::min(size + 1, max_data));
    case 4:
        return referee_.read(file, std::int64_t(size - std::min(size, random_.below(100))), 200);
    case 5:
        return referee_.read(file, std::int64_t(random_.below(size + 1)), some_size());
    default:
        return referee_.read(file, -1, 1 + random_.below(300));
    }
}

void Play::change(OpenFile& file) {
    const std::size_t size = file.node->bytes.size();
    const std::uint64_t choice = size > largest_file ? 0 : random_.below(8);
    if (choice == 0) {
        referee_.truncate(file, random_.one_in(3) ? 0 : random_.below(size + 1));
    } else if (choice == 1) {
        referee_.truncate(file, size + random_.below(6000));
    } else if (choice < 5 || (file.flags & O_APPEND) != 0) {
        if ((file.flags & O_APPEND) == 0) {
            referee_.seek(file, SEEK_END);
        }
        referee_.write(file, -1, some_data(choice == 2 ? some_size() : 1 + random_.below(100)));
    } else {
        const std::size_t offset = random_.below(size + (random_.one_in(5) ? 5000 : 1));
        const std::size_t inside = offset < size ? 1 + random_.below(size - offset) : 1;
        referee_.write(file, std::int64_t(offset), some_data(choice == 5 ? some_size() : inside));
    }
}

void Play::put(const Task& task, const std::string& path, std::size_t size) {
    const int flags = O_WRONLY | O_CREAT | (random_.one_in(5) ? O_EXCL : O_TRUNC);
    if (const FilePointer file = referee_.open(task, address(task, path, true), flags)) {
        if (size != 0) {
            referee_.write(*file, -1, some_data(size));
        }
        referee_.close(file);
    }
}

void Play::change(const Task& task, const std::string& path) {
    const Place place = tree_.resolve("", tree_.root(), path, false);
    const bool is_directory = place.node && place.node->is(S_IFDIR);
    const std::string other = random_.one_in(2) ? parent_of(path) + "/" + random_.among(names)
                                                : some_path_in(some_directory());
    const Address here = address(task, path, true);
    // What is absent is mostly made.
    const bool makes = !place.node && !random_.one_in(5);
    switch (random_.below(makes ? 8 : 19)) {
    case 0:
    case 1:
        return referee_.make_directory(task, here);
    case 2:
        return referee_.rename(task, address(task, other), here);
    case 3:
        if (!tree_.is_fat()) {
            return place.node ? referee_.link(task, here, address(task, other))
                              : referee_.link(task, address(task, other), here);
        }
        [[fallthrough]];
    case 4:
        if (!tree_.is_fat()) {
            const std::array<std::string, 3> targets{other, parent_of(other), random_.among(names)};
            const std::string& target = random_.among(targets);
            return referee_.make_link(task, here, target.empty() ? "/open" : target);
        }
        [[fallthrough]];
    case 5:
    case 6:
    case 7:
        return put(task, path, random_.one_in(6) ? 0 : some_size());
    case 8:
    case 9:
        return referee_.remove(task, address(task, path), is_directory != random_.one_in(8));
    case 10:
    case 11:
        return referee_.rename(task, address(task, path), address(task, other, true));
    case 12:
    case 13:
        return referee_.set_time(task, address(task, path),
                                 year_2001 + 2 * std::int64_t(random_.below(100'000'000)));
    case 14:
        return referee_.set_writable(task, address(task, path),
                                     place.node && (place.node->mode & S_IWUSR) == 0);
    case 15:
        return referee_.truncate(task, respelled(path, false), random_.below(some_size()));
    default:
        constexpr std::array modes{O_WRONLY, O_RDWR, O_WRONLY | O_APPEND, O_RDWR | O_APPEND};
        if (const auto file = referee_.open(task, address(task, path), random_.among(modes))) {
            change(*file);
            referee_.close(random_.one_in(2) ? file : nullptr);
        }
    }
}

// Through a descriptor that was open all along, if there is one, or else by name.
void Play::disturb(const std::string& path, const NodePointer& node) {
    for (const FilePointer& file : referee_.files()) {
        if (file->node == node && file->writes() && random_.one_in(2)) {
            return change(*file);
        }
    }
    change(some_writer(path), path);
}

void Play::restart(const Task& child) {
    referee_.end(child, random_.one_in(2));
    referee_.start(tasks_[&child - tasks_.data()], program_);
}

} // namespace sharing
