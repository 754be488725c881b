// find, with tests and actions joined only by "and".
#include <algorithm>
#include <cctype>
#include <cstdint>

#include "apps/shell/commands/commands.h"
#include "apps/shell/interruption.h"
#include "apps/shell/language/interpreter.h"
#include "apps/shell/language/pattern.h"
#include "apps/shell/text.h"
#include "apps/shell/tree.h"

namespace shell {
namespace {

struct Step {
    enum class Kind : std::uint8_t { type, name, folded_name, print, run_each, run_all };

    Kind kind;
    Words arguments;
    bool negated = false;
    Words gathered{};
};

std::string folded(std::string text) {
    for (char& byte : text) {
        byte = static_cast<char>(std::tolower(static_cast<unsigned char>(byte)));
    }
    return text;
}

bool starts_expression(const std::string& word) {
    return word == "!" || (word.size() > 1 && word[0] == '-');
}

class Finder {
public:
    explicit Finder(Invocation& call) : call_(call) {}

    bool parse(std::span<const std::string> words) {
        bool negated = false;
        while (!words.empty()) {
            const std::string& word = words.front();
            words = words.subspan(1);
            const std::size_t known = steps_.size();
            if (word == "!" || word == "-not") {
                negated = !negated;
            } else if (word == "-print" || word == "-print0") {
                const char end = word == "-print" ? '\n' : '\0';
                steps_.push_back({Step::Kind::print, {std::string(1, end)}});
            } else if (!(word == "-exec" ? parse_command(words) : parse_test(word, words))) {
                return false;
            }
            if (steps_.size() > known) {
                steps_.back().negated = std::exchange(negated, false);
            }
        }
        const auto acts = [](const Step& step) { return step.kind >= Step::Kind::print; };
        if (std::none_of(steps_.begin(), steps_.end(), acts)) {
            steps_.push_back({Step::Kind::print, {"\n"}});
        }
        return true;
    }

    void walk(const Entry& entry, mode_t type, std::int64_t depth) {
        if (interruption::is_due() || (call_.output_failed() && !runs_commands())) {
            return;
        }
        if (depth >= min_depth_) {
            for (Step& step : steps_) {
                if (apply(step, entry.path(), type) == step.negated) {
                    break;
                }
            }
        }
        if (!S_ISDIR(type) || depth >= max_depth_) {
            return;
        }
        auto directory = Directory::read(entry);
        if (!directory || directory->late_error != 0) {
            call_.fail(cited(entry.path()), directory ? directory->late_error : directory.error());
        }
        if (!directory) {
            return;
        }
        for (const Name& name : directory->names) {
            walk({*directory, name}, name.type, depth + 1);
        }
    }

    void run_gathered() {
        for (const Step& step : steps_) {
            Words words = step.arguments;
            words.insert(words.end(), step.gathered.begin(), step.gathered.end());
            if (!step.gathered.empty() && !run(words)) {
                call_.set_status(1);
            }
        }
    }

private:
    [[nodiscard]] bool runs_commands() const {
        return std::ranges::any_of(steps_,
                                   [](const Step& step) { return step.kind > Step::Kind::print; });
    }

    bool parse_test(const std::string& test, std::span<const std::string>& words) {
        const bool is_depth = test == "-maxdepth" || test == "-mindepth";
        if (!is_depth && test != "-type" && test != "-name" && test != "-iname") {
            return call_.fail(starts_expression(test)
                                  ? "unknown predicate `" + test + "'"
                                  : "paths must precede expression: `" + test + "'");
        }
        if (words.empty()) {
            return call_.fail("missing argument to `" + test + "'");
        }
        const std::string& value = words.front();
        words = words.subspan(1);
        if (is_depth) {
            const auto depth = parse_size(value);
            if (!depth) {
                return call_.fail("Expected a positive decimal integer argument to " + test +
                                  ", but got " + cited(value));
            }
            (test == "-maxdepth" ? max_depth_ : min_depth_) = *depth;
        } else if (test == "-name") {
            steps_.push_back({Step::Kind::name, {value}});
        } else if (test == "-iname") {
            steps_.push_back({Step::Kind::folded_name, {folded(value)}});
        } else if (value.size() == 1 && std::string_view("fdlpscb").contains(value[0])) {
            steps_.push_back({Step::Kind::type, {value}});
        } else {
            return call_.fail("Unknown argument to -type: " + value);
        }
        return true;
    }

    bool parse_command(std::span<const std::string>& words) {
        Words command;
        for (const std::string& word : words) {
            const bool gathers = word == "+" && command.size() > 1 && command.back() == "{}";
            if (gathers || (word == ";" && !command.empty())) {
                words = words.subspan(command.size() + 1);
                command.resize(command.size() - (gathers ? 1 : 0));
                steps_.push_back({gathers ? Step::Kind::run_all : Step::Kind::run_each, command});
                return true;
            }
            command.push_back(word);
        }
        return call_.fail("missing argument to `-exec'");
    }

    bool apply(Step& step, const std::string& path, mode_t type) {
        switch (step.kind) {
        case Step::Kind::type:
            return step.arguments[0][0] == (S_ISREG(type) ? 'f' : mode_text(type)[0]);
        case Step::Kind::name:
            return matches(step.arguments[0], last_name(path));
        case Step::Kind::folded_name:
            return matches(step.arguments[0], folded(last_name(path)));
        case Step::Kind::print:
            call_.print(path + step.arguments[0]);
            break;
        case Step::Kind::run_each:
            return run(with_path(step.arguments, path));
        case Step::Kind::run_all:
            step.gathered.push_back(path);
            break;
        }
        return true;
    }

    static Words with_path(Words words, const std::string& path) {
        for (std::string& word : words) {
            for (std::size_t at = word.find("{}"); at != std::string::npos;
                 at = word.find("{}", at + path.size())) {
                word.replace(at, 2, path);
            }
        }
        return words;
    }

    bool run(const Words& words) {
        call_.flush();
        return run_command(words) == 0;
    }

    Invocation& call_;
    std::vector<Step> steps_;
    std::int64_t min_depth_ = 0;
    std::int64_t max_depth_ = INT64_MAX;
};

} // namespace

void commands::find(Invocation& call) {
    const Words& words = call.operands();
    const auto expression = std::find_if(words.begin(), words.end(), starts_expression);
    Finder finder(call);
    if (!finder.parse({expression, words.end()})) {
        return;
    }
    for (const std::string& path :
         expression == words.begin() ? Words{"."} : Words(words.begin(), expression)) {
        if (const auto status = own_status_of(path)) {
            finder.walk(Entry(path), status->st_mode & S_IFMT, 0);
        } else {
            call.fail(cited(path), status.error());
        }
    }
    finder.run_gathered();
}

} // namespace shell
