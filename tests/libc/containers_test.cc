// The standard containers on the guest's node operations, which this program links in place of
// the host's.
#include <doctest/doctest.h>

#include <algorithm>
#include <list>
#include <random>
#include <set>
#include <vector>

TEST_CASE("a set stays ordered and balanced") {
    std::mt19937 random{1};
    for (const unsigned range : {3U, 20U, 300U}) {
        std::set<unsigned> set;
        std::vector<unsigned> model;
        for (int step = 0; step < 3000; ++step) {
            const unsigned key = random() % range;
            const auto place = std::ranges::lower_bound(model, key);
            if (set.erase(key) == 1) {
                model.erase(place);
            } else {
                set.insert(key);
                model.insert(place, key);
            }
            REQUIRE(std::ranges::equal(set, model));
            REQUIRE(std::equal(set.rbegin(), set.rend(), model.rbegin(), model.rend()));

            // Every path down has the same number of black nodes, and no two red ones in a row.
            int black_height = -1;
            const std::_Rb_tree_node_base* const header = set.end()._M_node;
            for (auto each = set.begin(); each != set.end(); ++each) {
                const auto* node = each._M_node;
                if (node->_M_left != nullptr && node->_M_right != nullptr) {
                    continue;
                }
                int blacks = 0;
                for (; node != header; node = node->_M_parent) {
                    const bool black = node->_M_color == std::_S_black;
                    REQUIRE((black || node->_M_parent->_M_color == std::_S_black));
                    blacks += black;
                }
                REQUIRE((black_height == -1 || black_height == blacks));
                black_height = blacks;
            }
        }
    }
}

TEST_CASE("a list inserts, erases and splices") {
    std::list<int> list{1, 2, 3, 4, 5};
    list.splice(list.begin(), list, std::next(list.begin(), 3), list.end());
    list.erase(std::next(list.begin(), 2));
    list.push_back(6);
    CHECK(list == std::list{4, 5, 2, 3, 6});
    CHECK(std::vector(list.rbegin(), list.rend()) == std::vector{6, 3, 2, 5, 4});
}
