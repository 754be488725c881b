// One version on its way in or out, and its talk with the host: frames go out, and objects come in.
#pragma once

#include "servers/store/transfer/walk.h"

namespace store {

class Transfer {
public:
    explicit Transfer(std::string_view name) : name(name) {}
    Transfer(const Transfer&) = delete;
    Transfer& operator=(const Transfer&) = delete;
    virtual ~Transfer() = default;

    const std::string name;

    // After a failure of any of these, the transfer must be dropped.
    [[nodiscard]] Told<std::string> next();
    [[nodiscard]] Told<> give(std::string_view bytes);

    [[nodiscard]] bool is_done() const { return is_done_; }
    // What a finished receiver has built, or else null.
    [[nodiscard]] virtual const Cover* received() const { return nullptr; }

protected:
    // Goes on for a while. Nothing is wanted.
    [[nodiscard]] virtual Told<> make_frames() { return {}; }
    [[nodiscard]] virtual Told<> take(std::string_view object) = 0;

    void add_frame(char letter, std::string_view bytes);
    void want(const Hash& hash, const std::vector<Hash>& hints = {});
    void finish();
    [[nodiscard]] bool is_waiting() const { return is_wanting_ || is_done_; }
    [[nodiscard]] std::size_t frame_bytes() const { return frames_.bytes.size(); }

private:
    Packer frames_;
    std::string arriving_;
    bool is_wanting_ = false;
    bool is_done_ = false;
};

} // namespace store
