#include "servers/root/crashes/report.h"

#include <elf.h>
#include <task/version_note.h>

#include <cstdio>

namespace root {
namespace {

constexpr std::size_t most_lines = 32;

// It follows the version's note.
std::string build_id(const Source& memory, l4::Word notes) {
    Cursor in{memory, notes + sizeof(task::VersionNote)};
    const auto note = in.take<Elf64_Nhdr>();
    in.skip(sizeof("GNU"));
    std::string digits;
    for (l4::Word done = 0;
         note.n_type == NT_GNU_BUILD_ID && done < std::min<l4::Word>(note.n_descsz, 32); ++done) {
        std::array<char, 3> pair{};
        static_cast<void>(sniprintf(pair.data(), pair.size(), "%02x", in.take<std::uint8_t>()));
        digits += pair.data();
    }
    return digits.empty() ? "none" : digits;
}

} // namespace

void report_backtrace(Director& director, const Task& task, const Registers& registers,
                      l4::Word blamed) {
    // Tasks can crash faster than a console prints.
    if (director.backlog() > 2 * most_lines) {
        return;
    }
    // Reading a device has effects. What others have lent or shared is not in `task.memory`.
    const Source memory = [&task](l4::Word address) {
        const auto bytes = address < task::layout::device.start ? task.memory.bytes_at(address)
                                                                : std::span<char>{};
        return std::string_view{bytes.data(), bytes.size()};
    };
    auto [calls, has_more] = unwind(memory, task.landmarks.code, task.landmarks.unwind, registers);
    if (const auto call = std::ranges::find(calls, blamed - 1); call != calls.end()) {
        calls.erase(calls.begin(), call);
    }

    std::vector<l4::Word> shown;
    std::vector<unsigned> repeats;
    for (const l4::Word call : calls) {
        if (!shown.empty() && call == shown.back()) {
            ++repeats.back();
        } else if (shown.size() == most_lines) {
            has_more = true;
            break;
        } else {
            shown.push_back(call);
            repeats.push_back(1);
        }
    }

    // A host takes these lines from the log, and adds what it knows.
    const auto say = [&](const Line& line) {
        has_host() ? director.log(line) : director.report(line);
    };
    const ProgramFile built_in{task.built_in};
    const ProgramFile& file = task.built_in.empty() ? task.program : built_in;
    const auto names =
        task.symbols.names_of([&file](l4::Word offset) { return file.at(offset); }, shown);
    for (std::size_t index = 0; index < shown.size(); ++index) {
        std::string rest = names[index].empty() ? "" : " in " + names[index];
        rest += repeats[index] == 1 ? "" : " (" + std::to_string(repeats[index]) + " times)";
        say(Line{"  #%lu 0x%lx%s", index, shown[index], rest.c_str()});
    }
    if (has_more) {
        say(Line{"  and more calls"});
    }
    say(Line{"  build ID %s", build_id(memory, task.landmarks.notes).c_str()});
}

} // namespace root
