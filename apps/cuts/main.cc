// The guest's side of `baklava conform --cuts`: a workload that checks its files while servers are
// killed, or while the power is cut.
//
//     cuts work SEED PLACE...         as "shell", until the killer has ended
//     cuts kill SEED COUNT SERVER...  as an operator named "killer"
//     cuts cut SEED COUNT PLACE...    as an operator whose second `on` is "power:/switch"
#include <cstdio>
#include <cstdlib>

#include "apps/cuts/common.h"

void cuts::fail(const std::string& what) {
    std::printf("failed %s\n", what.c_str());
    std::_Exit(1);
}

void cuts::leave_untested(const std::string& why) {
    std::printf("untested %s\n", why.c_str());
    std::_Exit(1);
}

int main(int count, char** values) {
    static_cast<void>(std::setvbuf(stdout, nullptr, _IOLBF, 0));
    const std::span arguments(values, static_cast<std::size_t>(count));
    if (count < 4) {
        cuts::fail("this program is started by `baklava conform --cuts`");
    }
    const std::string_view role = arguments[1];
    const cuts::Random random(std::strtoull(arguments[2], nullptr, 10));
    const std::uint64_t times = std::strtoull(arguments[3], nullptr, 10);
    if (role == "work") {
        cuts::work_during_kills(random, cuts::make_directories(arguments.subspan(3)));
    } else if (role == "kill") {
        cuts::kill_servers(random, times, arguments.subspan(4));
    } else {
        cuts::cut_power(random, times, cuts::make_directories(arguments.subspan(4)));
    }
}
