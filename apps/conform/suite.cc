// Runs the cases and keeps their verdicts.
#include "apps/conform/suite.h"

#include <task/task.h>

#include <cstdio>

#include "apps/conform/case.h"

namespace conform {
namespace {

// One fault often fails a check in every round of a loop.
constexpr unsigned failures_shown = 3;

struct Registered {
    std::string_view name;
    Need need;
    Body body;
};

std::vector<Registered>& cases() {
    static std::vector<Registered> all;
    return all;
}

struct Verdict {
    std::string circumstances;
    std::string skipped;
    std::string details;
    unsigned failures = 0;
};

Verdict& verdict() {
    static Verdict current;
    return current;
}

struct Tally {
    unsigned passed = 0;
    unsigned failed = 0;
    unsigned skipped = 0;
};

void run_case(const Registered& each, Target& target, Tally& tally) {
    std::string name(each.name);
    std::ranges::replace(name, '_', ' ');
    Verdict& found = verdict() = {};
    found.skipped = target.lack(each.need);
    if (found.skipped.empty()) {
        task::log(name);
        const auto result = each.body(target);
        if (!result && found.failures == 0 && found.skipped.empty()) {
            unmet("the case", "success", text(result.error()));
        }
    }
    if (found.failures != 0) {
        ++tally.failed;
        std::printf("FAILED   %s\n%s", name.c_str(), found.details.c_str());
        if (found.failures > failures_shown) {
            std::printf("           and %u more\n", found.failures - failures_shown);
        }
    } else if (!found.skipped.empty()) {
        ++tally.skipped;
        std::printf("skipped  %s: %s\n", name.c_str(), found.skipped.c_str());
    } else {
        ++tally.passed;
        std::printf("ok       %s\n", name.c_str());
    }
    std::fflush(stdout);
}

template <typename Step>
Result<std::size_t> in_pieces(std::size_t size, Step step) {
    std::size_t done = 0;
    for (std::size_t count = 1; done < size && count != 0; done += count) {
        count = TRY(step(done));
    }
    return done;
}

// Else a server that refuses everything would pass, with nearly every case skipped.
Result<void> had_a_file(Target& target) {
    if (!target.lack(Need::readable).empty()) {
        unmet("search", "a file to read, or a directory to create one in", "neither");
    }
    return {};
}

} // namespace

bool run_suite(std::string_view server, l4::ThreadId partner) {
    std::printf("== %.*s\n", int(server.size()), server.data());
    Target target(partner);
    Tally tally;
    run_case({"the_server_can_be_explored", Need::nothing, [](Target& it) { return it.explore(); }},
             target, tally);
    if (tally.failed == 0) {
        run_case({"there_is_a_file_to_test", Need::nothing, had_a_file}, target, tally);
        for (const Registered& each : cases()) {
            run_case(each, target, tally);
        }
        run_case({"changes_can_be_undone_and_flushed", Need::nothing,
                  [](Target& it) { return it.restore(); }},
                 target, tally);
    } else {
        tally.skipped = cases().size() + 2;
        std::printf("skipped  all other cases: they depend on that one\n");
    }
    std::printf("%.*s: %u passed, %u failed, %u skipped\n", int(server.size()), server.data(),
                tally.passed, tally.failed, tally.skipped);
    return tally.failed == 0;
}

Case::Case(std::string_view name, Need need, Body body) {
    cases().push_back({name, need, body});
}

std::unexpected<Error> skip(std::string_view reason) {
    verdict().skipped = reason;
    return fs::fail(Error::not_supported);
}

void during(std::string circumstances) {
    verdict().circumstances = std::move(circumstances);
}

void unmet(std::string_view step, std::string_view expected, std::string_view got) {
    Verdict& found = verdict();
    if (++found.failures > failures_shown) {
        return;
    }
    found.details.append("           ").append(step);
    if (!found.circumstances.empty()) {
        found.details.append(" (").append(found.circumstances).append(")");
    }
    found.details.append(": expected ").append(expected).append(", got ").append(got).append("\n");
}

void equal(std::string_view step, std::uint64_t got, std::uint64_t expected) {
    if (got != expected) {
        unmet(step, text(expected), text(got));
    }
}

void equal(std::string_view step, std::string_view got, std::string_view expected) {
    if (got != expected) {
        unmet(step, "'" + std::string(expected) + "'", "'" + std::string(got) + "'");
    }
}

void same_bytes(std::string_view step, ConstBytes got, ConstBytes expected) {
    if (got.size() != expected.size()) {
        unmet(step, text(expected.size()) + " bytes", text(got.size()));
    } else if (!got.empty() && std::memcmp(got.data(), expected.data(), got.size()) != 0) {
        const auto [came, wanted] = std::ranges::mismatch(got, expected);
        unmet(step,
              text(std::to_integer<unsigned>(*wanted)) + " as byte " + text(came - got.begin()),
              text(std::to_integer<unsigned>(*came)));
    }
}

void one_of(std::string_view step, const Result<void>& got, std::initializer_list<Error> expected) {
    if (!got && std::ranges::find(expected, got.error()) != expected.end()) {
        return;
    }
    std::string names;
    for (const Error error : expected) {
        names += (names.empty() ? "" : " or ") + text(error);
    }
    unmet(step, names, got ? "success" : text(got.error()));
}

Result<bool> declares(const Handle& file, std::uint64_t feature) {
    return fs::includes(MUST("features", file.ask(call::Features{})).flags, feature);
}

bool keeps_volume(const Handle& file) {
    const auto attributes = file.status("");
    return attributes &&
           fs::volume_number(attributes->identity) == task::slot_of(file.base().server);
}

// A layer that judges names or handles bytes may refuse what the volume below it declares.
Result<void> offered(const Handle& file, std::uint64_t feature, const idl::Operation& operation,
                     const Result<void>& outcome) {
    const std::string name(operation.name);
    const bool is_declared = TRY(declares(file, feature));
    if (outcome == fs::fail(operation.otherwise)) {
        if (!is_declared) {
            return skip("the volume can't store that, and says so");
        }
        if (feature == 0 || !keeps_volume(file)) {
            return skip("the server refuses " + name);
        }
    } else if (!is_declared) {
        one_of(name + ", which the features don't declare", outcome, {operation.otherwise});
        return fs::fail(operation.otherwise);
    }
    return must(name, outcome);
}

std::string text(std::uint64_t number) {
    return std::to_string(number);
}

std::string text(Error error) {
    std::string spelled;
    bool starts_word = true;
    for (const char letter : std::string_view(protocol::name(error))) {
        if (letter != '_') {
            spelled += starts_word ? static_cast<char>(letter - 'a' + 'A') : letter;
        }
        starts_word = letter == '_';
    }
    return spelled;
}

std::vector<std::byte> pattern(std::size_t size, unsigned seed) {
    std::vector<std::byte> bytes(size);
    std::uint64_t state = seed;
    for (std::size_t at = 0; at < size; at += sizeof(state)) {
        state = state * 6364136223846793005 + 1442695040888963407;
        const std::uint64_t word = (state ^ state >> 32) | 0x0101'0101'0101'0101;
        if (size - at >= sizeof(word)) {
            std::memcpy(&bytes[at], &word, sizeof(word));
        } else {
            std::memcpy(&bytes[at], &word, size - at);
        }
    }
    return bytes;
}

Result<std::size_t> peek(const FileId& id, Offset offset, Mode mode) {
    std::array<std::byte, 1> byte{};
    return fs::read_from(id, offset, byte, mode);
}

Result<fs::Written> poke(const FileId& id, Offset offset, Mode mode) {
    return fs::write_to(id, offset, pattern(1), mode);
}

Result<std::size_t> read_at(const FileId& id, Offset offset, Bytes buffer, Mode mode) {
    return in_pieces(buffer.size(), [&](std::size_t done) {
        return fs::read_from(id, offset + done, buffer.subspan(done), mode);
    });
}

Result<std::size_t> write_at(const FileId& id, Offset offset, ConstBytes data, Mode mode) {
    return in_pieces(data.size(), [&](std::size_t done) -> Result<std::size_t> {
        return TRY(fs::write_to(id, offset + done, data.subspan(done), mode)).length;
    });
}

Result<std::vector<std::byte>> contents(const Handle& file, Offset offset, std::size_t size) {
    std::vector<std::byte> bytes(size);
    bytes.resize(MUST("read at the server", read_at(file.base(), offset, bytes, Mode::string)));
    return bytes;
}

} // namespace conform
