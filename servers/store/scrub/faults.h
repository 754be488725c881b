// What a scrub has found: a sentence for each fault, and beyond a thousand only their count.
#pragma once

#include <set>
#include <string>
#include <vector>

namespace store {

class Faults {
public:
    void add(std::string fault) {
        if (told_.size() < most) {
            told_.insert(std::move(fault));
        } else {
            untold_ += told_.contains(fault) ? 0 : 1;
        }
    }
    [[nodiscard]] bool empty() const { return told_.empty(); }
    [[nodiscard]] std::vector<std::string> sentences() const {
        std::vector<std::string> all(told_.begin(), told_.end());
        if (untold_ != 0) {
            all.push_back("and " + std::to_string(untold_) + " more");
        }
        return all;
    }

private:
    static constexpr std::size_t most = 1000;

    std::set<std::string> told_;
    std::size_t untold_ = 0;
};

} // namespace store
