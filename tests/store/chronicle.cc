#include "tests/store/chronicle.h"

namespace store::test {
namespace {

constexpr std::size_t enough_versions = 5;

Options options_for(unsigned seed) {
    Options options = seed % 2 == 0 ? tight : Options{};
    options.keys.emplace_back("branch=*");
    return options;
}

} // namespace

Panorama panorama_of(Mounted& lobby) {
    Panorama panorama;
    for (const std::string& name : lobby.list()) {
        Picture& picture = panorama[name] = picture_of(lobby, name);
        picture["unversioned"] = lobby.branch("--branch " + name + " unversioned");
        picture["mark"] = lobby.store().lineage().find(name)->mark;
    }
    return panorama;
}

Chronicle::Chronicle(unsigned seed)
    : empty(make_store(4 * mib)), volume(empty, options_for(seed)), random_(seed),
      peer_(make_store(16 * mib), lobby) {
    volume.disk.recording = true;
    steps.push_back({"nothing", 0, panorama_of(volume)});
}

// `main` is never deleted.
std::string Chronicle::any_version(bool is_branch) {
    const Names names = volume.list();
    const std::string& name = names[below(names.size())];
    return !is_branch || volume.store().lineage().find(name)->is_branch() ? name : "main";
}

bool Chronicle::persists(const std::string& name) {
    return !volume.store().lineage().find(name)->traits.has(Traits::is_reset);
}

void Chronicle::record(Step step, const std::string& concerned) {
    CAPTURE(step.title);
    step.events = volume.disk.events.size();
    Mounted booted(volume.disk, lobby);
    step.after = panorama_of(booted);
    REQUIRE(volume.list() == booted.list());
    for (const auto& [name, picture] : steps.back().after) {
        CAPTURE(name);
        if (name != concerned && name != step.unsteady) {
            REQUIRE(step.after.contains(name));
            REQUIRE(differences(picture, step.after.at(name)) == Names());
        }
    }
    for (const std::string& name : {concerned, step.unsteady}) {
        if (step.after.contains(name) && persists(name)) {
            REQUIRE(differences(picture_of(volume, name), picture_of(booted, name)) == Names());
        }
    }
    REQUIRE(faults_but_clashes(booted) == "");
    steps.push_back(std::move(step));
}

void Chronicle::change_files(const std::string& branch) {
    for (unsigned left = 1 + below(30); left != 0; --left) {
        scribble(volume, branch, random_);
    }
    const std::string filler = branch + "/filler";
    if (const auto file = volume.try_open(filler, below(6) == 0 ? protocol::open_create : 0)) {
        for (Offset at = 0;
             volume->allocate(**file, {at, 64 * kib}, protocol::allocate_keeps_size);) {
            at += 64 * kib;
        }
        if (below(2) == 0) {
            static_cast<void>(volume->remove(volume.root(), filler, protocol::kind_file));
        }
        volume->close(**file);
    }
    const std::string path = branch + any_path(random_);
    if (const auto file = volume.try_open(path); file && (*file)->is_file()) {
        static_cast<void>(volume->remove(volume.root(), path, protocol::kind_file));
        if (volume::Node* const before = std::exchange(removed_, *file)) {
            volume->close(*before);
        }
    } else if (file) {
        volume->close(**file);
    }
}

// Nothing syncs after one that has worked, since it must be durable by itself.
void Chronicle::order(const std::string& line, const std::string& concerned,
                      const std::string& unsteady) {
    const std::string said = volume.branch(line);
    if (!said.empty()) {
        must(volume->sync());
    }
    record({.title = line + ' ' + said, .unsteady = unsteady}, said.empty() ? concerned : "");
}

void Chronicle::add_or_delete(const std::string& unsteady) {
    const std::string from = !unsteady.empty() && below(2) == 0 ? unsteady : any_version();
    if (from != "main" && below(enough_versions) < volume.list().size() - 2) {
        order("delete " + from, from, unsteady);
        return;
    }
    const std::string name = free_name();
    const std::string both = from + ' ' + name;
    order(std::array{"snapshot " + both, "snapshot " + both, "fork " + both, "fork " + both,
                     "fork " + both + " --non-persistent", "fork " + both + " --non-persistent",
                     "fork " + both + " --volatile", "create " + name}[below(8)],
          name, unsteady);
}

void Chronicle::restore() {
    const std::string branch = any_version(true);
    const std::string old = any_version();
    const std::string line = "--branch " + branch + " restore " + old + " /";
    order(line, branch, branch);
    if (steps.back().title == line + ' ' && persists(branch) && persists(old)) {
        steps.back().again = [line](Mounted& cut) { cut.order(line); };
    }
}

void Chronicle::mark(const std::string& unsteady) {
    const std::string branch = any_version(true);
    const Picture picture = picture_of(volume, branch);
    const std::string path = std::next(picture.begin(), below(picture.size()))->first;
    order("--branch " + branch + (below(4) == 0 ? " versioned " : " unversioned ") + path, branch,
          unsteady);
}

void Chronicle::reboot() {
    if (removed_ != nullptr) {
        volume->close(*std::exchange(removed_, nullptr));
    }
    volume.reboot();
    record({"reboot"});
}

// A branch goes to the peer, and comes back changed, in its own place or under a new name.
void Chronicle::exchange() {
    const std::string name = any_version(true);
    if (volume.store().lineage().find(name)->traits.has(Traits::is_local) ||
        volume.free_blocks() == 0) {
        return;
    }
    const bool has_base = !standing_of(volume, name).second.empty();
    const std::string sent = courier.push(volume, name, has_base ? name : "");
    record({"push " + name}, name);
    REQUIRE(courier.pull(peer_, "guest", sent) == "");
    Lineage& lineage = peer_.store().lineage();
    peer_.order(lineage.find("guest/origin") != nullptr ? "create work" : "fork guest work");
    for (unsigned left = below(20); left != 0; --left) {
        scribble(peer_, "work", random_);
    }
    const std::string id = courier.push(peer_, below(4) == 0 ? "guest" : "work");
    peer_.order("delete guest");
    peer_.order("delete work");
    const std::string target = below(4) == 0 ? free_name() : name;
    const auto pull = [this, id, target, base = below(4) == 0 ? "" : name](Mounted& into) {
        return courier.pull(into, target, id, base);
    };
    const std::string said = pull(volume);
    must(volume->sync());
    record({"pull " + target + ' ' + said}, said.empty() ? target : "");
    if (said.empty()) {
        steps.back().again = [pull](Mounted& cut) { REQUIRE(pull(cut) == ""); };
    }
}

void Chronicle::step() {
    const unsigned choice = below(16);
    const std::string unsteady = choice < 9 && below(3) != 0 ? any_version(true) : "";
    if (!unsteady.empty()) {
        change_files(unsteady);
    }
    if (choice < 5) {
        add_or_delete(unsteady);
    } else if (choice < 8) {
        mark(unsteady);
    } else if (choice < 11) {
        for (int step = 0; volume.store().tidy().value_or(false); ++step) {
            REQUIRE(step < 1000);
        }
        must(volume->sync());
        record({.title = "sweeps and merges", .unsteady = unsteady});
    } else if (choice < 12) {
        restore();
    } else if (choice < 14) {
        reboot();
    } else {
        exchange();
    }
}

} // namespace store::test
