// Changes the files of a union's lower tree, in /0, /1 and so on, and cuts the power meanwhile.
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <cstring>

#include "apps/cuts/switch.h"

void cuts::fail(const std::string& what) {
    std::printf("failed %s\n", what.c_str());
    std::_Exit(1);
}

namespace {

std::string directory;

void require(bool holds, const std::string& what) {
    if (!holds) {
        cuts::fail(directory + ": " + what);
    }
}

std::string original(const std::string& name) {
    std::string bytes;
    for (int count = 0; count < 500; ++count) {
        bytes += name;
    }
    return bytes;
}

// Empty if it is missing.
std::string contents(const char* name) {
    const int file = open(name, O_RDONLY);
    if (file < 0) {
        require(errno == ENOENT, std::string("cannot open ") + name);
        return "";
    }
    std::string bytes(8192, '\0');
    const ssize_t count = read(file, bytes.data(), bytes.size());
    require(count > 0 && close(file) == 0, std::string("cannot read ") + name);
    return bytes.substr(0, std::size_t(count));
}

bool append() {
    const int file = open("edit", O_WRONLY | O_APPEND);
    return file >= 0 && write(file, "+", 1) == 1 && fsync(file) == 0 && close(file) == 0;
}

constexpr std::array<bool (*)(), 6> steps{
    append,
    [] { return unlink("gone") == 0; },
    [] { return unlink("d/last") == 0; },
    [] { return rmdir("d") == 0; },
    [] { return std::rename("move", "over") == 0; },
    [] { return unlink("edit") == 0; },
};

// `done` steps had returned before the cut.
void check(std::size_t done) {
    const std::string edit = contents("edit");
    require(edit.empty()
                ? done >= 5
                : edit == original("edit") + "+" || (done == 0 && edit == original("edit")),
            "edit is wrong");
    std::size_t step = 1;
    for (const char* name : {"gone", "d/last"}) {
        const std::string found = contents(name);
        require(found.empty() ? done >= step : done <= step && found == original(name), name);
        ++step;
    }
    const std::string from = contents("move");
    const std::string to = contents("over");
    require(from.empty() ? done >= 4 && to == original("move")
                         : from == original("move") && to == original("over"),
            "the rename is half done");
    std::printf("saw %s\n", done > 1 ? "covered" : (edit.ends_with('+') ? "copied" : "untouched"));
}

} // namespace

int main(int /*count*/, char** arguments) {
    std::setvbuf(stdout, nullptr, _IOLBF, 0);
    std::puts("directory /");
    cuts::Switch power;
    fs::Random random(1);
    for (long round = 0; round < std::strtol(arguments[1], nullptr, 10); ++round) {
        directory = "/" + std::to_string(round);
        require(chdir(directory.c_str()) == 0, "cannot enter it");
        // The cut falls in the last step that is taken, or just after it.
        const std::size_t last = std::size_t(round) % steps.size();
        std::uint64_t before = 0;
        for (std::size_t step = 0; step <= last; ++step) {
            before = power.state().requests;
            const bool is_done = steps[step]();
            require(is_done, "step " + std::to_string(step) + ": " + std::strerror(errno));
        }
        const std::uint64_t after = power.state().requests;
        const std::uint64_t moment =
            random.one_in(4) ? after : before + random.below(after - before + 1);
        power.cut(moment, random.next(), "in step " + std::to_string(last));
        sync(); // Else the next fsync would tell of what the cut has lost.
        require(chdir(directory.c_str()) == 0, "it is gone");
        check(last + (moment == after ? 1 : 0));
    }
    std::puts("done");
}
