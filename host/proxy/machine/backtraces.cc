#include "host/proxy/machine/backtraces.h"

#include <poll.h>

#include <sstream>
#include <stdexcept>

#include "host/proxy/system/process.h"

namespace proxy {

bool Backtraces::take(const std::string& line) {
    constexpr std::size_t longest = 32 << 10;
    if (!line.starts_with("root:   ")) {
        return false;
    }
    if (text_.size() < longest) {
        text_ += printable(line) + '\n';
    }
    if (line.starts_with("root:   build ID ")) {
        const std::string text = std::exchange(text_, {});
        const std::string explained = explain(text);
        std::istringstream lines(explained.empty() ? text : explained);
        for (std::string each; std::getline(lines, each);) {
            journal_.add_detail(each);
        }
    }
    return true;
}

std::string Backtraces::explain(const std::string& text) try {
    if (explainer_.empty() || time_left_ <= Clock::duration{}) {
        return "";
    }
    std::vector<std::string> command = explainer_;
    command.push_back(text);
    const Clock::time_point deadline = Clock::now() + time_left_;
    Process explainer(command);
    std::string explained;
    while (explainer.output.is_open() && time_left_ > Clock::duration{}) {
        pollfd output{.fd = explainer.output.get(), .events = POLLIN};
        poll(&output, 1, int(std::chrono::ceil<std::chrono::milliseconds>(time_left_).count()));
        explained += read_available(explainer.output);
        time_left_ = deadline - Clock::now();
    }
    return explainer.output.is_open() ? "" : explained;
} catch (const std::runtime_error&) { // it could not be started
    return "";
}

} // namespace proxy
