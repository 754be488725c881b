// Records that have the right checksums, but contradict each other.
#include "libfs/common/path.h"
#include "tests/store/courier.h"
#include "tests/store/picture.h"

namespace store::test {
namespace {

// Changes the records of `main` behind its tree's back.
struct Forger {
    explicit Forger(const Disk& disk)
        : volume(disk, lobby), branch(volume.store(), *volume.store().lineage().find("main")) {
        must(volume.store().begin_change());
    }

    Slot slot(std::string_view path) {
        const std::string_view parent = fs::parent_path(path);
        return entry_slot(branch.seed(), parent.empty() ? root_directory : inode(parent).object,
                          fs::relative_path(path, parent));
    }
    Inode inode(std::string_view path) {
        return must(branch.entry_in(must(branch.find(slot(path))).value_or(Record{}))).inode;
    }
    void name(Slot at, const Inode& inode, std::string_view name) {
        std::array<char, Entry::most_bytes> buffer;
        must(branch.replace(at, Entry{inode, name}.pack(buffer)));
    }
    template <typename T>
    void set(std::string_view path, T Inode::* field, std::type_identity_t<T> value) {
        Inode changed = inode(path);
        changed.*field = value;
        name(slot(path), changed, path);
    }
    void erase(std::string_view path, Field field) {
        must(branch.erase({inode(path).object, field}));
    }

    Mounted volume;
    Branch branch;
};

Disk sound_store(bool has_snapshot) {
    Mounted volume(make_store(2 * mib));
    volume.make_directory("d");
    volume.make_directory("d/e");
    volume.put("file", pattern(9000));
    volume.put("one", "linked");
    volume::Node& file = volume.open("file");
    must(volume->set_extended(file, "user.a", pattern(3000), 0));
    volume->close(file);
    must(volume->link(volume.root(), "one", volume.root(), "two"));
    must(volume->make_node(volume.root(), "link", protocol::kind_symbolic_link, 0, "target"));
    if (has_snapshot) {
        volume.order("snapshot main old");
    }
    must(volume->stop());
    return volume.disk;
}

void make_circle(Forger& forger) {
    const Inode outer = forger.inode("d");
    Inode inner = forger.inode("d/e");
    ++inner.links;
    const Slot inside = entry_slot(forger.branch.seed(), inner.object, "d");
    forger.name(forger.slot("d/e"), inner, "e");
    must(forger.branch.erase(forger.slot("d")));
    forger.name(inside, outer, "d");
    must(forger.branch.replace(place_slot(outer, inside), bytes_of(inside)));
}

using Forgery = void (*)(Forger&);
const std::vector<std::pair<std::string, Forgery>> forgeries{
    {"has no inode", [](Forger& f) { must(f.branch.erase(f.slot("file"))); }},
    {"has no inode", [](Forger& f) { f.erase("one", field::inode); }},
    {"has several inodes", [](Forger& f) { f.name(f.slot("twin"), f.inode("file"), "twin"); }},
    {"has an impossible record", [](Forger& f) { f.name(f.slot("link"), f.inode("link"), "x"); }},
    {"has an impossible number", [](Forger& f) { f.set("link", &Inode::object, 1000); }},
    {"has a wrong count of links", [](Forger& f) { must(f.branch.erase(f.slot("two"))); }},
    {"has a wrong count of links", [](Forger& f) { f.set("d", &Inode::links, 2); }},
    {"has a name that doesn't fit",
     [](Forger& f) { f.set("two", &Inode::kind, protocol::kind_fifo); }},
    {"has a wrong record of where", [](Forger& f) { f.erase("d", field::place); }},
    {"has records of another kind",
     [](Forger& f) { f.set("file", &Inode::kind, protocol::kind_fifo); }},
    {"has a wrong count of blocks", [](Forger& f) { f.set("file", &Inode::blocks, 2); }},
    {"has a wrong count of blocks",
     [](Forger& f) { f.set("file", &Inode::blocks, 3 + (1UL << 32)); }},
    {"has a wrong target", [](Forger& f) { f.set("link", &Inode::size, 6 + (1UL << 32)); }},
    {"has blocks behind its end", [](Forger& f) { f.set("file", &Inode::size, 8192); }},
    {"has blocks behind its end", [](Forger& f) { f.set("file", &Inode::reach, 0); }},
    {"has a wrong target", [](Forger& f) { f.erase("link", field::target_base); }},
    {"lacks a part of an attribute",
     [](Forger& f) { f.erase("file", f.branch.extended_slot(0, "user.a").field + 1); }},
    {"that its inode denies", [](Forger& f) { f.set("file", &Inode::flags, 0); }},
    {"is listed as removed, but",
     [](Forger& f) { must(f.branch.put({orphans, f.inode("file").object}, "-")); }},
    {"lies in a circle", make_circle},
};

// With a snapshot, the branch is judged by its changes alone.
TEST_CASE("scrub names the file and the version in which records contradict each other") {
    for (const bool has_snapshot : {false, true}) {
        const Disk disk = sound_store(has_snapshot);
        CHECK(Forger(disk).volume.run({"scrub"}) == "no faults\n");
        for (const auto& [words, forge] : forgeries) {
            Forger forger(disk);
            forge(forger);
            const std::string said = forger.volume.run({"scrub"});
            CHECK_MESSAGE((said.contains(words) && said.contains("of \"main\"")), words, said);
            CHECK(!said.contains("\"old\""));
            CHECK(forger.volume.store().health().damaged());
        }
    }
}

TEST_CASE("a link whose size is not its target's is damaged") {
    Forger forger(sound_store(false));
    forger.set("link", &Inode::size, 2);
    CHECK(error_of(forger.volume->read_link(forger.volume.root(), "main/link")) ==
          Error::input_output);
}

TEST_CASE("scrub finds blocks and changes that the store's own records have wrong") {
    const Disk disk = sound_store(true);
    const Key map{{free_map, 0}, first_stamp};
    for (const auto& [words, value] :
         std::map<std::string, std::string>{{"free space 0 is impossible", "?"},
                                            {"files and the index share blocks", ""},
                                            {"which are not the 0", std::string(256, '\0')}}) {
        Forger forger(disk);
        forger.volume.store().index().put(map, value);
        CHECK_MESSAGE(forger.volume.run({"scrub"}).contains(words), words);
    }
    Forger forger(disk);
    forger.volume.store().index().put({{2, field::place}, start_of(9)}, "?");
    CHECK(forger.volume.run({"scrub"}) == "failed: 1 records belong to no version\n"
                                          "the list of changes doesn't match the records");
}

TEST_CASE("scrub takes the files a share at a time if the memory is too small for all") {
    Forger forger(sound_store(false));
    Inode inode = forger.inode("file");
    inode.blocks = 0;
    for (int number = 0; number < 300; ++number) {
        inode.object = must(forger.volume.store().make_object());
        inode.links = number % 100 == 7 ? 2 : 1;
        forger.name(forger.slot(std::to_string(number)), inode, std::to_string(number));
    }
    forger.volume.environment.memory = 32 * kib;
    CHECK(sorted_lines(forger.volume.run({"scrub"})).size() == 3);
}

TEST_CASE("a pull refuses a version whose records contradict each other") {
    const Disk disk = sound_store(false);
    Mounted there(make_store(2 * mib), lobby);
    Courier courier;
    {
        Mounted here(disk);
        REQUIRE(courier.pull(there, "base", courier.push(here, "main")) == "");
    }
    for (const auto& [words, forge] : forgeries) {
        Forger forger(disk);
        forge(forger);
        if (!words.contains("removed")) { // A push frees orphans.
            const std::string id = courier.push(forger.volume, "main");
            for (const char* base : {"", "base"}) {
                CHECK_MESSAGE(courier.pull(there, "main", id, base).contains("an impossible"),
                              words);
            }
        }
    }
    CHECK(there.list("main").empty());
    CHECK(there.faults() == "");
}

} // namespace
} // namespace store::test
