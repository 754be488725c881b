#include "servers/root/loading/elf.h"

#include <doctest/doctest.h>
#include <elf.h>
#include <l4/types.h>

#include <random>
#include <string>

namespace {

constexpr std::uint64_t file_size = 0x3000;

struct Program {
    Elf64_Ehdr file{.e_ident = {0x7F, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB},
                    .e_type = ET_EXEC,
                    .e_machine = EM_X86_64,
                    .e_entry = 0x1400010,
                    .e_phoff = sizeof(Elf64_Ehdr),
                    .e_phentsize = sizeof(Elf64_Phdr),
                    .e_phnum = 2};
    Elf64_Phdr code{PT_LOAD, PF_R | PF_X, 0x1000, 0x1400000, 0, 0x800, 0x800, 0};
    Elf64_Phdr data{PT_LOAD, PF_R | PF_W, 0x2010, 0x1401010, 0, 0x100, 0x2000, 0};

    [[nodiscard]] std::string bytes() const {
        return {reinterpret_cast<const char*>(this), sizeof(*this)};
    }
};

std::string refusal(void (*spoil)(Program&)) {
    Program program;
    spoil(program);
    const auto parsed = root::parse_elf(program.bytes(), file_size);
    return parsed ? "accepted" : parsed.error();
}

} // namespace

TEST_CASE("an ELF file gives its pages, bytes and rights") {
    const auto parsed = root::parse_elf(Program{}.bytes(), file_size);
    REQUIRE(parsed);
    CHECK(parsed->entry == 0x1400010);
    REQUIRE(parsed->segments.size() == 2);
    CHECK(parsed->segments[0].rights == l4::rights::read_execute);
    const root::Segment& data = parsed->segments[1];
    CHECK(data.rights == l4::rights::read_write);
    CHECK(data.pages.start == 0x1401000);
    CHECK(data.pages.size == 0x3000);
    CHECK(data.bytes.start == 0x1401010);
    CHECK(data.bytes.size == 0x100);
    CHECK(data.file_offset == 0x2010);
}

TEST_CASE("a bad ELF file is refused with the cause") {
    const auto says = [](const char* words, void (*spoil)(Program&)) {
        CHECK_MESSAGE(refusal(spoil).contains(words), refusal(spoil));
    };
    says("not an ELF", [](Program& p) { p.file.e_ident[0] = '#'; });
    says("amd64", [](Program& p) { p.file.e_machine = EM_AARCH64; });
    says("static", [](Program& p) { p.file.e_type = ET_DYN; });
    says("dynamic linker", [](Program& p) { p.data.p_type = PT_INTERP; });
    says("cut short", [](Program& p) { p.file.e_phnum = 3; });
    says("cut short", [](Program& p) { p.data.p_offset = ~0ULL; });
    says("cut short", [](Program& p) { p.data.p_filesz = 0x1000; });
    says("writable and executable", [](Program& p) { p.code.p_flags |= PF_W; });
    says("share a page", [](Program& p) { p.data.p_vaddr = 0x1400900; });
    says("doesn't fit", [](Program& p) { p.code.p_vaddr = 0; });
    says("doesn't fit", [](Program& p) { p.data.p_memsz = ~0ULL; });
    says("doesn't fit", [](Program& p) { p.data.p_memsz = 1; });
    says("entry point", [](Program& p) { p.file.e_entry = 0x1401010; });
}

TEST_CASE("whatever is accepted of a damaged ELF file lies inside the file and the image") {
    std::mt19937 random{2}; // NOLINT(cert-msc32-c,cert-msc51-cpp)
    for (int round = 0; round < 20000; ++round) {
        std::string bytes = Program{}.bytes();
        for (int i = 0; i < 3; ++i) {
            bytes[random() % bytes.size()] = static_cast<char>(random());
        }
        const auto parsed = root::parse_elf(bytes, file_size).value_or(root::Executable{});
        for (const root::Segment& segment : parsed.segments) {
            REQUIRE(task::layout::image.contains(segment.pages));
            REQUIRE(segment.pages.contains(segment.bytes));
            REQUIRE(segment.file_offset + segment.bytes.size <= file_size);
        }
    }
}
