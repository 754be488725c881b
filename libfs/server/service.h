// A file server's life: it mounts, connects apps to its root, and stops.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "libfs/client/handle.h"
#include "libfs/server/alarm.h"

namespace fs {

class Exports;
class Object;

class Service {
public:
    Service() = default;
    Service(const Service&) = delete;
    Service& operator=(const Service&) = delete;
    virtual ~Service() = default;

    // Mounts. `below` has a handle for each `on`. Before failing, say why with task::report().
    [[nodiscard]] virtual Result<void> start(std::vector<Handle> below) = 0;

    // Whether each app's calls should go on down under that app's label, as a layer's do.
    [[nodiscard]] virtual bool per_app() const { return false; }

    // Whether `auto` may map the pages of the files below, read-only.
    [[nodiscard]] virtual bool maps_to_read() const { return false; }

    // The server's root as the app `label` sees it. `below` is empty unless per_app().
    [[nodiscard]] virtual Result<std::shared_ptr<Object>> connect(std::string_view label,
                                                                  std::vector<Handle> below) = 0;

    // Called after every object was closed.
    [[nodiscard]] virtual Result<void> stop() { return {}; }

    // Has wake() called once, between two requests, when the time has passed. While one such call
    // is due, this costs and changes nothing. It can fail only for want of a thread.
    [[nodiscard]] Result<void> wake_after(std::int64_t nanoseconds) {
        return alarm_.set(nanoseconds);
    }

    // Never called after stop().
    virtual void wake() {}

    // For a server with rules of its own: the most that the app may do with the object, or with
    // what `path` leads to from there. It is asked only after a renew_rights(true).
    [[nodiscard]] virtual Rights rights_of(std::string_view /*label*/, Object& /*object*/,
                                           std::string_view /*path*/) {
        return all_rights;
    }
    // The answers have changed. Open files and routes that have more are revoked. Directories lose
    // or regain their rights.
    void renew_rights(bool restricts);

private:
    friend class ServerHandler;

    Alarm alarm_;
    Exports* exports_ = nullptr;
};

// Answers requests for good.
[[noreturn]] void serve(Service& service);

} // namespace fs
