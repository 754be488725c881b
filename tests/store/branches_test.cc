// Random changes to random branches, against a model in which each version is a copy.
#include <random>
#include <ranges>

#include "tests/store/mounted.h"
#include "tests/volume/harness/on_volume.h"

namespace store::test {
namespace {

class Forest {
public:
    Forest(unsigned seed, const Options& options)
        : random_(seed), volume_(make_store(96 * mib), options) {
        for (const char* directory : {"a", "b"}) {
            volume_.make_directory(directory);
        }
        volume_.make_directory("a/c");
    }

    void step() {
        const unsigned choice = below(100);
        if (choice < 88) {
            change_file();
        } else if (choice < 93) {
            add_version();
        } else if (choice < 96) {
            remove_version();
        } else if (choice < 98) {
            static_cast<void>(must(volume_.store().tidy()));
        } else {
            check(any_version());
            REQUIRE((below(4) != 0 || volume_.faults() == ""));
        }
    }

    // In the end only one branch is left, and then no file.
    void finish() {
        for (const auto& [name, version] : versions_) {
            check(name);
        }
        REQUIRE(volume_.faults() == "");
        for (const auto& [name, version] : versions_) {
            if (name != current_) {
                volume_.order("delete " + name);
            }
        }
        volume_.tidy();
        check(current_);
        for (const auto& [path, file] : files()) {
            volume_.remove(path);
        }
        volume_.tidy();
        CHECK(volume_.faults() == "");
        CHECK(volume_.store().root().data_blocks == 0);
    }

private:
    struct File {
        std::string bytes;
        std::string note; // an extended attribute
    };
    struct Model {
        bool is_branch = true;
        std::map<std::string, int> names;
        std::map<int, File> files;
    };

    unsigned below(unsigned limit) { return random_() % limit; }
    std::map<std::string, int>& files() { return versions_[current_].names; }
    std::string any_version() {
        return std::next(versions_.begin(), below(versions_.size()))->first;
    }
    std::string any_path() {
        return std::array{"", "a/", "b/", "a/c/"}[below(4)] + std::to_string(below(3));
    }
    // Mostly near the ends of blocks and chunks.
    Offset any_offset() {
        const Offset base = below(8) == 0 ? chunk_size - 2 * block_size : 0;
        return base + below(6) * block_size + (below(2) == 0 ? 0 : below(block_size));
    }

    void change_file() {
        const std::string path = any_path();
        const std::string other = any_path();
        const unsigned choice = below(20);
        if (!files().contains(path)) {
            volume_.put(path);
            files()[path] = ++last_file_;
        } else if (choice < 2) {
            volume_.remove(path);
            files().erase(path);
        } else if (choice < 4 && (!files().contains(other) || files()[other] != files()[path])) {
            must(volume_.rename(path, other));
            files()[other] = files().extract(path).mapped();
        } else if (choice < 5 && !files().contains(other)) {
            must(volume_->link(volume_.root(), path, volume_.root(), other));
            files()[other] = files()[path];
        } else {
            volume::Node& node = volume_.open(path);
            change_bytes(node, versions_[current_].files[files()[path]]);
            volume_->close(node);
        }
    }

    void change_bytes(volume::Node& node, File& file) {
        const Offset offset = any_offset();
        const std::string data = pattern(1 + below(3 * block_size), random_());
        std::string& bytes = file.bytes;
        switch (below(10)) {
        case 0:
            must(volume_->resize(node, offset));
            bytes.resize(offset);
            break;
        case 1:
            must(volume_->punch(node, {offset, data.size()}));
            std::ranges::fill(std::span(bytes).subspan(std::min(offset, bytes.size())) |
                                  std::views::take(data.size()),
                              0);
            break;
        case 2:
            must(volume_->allocate(node, {offset, data.size()}, protocol::allocate_keeps_size));
            break;
        case 3:
            file.note = data;
            must(volume_->set_extended(node, "user.note", data, 0));
            break;
        case 4:
        case 5:
            overwrite_by_route(node, offset, data, bytes);
            break;
        default:
            REQUIRE(must(volume_.write(node, offset, data)) == data.size());
            bytes.resize(std::max(bytes.size(), offset + data.size()));
            bytes.replace(offset, data.size(), data);
        }
    }

    void overwrite_by_route(volume::Node& node, Offset offset, std::string_view data,
                            std::string& bytes) {
        const volume::Placement route = must(volume_->place(node, offset, true, 4));
        Offset at = route.start;
        for (const fs::Extent& extent : route.extents) {
            const std::string_view part = data.substr(0, extent.length);
            volume_.disk.poke(extent.offset, part);
            bytes.replace(at, part.size(), part);
            at += extent.length;
        }
    }

    void add_version() {
        const std::string from = below(2) == 0 ? current_ : any_version();
        const std::string name = "v" + std::to_string(++last_version_);
        const bool is_branch = below(2) == 0;
        volume_.order((is_branch ? "fork " : "snapshot ") + from + ' ' + name);
        (versions_[name] = versions_[from]).is_branch = is_branch;
    }

    void remove_version() {
        if (const std::string name = any_version(); name != current_) {
            volume_.order("delete " + name);
            versions_.erase(name);
        }
    }

    // It stays on that version if it is a branch.
    void check(const std::string& name) {
        CAPTURE(name);
        volume_.switch_to(name);
        Model& model = versions_[name];
        std::size_t count = 0;
        for (const char* directory : {"", "a", "b", "a/c"}) {
            count += volume_.list(directory).size();
        }
        REQUIRE(count == model.names.size() + 3);
        for (const auto& [path, number] : model.names) {
            CAPTURE(path);
            REQUIRE((volume_.get(path) == model.files[number].bytes));
            volume::Node& node = *must(volume_->open(volume_.root(), path, fs::read_rights, 0));
            REQUIRE((volume_->get_extended(node, "user.note").value_or("") ==
                     model.files[number].note));
            volume_->close(node);
        }
        if (model.is_branch) {
            current_ = name;
        } else {
            volume_.switch_to(current_);
        }
    }

    std::mt19937 random_;
    Mounted volume_;
    std::map<std::string, Model> versions_{{"main", {}}};
    std::string current_ = "main";
    int last_file_ = 0;
    int last_version_ = 0;
};

TEST_CASE("each version keeps its own files, and all space comes back") {
    for (unsigned seed = 0; seed < model_seeds(2); ++seed) {
        CAPTURE(seed);
        Forest forest(seed, seed % 2 == 0 ? tight : Options{});
        for (int step = 0; step < 800; ++step) {
            CAPTURE(step);
            forest.step();
        }
        forest.finish();
    }
}

} // namespace
} // namespace store::test
