// format-1.store.gz is a store as format 1 left it at a power cut. Every later release must open it
// whole, so neither it nor what the recipe below puts in it may change.
#include <filesystem>

#include "tests/store/chronicle.h"

namespace store::test {
namespace {

// This program is in build/host-tests.
std::string fixture() {
    const auto top = std::filesystem::read_symlink("/proc/self/exe").parent_path() / "../..";
    return '\'' + (top / "tests/store/format-1.store.gz").string() + '\'';
}

void add_files(Mounted& volume) {
    volume::Node& root = volume.root();
    volume.make_directory("main/Ordner für alle");
    for (int number = 0; number < 150; ++number) {
        ++volume.environment.time;
        volume.put("main/Ordner für alle/" + std::to_string(number), number < 3 ? "text" : "");
    }
    volume.put("main/" + std::string(255, 'n'), pattern(9000));
    volume.put("main/key", "secret");
    volume.put("main/linked", "two names");
    must(volume->link(root, "main/linked", root, "main/Ordner für alle/twin"));
    must(volume->make_node(root, "main/link", protocol::kind_symbolic_link, 0,
                           std::string(3000, 't')));
    must(volume->make_node(root, "main/device", protocol::kind_block_device, 0x801, ""));
    volume::Node& file = volume.open("main/sparse", protocol::open_create);
    must(volume.write(file, chunk_size - 10, "across two chunks"));
    must(volume->allocate(file, {3 * chunk_size, 2 * block_size}, protocol::allocate_keeps_size));
    must(volume->set_extended(file, "user.a", pattern(5000), 0));
    must(volume->set_attributes(file, protocol::field_owner | protocol::field_group,
                                {.owner = 1000, .group = 100}));
    must(volume->set_attributes(file, protocol::field_mode, {.mode = 04751}));
    must(volume->set_times(file, -5 * second, 4'000'000'000 * second));
    volume->close(file);
}

// It ends with a merge and a sweep under way, an orphan, and changes in the journal.
Disk follow_recipe() {
    Options options = tight;
    options.keys.emplace_back("branch=*");
    options.format = true;
    options.blank.label = "Format 1";
    Mounted volume(Disk(2 * mib), options);
    add_files(volume);
    for (const char* line :
         {"snapshot main old", "fork main trial", "fork old reset --non-persistent",
          "fork old local --volatile", "fork old gone", "create empty", "unversioned key",
          "--branch reset unversioned key", "rights trial reader=read *=none"}) {
        volume.environment.time += second;
        volume.order(line);
    }
    for (const std::string branch : {"trial", "reset", "gone"}) {
        volume.put(branch + "/key", branch);
        volume.remove(branch + "/link");
    }
    Courier courier;
    for (const char* name : {"old", "gone", "trial"}) {
        courier.push(volume, name);
    }
    volume.remount();
    volume.store().index().merge_all();
    must(volume.store().index().merge_step());
    volume.order("delete gone");
    volume.open("main/" + std::string(255, 'n'));
    volume.remove("main/" + std::string(255, 'n'));
    volume.put("main/last", "in the journal");
    must(volume->sync());
    return volume.disk;
}

// With all that a picture leaves out.
Panorama all_of(Mounted& volume) {
    Panorama all = panorama_of(volume);
    for (auto& [name, picture] : all) {
        for (auto& [path, text] : picture) {
            if (path.starts_with('/')) {
                const fs::Attributes told = volume.stat(name + (path != "/" ? path : ""));
                for (const auto number :
                     std::initializer_list<std::uint64_t>{told.kind, told.size, told.allocated,
                                                          told.links, told.group, told.device}) {
                    text += ' ' + std::to_string(number);
                }
                for (const auto time : {told.accessed, told.created, told.changed, told.modified}) {
                    text += ' ' + std::to_string(time);
                }
            }
        }
        picture["rights"] = volume.branch("rights " + name);
    }
    all[""] = {{"list", volume.branch("list -l")}, {"travels", volume.run({"transfer", "list"})}};
    return all;
}

TEST_CASE("a store of format 1 opens whole, and can be changed") {
    const Disk stored = Disk::made_by("gzip -dc " + fixture() + " >", 2 * mib);
    Mounted volume(stored, lobby);
    Mounted fresh(follow_recipe(), lobby);
    CHECK(volume.list() == Names{"empty", "local", "main", "old", "reset", "trial"});
    CHECK(volume.get("main/last") == "in the journal");
    CHECK(volume.get("reset/key") == "reset");
    CHECK(volume.stat("old/sparse").mode == 04751);
    CHECK(must(volume->format().nameplate()).label == "Format 1");
    const Panorama found = all_of(volume);
    for (const auto& [name, picture] : all_of(fresh)) {
        CAPTURE(name);
        CHECK(differences(picture, found.at(name)) == Names());
    }
    CHECK(volume.faults() == "");

    // The marks are the IDs that the versions had then, so the objects that travel are pinned too.
    const std::string id = standing_of(volume, "trial").second;
    CHECK(Courier().push(volume, "trial") == id);
    for (const std::string& name : volume.list()) {
        volume.order("delete " + name);
    }
    volume.tidy();
    CHECK(volume.faults() == "");
    CHECK(volume.store().root().data_blocks == 0);
}

// With --no-skip, this makes the fixture of a later format, once that has a name of its own.
TEST_CASE("write the fixture" * doctest::skip()) {
    const Disk disk = follow_recipe();
    Mounted volume(disk, {.keys = {}, .read_only = true});
    CHECK(volume.store().index().is_merging());
    CHECK(volume.store().records().has_sweeps());
    CHECK(volume.store().root().journal_bytes != 0);
    CHECK(disk.show_to("test ! -e " + fixture() + " && gzip -9n >" + fixture() + " <") == "");
}

} // namespace
} // namespace store::test
