#include "servers/access/questions.h"

#include <task/console.h>
#include <task/task.h>

#include "servers/access/prospects.h"
#include "servers/access/rules.h"

namespace acl {
namespace {

Question question_at(const fs::Options& options, const std::string& key) {
    Question question{.app = options.text(key + "app").value_or(""),
                      .path = std::string(options.text(key + "path").value_or("")),
                      .write = options.text(key + "right") == "write",
                      .beneath = options.flag(key + "beneath", false),
                      .ignores_case = options.flag(key + "ignores_case", false)};
    while (const auto hidden =
               options.text(key + "hidden." + std::to_string(question.hidden.size()))) {
        question.hidden.emplace_back(*hidden);
    }
    return question;
}

} // namespace

bool answer_questions(const fs::Options& options) {
    if (!options.text("questions.0.app")) {
        return false;
    }
    const std::vector<Rule> rules = written_rules(options);
    for (std::size_t number = 0;; ++number) {
        const std::string key = "questions." + std::to_string(number) + ".";
        if (!options.text(key + "app")) {
            return true;
        }
        const bool may = may_allow(rules, question_at(options, key));
        const std::string line = std::string(task::name()) + (may ? " maybe\n" : " never\n");
        static_cast<void>(task::console::write(task::console::Stream::output, line));
    }
}

} // namespace acl
