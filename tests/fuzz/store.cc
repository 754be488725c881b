// A store has so many checksums that its bytes make a poor input. So each line is a step on a store
// with several versions: a change of a file, a command, a transfer whose objects are changed on the
// way, a forgery of what is stored, or a new mount. A round follows.
#include <ranges>

#include "libfs/common/call.h"
#include "servers/store/mount.h"
#include "servers/store/scrub/audit.h"
#include "servers/store/transfer/objects.h"
#include "servers/store/tree/tree.h"
#include "tests/fuzz/round.h"
#include "tests/fuzz/store_forgery.h"

namespace fuzz {
namespace {

constexpr Offset store_size = 2 << 20;
constexpr std::size_t most_lines = 25;

// In a command, V stands for a version, P for a path, and W for any word.
constexpr auto commands = std::to_array<std::string_view>({"branch fork V V",
                                                           "branch fork V V --non-persistent",
                                                           "branch fork V V W",
                                                           "branch snapshot V V",
                                                           "branch create V",
                                                           "branch delete V",
                                                           "branch diff V V",
                                                           "branch --branch V restore V P",
                                                           "branch --branch V unversioned P",
                                                           "branch --branch V versioned P",
                                                           "branch --branch V unversioned",
                                                           "branch rights V W W",
                                                           "branch rights V",
                                                           "branch list -l",
                                                           "scrub",
                                                           "transfer list",
                                                           "transfer nearest V",
                                                           "transfer note V W",
                                                           "transfer withdraw V",
                                                           "transfer send V",
                                                           "transfer next",
                                                           "transfer give",
                                                           "transfer W V W",
                                                           "W W W W"});
constexpr auto versions =
    std::to_array<std::string_view>({"main", "fork", "old", "reset", "x", "y"});
constexpr auto paths =
    std::to_array<std::string_view>({"", "a", "b", "d", "d/a", "d/e", "d/e/a", "link"});
constexpr auto known_words = std::to_array<std::string_view>(
    {"--volatile", "app=read", "app=all", "*=write,history", "*=", "sent", "accept", "branch"});

struct StoreWorld final : World {
    using World::World;
    std::size_t free_memory() override { return 4 << 20; }
    Standing standing_of(std::string_view label) override {
        return label == "app" ? Standing::app : Standing::operator_app;
    }
};

class Session {
public:
    explicit Session(StoreWorld& world, bool is_tight) : world_(world), is_tight_(is_tight) {}

    bool mount(bool formats = false) {
        const std::array keys{"store", "branch=*", "cache_bytes=8192", "segment_leaves=3"};
        volume_.reset();
        auto mounted = volume::Volume::mount(world_, world_,
                                             {.keys = {is_tight_ ? 4 : 2, keys.data()},
                                              .read_only = world_.read_only,
                                              .format = formats},
                                             store::mount);
        INVARIANT(mounted || (!world_.surveys && is_printable(mounted.error())));
        volume_ = mounted ? *std::move(mounted) : nullptr;
        return volume_ != nullptr;
    }

    void prepare() {
        INVARIANT(mount(true));
        for (const char* directory : {"main/d", "main/d/e", "main/many"}) {
            INVARIANT(volume_->make_directory(root(), directory).has_value());
        }
        // Bytes within a leaf would only soak up mutations, so they are few, or go in an object.
        for (const std::uint8_t how : {0, 4}) {
            change_file("main/a", {0, {0, how}});
            change_file("main/d/a", {0, {0, how}});
        }
        change_file("main/d/a", {5000, {0, 0, 0, 0, 0, 0, 100}});
        change_file("main/d/a", {9000, {0, 1, 0, 0, 7}});
        INVARIANT(volume_->link(root(), "main/a", root(), "main/b") &&
                  volume_->make_node(root(), "main/link", protocol::kind_symbolic_link, 0, "d"));
        make_many("main/many/", 40);
        for (const char* line :
             {"branch snapshot main old", "branch fork main fork",
              "branch fork main reset --non-persistent", "branch --branch reset unversioned d/a"}) {
            INVARIANT(run(line).has_value());
            make_many("fork/" + std::string(line, 12), 5);
        }
        INVARIANT(volume_->stop().has_value());
    }

    // False if the store no longer mounts.
    bool step(const Line& line) {
        switch (line.bytes[0] % 16) {
        case 0:
        case 1:
            return forge(line, true);
        case 2:
            return forge(line, false);
        case 3:
            std::ignore = line.bytes[1] % 2 == 0 ? volume_->stop() : volume_->come_to_rest();
            world_.keepsake().front() &= std::byte{line.bytes[2]};
            return mount();
        case 4:
        case 5:
        case 6:
            transfer(line);
            break;
        case 7:
        case 8:
        case 9:
        case 10:
            order(line);
            break;
        case 11:
            change_name(line);
            break;
        default:
            change_file(path_in(line, 2), line);
        }
        return true;
    }

    // A store that scrub has passed meets no damage, and stays sound.
    void finish(std::span<const std::uint8_t, 16> choices) {
        try_volume(world_, *volume_, choices);
        INVARIANT(!world_.surveys || !store().health().failed());
        INVARIANT(!world_.surveys || !store().health().damaged());
        INVARIANT(!mount() || is_sound() || !world_.surveys);
    }

private:
    volume::Node& root() { return volume_->root(); }
    store::Store& store() { return static_cast<store::Tree&>(volume_->format()).store(); }
    static std::string pick(const auto& words, std::uint8_t choice) {
        return std::string(words[choice % words.size()]);
    }
    static std::string path_in(const Line& line, std::size_t at) {
        const std::string path = pick(paths, line.bytes[at + 1]);
        return pick(versions, line.bytes[at]) + (path.empty() ? "" : '/' + path);
    }

    bool is_sound() { return volume_->sync() && store::audit(store()).empty(); }

    // Scrub doesn't judge the manifest, nor the records that a sweep may yet reach.
    bool forge(const Line& line, bool is_record) {
        if (world_.read_only) {
            return true;
        }
        std::ignore = volume_->sync();
        const bool is_judged = world_.surveys && is_record && !store().records().has_sweeps();
        if (is_record) {
            forge_record(store(), line);
        }
        std::ignore = line.bytes[5] % 2 == 0 ? volume_->stop() : volume_->sync();
        if (!is_record) {
            forge_bytes(store(), line);
        }
        world_.surveys = false;
        if (is_judged) {
            world_.read_only = true;
            world_.surveys = mount() && is_sound();
            world_.read_only = false;
        }
        return mount();
    }

    void make_many(const std::string& start, unsigned count) {
        constexpr auto blindly =
            protocol::open_create | protocol::open_exclusive | protocol::open_blind;
        while (count-- != 0) {
            if (const auto file =
                    volume_->open(root(), start + std::to_string(count), 0, blindly)) {
                volume_->close(**file);
            }
        }
    }

    void change_name(const Line& line) {
        const std::string path = path_in(line, 2);
        const std::string other =
            pick(versions, line.bytes[2]) + '/' + pick(paths, 1 + line.bytes[4] % 7);
        switch (line.bytes[1] % 8) {
        case 0:
            std::ignore = volume_->make_directory(root(), path);
            break;
        case 1:
            std::ignore = volume_->link(root(), path, root(), other);
            break;
        case 2:
            make_many(other, line.bytes[5] % 40);
            break;
        case 3:
        case 4:
            std::ignore = volume_->remove(root(), path, protocol::kind_file) ||
                          volume_->remove(root(), path, protocol::kind_directory);
            break;
        default:
            std::ignore = volume_->rename(root(), path, root(), other,
                                          static_cast<volume::Volume::Renaming>(line.bytes[5] % 4));
        }
    }

    void change_file(const std::string& path, const Line& line) {
        const auto opened = volume_->open(root(), path, fs::read_rights, protocol::open_create);
        if (!opened) {
            return;
        }
        volume::Node& file = **opened;
        const Offset offset = Offset{line.number} << line.bytes[4] % 8;
        const std::string data(1 + line.bytes[6] * 50, 'x');
        switch (line.bytes[1] % 8) {
        case 1:
            std::ignore = volume_->allocate(file, {offset, data.size() << line.bytes[5] % 8}, 0);
            break;
        case 2:
            std::ignore = volume_->resize(file, offset);
            break;
        case 3:
            std::ignore = volume_->punch(file, {offset, data.size()});
            break;
        case 4:
            std::ignore = volume_->set_extended(file, "user.a", data, 0);
            break;
        case 5:
            std::ignore = volume_->list_extended(file) && volume_->get_extended(file, "user.a") &&
                          volume_->remove_extended(file, "user.a");
            break;
        default:
            std::ignore = volume_->write(file, offset, std::as_bytes(std::span(data)), world_);
        }
        volume_->close(file);
    }

    // What it prints, if it works.
    std::optional<std::string> run(std::string words, std::string_view data = {},
                                   std::string_view label = "operator") {
        std::ranges::replace(words += ' ', ' ', '\0');
        const auto perform = [&](auto& body) {
            fs::Call call = fs::Call::of(body);
            call.label = label;
            return volume_->perform(call, root(), root()).has_value();
        };
        std::string text;
        fs::call::Inquire page{.words = words};
        do {
            page.position = page.next;
            INVARIANT(perform(page));
            text.append(reinterpret_cast<const char*>(page.answer.data()), page.answer.size());
        } while (page.next != 0);
        fs::call::CarryOut change{std::as_bytes(std::span(data)), words};
        const bool has_worked = page.outcome >= protocol::command_changes
                                    ? perform(change)
                                    : page.outcome == protocol::command_done;
        return has_worked ? std::optional(text) : std::nullopt;
    }

    void order(const Line& line) {
        const std::string_view any(reinterpret_cast<const char*>(&line.bytes[8]),
                                   line.bytes[7] % 24);
        std::string words;
        std::size_t at = 2;
        for (const char letter : commands[line.bytes[1] % commands.size()]) {
            const std::uint8_t choice = line.bytes[at];
            at += letter >= 'A' && letter <= 'Z' ? 1 : 0;
            words += letter < 'A' || letter > 'Z' ? std::string(1, letter)
                     : choice > 224               ? std::string(any)
                     : letter == 'V'              ? pick(versions, choice)
                     : letter == 'P'              ? '/' + pick(paths, choice)
                                                  : pick(known_words, choice);
        }
        run(words, any, line.number % 8 == 1 ? "app" : "operator");
    }

    // Here an object's hash is its number. `spoilt` is changed whenever it is given.
    bool converse(const std::string& start, const Line& line, std::size_t spoilt) {
        const std::size_t first = objects_.size();
        bool goes_on = run(start).has_value();
        for (std::size_t wanted = 0; goes_on && wanted < 1U + line.bytes[16] % 128 * 8;) {
            const std::string frames = run("transfer next").value_or("");
            goes_on = !frames.empty();
            for (store::Unpacker unpacker(frames); goes_on && !unpacker.rest().empty();) {
                const char letter = unpacker.take<char>();
                const std::string_view bytes = unpacker.take_text();
                if (letter == 'D') {
                    return true;
                }
                if (letter == 'O') {
                    keep(std::string(bytes), first);
                } else if (letter == 'W') {
                    goes_on = give(store::load<std::uint64_t>(bytes), line, wanted++ == spoilt);
                }
            }
        }
        return false;
    }

    void keep(std::string object, std::size_t first) {
        INVARIANT(object.size() <= store::most_object_bytes);
        for (std::uint32_t index = 0; index < store::load<std::uint32_t>(object); ++index) {
            char* const link = &object[sizeof index + index * sizeof(store::Hash)];
            if (store::load<std::uint64_t>(link) == 0) {
                const std::uint64_t number = 1 + first + store::load<std::uint64_t>(link + 24);
                std::fill_n(link, sizeof(store::Hash), 0);
                std::memcpy(link, &number, sizeof number);
            }
        }
        objects_.push_back(std::move(object));
    }

    bool give(std::uint64_t number, const Line& line, bool is_spoilt) {
        std::string object = number - 1 < objects_.size() ? objects_[number - 1] : "";
        patch(is_spoilt ? std::span<char>(object) : std::span<char>(), line);
        store::Packer stream;
        stream.put_text(object);
        return run("transfer give", stream.bytes).has_value();
    }

    // A version is sent, and received under a name. Either may build on a base.
    void transfer(const Line& line) {
        const auto base = [&](std::uint8_t choice) {
            const std::string name = pick(versions, choice);
            const store::Version* const version = store().lineage().find(name);
            return version != nullptr && version->mark.size() == 64
                       ? ' ' + name + ' ' + version->mark
                       : "";
        };
        const std::string from = pick(versions, line.bytes[1]);
        const std::string to = pick(versions, line.bytes[2]);
        const bool spoils_base = line.bytes[17] % 8 == 1;
        const std::size_t spoilt = line.bytes[6] % 5;
        if (!converse("transfer send " + from + base(line.bytes[3]), line,
                      spoils_base ? spoilt : SIZE_MAX)) {
            return;
        }
        std::string id(64, '0');
        for (std::size_t digit = 0; digit < 4; ++digit) {
            id[digit ^ 1] = "0123456789abcdef"[objects_.size() >> 4 * digit & 15];
        }
        run("transfer sent " + from + ' ' + id);
        if (converse("transfer receive " + to + ' ' + id + base(line.bytes[4]), line, spoilt)) {
            run("transfer accept " + to + ' ' + id +
                (line.bytes[5] % 4 == 0 ? ' ' + pick(versions, line.bytes[5] / 4) : ""));
        }
    }

    StoreWorld& world_;
    bool is_tight_;
    std::unique_ptr<volume::Volume> volume_;
    std::vector<std::string> objects_;
};

} // namespace

void try_store(std::string_view input) {
    static const SparseDisk prepared = [] {
        StoreWorld world(store_size);
        Session(world, true).prepare();
        return world.disk;
    }();
    const auto choices = SparseDisk::choices_of(input).bytes;
    StoreWorld world(store_size);
    world.disk = prepared;
    world.read_only = choices[0] % 32 == 1;
    Session session(world, choices[1] % 2 == 0);
    bool is_mounted = session.mount();
    const std::size_t steps = std::min(input.size() / sizeof(Line), most_lines);
    for (std::size_t step = 1; is_mounted && step < steps; ++step) {
        is_mounted = session.step(SparseDisk::choices_of(input.substr(step * sizeof(Line))));
    }
    if (is_mounted) {
        session.finish(std::span(choices).subspan<2, 16>());
    }
}

} // namespace fuzz
