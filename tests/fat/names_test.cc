// Reading the names that other systems write, and writing names that they can read.
#include <set>

#include "tests/fat/mounted.h"

namespace fat::test {
namespace {

using namespace std::string_literals;

std::string short_slot(std::string_view name, char attributes = 0x20, char case_flags = 0) {
    return std::string(name) + attributes + case_flags + std::string(19, '\0');
}

// Written from the specification, without the code under test.
std::string long_slots(std::u16string name, std::string_view alias) {
    unsigned sum = 0;
    for (const char byte : alias) {
        sum = ((sum & 1) * 0x80 + sum / 2 + static_cast<unsigned char>(byte)) & 0xff;
    }
    const std::size_t count = (name.size() + 12) / 13;
    name += u'\0';
    name.resize(count * 13, u'\xffff');
    std::string slots;
    for (std::size_t order = count; order > 0; --order) {
        const std::string units(reinterpret_cast<const char*>(&name[(order - 1) * 13]), 26);
        slots += static_cast<char>(order == count ? order + 0x40 : order) + units.substr(0, 10) +
                 "\x0f\0"s + static_cast<char>(sum) + units.substr(10, 12) + "\0\0"s +
                 units.substr(22);
    }
    return slots;
}

std::string long_entry(const std::u16string& name, std::string_view alias) {
    return long_slots(name, alias) + short_slot(alias);
}

// A table for CodePage that has only these characters.
std::string code_page(const std::map<int, std::string>& characters) {
    std::string table;
    for (int byte = 0x80; byte < 0x100; ++byte) {
        table += characters.contains(byte) ? characters.at(byte) : "\ufffd";
    }
    return table;
}

struct WithRoot : Mounted {
    explicit WithRoot(const std::string& slots, const Options& options = {})
        : Mounted(floppy(), options) {
        offline([&] { disk.poke(root_slot(0), slots); });
    }
};

TEST_CASE("short names show their case flags, inner spaces and code page") {
    const std::string slots = short_slot("ONE     TXT", 0x20, 0x18) +
                              short_slot("TWO     TXT", 0x20, 0x10) +
                              short_slot("SIX     TXT", 0x20, 0x08) + short_slot("X Y     Z  ") +
                              short_slot("\x05Q         ") + short_slot("\x9d\x90      C  ", 0, 8);
    const std::string table = code_page({{0x82, "é"}, {0x90, "É"}, {0x9d, "¥"}, {0xe5, "σ"}});
    WithRoot american(slots, {.keys = {"characters=" + table}});
    CHECK(american.list() == Names{"TWO.txt", "X Y.Z", "one.txt", "six.TXT", "¥é.C", "σQ"});
    CHECK(american.canonical("ΣQ") == "σQ");
}

TEST_CASE("names that would read alike are told apart, and of true twins the first is listed") {
    WithRoot volume(short_slot("\x90       EXT") + short_slot("\x91       EXT") +
                    long_entry(u"long name", "FIRST      ") +
                    long_entry(u"long name", "SECOND     ") + short_slot("TWIN       ") +
                    short_slot("TWIN       ", attribute_read_only));
    CHECK(volume.list() == Names{"%91.EXT", "SECOND", "TWIN", "long name", "\ufffd.EXT"});
    CHECK(volume.environment.warnings.contains("\"TWIN\" is there twice"));
    CHECK(volume.stat("twin").flags == 0);
    must(volume.rename("TWIN", "ONE"));
    CHECK(volume.stat("TWIN").flags == protocol::attribute_read_only);
    CHECK(volume.list().size() == 6);
}

TEST_CASE("a directory is writable however its dots are stored") {
    const auto dot = [](std::string_view name, char cluster) {
        std::string slot = short_slot(name, attribute_directory);
        slot[offsetof(ShortSlot, cluster_low)] = cluster;
        return slot;
    };
    const std::string self = dot(".          ", 2);
    const std::string up = dot("..         ", 0);
    const std::string file = short_slot("FILE       ");
    for (const std::string& slots : {
             long_slots(u".", ".          ") + self + long_slots(u"..", "..         ") + up + file,
             long_slots(u".", "~1         ") + dot("~1         ", 2) +
                 long_slots(u"..", "~2         ") + dot("~2         ", 0) + file,
             dot(".\0\0\0\0\0\0\0\0\0\0"s, 2) + dot("..\0\0\0\0\0\0\0\0\0"s, 0) + file,
             up + self + file,
             file + self + up,
             dot(".          ", 0) + up + file,
             file + std::string(32, '\0'),
         }) {
        Mounted volume(floppy());
        volume.make_directory("D");
        volume.make_directory("E");
        const Offset start = volume.geometry.offset_of(Cluster::first);
        volume.offline([&] { volume.disk.poke(start, slots); });
        volume.put("D/new", "text");
        must(volume.rename("D", "E/D"));
        volume.remount();
        CHECK(volume.list("E/D") == Names{"FILE", "new"});
        CHECK(volume.environment.warnings == "");
        // Only the cluster that ".." names has changed.
        const std::string now = volume.disk.peek(start, slots.find(file) + file.size());
        CHECK(std::ranges::count(now, '\3') == (slots.find(file) == 0 ? 0 : 1));
    }
}

TEST_CASE("long names of every length are read, and written to the letter") {
    for (const std::size_t length : {9, 12, 13, 14, 25, 26, 27, 195, 196, 247, 255}) {
        CAPTURE(length);
        const std::string name(length, 'n');
        const std::string slots = long_slots(std::u16string(length, u'n'), "NNNNNN~1   ");
        CHECK(WithRoot(slots + short_slot("NNNNNN~1   ")).list() == Names{name});

        Mounted volume(floppy());
        volume.put(name);
        CHECK(volume.fsck() == "");
        CHECK(volume.disk.peek(volume.root_slot(0), slots.size() + 11) == slots + "NNNNNN~1   ");
    }
}

TEST_CASE("a surrogate pair may straddle two slots") {
    CHECK(WithRoot(long_entry(u"twelve units🥐.md", "TWELVE~1MD ")).list() ==
          Names{"twelve units🥐.md"});
    Mounted volume(floppy());
    volume.put("twelve units🥐.md");
    volume.remount();
    CHECK(volume.disk.peek(volume.root_slot(0), 64) ==
          long_slots(u"twelve units🥐.md", "TWELVE~1MD "));
}

TEST_CASE("a long name that is broken, or that no path can hold, gives way to the alias") {
    const std::string alias = "ALIAS~1    ";
    const std::string three = long_slots(std::u16string(30, u'x'), alias);
    for (const std::string& slots :
         {long_slots(u"checksum", "OTHER      "), three.substr(32), three.substr(0, 64),
          three.substr(0, 32) + three.substr(64), three + short_slot("\xe5RASED     "),
          long_slots(u"a/b", alias), long_slots(u"..", alias), long_slots(u"half\xd83d", alias),
          long_slots(std::u16string(260, u'x'), alias)}) {
        CHECK(WithRoot(slots + short_slot(alias)).list() == Names{"ALIAS~1"});
    }
}

TEST_CASE("stray long slots and old bytes behind the end never become part of a new entry") {
    WithRoot volume(long_slots(u"stray", "NEW        ") + std::string(32, '\0') +
                    short_slot("GHOST      ") + short_slot("GHOST2     "));
    CHECK(volume.list().empty());
    volume.put("NEW");
    volume.put("NEXT");
    CHECK(volume.fsck() == "");
    CHECK(volume.list() == Names{"NEW", "NEXT"});
}

TEST_CASE("a volume label is no file, and takes no name away") {
    Mounted volume(mkfs(1440 * kib, "-n PHOTOS"));
    CHECK(volume.list().empty());
    volume.make_directory("PHOTOS");
    CHECK(volume.fsck() == "");
    CHECK(volume.list() == Names{"PHOTOS"});
}

TEST_CASE("names that differ only in case, as Linux can leave them, are both reachable") {
    WithRoot volume(long_entry(u"É", "A~1        ") + long_entry(u"é", "A~2        "));
    CHECK(volume.stat("É").identity != volume.stat("é").identity);
}

TEST_CASE("every spelling has the same canonical name") {
    Mounted volume(floppy());
    volume.make_directory("Secret Plans");
    volume.put("Secret Plans/Über.txt");
    for (const char* path :
         {"secret plans/üBER.TXT", "SECRET~1/_BER~1.TXT", "secret~1. /Über.txt ."}) {
        CHECK(volume.canonical(path) == "Secret Plans/Über.txt");
    }
    CHECK(volume.canonical("SECRET~1/New one. ") == "Secret Plans/New one");
    CHECK(volume.stat("SECRET~1/New one").kind == protocol::kind_absent);
    CHECK(error_of(volume.try_open("missing/name", protocol::open_create)) == Error::not_found);
    CHECK(error_of(volume.try_open("SECRET~1/Über.txt/x")) == Error::not_directory);
}

TEST_CASE("names keep their spelling across a remount") {
    Names names = {" lead",     "+plus",      ".profile",  "..two",  "a.b.c",
                   "lower.txt", "Mixed.Txt",  "UPPER.txt", "x.long", "name .c",
                   "å",         "日本語.txt", ". x"};
    Mounted volume(floppy());
    for (const std::string& name : names) {
        volume.put(name, name);
    }
    CHECK(volume.fsck() == "");
    std::ranges::sort(names);
    CHECK(volume.list() == names);
}

TEST_CASE("names that FAT can't hold are refused, and nothing is written") {
    Mounted volume(floppy());
    const auto create = [&volume](const std::string& name) {
        return error_of(volume.try_open(name, protocol::open_create));
    };
    for (const char* name : {"a:b", "a*", "what?", "a\\b", "\"", "<", "|", "tab\t", "...", " ",
                             "\xff", "\xc0\xaf", "\xed\xa0\x80"}) {
        CHECK(create(name) == Error::invalid_argument);
    }
    CHECK(create(std::string(256, 'x')) == Error::name_too_long);
    CHECK(create(std::string(254, 'x') + "🥐") == Error::name_too_long);
    CHECK(volume.disk.writes == 0);
}

TEST_CASE("an alias differs from every long and short name") {
    WithRoot volume(long_entry(u"Report~1", "ODD        "));
    for (const char* name : {"Reporting", "Report_a_b", "ReportAB"}) {
        volume.put(name, name);
    }
    CHECK(volume.fsck() == "");
    CHECK(volume.canonical("REPORT~1") == "Report~1");
    CHECK(volume.canonical("REPORT~2") == "Reporting");
    CHECK(volume.canonical("REPORT~3") == "Report_a_b");
    CHECK(volume.get("REPORTAB") == "ReportAB");
}

TEST_CASE("5,000 names with one prefix get distinct aliases, for little device traffic") {
    Mounted volume(mkfs(32 * mib, "-F16"));
    volume.make_directory("d");
    const auto path = [](int number) { return "d/holiday picture " + std::to_string(number); };
    for (int number = 0; number < 5000; ++number) {
        volume.put(path(number));
    }
    CHECK(volume.disk.bytes_read < 1 * mib);
    CHECK(volume.disk.flushes <= 3);
    volume.remount();
    std::set<ShortName> aliases;
    for (int number = 0; number < 5000; ++number) {
        aliases.insert(volume.open(path(number)).entry.name);
    }
    CHECK(aliases.size() == 5000);
}

TEST_CASE("a directory's hashes cover each portable name that it answers to") {
    Mounted volume(floppy());
    volume.offline([&] {
        volume.disk.poke(volume.root_slot(0), long_entry(u"ends in a dot.", "ENDSIN~1   ") +
                                                  short_slot("PLAIN   TXT", 0x20, 0x08));
    });
    volume.put("A Long Name");
    volume.put("gone");
    volume.remove("gone");
    std::multiset<std::uint32_t> expected;
    for (const char* name : {"Ends in a dot", "endsin~1", "plain.txt", "a long name", "alongn~1"}) {
        CHECK(fs::is_portable_name(name));
        CHECK(volume.stat(name).kind == protocol::kind_file);
        expected.insert(fs::hash_name(name));
    }
    const auto hashes = must(volume->format().name_hashes(volume.root()));
    CHECK(std::multiset(hashes.begin(), hashes.end()) == expected);
    CHECK(fs::hash_name("café ж") == fs::hash_name("CAFÉ Ж"));
}

TEST_CASE("a portable name can be stored as it is") {
    int portable = 0;
    for (int byte = 0; byte < 256; ++byte) {
        const std::string name = "a"s + static_cast<char>(byte) + "b";
        if (fs::is_portable_name(name)) {
            ++portable;
            CHECK(must(NewName::parse(name)).text() == name);
        }
    }
    CHECK(portable == 26 + 26 + 10 + 9);
    CHECK(fs::is_portable_name(std::string(128, 'x')));
    for (const std::string& name : {""s, "."s, ".."s, " a"s, "a "s, "a."s, std::string(129, 'x')}) {
        CHECK(!fs::is_portable_name(name));
    }
}

} // namespace
} // namespace fat::test
