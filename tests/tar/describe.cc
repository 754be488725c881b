// test-tar ARCHIVE [KEY=VALUE]...: prints a line of JSON for each name in an archive, with bytes in
// hexadecimal. The status is 2 if the archive is refused. Reads of the offset `bad_byte` fail.
#include <fcntl.h>
#include <unistd.h>

#include <cstdio>

#include "libfs/common/path.h"
#include "libfs/volume/volume.h"
#include "servers/tar/format.h"

namespace {

using fs::Offset;
using fs::Result;

class File final : public block::Device {
public:
    File(const char* path, Offset bad_byte) : file_(open(path, O_RDONLY)), bad_byte_(bad_byte) {}

    Offset size() const override { return lseek(file_, 0, SEEK_END); }
    Result<void> read(Offset offset, fs::Bytes bytes) override {
        if (bad_byte_ >= offset && bad_byte_ - offset < bytes.size()) {
            return fs::fail(fs::Error::input_output);
        }
        if (pread(file_, bytes.data(), bytes.size(), offset) != std::ssize(bytes)) {
            std::abort();
        }
        return {};
    }
    Result<void> write(Offset /*offset*/, fs::ConstBytes /*bytes*/) override { std::abort(); }
    Result<void> flush() override { return {}; }

private:
    int file_;
    Offset bad_byte_;
};

struct Terminal final : volume::Environment {
    volume::Time now() override { return 0; }
    fs::Bytes keepsake() override { return {}; }
    void warn(std::string_view message) override {
        std::fwrite(message.data(), 1, message.size(), stderr);
    }
};

std::string hex(std::string_view bytes) {
    std::string text = "\"";
    for (const unsigned char byte : bytes) {
        (text += "0123456789abcdef"[byte / 16]) += "0123456789abcdef"[byte % 16];
    }
    return text + '"';
}

struct Describer {
    volume::Volume& volume;
    File& archive;

    // Each run of data; of a long one only the end, from a multiple of 16 MiB.
    Result<void> print_pieces(volume::Node& file) {
        constexpr Offset most = 16 << 20;
        for (Offset end = 0;;) {
            const Result<Offset> start = volume.seek(file, end, protocol::seek_data);
            if (!start) {
                return start.error() == fs::Error::nothing_there ? Result<void>()
                                                                 : fs::fail(start.error());
            }
            const char* comma = end != 0 ? "," : "";
            end = TRY(volume.seek(file, *start, protocol::seek_hole));
            const Offset from = end - *start > most ? end / most * most : *start;
            std::string bytes(end - from, '?');
            TRY(volume.read(file, from, std::as_writable_bytes(std::span(bytes)), archive));
            std::printf("%s[%lu,%s]", comma, from, hex(bytes).c_str());
        }
    }

    // A few at a time, as a client asks.
    Result<void> list(volume::Node& directory, std::vector<std::string>& names) {
        for (std::uint64_t position = 0;;) {
            const std::size_t before = names.size();
            std::vector<std::string> batch;
            TRY(volume.list(directory, position,
                            [&](std::string_view name, const fs::Attributes&, std::uint64_t next) {
                                if (batch.size() == 5) {
                                    return false;
                                }
                                batch.emplace_back(name);
                                position = next;
                                return true;
                            }));
            names.insert(names.end(), batch.begin(), batch.end());
            if (names.size() == before) {
                return {};
            }
        }
    }

    void print(const std::string& path) {
        volume::Node& node =
            *volume.open(volume.root(), path, fs::read_rights, protocol::open_itself).value();
        const fs::Attributes is = volume.attributes(node);
        std::printf(R"({"path":%s,"kind":%u,"mode":%u,"owner":%u,"group":%u,"links":%u,)"
                    R"("device":%u,"identity":%lu,"size":%lu,"allocated":%lu,"modified":%ld,)"
                    R"("accessed":%ld,"extended":[)",
                    hex(path).c_str(), is.kind, is.mode, is.owner, is.group, is.links, is.device,
                    is.identity, is.size, is.allocated, is.modified, is.accessed);
        const std::string all = volume.list_extended(node).value();
        for (std::size_t at = 0; at < all.size(); at = all.find('\0', at) + 1) {
            std::printf("%s[%s,%s]", at != 0 ? "," : "", hex(&all[at]).c_str(),
                        hex(volume.get_extended(node, &all[at]).value()).c_str());
        }
        std::printf(R"(],"pieces":[)");
        std::vector<std::string> names;
        const bool failed =
            node.is_file() ? !print_pieces(node) : node.is_directory() && !list(node, names);
        const auto link = volume.read_link(node, "");
        const bool is_unsure = volume.status(node, "absent") == fs::fail(fs::Error::input_output);
        std::printf(R"(],"target":%s,"failed":%d,"absent":"%s"})"
                    "\n",
                    hex(link ? link->text : "").c_str(), failed, is_unsure ? "EIO" : "ENOENT");
        volume.close(node);
        for (const std::string& name : names) {
            print(fs::join_paths(path, name));
        }
    }
};

} // namespace

int main(int argc, char** argv) {
    Terminal terminal;
    const volume::Settings settings{.keys = fs::Options(argc - 1, argv + 1), .read_only = true};
    File archive(argv[1], settings.keys.number("bad_byte", -1));
    const auto mounted = volume::Volume::mount(archive, terminal, settings, tar::mount);
    if (!mounted) {
        terminal.warn(mounted.error());
        return 2;
    }
    Describer{**mounted, archive}.print("");
}
