// A read-only tree of two files that makes the mistake that its option `fault` names.
#include <algorithm>

#include "libfs/server/object.h"
#include "libfs/server/options.h"

namespace {

using fs::Error;
using fs::fail;
using fs::Result;

constexpr std::array<std::string_view, 3> names{"", "one", "two"};
constexpr std::size_t file_size = 100;

std::string_view fault;

fs::Attributes describe(std::size_t number) {
    if (number == 0) {
        return {
            .kind = protocol::kind_directory, .block_size = 1, .identity = fs::first_identity()};
    }
    return {.kind = protocol::kind_file,
            .flags = protocol::attribute_read_only,
            .size = file_size,
            .allocated = file_size,
            .block_size = 1,
            .identity = fs::first_identity() + (fault == "one_identity" ? 1 : number)};
}

Result<void> outcome_of(std::string_view change) {
    return fault == change ? Result<void>() : fail(Error::read_only);
}

class Node final : public fs::Object {
public:
    explicit Node(std::size_t number) : number_(number) {}

    Result<fs::Attributes> attributes() override { return describe(number_); }
    Result<fs::VolumeStatus> volume() override {
        return fs::VolumeStatus{protocol::volume_read_only, 1, 0, 0, 255};
    }
    Result<void> flush() override { return {}; }

    Result<std::size_t> read(fs::Offset offset, fs::Bytes buffer, fs::Mode /*mode*/) override {
        const std::size_t count = std::min(buffer.size(), file_size - std::min(offset, file_size));
        std::ranges::fill(buffer.first(count), static_cast<std::byte>(number_));
        return count;
    }

    Result<fs::Found> lookup(std::string_view path) override {
        const auto number = find(path);
        if (!number && number.error() == Error::not_directory) {
            return fail(number.error());
        }
        return fs::Found{number ? describe(*number) : fs::Attributes{}, std::string(path)};
    }

    Result<fs::Opened> open(std::string_view path, fs::Rights rights,
                            std::uint64_t flags) override {
        if ((rights & ~fs::read_rights) != 0 ||
            (flags & (protocol::open_create | protocol::open_truncate)) != 0) {
            return fail(Error::read_only);
        }
        const std::size_t number = TRY(find(path));
        if (number != 0 && (flags & protocol::open_directory) != 0) {
            return fail(Error::not_directory);
        }
        return fs::Opened{std::make_shared<Node>(number), describe(number)};
    }

    Result<void> list(std::uint64_t position, fs::Listing& listing) override {
        while (++position < names.size() &&
               listing.add(names[position], describe(position), position)) {
        }
        return {};
    }

    Result<void> remove(std::string_view /*path*/, std::uint64_t /*kind*/) override {
        return outcome_of("remove");
    }
    Result<void> set_times(std::int64_t /*accessed*/, std::int64_t /*modified*/) override {
        return outcome_of("set_times");
    }

private:
    [[nodiscard]] Result<std::size_t> find(std::string_view path) const {
        const auto* name = std::ranges::find(names, path.substr(0, path.find('/')));
        if (name == names.end() || path.contains('/')) {
            return fail(name == names.end() ? Error::not_found : Error::not_directory);
        }
        return path.empty() ? number_ : name - names.begin();
    }

    std::size_t number_;
};

class Format final : public fs::Service {
public:
    Result<void> start(std::vector<fs::Handle> /*below*/) override { return {}; }
    Result<std::shared_ptr<fs::Object>> connect(std::string_view /*label*/,
                                                std::vector<fs::Handle> /*below*/) override {
        return std::make_shared<Node>(0);
    }
};

} // namespace

int main(int argc, char** argv) {
    fault = fs::Options(argc, argv).text("fault").value_or("");
    Format format;
    fs::serve(format);
}
