// Threads for what may block. All else happens on the main thread, which alone has any state.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "host/proxy/system/system.h"

namespace proxy {

class Workers {
public:
    using Work = std::function<Result<>()>;
    using Done = std::function<void(Result<>)>;

    explicit Workers(unsigned count);

    // `done` runs on the main thread, in finish(). Both are destroyed there too.
    void start(Work work, Done done);

    // Readable when finish() has something to do.
    [[nodiscard]] int descriptor() const { return event_.get(); }
    void finish();

    [[nodiscard]] bool idle() const { return unfinished_ == 0; }

private:
    struct Job {
        Work work;
        Done done;
        Result<> result;
    };

    void run(const std::stop_token& stop);

    Descriptor event_;
    std::size_t unfinished_ = 0;
    std::mutex mutex_;
    std::condition_variable_any wanted_;
    std::deque<Job> waiting_;
    std::deque<Job> ended_;
    std::vector<std::jthread> threads_;
};

} // namespace proxy
