#include "libfs/server/exports/capability_table.h"

#include <doctest/doctest.h>

namespace {

using fs::Capability;
using fs::CapabilityId;
using fs::Origin;
using Ids = std::vector<CapabilityId>;

constexpr task::Id alice{1};
constexpr task::Id bob{2};
constexpr std::size_t limit = 200'000;

bool always(fs::Account /*account*/) {
    return true;
}

struct Tree {
    Ids ended;
    fs::Accounts accounts{limit, always};
    fs::CapabilityTable table{accounts, [this](Capability& gone) { ended.push_back(gone.id()); }};
    Capability& root = *table.connect(0, {alice, fs::all_rights}).value();

    Capability& derive(Capability& parent, Origin origin, task::Id holder = bob) {
        return *table.derive(parent, origin, {holder, parent.rights}).value();
    }
};

} // namespace

TEST_CASE_FIXTURE(Tree, "only the holder finds a capability, and only while it lasts") {
    Capability& child = derive(root, Origin::delegated);
    const CapabilityId id = child.id();
    CHECK(table.find(bob, id) == &child);
    CHECK(table.find(alice, id) == nullptr);
    table.close(child);
    CHECK(table.find({}, id) == nullptr);
    CHECK(derive(root, Origin::delegated).id() != id);
    CHECK(table.find(bob, id) == nullptr);
}

TEST_CASE_FIXTURE(Tree, "a child has no right that its parent lacks") {
    Capability& reader = *table.derive(root, Origin::delegated, {bob, fs::read_rights}).value();
    CHECK(table.derive(reader, Origin::delegated, {bob, fs::all_rights}).error() ==
          fs::Error::access_denied);
}

TEST_CASE_FIXTURE(Tree, "closing ends delegated children and spares opened ones") {
    Capability& directory = derive(root, Origin::opened);
    const Ids expected{derive(directory, Origin::delegated).id(), directory.id()};
    Capability& file = derive(directory, Origin::opened);
    table.close(directory);
    CHECK(ended == expected);
    CHECK(file.held_ancestor() == &root);
}

TEST_CASE_FIXTURE(Tree, "closing a delegated directory does not save its files from a revoke") {
    Capability& directory = derive(root, Origin::delegated);
    const CapabilityId directory_id = directory.id();
    const CapabilityId file = derive(directory, Origin::opened).id();
    table.close(directory);
    CHECK(table.find(bob, directory_id) == nullptr);
    REQUIRE(table.find(bob, file) != nullptr);
    table.revoke(*table.find_child(root, directory_id));
    CHECK(table.find(bob, file) == nullptr);
    CHECK(ended == Ids{directory_id, file});
}

TEST_CASE_FIXTURE(Tree, "a closed directory goes with its last file") {
    Capability& directory = derive(root, Origin::delegated);
    const CapabilityId id = directory.id();
    Capability& file = derive(directory, Origin::opened);
    table.close(directory);
    table.close(file);
    CHECK(table.find_child(root, id) == nullptr);
}

TEST_CASE_FIXTURE(Tree, "a task's end closes what it held, but not what it handed over") {
    Capability& directory = derive(root, Origin::delegated);
    const CapabilityId own = derive(directory, Origin::opened).id();
    const CapabilityId handed = derive(directory, Origin::opened, alice).id();
    table.close_all_of(bob);
    CHECK(table.find(bob, own) == nullptr);
    CHECK(table.find(alice, handed) != nullptr);
}

TEST_CASE_FIXTURE(Tree, "an account's share is its own, and a chain of any depth is revoked") {
    Capability& first = derive(root, Origin::delegated);
    Capability* last = &first;
    while (table.has_room(0)) {
        last = &derive(*last, Origin::delegated);
    }
    CHECK(table.derive(root, Origin::opened, {bob}).error() == fs::Error::too_many_open);
    CHECK(table.derive(root, Origin::delegated, {.holder = bob, .account = 1}).has_value());
    table.revoke(first);
    CHECK(ended.size() == limit - 1);
    CHECK(table.has_room(0));
}

TEST_CASE_FIXTURE(Tree, "each layer learns of a write, whoever asks first") {
    Capability& outer = derive(root, Origin::delegated);
    Capability& inner = derive(outer, Origin::delegated);
    Capability& other = derive(root, Origin::delegated);
    for (int round = 0; round < 2; ++round) {
        table.mark_written(inner);
        CHECK(table.collect_written(outer));
        CHECK(table.collect_written(inner));
        CHECK_FALSE(table.collect_written(outer));
        CHECK_FALSE(table.collect_written(other));
    }
}

TEST_CASE("extent lists count against the limit, unless they are the parent's") {
    constexpr std::size_t pieces = 10 * fs::CapabilityTable::extents_per_share;
    const std::vector<fs::Extent> extents(pieces, {0, 1});
    const auto scattered = [&] {
        const auto map = fs::ExtentMap::identity(2).compose(0, extents, pieces).value();
        return fs::Grant{bob, 0, nullptr, std::make_shared<const fs::ExtentMap>(map)};
    };
    fs::Accounts accounts{20, always};
    fs::CapabilityTable table{accounts, [](Capability&) {}};
    Capability& root = *table.connect(0, {alice, fs::all_rights}).value();
    Capability& first = *table.derive(root, Origin::delegated, scattered()).value();
    CHECK(table.derive(root, Origin::delegated, scattered()) ==
          std::unexpected(fs::Error::too_many_open));
    CHECK(table.derive(first, Origin::delegated, {bob, 0, nullptr, first.extents}).has_value());
    table.close(first);
    CHECK(table.derive(root, Origin::delegated, scattered()).has_value());
}

TEST_CASE("past its allowance, an account grows only while its app has memory to spare") {
    fs::Accounts accounts{limit, [](fs::Account account) { return account == 2; }};
    CHECK(accounts.take(1, fs::Accounts::step - 1));
    CHECK_FALSE(accounts.take(1, 1));
    CHECK(accounts.take(2, limit));
    CHECK_FALSE(accounts.take(2, 1));
}

TEST_CASE_FIXTURE(Tree, "a walk beneath a capability meets all that came from it, and no other") {
    derive(root, Origin::delegated);
    Capability& top = derive(root, Origin::delegated);
    derive(root, Origin::delegated);
    Capability& left = derive(top, Origin::delegated);
    Capability& right = derive(top, Origin::delegated);
    const Ids expected{top.id(), right.id(), derive(right, Origin::delegated).id(), left.id()};
    Ids met;
    for (const Capability* at = &top; at != nullptr; at = at->next_beneath(top)) {
        met.push_back(at->id());
    }
    CHECK(met == expected);
}
