// The attributes of files and of the volume.
#include "host/proxy/tree/tree.h"

namespace proxy {
namespace {

// But for the mode and the owners, which a node has itself.
fs::Attributes changed(fs::Attributes attributes, const Ask::Change& change) {
    const std::int64_t now =
        std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
    for (const auto time : {&fs::Attributes::accessed, &fs::Attributes::modified}) {
        if (const std::int64_t wanted = change.values.*time; wanted != protocol::time_keep) {
            attributes.*time = wanted == protocol::time_now ? now : wanted;
        }
    }
    if ((change.mask & protocol::field_mode) != 0) {
        attributes.flags = (change.values.mode & S_IWUSR) == 0 ? protocol::attribute_read_only : 0;
    }
    attributes.changed = now;
    return attributes;
}

} // namespace

void Tree::call(Call call, Then<> then) {
    this->call(std::move(call), std::move(then), [](const Answer&) { return Result<>(); });
}

// A repair leaves the volume marked dirty, so the first call settles.
void Tree::start(Then<> then) {
    handles_.make({Request::of(Ask::Status{}, Effect::settlement), {root()}},
                  [this, then = std::move(then)](const Result<Answer>& answer) {
                      const auto found =
                          answer ? learn(*root(), answer->attributes) : fail(answer.error());
                      if (!found) {
                          return then(found);
                      }
                      ask(root(), nullptr, fs::call::Features{}, [this, then](const auto& told) {
                          features_ = told ? told->flags : protocol::volume_spells;
                          then(told || told.error() == ENOTSUP ? Result<>() : fail(told.error()));
                      });
                  });
}

void Tree::settle(Then<> then) {
    call({Request::of(Ask::Idle{}, Effect::settlement)}, std::move(then));
}

void Tree::volume(const NodePointer& node, Then<fs::VolumeStatus> then) {
    call({Request::of(Ask::Volume{}), {node}}, std::move(then),
         [](const Answer& answer) -> Result<fs::VolumeStatus> {
             const fs::VolumeStatus volume = TRY(answer.as<Ask::Volume>()).figures;
             if (volume.block_size == 0 || volume.block_size > INT32_MAX ||
                 volume.blocks > fs::max_offset / volume.block_size ||
                 volume.free_blocks > volume.blocks) {
                 return fail(EIO);
             }
             return volume;
         });
}

Result<> Tree::learn(Node& node, const fs::Attributes& attributes) {
    if (attributes.kind != node.kind) {
        return fail(EIO);
    }
    if (!node.is_described_by(attributes)) {
        if (node.has_inode() && node.id != Node::root_id) {
            node.outdated = true; // so the next lookup asks, and makes a new node
            return fail(ESTALE);
        }
        node.replaced = true;
        ++node.changes;
        node.extended = Node::Extended::unknown;
        if (node.handle != 0) {
            handles_.leave(node);
        }
    }
    node.identity = attributes.identity;
    node.generation = attributes.generation;
    node.known = attributes.known;
    if (node.last_attributes == nullptr) {
        node.mode = attributes.mode;
        node.owner = attributes.owner;
        node.group = attributes.group;
    }
    node.size = attributes.size;
    node.links = attributes.links;
    if (node.has_inode() && node.links > 1 && !node.is_directory()) {
        nodes_.note_links(node);
    }
    // A disk that is restarting can't revoke, and a lease must never reach past the file's end.
    for (OpenFile* file : node.open_files) {
        for (Way* way : {&file->reading, &file->writing}) {
            if (const auto lease = way->lease.lock(); lease && lease->map.end() > attributes.size) {
                way->lease.reset();
            }
        }
    }
    return {};
}

std::optional<fs::Attributes> Tree::shown(const Node& node) const {
    const auto copy = parts_.gateway.shown(node.identity);
    return copy && node.is_described_by(*copy) ? copy : std::nullopt;
}

std::optional<fs::Offset> Tree::shown_size(const Node& node) const {
    const auto attributes = node.has_grown_here && !node.is_current() ? std::nullopt : shown(node);
    return attributes ? std::optional(attributes->size) : std::nullopt;
}

void Tree::count_change(Node& node) {
    ++changes_;
    ++node.changes;
    node.was_read = false;
}

void Tree::status(const NodePointer& node, Then<fs::Attributes> then) {
    if (node->last_attributes != nullptr) {
        return then(*node->last_attributes);
    }
    // Linux opens a FIFO, or keeps a working directory, without a word to the file system.
    if (node->is_removed() && node->kind != protocol::kind_file) {
        fs::Attributes last = shown(*node).value_or(fs::Attributes{});
        last.links = node->is_directory() ? 0 : node->links;
        return then(last);
    }
    if (node->is_current() && !node->is_removed()) {
        if (const auto attributes = shown(*node)) {
            learn(*node, *attributes).value(); // they describe it
            return then(*attributes);
        }
    }
    refresh(node, call_on(node, nullptr, Request::of(Ask::Status{}), 0, false), std::move(then));
}

// For a call that is answered with the node's attributes.
void Tree::refresh(const NodePointer& node, Call call, Then<fs::Attributes> then) {
    const bool changes = call.request.effect != Effect::none;
    node->outdated = false; // a write from now on may come too late for the answer
    ++node->refreshes;
    handles_.make(std::move(call), [=, this](const Result<Answer>& answer) {
        --node->refreshes;
        if (changes) {
            count_change(*node);
        }
        const Result<> learned = answer ? learn(*node, answer->attributes) : fail(answer.error());
        node->outdated = node->outdated || !learned;
        then(learned ? Result<fs::Attributes>(answer->attributes) : fail(learned.error()));
    });
}

Call Tree::call_on(const NodePointer& node, const FilePointer& file, Request request,
                   fs::Rights rights, bool changes) {
    if (changes) {
        request.effect = file != nullptr ? Effect::change : Effect::last_change;
    }
    if (file != nullptr) {
        request.address = {file->handle};
        return {std::move(request)};
    }
    return {.request = std::move(request), .place = {node}, .through_open_file = rights};
}

void Tree::change(const NodePointer& node, const FilePointer& file, const Ask::Change& change,
                  Then<fs::Attributes> then) {
    const bool is_gone = node->is_removed() && (node->is_directory() || node->links == 0);
    if (predictable && is_gone && change.resizes == 0 &&
        node->open_file(protocol::right_change) == nullptr) {
        return change_removed(node, change, std::move(then));
    }
    refresh(node, call_on(node, file, Request::of(change), protocol::right_change, true),
            std::move(then));
}

// Nothing of such a node will be stored, and nobody else can change it any more.
void Tree::change_removed(const NodePointer& node, const Ask::Change& change,
                          Then<fs::Attributes> then) {
    status(node, [=, then = std::move(then)](const Result<fs::Attributes>& last) {
        if (!last) {
            return then(last);
        }
        node->last_attributes = std::make_unique<fs::Attributes>(changed(*last, change));
        if (change.mask != 0) {
            node->mode = change.values.mode;
            node->owner = change.values.owner;
            node->group = change.values.group;
        }
        then(*node->last_attributes);
    });
}

void Tree::relay(const NodePointer& node, const FilePointer& file, const fs::Call& call,
                 Request request, Gateway::Done done) {
    const bool changes = call.changes();
    handles_.make(call_on(node, file, std::move(request), call.rights(), changes),
                  [this, node, changes, done = std::move(done)](const Result<Answer>& answer) {
                      if (changes) {
                          count_change(*node);
                      }
                      const Result<> fits =
                          answer && changes ? learn(*node, answer->attributes) : Result<>();
                      node->outdated = node->outdated || (changes && !answer);
                      fits ? done(answer) : done(fail(fits.error()));
                  });
}

void Tree::access(const NodePointer& node, fs::Rights rights, Then<> then) {
    call({Request::of(Ask::Access{rights, protocol::open_itself}), {node}}, std::move(then));
}

} // namespace proxy
