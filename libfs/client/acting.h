// Whose authority a server uses for names while it serves an app.
//
// A layer keeps directories that it opened as itself, and the servers below judge a call by the
// label of its handle. A name that the layer touched through those at an app's request would get
// round the rules for that app. So while an Acting lasts, a call on a name goes through a
// connection that has the app's label, whichever handle it was made on. Files that are open are
// unaffected.
#pragma once

#include <task/restart.h>

#include <utility>

namespace fs {

class Acting {
public:
    // With Principal::own, each handle keeps the label that it was opened under.
    explicit Acting(task::Principal app) : before_(std::exchange(app_, app)) {}
    Acting(const Acting&) = delete;
    Acting& operator=(const Acting&) = delete;
    ~Acting() { app_ = before_; }

    [[nodiscard]] static task::Principal app() { return app_; }

private:
    static inline task::Principal app_ = task::Principal::own;

    task::Principal before_;
};

} // namespace fs
