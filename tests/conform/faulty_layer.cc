// A layer on a tree that makes the mistake that its option `fault` names. It does without the kit,
// which rules most of them out.
#include "libfs/server/forwarder.h"
#include "libfs/server/options.h"

namespace {

using fs::Mode;
using fs::Offset;
using fs::Result;

std::string_view fault;

class Faulty final : public fs::Forwarder {
public:
    explicit Faulty(fs::Handle below) : Forwarder(std::move(below), fault != "one_mode") {}

    Result<std::size_t> read(Offset offset, fs::Bytes buffer, Mode mode) override {
        const std::size_t count = TRY(Forwarder::read(offset, buffer, mode));
        if (fault == "bypassed" || (fault == "one_mode" && mode == Mode::window)) {
            for (std::byte& byte : buffer.first(count)) {
                byte = ~byte;
            }
        }
        return count;
    }

    Result<fs::Opened> open(std::string_view path, fs::Rights rights,
                            std::uint64_t flags) override {
        if (fault == "not_exclusive") {
            flags &= ~protocol::open_exclusive;
        }
        auto opened = TRY(below().open(path, rights | protocol::right_attributes, flags));
        return fs::Opened{std::make_shared<Faulty>(std::move(opened.handle)), opened.attributes};
    }

    Result<void> remove(std::string_view path, std::uint64_t kind) override {
        const auto removed = below().remove(path, kind);
        return !removed && fault == "wrong_error" ? fs::fail(fs::Error::input_output) : removed;
    }

    Result<void> perform(fs::Call& call, Object& new_directory) override {
        return fault == "agreeable" && call.changes() ? Result<void>()
                                                      : Forwarder::perform(call, new_directory);
    }

    Result<fs::Found> lookup(std::string_view path) override { return below().lookup(path); }
    Result<void> make_directory(std::string_view path) override {
        return below().make_directory(path);
    }
    Result<void> rename(std::string_view path, Object& new_directory,
                        std::string_view new_path) override {
        if (fault == "crash") {
            __builtin_trap();
        }
        return below().rename(path, static_cast<Faulty&>(new_directory).below(), new_path);
    }
};

class Layer final : public fs::Service {
public:
    Result<void> start(std::vector<fs::Handle> /*below*/) override { return {}; }
    [[nodiscard]] bool per_app() const override { return true; }
    Result<std::shared_ptr<fs::Object>> connect(std::string_view /*label*/,
                                                std::vector<fs::Handle> below) override {
        return std::make_shared<Faulty>(std::move(below.front()));
    }
};

} // namespace

int main(int argc, char** argv) {
    fault = fs::Options(argc, argv).text("fault").value_or("");
    Layer layer;
    fs::serve(layer);
}
