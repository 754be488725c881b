#include "host/proxy/system/workers.h"

#include <sys/eventfd.h>

namespace proxy {

Workers::Workers(unsigned count) : event_(must(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "eventfd")) {
    while (threads_.size() < count) {
        threads_.emplace_back([this](const std::stop_token& stop) { run(stop); });
    }
}

void Workers::start(Work work, Done done) {
    ++unfinished_;
    {
        const std::lock_guard lock(mutex_);
        waiting_.push_back({std::move(work), std::move(done), {}});
    }
    wanted_.notify_one();
}

void Workers::finish() {
    eventfd_t count = 0;
    eventfd_read(event_.get(), &count);
    std::unique_lock lock(mutex_);
    const std::deque<Job> jobs = std::exchange(ended_, {});
    lock.unlock();
    for (const Job& job : jobs) {
        --unfinished_;
        job.done(job.result);
    }
}

void Workers::run(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (wanted_.wait(lock, stop, [this] { return !waiting_.empty(); })) {
        Job job = std::move(waiting_.front());
        waiting_.pop_front();
        lock.unlock();
        job.result = job.work();
        lock.lock();
        ended_.push_back(std::move(job));
        eventfd_write(event_.get(), 1);
    }
}

} // namespace proxy
