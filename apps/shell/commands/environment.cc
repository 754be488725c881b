// export, unset and sleep.
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <ctime>

#include "apps/shell/commands/commands.h"
#include "apps/shell/interruption.h"
#include "apps/shell/language/parser.h"
#include "apps/shell/text.h"

namespace shell {
namespace {

constexpr std::int64_t nanoseconds_per_second = 1'000'000'000;

bool check_name(Invocation& call, const std::string& name, const std::string& operand) {
    return is_variable_name(name) || call.fail(quoted(operand) + ": not a valid identifier");
}

void print_environment(Invocation& call) {
    Words lines;
    for (char** entry = environ; *entry != nullptr; ++entry) {
        const std::string_view text = *entry;
        const std::size_t value = text.find('=') + 1;
        lines.push_back(std::string("export ").append(text.substr(0, value)) +
                        source_of(text.substr(value)) + "\n");
    }
    std::ranges::sort(lines);
    for (const std::string& line : lines) {
        call.print(line);
    }
}

// "1.5" or "2m", in nanoseconds. What doesn't fit is centuries, and so as good as for ever.
std::optional<std::int64_t> parse_interval(std::string_view text) {
    if (text == "inf" || text == "infinity") {
        return INT64_MAX;
    }
    const std::size_t unit = text.empty() ? text.npos : std::string_view("smhd").find(text.back());
    text.remove_suffix(unit == text.npos ? 0 : 1);
    if (text.find_first_not_of("0123456789.") != text.npos || std::ranges::count(text, '.') > 1 ||
        text.empty() || text == ".") {
        return std::nullopt;
    }
    const std::size_t point = std::min(text.find('.'), text.size());
    std::string fraction(text.substr(std::min(point + 1, text.size())));
    fraction.resize(9, '0');
    auto total = parse_size(std::string(text.substr(0, point)) + fraction);
    const int seconds = unit == text.npos ? 1 : std::array{1, 60, 3600, 86400}[unit];
    return !total || __builtin_mul_overflow(*total, seconds, &*total) ? INT64_MAX : total;
}

} // namespace

void commands::export_variables(Invocation& call) {
    if (!call.parse_options("p")) {
        return;
    }
    if (call.operands().empty()) {
        print_environment(call);
    }
    for (const std::string& operand : call.operands()) {
        const std::string name = operand.substr(0, operand.find('='));
        if (check_name(call, name, operand) && name != operand) {
            call.check(checked(setenv(name.c_str(), &operand[name.size() + 1], 1)), name);
        }
    }
}

void commands::unset(Invocation& call) {
    if (!call.parse_options("")) {
        return;
    }
    for (const std::string& name : call.operands()) {
        if (check_name(call, name, name)) {
            unsetenv(name.c_str());
        }
    }
}

void commands::sleep(Invocation& call) {
    if (!call.parse_options("")) {
        return;
    }
    if (call.operands().empty()) {
        call.misuse("missing operand");
    }
    std::int64_t total = 0;
    for (const std::string& operand : call.operands()) {
        const auto interval = parse_interval(operand);
        if (!interval) {
            call.misuse("invalid time interval " + cited(operand));
            return;
        }
        total += std::min(*interval, INT64_MAX / 2 - total);
    }
    timespec left{total / nanoseconds_per_second, total % nanoseconds_per_second};
    while (!interruption::is_due() && nanosleep(&left, &left) != 0 && errno == EINTR) {
    }
}

} // namespace shell
