#include "tests/volume/harness/model.h"

#include <fcntl.h>
#include <protocol/file_types.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <map>
#include <memory>

namespace volume::test {
namespace {

constexpr std::size_t max_open = 6;
constexpr std::size_t max_size = 150'000;
constexpr std::size_t max_total = 4'000'000;
constexpr int steps_between_rests = 400;
constexpr std::size_t lockable_bytes = 12;
constexpr std::array extended_names = {"user.a", "user.A", "trusted.b"};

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

struct Modelled;

struct Named {
    std::string name;
    std::shared_ptr<Modelled> item;
};

struct Modelled {
    unsigned mode = 0; // with its kind
    unsigned owner = 0;
    unsigned group = 0;
    unsigned names = 0;
    std::string bytes; // or a link's target
    std::map<std::string, std::string> extended;
    std::map<std::size_t, Named> children; // by Target::key

    [[nodiscard]] bool is_directory() const { return S_ISDIR(mode); }
    [[nodiscard]] std::size_t total() const {
        std::size_t sum = bytes.size() + 4096;
        for (const auto& [key, child] : children) {
            sum += child.item->total();
        }
        return sum;
    }
    [[nodiscard]] std::size_t depth() const {
        std::size_t deepest = 0;
        for (const auto& [key, child] : children) {
            deepest = std::max(deepest, 1 + child.item->depth());
        }
        return deepest;
    }
    [[nodiscard]] long links() const {
        const auto counts = [](const auto& each) { return each.second.item->is_directory(); };
        return is_directory() ? 2 + std::ranges::count_if(children, counts) : names;
    }
};

struct Target {
    std::string path;
    std::vector<Modelled*> directories; // from the root to the parent
    std::size_t key = 0;                // the same for all spellings that are one name
    std::string name;
    std::shared_ptr<Modelled> item;

    [[nodiscard]] auto& siblings() const { return directories.back()->children; }
    [[nodiscard]] bool is_beneath(const Target& other) const {
        return std::ranges::count(directories, other.item.get()) != 0;
    }
    // Model::pick would never reach what lies deeper.
    [[nodiscard]] bool has_room_for(const Modelled& moved) const {
        return directories.size() + moved.depth() <= 3;
    }
    void name_it(const std::shared_ptr<Modelled>& named) const {
        ++named->names;
        siblings()[key] = {name, named};
    }
    void unname() const {
        --item->names;
        siblings().erase(key);
    }
};

struct OpenFile {
    int number;
    std::shared_ptr<Modelled> item;
    std::map<std::size_t, short> locks; // the type for each byte
};

class Model {
public:
    Model(FileSystem& system, std::uint64_t features, std::uint64_t seed)
        : system_(system), features_(features), state_(seed) {}

    std::string run(int steps) {
        static constexpr std::array operations = {&Model::open,        &Model::open,
                                                  &Model::open,        &Model::close,
                                                  &Model::write,       &Model::write,
                                                  &Model::write,       &Model::read,
                                                  &Model::read,        &Model::truncate,
                                                  &Model::sync,        &Model::make_directory,
                                                  &Model::remove,      &Model::remove,
                                                  &Model::remove,      &Model::rename,
                                                  &Model::rename,      &Model::make_special,
                                                  &Model::link,        &Model::change_owner,
                                                  &Model::change_mode, &Model::change_extended,
                                                  &Model::allocate,    &Model::seek,
                                                  &Model::lock};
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

    [[nodiscard]] bool has(std::uint64_t feature) const { return (features_ & feature) != 0; }
    [[nodiscard]] long unless(std::uint64_t feature, int error) const {
        return has(feature) ? 0 : -error;
    }

    Target pick() {
        Target target;
        target.directories.push_back(&root_);
        for (;;) {
            const std::size_t index = below(spellings().size());
            const std::size_t spelling = below(2);
            target.key = 2 * index + (has(protocol::volume_ignores_case) ? 0 : spelling);
            target.name = spellings()[index][spelling];
            target.path += "/" + target.name;
            const auto found = target.siblings().find(target.key);
            target.item = found == target.siblings().end() ? nullptr : found->second.item;
            if (!target.item || !target.item->is_directory() || target.directories.size() == 3 ||
                below(4) == 0) {
                return target;
            }
            target.directories.push_back(target.item.get());
        }
    }

    OpenFile* pick_file() { return files_.empty() ? nullptr : &files_[below(files_.size())]; }
    [[nodiscard]] bool crowded() const { return root_.total() > max_total; }

    static void add(Target& target, unsigned mode) {
        const Modelled& parent = *target.directories.back();
        target.item = std::make_shared<Modelled>(Modelled{.mode = mode});
        if ((parent.mode & S_ISGID) != 0) {
            target.item->group = parent.group;
            target.item->mode |= S_ISDIR(mode) ? S_ISGID : 0;
        }
        target.name_it(target.item);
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
        } else if (target.item->is_directory()) {
            expected = -EISDIR;
        } else if (S_ISLNK(target.item->mode)) {
            expected = -ELOOP;
        } else if (S_ISFIFO(target.item->mode)) {
            return;
        }
        const long file = system_.open(target.path, flags | O_RDWR);
        if (expect("open " + target.path, std::min(file, 0L), expected)) {
            if (!target.item) {
                add(target, S_IFREG | 0644);
            } else if ((flags & O_TRUNC) != 0) {
                target.item->bytes.clear();
            }
            files_.push_back({static_cast<int>(file), target.item, {}});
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

    void check_status(const std::string& what, const Status& status, const Modelled& item) {
        const unsigned bits = has(protocol::volume_has_owners) ? ~0U : S_IFMT;
        expect("the mode of " + what, status.mode & bits, item.mode & bits);
        expect("the owner of " + what, status.owner, item.owner);
        expect("the group of " + what, status.group, item.group);
        if (has(protocol::volume_has_hard_links)) {
            expect("the links of " + what, status.links, item.links());
        }
        if (!item.is_directory()) {
            expect("the size of " + what, static_cast<long>(status.size), std::ssize(item.bytes));
        }
    }

    void check_file(const std::string& what, int file, const Modelled& item, std::size_t offset,
                    std::size_t length) {
        Status status{};
        expect("fstat " + what, system_.fstat(file, status), 0);
        check_status(what, status, item);
        const std::string expected = item.bytes.substr(std::min(offset, item.bytes.size()), length);
        std::string buffer(length, '?');
        expect("pread " + what, system_.pread(file, buffer, offset), std::ssize(expected));
        expect("comparing " + what, buffer.compare(0, expected.size(), expected), 0);

        const std::string name = extended_names[below(extended_names.size())];
        const auto value = item.extended.find(name);
        const long absent = has(protocol::volume_has_extended_attributes) ? -ENODATA : -ENOTSUP;
        if (expect("fgetxattr " + what, system_.fgetxattr(file, name, buffer),
                   value != item.extended.end() ? std::ssize(value->second) : absent)) {
            expect("comparing " + name + " of " + what, buffer.compare(value->second), 0);
        }
    }

    void read() {
        if (const OpenFile* file = pick_file()) {
            const std::size_t offset = below(file->item->bytes.size() + 10);
            check_file("an open file", file->number, *file->item, offset, amount());
        }
    }

    void truncate() {
        if (const OpenFile* file = pick_file()) {
            const std::size_t size = crowded() ? 0 : amount();
            expect("ftruncate", system_.ftruncate(file->number, size), 0);
            file->item->bytes.resize(size);
        }
    }

    void allocate() {
        const OpenFile* file = pick_file();
        if (file == nullptr) {
            return;
        }
        std::string& bytes = file->item->bytes;
        constexpr int punch = FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE;
        const int mode = crowded() ? punch : std::array{0, FALLOC_FL_KEEP_SIZE, punch}[below(3)];
        const std::size_t offset = amount();
        const std::size_t end = offset + 1 + amount();
        const bool needs_holes = mode == punch || (mode != 0 && end > bytes.size());
        if (!expect("fallocate", system_.fallocate(file->number, mode, offset, end - offset),
                    needs_holes ? unless(protocol::volume_has_holes, ENOTSUP) : 0)) {
            return;
        }
        if (mode == 0) {
            bytes.resize(std::max(bytes.size(), end));
        } else if (mode == punch && offset < bytes.size()) {
            std::fill_n(&bytes[offset], std::min(end, bytes.size()) - offset, '\0');
        }
    }

    // Which zeros count as a hole is up to the format.
    void seek() {
        const OpenFile* file = pick_file();
        if (file == nullptr) {
            return;
        }
        const std::string& bytes = file->item->bytes;
        const std::size_t offset = below(bytes.size() + 2);
        const long hole = system_.lseek(file->number, offset, SEEK_HOLE);
        const long data = system_.lseek(file->number, offset, SEEK_DATA);
        if (offset >= bytes.size()) {
            expect("SEEK_HOLE at the end", hole, -ENXIO);
            expect("SEEK_DATA at the end", data, -ENXIO);
            return;
        }
        const long start = static_cast<long>(offset);
        const std::size_t needed = std::min(bytes.find_first_not_of('\0', offset), bytes.size());
        const long found = data == -ENXIO ? std::ssize(bytes) : data;
        expect("SEEK_DATA", found, std::clamp(found, start, static_cast<long>(needed)));
        if (expect("SEEK_HOLE", hole, std::clamp(hole, start, std::ssize(bytes)))) {
            expect("the byte at SEEK_HOLE", bytes[hole], 0);
            expect("being either data or a hole", (hole == start) != (data == start) ? 1 : 0, 1);
        }
    }

    void lock() {
        OpenFile* file = pick_file();
        if (file == nullptr) {
            return;
        }
        // Two opens of one file are rare otherwise.
        for (OpenFile& other : files_) {
            if (other.item == file->item) {
                lock_some(other);
            }
        }
    }

    void lock_some(OpenFile& file) {
        const short type = std::array<short, 3>{F_RDLCK, F_WRLCK, F_UNLCK}[below(3)];
        const std::size_t start = below(lockable_bytes);
        const std::size_t end = start + 1 + below(lockable_bytes - start);
        long expected = 0;
        for (const OpenFile& other : files_) {
            for (const auto& [byte, held] : other.locks) {
                if (&other != &file && other.item == file.item && byte >= start && byte < end &&
                    held != F_UNLCK && type != F_UNLCK && (held == F_WRLCK || type == F_WRLCK)) {
                    expected = -EAGAIN;
                }
            }
        }
        if (expect("lock", system_.lock(file.number, type, start, end - start), expected)) {
            for (std::size_t byte = start; byte < end; ++byte) {
                file.locks[byte] = type;
            }
        }
    }

    void change_extended() {
        const OpenFile* file = pick_file();
        if (file == nullptr) {
            return;
        }
        auto& extended = file->item->extended;
        const std::string name = extended_names[below(extended_names.size())];
        const std::string value(below(300), static_cast<char>(next()));
        const bool removes = below(3) == 0;
        const int flags = removes ? XATTR_REPLACE : static_cast<int>(below(3));
        long expected = unless(protocol::volume_has_extended_attributes, ENOTSUP);
        if (expected == 0 && flags == (extended.contains(name) ? XATTR_CREATE : XATTR_REPLACE)) {
            expected = flags == XATTR_CREATE ? -EEXIST : -ENODATA;
        }
        if (removes) {
            expect("fremovexattr", system_.fremovexattr(file->number, name), expected);
            extended.erase(name);
        } else if (expect("fsetxattr", system_.fsetxattr(file->number, name, value, flags),
                          expected)) {
            extended[name] = value;
        }
    }

    void change_mode() {
        const Target target = pick();
        unsigned mode = below(010000);
        if (!target.item || S_ISLNK(target.item->mode)) {
            return;
        }
        // A volume without modes is asked only for what it must refuse, or has already.
        if (!has(protocol::volume_has_owners) && mode <= 0777) {
            mode = target.item->mode & 0777;
        }
        if (expect("chmod " + target.path, system_.chmod(target.path, mode),
                   mode > 0777 ? unless(protocol::volume_has_owners, EPERM) : 0)) {
            target.item->mode = (target.item->mode & S_IFMT) | mode;
        }
    }

    void change_owner() {
        const Target target = pick();
        const unsigned owner = 1 + below(100'000);
        const unsigned group = 1 + below(100'000);
        if (expect("lchown " + target.path, system_.lchown(target.path, owner, group),
                   target.item ? unless(protocol::volume_has_owners, EPERM) : -ENOENT)) {
            Modelled& item = *target.item;
            item.owner = owner;
            item.group = group;
            if (!item.is_directory()) {
                item.mode &= ~(S_ISUID | ((item.mode & S_IXGRP) != 0 ? S_ISGID : 0));
            }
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
            add(target, S_IFDIR | 0755);
        }
    }

    void make_special() {
        Target target = pick();
        const std::string text = std::string(1 + below(200), 't') + "/../a";
        if (crowded()) {
            return;
        }
        if (below(3) == 0) {
            if (expect("mkfifo " + target.path, system_.mkfifo(target.path),
                       target.item ? -EEXIST : unless(protocol::volume_has_special_files, EPERM))) {
                add(target, S_IFIFO | 0644);
            }
        } else if (expect("symlink " + target.path, system_.symlink(text, target.path),
                          target.item ? -EEXIST
                                      : unless(protocol::volume_has_symbolic_links, EPERM))) {
            add(target, S_IFLNK | 0777);
            target.item->bytes = text;
        }
    }

    void link() {
        const Target from = pick();
        const Target to = pick();
        long expected = unless(protocol::volume_has_hard_links, EPERM);
        if (!from.item || to.item) {
            expected = from.item ? -EEXIST : -ENOENT;
        } else if (from.item->is_directory()) {
            expected = -EPERM;
        }
        if (expect("link " + from.path + " " + to.path, system_.link(from.path, to.path),
                   expected)) {
            to.name_it(from.item);
        }
    }

    static long removal_error(const Modelled& item, bool as_directory) {
        if (item.is_directory() != as_directory) {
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
            target.unname();
        }
    }

    [[nodiscard]] long rename_error(const Target& from, const Target& to, unsigned flags) const {
        const bool exchanges = flags == RENAME_EXCHANGE;
        if (!from.item || (exchanges && !to.item)) {
            return -ENOENT;
        }
        if (flags == RENAME_NOREPLACE && to.item) {
            return -EEXIST;
        }
        if (to.is_beneath(from) || from.is_beneath(to)) {
            return to.is_beneath(from) || exchanges ? -EINVAL : -ENOTEMPTY;
        }
        if (!to.item || to.item == from.item) {
            return 0;
        }
        return exchanges ? unless(protocol::volume_exchanges, EINVAL)
                         : removal_error(*to.item, from.item->is_directory());
    }

    void rename() {
        const Target from = pick();
        const Target to = pick();
        const unsigned flags =
            std::array<unsigned, 5>{0, 0, 0, RENAME_NOREPLACE, RENAME_EXCHANGE}[below(5)];
        const bool exchanges = flags == RENAME_EXCHANGE;
        const long expected = rename_error(from, to, flags);
        if (expected == 0 &&
            (!to.has_room_for(*from.item) || (exchanges && !from.has_room_for(*to.item)))) {
            return;
        }
        if (!expect("rename " + from.path + " " + to.path + " " + std::to_string(flags),
                    system_.rename(from.path, to.path, flags), expected)) {
            return;
        }
        Named& source = from.siblings()[from.key];
        if (!to.item) {
            to.name_it(from.item);
            from.unname();
        } else if (Named& victim = to.siblings()[to.key]; exchanges) {
            std::swap(source.item, victim.item);
        } else if (&source == &victim) {
            source.name = to.name;
        } else if (to.item != from.item) {
            --to.item->names;
            victim.item = from.item;
            from.siblings().erase(from.key);
        }
    }

    void compare(const Modelled& directory, const std::string& path) {
        std::vector<std::string> names;
        expect("list " + path, system_.list(path.empty() ? "/" : path, names), 0);
        expect("counting " + path, std::ssize(names), std::ssize(directory.children));
        for (const auto& [key, child] : directory.children) {
            const std::string item_path = path + "/" + child.name;
            expect("finding " + item_path, std::ranges::count(names, child.name), 1);
            compare_item(*child.item, item_path);
        }
    }

    void compare_item(const Modelled& item, const std::string& path) {
        Status status{};
        expect("lstat " + path, system_.lstat(path, status), 0);
        check_status(path, status, item);
        if (item.is_directory()) {
            compare(item, path);
        } else if (std::string target; S_ISLNK(item.mode)) {
            expect("readlink " + path, system_.readlink(path, target), std::ssize(item.bytes));
            expect("comparing " + path, target.compare(item.bytes), 0);
        } else if (S_ISREG(item.mode)) {
            const int file = static_cast<int>(system_.open(path, O_RDONLY));
            if (expect("open " + path, std::min(file, 0), 0)) {
                check_file(path, file, item, 0, item.bytes.size() + 1);
                expect("close", system_.close(file), 0);
            }
        }
    }

    FileSystem& system_;
    std::uint64_t features_;
    std::uint64_t state_;
    Modelled root_{.mode = S_IFDIR};
    std::vector<OpenFile> files_;
    int step_ = 0;
    std::string difference_;
};

} // namespace

std::string run_model(FileSystem& system, std::uint64_t features, std::uint64_t seed, int steps) {
    return Model(system, features, seed).run(steps);
}

} // namespace volume::test
