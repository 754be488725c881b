// What `branch` does: comparing, restoring, resetting, unversioned files and rights.
#include "tests/store/picture.h"
#include "tests/volume/harness/on_volume.h"

namespace store::test {
namespace {

TEST_CASE("diff names just what differs, and restore undoes it") {
    for (unsigned seed = 0; seed < model_seeds(3); ++seed) {
        CAPTURE(seed);
        std::mt19937 random(seed);
        Mounted volume(make_store(64 * mib), lobby);
        volume.order("create v0");
        Names branches{"main", "v0"};
        const auto any = [&] { return branches[random() % branches.size()]; };
        for (int round = 1; round < 40; ++round) {
            CAPTURE(round);
            const std::string one = any();
            const std::string other = any();
            for (unsigned left = random() % 25; left != 0; --left) {
                scribble(volume, one, random);
            }
            const Picture before = picture_of(volume, one);
            const Picture after = picture_of(volume, other);
            REQUIRE(sorted_lines(volume.branch("diff " + one + ' ' + other)) ==
                    differences(before, after));
            if (round % 8 == 0) {
                volume.order("fork " + one + " v" + std::to_string(round));
                branches.push_back("v" + std::to_string(round));
            } else if (round % 3 == 0) {
                const std::string path = std::next(after.begin(), random() % after.size())->first;
                CAPTURE(path);
                const std::string said =
                    volume.branch("--branch " + one + " restore " + other + ' ' + path);
                REQUIRE((said.empty() || said.ends_with("is no longer a directory")));
                const Picture restored = picture_of(volume, one);
                for (const std::string& line : differences(restored, after)) {
                    REQUIRE((!said.empty() || !fs::is_within(line.substr(2), path)));
                }
                for (const std::string& line : differences(before, restored)) {
                    REQUIRE((fs::is_within(line.substr(2), path) ||
                             (line[0] == 'A' && fs::is_within(path, line.substr(2)))));
                }
            }
        }
        CHECK(volume.faults() == "");
    }
}

TEST_CASE("diff goes by a file's bytes if its size and time are the same") {
    Mounted volume;
    volume.put("changed", "before");
    volume.put("rewritten", "same");
    volume.order("snapshot main old");
    volume.put("changed", "after!");
    volume.put("rewritten", "same");
    CHECK(volume.branch("diff old main") == "M /changed\n");
}

TEST_CASE("commands that make no sense say why, and change nothing") {
    Mounted volume;
    volume.put("file");
    volume.order("snapshot main old");
    for (const auto& [line, said] : std::map<std::string, std::string>{
             {"fork main old", "failed: \"old\" exists already"},
             {"fork none new", "failed: there is no branch or snapshot \"none\""},
             {"fork main a/b", "misused: \"a/b\" can't name a version"},
             {"fork main", "misused: usage: fork FROM NAME"},
             {"delete main", "failed: \"main\" is in use"},
             {"restore old absent", "failed: that version has no \"/absent\""},
             {"restore old ../file", "misused: \"../file\" has \"..\""},
             {"--branch old restore main file", "failed: \"old\" is read-only"},
             {"rights main shell=fly", "misused: \"fly\" is no right"},
             {"unversioned absent", "failed: \"/absent\" is not a regular file"},
             {"merge", "misused: \"merge\" is no command"}}) {
        CHECK(volume.branch(line).substr(0, said.size()) == said);
    }
    volume.order("create été");
    CHECK(volume.branch("list -l") == "main  2024-02-29 12:30:10  branch\n"
                                      "old   2024-02-29 12:30:10  snapshot of main\n"
                                      "été   2024-02-29 12:30:10  branch\n");
    CHECK(volume.run({"scrub"}) == "no faults\n");
}

TEST_CASE("a long answer comes in pages, and a name stays on its line") {
    Mounted volume;
    volume.order("snapshot main old");
    for (int number = 0; number < 400; ++number) {
        volume.put(std::string(200, 'x') + '\n' + std::to_string(number));
    }
    const Names lines = sorted_lines(volume.branch("diff old main"));
    CHECK(lines.size() == 400);
    CHECK(lines.front() == "A /" + std::string(200, 'x') + "\\0120");
}

TEST_CASE("a boot resets a non-persistent branch, apart from its unversioned files") {
    Mounted volume(make_store(), lobby);
    volume.put("main/kept", "as forked");
    volume.order("fork main test --non-persistent");
    volume.put("test/kept", "changed");
    volume.make_directory("test/etc");
    volume.put("test/etc/key", pattern(9000));
    volume.order("--branch test unversioned /etc/key");
    volume.remount();
    CHECK(volume.get("test/kept") == "changed");
    Mounted reader(volume.disk, {.keys = lobby.keys, .read_only = true});
    for (int start = 0; start < 2; ++start) {
        CHECK(reader.get("test/kept") == "as forked");
        CHECK((reader.try_get("test/etc/key") == pattern(9000)));
        CHECK(reader.run({"scrub"}).starts_with("no faults"));
        CHECK(reader.branch("snapshot test new").ends_with("read-only"));
        must(reader->come_to_rest());
        CHECK(reader->settled());
        reader.remount();
    }
    CHECK(reader.disk.equals(volume.disk));
    for (int boot = 0; boot < 2; ++boot) {
        volume.reboot();
        CHECK(volume.get("test/kept") == "as forked");
        CHECK((volume.get("test/etc/key") == pattern(9000)));
        CHECK(volume.branch("--branch test unversioned") == "/etc/key\n");
    }
    volume.order("delete test");
    volume.remove("main/kept");
    volume.tidy();
    CHECK(volume.faults() == "");
    CHECK(volume.store().root().data_blocks == 0);
}

TEST_CASE("an unversioned file that has moved is not the origin's file that a boot brings back") {
    Mounted volume(make_store(), lobby);
    volume.put("main/key", "as forked");
    volume.order("fork main test --non-persistent");
    volume.order("--branch test unversioned key");
    must(volume.rename("test/key", "test/moved"));
    volume.put("test/moved", "its own");
    volume::Node& filler = volume.open("test/filler", protocol::open_create);
    for (Offset at = 0; volume->allocate(filler, {at, block_size}, 0);) {
        at += block_size;
    }
    volume->close(filler);
    volume.reboot();
    CHECK(volume.stat("test/key").identity != volume.stat("test/moved").identity);
    volume.order("--branch test versioned moved");
    volume.remount();
    CHECK(volume.get("test/key") == "as forked");
    CHECK(volume.get("test/moved") == "its own");
    CHECK(volume.faults() == "");
}

TEST_CASE("no snapshot, fork, diff or restore concerns an unversioned file") {
    Mounted volume(make_store(), lobby);
    volume.order("snapshot main before");
    volume.put("main/key", "secret");
    volume.order("unversioned key");
    volume.order("snapshot main after");
    CHECK(volume.list("after").empty());
    CHECK(volume.branch("diff before main") == "");
    volume.order("restore before /");
    volume.put("main/draft", "newer secret");
    must(volume.rename("main/draft", "main/key"));
    volume.order("fork main other");
    CHECK(volume.list("other").empty());
    volume.order("versioned key");
    volume.remount();
    CHECK(volume.get("main/key") == "newer secret");
    CHECK(volume.branch("diff before main") == "A /key\n");
    CHECK(volume.faults() == "");
}

TEST_CASE("a file that takes an unversioned one's name is unversioned, however it is saved") {
    Mounted volume(make_store(), lobby);
    volume.put("main/key", "first");
    volume.order("snapshot main old");
    volume.order("unversioned key");
    const auto expect = [&](const std::string& paths) {
        CHECK(volume.branch("unversioned") == paths);
    };
    must(volume.rename("main/key", "main/key~"));
    volume.put("main/key", "as vim saves");
    expect("/key\n/key~\n");
    volume.remove("main/key~");
    volume.remove("main/key");
    volume.put("main/draft", "moved to the free name");
    must(volume.rename("main/draft", "main/key"));
    volume.put("main/draft", pattern(9000));
    expect("/key\n");
    must(volume->rename(volume.root(), "main/draft", volume.root(), "main/key",
                        volume::Volume::Renaming::exchange));
    expect("/draft\n/key\n");
    volume.remove("main/draft");
    volume.remount();
    CHECK((volume.get("main/key") == pattern(9000)));
    CHECK(volume.branch("diff old main") == "D /key\n");

    volume.remove("main/key");
    volume.order("restore old key");
    expect("");
    CHECK(volume.faults() == "");
}

TEST_CASE("a restored name joins the names that its file still has") {
    Mounted volume(make_store(), lobby);
    volume.make_directory("main/d");
    volume.put("main/d/a", "old");
    must(volume->link(volume.root(), "main/d/a", volume.root(), "main/b"));
    volume.order("snapshot main old");
    for (const std::string path : {"/", "/b"}) {
        volume.remove("main/b");
        volume.order("restore old " + path);
        CHECK(volume.stat("main/b").identity == volume.stat("main/d/a").identity);
    }
    volume.put("main/d/a", "new");
    volume.order("restore old b");
    CHECK(volume.get("main/b") + volume.get("main/d/a") == "oldnew");
    volume.order("restore old /");
    CHECK(volume.stat("main/b").identity == volume.stat("main/d/a").identity);
    CHECK(volume.faults() == "");
}

TEST_CASE("an app has the rights that the lists give it") {
    Mounted volume(make_store(), lobby);
    const auto rights = [&](std::string_view app, std::string_view path) {
        return volume->format().rights_of(app, volume.root(), path);
    };
    volume.order("snapshot main old");
    CHECK(rights("guest", "main/file") == fs::all_rights);
    CHECK(volume.branch("delete old", "guest").starts_with("failed: \"guest\" lacks the right"));
    volume.order("rights main reader=read owner=all *=none");
    CHECK(volume.branch("rights main") == "*=none\nowner=all\nreader=read\n");
    CHECK(rights("guest", "main/file") == 0);
    CHECK(rights("reader", "main/file") == fs::read_rights);
    CHECK(rights("reader", "old") == 0);
    CHECK(volume.branch("list", "reader") == "main\n");
    CHECK(volume.branch("diff old main", "reader").starts_with("failed: there is no"));
    CHECK(volume.branch("rights main reader=all", "reader").starts_with("failed"));
    CHECK(volume.run({"transfer", "list"}, "owner") == "failed: only an operator may do that");
    CHECK(volume.branch("fork main mine", "reader") == "");
    CHECK(rights("reader", "mine") == fs::all_rights);
    CHECK(rights("guest", "mine") == 0);
    CHECK(volume.branch("delete main", "owner") == "");
    CHECK(rights("reader", "old") == 0);
    CHECK(rights("owner", "old") == fs::all_rights);
}

} // namespace
} // namespace store::test
