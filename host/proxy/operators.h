// Relays a format's own commands, the inquire and carry_out of idl/calls.idl, for the user's
// `baklava branch` and the like (host/baklava/appliance/operator.py). It parses none of them.
//
// One operator is served at a time, on a SOCK_SEQPACKET socket. It first gets the settings'
// `greeting`, and then one reply to each request.
#pragma once

#include "host/proxy/fuse/session.h"

namespace proxy {

class Operators {
public:
    Operators(Tree& tree, Workers& workers, Settings& settings);

    // In place of a listener: the only operator waits at that abstract address.
    void call(std::string_view address);
    [[nodiscard]] bool is_serving() const { return connection_.is_open(); }
    [[nodiscard]] bool is_answering() const { return is_answering_; }

    // Readable when serve() has something to do.
    [[nodiscard]] int descriptor() const;
    void serve();

    Session* session = nullptr; // whose kernel has pages and names of the tree

private:
    // The path of the directory to call follows, then the words, and then the data.
    struct Header {
        std::uint64_t flags;
        std::uint64_t position;
        std::uint32_t path_length;
        std::uint32_t words_length;
    };
    static constexpr std::uint64_t carries_out = 1;
    static constexpr std::uint64_t needs_dirty_pages = 2;
    static constexpr std::uint64_t changes_files = 4;

    // The answer follows.
    struct Reply {
        std::uint64_t error = 0; // an errno value
        std::uint64_t outcome = 0;
        std::uint64_t next = 0;
    };

    void admit(Descriptor connection);
    void relay(const Header& header, fs::ConstBytes rest);
    void after(Workers::Work work, const std::function<void()>& then);
    void reply(const Reply& reply, fs::ConstBytes answer = {});

    Tree& tree_;
    Workers& workers_;
    const Settings& settings_;
    Descriptor listener_;
    Descriptor connection_;
    bool is_answering_ = false;
    std::vector<std::byte> request_;
};

} // namespace proxy
