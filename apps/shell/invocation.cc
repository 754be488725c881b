#include "apps/shell/invocation.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "apps/shell/interruption.h"
#include "apps/shell/text.h"

namespace shell {
namespace {

constexpr std::size_t output_buffer_size = 8192;

struct Option {
    char letter;
    bool takes_value;
    std::string_view name;
};

template <typename Predicate>
std::optional<Option> find_option(std::string_view known, Predicate wanted) {
    while (!known.empty()) {
        const std::string_view item = known.substr(0, known.find(' '));
        const Option option{item[0], item.contains(':'), item.substr(item.find('=') + 1)};
        if (wanted(option)) {
            return option;
        }
        known.remove_prefix(std::min(known.size(), item.size() + 1));
    }
    return std::nullopt;
}

} // namespace

bool Invocation::parse_options(std::string_view known) {
    const Words words = std::exchange(operands_, {});
    bool ended = false;
    for (std::size_t index = 0; index < words.size(); ++index) {
        const std::string& word = words[index];
        if (ended || word.size() < 2 || word[0] != '-') {
            operands_.push_back(word);
        } else if (word == "--") {
            ended = true;
        } else if (!(word[1] == '-' ? parse_long(known, words, index)
                                    : parse_letters(known, words, index))) {
            return false;
        }
    }
    return true;
}

bool Invocation::expect_operands(std::size_t count, std::string_view known) {
    if (!parse_options(known)) {
        return false;
    }
    return operands_.size() == count ||
           misuse(operands_.size() < count ? "missing operand"
                                           : "extra operand " + cited(operands_[count]));
}

std::optional<std::string> Invocation::take_option_among(std::string_view letters) {
    for (auto word = operands_.begin(); word != operands_.end() && *word != "--"; ++word) {
        if (word->size() > 1 && word->front() == '-' && letters.contains((*word)[1])) {
            std::string taken = std::move(*word);
            operands_.erase(word);
            return taken;
        }
    }
    return std::nullopt;
}

bool Invocation::parse_letters(std::string_view known, const Words& words, std::size_t& index) {
    const std::string& word = words[index];
    for (std::size_t at = 1; at < word.size(); ++at) {
        const char letter = word[at];
        const auto option = find_option(known, [&](Option each) { return each.letter == letter; });
        if (!option) {
            return misuse(std::string("invalid option -- '") + letter + "'");
        }
        given_ += letter;
        std::string& value = values_.emplace_back();
        if (!option->takes_value) {
            value = "";
        } else if (at + 1 < word.size()) {
            value = word.substr(at + 1);
            break;
        } else if (++index < words.size()) {
            value = words[index];
        } else {
            return misuse(std::string("option requires an argument -- '") + letter + "'");
        }
    }
    return true;
}

bool Invocation::parse_long(std::string_view known, const Words& words, std::size_t& index) {
    const std::string& word = words[index];
    const std::size_t equals = word.find('=');
    const std::string name = word.substr(0, equals).substr(2);
    const auto option = find_option(known, [&](Option each) { return each.name == name; });
    if (!option || (equals != std::string::npos && !option->takes_value)) {
        return misuse("unrecognized option '" + word + "'");
    }
    given_ += option->letter;
    std::string& value = values_.emplace_back();
    if (!option->takes_value) {
        value = "";
    } else if (equals != std::string::npos) {
        value = word.substr(equals + 1);
    } else if (++index < words.size()) {
        value = words[index];
    } else {
        return misuse("option '" + word + "' requires an argument");
    }
    return true;
}

void Invocation::print(std::string_view text) {
    if (buffered_.size() + text.size() > output_buffer_size) {
        flush();
    }
    if (text.size() > output_buffer_size) {
        send(text);
    } else {
        buffered_ += text;
    }
}

void Invocation::flush() {
    send(buffered_);
    buffered_.clear();
}

void Invocation::send(std::string_view bytes) {
    // A terminal is slow, and Ctrl-C is heard only between writes.
    const bool is_slow = bytes.size() > output_buffer_size && isatty(STDOUT_FILENO) != 0;
    while (!bytes.empty() && !output_failed()) {
        const std::string_view piece = bytes.substr(0, is_slow ? output_buffer_size : bytes.size());
        bytes.remove_prefix(piece.size());
        if (const auto written = write_all(STDOUT_FILENO, piece); !written) {
            write_error_ = written.error();
        } else if (interruption::is_due()) {
            write_error_ = EINTR;
        }
    }
}

bool Invocation::fail(const std::string& message) {
    flush();
    complain(name_ + ": " + message + "\n");
    status_ = failure_status_;
    return false;
}

bool Invocation::fail(const std::string& message, int error) {
    if (error == EINTR || error == EPIPE) {
        const int signal = error == EINTR ? SIGINT : SIGPIPE;
        status_ = status_ != 0 ? status_ : interruption::status_of(signal);
        return false;
    }
    return fail(message + ": " + std::strerror(error));
}

bool Invocation::fail_on(const char* action, const std::string& path, int error) {
    return fail(action == nullptr ? quoted_if_needed(path) : action + (" " + quoted(path)), error);
}

bool Invocation::misuse(const std::string& message) {
    return fail(message + "\nTry '" + name_ + " --help' for more information.");
}

int Invocation::finish() {
    flush();
    if (output_failed()) {
        fail("write error", write_error_);
    }
    return status_;
}

void complain(std::string_view text) {
    static_cast<void>(write_all(STDERR_FILENO, text));
}

} // namespace shell
