// Answers questions with the access server's own matcher, one a line, with tabs between fields:
//
//     rule APP PATTERN ALLOWS    adds a rule; `clear` drops them all
//     judge LABEL PATH           prints 1 if reading is allowed, else 0
//     fold TEXT                  prints TEXT as a volume that ignores case knows it
#include <iostream>
#include <sstream>

#include "libfs/common/letter_case.h"
#include "servers/access/policy.h"

int main() {
    std::vector<acl::Rule> rules;
    for (std::string line; std::getline(std::cin, line);) {
        std::istringstream fields(line);
        const auto next = [&] {
            std::string field;
            std::getline(fields, field, '\t');
            return field;
        };
        const std::string command = next();
        const std::string first = next();
        const std::string second = next();
        if (command == "rule") {
            rules.push_back({first, second, {.read = next() == "1"}});
        } else if (command == "judge") {
            std::cout << acl::Policy(rules, first).judge(second).read << '\n';
        } else if (command == "fold") {
            std::cout << fs::fold_case(first) << '\n';
        } else {
            rules.clear();
        }
    }
}
