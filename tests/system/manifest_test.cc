#include "servers/root/loading/manifest.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <string>

namespace {

// '|' stands for NUL.
std::string text_of(std::string records) {
    records.insert(0, "baklava-manifest 1|console=con|framed=1||");
    std::ranges::replace(records, '|', '\0');
    return records;
}

std::string refusal(const std::string& text) {
    const auto parsed = root::parse_manifest(text);
    return parsed
               ? "accepted"
               : std::string{parsed.error().problem} + ": " + std::string{parsed.error().subject};
}

const std::string stack =
    text_of("kind=server|name=disk|type=ramdisk|program=r|memory_address=4096|memory_size=512||"
            "kind=server|name=fat|type=fat|program=f|on=disk|path=|argument=a=b|argument=||"
            "kind=app|name=shell|program=s|on=fat|path=/été|environment=A=1|input=i|operator=1||");

} // namespace

TEST_CASE("a manifest gives its servers and apps") {
    const auto manifest = root::parse_manifest(stack);
    REQUIRE(manifest);
    CHECK(manifest->console == "con");
    CHECK(manifest->framed);
    REQUIRE(manifest->servers.size() == 2);
    CHECK(manifest->servers[0].memory.start == 4096);
    CHECK(manifest->servers[0].memory.size == 512);
    CHECK(manifest->servers[1].arguments == std::vector<std::string_view>{"a=b", ""});
    CHECK_FALSE(manifest->servers[1].is_operator);
    const root::TaskRecord& shell = manifest->apps.at(0);
    CHECK(shell.on.at(0).server == 1);
    CHECK(shell.on.at(0).path == "/été");
    CHECK(shell.environment.at(0) == "A=1");
    CHECK(shell.input == "i");
    CHECK(shell.is_operator);
}

TEST_CASE("a bad manifest is refused with the cause") {
    CHECK(refusal(std::string{"baklava-manifest 2"} + '\0') ==
          "has an unknown version: baklava-manifest 2");
    CHECK(refusal(text_of("kind=server|name=a|program=p|on=a||")) ==
          "names no earlier server: on=a");
    CHECK(refusal(text_of("kind=app|colour=red||")) == "has an unknown key: colour=red");
    CHECK(refusal(text_of("memory_size=1k||")) == "has a bad number: memory_size=1k");
    CHECK(refusal(text_of("kind=app|name=a||")) == "has a task without a program: a");
    CHECK(refusal(text_of("kind=app|name=a|program=p||kind=app|name=a|program=p||")) ==
          "has a name twice: a");
}

TEST_CASE("a manifest that ends inside a record is refused") {
    for (std::size_t size = 0; size < stack.size(); ++size) {
        const std::string text = stack.substr(0, size);
        CHECK(root::parse_manifest(text).has_value() == text.ends_with(std::string(2, '\0')));
    }
}
