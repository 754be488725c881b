#include "servers/exfat/directories/directory.h"

#include "servers/exfat/recovery/survey.h"

namespace exfat {
namespace {

// Each name with the same hash makes loading and finding slower.
constexpr std::size_t max_alike = 64;
constexpr std::size_t max_belongings = 4096;

} // namespace

Directory::~Directory() {
    store_.cache.remove_weight(weight_);
    entries_.drop_nodes([this](const Node& node) {
        store_.identities.forget(node);
        return true;
    });
}

void Directory::reweigh() {
    // Its own blocks, and its places in the Tree and in the cache.
    constexpr std::size_t fixed = sizeof(Directory) + 6 * block_overhead + 128;
    store_.cache.remove_weight(weight_);
    weight_ = fixed + names_.weight() + entries_.weight() + slots.map.weight();
    store_.cache.add_weight(weight_);
}

// Only the survey can tell old rubbish from the entries behind a zeroed sector. An empty file owns
// nothing that would prove it, so it is shown where others are.
bool Directory::shows(const Found& found) {
    const Ownership& ownership = store_.ownership;
    const Offset position = slots.position_of(found.slots.first);
    if (found.kind != Found::Kind::hidden) {
        return position != ownership.old_name;
    }
    survey_for_reading(store_);
    return ownership.gapped.contains(node_.chain.first()) &&
           (ownership.rescued.contains(position) || head_of(found.set).stream.size == 0);
}

Result<void> Directory::load() {
    using Kind = Found::Kind;
    const Ownership& ownership = store_.ownership;
    const bool may_hide =
        ownership.depth == Ownership::Depth::none || ownership.gapped.contains(node_.chain.first());
    Scanner scanner(store_.device, store_.geometry, node_.chain,
                    may_hide ? Scanner::Reach::all : Scanner::Reach::to_end_mark);
    slots.map.grow(scanner.size());
    while (const std::optional<Found> found = TRY(scanner.next())) {
        if (found->kind != Kind::stray && found->kind != Kind::hidden) {
            slots.map.take(found->slots);
        }
        if (found->kind == Kind::broken) {
            std::ignore = report_broken(store_, node_.name, *found);
            extent_ = Extent::gapped;
        } else if (found->kind == Kind::benign) {
            for_each_benign_allocation(
                found->set, [&](const Allocation& each) { belongings_.push_back(each); });
            if (belongings_.size() > max_belongings) {
                return store_.damage(node_.name, "has thousands of entries of unknown kinds");
            }
        } else if ((found->kind == Kind::file || found->kind == Kind::hidden) && shows(*found)) {
            TRY(add_entry(*found));
        }
    }
    if (ownership.gapped.contains(node_.chain.first()) ||
        (node_.is_root() && store_.root_has_gap)) {
        extent_ = Extent::gapped;
    }
    if (scanner.is_cut_short()) {
        std::ignore = report_cut_short(store_, node_.name);
        extent_ = scanner.lacks_end() ? Extent::cut_short : extent_;
    }
    slots.start(scanner);
    reweigh();
    return {};
}

// The second entry of one name is shown with the number of its first slot.
Result<void> Directory::add_entry(const Found& found) {
    std::string name = name_of(found.set);
    std::uint32_t hash = store_.up_case.hash(name);
    bool told_apart = false;
    for (std::size_t alike = 0; names_.first(hash);) {
        names_.probe(hash, [&](std::uint32_t /*slot*/) { return ++alike > max_alike; });
        if (alike > max_alike) {
            return store_.damage(node_.name, "has one name a great many times");
        }
        const Node* other = TRY(find(name));
        if (other == nullptr || other->name != name) {
            break;
        }
        const std::string twin =
            std::exchange(name, name + '~' + std::to_string(found.slots.first));
        store_.health.remark(Health::Oddity::twins, '"' + twin + "\" is there twice; " +
                                                        "the second is shown as \"" + name + '"');
        hash = store_.up_case.hash(name);
        told_apart = true;
    }
    names_.insert(hash, found.slots.last());
    entries_.add(found.slots);
    if (told_apart || store_.cache.has_room()) {
        make_node(std::move(name), found.set, found.slots).told_apart = told_apart;
    }
    reweigh();
    return {};
}

Node& Directory::make_node(std::string name, SetView set, SlotRange range) {
    auto node = std::make_unique<Node>(std::move(name), head_of(set));
    node->slots = node->stored = range;
    node->set_parent(&node_);
    store_.identities.assign(*node, place_of(*node), node->generation());
    return entries_.put(std::move(node));
}

// An entry without a node has not changed since the last commit, so the device has it as it is.
Result<Node*> Directory::fetch(std::uint32_t wanted, Nearby nearby) {
    if (Node* node = entries_.node_of(wanted)) [[likely]] {
        return node;
    }
    const std::uint32_t first = entries_.slots_of(wanted).first;
    std::uint32_t last = wanted;
    while (nearby == Nearby::too && entries_.next(last + 1) < first + max_set_slots) {
        last = entries_.next(last + 1);
    }
    Set buffer(last + 1 - first);
    TRY(read_present(store_.device, store_.geometry, node_.chain, Offset{first} * slot_size,
                     std::as_writable_bytes(std::span(buffer))));
    for (std::uint32_t each = wanted; each <= last; each = entries_.next(each + 1)) {
        if (entries_.node_of(each) != nullptr) {
            continue;
        }
        const SlotRange range = entries_.slots_of(each);
        const SetView set = SetView(buffer).subspan(range.first - first, range.count);
        std::string name = is_file_set(set) ? name_of(set) : "";
        if (name.empty() || !names_.contains(store_.up_case.hash(name), each)) {
            return store_.damage(node_.name, "has changed on the device");
        }
        make_node(std::move(name), set, range);
        reweigh();
    }
    return entries_.node_of(wanted);
}

// Names can be the same here that were not where they were made, by a trailing dot for instance.
// An exact match wins, so that each of them stays reachable, and after that the first.
Result<Node*> Directory::find(std::string_view name) {
    const UpCase& up_case = store_.up_case;
    Result<Node*> best = nullptr;
    names_.probe(up_case.hash(name), [&](std::uint32_t slot) {
        const Result<Node*> other = fetch(slot, Nearby::no);
        const bool ends = !other || fs::same_bytes((*other)->name, name);
        if (ends || ((*best == nullptr || slot < (*best)->slots.last()) &&
                     up_case.spell((*other)->name) == up_case.spell(name))) {
            best = other;
        }
        return ends;
    });
    return best;
}

Result<bool> Directory::list(std::uint64_t slot, volume::Lister& lister) {
    Result<bool> any = false;
    entries_.for_each_from(slot, [&](std::uint32_t entry, Node* known) {
        const Result<Node*> node = known != nullptr ? known : fetch(entry, Nearby::too);
        any = node ? Result<bool>(true) : fail(node.error());
        return node && lister.add((*node)->name, **node, entry + 1);
    });
    return any;
}

Node& Directory::attach(std::unique_ptr<Node> node) {
    node->set_parent(&node_);
    node->slots = node->stored;
    names_.insert(store_.up_case.hash(node->name), node->slots.last());
    entries_.add(node->slots);
    Node& attached = entries_.put(std::move(node));
    reweigh();
    return attached;
}

std::unique_ptr<Node> Directory::detach(Node& node) {
    names_.erase(store_.up_case.hash(node.name), node.slots.last());
    node.set_parent(nullptr);
    std::unique_ptr<Node> owner = entries_.take(node);
    entries_.remove(node.slots);
    if (node.slots.first != node.stored.first) {
        slots.map.give_back(node.slots);
    }
    reweigh();
    return owner;
}

// What the device doesn't record would be lost with a node: its identity, or its second name.
void Directory::shed() {
    entries_.drop_nodes(
        [](const Node& node) { return !node.is_held() && !node.out_of_place && !node.told_apart; });
    reweigh();
}

} // namespace exfat
