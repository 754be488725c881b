// An object that passes calls on to a file or directory of the server below, and stays off the
// data path if `bypass` is set. Open `below` with right_attributes, whatever the client asks for: a
// write that may not grow the file needs its size.
//
// A subclass may judge or transform by overriding methods, and an operation of idl/calls.idl must
// not get round it. So of those, only the ones that can neither show nor change a file pass, unless
// it overrides perform() too. A subclass that has nothing to judge derives from Passage.
#pragma once

#include "libfs/server/lockers.h"
#include "libfs/server/object.h"

namespace fs {

class Forwarder : public Object {
public:
    Forwarder(Handle below, bool bypass) : below_(std::move(below)), bypass_(bypass) {}

    // For one whose handle is opened in place, with below().open_in().
    explicit Forwarder(bool bypass) : bypass_(bypass) {}
    [[nodiscard]] Handle& below() { return below_; }

    Result<Attributes> attributes() override { return below_.attributes(); }
    Result<VolumeStatus> volume() override { return below_.volume(); }
    Result<void> flush() override { return below_.flush(); }
    Result<void> close() override { return below_.close(); }
    Result<void> resize(Offset size) override { return below_.resize(size); }
    Result<void> pin(Extent range) override { return below_.pin(range); }
    Result<void> unpin(Extent range) override { return below_.unpin(range); }
    Result<void> claim(const Claim& claim) override { return fs::claim(below_.base(), claim); }

    Result<void> set_times(std::int64_t accessed, std::int64_t modified) override {
        return below_.set_times(accessed, modified);
    }
    // With bypass, a string read that comes here is most likely a small file's only one. In a
    // server `auto` uses strings too, but fetches no route for such a read.
    Result<std::size_t> read(Offset offset, Bytes buffer, Mode mode) override {
        return below_.read(offset, buffer,
                           bypass_ && mode == Mode::string ? Mode::automatic : mode);
    }
    Result<std::size_t> write(Offset offset, ConstBytes data, Mode mode) override {
        return below_.write(offset, data, mode);
    }
    Result<Written> append(ConstBytes data, Mode mode) override {
        return below_.append(data, mode);
    }
    Result<Shortcut> shortcut(Rights /*right*/, Offset /*offset*/) override {
        return bypass_ ? Shortcut::same_as(below_) : Shortcut::none();
    }
    Result<void> list(std::uint64_t position, Listing& listing) override {
        return below_.list(position, listing);
    }
    Result<void> perform(Call& call, Object& /*new_directory*/) override {
        if (call.operation.effect == protocol::holds_lock) {
            return lockers_.perform(below_, call);
        }
        return call.operation.effect == protocol::tells_of_volume ? below_.perform(call, below_)
                                                                  : call.refusal();
    }
    void opener_ended(std::uint64_t opener) override { lockers_.opener_ended(below_, opener); }

protected:
    [[nodiscard]] bool bypass() const { return bypass_; }

private:
    Handle below_;
    Lockers lockers_;
    bool bypass_;
};

// A Forwarder for a file whose rights were settled when it was opened.
class Passage : public Forwarder {
public:
    using Forwarder::Forwarder;

    Handle* growth_below() override { return bypass() ? &below() : nullptr; }

    Result<void> perform(Call& call, Object& new_directory) override {
        return call.path.empty() && call.operation.effect != protocol::holds_lock
                   ? below().perform(call, below())
                   : Forwarder::perform(call, new_directory);
    }
};

} // namespace fs
