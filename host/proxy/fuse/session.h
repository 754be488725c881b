// The mount itself, and the kernel's requests on it.
#pragma once

#include "host/proxy/fuse/face.h"
#include "host/proxy/settings.h"

namespace proxy {

class Session {
public:
    Session(Tree& tree, const Settings& settings);
    Session(const Session&) = delete;
    Session& operator=(const Session&) = delete;
    ~Session(); // detaches the mount, if it is still there

    // False if they can mean nothing on this tree; the journal has then been told.
    [[nodiscard]] bool check_options(Journal& journal) const;

    // False if the mount is refused; libfuse has then said why. With a `device` it is a fuseblk,
    // which only root may make: Linux claims the device, and an umount waits for this object's end.
    [[nodiscard]] bool mount(const Descriptor* device);

    // Readable when there is a request; -1 once the directory is unmounted.
    [[nodiscard]] int descriptor() const;
    void take_request();

    // Closes the files that were kept open for a moment. Says whether any is left.
    bool tidy();

    // The nodes that a program may have changed through a mapping.
    [[nodiscard]] std::set<NodePointer> mappable() const;

    // Has the kernel write a file's changed pages. It waits for that, so it is for another thread.
    [[nodiscard]] Result<> write_back(fuse_ino_t id) const;

    // Before and after a format's own command. Each gives what another thread must do first, or
    // null. The one stores all that programs have changed through mappings, and closes what none
    // has open. After the other, the kernel has no name, attribute or page from before.
    [[nodiscard]] Workers::Work let_go();
    [[nodiscard]] Workers::Work lapse() const;

private:
    enum class State : std::uint8_t { unmounted, mounted, umount_waits, gone };

    [[nodiscard]] fuse_session* new_session(const Descriptor* device);
    [[nodiscard]] Workers::Work dropping(std::vector<fuse_ino_t> ids,
                                         Clock::time_point until) const;

    const Settings& settings_;
    Face face_;
    fuse_session* session_ = nullptr;
    fuse_buf buffer_{};
    State state_ = State::unmounted;
};

} // namespace proxy
