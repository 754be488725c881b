// The gateway of `baklava mount`: an app at the top of the stack that serves it to the host.
//
//   main      takes requests from the channel, and chooses their order
//   job       makes each into calls on the stack
//   handles   all that it keeps
//
// The host remembers the names, and has only a few directories entered at once. So a tree of any
// size fits.
#include <vector>

#include "libfs/channel/guest_end.h"
#include "servers/gateway/job.h"

namespace gateway {
namespace {

using Request = protocol::GatewayRequest;

class Server {
public:
    Server(channel::GatewayMemory& memory, const fs::Options& options)
        : host_(memory, options), slots_(memory.slots) {}

    // Quick requests overtake a flush, but no more of them than a ring holds.
    int serve() {
        for (;;) {
            host_.await();
            std::vector<Request> flushes;
            for (std::size_t taken = 0; taken < protocol::gateway_depth && host_.waiting() != 0;
                 ++taken) {
                const Request request = host_.receive();
                if (request.label == Gateway::label_of(Gateway::Flush{})) {
                    flushes.push_back(request);
                } else if (request.label == Gateway::label_of(Gateway::Stop{})) {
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
        const protocol::GatewayReply reply =
            Job(handles_, slots_, request, host_.other_buffer(tag), host_.own_buffer(tag)).run();
        host_.post(reply);
        return reply.error == 0;
    }

    void answer_all(const std::vector<Request>& requests) {
        for (const Request& request : requests) {
            answer(request);
        }
    }

    channel::GuestEnd<channel::GatewayMemory> host_;
    channel::AttributeSlots& slots_;
    Handles handles_{fs::root()};
};

} // namespace
} // namespace gateway

int main(int argc, char** argv) {
    auto* memory = channel::find_memory<channel::GatewayMemory>();
    if (memory == nullptr) {
        return 1;
    }
    return gateway::Server(*memory, fs::Options{argc, argv}).serve();
}
