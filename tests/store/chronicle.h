// Seeded commands on a store's lobby, among changes of files: forks, snapshots, deletions,
// restores, unversioned files, reboots, pushes and pulls, also while the store is full. It keeps
// what a boot would show after each, and fails the test if that is not what the command may have
// done.
#pragma once

#include <functional>

#include "tests/store/courier.h"
#include "tests/store/picture.h"

namespace store::test {

// For each version its picture, with a few lines more for its unversioned files and its mark.
using Panorama = std::map<std::string, Picture>;
Panorama panorama_of(Mounted& lobby);

class Chronicle {
public:
    struct Step {
        std::string title;
        std::size_t events = 0; // of the disk, when it had returned
        Panorama after{};
        std::string unsteady{};                // a branch that it changes in several commits
        std::function<void(Mounted&)> again{}; // finishes it after a cut
    };

    explicit Chronicle(unsigned seed);

    void step();

    const Disk empty;
    Mounted volume;
    Courier courier;
    std::vector<Step> steps;

private:
    unsigned below(unsigned limit) { return random_() % limit; }
    std::string any_version(bool is_branch = false);
    std::string free_name() { return "v" + std::to_string(++names_); }
    bool persists(const std::string& name);

    void change_files(const std::string& branch);
    void order(const std::string& line, const std::string& concerned, const std::string& unsteady);
    void add_or_delete(const std::string& unsteady);
    void restore();
    void mark(const std::string& unsteady);
    void reboot();
    void exchange();
    void record(Step step, const std::string& concerned = "");

    std::mt19937 random_;
    Mounted peer_;
    volume::Node* removed_ = nullptr; // but open
    unsigned names_ = 0;
};

} // namespace store::test
