// Creating a file without looking whether its name is taken.
#include "tests/store/picture.h"

namespace store::test {
namespace {

constexpr std::uint64_t blindly =
    protocol::open_create | protocol::open_exclusive | protocol::open_blind;

void put_blindly(Mounted& volume, const std::string& path, std::string_view bytes) {
    volume::Node& file = volume.open(path, blindly);
    must(volume.write(file, 0, bytes));
    volume->close(file);
}

TEST_CASE("a blind create reads nothing, and a name that memory knows is still refused") {
    Mounted volume;
    volume.put("old");
    volume.remount();
    volume.put("recent", "first");
    const Offset read = volume.disk.bytes_read;
    put_blindly(volume, "new", "bytes");
    CHECK(volume.disk.bytes_read == read);
    for (const char* name : {"recent", "new"}) {
        CHECK(error_of(volume.try_open(name, blindly)) == Error::already_exists);
    }
    volume.remount();
    CHECK(volume.get("new") == "bytes");
    CHECK(volume.faults() == "");
}

TEST_CASE("a file that was there keeps its name against a blind create, and the new one is kept") {
    using Sequel = void (*)(Mounted&);
    const std::vector<Sequel> sequels{
        [](Mounted& /*volume*/) {}, [](Mounted& volume) { volume.remount(); },
        [](Mounted& volume) { volume.order("snapshot main then"); },
        [](Mounted& volume) { // Its entry is in the top before anybody looks.
            for (int number = 0; number < 40; ++number) {
                put_blindly(volume, "d/" + std::to_string(number), "");
            }
        }};
    for (const bool is_inherited : {false, true}) {
        Mounted volume(make_store(2 * mib));
        volume.make_directory("d");
        volume.make_directory("directory");
        volume.put("directory/inner", "old");
        volume.put("file", "old");
        volume.put("linked", "old");
        must(volume->link(volume.root(), "linked", volume.root(), "d/twin"));
        volume.put("removed");
        if (is_inherited) {
            volume.order("snapshot main old");
        }
        volume.remove("removed");
        must(volume->stop());
        for (const Sequel sequel : sequels) {
            Mounted again(volume.disk);
            for (const char* name : {"directory", "file", "linked", "removed"}) {
                put_blindly(again, name, name);
            }
            sequel(again);
            for (const char* path : {"directory/inner", "file", "linked"}) {
                CHECK(again.get(path) == "old");
            }
            CHECK(again.get("removed") == "removed");
            const Names names = again.list();
            CHECK(names.size() == 8);
            for (const std::string& name : names) {
                if (const std::size_t end = name.find(".clash-"); end != std::string::npos) {
                    CHECK(again.get(name) == name.substr(0, end));
                    CHECK(again.environment.warnings.contains(name));
                }
            }
            again.environment.warnings.clear();
            CHECK(again.faults() == "");
        }
    }
}

} // namespace
} // namespace store::test
