// Several apps on one volume, against one model: docs/testing/running.md.
//
// Without arguments this is an actor, of which the stack has three. The director is on a volume of
// its own, which holds /program and perhaps /audit.log, and takes
//
//     fat|scratch SEED SCENES RACE_MILLISECONDS [APP PATH RIGHTS]...
#include <task/stack.h>
#include <task/task.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "tests/sharing/play.h"
#include "tests/sharing/race.h"

namespace sharing {
namespace {

std::string own_program() {
    const int file = open("/program", O_RDONLY);
    std::string bytes(lseek(file, 0, SEEK_END), '\0');
    if (pread(file, bytes.data(), bytes.size(), 0) != std::ssize(bytes)) {
        fail("can't read /program");
    }
    return bytes;
}

Task app(const char* name) {
    return {name, task::find(name).value()};
}

void direct(std::span<char*> arguments) {
    const auto number = [&](std::size_t index) { return std::atol(arguments[index]); };
    std::vector<Rule> rules;
    for (auto rest = arguments.subspan(4); rest.size() >= 3; rest = rest.subspan(3)) {
        const std::string_view rights = rest[2];
        rules.push_back({rest[0], rest[1], {rights.contains("read"), rights.contains("write")}});
    }
    const std::array apps{app("ann"), app("bob"), app("cy")};
    Referee referee(Tree(std::string_view(arguments[0]) == "fat", std::move(rules)),
                    open("/audit.log", O_RDWR));
    Play play(referee, apps, own_program(), number(1));
    play.run(number(2));
    referee.print_counts();

    std::array racers{apps[0].thread, apps[1].thread, apps[2].thread};
    const std::int64_t deadline = task::now() + number(3) * 1'000'000;
    l4::Word records = 0;
    do {
        records += hold_race(racers, deadline);
        referee.empty_log();
        std::ranges::rotate(racers, racers.begin() + 1);
    } while (task::now() < deadline);
    std::printf("records %lu 0\n", records);
}

} // namespace

void fail(const std::string& what) {
    task::report("FAILED: " + what);
    static_cast<void>(task::power_off(1));
    std::_Exit(1);
}

} // namespace sharing

int main(int count, char** values) {
    if (count == 1) {
        sharing::act();
    }
    sharing::direct({values + 1, values + count});
}
