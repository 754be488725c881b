// Holds a record lock on one file and has given one up on another when "fat" is killed.
#include <fcntl.h>
#include <task/stack.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>

int main() {
    const int held = open("/held", O_RDWR);
    const int freed = open("/freed", O_RDWR);
    if (lockf(held, F_LOCK, 0) + lockf(freed, F_LOCK, 0) + lockf(freed, F_ULOCK, 0) != 0) {
        std::perror("lockf");
        return 1;
    }
    for (const auto& server : task::servers().value_or(std::vector<task::ServerInfo>{})) {
        if (server.name == "fat" && !task::kill(task::id_of(server.thread.raw))) {
            return 2;
        }
    }
    for (const int file : {held, freed}) {
        std::puts(write(file, "x", 1) == 1 ? "written" : std::strerror(errno));
    }
    return 0;
}
