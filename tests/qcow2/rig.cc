#include "tests/qcow2/rig.h"

#include <filesystem>
#include <fstream>

namespace qcow2::test {
namespace {

const struct Folder {
    Folder() { std::ignore = mkdtemp(path.data()); }
    ~Folder() { std::filesystem::remove_all(path); }

    std::string path = std::filesystem::temp_directory_path() / "qcow2-test-XXXXXX";
} folder;

} // namespace

Result<void> MemoryFile::read(Offset offset, Bytes buffer) {
    if (!buffer.empty()) {
        REQUIRE(offset + buffer.size() <= size());
        std::memcpy(buffer.data(), &bytes[offset], buffer.size());
    }
    return {};
}

// One that is refused has got halfway.
Result<void> MemoryFile::write(Offset offset, ConstBytes data) {
    if (data.empty()) {
        return {};
    }
    REQUIRE(offset + data.size() <= size());
    const bool is_refused = refuses_write();
    const std::string part(reinterpret_cast<const char*>(data.data()),
                           is_refused ? round_down(data.size() / 2, block::atom_size)
                                      : data.size());
    bytes.replace(offset, part.size(), part);
    const Offset start = round_down(offset, block::atom_size); // A disk stores whole atoms.
    const Offset end = round_up(offset + part.size(), block::atom_size);
    events.push_back({Event::write, start, bytes.substr(start, end - start)});
    return is_refused ? fail(Error::no_space) : Result<void>();
}

Result<void> MemoryFile::flush() {
    events.push_back({Event::flush});
    return refuses_flush ? fail(Error::input_output) : Result<void>();
}

Result<void> MemoryFile::resize(Offset size) {
    if (is_fixed || size > most_size) {
        return fail(is_fixed ? Error::invalid_argument : Error::no_space);
    }
    bytes.resize(size);
    events.push_back({Event::resize, size});
    return {};
}

std::string run(const std::string& script) {
    FILE* pipe = popen(("cd '" + folder.path + "'; exec 2>&1; set -e; " + script).c_str(), "r");
    std::string output(4096, '\0');
    output.resize(std::fread(output.data(), 1, output.size(), pipe));
    const int status = pclose(pipe);
    return status == 0 ? output : output + "status " + std::to_string(WEXITSTATUS(status));
}

std::string show(const MemoryFile& image, const std::string& script) {
    std::ofstream(folder.path + "/i", std::ios::binary) << image.bytes;
    return run(script);
}

std::string file_named(const std::string& name) {
    std::error_code missing;
    const auto size = std::filesystem::file_size(folder.path + "/" + name, missing);
    std::string contents(missing ? 0 : size, '\0');
    std::ifstream(folder.path + "/" + name, std::ios::binary)
        .read(contents.data(), contents.size());
    return contents;
}

// `text SIZE` gives bytes that compress, and that differ from sector to sector.
Rig::Rig(const std::string& script) {
    REQUIRE(run("rm -f ./*; text() { seq 1000000 9999999 | head -c $1; }\n"
                "new() { qemu-img create -q -f qcow2 \"$@\"; }\n"
                "io() { for each; do shift; set -- \"$@\" -c \"$each\"; done\n"
                "       qemu-io -t unsafe \"$@\" i > /dev/null; }\n" +
                script) == "");
    file.bytes = file_named("i");
    backing.bytes = file_named("b");
}

Explained<void> Rig::try_to_open(bool read_only) {
    routes.clear();
    const Header header = TRY(read_header(file));
    image = TRY(Image::open(file, header, header.backing_name.empty() ? nullptr : &backing, *this,
                            read_only));
    return {};
}

Image& Rig::open(bool read_only) {
    const Explained<void> opened = try_to_open(read_only);
    REQUIRE((opened ? "" : opened.error()) == "");
    return *image;
}

std::string Rig::read(Offset offset, Offset length) const {
    std::string found(length, '?');
    REQUIRE(image->read(offset, bytes_of(found)) == length);
    return found;
}

void Rig::write(Offset offset, const std::string& data) const {
    REQUIRE(image->write(offset, bytes_of(data)) == data.size());
}

void Rig::finish(const std::string& expected) const {
    REQUIRE(image->stop());
    CHECK(show(file, "qemu-img check -q i; qemu-img convert -O raw i o") == "");
    CHECK(bool(file_named("o") == expected));
}

void Rig::take_routes_back(Extent range) {
    std::erase_if(routes, [&](const Placement& route) {
        return route.start < end_of(range) && range.offset < route.end;
    });
}

} // namespace qcow2::test
