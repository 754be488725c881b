// A store on a disk in memory.
#pragma once

#include <ranges>

#include "servers/store/mount.h"
#include "servers/store/scrub/audit.h"
#include "servers/store/tree/tree.h"
#include "tests/volume/harness/mounted.h"

namespace store::test {

using namespace volume::test;

// Its free blocks hold old bytes, which no file may ever show.
inline Disk make_store(Offset size = 8 * mib) {
    Disk disk = volume::test::Mounted(store::mount, Disk(size), {.keys = {}, .format = true}).disk;
    const Offset unused = disk.get<Root>(0).rotor * block_size;
    disk.poke(unused, std::string(std::min(size, 8 * mib) - unused, '#'));
    return disk;
}

// With so small a cache and such small segments, all is read and merged again and again.
inline const Options tight{.keys = {"cache_bytes=8192", "segment_leaves=2"}};

inline Store& store_of(volume::test::Mounted& volume) {
    return static_cast<Tree&>(volume->format()).store();
}

// The audit's, and the warnings so far.
inline std::string faults_of(volume::test::Mounted& volume) {
    must(volume->sync());
    std::string text = volume.environment.warnings;
    for (const std::string& fault : audit(store_of(volume))) {
        text += fault + '\n';
    }
    return text;
}

class Mounted : public volume::test::Mounted {
public:
    explicit Mounted(const Disk& image = make_store(), const Options& options = {})
        : volume::test::Mounted(store::mount, image, options) {}

    Store& store() { return store_of(*this); }
    void tidy() {
        while (must(store().tidy())) {
        }
        must((*this)->sync());
    }
    std::string faults() { return faults_of(*this); }

    // As a client runs a command. What it prints, or "failed: " or "misused: ", and why.
    std::string run(const Names& words, std::string_view label = "operator",
                    std::string_view data = {}) {
        std::string packed;
        for (const std::string& word : words) {
            packed += word + '\0';
        }
        auto [outcome, text] = inquire(packed, label);
        if (outcome >= protocol::command_changes) {
            fs::call::CarryOut change{text_bytes(data), packed};
            if (perform(change, label)) {
                return "";
            }
            std::tie(outcome, text) = inquire("", label);
        }
        return std::array{"", "failed: ", "misused: "}.at(outcome) + text;
    }
    // `line` is the words behind "branch", with spaces between them.
    std::string branch(std::string_view line, std::string_view label = "operator") {
        Names words{"branch"};
        for (const auto word : std::views::split(line, ' ')) {
            words.emplace_back(std::string_view(word));
        }
        return run(words, label);
    }
    void order(const std::string& line) { REQUIRE(branch(line) == ""); }

    void switch_to(const std::string& name) {
        std::erase_if(options.keys, [](const auto& key) { return key.starts_with("branch="); });
        options.keys.push_back("branch=" + name);
        remount();
    }
    // As after a reboot, where remount() is as after a restart of the server.
    void reboot() {
        offline([&] { std::ranges::fill(environment.kept, std::byte{0}); });
    }

private:
    Result<void> perform(auto& body, std::string_view label) {
        fs::Call call = fs::Call::of(body);
        call.label = label;
        return (*this)->perform(call, root(), root());
    }
    std::pair<std::uint64_t, std::string> inquire(std::string_view words, std::string_view label) {
        std::string text;
        for (fs::call::Inquire page{.words = words};; page.position = page.next) {
            must(perform(page, label));
            text.append(reinterpret_cast<const char*>(page.answer.data()), page.answer.size());
            if (page.next == 0) {
                return {page.outcome, text};
            }
        }
    }
};

} // namespace store::test
