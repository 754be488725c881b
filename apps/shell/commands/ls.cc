#include <sys/sysmacros.h>

#include <algorithm>
#include <array>

#include "apps/shell/commands/commands.h"
#include "apps/shell/text.h"
#include "apps/shell/tree.h"

namespace shell {
namespace {

constexpr std::time_t half_a_year = 31556952 / 2;

struct Item {
    Name name;
    std::optional<FileStatus> status;
    std::string target{}; // of a link
};
using Items = std::vector<Item>;

class Lister {
public:
    explicit Lister(Invocation& call) : call_(call) {}

    void list_operands() {
        const Words operands = call_.operands_or(".");
        Items files;
        Items directories;
        for (const std::string& path : operands) {
            auto status = own_status_of(path);
            if (status && is_link(*status) && !is_long() && !call_.has('d') &&
                status_of(path + "/")) {
                status = status_of(path);
            }
            if (!call_.check(status, "cannot access", path)) {
                serious_ = true;
                continue;
            }
            const bool enter = is_directory(*status) && !call_.has('d');
            (enter ? directories : files).push_back(item_of(path, path, *status));
        }
        sort(files);
        sort(directories);
        print(files, directories);
        printed_ = !files.empty();
        headings_ = operands.size() > 1 || call_.has('R');
        for (const Item& directory : directories) {
            serious_ |= !list_directory(directory.name.text);
        }
        if (serious_) {
            call_.set_status(2);
        }
    }

private:
    [[nodiscard]] bool is_long() const { return call_.last_of("ln") != 0; }

    Item item_of(const std::string& name, const std::string& path, const FileStatus& status) {
        Item item{{name, status.st_mode & S_IFMT}, status};
        if (is_link(status) && is_long()) {
            const auto target = Entry(path).target();
            call_.check(target, "cannot read symbolic link", path);
            item.target = target.value_or("");
        }
        return item;
    }

    bool list_directory(const std::string& path) {
        int error = 0;
        auto names = read_directory(path, &error);
        if (!call_.check(names, "cannot open directory", path)) {
            return false;
        }
        if (error != 0) {
            call_.fail("reading directory " + quoted(path), error);
        }
        if (headings_) {
            call_.print((std::exchange(printed_, true) ? "\n" : "") + path + ":\n");
        }
        if (call_.has('a')) {
            names->push_back({".", S_IFDIR});
            names->push_back({"..", S_IFDIR});
        }
        const Items items = examine(path, *names);
        if (is_long()) {
            print_total(items);
        }
        print(items, {});
        for (const Item& item : items) {
            const Name& name = item.name;
            if (call_.has('R') && !call_.output_failed() && name.is_directory() &&
                name.text != "." && name.text != "..") {
                list_directory(join(path, name.text));
            }
        }
        return error == 0;
    }

    Items examine(const std::string& directory, const Names& names) {
        Items items;
        for (const Name& name : names) {
            if (name.text.starts_with('.') && !call_.has('a') && !call_.has('A')) {
                continue;
            }
            items.push_back({name, std::nullopt});
            if (is_long() || call_.has('t') || call_.has('S')) {
                const std::string path = join(directory, name.text);
                if (const auto status = own_status_of(path);
                    call_.check(status, "cannot access", path)) {
                    items.back() = item_of(name.text, path, *status);
                }
            }
        }
        sort(items);
        return items;
    }

    // Greater ranks come first.
    [[nodiscard]] std::pair<long, long> rank(const Item& item) const {
        if (item.status && call_.has('S')) {
            return {item.status->st_size, 0};
        }
        if (item.status && call_.has('t')) {
            return {item.status->st_mtim.tv_sec, item.status->st_mtim.tv_nsec};
        }
        return {};
    }

    void sort(Items& items) const {
        std::sort(items.begin(), items.end(), [this](const Item& one, const Item& other) {
            return rank(one) != rank(other) ? rank(one) > rank(other)
                                            : one.name.text < other.name.text;
        });
        if (call_.has('r')) {
            std::reverse(items.begin(), items.end());
        }
    }

    void print_total(const Items& items) {
        std::uint64_t blocks = 0;
        for (const Item& item : items) {
            blocks += item.status ? static_cast<std::uint64_t>(item.status->st_blocks) : 0;
        }
        call_.print("total " +
                    (call_.has('h') ? short_size(blocks * 512) : std::to_string((blocks + 1) / 2)) +
                    "\n");
    }

    [[nodiscard]] std::string owner_text(unsigned id) const {
        return id == 0 && !call_.has('n') ? "root" : std::to_string(id);
    }

    [[nodiscard]] Row long_row(const Item& item, std::size_t minor_width) const {
        if (!item.status) {
            return {mode_text(item.name.type)[0] + std::string(9, '?'),
                    "?",
                    "?",
                    "?",
                    "?",
                    "?",
                    item.name.text};
        }
        const FileStatus& status = *item.status;
        const auto size = static_cast<std::uint64_t>(status.st_size);
        const bool recent = status.st_mtime <= now_ && status.st_mtime > now_ - half_a_year;
        return {mode_text(status.st_mode),
                std::to_string(status.st_nlink),
                owner_text(status.st_uid),
                owner_text(status.st_gid),
                is_device(status) ? std::to_string(major(status.st_rdev)) + ", " +
                                        pad_left(std::to_string(minor(status.st_rdev)), minor_width)
                : call_.has('h') ? short_size(size)
                                 : std::to_string(size),
                time_text(recent ? "%b %e %H:%M" : "%b %e  %Y", status.st_mtime),
                item.name.text + (item.target.empty() ? "" : " -> " + item.target)};
    }

    // Directories among the operands are listed later, but widen the columns all the same.
    void print(const Items& items, const Items& unprinted) {
        if (!is_long()) {
            for (const Item& item : items) {
                call_.print(item.name.text + "\n");
            }
            return;
        }
        std::size_t minor_width = 0;
        for (const Item& item : items) {
            if (item.status && is_device(*item.status)) {
                minor_width =
                    std::max(minor_width, std::to_string(minor(item.status->st_rdev)).size());
            }
        }
        std::vector<Row> rows;
        std::array<std::size_t, 6> widths{};
        for (const Items* some : {&items, &unprinted}) {
            for (const Item& item : *some) {
                rows.push_back(long_row(item, minor_width));
                for (std::size_t column = 0; column < widths.size(); ++column) {
                    widths[column] = std::max(widths[column], rows.back()[column].size());
                }
            }
        }
        for (const Row& row : std::span(rows).first(items.size())) {
            for (std::size_t column = 0; column < widths.size(); ++column) {
                const std::string& text = row[column];
                const bool is_name =
                    (column == 2 || column == 3) && (text == "root" || text == "?");
                call_.print(
                    (is_name ? pad_right(text, widths[column]) : pad_left(text, widths[column])) +
                    " ");
            }
            call_.print(row.back() + "\n");
        }
    }

    Invocation& call_;
    std::time_t now_ = std::time(nullptr);
    bool headings_ = false;
    bool printed_ = false;
    bool serious_ = false;
};

} // namespace

void commands::ls(Invocation& call) {
    if (call.parse_options(
            "l n=numeric-uid-gid a=all A=almost-all d=directory h=human-readable r=reverse "
            "R=recursive S t 1")) {
        Lister(call).list_operands();
    } else {
        call.set_status(2);
    }
}

} // namespace shell
