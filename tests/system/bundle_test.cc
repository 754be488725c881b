#include "servers/root/loading/bundle.h"

#include <doctest/doctest.h>

#include <cstdio>
#include <string>

namespace {

std::string member(const std::string& name, std::string bytes, const std::string& prefix = "") {
    std::string header(512, '\0');
    name.copy(header.data(), name.size());
    static_cast<void>(std::snprintf(&header[124], 12, "%011o", unsigned(bytes.size())));
    header[156] = '0';
    header.replace(257, 5, "ustar");
    prefix.copy(&header[345], prefix.size());
    bytes.resize((bytes.size() + 511) / 512 * 512);
    return header + bytes;
}

} // namespace

TEST_CASE("a bundle's members are found by their whole names") {
    const std::string full(100, 'n');
    const std::string archive = member("empty", "") + member("block", std::string(512, 'b')) +
                                member(full, "full") + member("last", "tail", "folder") +
                                std::string(1024, '\0');
    CHECK((root::find_member(archive, "empty") == ""));
    CHECK((root::find_member(archive, "block") == std::string(512, 'b')));
    CHECK((root::find_member(archive, full) == "full"));
    CHECK((root::find_member(archive, "folder/last") == "tail"));
    CHECK_FALSE(root::find_member(archive, "last"));
    CHECK_FALSE(root::find_member(archive, "bloc"));
}

TEST_CASE("a member that is cut short is not found") {
    const std::string archive = member("a", "1") + member("b", "22");
    for (std::size_t size = 0; size <= archive.size(); ++size) {
        CHECK(root::find_member(archive.substr(0, size), "b").has_value() == (size >= 1538));
    }
}
