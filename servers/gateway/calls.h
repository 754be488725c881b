// What each request of idl/gateway.idl means on the stack.
#pragma once

#include <map>

#include "libfs/channel/layouts.h"
#include "libfs/client/handle.h"

namespace gateway {

using Request = protocol::GatewayRequest;
using Reply = protocol::GatewayReply;
using fs::Result;

class Calls {
public:
    Calls(fs::Handle& root, channel::AttributeSlots& slots) : root_(root), slots_(slots) {}

    // `input` and `output` are the request's buffers. The reply lacks its tag.
    [[nodiscard]] Result<Reply> make(const Request& request, fs::ConstBytes input,
                                     fs::Bytes output);

private:
    struct Arguments {
        std::string_view path;
        std::string_view new_path;
        fs::ConstBytes data;
    };

    Result<Reply> dispatch(const Request& request, const Arguments& in, fs::Bytes output);
    Result<fs::Handle*> file(const Request& request);

    Result<Reply> lookup(std::string_view path, fs::Bytes output) const;
    Result<Reply> status(const Request& request, std::string_view path);
    Result<Reply> open(const Request& request, std::string_view path);
    Result<Reply> access(const Request& request, std::string_view path) const;
    Result<Reply> rename(const Request& request, const Arguments& in, fs::Bytes output) const;
    Result<Reply> close(const Request& request);
    Result<Reply> list(const Request& request, fs::Bytes output);
    Result<Reply> read(const Request& request, fs::Bytes output);
    Result<Reply> write(const Request& request, fs::ConstBytes data);
    Result<Reply> change(const Request& request, std::string_view path);
    Result<Reply> lease(const Request& request);
    Result<Reply> volume(fs::Bytes output) const;
    Result<Reply> stop();

    fs::Handle& root_;
    channel::AttributeSlots& slots_;
    std::map<std::uint64_t, fs::Handle> files_;
    std::uint64_t last_file_ = 0;
    bool has_lost_ = false; // the stack tells of a loss once, and no program may have heard
    fs::Listing listing_;
};

} // namespace gateway
