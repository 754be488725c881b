#include "tests/volume/harness/model.h"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <map>
#include <memory>

namespace volume::test {
namespace {

constexpr std::size_t max_open = 6;
constexpr std::size_t max_size = 150'000;
constexpr std::size_t max_total = 4'000'000;
constexpr int steps_between_rests = 400;

// Two spellings of each name. None looks like another's alias.
const auto& spellings() {
    static const std::vector<std::array<std::string, 2>> names = {
        {"a", "A"},
        {"b.txt", "B.TxT"},
        {"Makefile", "MAKEFILE"},
        {".hidden", ".Hidden"},
        {"thirteen.char", "THIRTEEN.CHAR"},
        {"a long name, the first.jpeg", "A Long Name, The First.jpeg"},
        {"a long name, the second.jpeg", "A LONG NAME, THE SECOND.JPEG"},
        {"crème brûlée 🍮", "CRÈME BRÛLÉE 🍮"},
        {std::string(100, 'm'), std::string(100, 'M')},
        {std::string(230, 'w'), std::string(230, 'W')},
    };
    return names;
}

struct Modelled {
    bool is_directory = false;
    std::string name;
    std::string bytes;
    std::map<std::size_t, std::shared_ptr<Modelled>> children; // by their index in spellings()

    [[nodiscard]] std::size_t total() const {
        std::size_t sum = bytes.size() + 4096;
        for (const auto& [key, child] : children) {
            sum += child->total();
        }
        return sum;
    }
};

struct Target {
    std::string path;
    std::vector<Modelled*> directories; // from the root to the parent
    std::size_t key = 0;
    std::string name;
    std::shared_ptr<Modelled> item;

    [[nodiscard]] auto& siblings() const { return directories.back()->children; }
};

struct OpenFile {
    int number;
    std::shared_ptr<Modelled> item;
};

class Model {
public:
    Model(FileSystem& system, std::uint64_t seed) : system_(system), state_(seed) {}

    std::string run(int steps) {
        using Operation = void (Model::*)();
        static constexpr std::array<Operation, 16> operations = {
            &Model::open,   &Model::open,     &Model::open,   &Model::close,
            &Model::write,  &Model::write,    &Model::write,  &Model::read,
            &Model::read,   &Model::truncate, &Model::sync,   &Model::make_directory,
            &Model::remove, &Model::remove,   &Model::rename, &Model::rename,
        };
        for (step_ = 1; step_ <= steps && difference_.empty(); ++step_) {
            (this->*operations[below(operations.size())])();
            if (step_ % steps_between_rests == 0 || step_ == steps) {
                while (!files_.empty()) {
                    close();
                }
                system_.rest();
                compare(root_, "");
            }
        }
        return difference_;
    }

private:
    // SplitMix64, so that a seed means the same under every C++ library.
    std::uint64_t next() {
        std::uint64_t value = state_ += 0x9e3779b97f4a7c15;
        value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
        value = (value ^ value >> 27) * 0x94d049bb133111eb;
        return value ^ value >> 31;
    }
    std::size_t below(std::size_t limit) { return next() % limit; }

    // Of any magnitude, and often at or beside a sector's edge.
    std::size_t amount() {
        const std::size_t value = below(std::size_t{2} << below(16));
        return below(3) == 0 ? std::max<std::size_t>(value / 512 * 512 + below(3), 1) - 1 : value;
    }

    bool expect(const std::string& what, long actual, long expected) {
        if (actual != expected && difference_.empty()) {
            difference_ = "step " + std::to_string(step_) + ": " + what + " gave " +
                          std::to_string(actual) + ", not " + std::to_string(expected);
        }
        return actual == expected && actual >= 0;
    }

    Target pick() {
        Target target;
        target.directories = {&root_};
        for (;;) {
            target.key = below(spellings().size());
            target.name = spellings()[target.key][below(2)];
            target.path += "/" + target.name;
            const auto found = target.siblings().find(target.key);
            target.item = found == target.siblings().end() ? nullptr : found->second;
            if (!target.item || !target.item->is_directory || target.directories.size() == 3 ||
                below(4) == 0) {
                return target;
            }
            target.directories.push_back(target.item.get());
        }
    }

    OpenFile* pick_file() { return files_.empty() ? nullptr : &files_[below(files_.size())]; }
    [[nodiscard]] bool crowded() const { return root_.total() > max_total; }

    static void add(Target& target, bool is_directory) {
        target.item = std::make_shared<Modelled>(Modelled{is_directory, target.name, {}, {}});
        target.siblings()[target.key] = target.item;
    }

    void open() {
        if (files_.size() == max_open) {
            close();
        }
        constexpr std::array choices = {0, O_CREAT, O_CREAT, O_CREAT | O_EXCL, O_CREAT | O_TRUNC};
        const int flags = crowded() ? 0 : choices[below(choices.size())];
        Target target = pick();
        long expected = 0;
        if (!target.item) {
            expected = (flags & O_CREAT) != 0 ? 0 : -ENOENT;
        } else if ((flags & O_EXCL) != 0) {
            expected = -EEXIST;
        } else if (target.item->is_directory) {
            expected = -EISDIR;
        }
        const long file = system_.open(target.path, flags | O_RDWR);
        if (expect("open " + target.path, std::min(file, 0L), expected)) {
            if (!target.item) {
                add(target, false);
            } else if ((flags & O_TRUNC) != 0) {
                target.item->bytes.clear();
            }
            files_.push_back({static_cast<int>(file), target.item});
        }
    }

    void close() {
        if (OpenFile* file = pick_file()) {
            expect("close", system_.close(file->number), 0);
            std::swap(*file, files_.back());
            files_.pop_back();
        }
    }

    void write() {
        const OpenFile* file = pick_file();
        if (file == nullptr) {
            return;
        }
        std::string& bytes = file->item->bytes;
        const std::array offsets = {bytes.size(), below(bytes.size() + 1), amount()};
        const std::size_t offset = offsets[below(offsets.size())];
        std::string data(amount(), '\0');
        if (offset + data.size() > (crowded() ? bytes.size() : max_size)) {
            return;
        }
        std::uint64_t noise = next();
        for (char& byte : data) {
            noise = noise * 6364136223846793005 + 1;
            byte = static_cast<char>(noise >> 56);
        }
        expect("pwrite", system_.pwrite(file->number, data, offset), std::ssize(data));
        if (!data.empty()) {
            bytes.resize(std::max(bytes.size(), offset + data.size()));
            bytes.replace(offset, data.size(), data);
        }
    }

    void check_bytes(int file, const Modelled& item, std::size_t offset, std::size_t length) {
        const std::string expected = item.bytes.substr(std::min(offset, item.bytes.size()), length);
        std::string buffer(length, '?');
        expect("fstat " + item.name, system_.size(file), std::ssize(item.bytes));
        expect("pread " + item.name, system_.pread(file, buffer, offset), std::ssize(expected));
        expect("comparing " + item.name, buffer.compare(0, expected.size(), expected), 0);
    }

    void read() {
        if (const OpenFile* file = pick_file()) {
            const std::size_t offset = below(file->item->bytes.size() + 10);
            check_bytes(file->number, *file->item, offset, amount());
        }
    }

    void truncate() {
        if (const OpenFile* file = pick_file()) {
            const std::size_t size = crowded() ? 0 : amount();
            expect("ftruncate", system_.ftruncate(file->number, size), 0);
            file->item->bytes.resize(size);
        }
    }

    void sync() {
        if (const OpenFile* file = pick_file(); file != nullptr && below(4) == 0) {
            expect("fsync", system_.fsync(file->number), 0);
        }
    }

    void make_directory() {
        Target target = pick();
        if (!crowded() &&
            expect("mkdir " + target.path, system_.mkdir(target.path), target.item ? -EEXIST : 0)) {
            add(target, true);
        }
    }

    static long removal_error(const Modelled& item, bool as_directory) {
        if (item.is_directory != as_directory) {
            return as_directory ? -ENOTDIR : -EISDIR;
        }
        return item.children.empty() ? 0 : -ENOTEMPTY;
    }

    void remove() {
        const Target target = pick();
        const bool as_directory = below(2) == 0;
        const long result = as_directory ? system_.rmdir(target.path) : system_.unlink(target.path);
        if (expect("remove " + target.path, result,
                   target.item ? removal_error(*target.item, as_directory) : -ENOENT)) {
            target.siblings().erase(target.key);
        }
    }

    static std::size_t depth(const Modelled& item) {
        std::size_t deepest = 0;
        for (const auto& [key, child] : item.children) {
            deepest = std::max(deepest, 1 + depth(*child));
        }
        return deepest;
    }

    void rename() {
        const Target from = pick();
        const Target to = pick();
        const bool replaces = to.item && to.item != from.item;
        long expected = 0;
        if (!from.item) {
            expected = -ENOENT;
        } else if (std::ranges::count(to.directories, from.item.get()) != 0) {
            expected = -EINVAL;
        } else if (std::ranges::count(from.directories, to.item.get()) != 0) {
            expected = -ENOTEMPTY;
        } else if (to.directories.size() + depth(*from.item) > 3) {
            return; // pick() would never reach what lies deeper
        } else if (replaces) {
            expected = removal_error(*to.item, from.item->is_directory);
        }
        if (expect("rename " + from.path + " " + to.path, system_.rename(from.path, to.path),
                   expected)) {
            from.item->name = replaces ? to.item->name : to.name;
            from.siblings().erase(from.key);
            to.siblings()[to.key] = from.item;
        }
    }

    void compare(const Modelled& directory, const std::string& path) {
        std::vector<std::string> names;
        expect("list " + path, system_.list(path.empty() ? "/" : path, names), 0);
        expect("counting " + path, std::ssize(names), std::ssize(directory.children));
        for (const auto& [key, item] : directory.children) {
            const std::string item_path = path + "/" + item->name;
            expect("finding " + item_path, std::ranges::count(names, item->name), 1);
            if (item->is_directory) {
                compare(*item, item_path);
            } else if (const long file = system_.open(item_path, O_RDONLY);
                       expect("open " + item_path, std::min(file, 0L), 0)) {
                check_bytes(static_cast<int>(file), *item, 0, item->bytes.size() + 1);
                expect("close", system_.close(static_cast<int>(file)), 0);
            }
        }
    }

    FileSystem& system_;
    std::uint64_t state_;
    Modelled root_{.is_directory = true};
    std::vector<OpenFile> files_;
    int step_ = 0;
    std::string difference_;
};

} // namespace

std::string run_model(FileSystem& system, std::uint64_t seed, int steps) {
    return Model(system, seed).run(steps);
}

} // namespace volume::test
