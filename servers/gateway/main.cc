// The gateway of `baklava mount`: an app at the top of the stack that serves it to the host.
//
//   main      takes requests from the channel, and chooses their order
//   calls     makes each into calls on the stack
//
// It keeps only the open files. Names are the host's to remember, so a tree of any size fits.
#include <vector>

#include "libfs/channel/guest_end.h"
#include "servers/gateway/calls.h"

namespace gateway {
namespace {

class Gateway {
public:
    Gateway(channel::GatewayMemory& memory, const fs::Options& options)
        : host_(memory, options), calls_(fs::root(), memory.slots) {}

    // Quick requests overtake a flush, but no more of them than a ring holds.
    int serve() {
        for (;;) {
            host_.await();
            std::vector<Request> flushes;
            for (std::size_t taken = 0; taken < protocol::gateway_depth && host_.waiting() != 0;
                 ++taken) {
                const Request request = host_.receive();
                if (request.operation == protocol::gateway_flush) {
                    flushes.push_back(request);
                } else if (request.operation == protocol::gateway_stop) {
                    answer_all(flushes);
                    return answer(request) ? 0 : 1;
                } else {
                    answer(request);
                }
            }
            answer_all(flushes);
        }
    }

private:
    bool answer(const Request& request) {
        const std::size_t tag = request.tag % protocol::gateway_depth;
        const auto result = calls_.make(request, host_.other_buffer(tag), host_.own_buffer(tag));
        Reply reply = result ? *result : Reply{.error = std::to_underlying(result.error())};
        reply.tag = tag;
        host_.post(reply);
        return result.has_value();
    }

    void answer_all(const std::vector<Request>& requests) {
        for (const Request& request : requests) {
            answer(request);
        }
    }

    channel::GuestEnd<channel::GatewayMemory> host_;
    Calls calls_;
};

} // namespace
} // namespace gateway

int main(int argc, char** argv) {
    auto* memory = channel::find_memory<channel::GatewayMemory>();
    if (memory == nullptr) {
        return 1;
    }
    return std::make_unique<gateway::Gateway>(*memory, fs::Options{argc, argv})->serve();
}
