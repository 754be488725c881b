#include "tests/volume/harness/history.h"

#include <functional>
#include <set>

namespace volume::test {
namespace {

Time birth_in(const fs::Attributes& attributes) {
    return attributes.created != 0
               ? attributes.created
               : static_cast<Time>(attributes.generation << 24 ^ attributes.identity);
}

Result<void> read_below(Volume& volume, Disk& disk, Node& directory, Time birth, Items& items) {
    std::vector<std::pair<std::string, fs::Attributes>> entries;
    TRY(volume.list(directory, 0, [&](std::string_view name, const auto& attributes, auto) {
        if (name != "lost+found") {
            entries.emplace_back(name, attributes);
        }
        return true;
    }));
    for (const auto& [name, attributes] : entries) {
        Node& node = *TRY(volume.open(directory, name, fs::read_rights, 0));
        std::string bytes(node.is_file() ? attributes.size : 0, '?');
        if (node.is_directory()) {
            TRY(read_below(volume, disk, node, birth_in(attributes), items));
        } else {
            TRY(volume.read(node, 0, std::as_writable_bytes(std::span(bytes)), disk));
        }
        const Item item{birth, name, node.is_directory(), std::make_shared<std::string>(bytes)};
        if (!items.emplace(birth_in(attributes), item).second) {
            return fail(Error::already_exists);
        }
        volume.close(node);
    }
    return {};
}

// Writes that were not synced may have landed in part, but each byte was this file's, in this
// place.
bool is_made_of(const std::string& bytes, const std::vector<const Item*>& versions,
                Offset cut_unit) {
    const auto any = [&](auto test) {
        return std::ranges::any_of(versions, [&](const Item* item) { return test(*item->bytes); });
    };
    if (any([&](const std::string& old) { return old == bytes; })) {
        return true;
    }
    for (std::size_t at = 0; at < bytes.size(); ++at) {
        if (!any([&](const std::string& old) { return at < old.size() && old[at] == bytes[at]; })) {
            return false;
        }
    }
    const bool may_be_cut = cut_unit != 0 && bytes.size() % cut_unit == 0;
    return any([&](const std::string& old) {
        return may_be_cut ? old.size() <= bytes.size() : old.size() == bytes.size();
    });
}

bool has_name_of(const Items& items, const Item& wanted) {
    return std::ranges::any_of(items, [&](const auto& each) {
        return each.second.parent == wanted.parent && each.second.name == wanted.name;
    });
}

std::string random_name(std::mt19937& random) {
    // Short, of a few slots, of nearly a sector, and of more than one.
    constexpr std::array<std::size_t, 8> lengths = {1, 1, 1, 12, 30, 70, 150, 230};
    const std::size_t length = lengths[random() % lengths.size()];
    return std::string(length, 'n') + std::to_string(random() % 12);
}

} // namespace

std::expected<Items, std::string> read_items(Volume& volume, Disk& disk) {
    Items items;
    if (const Result<void> read = read_below(volume, disk, volume.root(), 0, items); !read) {
        return std::unexpected(read.error() == Error::already_exists ? "a file has two names"
                                                                     : "a file can't be read");
    }
    return items;
}

History::History(Mounted& empty) : volume(empty) {
    volume.disk.recording = true;
    record(true);
}

template <typename T>
bool History::worked(const Result<T>& result) {
    REQUIRE(error_of(result) != Error::input_output);
    times_full += error_of(result) == Error::no_space ? 1 : 0;
    return result.has_value();
}

void History::record(bool synced) {
    moments_.push_back({items_, volume.disk.events.size(), synced});
    volume.environment.time += second;
}

Time History::birth_of(const std::string& path) {
    std::string canonical;
    const auto attributes = volume->lookup(volume.root(), path, canonical);
    return attributes && !path.empty() ? birth_in(*attributes) : 0;
}

std::string History::path_of(Time item) const {
    const Item& found = items_.at(item);
    return found.parent == 0 ? found.name : path_of(found.parent) + "/" + found.name;
}

void History::name(Time item, const std::string& path) {
    const std::size_t slash = path.rfind('/');
    items_[item].parent = slash == std::string::npos ? 0 : birth_of(path.substr(0, slash));
    items_[item].name = path.substr(slash + 1);
}

void History::create(const std::string& path, bool directory) {
    if (directory) {
        if (!worked(volume->make_directory(volume.root(), path))) {
            return;
        }
    } else {
        const auto node = volume.try_open(path, protocol::open_create | protocol::open_exclusive);
        if (!worked(node)) {
            return;
        }
        volume->close(**node);
    }
    name(birth_of(path), path);
    items_[birth_of(path)].is_directory = directory;
    record();
}

std::string History::noise(std::size_t length) const {
    std::mt19937 random(moments_.size());
    std::string data(length, '\0');
    std::ranges::generate(data, [&] { return static_cast<char>(random()); });
    return data;
}

void History::note_written(Node& node, Offset offset, std::string_view data) {
    Item& item = items_.at(birth_in(volume->attributes(node)));
    std::string bytes = *item.bytes;
    bytes.resize(std::max(bytes.size(), offset + data.size()));
    item.bytes = std::make_shared<std::string>(bytes.replace(offset, data.size(), data));
}

void History::write(Node& node, Offset offset, std::size_t length) {
    const std::string data = noise(length);
    const Result<std::size_t> count = volume.write(node, offset, data);
    if (worked(count)) {
        note_written(node, offset, data.substr(0, *count));
    }
    record();
}

void History::write(const std::string& path, Offset offset, std::size_t length) {
    Node& node = volume.open(path);
    write(node, offset, length);
    volume->close(node);
}

// Stands for the host of a mount.
class History::Filler final : public Appender {
public:
    explicit Filler(History& history) : history_(history) {}
    Filler(const Filler&) = delete;
    Filler& operator=(const Filler&) = delete;
    ~Filler() override { history_.filler_ = history_.filler_ != this ? history_.filler_ : nullptr; }

    Result<void> begin(Offset start, const std::vector<Extent>& extents) override {
        end_ = start;
        room_.assign(extents.rbegin(), extents.rend());
        history_.filler_ = this;
        return {};
    }
    Result<Offset> measure(bool /*stops*/) override { return end_; }

    void append(Node& file, std::string_view data) {
        while (!data.empty() && !room_.empty()) {
            Extent& extent = room_.back();
            const std::string_view part = data.substr(0, extent.length);
            must(history_.volume.disk.write(extent.offset, text_bytes(part)));
            history_.note_written(file, std::exchange(end_, end_ + part.size()), part);
            data.remove_prefix(part.size());
            extent = {extent.offset + part.size(), extent.length - part.size()};
            room_.resize(room_.size() - (extent.length == 0 ? 1 : 0));
        }
    }

private:
    History& history_;
    Offset end_ = 0;
    std::vector<Extent> room_; // the next is last
};

void History::append(const std::string& path, std::size_t length) {
    if (filler_ == nullptr || length % 3 == 0) {
        close_appended();
        appended_ = &volume.open(path);
        worked(volume->reserve(*appended_, 2 * length, std::make_unique<Filler>(*this)));
    }
    if (filler_ != nullptr) {
        filler_->append(*appended_, noise(length));
    }
    if (length % 2 == 0) {
        volume->take_in_appends(*appended_);
    }
    record();
}

void History::close_appended() {
    if (appended_ != nullptr) {
        volume->end_reserves(appended_);
        volume->close(*std::exchange(appended_, nullptr));
    }
}

void History::resize(const std::string& path, Offset size) {
    Node& node = volume.open(path);
    if (worked(volume->resize(node, size))) {
        Item& item = items_.at(birth_of(path));
        std::string bytes = *item.bytes;
        bytes.resize(size);
        item.bytes = std::make_shared<std::string>(bytes);
    }
    volume->close(node);
    record();
}

void History::remove(const std::string& path) {
    Item& item = items_.at(birth_of(path));
    const auto kind = item.is_directory ? protocol::kind_directory : protocol::kind_file;
    if (worked(volume->remove(volume.root(), path, kind))) {
        item.name.clear();
    }
    record();
}

void History::close_removed() {
    if (removed_ != nullptr) {
        write(*removed_, volume->describe(*removed_).size / 2, 900);
        volume->close(*std::exchange(removed_, nullptr));
    }
}

void History::remove_while_open(const std::string& path) {
    close_removed();
    removed_ = &volume.open(path);
    remove(path);
}

void History::rename(const std::string& path, const std::string& new_path) {
    const Time item = birth_of(path);
    const Time victim = birth_of(new_path);
    if (worked(volume.rename(path, new_path))) {
        if (items_.contains(victim)) {
            items_[victim].name.clear();
        }
        name(item, new_path);
    }
    record();
}

void History::sync() {
    must(volume->sync());
    record(true);
}

void History::remount() {
    close_removed();
    close_appended();
    volume.remount();
    record(true);
}

void History::do_something(std::mt19937& random) {
    Names files;
    Names directories;
    for (const auto& [birth, item] : items_) {
        if (!item.name.empty()) {
            (item.is_directory ? directories : files).push_back(path_of(birth));
        }
    }
    const auto any = [&](const Names& names) { return names[random() % names.size()]; };
    const bool in_root = directories.empty() || random() % 4 == 0;
    const std::string fresh = (in_root ? "" : any(directories) + "/") + random_name(random);
    if (files.empty() || directories.empty()) {
        create(fresh, directories.empty());
        return;
    }
    const std::string file = any(files);
    const std::string directory = any(directories);
    const Offset size = volume.stat(file).size;
    const Offset within = random() % (size + 1);
    const std::size_t length = 1 + random() % 5000;
    const auto create_and_fill = [&] {
        create(fresh);
        if (items_.contains(birth_of(fresh))) {
            write(fresh, 0, length);
        }
    };
    const std::vector<std::pair<int, std::function<void()>>> choices = {
        {2, [&] { create(fresh); }},
        {6, create_and_fill},
        {2, [&] { create(fresh, true); }},
        {4, [&] { write(file, size, length); }},
        {5, [&] { append(file, length); }},
        {2, [&] { write(file, within, length); }},
        {1, [&] { write(file, size + length, 10); }},
        {2, [&] { resize(file, within); }},
        {1, [&] { resize(file, 0); }},
        {1, [&] { resize(file, size + length); }},
        {2, [&] { remove(file); }},
        {1, [&] { remove_while_open(file); }},
        {2, [&] { remove(directory); }},
        {2, [&] { rename(file, fresh); }},
        {2, [&] { rename(file, any(files)); }},
        {2, [&] { rename(directory, fresh); }},
        {1, [&] { rename(directory, any(directories)); }},
        {4, [&] { sync(); }},
        {1, [&] { remount(); }},
    };
    for (;;) {
        const auto& [weight, action] = choices[random() % choices.size()];
        if (static_cast<int>(random() % 6) < weight) {
            action();
            return;
        }
    }
}

bool History::is_end_of_sync(std::size_t events) const {
    return std::ranges::any_of(
        moments_, [&](const Moment& moment) { return moment.synced && moment.events == events; });
}

std::string History::judge(const Items& found, std::size_t events) const {
    // From the last sync that had returned, to the end of the operation that was under way.
    auto first = moments_.begin();
    auto last = first;
    for (auto moment = first; moment != moments_.end() && last->events < events; ++moment) {
        last = moment;
        first = moment->synced && moment->events <= events ? moment : first;
    }
    const std::span window(first, last + 1);

    std::set<std::pair<Time, std::string>> names;
    for (const auto& [birth, item] : found) {
        std::vector<const Item*> versions;
        bool named_so = false;
        for (const Moment& moment : window) {
            if (const auto old = moment.items.find(birth); old != moment.items.end()) {
                versions.push_back(&old->second);
                named_so |= old->second.parent == item.parent && old->second.name == item.name;
            }
        }
        if (!named_so || !names.emplace(item.parent, item.name).second) {
            return "a name that should not be there: " + item.name;
        }
        if (!is_made_of(*item.bytes, versions, cut_unit)) {
            return "bytes that are not the file's: " + item.name;
        }
    }
    for (const auto& [birth, item] : first->items) {
        bool never_removed = true;
        bool name_never_free = !item.name.empty();
        for (const Moment& moment : window) {
            never_removed = never_removed && !moment.items.at(birth).name.empty();
            name_never_free = name_never_free && has_name_of(moment.items, item);
        }
        if (never_removed && !found.contains(birth)) {
            return "a synced file is lost: " + item.name;
        }
        if (name_never_free && !has_name_of(found, item)) {
            return "neither the old nor the new file: " + item.name;
        }
    }
    return "";
}

} // namespace volume::test
