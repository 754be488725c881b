// Takes apart what the guest sends over its console. docs/internals/tasks.md has the format.
#pragma once

#include <array>
#include <deque>
#include <optional>

#include "host/proxy/machine/backtraces.h"
#include "host/proxy/system/journal.h"

namespace proxy {

class Console {
public:
    struct End {
        int status;
        bool clean;
    };

    Console(Journal& journal, bool verbose, std::vector<std::string> explainer = {})
        : journal_(journal), verbose_(verbose), backtraces_(journal, std::move(explainer)) {}

    void feed(std::string_view bytes);
    void feed_emulator_errors(std::string_view bytes);

    // For a guest that ended without a word: shows its last boot messages, and QEMU's.
    void report_last_words();

    std::optional<End> end;
    std::optional<std::string> boot_log{std::in_place}; // its start, until this is reset

private:
    enum Stream : std::uint8_t { log, errors, emulator, streams };

    void take_code();
    void put(Stream stream, char byte);
    void end_line(Stream stream);

    Journal& journal_;
    const bool verbose_;
    Backtraces backtraces_;
    Stream stream_ = log;
    std::string code_; // from an escape on, until it is complete
    std::array<std::string, streams> lines_;
    std::deque<std::string> last_words_;
};

} // namespace proxy
