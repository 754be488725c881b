// A child process that can't outlive this object, nor the proxy.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "host/proxy/system/system.h"

namespace proxy {

class Process {
public:
    // It has no input, and a session of its own, so it gets none of a terminal's signals. It
    // blocks those that a logout sends to every process, since the proxy needs it for the flush.
    explicit Process(const std::vector<std::string>& command);
    Process(const Process&) = delete;
    Process& operator=(const Process&) = delete;
    ~Process() { kill(); }

    // Its stdout and stderr, which never block. They end when it does.
    Descriptor output;
    Descriptor errors;

    // True once all its threads have stopped.
    [[nodiscard]] bool pause() const;
    void resume() const;
    void kill();

private:
    pid_t id_ = 0;
};

// Takes over the descriptors that a child would inherit, but for the standard three.
[[nodiscard]] std::vector<Descriptor> take_inheritable();

// Blocks them, and gives a descriptor to read them from. Call it before there are threads.
[[nodiscard]] Descriptor receive_signals(const std::vector<int>& numbers);

// Gives what a pipe or socket has now, and closes it at its end.
[[nodiscard]] std::string read_available(Descriptor& source);

} // namespace proxy
